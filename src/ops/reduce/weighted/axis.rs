//! What a call leaves open about its weights: the axis of a vector of them, and what they stand for.

use crate::array::{Expr, Reduce};
use crate::error::{Error, Result};
use crate::ops::reduce::{WEIGHTING, Weighting};
use crate::registry::{Entry, Options};

impl Reduce {
    /// With its weights [in line](Self::in_line), if that moves them.
    pub(crate) fn with_weights_in_line(&self, shape: &[usize]) -> Option<(Self, bool)> {
        let (weights, is_ambiguous) = self.in_line(self.weights.as_ref()?, shape)?;
        Some((self.clone().weights(weights), is_ambiguous))
    }

    /// A vector of `weights` laid along the one reduced axis of `shape`, if it fits that and is not there already.
    /// The flag says whether it would have fitted the last axis too.
    pub(crate) fn in_line(&self, weights: &Expr, shape: &[usize]) -> Option<(Expr, bool)> {
        let (&[len], axes) = (weights.shape().ok()?, self.axes.resolve(shape.len()).ok()?) else {
            return None;
        };
        let axis = axes.iter().next().filter(|_| axes.iter().count() == 1)?;
        (len != 1 && len == shape[axis] && axis + 1 < shape.len()).then(|| {
            let column =
                (axis + 1..shape.len()).fold(weights.clone(), |weights, _| weights.unsqueeze(-1));
            (column, shape.last() == Some(&len))
        })
    }

    /// Takes the kind of the weights from the parameter of the settled `options`, or else from itself. The parameter
    /// stays only for reliabilities, since any algorithm that takes weights can count.
    pub(crate) fn settle_weighting(&self, entry: &Entry, options: &mut Options) -> Result<()> {
        let Some(declared) =
            entry.signature.parameters().iter().find(|own| own.name() == WEIGHTING)
        else {
            return Ok(());
        };
        let kind =
            Weighting::of(options.selection.weights, options.stated_weighting().or(self.weighting));
        if declared.default_value().is_none() {
            Weighting::check_known(kind, options.ddof, entry.name())?;
        }
        options.parameters.retain(|(name, _)| name != WEIGHTING);
        if let Some(kind @ Weighting::Reliability) = kind {
            options.parameters.push((WEIGHTING.to_owned(), kind.to_string().as_str().into()));
        }
        Ok(())
    }
}

/// The refusal of weights that may be meant for either of two axes.
pub(crate) fn ambiguous_weights(operation: &str) -> Error {
    let cause = "the vector of weights fits both the reduced axis and the last; \
        give it the elements' rank with `unsqueeze`, to say which it lies along";
    Error::invalid(operation, cause)
}
