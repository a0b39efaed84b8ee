//! `sort`, `argsort` and `sort_by_key`.

use super::keys::Keys;

use super::{radix, rows};
use crate::extend::{
    Call, Estimate, Input, Operation, Options, Param, Parameter, Signature, TestCall,
};
use crate::ops::common::axis;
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
    /// The position of the optional input `count`, which is also the number of arrays that are given.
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
        let named = match self {
            Self::Elements => Signature::new(["x"]).results(["values"]),
            Self::Positions => Signature::new(["x"]).results(["positions"]).with_index_dtype(),
            Self::Pairs => Signature::new(["keys", "values"]).results(["keys", "values"]),
        };
        let signature = named.optional_input("count").along_axis(-1);
        signature.parameter(&DESCENDING).parameter(&NAN_LAST).parameter(&BITS)
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (shape, dtype) = (inputs[0].shape().to_vec(), inputs[0].dtype());
        let (name, len) = (self.name(), shape[axis(options)]);
        check_length(len)?;
        if dtype.is_float() && BITS.of(options).is_some() {
            return Err(Error::unsupported(name, dtype, "`bits` is for integer keys"));
        }
        if let Some(count) = inputs.get(self.count_position()) {
            let given = count.shape();
            if shape.len() != 1 || given.iter().any(|&extent| extent != 1) {
                let rule = "a count is one number for a vector";
                let cause = format!("{rule}, and was given shape {given:?} for shape {shape:?}");
                return Err(Error::invalid(name, cause));
            }
            if count.dtype().is_float() {
                return Err(Error::unsupported(name, count.dtype(), "a count must be an integer"));
            }
        }
        Ok(match self {
            Self::Elements => vec![(shape, dtype)],
            Self::Positions => vec![(shape, options.index_dtype(len)?)],
            Self::Pairs => {
                Error::check_shape("the array of values", &shape, inputs[1].shape())?;
                vec![(shape.clone(), dtype), (shape, inputs[1].dtype())]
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
        let (arrays, count) = inputs.split_at(self.count_position());
        let count = count.first().map_or(i128::MAX, |count| count[0].value().to_integer());
        let mut results = arrays.to_vec();
        for line in call.options().axes.lines(call.input().shape()) {
            let count = count.clamp(0, line.len() as i128) as usize;
            let order = Keys::of(call).stable_order(&inputs[0], &line[..count]);
            for (&place, from) in line.iter().zip(order.into_iter().chain(count..)) {
                for (result, array) in results.iter_mut().zip(arrays) {
                    let position = Estimate::exact(from as u64);
                    result[place] =
                        if *self == Self::Positions { position } else { array[line[from]] };
                }
            }
        }
        results
    }
}
