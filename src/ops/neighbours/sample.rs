//! `sample`.

use super::coordinates::working_dtype;
use super::{Interpolation, check_extent};
use crate::DType::{self, Bool, F32, F64, I32};
use crate::extend::functions::{GREATER_EQUAL, IS_NAN, NOT};
use crate::extend::{
    Call, Class, Estimate, Function, Input, Options, Param, Parameter, Score, Shader, Signature,
    TestCall, Typing,
};
use crate::graph::Formula;
use crate::launch::Gatherer;
use crate::link::built_in;
use crate::ops::border::{MODE_OR_EDGE, VALUE};
use crate::ops::common::{each_index, float_dtype, moving, position};
use crate::ops::definition::Definition;
use crate::ops::reduce::{bounded, epsilon, least_normal};
use crate::{Capabilities, Error, Padding, Registry, Result, Scalar};
use std::ops::RangeInclusive;

/// The most axes that coordinates address.
const MAX_AXES: usize = 3;
/// The error of a blend along one axis, in machine epsilons of its largest neighbour.
const BLEND_ERROR: f64 = 4.0;

static BLEND_F32: Shader = built_in!("neighbours/blend_f32");
static BLEND_F64: Shader = built_in!("neighbours/blend_f64");
static BLEND_SHADERS: [&Shader; 2] = [&BLEND_F32, &BLEND_F64];
static BLEND: Function = Function::new("blend", 3, Typing::Float, &BLEND_SHADERS, |x, _| {
    let [near, far, fraction] = [0, 1, 2].map(|at| x[at].to_f64());
    if fraction == 0.0 { near } else { (1.0 - fraction) * near + fraction * far }.into()
})
.allowing(|x, dtype| BLEND_ERROR * epsilon(dtype) * x[0].to_f64().abs().max(x[1].to_f64().abs()))
.costing(5);

pub(super) static METHOD: Param<Interpolation> =
    Param::new(|| Parameter::word("method", &Interpolation::WORDS[..2]).default("linear"));

pub(super) static SAMPLE: Formula = Formula { operation: "vkarray::sample", result, build };

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x", "coordinates"])
        .parameter(&METHOD)
        .parameter(&MODE_OR_EDGE)
        .parameter(&VALUE);
    let class = |call: &Call<'_>| {
        Some(Class::of(call)?.sized(
            call.output().layout().len(),
            call.input().shape().iter().product(),
            1,
        ))
    };
    let definition = Definition::new("sample", signature, SAMPLE.results(), references);
    registry.add_operation(Definition { test_call, valid_values, class, ..definition })?;
    registry.add_algorithm("sample", SAMPLE.algorithm("gather"))?;
    let stored_first = moving("stored-first").suitability(|call| {
        let (x, corners) = (call.input(), 1 << call.inputs()[1].shape().last().unwrap_or(&0));
        let reads =
            call.output().layout().len() * if is_linear(call.options()) { corners } else { 1 };
        let pays =
            x.is_computed() && reads / super::tuning::REUSE_THAT_PAYS >= x.shape().iter().product();
        Ok(if pays { Score::VeryGood } else { Score::Bad })
    });
    registry.add_algorithm(
        "sample",
        stored_first.record(|call, encoder| {
            let inputs =
                [encoder.dense_copy(call.input().clone())?.into(), call.inputs()[1].clone()];
            encoder.map_into(build(&inputs, call.options(), call.device())?, call.output())
        }),
    )
}

pub(super) fn padding(options: &Options) -> Padding {
    Padding::of(&MODE_OR_EDGE, options)
}

pub(super) fn is_linear(options: &Options) -> bool {
    METHOD.of(options) == Interpolation::Linear
}

