//! `bincount`: how often each integer key occurs, or the sum of its weights.

use super::counters;
use super::tuning::NARROW_BINS;
use crate::extend::{Call, Class, Estimate, Input, Options, Parameter, Signature, TestCall};
use crate::kinds::{DROP_OUT_OF_RANGE, WEIGHTS};
use crate::launch::Bound;
use crate::ops::definition::{Definition, Results};
use crate::registry::{Bounded, Param};
use crate::{Error, Registry, Result, Scalar};
use std::ops::RangeInclusive;

pub(super) static LENGTH: Param<usize> =
    Param::new(|| Parameter::integer("length").within(1..=u32::MAX - 1).trying([1, 7, 300, 5000]));

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["keys"])
        .optional_input(WEIGHTS)
        .parameter(&LENGTH)
        .with_index_dtype()
        .parameter(&DROP_OUT_OF_RANGE)
        .checking(|_, options| {
            let bound = Bound::Keys(LENGTH.of(options));
            (!DROP_OUT_OF_RANGE.of(options)).then_some(Bounded { input: 0, bound })
        })
        .results(["counts"]);
    let general = Definition::new("bincount", signature, results, references);
    registry.add_operation(Definition { valid_values, class, ..general })?;
    counters::register(registry, "bincount", |call, _| Ok(call.input().clone()), NARROW_BINS)
}

fn results(inputs: &[Input], options: &Options) -> Results {
    let dtype = inputs[0].dtype();
    if dtype.is_float() {
        let cause = "keys must be integers; `cast` them, or take a `histogram`";
        return Err(Error::unsupported("bincount", dtype, cause));
    }
    let total = counters::total_dtype(inputs, options, inputs[0].shape().iter().product())?;
    Ok(vec![(vec![LENGTH.of(options)], total)])
}

fn valid_values(call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
    (input == 0).then(|| -1.0..=LENGTH.of(call.options()) as f64)
}

fn class(call: &Call<'_>) -> Option<Class> {
    let keys = call.input().shape().iter().product();
    Some(Class::of(call)?.sized(1, keys, call.output().layout().len()))
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    vec![counters::expect(call, inputs, Scalar::to_integer)]
}
