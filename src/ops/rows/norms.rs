//! `standardize` and `rms_norm`.

use super::{add_row_map, by_rows};
use crate::extend::functions::{ADD, DIV, MUL, RSQRT, SQUARE, SUB};
use crate::extend::{
    Accumulator, Call, Estimate, Input, Operation, Options, Parameter, RowMap, Shader, Signature,
    TestCall,
};
use crate::link::built_in;
use crate::ops::common::{float_dtype, number, of, words};
use crate::ops::reduce::{FAST_VARIANCE, SUM, epsilon, exact_sum, of_floats};
use crate::{Accuracy, DType, Error, Registry, Result, Scalar};

static STANDARDIZE: [Shader; 2] =
    [built_in!("rows/standardize_f32"), built_in!("rows/standardize_f64")];

/// The relative error of `rms_norm`, in machine epsilons.
const RMS_ERROR: f64 = 32.0;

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

pub(super) fn eps_parameter() -> Parameter {
    Parameter::float("eps").within(0.0..=f64::MAX).default(0.0).trying([1e-5, 2.0])
}

pub(super) fn eps(call: &Call<'_>) -> f64 {
    call.options().parameter("eps").unwrap_or(0.0)
}

/// That of the floats among the arrays, or f32.
pub(super) fn common_dtype(inputs: &[Input]) -> DType {
    let floats =
        inputs[1..].iter().filter(|input| input.as_number().is_none() && input.dtype().is_float());
    let promoted =
        floats.fold(inputs[0].dtype(), |all, input| all.promote(input.dtype()).unwrap_or(all));
    float_dtype(promoted)
}

pub(super) fn real(call: &Call<'_>) -> DType {
    common_dtype(call.inputs()).arithmetic()
}

/// The input at `position` in the dtype of the arithmetic, if the call has it.
pub(super) fn converted(call: &Call<'_>, position: usize) -> Option<Input> {
    let input = call.inputs().get(position)?;
    Some(
        input
            .as_number()
            .map_or_else(|| input.clone().cast(real(call)), |value| number(value, real(call))),
    )
}

/// It finishes the mean in two parts, and 1 over the root of the variance and eps.
pub(super) fn moments(call: &Call<'_>) -> Accumulator {
    let (real, eps) = (real(call), eps(call));
    let bits = if real == DType::F64 { eps.to_bits() } else { (eps as f32).to_bits().into() };
    of_floats(&STANDARDIZE, real, real).results(3).argument(0).arguments(&words(bits))
}

/// From the results of [`moments`].
pub(super) fn standardized(x: &Input, results: &[Input]) -> Result<Input> {
    of(&MUL, [&of(&SUB, [&of(&SUB, [x, &results[0]])?, &results[1]])?, &results[2]])
}

/// The length of a row, and eps.
pub(super) fn constants(call: &Call<'_>) -> [Input; 2] {
    [call.options().axes.count(call.input().shape()) as f64, eps(call)]
        .map(|value| number(value, real(call)))
}

/// 1 over the root of the mean square and eps.
pub(super) fn inverse_root(squares: &Input, [count, eps]: &[Input; 2]) -> Result<Input> {
    of(&RSQRT, [&of(&ADD, [&of(&DIV, [squares, count])?, eps])?])
}

/// On the host: the normalised row, and the factor that made it so.
pub(super) fn normalised(row: &[f64], centres: bool, eps: f64) -> (Vec<f64>, f64) {
    let (mut row, count) = (row.to_vec(), row.len() as f64);
    // The second pass takes out what rounding the first mean left.
    for _ in 0..if centres { 2 } else { 0 } {
        let mean = exact_sum(row.iter().copied()) / count;
        row.iter_mut().for_each(|x| *x -= mean);
    }
    let factor = (exact_sum(row.iter().map(|x| x * x)) / count + eps).sqrt().recip();
    (row.into_iter().map(|x| x * factor).collect(), factor)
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
        let (x, constants) = (call.input().clone().cast(real(call)), constants(call));
        let [scale, shift] = [1, 2].map(|position| converted(call, position));
        let (accumulator, reduced) = match self.centres {
            true => (moments(call), x.clone()),
            false => (
                of_floats(&SUM, real(call), real(call)),
                of(&SQUARE, [&x]).unwrap_or_else(|_| x.clone()),
            ),
        };
        // It has one bound, and so refuses no level.
        let accumulator = accumulator.meeting(Accuracy::Exact).honours(&["scale", "shift", "eps"]);
        RowMap::new(accumulator, [reduced], move |results| {
            let unit = if self.centres {
                standardized(&x, results)?
            } else {
                of(&MUL, [&x, &inverse_root(&results[0], &constants)?])?
            };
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
            .optional_input("scale")
            .optional_input("shift")
            .over_axes(-1)
            .parameter(eps_parameter())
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
        by_rows(call, inputs, real(call), |rows| {
            let squares = rows[0].iter().map(|x| x * x).sum::<f64>()
                * (1.0 + RMS_ERROR * epsilon(real(call)));
            let overflows =
                !self.centres && Scalar::from(squares).cast(real(call)).to_f64().is_infinite();
            let one = |(at, unit): (usize, f64)| {
                let [scale, shift] = [(1, 1.0), (2, 0.0)]
                    .map(|(input, none)| rows.get(input).map_or(none, |row: &Vec<f64>| row[at]));
                let error = if self.centres {
                    FAST_VARIANCE * (1.0 + unit.abs())
                } else {
                    RMS_ERROR * unit.abs()
                };
                let error = (error * scale.abs() + shift.abs()) * epsilon(real(call));
                (unit * scale + shift, if overflows { f64::INFINITY } else { error })
            };
            normalised(&rows[0], self.centres, eps(call))
                .0
                .into_iter()
                .enumerate()
                .map(one)
                .collect()
        })
    }
}
