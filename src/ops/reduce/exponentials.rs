//! `logsumexp`, and the sum of exponentials that it shares with the softmaxes and with its scan.

use super::{add_accumulator, bounded, epsilon, of_floats};
use crate::extend::{Accumulator, Call, Estimate, Input, Options, Shader, Signature};
use crate::link::built_in;
use crate::ops::common::float_dtype;
use crate::ops::definition::{Definition, Results};
use crate::{Accuracy, DType, Registry, Result};

static SHADERS: [Shader; 2] =
    [built_in!("reduce/exponentials_f32"), built_in!("reduce/exponentials_f64")];

/// The cost of an element: one exponential, and its share of the two that each block takes.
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
    /// The greatest element, and the logarithm of the sum of the exponentials of the differences
    /// from it.
    TopAndLogarithm,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).with_mask();
    registry.add_operation(Definition::reduction("logsumexp", signature, results, reference))?;
    add_accumulator(registry, "logsumexp", |call| Ok(accumulator(call, Wanted::Logarithm)))
}

pub(in crate::ops) fn real(call: &Call<'_>) -> DType {
    float_dtype(call.input().dtype()).arithmetic()
}

/// The accumulator of the sum of exponentials. One error bound holds at every accuracy level, so it
/// claims the highest.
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
    /// The sum of the other exponentials, and the rounding error of that sum.
    rest: [f64; 2],
}

impl Exponentials {
    pub(in crate::ops) const NONE: Self = Self { top: f64::NEG_INFINITY, rest: [0.0; 2] };

    /// Sums a row, starting with its greatest element so that nothing has to be rescaled.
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
        bounded(value, (SUM_ERROR + value.abs()) * epsilon(real))
    }
}

fn results(inputs: &[Input], options: &Options) -> Results {
    let x = &inputs[0];
    Ok(vec![(options.axes.reduce(x.shape(), options.keepdims), float_dtype(x.dtype()))])
}

fn reference(call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
    let values = elements.iter().map(|x| x.value().cast(real(call)).to_f64());
    let values: Vec<_> = values.filter(|x| !(call.options().skip_nan && x.is_nan())).collect();
    vec![Exponentials::of(&values).logarithm(real(call))]
}
