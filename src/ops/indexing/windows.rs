//! `windows` as a call, which stores them. The methods of that name store nothing.

use crate::extend::{Call, Class, Estimate, Input, Operation, Options, Parameter, Signature};
use crate::ops::common::{axis, each_index, moving, position};
use crate::registry::Param;
use crate::{DType, Registry, Result};

pub(super) static SIZE: Param<usize> = Param::new(|| length("size").trying([1, 2, 3, 4]));
pub(super) static STEP: Param<usize> = Param::new(|| length("step").default(1).trying([2, 3]));

fn length(name: &'static str) -> Parameter {
    Parameter::integer(name).within(1.0..=f64::INFINITY)
}

struct Windows;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let copy = moving("copy").record(|call, encoder| {
        encoder.map_into(view(call.input(), call.options())?, call.output())
    });
    registry.add_operation(Windows)?;
    registry.add_algorithm("windows", copy)
}

fn view(x: &Input, options: &Options) -> Result<Input> {
    x.clone().windows(axis(options) as isize, SIZE.of(options), STEP.of(options))
}

impl Operation for Windows {
    fn name(&self) -> &str {
        "windows"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).along_axis(0).parameter(&SIZE).parameter(&STEP)
    }

    fn result(&self, x: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((view(x, options)?.shape().to_vec(), x.dtype()))
    }

    /// Its map has a class of its own.
    fn class(&self, _: &Call<'_>) -> Option<Class> {
        None
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let (axis, step) = (axis(call.options()), STEP.of(call.options()));
        let element = |mut index: Vec<usize>| {
            let within = index.pop().unwrap_or(0);
            index[axis] = index[axis] * step + within;
            inputs[0][position(&index, call.input().shape())]
        };
        vec![each_index(call.output().shape()).map(element).collect()]
    }
}
