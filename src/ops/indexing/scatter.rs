//! `scatter` and `scatter_along_axis`. The values are tallied first, and one map then joins them to the base.

use super::summing::add_floats;
use super::take::{bounded_indices, draw_indices, likely_indices, picked};
use super::tally::{self, Tally};
use crate::DType::{self, I64};
use crate::extend::functions::{ADD, MAXIMUM, MINIMUM, SELECT, SUB};
use crate::extend::{
    Call, Encoder, Estimate, Indexing, Input, Kernel, Operation, Options, Parameter, Signature,
    TestCall,
};
use crate::kinds::DROP_OUT_OF_RANGE;
use crate::ops::common::{axis, each_index, moving, number, position, resized};
use crate::ops::elementwise::reference::extreme;
use crate::ops::reduce::sum_of;
use crate::registry::{Param, enum_words};
use crate::{Error, Registry, Result, Scalar};
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// What a scatter makes of an element and the values that arrive at it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combine {
    /// The last of the values.
    #[default]
    Replace,
    /// The sum of them all. That of integers wraps, and that of floats meets the context's [level](crate::Accuracy).
    Add,
    /// The least of them all, or NaN if there is one.
    Min,
    /// The greatest of them all, or NaN if there is one.
    Max,
}

enum_words!(Combine: Replace "replace", Add "add", Min "min", Max "max");

pub(super) static COMBINE: Param<Combine> =
    Param::new(|| Parameter::word("combine", Combine::WORDS).default(Combine::Replace));

struct Scatter(Indexing);

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for indexing in [Indexing::Slices, Indexing::Elements] {
        let name = Scatter(indexing).name().to_owned();
        let tallies = moving("tallies")
            .digest(tally::SHADER.digest())
            .record(move |call, encoder| scatter(indexing, call, encoder));
        registry.add_operation(Scatter(indexing))?;
        registry.add_algorithm(&name, tallies)?;
    }
    Ok(())
}

fn scatter(indexing: Indexing, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let [base, mut indices, values] = [0, 1, 2].map(|at| call.inputs()[at].clone());
    let (axis, dtype, combine) = (axis(call.options()), base.dtype(), COMBINE.of(call.options()));
    let shape = indexing.shape(base.shape(), &indices, axis)?;
    if shape.contains(&0) {
        return encoder.map_into(base, call.output());
    }
    let values =
        values.as_number().map_or(values, |value| number(value, dtype)).broadcast_to(&shape)?;
    if combine == Combine::Add && dtype.is_float() {
        return add_floats(indexing, call, values, encoder);
    }
    for other in (0..shape.len()).filter(|&other| indexing == Indexing::Slices && other != axis) {
        indices = indices.unsqueeze(other as isize)?;
    }
    // Which value is last depends on the indices alone.
    if combine != Combine::Replace {
        indices = indices.broadcast_to(&shape)?;
    }
    let places = resized(indices.shape(), axis, base.shape()[axis]);
    let tally = Tally {
        kernel: &Kernel::linked(&tally::SHADER)?,
        indices,
        values: &values,
        axis,
        places,
        combine,
    };
    let result = if combine == Combine::Add {
        let sums = tally.sums(encoder, call.device())?;
        Input::combined(&ADD, [base.cast(sums.dtype()), sums])?.cast(dtype)
    } else {
        let winners = tally.winners(encoder, call.device())?;
        let ranks = Input::combined(&SUB, [winners.clone().cast(I64), number(1, I64)])?;
        let best = values.take(ranks, (Indexing::Elements, axis), None, call.device())?;
        let joined = match combine {
            Combine::Min => Input::combined(&MINIMUM, [base.clone(), best])?,
            Combine::Max => Input::combined(&MAXIMUM, [base.clone(), best])?,
            _ => best,
        };
        Input::combined(&SELECT, [winners, joined, base])?
    };
    encoder.map_into(result, call.output())
}

