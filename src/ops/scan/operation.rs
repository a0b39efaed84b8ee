//! The built-in scans: their signatures, their results' dtypes, and their accumulators.

use super::algorithms::{WAYS, promised};
use super::plan::Strategy;
use super::reference::{by_lines, logarithms, prefixes, recurrence};
use super::{EXCLUSIVE, add_scan};
use crate::DType::{self, F32, F64};
use crate::extend::{Accumulator, Call, Input, Operation, Reason, Shader, Signature};
use crate::link::built_in;
use crate::ops::common::{float_output, rounding_to};
use crate::ops::definition::{Definition, float_result};
use crate::ops::reduce::Statistic::{self, Max, Min, Prod, Sum};
use crate::ops::reduce::exponentials::{self, Wanted};
use crate::ops::reduce::{ALREADY_EXACT, of_floats};
use crate::ops::skeleton::Work;
use crate::{Accuracy, Error, Registry, Result};

/// The shaders of the exact running sum, for f32 and for f64.
static EXACT: [Shader; 2] = [built_in!("scan/exact_f32"), built_in!("scan/exact_f64")];
static RECURRENCE: [Shader; 2] =
    [built_in!("scan/recurrence_f32"), built_in!("scan/recurrence_f64")];

/// The cost of adding an element to an exact sum, and rounding the sum.
const EXACT_COST: u32 = 256;
/// An exact sum of f64 has 68 words, and each element takes three loops over them.
const EXACT_F64_PASSES: u32 = 210;
/// The cost of an element of `logcumsumexp`, which takes a merge and a finish.
const LOGCUMSUMEXP_COST: u32 = 80;
const RECURRENCE_COST: u32 = 64;

pub(in crate::ops) fn register(registry: &mut Registry) -> Result<()> {
    register_running(registry)?;
    let signature = Signature::new(["x"]).scanning().with_skip_nan();
    registry.add_operation(Definition::new("logcumsumexp", signature, float_result, logarithms))?;
    add_scan(registry, "logcumsumexp", |call| {
        Ok(exponentials::accumulator(call, Wanted::Logarithm).costing(LOGCUMSUMEXP_COST))
    })?;
    register_recurrence(registry)
}

/// Registers the scans that give a statistic of every prefix.
fn register_running(registry: &mut Registry) -> Result<()> {
    for (name, of) in [("cumsum", Sum), ("cumprod", Prod), ("cummax", Max), ("cummin", Min)] {
        let definition = Definition::new(
            name,
            Signature::new(["x"]).scanning().with_skip_nan().at_any_magnitude(),
            move |x, _| Ok(vec![(x[0].shape().to_vec(), of.result_dtype(x[0].dtype()))]),
            move |call, inputs| by_lines(call, inputs, |line| prefixes(of, call, &line[0])),
        );
        registry
            .add_operation(Definition { neutral_element: of.neutral_element(), ..definition })?;
        let at_level =
            Work::of(of.levels(false), promised(), move |call| match call.variant().level {
                Some(Accuracy::Exact) => exact_sum(call),
                Some(Accuracy::Compensated) => of.at_level(call),
                _ => Ok(running(of, call)),
            });
        at_level.register(registry, name, &WAYS)?;
        if matches!(of, Sum | Prod) {
            let usual = Work::of(&[], promised(), move |call| Ok(running(of, call)));
            usual.register(registry, name, &[("one-pass", Strategy::OnePass)])?;
        }
    }
    Ok(())
}

/// The accumulator of `statistic`. An exclusive scan of a float extreme starts from an infinity, and not from NaN.
fn running(statistic: Statistic, call: &Call<'_>) -> Accumulator {
    let (accumulator, dtype) = (statistic.accumulator(call), call.input().dtype());
    if !(matches!(statistic, Min | Max) && EXCLUSIVE.of(call.options()) && dtype.is_float()) {
        return accumulator;
    }
    // The high word of an infinity.
    let size: u32 = if dtype == F64 { 0x7ff0_0000 } else { f32::INFINITY.to_bits() };
    accumulator.constant("FAR_END", size | u32::from(statistic == Max) << 31)
}

fn exact_sum(call: &Call<'_>) -> Result<Accumulator, Reason> {
    // The one rounding goes straight to the output's dtype.
    let (real, result) = (call.input().dtype().arithmetic(), float_output(call));
    if !real.is_float() {
        return Err(ALREADY_EXACT);
    }
    Ok(rounding_to(result, Accumulator::new(&EXACT[usize::from(real == F64)], real, result))
        .costing(EXACT_COST)
        .looping(if real == F64 { EXACT_F64_PASSES } else { 0 })
        .meeting(Accuracy::Exact))
}

/// Registers `y = factor * y + x`, which the derivatives of the other scans are made of.
fn register_recurrence(registry: &mut Registry) -> Result<()> {
    let real = |call: &Call<'_>| recurrence_dtype(call.inputs()).unwrap_or(F32).arithmetic();
    let definition = Definition::new(
        "recurrence",
        Signature::new(["x", "factors"]).scanning().broadcast(),
        |inputs, _| Ok(vec![(inputs[0].shape().to_vec(), recurrence_dtype(inputs)?)]),
        move |call, inputs| by_lines(call, inputs, |line| recurrence(line, real(call))),
    );
    // Larger factors would overflow within a few steps.
    let valid_values = |_: &_, input| (input == 1).then_some(-1.0..=1.0);
    registry.add_operation(Definition { valid_values, ..definition })?;
    add_scan(registry, "recurrence", move |call| {
        let real = real(call);
        let steps = of_floats(&RECURRENCE, real, real).and_input(real).costing(RECURRENCE_COST);
        // No accuracy level bounds a recurrence, so it claims the highest.
        Ok(steps.meeting(Accuracy::Exact))
    })
}

/// The dtype of `x * factors`, in which a host number takes the dtype of the other operand.
fn recurrence_dtype(inputs: &[Input]) -> Result<DType> {
    let mut arrays = inputs.iter().filter(|input| input.as_number().is_none()).map(Input::dtype);
    let first = arrays.next().unwrap_or(F32);
    arrays.try_fold(first, DType::promote).filter(|dtype| dtype.is_float()).ok_or_else(|| {
        Error::unsupported("recurrence", inputs[0].dtype(), "it takes floats; `cast` an operand")
    })
}
