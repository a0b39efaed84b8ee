//! `windows` as a call, which stores them. The methods of that name store nothing.

use crate::extend::{Call, Estimate, Input, Options, Param, Parameter, Signature};
use crate::ops::common::{axis, each_index, moving, position};
use crate::ops::definition::{Definition, Results};
use crate::{Registry, Result};

pub(super) static SIZE: Param<usize> = Param::new(|| length("size").trying([1, 2, 3, 4]));
pub(super) static STEP: Param<usize> = Param::new(|| length("step").default(1).trying([2, 3]));

fn length(name: &'static str) -> Parameter {
    Parameter::integer(name).within(1.0..=f64::INFINITY)
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).along_axis(0).parameter(&SIZE).parameter(&STEP);
    let definition = Definition::new("windows", signature, results, references);
    // Its map is tuned in a class of its own.
    registry.add_operation(Definition { class: |_| None, ..definition })?;
    let copy = moving("copy").record(|call, encoder| {
        encoder.map_into(view(call.input(), call.options())?, call.output())
    });

    registry.add_algorithm("windows", copy)
}

fn view(x: &Input, options: &Options) -> Result<Input> {
    x.clone().windows(axis(options) as isize, SIZE.of(options), STEP.of(options))
}

fn results(inputs: &[Input], options: &Options) -> Results {
    Ok(vec![(view(&inputs[0], options)?.shape().to_vec(), inputs[0].dtype())])
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let (axis, step) = (axis(call.options()), STEP.of(call.options()));
    let element = |mut index: Vec<usize>| {
        let within = index.pop().unwrap_or(0);
        index[axis] = index[axis] * step + within;
        inputs[0][position(&index, call.input().shape())]
    };
    vec![each_index(call.output().shape()).map(element).collect()]
}
