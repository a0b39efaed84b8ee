//! `bincount`.

use super::counters;
use crate::extend::{
    Call, Class, Estimate, Input, Operation, Options, Parameter, Signature, TestCall,
};
use crate::launch::Bound;
use crate::registry::{Bounded, DROP_OUT_OF_RANGE};
use crate::{DType, Error, Registry, Result, Scalar};
use std::ops::RangeInclusive;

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
        let length = Parameter::integer("length")
            .within(1.0..=f64::from(u32::MAX - 1))
            .trying([1, 7, 300, 5000]);
        Signature::new(["keys"])
            .optional_input("weights")
            .parameter(length)
            .with_index_dtype()
            .parameter(Parameter::flag(DROP_OUT_OF_RANGE))
            .checking(|_, options| {
                let bound = Bound::Keys(options.parameter("length").ok()?);
                (!options.drops_out_of_range).then_some(Bounded { input: 0, bound })
            })
            .results(["counts"])
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let dtype = inputs[0].dtype();
        if dtype.is_float() {
            let cause = "keys must be integers; `cast` them, or take a `histogram`".to_owned();
            return Err(Error::UnsupportedDType {
                operation: self.name().to_owned(),
                dtype,
                cause,
            });
        }
        let total = counters::total_dtype(inputs, options, inputs[0].shape().iter().product())?;
        Ok(vec![(vec![options.parameter("length")?], total)])
    }

    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        (input == 0).then(|| -1.0..=call.options().parameter("length").unwrap_or(0.0))
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        Some(Class::of(call)?.sized(
            1,
            call.input().shape().iter().product(),
            call.output().layout().len(),
        ))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        vec![counters::expect(call, inputs, Scalar::to_integer)]
    }
}
