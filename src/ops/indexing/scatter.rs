//! `scatter` and `scatter_along_axis`. The values are tallied first, and one map then joins them to the base.
//! `sparse.rs` does the same on only the places that the values reach.

use super::first::{self, COUNT, HAS_COUNT};
use super::sparse;
use super::take::{bounded_indices, draw_indices, likely_indices, picked};
use super::tally::{self, Tally};
use crate::DType::{self, I64, U64};
use crate::extend::functions::{ADD, EQUAL, LESS, MAXIMUM, MINIMUM, MUL, SELECT, SUB};
use crate::extend::{
    Call, Encoder, Estimate, Indexing, Input, Operand, Operation, Options, Param, Parameter, Score,
    Signature, TestCall,
};
use crate::kinds::DROP_OUT_OF_RANGE;
use crate::ops::common::{
    along_axis, at_any_level, axis, each_index, flattened, moving, number, of, position, resized,
    sum_by_groups,
};
use crate::ops::elementwise::reference::extreme;
use crate::ops::reduce::sum_of;
use crate::registry::enum_words;
use crate::{Accuracy, Error, Registry, Result, Scalar};
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// What a scatter makes of an element and the values that arrive at it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combine {
    /// The last value replaces the element.
    #[default]
    Replace,
    /// The sum of the element and the values. Integers wrap, and floats meet the context's
    /// [level](crate::Accuracy).
    Add,
    /// The least of the element and the values, or NaN if there is one.
    Min,
    /// The greatest of the element and the values, or NaN if there is one.
    Max,
}

enum_words!(Combine: Replace "replace", Add "add", Min "min", Max "max");

pub(super) static COMBINE: Param<Combine> =
    Param::new(|| Parameter::word("combine", Combine::WORDS).default(Combine::Replace));

#[derive(Clone, Copy)]
pub(super) struct Scatter(pub(super) Indexing);

impl Indexing {
    /// The name of the scatter whose indices work this way.
    pub(super) fn scatter_name(self) -> &'static str {
        if self == Self::Slices { "scatter" } else { "scatter_along_axis" }
    }
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for indexing in [Indexing::Slices, Indexing::Elements] {
        let (scatter, in_place) = (Scatter(indexing), at_any_level().works_in_place());
        let tallies = moving("tallies")
            .guarantees(in_place)
            .digest(tally::SHADER.digest())
            .suitability(|call| {
                call.validate().require(call.named(COUNT).is_none(), HAS_COUNT).score(Score::Good)
            })
            .record(move |call, encoder| {
                let inputs = [0, 1, 2].map(|at| call.inputs()[at].clone());
                scatter.tally(inputs, call.options(), call.output(), encoder)
            });
        let few_values = moving("few-values")
            .guarantees(in_place)
            .digest(tally::SHADER.digest() ^ sparse::PUT.digest())
            .suitability(move |call| scatter.suits_few_values(call))
            .record(move |call, encoder| scatter.record_few_values(call, encoder));
        registry.add_operation(scatter)?;
        registry.add_algorithm(indexing.scatter_name(), tallies)?;
        registry.add_algorithm(indexing.scatter_name(), few_values)?;
    }
    registry.add_algorithm(
        "scatter",
        first::algorithm().guarantees(at_any_level().works_in_place()).record(first::scatter),
    )
}

impl Scatter {
    /// Tallies the values at every place of the base, and joins them to it. The `output` may be the base.
    pub(super) fn tally(
        self,
        [base, mut indices, values]: [Input; 3],
        options: &Options,
        output: &Operand,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (axis, dtype, combine) = (axis(options), base.dtype(), COMBINE.of(options));
        let shape = self.0.shape(base.shape(), &indices, axis)?;
        if shape.contains(&0) {
            return encoder.map_into(base, output);
        }
        let values =
            values.as_number().map_or(values, |value| number(value, dtype)).broadcast_to(&shape)?;
        if combine == Combine::Add && dtype.is_float() {
            return self.add_floats([base, indices, values], options, output, encoder);
        }
        for other in (0..shape.len()).filter(|&other| self.0 == Indexing::Slices && other != axis) {
            indices = indices.unsqueeze(other as isize)?;
        }
        // Which value is last depends on the indices alone.
        if combine != Combine::Replace {
            indices = indices.broadcast_to(&shape)?;
        }
        let places = resized(indices.shape(), axis, base.shape()[axis]);

        let tally = Tally { indices, values: &values, axis, places, combine };
        let result = if combine == Combine::Add {
            let sums = tally.sums(encoder)?;
            Input::combined(&ADD, [base.cast(sums.dtype()), sums])?.cast(dtype)
        } else {
            let winners = tally.winners(encoder)?;
            let ranks = Input::combined(&SUB, [winners.clone().cast(I64), number(1, I64)])?;
            let best = values.take(ranks, (Indexing::Elements, axis), None, encoder.device())?;
            let joined = match combine {
                Combine::Min => Input::combined(&MINIMUM, [base.clone(), best])?,
                Combine::Max => Input::combined(&MAXIMUM, [base.clone(), best])?,
                _ => best,
            };
            Input::combined(&SELECT, [winners, joined, base])?
        };
        encoder.map_into(result, output)
    }

