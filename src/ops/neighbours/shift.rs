//! `shift`.

use super::{check_extent, settle_axes, tried_axes, with_axes};
use crate::extend::{
    Call, Encoder, Estimate, Input, Options, Param, Parameter, Score, Signature, TestCall,
};
use crate::graph::Formula;
use crate::launch::Stretch;
use crate::ops::border::{MODE_OR_CONSTANT, VALUE};
use crate::ops::common::{each_index, is_cpu, moving, position, span};
use crate::ops::definition::Definition;
use crate::{Capabilities, DType, Padding, Registry, Result};

pub(super) static BY: Param<Vec<i64>> = Param::new(|| Parameter::integer("by").list().trying([1]));

pub(super) static SHIFT: Formula = Formula { operation: "vkarray::shift", result, build };

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).over_first_axes(|order| {
        let (given, named) = (BY.of(&order.options).len(), order.options.axes.iter().count());
        settle_axes(order, (if given == 1 { named.max(1) } else { given }, "distances"))
    });
    let signature = signature.parameter(&BY).parameter(&MODE_OR_CONSTANT).parameter(&VALUE);
    registry.add_operation(Definition {
        test_call,
        ..Definition::new("shift", signature, SHIFT.results(), references)
    })?;
    registry.add_algorithm("shift", SHIFT.algorithm("gather"))?;
    let score = |call: &Call<'_>| {
        let is_far = call.operands().iter().any(|own| !own.is_within_binding_range(call.device()));
        let is_large =
            is_cpu(call) && call.output().layout().len() > super::tuning::MOST_SHIFTED_BY_GATHER;
        Ok(if is_far || is_large { Score::VeryGood } else { Score::Okay })
    };
    registry.add_algorithm("shift", moving("by-parts").suitability(score).record(by_parts))
}

pub(super) fn padding(options: &Options) -> Padding {
    Padding::of(&MODE_OR_CONSTANT, options)
}

/// The indices of the elements of `shape` that a call gives, along each axis on which they move.
pub(super) fn stretches(shape: &[usize], options: &Options) -> Vec<Stretch> {
    let stretch = |(axis, by): (usize, i64)| {
        let (length, first) =
            (shape[axis], padding(options).brought_near(-i128::from(by), shape[axis]));
        (first != 0).then_some(Stretch { axis, first, length })
    };
    with_axes(BY.of(options), options).into_iter().filter_map(stretch).collect()
}

fn result(inputs: &[Input], options: &Options) -> Result<(Vec<usize>, DType)> {
    let x = &inputs[0];
    if let Padding::Constant(value) = padding(options) {
        value.fit(x.dtype())?;
    }
    stretches(x.shape(), options).iter().try_for_each(|own| check_extent(own.length))?;
    Ok((x.shape().to_vec(), x.dtype()))
}

fn build(inputs: &[Input], options: &Options, device: &Capabilities) -> Result<Input> {
    let (x, stretches) = (&inputs[0], stretches(inputs[0].shape(), options));
    if stretches.is_empty() || x.shape().contains(&0) {
        return Ok(x.clone());
    }
    x.stretched(&stretches, padding(options), device)
}

/// Copies the elements that stay inside as a plain view, and gathers only the strips beside them.
fn by_parts(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (mut inner, mut output) = (call.input().clone(), call.output().clone());
    let mut shifted = build(call.inputs(), call.options(), call.device())?;
    for Stretch { axis, first, length } in stretches(call.input().shape(), call.options()) {
        // The way back along an axis that repeats may be the shorter.
        let (axis, end, period) =
            (axis as isize, length as isize, padding(call.options()).period(length) as isize);
        let first = if padding(call.options()).repeats() && 2 * first < -period {
            first + period
        } else {
            first
        };
        let kept = (-first).clamp(0, end)..(end - first).clamp(0, end);
        for strip in [0..kept.start, kept.end..end] {
            encoder.map_into(
                shifted.clone().slice(axis, strip.clone())?,
                &output.slice(axis, strip)?,
            )?;
        }
        inner =
            inner.slice(axis, span(first.max(0) as usize..first.max(0) as usize + kept.len()))?;
        (shifted, output) = (shifted.slice(axis, kept.clone())?, output.slice(axis, kept)?);
    }
    encoder.map_into(inner, &output)
}

fn test_call(call: &mut TestCall) {
    let distances = [0, -2, 7, -3, 1, -1, 100, i64::MIN];
    let by =
        Vec::from_iter(tried_axes(call).iter().map(|_| distances[call.pick(0..distances.len())]));
    call.set_parameter("by", by);
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let (shape, padding) = (call.input().shape(), padding(call.options()));
    let distances = with_axes(BY.of(call.options()), call.options());
    let element = |mut index: Vec<usize>| {
        for &(axis, by) in &distances {
            index[axis] = match padding.source(index[axis] as i128 - i128::from(by), shape[axis]) {
                Ok(at) => at,
                Err(value) => return Estimate::exact(value),
            };
        }
        inputs[0][position(&index, shape)]
    };
    vec![each_index(shape).map(element).collect()]
}
