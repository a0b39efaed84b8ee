//! `standardize` and `rms_norm`.

use super::{add_row_map, by_rows, from_the_top, rounds_integers};
use crate::DType::{self, F64};
use crate::extend::functions::{ADD, MUL, SUB};
use crate::extend::{
    Accumulator, Call, Estimate, Input, Param, Parameter, RowMap, Shader, Signature, TestCall,
};
use crate::link::built_in;
use crate::ops::common::{number, of, words};
use crate::ops::definition::{Definition, Results};
use crate::ops::reduce::{FAST_VARIANCE, centred, epsilon, exact_sum, exponent_of, of_floats};
use crate::{Accuracy, Error, Registry, Result};

static STANDARDIZE: [Shader; 2] =
    [built_in!("rows/standardize_f32"), built_in!("rows/standardize_f64")];

/// The relative error of `rms_norm`, in machine epsilons.
const RMS_ERROR: f64 = 32.0;

pub(super) static EPS: Param<f64> =
    Param::new(|| Parameter::float("eps").within(0.0..=f64::MAX).default(0.0).trying([1e-5, 2.0]));
pub(super) const SCALE: &str = "scale";
pub(super) const SHIFT: &str = "shift";

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for (name, centres) in [("standardize", true), ("rms_norm", false)] {
        let signature = Signature::new(["x"])
            .optional_input(SCALE)
            .optional_input(SHIFT)
            .over_axes(-1)
            .parameter(&EPS)
            .with_skip_nan()
            .at_any_magnitude();
        let results = move |inputs: &[_], _: &_| results(name, inputs);
        let definition = Definition::new(name, signature, results, move |call, inputs| {
            references(centres, call, inputs)
        });
        registry.add_operation(Definition { test_call, ..definition })?;
        add_row_map(registry, name, move |call| Ok(row_map(centres, call)))?;
    }
    Ok(())
}

pub(super) fn eps(call: &Call<'_>) -> f64 {
    EPS.of(call.options())
}

/// The dtype that the arrays promote to, where integers alone give f32.
pub(super) fn common_dtype(inputs: &[Input]) -> DType {
    let later = inputs[1..].iter().filter(|input| input.as_number().is_none());
    let dtypes = || [&inputs[0]].into_iter().chain(later.clone()).map(Input::dtype);
    let first_float = dtypes().find(|dtype| dtype.is_float()).unwrap_or(DType::F32);
    dtypes().fold(first_float, |all, dtype| all.promote(dtype).unwrap_or(all))
}

pub(super) fn real(call: &Call<'_>) -> DType {
    common_dtype(call.inputs()).arithmetic()
}

/// The optional input of this name in the dtype of the arithmetic, if the call has it.
fn converted(call: &Call<'_>, name: &str) -> Option<Input> {
    let (input, real) = (call.named(name)?, real(call));
    Some(input.as_number().map_or_else(|| input.clone().cast(real), |value| number(value, real)))
}

/// The parameters from which `glsl/rows/standardize.glsl` takes eps: its mantissa in two words, and its exponent.
pub(super) fn eps_words(eps: f64, real: DType) -> [u32; 3] {
    let (mantissa, exponent) = libm::frexp(eps);
    let bits = if real == F64 { mantissa.to_bits() } else { (mantissa as f32).to_bits().into() };
    let [low, high] = words(bits);
    [low, high, exponent as u32]
}

/// The accumulator of the norms. Its four results are a power of two that scales the row, the mean
/// of the scaled row as a high and a low part, and the factor that normalises the scaled
/// deviations.
pub(in crate::ops) fn normalising(input: DType, real: DType, eps: f64) -> Accumulator {
    of_floats(&STANDARDIZE, input, real).results(4).argument(0).arguments(&eps_words(eps, real))
}

/// Normalises `x` by the results of [`normalising`]. Integers are centred as they are, and their
/// power of two is 1.
pub(super) fn normalise(x: &Input, centres: bool, results: &[Input]) -> Result<Input> {
    let scaled = if x.dtype().is_float() { of(&MUL, [x, &results[0]])? } else { x.clone() };
    let parts = if centres { &results[1..3] } else { &[] };
    let deviations = parts.iter().try_fold(scaled, |x, part| of(&SUB, [&x, part]))?;
    of(&MUL, [&deviations, &results[3]])
}

