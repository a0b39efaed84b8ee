//! `logsumexp`, and the sum of exponentials that it shares with the softmaxes and with its scan.

use super::{add_accumulator, epsilon, of_floats};
use crate::extend::{
    Accumulator, Call, Estimate, Input, Kind, Operation, Options, Shader, Signature,
};
use crate::link::built_in;
use crate::ops::common::float_dtype;
use crate::{Accuracy, DType, Registry, Result};

static SHADERS: [Shader; 2] =
    [built_in!("reduce/exponentials_f32"), built_in!("reduce/exponentials_f64")];

/// An exponential for each element, and two for each block.
const COST: u32 = 20;
const FINISHING_COST: u32 = 128;
/// The relative error of the sum, in machine epsilons.
pub(in crate::ops) const SUM_ERROR: f64 = 64.0;

/// What the accumulator finishes, as `WANTED` in its shader.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::ops) enum Wanted {
    Logarithm,
    /// The greatest element, and 1 over the sum of the exponentials of the differences from it.
    TopAndInverse,
    /// The same, with the logarithm of that sum.
    TopAndLogarithm,
}

struct Logsumexp;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(Logsumexp)?;
    add_accumulator(registry, "logsumexp", |call| Ok(accumulator(call, Wanted::Logarithm)))
}

pub(in crate::ops) fn real(call: &Call<'_>) -> DType {
    float_dtype(call.input().dtype()).arithmetic()
}

/// It has one bound, and so refuses no level.
pub(in crate::ops) fn accumulator(call: &Call<'_>, wanted: Wanted) -> Accumulator {
    of_floats(&SHADERS, real(call), real(call))
        .constant("WANTED", wanted as u32)
        .results(if wanted == Wanted::Logarithm { 1 } else { 2 })
        .costing(COST)
        .finishing(FINISHING_COST)
        .meeting(Accuracy::Exact)
}

/// The sum on the host: the greatest element, and the exponentials of the others' differences from it.
#[derive(Clone, Copy)]
pub(in crate::ops) struct Exponentials {
    pub(in crate::ops) top: f64,
    /// With its rounding errors beside it.
    rest: [f64; 2],
}

impl Exponentials {
    pub(in crate::ops) const NONE: Self = Self { top: f64::NEG_INFINITY, rest: [0.0; 2] };

    /// With the greatest first, nothing has to be rescaled.
    pub(in crate::ops) fn of(elements: &[f64]) -> Self {
        let first = (0..elements.len()).max_by(|&a, &b| elements[a].total_cmp(&elements[b]));
        let others = (0..elements.len()).filter(|&at| Some(at) != first);
        first.into_iter().chain(others).fold(Self::NONE, |all, at| all.and(elements[at]))
    }

    pub(in crate::ops) fn and(self, x: f64) -> Self {
        let ratio = if x == self.top { 1.0 } else { (-(x - self.top).abs()).exp() };
        if x > self.top {
            return Self { top: x, rest: [(self.rest() + 1.0) * ratio, 0.0] };
        }
        let ([sum, errors], total) = (self.rest, self.rest[0] + ratio);
        Self { rest: [total, errors + (sum.max(ratio) - total + sum.min(ratio))], ..self }
    }

    pub(in crate::ops) fn rest(self) -> f64 {
        self.rest[0] + self.rest[1]
    }

    pub(in crate::ops) fn logarithm(self, real: DType) -> Estimate {
        let value = self.top + self.rest().ln_1p();
        if value.is_finite() {
            Estimate::within(value, (SUM_ERROR + value.abs()) * epsilon(real))
        } else {
            Estimate::exact(value)
        }
    }
}

impl Operation for Logsumexp {
    fn name(&self) -> &str {
        "logsumexp"
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).with_mask()
    }

    fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((options.axes.reduce(input.shape(), options.keepdims), float_dtype(input.dtype())))
    }

    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        let values = elements.iter().map(|x| x.value().cast(real(call)).to_f64());
        let values: Vec<_> = values.filter(|x| !(call.options().skip_nan && x.is_nan())).collect();
        vec![Exponentials::of(&values).logarithm(real(call))]
    }
}
