//! The algorithms that every accumulator gets for groups.

use super::plan::Strategy;
use super::tuning::{
    ELEMENTS_PER_HELD_STATE, GROUPED_RUN, HELD_GROUPS, MASKED_GROUPS_ON_CPU, MASKED_GROUPS_ON_GPU,
    UNSORTED_GROUPS,
};
use crate::DType::{U32, U64};
use crate::extend::functions::{AND, EQUAL, MINIMUM};
use crate::extend::{Accumulator, Call, Encoder, Input, Reason, Score, Suitability, Walk};
use crate::launch::{Accuracy, KernelShape};
use crate::ops::common::{along, along_axis, axis, is_cpu, number, resized};
use crate::ops::order::BITS;
use crate::ops::skeleton::{Way, Work, fusing};
use crate::{Error, MAX_RANK, Registry, Result};

#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    /// Each group is a plain output, masked to its own elements.
    Masks,
    /// Each element goes straight to its group's state or ledger.
    Direct,
    /// The keys are sorted first, so that a group's elements are neighbours.
    Sorted,
}

/// Registers the ways that take groups. `select` also has an accumulator for each of `levels`.
pub(super) fn register(
    registry: &mut Registry,
    operation: &str,
    levels: &'static [Accuracy],
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let ways = [
        ("groups-masks", Grouping::Masks),
        ("groups-direct", Grouping::Direct),
        ("groups-sorted", Grouping::Sorted),
    ];
    Work::of(levels, fusing().takes_mask().takes_groups(), select)
        .register(registry, operation, &ways)
}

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

    fn record(
        self,
        call: &Call<'_>,
        accumulator: Accumulator,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        encoder.share_out_results(call, &accumulator, |encoder, call| {
            self.reduce(call, accumulator.clone(), encoder)
        })
    }
}

/// Reduces the call's groups in the way that the scores would choose for this accumulator.
pub(super) fn reduce_usually(
    call: &Call<'_>,
    accumulator: &Accumulator,
    encoder: &mut Encoder<'_>,
) -> Result<()> {
    let groups = call.options().groups().unwrap_or(0);
    let ways = [Grouping::Masks, Grouping::Direct, Grouping::Sorted].into_iter();
    let best = ways.max_by_key(|way| way.score(call, accumulator, groups).ok());
    best.unwrap_or(Grouping::Direct).reduce(call, accumulator.clone(), encoder)
}

impl Grouping {
    fn score(self, call: &Call<'_>, accumulator: &Accumulator, groups: usize) -> Suitability {
        let (has_ledger, checks) = (accumulator.has_ledger(), call.validate());
        // Beside the inputs are the scratch, and the keys or a mask of them.
        let has_room = |more: usize| {
            accumulator.input_count() + 2 + more <= call.device().max_bindings() as usize
        };
        let masks = usize::from(call.mask().is_some());
        let can_sort = has_room(masks + usize::from(accumulator.reads_positions()));
        let pays_if = |pays| if pays { Score::VeryGood } else { Score::NotGood };
        let masked = if is_cpu(call) { MASKED_GROUPS_ON_CPU } else { MASKED_GROUPS_ON_GPU };
        let has_spare_axis =
            call.output().shape().len() + usize::from(call.outputs().len() > 1) < MAX_RANK;
        let has_masks = groups <= masked && !has_ledger && has_spare_axis;
        let is_held = is_cpu(call) && groups <= UNSORTED_GROUPS;
        let checks = checks.require(
            match self {
                Grouping::Masks => has_room(0),
                Grouping::Direct => has_room(masks),
                Grouping::Sorted => can_sort,
            },
            "the device binds too few arrays",
        );
        match self {
            Grouping::Masks => checks
                .require(groups <= MASKED_GROUPS_ON_GPU, "there are too many groups")
                .require(has_spare_axis, "the groups would need one axis too many")
                .score(pays_if(has_masks)),
            Grouping::Direct if has_ledger => checks.score(Score::Good),
            Grouping::Direct => checks
                .require(groups <= UNSORTED_GROUPS || !can_sort, "there are too many groups")
                .score(pays_if(is_held && !has_masks)),
            Grouping::Sorted => checks
                .require(
                    call.options().axes.count(call.input().shape()) <= i32::MAX as usize,
                    "there are too many keys to sort",
                )
                .score(pays_if(!is_held && !has_masks && !has_ledger)),
        }
    }

    fn reduce(
        self,
        call: &Call<'_>,
        accumulator: Accumulator,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (keys, groups) = call
            .keys()
            .zip(call.options().groups())
            .ok_or_else(|| Error::invalid(call.operation(), "there are no groups"))?;
        let (keys, walk) = (
            keys.clone().cast(U64),
            Walk::new(if is_cpu(call) { 8 } else { 64 }).steps(GROUPED_RUN),
        );
        match self {
            Grouping::Masks => under_masks(call, accumulator, keys, groups, encoder),
            Grouping::Direct if accumulator.has_ledger() => encoder.reduce_groups(
                call,
                &accumulator,
                walk.team(if is_cpu(call) { 1 } else { 32 }),
                None,
            ),
            Grouping::Direct => {
                let quads = groups.min(HELD_GROUPS) * ELEMENTS_PER_HELD_STATE / 4;
                encoder.reduce_groups(call, &accumulator, walk.steps(quads.max(GROUPED_RUN)), None)
            }
            Grouping::Sorted => {
                // Those of no group become one more, so that few bits tell all apart.
                let keys = Input::combined(&MINIMUM, [keys, number(groups as u64, U64)])?.cast(U32);
                let positions = along(0, keys.shape()[0], 1)?.cast(U32);
                let options = along_axis(0, 1)?.with(&BITS, usize::BITS - groups.leading_zeros());
                let sorted =
                    encoder.apply("vkarray::sort_by_key", [keys, positions], &options, &[])?;
                encoder.reduce_groups(call, &accumulator, walk, Some([&sorted[0], &sorted[1]]))
            }
        }
    }
}

/// The groups become an axis before the reduced one, along which every input repeats.
fn under_masks(
    call: &Call<'_>,
    accumulator: Accumulator,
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
    // A GPU takes the groups side by side, so that they share each load.
    if kernel_shape == KernelShape::Wide && geometry.kept_axis.extent < groups {
        geometry.kept_axis.extent = groups;
    }
    let strategy =
        if kernel_shape == KernelShape::Wide { Strategy::Columns } else { Strategy::of(geometry) };
    encoder.reduce_into(
        &inputs,
        &options,
        &accumulator.masked(),
        strategy.walk(kernel_shape, geometry),
        call.output(),
    )
}
