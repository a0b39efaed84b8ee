//! `cross`.

use crate::extend::functions::{MUL, SUB};
use crate::extend::{Call, Encoder, Estimate, Input, Options, Score, Signature, TestCall};
use crate::graph::Formula;
use crate::launch::Stretch;
use crate::ops::common::{each_index, moving, of, position};
use crate::ops::definition::Definition;
use crate::ops::reduce::{bounded, epsilon, least_normal};
use crate::{Capabilities, DType, Error, Padding, Registry, Result, Scalar};

pub(super) static CROSS: Formula = Formula { operation: "vkarray::cross", result, build };

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(Definition {
        test_call,
        ..Definition::new("cross", Signature::new(["a", "b"]), CROSS.results(), references)
    })?;
    registry.add_algorithm(
        "cross",
        moving("components").suitability(|_| Ok(Score::Okay)).record(by_components),
    )?;
    registry.add_algorithm("cross", CROSS.algorithm("gather"))
}

fn result(inputs: &[Input], _: &Options) -> Result<(Vec<usize>, DType)> {
    let (a, b) = (&inputs[0], &inputs[1]);
    if [a, b].iter().any(|own| own.shape().last() != Some(&3)) {
        return Err(Error::incompatible(
            "cross",
            [a.shape(), b.shape()],
            "the last axis of each must have 3 entries",
        ));
    }
    of(&MUL, [a, b]).map(|product| (product.shape().to_vec(), product.dtype()))
}

/// The cross product, given each factor's entries from one and from two places further on.
fn from_later(later: impl Fn(usize, usize) -> Result<Input>) -> Result<Input> {
    of(
        &SUB,
        [&of(&MUL, [&later(0, 1)?, &later(1, 2)?])?, &of(&MUL, [&later(0, 2)?, &later(1, 1)?])?],
    )
}

fn build(inputs: &[Input], _: &Options, device: &Capabilities) -> Result<Input> {
    from_later(|factor, by| match &inputs[factor] {
        empty if empty.shape().contains(&0) => Ok(empty.clone()),
        own => own.stretched(
            &[Stretch { axis: own.shape().len() - 1, first: by as isize - 3, length: 3 }],
            Padding::Wrap,
            device,
        ),
    })
}

/// Computes each component by a map of plain views.
fn by_components(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    (0..3).try_for_each(|own| {
        let component = from_later(|factor, by| {
            call.inputs()[factor].clone().index(-1, ((own + by) % 3) as isize)
        })?;
        encoder.map_into(component, &call.output().index(-1, own as isize)?)
    })
}

fn test_call(call: &mut TestCall) {
    let mut shape = call.shape(0).to_vec();
    shape.pop();
    shape.push(3);
    let dropped = call.pick(0..shape.len());
    call.set_shape(1, &shape[dropped..]);
    call.set_shape(0, shape);
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let dtype = result(call.inputs(), call.options()).map_or(DType::F32, |own| own.1);
    let element = |index: Vec<usize>| {
        let later = |factor: usize, by: usize| {
            let own = index[index.len() - 1];
            inputs[factor][position(&index, call.inputs()[factor].shape()) - own + (own + by) % 3]
                .value()
        };
        let terms = [[later(0, 1), later(1, 2)], [later(0, 2), later(1, 1)]];
        if !dtype.is_float() {
            let [first, second] = terms.map(|[a, b]| a.to_integer().wrapping_mul(b.to_integer()));
            return Estimate::exact(Scalar::Integer(first.wrapping_sub(second)).cast(dtype));
        }
        let [first, second] = terms.map(|[a, b]| a.to_f64() * b.to_f64());
        // A driver may flush a subnormal factor, and a product may overflow where the difference would not.
        let flushed = least_normal(dtype.arithmetic())
            * (2.0 + terms.as_flattened().iter().map(|own| own.to_f64().abs()).sum::<f64>());
        let size = first.abs() + second.abs();
        let may_overflow = !Scalar::Float(2.0 * size).cast(dtype.arithmetic()).to_f64().is_finite();
        if may_overflow {
            Estimate::within(0.0, f64::INFINITY)
        } else {
            bounded(first - second, 2.0 * epsilon(dtype.arithmetic()) * size + flushed)
        }
    };
    vec![each_index(call.output().shape()).map(element).collect()]
}
