//! Lays weights and a given mean out against the elements of a reduction, so that they broadcast.

use super::Expr;
use crate::error::{Error, Result};
use crate::layout::AxisSet;

/// A vector of `weights` laid along the one reduced axis of `shape`, if it fits that and is not there already.
/// The flag says whether it would have fitted the last axis too.
pub(crate) fn weights_in_line(
    weights: &Expr,
    shape: &[usize],
    axes: AxisSet,
) -> Option<(Expr, bool)> {
    let &[len] = weights.shape().ok()? else { return None };
    let axis = axes.iter().next().filter(|_| axes.iter().count() == 1)?;
    let later_axes = axis + 1..shape.len();
    let fits = len != 1 && shape.get(axis) == Some(&len) && !later_axes.is_empty();
    let column = || later_axes.fold(weights.clone(), |weights, _| weights.unsqueeze(-1));
    fits.then(|| (column(), shape.last() == Some(&len)))
}

/// The refusal of weights that may be meant for either of two axes.
pub(crate) fn ambiguous_weights(operation: &str) -> Error {
    let cause = "the vector of weights fits both the reduced axis and the last; \
        give it the elements' rank with `unsqueeze`, to say which it lies along";
    Error::invalid(operation, cause)
}

/// An input that has a value for each output, with the reduced axes in place, so that it broadcasts against `shape`.
pub(crate) fn per_output_in_line(
    values: &Expr,
    shape: &[usize],
    axes: AxisSet,
    keepdims: bool,
) -> Result<Expr> {
    let (given, kept) = (values.shape()?, axes.reduce(shape, true));
    if given == kept {
        return Ok(values.clone());
    }
    if given != axes.reduce(shape, false) {
        Error::check_shape("the given mean", &axes.reduce(shape, keepdims), given)?;
    }
    Ok(axes.iter().fold(values.clone(), |values, axis| values.unsqueeze(axis as isize)))
}
