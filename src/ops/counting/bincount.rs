//! `bincount`: how often each integer key occurs, or the sum of its weights.

use super::counters;
use crate::extend::{
    Call, Class, Estimate, Input, Operation, Options, Parameter, Signature, TestCall,
};
use crate::kinds::{DROP_OUT_OF_RANGE, WEIGHTS};
use crate::launch::Bound;
use crate::registry::{Bounded, Param};
use crate::{DType, Error, Registry, Result, Scalar};
use std::ops::RangeInclusive;

pub(super) static LENGTH: Param<usize> =
    Param::new(|| Parameter::integer("length").within(1..=u32::MAX - 1).trying([1, 7, 300, 5000]));

struct Bincount;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(Bincount)?;
    counters::register(registry, "bincount", |call, _| Ok(call.input().clone()))
}

impl Operation for Bincount {
    fn name(&self) -> &str {
        "bincount"
    }

    fn signature(&self) -> Signature {
        Signature::new(["keys"])
            .optional_input(WEIGHTS)
            .parameter(&LENGTH)
            .with_index_dtype()
            .parameter(&DROP_OUT_OF_RANGE)
            .checking(|_, options| {
                let bound = Bound::Keys(LENGTH.of(options));
                (!DROP_OUT_OF_RANGE.of(options)).then_some(Bounded { input: 0, bound })
            })
            .results(["counts"])
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let dtype = inputs[0].dtype();
        if dtype.is_float() {
            let cause = "keys must be integers; `cast` them, or take a `histogram`";
            return Err(Error::unsupported(self.name(), dtype, cause));
        }
        let total = counters::total_dtype(inputs, options, inputs[0].shape().iter().product())?;
        Ok(vec![(vec![LENGTH.of(options)], total)])
    }

    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        (input == 0).then(|| -1.0..=LENGTH.of(call.options()) as f64)
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let keys = call.input().shape().iter().product();
        Some(Class::of(call)?.sized(1, keys, call.output().layout().len()))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        vec![counters::expect(call, inputs, Scalar::to_integer)]
    }
}