/// On the host: the normalised row, and the factor that made it so.
pub(super) fn normalised(row: &[f64], centres: bool, eps: f64) -> (Vec<f64>, f64) {
    // At this scale, no square that matters leaves f64.
    let exponent = exponent_of(&[row, &[eps.sqrt()]].concat());
    let row = centred(row, exponent, centres);
    let deviation = (exact_sum(row.iter().map(|x| x * x)) / row.len() as f64).sqrt();
    let root_of_eps = libm::scalbn(eps.sqrt(), -exponent);
    let root = if deviation.is_nan() { deviation } else { deviation.hypot(root_of_eps) };
    (row.into_iter().map(|x| x / root).collect(), libm::scalbn(root.recip(), -exponent))
}

/// The result of a row map has the shape of the first input, to which the others must broadcast.
pub(super) fn results(operation: &str, inputs: &[Input]) -> Results {
    let causes = [
        "the second does not broadcast to the first",
        "the shift does not broadcast to the elements",
    ];
    let shape = inputs[0].shape().to_vec();
    for (input, cause) in inputs[1..].iter().zip(causes) {
        if input.clone().broadcast_to(&shape).is_err() {
            return Err(Error::incompatible(operation, [&shape, input.shape()], cause));
        }
    }
    Ok(vec![(shape, common_dtype(inputs))])
}

/// The row map of `standardize` if it `centres`, and else of `rms_norm`.
fn row_map(centres: bool, call: &Call<'_>) -> RowMap {
    let (x, real, eps) = (call.input().clone(), real(call), eps(call));
    // An array of integers is not rounded before it is added.
    let is_integers = |shift: &&Input| shift.as_number().is_none() && !shift.dtype().is_float();
    let shift = call.named(SHIFT).filter(is_integers).cloned().or_else(|| converted(call, SHIFT));
    let scale = converted(call, SCALE);
    let (x, accumulator) = if centres && rounds_integers(call, real) {
        let held = x.dtype().holder();
        let of_integers = normalising(held, F64, eps).constant("INTEGERS", true);
        (x, of_integers.constant("SIGNED", held == DType::I64))
    } else {
        (x.cast(real), normalising(real, real, eps).constant("ABOUT_ZERO", !centres))
    };
    // One error bound holds at every accuracy level, so it claims the highest.
    let accumulator = accumulator.meeting(Accuracy::Exact).honours(&[SCALE, SHIFT, "eps"]);
    RowMap::new(accumulator, [x.clone()], move |results| {
        let unit = normalise(&x, centres, results)?.cast(real);
        let scaled = scale.iter().try_fold(unit, |unit, scale| of(&MUL, [&unit, scale]))?;
        shift.iter().try_fold(scaled, |scaled, shift| of(&ADD, [&scaled, shift]))
    })
}

fn test_call(call: &mut TestCall) {
    for input in 1..call.input_count() {
        let dropped = call.pick(0..call.shape(0).len() + 1);
        call.set_shape(input, call.shape(0)[dropped..].to_vec());
    }
}

fn references(centres: bool, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let inputs = if centres { from_the_top(call, inputs) } else { inputs.to_vec() };
    let is_kept = |x: &f64| !(call.options().skip_nan && x.is_nan());
    by_rows(call, &inputs, real(call), |rows| {
        let kept: Vec<_> = rows[0].iter().copied().filter(is_kept).collect();
        let mut units = normalised(&kept, centres, eps(call)).0.into_iter();
        let one = |(at, x): (usize, &f64)| {
            let unit = is_kept(x).then(|| units.next()).flatten().unwrap_or(f64::NAN);
            let given = |name| call.options().position(name).map(|input| rows[input][at]);
            let (scale, shift) = (given(SCALE).unwrap_or(1.0), given(SHIFT).unwrap_or(0.0));
            let error =
                if centres { FAST_VARIANCE * (1.0 + unit.abs()) } else { RMS_ERROR * unit.abs() };
            (unit * scale + shift, (error * scale.abs() + shift.abs()) * epsilon(real(call)))
        };
        rows[0].iter().enumerate().map(one).collect()
    })
}
