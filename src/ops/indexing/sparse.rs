//! A scatter of few values into a long axis, in time that follows the values.
//!
//! The indices are sorted, and each distinct one gets a slot: the first position that it has among them. The base's elements at
//! those places make a small base, the values are scattered into that by their slots, and the slots go back to their places.

use super::first::{COUNT, HAS_COUNT};
use super::scatter::{COMBINE, Combine, Scatter};
use crate::DType::{I64, U32, U64};
use crate::Result;
use crate::extend::functions::{ADD, MINIMUM, MUL, SUB};
use crate::extend::{
    Call, Encoder, Indexing, Input, Kernel, Launch, Operand, Score, Shader, Suitability,
};
use crate::link::built_in;
use crate::ops::common::{
    along_axis, around, as_lines, axis, binding_room, number, of, ranges, resized, room_along,
    span, words,
};
use crate::ops::order::{BITS, SearchSide, positions_in};

pub(super) static PUT: Shader = built_in!("indexing/put");

/// A smaller base takes less time to tally whole than the further dispatches do.
const MIN_BASE: usize = 1 << 16;
/// What sorting an index and searching for it cost, where tallying an element of the whole base costs 1.
const INDEX_COST: usize = 48;
/// What moving a value to its slot and back costs, likewise.
const VALUE_COST: usize = 4;
/// How many times as much an element of the base costs if floats are added to it. Each is then the group of a sum.
const FLOAT_ADDING_COST: usize = 8;
/// The most values that an invocation stores.
const RUN: usize = 16;

impl Scatter {
    pub(super) fn suits_few_values(self, call: &Call<'_>) -> Suitability {
        let (base, indices, axis) = (call.input(), &call.inputs()[1], axis(call.options()));
        let count = |shape: &[usize]| shape.iter().product::<usize>();
        let taken = self.0.shape(base.shape(), indices, axis).unwrap_or_default();
        let fits =
            |operand: &Operand| room_along(call.device(), operand, &taken, axis) >= taken[axis];
        let has_room = count(indices.shape()).max(count(&taken))
            <= binding_room(call.device(), U64)
            && call.inputs()[2].operands().iter().all(fits);

        let adds_floats = COMBINE.of(call.options()) == Combine::Add && base.dtype().is_float();
        let whole =
            count(base.shape()).saturating_mul(if adds_floats { FLOAT_ADDING_COST } else { 1 });
        let each = if adds_floats { VALUE_COST + FLOAT_ADDING_COST } else { VALUE_COST };
        let few = count(indices.shape())
            .saturating_mul(INDEX_COST)
            .saturating_add(count(&taken).saturating_mul(each));
        call.validate()
            .require(call.named(COUNT).is_none(), HAS_COUNT)
            .require(!taken.contains(&0), "there are no values")
            .require(has_room, "the values are more than a binding holds")
            .score(if whole >= MIN_BASE.max(few) { Score::VeryGood } else { Score::NotGood })
    }

    pub(super) fn record_few_values(
        self,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let [base, indices, values] = [0, 1, 2].map(|at| call.inputs()[at].clone());
        let (output, axis, device) = (call.output(), axis(call.options()), call.device());
        let own_axis = if self.0 == Indexing::Slices { 0 } else { axis };
        let [places, slots] = places_and_slots(indices, own_axis, base.shape()[axis], encoder)?;

        let reached = base.clone().take(places.clone(), (self.0, axis), Some(0.into()), device)?;
        let reached = encoder.dense_copy(reached)?;
        self.tally([reached.clone().into(), slots, values], call.options(), &reached, encoder)?;

        if !base.as_operand().is_some_and(|only| only.is_same_view(output)) {
            encoder.map_into(base, output)?;
        }
        let shape = reached.shape();
        let places = match self.0 {
            Indexing::Slices => places.laid_along(axis, shape)?,
            Indexing::Elements => places.broadcast_to(shape)?,
        };
        let (kernel, dtype) = (Kernel::linked(&PUT)?, reached.dtype());
        let most = room_along(device, output, output.shape(), axis).min(i32::MAX as usize);
        for part in ranges(output.shape()[axis], most) {
            let launch = Launch::along(call.options().axes)
                .read(places.clone(), U64)
                .read(reached.clone(), dtype)
                .update(&output.slice(axis as isize, span(part.clone()))?, dtype)
                .params(&words(part.start as u64))
                .invocations_per_line(shape[axis].div_ceil(RUN) as u32);
            encoder.launch(&kernel, launch)?;
        }
        Ok(())
    }
}

/// The places that `indices` name on an axis of `extent`, sorted along their own `axis`; and for each index, its slot among those.
/// Every index that is out of range has the place `extent`.
fn places_and_slots(
    indices: Input,
    axis: usize,
    extent: usize,
    encoder: &mut Encoder<'_>,
) -> Result<[Input; 2]> {
    let (shape, stride) = (indices.shape().to_vec(), extent as u64 + 1);
    let ([outer, count, inner], axes) = (around(&shape, axis), along_axis(axis, shape.len())?.axes);
    // Each line's keys lie above the last's, so that one sort and one search serve all lines.
    let lines = Input::from(Operand::counting(resized(&shape, axis, 1))?);
    let first_keys = of(&MUL, [&lines, &number(stride, U64)])?;
    let places = of(&MINIMUM, [&indices.positions(extent), &number(extent as u64, U64)])?;
    let bits = (stride * (outer * inner) as u64).ilog2() + 1;
    let keys = encoder.temporary([outer * count * inner], if bits <= 32 { U32 } else { U64 })?;
    let in_order = as_lines(&keys, &shape, axes)?;
    encoder.map_into(of(&ADD, [&first_keys, &places])?, &in_order)?;

    let sorted =
        encoder.call("vkarray::sort", keys.into(), &along_axis(0, 1)?.with(&BITS, bits), None)?;
    let found = positions_in(&sorted, in_order.into(), SearchSide::Left, encoder.device())?;
    let slots = of(&SUB, [&found, &of(&MUL, [&lines.cast(I64), &number(count as i64, I64)])?])?;
    let places = of(&SUB, [&Input::from(as_lines(&sorted, &shape, axes)?).cast(U64), &first_keys])?;
    Ok([places, encoder.dense_copy(slots.cast(U32))?.into()])
}