    /// Adds float `values`, which have the shape that the indices would take, to the base. It is
    /// a grouped sum, in which each place is a group.
    fn add_floats(
        self,
        [base, indices, values]: [Input; 3],
        asked: &Options,
        output: &Operand,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (base, axis) = (&base, axis(asked));
        let (shape, extent, real) =
            (base.shape(), base.shape()[axis] as u64, base.dtype().arithmetic());

        let mut keys = indices.positions(shape[axis]);
        let (mut terms, mut starts, mut grouped) = (values, base.clone(), axis);
        if self.0 == Indexing::Elements && shape.len() > 1 {
            let places = Operand::counting(shape)?;
            let along = of(&MUL, [&keys, &number(places.layout().strides()[axis] as u64, U64)])?;
            let place = of(&ADD, [&along, &places.slice(axis as isize, ..1)?.into()])?;
            let is_inside = of(&LESS, [&keys, &number(extent, U64)])?;
            let place = of(&SELECT, [&is_inside, &place, &number(u64::MAX, U64)])?;
            keys = flattened(encoder, place.broadcast_to(terms.shape())?)?;
            (terms, starts, grouped) = (flattened(encoder, terms)?, flattened(encoder, starts)?, 0);
        }

        let (groups, mut options) =
            (starts.shape()[grouped], along_axis(grouped, starts.shape().len())?);
        (options.accuracy, options.dtype) = (asked.accuracy, Some(real));
        // Adding the base afterwards would round again.
        let sums_base = options.accuracy > Accuracy::Fast;
        if sums_base {
            let len = groups + keys.shape()[0];
            let all_terms =
                encoder.temporary(resized(starts.shape(), grouped, len), base.dtype())?;
            let all_keys = encoder.temporary([len], U64)?;
            encoder.join([starts, terms], grouped, &all_terms)?;
            encoder.join([Operand::counting([groups])?.into(), keys], 0, &all_keys)?;
            (terms, keys, options.dtype) =
                (all_terms.into(), all_keys.into(), Some(output.dtype()));
        }
        let sums =
            Input::from(sum_by_groups(encoder, [terms, keys], groups, options)?.reshape(shape)?);
        // An element that nothing changes keeps its bits.
        let (is_same, result) = if sums_base {
            (of(&EQUAL, [&sums, base])?, sums)
        } else {
            (of(&EQUAL, [&sums, &number(0, real)])?, of(&ADD, [base, &sums])?)
        };
        encoder.map_into(Input::combined(&SELECT, [is_same, base.clone(), result])?, output)
    }
}

impl Operation for Scatter {
    fn name(&self) -> &str {
        self.0.scatter_name()
    }

    fn signature(&self) -> Signature {
        let mut signature = Signature::new(["base", "indices", "values"])
            .along_axis(0)
            .parameter(&COMBINE)
            .parameter(&DROP_OUT_OF_RANGE)
            .checking(bounded_indices);
        signature.hooks.guard = Some(first::guard_scatter);
        if self.0 == Indexing::Slices { signature.optional_input(COUNT) } else { signature }
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (name, axis, [base, indices, values]) =
            (self.name(), axis(options), [0, 1, 2].map(|at| &inputs[at]));
        let shape =
            self.0.shape(base.shape(), indices, axis).map_err(|error| blamed(name, error))?;
        let (own, dtype) = (base.shape(), base.dtype());
        if shape.len() != own.len() || resized(&shape, axis, own[axis]) != own {
            let given = indices.shape();
            let cause =
                format!("indices of shape {given:?} do not go with a base of shape {own:?}");
            return Err(Error::invalid(name, cause));
        }
        inputs.get(3).map_or(Ok(()), |count| first::check_count(name, count, indices.shape()))?;
        // A winner's rank, plus one, is a u32.
        let count = shape[axis] as u128;
        Error::check_limit("a scatter's indices along its axis", count, u32::MAX.into())?;
        if values.clone().broadcast_to(&shape).is_err() {
            Error::check_shape("the array of values", &shape, values.shape())?;
        }
        match values.as_number() {
            Some(value) => drop(value.fit(dtype)?),
            None => Error::check_dtype("the array of values", dtype, values.dtype())?,
        }
        Ok(vec![(own.to_vec(), dtype)])
    }

    fn test_call(&self, call: &mut TestCall) {
        draw_indices(self.0, call);
        let (base, axis) = (call.shape(0).to_vec(), axis(call.options()));
        let (indices, is_sliced) = (call.shape(1), self.0 == Indexing::Slices && axis < base.len());
        let shape = if is_sliced { resized(&base, axis, indices[0]) } else { indices.to_vec() };
        call.set_shape(2, shape);
        call.set_dtype(2, call.dtype(0));
        first::try_count(call, 3);
    }

    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        match input {
            1 => Some(likely_indices(call)),
            3 => Some(first::likely_counts(call.shape(1).iter().product())),
            _ => None,
        }
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let (base, combine) = (call.input(), COMBINE.of(call.options()));
        let dtype = base.dtype();
        let shape =
            self.0.shape(base.shape(), &call.inputs()[1], axis(call.options())).unwrap_or(vec![0]);
        let mut result = inputs[0].clone();
        let mut terms = BTreeMap::<usize, Vec<Scalar>>::new();
        let (count, axis) = (first::expected_count(call, inputs), axis(call.options()));
        for index in each_index(&shape).filter(|index| index[axis] < count) {
            let value = inputs[2][position(&index, call.inputs()[2].shape())].value().cast(dtype);
            let Some(at) = picked(self.0, call, &inputs[1], index) else { continue };
            let old = result[at].value();
            result[at] = Estimate::exact(match combine {
                Combine::Replace => value,
                Combine::Add if dtype.is_float() => {
                    terms.entry(at).or_insert_with(|| vec![old]).push(value);
                    old
                }
                Combine::Add => Scalar::Integer(old.to_integer() + value.to_integer()).cast(dtype),
                Combine::Min => extreme(old, value, Ordering::Less),
                Combine::Max => extreme(old, value, Ordering::Greater),
            });
        }
        for (at, terms) in terms {
            result[at] = sum_of(&terms, dtype, call);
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