fn result(inputs: &[Input], options: &Options) -> Result<(Vec<usize>, DType)> {
    let ([shape, given], of_coordinates) = ([0, 1].map(|at| inputs[at].shape()), inputs[1].dtype());
    if METHOD.of(options) == Interpolation::Area {
        return Err(Error::invalid(
            "sample",
            "a point has no area; its methods are linear and nearest",
        ));
    }
    if of_coordinates == Bool {
        return Err(Error::unsupported("sample", Bool, "coordinates must be numbers"));
    }
    let most = shape.len().min(MAX_AXES);
    let Some((&count, points)) = given.split_last().filter(|(count, _)| (1..=most).contains(count))
    else {
        let cause = format!(
            "the last axis of the coordinates must have an entry for each axis that they address, which is 1 to {most} of shape {shape:?}, and they have shape {given:?}"
        );
        return Err(Error::invalid("sample", cause));
    };
    for (axis, &extent) in shape[..count].iter().enumerate() {
        check_extent(extent)?;
        if extent == 0 && !points.contains(&0) {
            padding(options).check_empty("sample", axis)?;
        }
    }
    let dtype = if is_linear(options) { float_dtype(inputs[0].dtype()) } else { inputs[0].dtype() };
    VALUE.of(options).fit(dtype)?;
    Ok(([points, &shape[count..]].concat(), dtype))
}

fn build(inputs: &[Input], options: &Options, device: &Capabilities) -> Result<Input> {
    let ((shape, dtype), padding) = (result(inputs, options)?, padding(options));
    let (mut x, coordinates) = (inputs[0].clone(), &inputs[1]);
    let axes = Vec::from_iter(0..coordinates.shape()[coordinates.shape().len() - 1]);
    if x.dtype() != dtype {
        x = x.cast(dtype);
    }
    let mut gatherer = Gatherer::new(Input::empty(), &shape, device);
    let bordered = gatherer.bordered(&x, (&axes, padding), |firsts| {
        axes.iter().try_fold(firsts, |firsts, _| firsts.squeeze(0))
    })?;

    // Only f64 tells on which side of a half an f64 coordinate lies.
    let is_wide = if is_linear(options) { dtype == F64 } else { coordinates.dtype() == F64 };
    let real = if is_wide { F64 } else { F32 };
    let working = working_dtype(coordinates.dtype(), real);
    let (mut cells, mut fractions) = (Vec::new(), Vec::new());
    for &axis in &axes {
        let mut own = coordinates.clone().index(-1, axis as isize)?;
        own.round_to_its_dtype();
        let own = (axes.len()..x.shape().len()).try_fold(own, |own, _| own.unsqueeze(-1))?;
        let node = gatherer.result.append(&own, own.last_node());
        let coordinate = (gatherer.cast(node, working), working);
        cells.push(gatherer.cell(coordinate, padding, x.shape()[axis]));
        fractions.extend(working.is_float().then(|| gatherer.fraction(coordinate, padding, real)));
    }

    let steps = [0, 1].map(|step| gatherer.number(step, I32));
    let mut indices = Vec::from_iter(cells.iter().map(|&cell| [cell, steps[0]]));
    if !is_linear(options) {
        let half = gatherer.number(0.5, real);
        for ([_, step], &fraction) in indices.iter_mut().zip(&fractions) {
            *step = gatherer.apply(&GREATER_EQUAL, &[fraction, half], real);
        }
        let mut value = gatherer.neighbour(&bordered, &indices)?;
        let of_nan = gatherer
            .number(if dtype.is_float() { f64::NAN.into() } else { VALUE.of(options) }, dtype);
        for &fraction in &fractions {
            let is_nan = gatherer.apply(&IS_NAN, &[fraction], real);
            let is_number = gatherer.apply(&NOT, &[is_nan], Bool);
            value = gatherer.or_fill(is_number, [value, of_nan], dtype);
        }
        return Ok(gatherer.finish(value));
    }

    // The corners come with the last axis fastest, and each blend halves their number.
    let mut values = Vec::new();
    for corner in 0..1usize << fractions.len() {
        for (bit, [_, step]) in indices.iter_mut().rev().enumerate() {
            *step = steps[corner >> bit & 1];
        }
        values.push(gatherer.neighbour(&bordered, &indices)?);
    }
    for &fraction in fractions.iter().rev() {
        values = values
            .chunks(2)
            .map(|pair| gatherer.apply(&BLEND, &[pair[0], pair[1], fraction], dtype))
            .collect();
    }
    Ok(gatherer.finish(values[0]))
}

