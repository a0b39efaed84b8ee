//! `sort`, `argsort` and `sort_by_key`.

use super::keys::Keys;
use super::reference::stable_order;
use super::{radix, rows};
use crate::extend::{Call, Estimate, Input, Operation, Options, Parameter, Signature, TestCall};
use crate::ops::common::axis;
use crate::registry::Param;
use crate::{DType, Error, Registry, Result};
use std::ops::RangeInclusive;

/// The kernels count a line's elements in 31 bits.
const MAX_LENGTH: u64 = i32::MAX as u64;

pub(super) static DESCENDING: Param<bool> = Param::new(|| Parameter::flag("descending"));
pub(super) static NAN_LAST: Param<bool> = Param::new(|| Parameter::flag("nan_last"));
/// How many low bits of integer keys decide their order, if not all do.
pub(in crate::ops) static BITS: Param<Option<u32>> =
    Param::new(|| Parameter::integer("bits").within(0..=64).optional().trying([3, 19]));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sorting {
    Elements,
    Positions,
    Pairs,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for sorting in [Sorting::Elements, Sorting::Positions, Sorting::Pairs] {
        registry.add_operation(sorting)?;
        radix::register(registry, sorting)?;
        rows::register(registry, sorting)?;
    }
    Ok(())
}

pub(super) fn check_length(len: usize) -> Result<()> {
    Error::check_limit("a number of elements to sort together", len as u128, MAX_LENGTH)
}

impl Sorting {
    fn count_position(self) -> usize {
        if self == Self::Pairs { 2 } else { 1 }
    }
}

impl Operation for Sorting {
    fn name(&self) -> &str {
        match self {
            Self::Elements => "sort",
            Self::Positions => "argsort",
            Self::Pairs => "sort_by_key",
        }
    }

    fn signature(&self) -> Signature {
        let signature = match self {
            Self::Elements => Signature::new(["x"]).results(["values"]),
            Self::Positions => Signature::new(["x"]).results(["positions"]).with_index_dtype(),
            Self::Pairs => Signature::new(["keys", "values"]).results(["keys", "values"]),
        };
        signature
            .optional_input("count")
            .along_axis(-1)
            .parameter(&DESCENDING)
            .parameter(&NAN_LAST)
            .parameter(&BITS)
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (shape, dtype) = (inputs[0].shape().to_vec(), inputs[0].dtype());
        let refused = |dtype, cause: &str| Error::UnsupportedDType {
            operation: self.name().to_owned(),
            dtype,
            cause: cause.to_owned(),
        };
        let len = shape[axis(options)];
        check_length(len)?;
        if dtype.is_float() && BITS.of(options).is_some() {
            return Err(refused(dtype, "`bits` is for integer keys"));
        }
        if let Some(count) = inputs.get(self.count_position()) {
            if shape.len() != 1 || count.shape().iter().any(|&extent| extent != 1) {
                let cause = format!(
                    "a count is one number for a vector, and was given shape {:?} for shape {shape:?}",
                    count.shape()
                );
                return Err(Error::invalid(self.name(), cause));
            }
            if count.dtype().is_float() {
                return Err(refused(count.dtype(), "a count must be an integer"));
            }
        }
        Ok(match self {
            Self::Elements => vec![(shape, dtype)],
            Self::Positions => vec![(shape, options.index_dtype(len)?)],
            Self::Pairs if inputs[1].shape() == shape => {
                vec![(shape.clone(), dtype), (shape, inputs[1].dtype())]
            }
            Self::Pairs => {
                return Err(Error::ShapeMismatch {
                    what: "the array of values",
                    expected: shape,
                    actual: inputs[1].shape().to_vec(),
                });
            }
        })
    }

    fn test_call(&self, call: &mut TestCall) {
        let dtype = [DType::I32, DType::U32, DType::I64][call.pick(0..3)];
        call.set_shape(self.count_position(), []);
        call.set_dtype(self.count_position(), dtype);
        if call.shape(0).len() != 1 {
            call.keep_inputs(self.count_position());
        }
        if call.dtype(0).is_float() {
            call.unset_parameter("bits");
        }
    }

    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        (input == self.count_position())
            .then(|| -1.0..=call.shape(0).iter().product::<usize>() as f64 + 2.0)
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let keys = Keys::of(call.input().dtype(), call.options());
        let count = inputs
            .get(self.count_position())
            .map_or(i128::MAX, |count| count[0].value().to_integer());
        let mut results = inputs[..self.count_position()].to_vec();
        for line in call.options().axes.lines(call.input().shape()) {
            let count = count.clamp(0, line.len() as i128) as usize;
            let order = stable_order(keys, &inputs[0], &line[..count]);
            for (&place, from) in line.iter().zip(order.into_iter().chain(count..)) {
                for (result, input) in results.iter_mut().zip(inputs) {
                    result[place] = if *self == Self::Positions {
                        Estimate::exact(from as u64)
                    } else {
                        input[line[from]]
                    };
                }
            }
        }
        results
    }
}
