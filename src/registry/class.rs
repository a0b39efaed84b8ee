//! Calls that are alike enough to share their timings.

use super::{Call, Centre, Kind};
use crate::dtype::DType;
use crate::launch::{Accuracy, Operand};

/// How the elements lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Regime {
    /// Elementwise, with every operand dense.
    Dense,
    /// The same, but for some scalars.
    Scalar,
    /// Neighbours in memory belong to one output.
    Along,
    /// Neighbours in memory belong to neighbouring outputs.
    Across,
    /// Anything else.
    Strided,
}

/// All of a call's class but its operation and its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Family {
    pub(crate) input: DType,
    pub(crate) output: DType,
    pub(crate) regime: Regime,
    pub(crate) accuracy: Accuracy,
    /// Whether a reduction computes its elements.
    pub(crate) fused: bool,
    pub(crate) given_mean: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub(crate) family: Family,
    /// The rounded logarithms to base 2 of the outputs, and of the elements of each.
    pub(crate) size: [u8; 2],
}

impl Class {
    /// None for a call that cannot be tuned: a whole operation, or one with next to no work.
    pub(crate) fn of(call: &Call<'_>) -> Option<Self> {
        let (input, options, kind) = (call.input(), call.options(), call.operation.kind());
        if matches!(kind, Kind::Whole { .. }) || call.operands().iter().all(Operand::is_virtual) {
            return None;
        }
        let (regime, counts) = if kind == Kind::Reduction {
            let geometry = call.geometry();
            let regime = match (geometry.reduced_axis.stride, geometry.kept_axis.stride) {
                (1, _) => Regime::Along,
                (_, 1) => Regime::Across,
                _ => Regime::Strided,
            };
            (regime, [geometry.outputs, geometry.reduced])
        } else {
            let dense = call.validate().contiguous_except(Operand::is_scalar).holds();
            let regime = match call.operands().iter().any(Operand::is_scalar) {
                _ if !dense => Regime::Strided,
                true => Regime::Scalar,
                false => Regime::Dense,
            };
            (regime, [call.output().layout().len(), 1])
        };
        let family = Family {
            input: input.dtype(),
            output: call.output().dtype(),
            regime,
            accuracy: options.accuracy,
            fused: kind == Kind::Reduction && input.is_computed(),
            given_mean: options.centre != Centre::Computed || options.mean.is_some(),
        };
        let bucket = |count: usize| Some((count + count / 5 * 2).checked_ilog2()? as u8);
        Some(Self { family, size: [bucket(counts[0])?, bucket(counts[1])?] })
    }
}
