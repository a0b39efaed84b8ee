//! The scatters' `add` of floats: a grouped sum, in which each place is a group.

use crate::DType::U64;
use crate::extend::functions::{ADD, EQUAL, LESS, MUL, SELECT};
use crate::extend::{Call, Encoder, Indexing, Input, Operand};
use crate::ops::common::{along_axis, axis, flattened, number, resized, sum_by_groups};
use crate::{Accuracy, Result};

/// `values` have the shape that the indices would take.
pub(super) fn add_floats(
    indexing: Indexing,
    call: &Call<'_>,
    values: Input,
    encoder: &mut Encoder<'_>,
) -> Result<()> {
    let (base, indices, axis) = (call.input(), call.inputs()[1].clone(), axis(call.options()));
    let (shape, extent, real) =
        (base.shape(), base.shape()[axis] as u64, base.dtype().arithmetic());
    let of = |function, a: &Input, b: &Input| Input::combined(function, [a.clone(), b.clone()]);
    let mut keys = indices.positions(shape[axis]);
    let (mut terms, mut starts, mut grouped) = (values, base.clone(), axis);
    if indexing == Indexing::Elements && shape.len() > 1 {
        let places = Operand::counting(shape)?;
        let along = of(&MUL, &keys, &number(places.layout().strides()[axis] as u64, U64))?;
        let place = of(&ADD, &along, &places.slice(axis as isize, ..1)?.into())?;
        let place = Input::combined(
            &SELECT,
            [of(&LESS, &keys, &number(extent, U64))?, place, number(u64::MAX, U64)],
        )?;
        keys = flattened(encoder, place.broadcast_to(terms.shape())?)?;
        (terms, starts, grouped) = (flattened(encoder, terms)?, flattened(encoder, starts)?, 0);
    }

    let (groups, mut options) =
        (starts.shape()[grouped], along_axis(grouped, starts.shape().len())?);
    (options.accuracy, options.dtype) = (call.options().accuracy, Some(real));
    // Adding the base afterwards would round again.
    let sums_base = options.accuracy > Accuracy::Fast;
    if sums_base {
        let len = groups + keys.shape()[0];
        let all_terms = encoder.temporary(resized(starts.shape(), grouped, len), base.dtype())?;
        let all_keys = encoder.temporary([len], U64)?;
        encoder.join([starts, terms], grouped, &all_terms)?;
        encoder.join([Operand::counting([groups])?.into(), keys], 0, &all_keys)?;
        (terms, keys, options.dtype) =
            (all_terms.into(), all_keys.into(), Some(call.output().dtype()));
    }
    let sums = Input::from(sum_by_groups(encoder, [terms, keys], groups, options)?.reshape(shape)?);
    // An element that nothing changes keeps its bits.
    let (is_same, result) = if sums_base {
        (of(&EQUAL, &sums, base)?, sums)
    } else {
        (of(&EQUAL, &sums, &number(0, real))?, of(&ADD, base, &sums)?)
    };
    encoder.map_into(Input::combined(&SELECT, [is_same, base.clone(), result])?, call.output())
}
