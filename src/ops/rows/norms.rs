//! `standardize` and `rms_norm`.

use super::{add_row_map, by_rows, from_the_top, rounds_integers};
use crate::extend::functions::{ADD, MUL, SUB};
use crate::extend::{
    Accumulator, Call, Estimate, Input, Operation, Options, Parameter, RowMap, Shader, Signature,
    TestCall,
};
use crate::link::built_in;
use crate::ops::common::{number, of, words};
use crate::ops::reduce::{FAST_VARIANCE, epsilon, exact_sum, exponent_of, of_floats};
use crate::registry::Param;
use crate::{Accuracy, DType, Error, Registry, Result};

static STANDARDIZE: [Shader; 2] =
    [built_in!("rows/standardize_f32"), built_in!("rows/standardize_f64")];

/// The relative error of `rms_norm`, in machine epsilons.
const RMS_ERROR: f64 = 32.0;

pub(super) static EPS: Param<f64> =
    Param::new(|| Parameter::float("eps").within(0.0..=f64::MAX).default(0.0).trying([1e-5, 2.0]));
pub(super) const SCALE: &str = "scale";
pub(super) const SHIFT: &str = "shift";

#[derive(Clone, Copy)]
struct Norm {
    /// Whether it is `standardize`.
    centres: bool,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for norm in [true, false].map(|centres| Norm { centres }) {
        registry.add_operation(norm)?;
        add_row_map(registry, norm.name(), move |call| Ok(norm.row_map(call)))?;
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
    let input = call.named(name)?;
    Some(
        input
            .as_number()
            .map_or_else(|| input.clone().cast(real(call)), |value| number(value, real(call))),
    )
}

/// The parameters from which `glsl/rows/standardize.glsl` takes eps: its mantissa in two words, and its exponent.
pub(super) fn eps_words(eps: f64, real: DType) -> [u32; 3] {
    let (mantissa, exponent) = libm::frexp(eps);
    let [low, high] = words(if real == DType::F64 {
        mantissa.to_bits()
    } else {
        (mantissa as f32).to_bits().into()
    });
    [low, high, exponent as u32]
}

/// It finishes a power of two, the mean times that in two parts, and 1 over the root of the variance and eps, over that.
pub(in crate::ops) fn normalising(input: DType, real: DType, eps: f64) -> Accumulator {
    of_floats(&STANDARDIZE, input, real).results(4).argument(0).arguments(&eps_words(eps, real))
}

/// From the results of [`normalising`]. Integers are centred as they are, and their power of two is 1.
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
    let (mut row, count): (Vec<_>, _) =
        (row.iter().map(|&x| libm::scalbn(x, -exponent)).collect(), row.len() as f64);
    // The second pass takes out what rounding the first mean left.
    for _ in 0..if centres { 2 } else { 0 } {
        let mean = exact_sum(row.iter().copied()) / count;
        row.iter_mut().for_each(|x| *x -= mean);
    }
    let deviation = (exact_sum(row.iter().map(|x| x * x)) / count).sqrt();
    let root_of_eps = libm::scalbn(eps.sqrt(), -exponent);
    let root = if deviation.is_nan() { deviation } else { deviation.hypot(root_of_eps) };
    (row.into_iter().map(|x| x / root).collect(), libm::scalbn(root.recip(), -exponent))
}

/// Refuses a later input that does not broadcast to the first.
pub(super) fn check_shapes(operation: &str, inputs: &[Input]) -> Result<()> {
    let causes = [
        "the second does not broadcast to the first",
        "the shift does not broadcast to the elements",
    ];
    let misfit = inputs[1..]
        .iter()
        .zip(causes)
        .find(|&(input, _)| input.clone().broadcast_to(inputs[0].shape()).is_err());
    misfit.map_or(Ok(()), |(input, cause)| {
        let (left, right) = (inputs[0].shape().to_vec(), input.shape().to_vec());
        Err(Error::Incompatible { operation: operation.to_owned(), left, right, cause })
    })
}

impl Norm {
    fn row_map(self, call: &Call<'_>) -> RowMap {
        let (dtype, real) = (call.input().dtype(), real(call));
        // An array of integers is not rounded before it is added.
        let integers = call
            .named(SHIFT)
            .filter(|shift| shift.as_number().is_none() && !shift.dtype().is_float());
        let (scale, shift) =
            (converted(call, SCALE), integers.cloned().or_else(|| converted(call, SHIFT)));
        let (x, accumulator) = if self.centres && rounds_integers(call, real) {
            let accumulator = normalising(dtype.holder(), DType::F64, eps(call));
            (
                call.input().clone(),
                accumulator
                    .constant("INTEGERS", true)
                    .constant("SIGNED", dtype.holder() == DType::I64),
            )
        } else {
            (
                call.input().clone().cast(real),
                normalising(real, real, eps(call)).constant("ABOUT_ZERO", !self.centres),
            )
        };
        // It has one bound, and so refuses no level.
        let accumulator = accumulator.meeting(Accuracy::Exact).honours(&[SCALE, SHIFT, "eps"]);
        RowMap::new(accumulator, [x.clone()], move |results| {
            let unit = normalise(&x, self.centres, results)?.cast(real);
            let scaled = scale.iter().try_fold(unit, |unit, scale| of(&MUL, [&unit, scale]))?;
            shift.iter().try_fold(scaled, |scaled, shift| of(&ADD, [&scaled, shift]))
        })
    }
}

impl Operation for Norm {
    fn name(&self) -> &str {
        if self.centres { "standardize" } else { "rms_norm" }
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"])
            .optional_input(SCALE)
            .optional_input(SHIFT)
            .over_axes(-1)
            .parameter(&EPS)
            .with_skip_nan()
            .at_any_magnitude()
    }

    fn results(&self, inputs: &[Input], _: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        check_shapes(self.name(), inputs)?;
        Ok(vec![(inputs[0].shape().to_vec(), common_dtype(inputs))])
    }

    fn test_call(&self, call: &mut TestCall) {
        for input in 1..call.input_count() {
            let dropped = call.pick(0..call.shape(0).len() + 1);
            call.set_shape(input, call.shape(0)[dropped..].to_vec());
        }
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let inputs = if self.centres { from_the_top(call, inputs) } else { inputs.to_vec() };
        by_rows(call, &inputs, real(call), |rows| {
            let one = |(at, unit): (usize, f64)| {
                let [scale, shift] = [(SCALE, 1.0), (SHIFT, 0.0)].map(|(name, none)| {
                    call.options().position(name).map_or(none, |input| rows[input][at])
                });
                let error = if self.centres {
                    FAST_VARIANCE * (1.0 + unit.abs())
                } else {
                    RMS_ERROR * unit.abs()
                };
                let error = (error * scale.abs() + shift.abs()) * epsilon(real(call));
                (unit * scale + shift, error)
            };
            let is_kept = |x: &f64| !(call.options().skip_nan && x.is_nan());
            let kept: Vec<_> = rows[0].iter().copied().filter(is_kept).collect();
            let mut units = normalised(&kept, self.centres, eps(call)).0.into_iter();
            rows[0]
                .iter()
                .map(|x| is_kept(x).then(|| units.next()).flatten().unwrap_or(f64::NAN))
                .enumerate()
                .map(one)
                .collect()
        })
    }
}
