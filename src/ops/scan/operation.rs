//! The built-in scans: their signatures, their results' dtypes, and their accumulators.

use super::{EXCLUSIVE, reference};
use crate::DType::{self, F32, F64};
use crate::extend::{
    Accumulator, Call, Estimate, Input, Operation, Options, Reason, Shader, Signature, TestCall,
};
use crate::link::built_in;
use crate::ops::common::{float_dtype, rounding_to};
use crate::ops::reduce::Statistic;
use crate::ops::reduce::exponentials::{self, Wanted};
use crate::{Accuracy, Error, Result, Scalar};
use std::ops::RangeInclusive;

/// For f32, and for f64.
static EXACT: [Shader; 2] = [built_in!("scan/exact_f32"), built_in!("scan/exact_f64")];
static RECURRENCE: [Shader; 2] =
    [built_in!("scan/recurrence_f32"), built_in!("scan/recurrence_f64")];

/// That of adding an element to an exact sum, and rounding that.
const EXACT_COST: u32 = 256;
/// An exact sum of f64 has 68 words, and each element takes three loops over them.
const EXACT_F64_PASSES: u32 = 210;
/// Each element takes a merge and a finish.
const LOGCUMSUMEXP_COST: u32 = 80;
const RECURRENCE_COST: u32 = 64;

/// A statistic of every prefix.
#[derive(Clone, Copy)]
pub(super) struct Running {
    pub(super) name: &'static str,
    pub(super) statistic: Statistic,
}

/// `y = factor * y + x`, which the derivatives of the other scans are made of.
pub(super) struct Recurrence;

pub(super) struct Logcumsumexp;

impl Running {
    pub(super) fn accumulator(self, call: &Call<'_>) -> Accumulator {
        let accumulator = self.statistic.accumulator(call);
        let is_exclusive = EXCLUSIVE.of(call.options());
        let dtype = call.input().dtype();
        if !matches!(self.statistic, Statistic::Min | Statistic::Max)
            || !is_exclusive
            || !dtype.is_float()
        {
            return accumulator;
        }
        // The high word of an infinity.
        let size: u32 = if dtype == F64 { 0x7ff0_0000 } else { f32::INFINITY.to_bits() };
        accumulator.constant("FAR_END", size | u32::from(self.statistic == Statistic::Max) << 31)
    }
}

pub(super) fn exact_sum(call: &Call<'_>) -> Result<Accumulator, Reason> {
    let real = call.input().dtype().arithmetic();
    if !real.is_float() {
        return Err(Reason::new("integers are summed exactly without it"));
    }
    // The one rounding goes straight to the output's dtype.
    let result = Some(call.output().dtype()).filter(|dtype| dtype.is_float()).unwrap_or(F64);
    Ok(rounding_to(result, Accumulator::new(&EXACT[usize::from(real == F64)], real, result))
        .costing(EXACT_COST)
        .looping(if real == F64 { EXACT_F64_PASSES } else { 0 })
        .meeting(Accuracy::Exact))
}

impl Operation for Running {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).scanning().with_skip_nan().at_any_magnitude()
    }

    fn neutral_element(&self) -> Option<Scalar> {
        self.statistic.neutral_element()
    }

    fn result(&self, input: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((input.shape().to_vec(), self.statistic.result_dtype(input.dtype())))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        vec![reference::scan(call, inputs, |line| {
            reference::prefixes(self.statistic, call, &line[0])
        })]
    }
}

impl Recurrence {
    pub(super) fn accumulator(call: &Call<'_>) -> Accumulator {
        let real = Self::dtype(call.inputs()).unwrap_or(F32).arithmetic();
        Accumulator::new(&RECURRENCE[usize::from(real == F64)], real, real)
            .and_input(real)
            .costing(RECURRENCE_COST)
            // The levels say nothing of it, so it refuses none of them.
            .meeting(Accuracy::Exact)
    }

    /// That of `x * factors`, where a number takes the other's.
    fn dtype(inputs: &[Input]) -> Option<DType> {
        let mut arrays =
            inputs.iter().filter(|input| input.as_number().is_none()).map(Input::dtype);
        let first = arrays.next().unwrap_or(F32);
        arrays.try_fold(first, DType::promote).filter(|dtype| dtype.is_float())
    }
}

impl Operation for Recurrence {
    fn name(&self) -> &str {
        "recurrence"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x", "factors"]).scanning().broadcast()
    }

    fn results(&self, inputs: &[Input], _: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let dtype = Self::dtype(inputs).ok_or_else(|| Error::UnsupportedDType {
            operation: self.name().to_owned(),
            dtype: inputs[0].dtype(),
            cause: "it takes floats; `cast` an operand".to_owned(),
        })?;
        Ok(vec![(inputs[0].shape().to_vec(), dtype)])
    }

    /// Larger factors would overflow within a few steps.
    fn valid_values(&self, _: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        (input == 1).then_some(-1.0..=1.0)
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let real = Self::dtype(call.inputs()).unwrap_or(F32).arithmetic();
        vec![reference::scan(call, inputs, |line| reference::recurrence(&line[0], &line[1], real))]
    }
}

impl Logcumsumexp {
    pub(super) fn accumulator(call: &Call<'_>) -> Accumulator {
        exponentials::accumulator(call, Wanted::Logarithm).costing(LOGCUMSUMEXP_COST)
    }
}

impl Operation for Logcumsumexp {
    fn name(&self) -> &str {
        "logcumsumexp"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).scanning().with_skip_nan()
    }

    fn result(&self, input: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((input.shape().to_vec(), float_dtype(input.dtype())))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        vec![reference::scan(call, inputs, |line| reference::logarithms(call, &line[0]))]
    }
}