fn test_call(call: &mut TestCall) {
    let shape = call.shape(0).to_vec();
    let count = 1 + call.pick(0..shape.len().min(MAX_AXES));
    let addressed: usize = shape.iter().take(count).product();
    let points = call.pick(addressed / 2..addressed + addressed / 2 + 3);
    let is_matrix = call.pick(0..3) == 0 && shape.len() < crate::MAX_RANK;
    call.set_shape(1, if is_matrix { vec![2, points / 2, count] } else { vec![points, count] });
    if call.pick(0..4) > 0 {
        call.set_dtype(1, F32);
    }
}

/// The coordinates that tests draw: along the shortest axis that they address, and well beyond its ends.
fn valid_values(call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
    let count = call.shape(1).last().copied().unwrap_or(0);
    let shortest = call.shape(0).iter().take(count).copied().min().unwrap_or(0) as f64;
    (input == 1).then(|| -3.0 - shortest / 4.0..=3.0 + 1.25 * shortest)
}

/// For the reference: the sources of one `coordinate` on an axis of `extent`, with their weights. It is `None` if that is no number.
fn sources(
    coordinate: Scalar,
    extent: usize,
    options: &Options,
) -> Option<Vec<(Result<usize, Scalar>, f64)>> {
    let padding = padding(options);
    let (cell, fraction) = match coordinate {
        Scalar::Float(own) if own.is_nan() || (own.is_infinite() && padding.repeats()) => {
            return None;
        }
        Scalar::Float(own) => {
            let cell = if padding.repeats() {
                own.floor() % padding.period(extent) as f64
            } else {
                own.floor().clamp(-1e10, 1e10)
            };
            (
                cell as i128,
                if own.is_finite() { (own - own.floor()).min(1.0f64.next_down()) } else { 0.0 },
            )
        }
        whole => (whole.to_integer(), 0.0),
    };
    let fraction = if is_linear(options) { fraction } else { fraction.round() };
    let both = [(cell, 1.0 - fraction), (cell + 1, fraction)]
        .into_iter()
        .filter(|&(_, weight)| weight > 0.0);
    Some(both.map(|(at, weight)| (padding.source(at, extent), weight)).collect())
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let (shape, options, dtype) = (call.input().shape(), call.options(), call.inputs()[0].dtype());
    let count = call.inputs()[1].shape().last().copied().unwrap_or(1);
    let (real, channels) =
        (float_dtype(dtype).arithmetic(), shape[count..].iter().product::<usize>());
    let mut results = Vec::new();
    for point in inputs[1].chunks(count) {
        let of_axis = |(own, &extent): (&Estimate, _)| sources(own.value(), extent, options);
        let Some(axes) = point.iter().zip(shape).map(of_axis).collect::<Option<Vec<_>>>() else {
            let of_nan = if is_linear(options) || dtype.is_float() {
                f64::NAN.into()
            } else {
                VALUE.of(options)
            };
            results.extend(std::iter::repeat_n(Estimate::exact(of_nan), channels));
            continue;
        };
        let counts = Vec::from_iter(axes.iter().map(Vec::len));
        let corner = |choice: Vec<usize>| {
            let chosen = || axes.iter().zip(&choice).map(|(own, &at)| own[at]);
            let index: Result<Vec<_>, _> = chosen().map(|(source, _)| source).collect();
            (
                index.map(|index| position(&index, &shape[..count])),
                chosen().map(|(_, weight)| weight).product::<f64>(),
            )
        };
        let corners = Vec::from_iter(each_index(&counts).map(corner));
        for channel in 0..channels {
            let element = |source: Result<usize, Scalar>| {
                source.map_or_else(Estimate::exact, |at| inputs[0][at * channels + channel])
            };
            if !is_linear(options) {
                results.push(element(corners[0].0));
                continue;
            }
            let terms = || {
                corners
                    .iter()
                    .map(|&(source, weight)| (element(source).value().cast(real).to_f64(), weight))
            };
            let largest = terms().fold(0.0, |most, (value, _)| value.abs().max(most));
            let tolerance =
                count as f64 * BLEND_ERROR * (epsilon(real) * largest + least_normal(real));
            results.push(bounded(terms().map(|(value, weight)| value * weight).sum(), tolerance));
        }
    }
    vec![results]
}
