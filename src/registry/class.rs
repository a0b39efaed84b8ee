//! Calls that are alike enough to share their timings.

use super::{Call, Value};
use crate::dtype::DType;
use crate::launch::{Accuracy, Geometry, Input, Operand};

/// How the elements of a call's first input lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Regime {
    /// Elementwise, with every operand dense.
    Dense,
    /// Elementwise, with every operand dense or a scalar, and at least one a scalar.
    Scalar,
    /// Neighbours in memory lie along the call's axes.
    Along,
    /// Neighbours in memory lie across the call's axes.
    Across,
    /// Anything else.
    Strided,
}

/// Everything that tells classes apart, except their sizes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Traits {
    pub(crate) input: DType,
    pub(crate) output: DType,
    pub(crate) regime: Regime,
    pub(crate) accuracy: Accuracy,
    /// Whether an input is an expression.
    pub(crate) fused: bool,
    /// What else tells calls apart, such as `weights` or `reverse=true`, sorted.
    pub(crate) tags: Vec<String>,
}

impl Traits {
    /// Whether the two differ at most in how their operands lie, and in their tags.
    pub(crate) fn computes_like(&self, other: &Self) -> bool {
        (self.input, self.output, self.accuracy, self.fused)
            == (other.input, other.output, other.accuracy, other.fused)
    }
}

/// The rounded logarithms to base 2 of a class's three sizes, and then of its batch; 0 for those that it does not have.
pub(crate) type Sizes = [u8; 4];

/// The calls of one operation that share their timings in a profile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Class {
    pub(crate) traits: Traits,
    pub(crate) size: Sizes,
}

impl Class {
    /// The usual class of a call. It goes by the dtypes of the first input and result, the level, the optional inputs, the flags and
    /// words that are set, and the first input's layout and sizes across and along the call's axes.
    /// None for a call with next to no work.
    pub fn of(call: &Call<'_>) -> Option<Self> {
        let mut operands = call.all_operands().peekable();
        if operands.peek().is_some() && operands.all(Operand::is_virtual) {
            return None;
        }
        let (options, elementwise) = (call.options(), call.signature().is_elementwise);
        let (regime, sizes, batch) = if elementwise || call.inputs.is_empty() {
            let dense = call.validate().contiguous_except(Operand::is_scalar).holds();
            let regime = match call.operands().iter().any(Operand::is_scalar) {
                _ if !dense => Regime::Strided,
                true => Regime::Scalar,
                false => Regime::Dense,
            };
            // Where the operands do not all collapse to one axis, the length of a row decides how they are best read.
            let (elements, row) =
                (call.output().layout().len(), call.output().shape().last().copied());
            (regime, [elements, row.filter(|_| !dense).unwrap_or(1)], 1)
        } else {
            let geometry = call.geometry();
            let regime = match (geometry.reduced_axis.stride, geometry.kept_axis.stride) {
                (1, _) => Regime::Along,
                (_, 1) => Regime::Across,
                _ => Regime::Strided,
            };
            // The batch is the number of matrices, or of a line's contiguous runs.
            let batch = match regime {
                Regime::Along => geometry.reduced / geometry.reduced_axis.extent.max(1),
                _ => geometry.outputs / geometry.kept_axis.extent.max(1),
            };
            (regime, [geometry.outputs, geometry.reduced], batch)
        };
        let inputs = options.optional.iter().map(|given| given.name.to_owned());
        let is_mode = |value: &Value| matches!(value, Value::Flag(_) | Value::Word(_));
        let modes = call.stated_parameters().filter(|(_, value)| is_mode(value));
        let modes = modes.map(|(name, value)| format!("{name}={value}"));
        let lie =
            (regime == Regime::Strided).then(|| lie_of_operands(call)).flatten().map(str::to_owned);
        let mut tags: Vec<_> = inputs.chain(modes).chain(lie).collect();
        tags.sort_unstable();
        let traits = Traits {
            input: call.input().dtype(),
            output: call.output().dtype(),
            regime,
            accuracy: options.accuracy,
            fused: !elementwise && call.inputs.iter().any(Input::is_computed),
            tags,
        };
        let third = call.signature().hooks.third_size.map_or(1, |size| size(call));
        (!sizes.contains(&0))
            .then(|| Self { traits, size: [0; 4] }.sized(sizes[0], sizes[1], third).batched(batch))
    }

    /// Sets the sizes that the time depends on, in place of those of the first input. They count by
    /// their nearest power of two, so give 1 for one that it does not have.
    pub fn sized(self, outputs: usize, elements: usize, third: usize) -> Self {
        Self { size: [outputs, elements, third, 1].map(bucket), ..self }
    }

    /// Sets how many problems of those [sizes](Self::sized) a call has. Call it after that.
    pub fn batched(mut self, batch: usize) -> Self {
        self.size[3] = bucket(batch);
        self
    }

    /// Sets the class apart from those that do not have `tag`.
    pub fn tagged(mut self, tag: impl Into<String>) -> Self {
        self.traits.tags.push(tag.into());
        self.traits.tags.sort_unstable();
        self
    }
}

/// The logarithm to base 2 of `count`, rounded to the nearest.
fn bucket(count: usize) -> u8 {
    count.saturating_add(count / 5 * 2).max(1).ilog2() as u8
}

/// How the operands of a strided call lie, as a tag. Lines whose elements are closer than the lines themselves have none.
fn lie_of_operands(call: &Call<'_>) -> Option<&'static str> {
    if call.inputs.is_empty() {
        return None;
    }
    if !call.signature().is_elementwise {
        let Geometry { outputs, reduced, kept_axis, reduced_axis, .. } = call.geometry();
        return (outputs.min(reduced) > 1 && kept_axis.stride < reduced_axis.stride)
            .then_some("by-column");
    }
    let stride = |operand: &Operand| {
        operand
            .layout()
            .strides()
            .last()
            .filter(|_| operand.shape().last() != Some(&1))
            .map_or(0, |stride| stride.unsigned_abs())
    };
    let strides = || {
        call.operands()
            .iter()
            .chain(call.outputs())
            .filter(|operand| !operand.is_scalar())
            .map(stride)
    };
    Some(match (strides().max(), strides().min()) {
        (Some(2..), _) => "scattered",
        (_, Some(0)) => "by-column",
        _ => "by-row",
    })
}
