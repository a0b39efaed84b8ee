//! Which elements of a call count, how much, and for which output.

use super::{Call, Guarantees, Inputs, Options, Reason, Signature};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Accumulator, Input};

/// The last key is kept for the elements of no group.
const MAX_GROUPS: u64 = u32::MAX as u64 - 1;

/// Says which inputs a call has after those of its signature. They come in the order of these fields, and reach only
/// the algorithms whose [`Guarantees`] take them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// The dtype of the weights, which broadcast to the first input.
    pub weights: Option<DType>,
    /// Whether there is a mask, which broadcasts likewise.
    pub mask: bool,
    /// The number of groups, if there is a vector with a key for each index of the call's one axis.
    pub groups: Option<usize>,
}

impl Selection {
    /// The inputs that it adds.
    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> + Clone {
        let all = [
            ("weights", self.weights.is_some()),
            ("mask", self.mask),
            ("by", self.groups.is_some()),
        ];
        all.into_iter().filter_map(|(name, is_given)| is_given.then_some(name))
    }

    pub(crate) fn input_count(self) -> usize {
        usize::from(self.weights.is_some())
            + usize::from(self.mask)
            + usize::from(self.groups.is_some())
    }

    /// Where the mask is among a call's `count` inputs.
    pub(crate) fn mask_position(self, count: usize) -> Option<usize> {
        self.mask.then(|| count - 1 - usize::from(self.groups.is_some()))
    }

    /// Refuses what the algorithm does not take, and a call without the groups that it needs.
    pub(crate) fn check_taken(self, promised: Guarantees) -> Result<(), Reason> {
        let refusal = match self {
            Self { weights: Some(_), .. } if !promised.takes_weights => "it takes no weights",
            Self { mask: true, .. } if !promised.takes_mask => "it takes no mask",
            Self { groups: Some(_), .. } if !promised.takes_groups => "it takes no groups",
            _ => return Ok(()),
        };
        Err(Reason::new(refusal))
    }
}

impl Options {
    /// Checks the inputs of the selection, which are the last, and broadcasts the weights and the mask.
    pub(crate) fn align_selection(
        &self,
        operation: &str,
        signature: &Signature,
        inputs: &mut [Input],
    ) -> Result<()> {
        let (declared, selectors) =
            inputs.split_at_mut(inputs.len() - self.selection.input_count());
        let shape = signature.leading_shape(declared);
        for (name, input) in self.selection.names().zip(selectors) {
            let is_taken = match name {
                "weights" => signature.takes_weights(),
                "mask" => signature.takes_mask(),
                _ => signature.takes_groups(),
            };
            if !is_taken || (name != "mask" && self.has_mirrored_input()) {
                let beside = if is_taken { " beside a given mean" } else { "" };
                return Err(Error::invalid(operation, format!("it takes no `{name}`{beside}")));
            }
            match self.selection.groups.filter(|_| name == "by") {
                Some(groups) => self.check_keys(operation, input, shape, groups)?,
                None => {
                    *input =
                        input.clone().broadcast_to(&signature.selector_shape(shape, self.axes))?
                }
            }
        }
        Ok(())
    }

    fn check_keys(
        &self,
        operation: &str,
        keys: &Input,
        shape: &[usize],
        groups: usize,
    ) -> Result<()> {
        Error::check_limit("a number of groups", groups as u128, MAX_GROUPS)?;
        let axes = self.axes.iter().count();
        if axes != 1 {
            return Err(Error::invalid(
                operation,
                format!("`by` takes one axis, and was given {axes}"),
            ));
        }
        if keys.dtype().is_float() {
            let cause = "keys must be integers; `cast` them".to_owned();
            return Err(Error::UnsupportedDType {
                operation: operation.to_owned(),
                dtype: keys.dtype(),
                cause,
            });
        }
        let expected = vec![self.axes.count(shape)];
        if keys.shape() != expected {
            return Err(Error::ShapeMismatch {
                what: "the keys",
                expected,
                actual: keys.shape().to_vec(),
            });
        }
        Ok(())
    }
}

impl Call<'_> {
    /// How often each element counts, in the first input's shape.
    pub fn weights(&self) -> Option<&Input> {
        self.selector("weights")
    }

    /// Which elements count, in the first input's shape: those where it is not zero.
    pub fn mask(&self) -> Option<&Input> {
        self.selector("mask")
    }

    /// The group of each index of the call's axis. One that is not from 0 to the last group counts for none, and
    /// the algorithm need not report it.
    pub fn keys(&self) -> Option<&Input> {
        self.selector("by")
    }

    fn selector(&self, wanted: &str) -> Option<&Input> {
        let position = self.options().selection.names().position(|name| name == wanted)?;
        self.inputs.get(self.declared_inputs().len() + position)
    }

    /// All inputs but the keys, with `accumulator` made to take the mask.
    pub(crate) fn to_reduce(&self, accumulator: &Accumulator) -> (Inputs, Accumulator) {
        let inputs = self.declared_inputs().iter().chain(self.weights()).chain(self.mask());
        (
            inputs.cloned().collect(),
            if self.mask().is_some() { accumulator.clone().masked() } else { accumulator.clone() },
        )
    }
}
