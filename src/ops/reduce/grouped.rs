//! The algorithms that every accumulator gets for groups.

use super::plan::{Strategy, by_groups_on_a_gpu};
use super::tuning::*;
use crate::DType::{U32, U64};
use crate::extend::functions::{AND, EQUAL, GREATER, MINIMUM, SELECT};
use crate::extend::{
    Accumulator, Call, Encoder, Input, KernelShape, Reason, Score, Suitability, Walk,
};
use crate::launch::{GROUPING_TEAM, Geometry};
use crate::ops::common::{along, along_axis, axis, is_cpu, line_length, number, of, resized};
use crate::ops::order::BITS;
use crate::ops::skeleton::{Way, Work};
use crate::{Error, MAX_RANK, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grouping {
    /// Each group is a plain output, masked to its own elements.
    Masks,
    /// Each element goes straight to its group's state or ledger.
    Direct,
    /// The keys are sorted first, so that a group's elements are neighbours.
    Sorted,
}

pub(super) const GROUPINGS: [(&str, Grouping); 3] = [
    ("groups-masks", Grouping::Masks),
    ("groups-direct", Grouping::Direct),
    ("groups-sorted", Grouping::Sorted),
];

impl Way<Accumulator> for Grouping {
    fn has_shapes(self) -> bool {
        false
    }

    fn fit(self, call: &Call<'_>, work: &Work<Accumulator>) -> Suitability {
        let groups = call.options().groups().ok_or(Reason::new("there are no groups"))?;
        self.score(call, &(work.select)(call)?, groups)
    }

    /// With ledgers, each element goes straight to its group, however many there are.
    fn may_gain_by(self, accumulator: &Accumulator) -> bool {
        accumulator.has_ledger()
    }

    fn record(self, call: &Call<'_>, work: Accumulator, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.share_out_results(call, &work, |encoder, call| self.reduce(call, &work, encoder))
    }
}

impl Grouping {
    /// The way that the scores would choose for this accumulator.
    pub(super) fn usual(call: &Call<'_>, accumulator: &Accumulator, groups: usize) -> Self {
        let ways = GROUPINGS.into_iter().map(|(_, way)| way);
        ways.max_by_key(|way| way.score(call, accumulator, groups).ok()).unwrap_or(Self::Direct)
    }

    fn score(self, call: &Call<'_>, accumulator: &Accumulator, groups: usize) -> Suitability {
        let has_ledger = accumulator.has_ledger();
        // Beside the inputs are the scratch, and the keys or a mask of them.
        let bindings = call.device().max_bindings() as usize;
        let has_room = |more: usize| accumulator.inputs.len() + 2 + more <= bindings;
        let masks = usize::from(call.mask().is_some());
        let can_sort = has_room(masks + usize::from(accumulator.positions));
        let pays_if = |pays| if pays { Score::VeryGood } else { Score::NotGood };
        let elements: usize = call.input().shape().iter().product();
        let reads = if is_cpu(call) { MASKED_READS_ON_CPU } else { MASKED_READS_ON_GPU };
        let masked = (reads / elements.max(1)).clamp(MASKED_GROUPS, MAX_MASKED_GROUPS);
        let has_spare_axis =
            call.output().shape().len() + usize::from(call.outputs().len() > 1) < MAX_RANK;

        let Geometry { kept_axis, reduced_axis, .. } = call.geometry();
        // Lines that lie side by side share one sort of the keys, and are then read together.
        let are_columns =
            kept_axis.stride < reduced_axis.stride && kept_axis.extent > DEALT_COLUMNS;
        let keys = line_length(call);
        // A GPU deals each line out in a workgroup of its own, which a short line cannot repay.
        let is_short = groups.saturating_mul(keys) <= MASKED_READS_OF_A_LINE;
        let spares_a_gpu = !is_cpu(call)
            && groups
                <= if is_short {
                    MAX_MASKED_GROUPS
                } else if are_columns {
                    MASKED_GROUPS_OF_COLUMNS
                } else {
                    0
                };
        let has_masks = (groups <= masked || spares_a_gpu) && !has_ledger && has_spare_axis;
        let is_held = match is_cpu(call) {
            true => groups <= UNSORTED_GROUPS,
            false => groups <= DEALT_GROUPS && !are_columns,
        };
        let checks = call.validate();
        let binding = |has_room| checks.require(has_room, "the device binds too few arrays");
        match self {
            Self::Masks => binding(has_room(0))
                .require(groups <= MAX_MASKED_GROUPS, "there are too many groups")
                .require(has_spare_axis, "the groups would need one axis too many")
                .score(pays_if(has_masks)),
            Self::Direct if has_ledger => binding(has_room(masks)).score(Score::Good),
            Self::Direct => binding(has_room(masks))
                .require(groups <= UNSORTED_GROUPS || !can_sort, "there are too many groups")
                .score(pays_if(is_held && !has_masks)),
            Self::Sorted => binding(can_sort)
                .require(keys <= i32::MAX as usize, "there are too many keys to sort")
                .score(pays_if(!is_held && !has_masks && !has_ledger)),
        }
    }

    /// The walk that takes each element straight to its group, or takes sorted ones.
    fn walk(self, call: &Call<'_>, has_ledger: bool, groups: usize) -> Walk {
        let is_held = self == Self::Direct && !has_ledger;
        if is_cpu(call) {
            let quads = groups.min(HELD_GROUPS) * ELEMENTS_PER_HELD_STATE / 4;
            let run = if is_held { quads.max(GROUPED_RUN) } else { GROUPED_RUN };
            return Walk::new(NARROW.group as u32).steps(run);
        }
        let walk = |run| by_groups_on_a_gpu(call.geometry(), run);
        match (is_held, has_ledger) {
            (true, _) => walk(groups * ELEMENTS_PER_DEALT_STATE / 4 / GROUPING_TEAM as usize)
                .team(GROUPING_TEAM),
            (_, true) => walk(LEDGER_RUN_ON_GPU),
            _ => walk(SORTED_RUN_ON_GPU),
        }
    }

    fn reduce(self, call: &Call<'_>, work: &Accumulator, encoder: &mut Encoder<'_>) -> Result<()> {
        let (Some(keys), Some(groups)) = (call.keys(), call.options().groups()) else {
            return Err(Error::invalid(call.operation(), "there are no groups"));
        };
        let keys = keys.clone().cast(U64);
        let walk = self.walk(call, work.has_ledger(), groups);
        match self {
            Self::Masks => under_masks(call, work, keys, groups, encoder),
            Self::Direct => encoder.reduce_groups(call, work, walk, None),
            Self::Sorted => {
                // Keys past the last group all become `groups`, so that the sort needs few bits.
                let keys = of(&MINIMUM, [&keys, &number(groups as u64, U64)])?.cast(U32);
                let positions = along(0, keys.shape()[0], 1)?.cast(U32);
                let options = along_axis(0, 1)?.with(&BITS, usize::BITS - groups.leading_zeros());
                let count = disordered_count(call, &keys, encoder)?.map(|count| ("count", count));
                let sorted = encoder.apply_named(
                    "vkarray::sort_by_key",
                    [keys, positions],
                    count,
                    &options,
                    &[],
                )?;
                encoder.reduce_groups(call, work, walk, Some([&sorted[0], &sorted[1]]))
            }
        }
    }
}

/// How many of `keys` to sort: all, or none if they are in order already. The device decides that, so nothing waits. It is `None` if
/// they are too few to repay the look, and on a GPU, whose sort is quick beside the further dispatches and copies.
fn disordered_count(
    call: &Call<'_>,
    keys: &Input,
    encoder: &mut Encoder<'_>,
) -> Result<Option<Input>> {
    let len = keys.shape()[0];
    if len < MIN_KEYS_TO_LOOK_AT || !is_cpu(call) {
        return Ok(None);
    }
    let falls = of(&GREATER, [&keys.clone().slice(0, ..-1)?, &keys.clone().slice(0, 1..)?])?;
    let any_falls = encoder.call("vkarray::any", falls, &along_axis(0, 1)?, None)?;
    of(&SELECT, [&any_falls.into(), &number(len as u64, U32), &number(0, U32)]).map(Some)
}

/// The groups become an axis before the reduced one, along which every input repeats.
fn under_masks(
    call: &Call<'_>,
    accumulator: &Accumulator,
    keys: Input,
    groups: usize,
    encoder: &mut Encoder<'_>,
) -> Result<()> {
    let (axis, mut shape) = (axis(call.options()), call.input().shape().to_vec());
    shape.insert(axis, groups);
    let repeated = |input: &Input| input.clone().unsqueeze(axis as isize)?.broadcast_to(&shape);
    let keys = (axis + 2..shape.len()).try_fold(keys, |keys, _| keys.unsqueeze(-1))?;
    let mut mask = Input::combined(&EQUAL, [keys, along(axis, groups, shape.len())?])?;
    if let Some(own) = call.mask() {
        mask = Input::combined(&AND, [mask, repeated(own)?])?;
    }
    let mut inputs =
        call.inputs().iter().chain(call.weights()).map(repeated).collect::<Result<Vec<_>>>()?;
    inputs.push(mask.broadcast_to(&shape)?);

    let mut options = along_axis(axis + 1, shape.len())?;
    options.skip_nan = call.options().skip_nan;
    let mut geometry = call.geometry();
    geometry.outputs = resized(&shape, axis + 1, 1).iter().product();
    let kernel_shape = KernelShape::usual(call.device());
    let strategy = if kernel_shape == KernelShape::Wide {
        // A GPU takes the groups side by side, so that they share each load.
        geometry.kept_axis.extent = geometry.kept_axis.extent.max(groups);
        Strategy::Columns
    } else {
        Strategy::of(geometry)
    };
    let walk = strategy.walk(kernel_shape, geometry);
    encoder.reduce_into(&inputs, &options, &accumulator.clone().masked(), walk, call.output())
}