impl Operation for Scatter {
    fn name(&self) -> &str {
        if self.0 == Indexing::Slices { "scatter" } else { "scatter_along_axis" }
    }

    fn signature(&self) -> Signature {
        Signature::new(["base", "indices", "values"])
            .along_axis(0)
            .parameter(&COMBINE)
            .parameter(&DROP_OUT_OF_RANGE)
            .checking(|shape, options| {
                bounded_indices(shape, options).filter(|_| !DROP_OUT_OF_RANGE.of(options))
            })
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (name, axis, [base, indices, values]) =
            (self.name(), axis(options), [0, 1, 2].map(|at| &inputs[at]));
        let shape =
            self.0.shape(base.shape(), indices, axis).map_err(|error| blamed(name, error))?;
        if shape.len() != base.shape().len()
            || resized(&shape, axis, base.shape()[axis]) != base.shape()
        {
            let cause = format!(
                "indices of shape {:?} do not go with a base of shape {:?}",
                indices.shape(),
                base.shape()
            );
            return Err(Error::invalid(name, cause));
        }
        // A winner's rank, plus one, is a u32.
        Error::check_limit(
            "a scatter's indices along its axis",
            shape[axis] as u128,
            u32::MAX.into(),
        )?;
        if values.clone().broadcast_to(&shape).is_err() {
            return Err(Error::ShapeMismatch {
                what: "the array of values",
                expected: shape,
                actual: values.shape().to_vec(),
            });
        }
        let dtype = base.dtype();
        match values.as_number() {
            Some(value) => drop(value.fit(dtype)?),
            None if values.dtype() == dtype => {}
            None => {
                return Err(Error::DTypeMismatch {
                    what: "the array of values",
                    expected: dtype,
                    actual: values.dtype(),
                });
            }
        }
        Ok(vec![(base.shape().to_vec(), dtype)])
    }

    fn test_call(&self, call: &mut TestCall) {
        draw_indices(self.0, call);
        let (base, axis) = (call.shape(0).to_vec(), axis(call.options()));
        if self.0 == Indexing::Slices && axis < base.len() {
            call.set_shape(2, resized(&base, axis, call.shape(1)[0]));
        } else {
            call.set_shape(2, call.shape(1).to_vec());
        }
        call.set_dtype(2, call.dtype(0));
    }

    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        (input == 1).then(|| likely_indices(call))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let (base, combine) = (call.input(), COMBINE.of(call.options()));
        let shape =
            self.0.shape(base.shape(), &call.inputs()[1], axis(call.options())).unwrap_or(vec![0]);
        let mut result = inputs[0].clone();
        let mut terms = BTreeMap::<usize, Vec<Scalar>>::new();
        for index in each_index(&shape) {
            let value =
                inputs[2][position(&index, call.inputs()[2].shape())].value().cast(base.dtype());
            let Some(at) = picked(self.0, call, &inputs[1], index) else { continue };
            let old = result[at].value();
            result[at] = Estimate::exact(match combine {
                Combine::Replace => value,
                Combine::Add if base.dtype().is_float() => {
                    terms.entry(at).or_insert_with(|| vec![old]).push(value);
                    old
                }
                Combine::Add => {
                    Scalar::Integer(old.to_integer() + value.to_integer()).cast(base.dtype())
                }
                Combine::Min => extreme(old, value, Ordering::Less),
                Combine::Max => extreme(old, value, Ordering::Greater),
            });
        }
        for (at, terms) in terms {
            result[at] = sum_of(&terms, base.dtype(), call);
        }
        vec![result]
    }
}

/// An error of the matching `take`, as one of `operation`.
fn blamed(operation: &str, mut error: Error) -> Error {
    if let Error::UnsupportedDType { operation: named, .. }
    | Error::InvalidArgument { operation: named, .. } = &mut error
    {
        operation.clone_into(named);
    }
    error
}
