//! What the compiler of captures knows about particular operations. It leaves any other as it is, but for its inputs and its epilogue.

use super::indexing::{join, pad};
use super::products::matmul::product_as_steps;
use super::reduce::short::MAX_SHORT;
use super::reduce::{Statistic, joint};
use crate::extend::{Accumulator, Call, Input, Operand, Options};
use crate::registry::Entry;
use crate::{Accuracy, DType, Result};

/// The most products that one kernel takes.
pub(crate) const MAX_PRODUCTS: usize = 3;

/// An operation with its arguments, once they have been checked.
#[derive(Clone, Copy)]
pub(crate) struct Stated<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) inputs: &'a [Input],
    pub(crate) options: &'a Options,
}

/// The maps that a call can be turned into.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unfolding {
    /// One for each part of the result.
    Parts,
    /// One that finds each element by arithmetic on its indices.
    Indexing,
    /// One that takes this many elements of each input for each of the result.
    Steps(usize),
}

impl Stated<'_> {
    /// How the call can be turned into maps, by [`unfolded`].
    pub(crate) fn unfolding(self) -> Option<Unfolding> {
        let (x, level) = (self.inputs.first()?, self.options.accuracy);
        let are_integers = || self.inputs.iter().all(|input| !input.dtype().is_float());
        let (has_steps, length) = match self.entry.built_in_name()? {
            "stack" | "concat" => return Some(Unfolding::Parts),
            "pad" => return Some(Unfolding::Indexing),
            "matmul" => (level == Accuracy::Fast || are_integers(), *x.shape().last()?),
            "dot" => {
                (level == Accuracy::Fast || are_integers(), self.options.axes.count(x.shape()))
            }
            _ => (
                self.statistic()?.has_steps(x.dtype(), level) && !self.options.skip_nan,
                self.options.axes.count(x.shape()),
            ),
        };
        (has_steps && length <= MAX_SHORT).then_some(Unfolding::Steps(length))
    }

    /// Whether the call is a reduction that can share its read with others of the same elements.
    pub(crate) fn can_share_read(self) -> bool {
        self.statistic().is_some_and(|own| own.can_share(self.inputs[0].dtype(), self.options))
    }

    /// Whether the call is a product that one kernel can compute together with others of the same left factor.
    pub(crate) fn can_share_factor(self) -> bool {
        self.entry.built_in_name() == Some("matmul") && self.options.accuracy == Accuracy::Fast
    }

    /// The statistic, if the call is one of a single input.
    fn statistic(self) -> Option<Statistic> {
        let name = self
            .entry
            .built_in_name()
            .filter(|_| self.inputs.len() == 1 && self.entry.signature.notes.reduces)?;
        Statistic::ALL.into_iter().find(|own| own.name() == name)
    }
}

/// Whether a call of `entry` at this `level` gives the same bits in whatever order its kernel walks the elements. Fusing may change that order.
pub(crate) fn is_free_of_order(entry: &Entry, level: Accuracy) -> bool {
    match entry.built_in_name().unwrap_or_default() {
        "min" | "max" | "argmin" | "argmax" | "any" | "all" | "count_nonzero" | "cummin"
        | "cummax" | "pad" | "stack" | "concat" => true,
        "sum" | "mean" | "var" | "std" | "cumsum" | "matmul" | "dot" => level == Accuracy::Exact,
        _ => false,
    }
}

/// The expressions that give the result of a call with an [`Unfolding`], each with the view of the output that it fills. There are none if
/// they would be too long.
pub(crate) fn unfolded(call: &Call<'_>) -> Result<Vec<(Input, Operand)>> {
    let only = match call.entry.built_in_name() {
        Some(name @ ("stack" | "concat")) => return join::placed(call, name == "stack"),
        Some("pad") => Some((pad::padded(call)?, call.output().clone())),
        Some(name @ ("matmul" | "dot")) => product_as_steps(call, name == "dot")?,
        _ => {
            let stated =
                Stated { entry: call.entry, inputs: call.inputs(), options: call.options() };
            let steps =
                stated.statistic().map(|own| own.as_steps(call.input(), call.options().axes));
            let placed =
                |steps: Input| call.output().reshape(steps.shape()).map(|place| (steps, place));
            steps.transpose()?.flatten().map(placed).transpose()?
        }
    };
    Ok(only.into_iter().collect())
}

/// The accumulator of `members`, which [can share a read](Stated::can_share_read) of elements of `dtype`, with the number of each one's result.
pub(crate) fn joint_accumulator<'a>(
    members: impl Iterator<Item = Stated<'a>>,
    dtype: DType,
) -> Option<(Accumulator, Vec<u32>)> {
    let members =
        members.map(|own| Some((own.statistic()?, own.options))).collect::<Option<Vec<_>>>()?;
    joint::joint(&members, dtype)
}
