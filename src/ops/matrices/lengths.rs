//! `norm` and `normalize`.

use super::on_host::length;
use crate::extend::functions::{DIV, MUL};
use crate::extend::{
    Accumulator, Call, Estimate, Input, Options, RowMap, Shader, Signature, add_accumulator,
    add_row_map,
};
use crate::link::built_in;
use crate::ops::common::{float_dtype, of};
use crate::ops::definition::{Definition, Results, float_result};
use crate::ops::reduce::exponentials::real;
use crate::ops::reduce::{bounded, epsilon, exact_sum, exponent_of, least_normal, of_floats};
use crate::{Accuracy, DType, Registry, Result};

static SHADERS: [Shader; 2] = [built_in!("matrices/length_f32"), built_in!("matrices/length_f64")];

/// The relative error of either operation, in machine epsilons.
const ERROR: f64 = 16.0;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).over_axes(-1).at_any_magnitude();
    registry.add_operation(Definition::reduction(
        "norm",
        signature.clone().with_mask(),
        reduced,
        expect_norm,
    ))?;
    add_accumulator(registry, "norm", |call| Ok(accumulator(call)))?;
    registry.add_operation(Definition::new(
        "normalize",
        signature,
        float_result,
        expect_normalized,
    ))?;
    add_row_map(registry, "normalize", |call| {
        let x = call.input().clone().cast(real(call));
        let parts = accumulator(call).constant("IN_PARTS", true).results(2);
        Ok(RowMap::new(parts, [x.clone()], move |parts| {
            of(&DIV, [&of(&MUL, [&x, &parts[0]])?, &parts[1]])
        }))
    })
}

/// One error bound holds at every accuracy level, so it claims the highest.
fn accumulator(call: &Call<'_>) -> Accumulator {
    of_floats(&SHADERS, real(call), real(call))
        .constant("ABOUT_ZERO", true)
        .meeting(Accuracy::Exact)
}

fn reduced(inputs: &[Input], options: &Options) -> Results {
    Ok(vec![(
        options.axes.reduce(inputs[0].shape(), options.keepdims),
        float_dtype(inputs[0].dtype()),
    )])
}

/// The length of `elements` over 2^exponent, that exponent, and how far flushing subnormal elements may move the first.
fn scaled_length(elements: &[f64], real: DType) -> (f64, i32, f64) {
    let exponent = exponent_of(elements);
    let scaled = || elements.iter().map(|&x| libm::scalbn(x, -exponent));
    let flushed = length(
        elements
            .iter()
            .filter(|x| x.abs() < least_normal(real))
            .map(|&x| libm::scalbn(x, -exponent)),
    );
    let are_finite = elements.iter().all(|x| x.is_finite());
    (
        if are_finite {
            exact_sum(scaled().map(|x| x * x)).sqrt()
        } else {
            scaled().map(f64::abs).sum()
        },
        exponent,
        flushed,
    )
}

fn expect_norm(call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
    let values = elements.iter().map(|x| x.value().cast(real(call)).to_f64());
    let values = Vec::from_iter(values.filter(|x| !(call.options().skip_nan && x.is_nan())));
    let (length, exponent, flushed) = scaled_length(&values, real(call));
    vec![bounded(
        libm::scalbn(length, exponent),
        libm::scalbn(ERROR * epsilon(real(call)) * length + flushed, exponent),
    )]
}

fn expect_normalized(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let (real, mut results) = (real(call), inputs[0].clone());
    for row in call.options().axes.lines(call.input().shape()) {
        let values =
            Vec::from_iter(row.iter().map(|&at| inputs[0][at].value().cast(real).to_f64()));
        let (length, exponent, flushed) = scaled_length(&values, real);
        for (&at, x) in row.iter().zip(values) {
            let (unit, lost) = if length == 0.0 {
                (0.0, 0.0)
            } else {
                (libm::scalbn(x, -exponent) / length, 2.0 * flushed / length)
            };
            // An element far below the length may vanish when the row is scaled.
            results[at] = bounded(
                unit,
                ERROR * epsilon(real) * unit.abs() + lost + least_normal(real).sqrt(),
            );
        }
    }
    vec![results]
}
