//! The algorithms that every accumulator gets for groups.

use super::plan::Strategy;
use super::tuning::{
    ELEMENTS_PER_HELD_STATE, GROUPED_RUN, HELD_GROUPS, MASKED_GROUPS_ON_CPU, MASKED_GROUPS_ON_GPU,
    MASKED_READS_ON_CPU, UNSORTED_GROUPS,
};
use crate::DType::{U32, U64};
use crate::extend::functions::{AND, EQUAL, MINIMUM};
use crate::extend::{
    Accumulator, Call, Encoder, Input, KernelShape, Reason, Score, Suitability, Walk,
};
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
        let on_a_cpu = MASKED_GROUPS_ON_CPU.max(MASKED_READS_ON_CPU / elements.max(1));
        let masked = if is_cpu(call) { on_a_cpu } else { MASKED_GROUPS_ON_GPU };
        let has_spare_axis =
            call.output().shape().len() + usize::from(call.outputs().len() > 1) < MAX_RANK;
        let has_masks = groups <= masked && !has_ledger && has_spare_axis;
        let is_held = is_cpu(call) && groups <= UNSORTED_GROUPS;
        let checks = call.validate();
        let binding = |has_room| checks.require(has_room, "the device binds too few arrays");
        let keys = line_length(call);
        match self {
            Self::Masks => binding(has_room(0))
                .require(groups <= MASKED_GROUPS_ON_GPU, "there are too many groups")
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

    fn reduce(self, call: &Call<'_>, work: &Accumulator, encoder: &mut Encoder<'_>) -> Result<()> {
        let (Some(keys), Some(groups)) = (call.keys(), call.options().groups()) else {
            return Err(Error::invalid(call.operation(), "there are no groups"));
        };
        let keys = keys.clone().cast(U64);
        let (group_size, ledger_team) = if is_cpu(call) { (8, 1) } else { (64, 32) };
        let walk = Walk::new(group_size).steps(GROUPED_RUN);
        match self {
            Self::Masks => under_masks(call, work, keys, groups, encoder),
            Self::Direct if work.has_ledger() => {
                encoder.reduce_groups(call, work, walk.team(ledger_team), None)
            }
            Self::Direct => {
                let quads = groups.min(HELD_GROUPS) * ELEMENTS_PER_HELD_STATE / 4;
                encoder.reduce_groups(call, work, walk.steps(quads.max(GROUPED_RUN)), None)
            }
            Self::Sorted => {
                // Keys past the last group all become `groups`, so that the sort needs few bits.
                let keys = of(&MINIMUM, [&keys, &number(groups as u64, U64)])?.cast(U32);
                let positions = along(0, keys.shape()[0], 1)?.cast(U32);
                let options = along_axis(0, 1)?.with(&BITS, usize::BITS - groups.leading_zeros());
                let sorted =
                    encoder.apply("vkarray::sort_by_key", [keys, positions], &options, &[])?;
                encoder.reduce_groups(call, work, walk, Some([&sorted[0], &sorted[1]]))
            }
        }
    }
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
