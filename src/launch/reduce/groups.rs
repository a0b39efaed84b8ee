//! The plans of a grouped reduction, as `glsl/include/vkarray/internal/groups.glsl` describes.
//!
//! One plan takes a range of the groups. Its totals stay in scratch while the tiles of a line go by, and are then
//! finished as if the groups were one more kept axis.

use super::dispatch::{Recorder, Target};
use super::ledger::Ledgers;
use super::{ReductionPlan, finishing_time};
use crate::device::Capabilities;
use crate::error::Result;
use crate::launch::tiling::{Tile, Tiling, room, scratch_room};
use crate::launch::walk::LOOP_BUDGET;
use crate::launch::{Accumulator, Operand, Walk};
use crate::layout::{Axis, Space};
use crate::program::Float64Slowness;

/// The most groups for which an invocation holds a state each, as in `group_states.glsl`.
const FEW_GROUPS: usize = 256;
/// The most invocations of a workgroup whose teams gather states by groups, as in `group_states.glsl`. Every device has as many.
pub(crate) const GROUPING_TEAM: u32 = 128;
/// The simple operations that a member of such a team spends on its barriers and its state, even with no element.
pub(super) const GROUPING_TIME: u64 = 256;
/// The most bytes of scratch for a grouped reduction. That is more than other reductions get,
/// because each further range of groups reads the keys again.
pub(super) const MAX_GROUPED_SCRATCH: u64 = 128 << 20;

/// How elements find the state of their group.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gathering {
    /// An invocation holds a state for every group.
    Held,
    /// Each member of a team holds the state of one group, and is dealt that group's elements.
    Dealt,
    /// The elements have been sorted by their keys.
    Sorted,
}

impl Gathering {
    /// The way for a `walk` that an algorithm has asked for, with that walk brought within its limits.
    pub(crate) fn of(walk: Walk, are_sorted: bool, accumulator: &Accumulator) -> (Self, Walk) {
        let gathering = if are_sorted { Self::Sorted } else { Self::Held };
        if accumulator.has_ledger() || !walk.has_teams() {
            (gathering, walk)
        } else if are_sorted {
            (gathering, Walk { group: walk.group.min(GROUPING_TEAM), ..walk })
        } else {
            // If all elements have one key, its keeper merges the whole team's states for each of a quad's four lanes.
            let passes = 4 * (GROUPING_TEAM as usize + 2) * (1 + accumulator.passes as usize);
            let run = walk.run.min(LOOP_BUDGET / passes);
            (Self::Dealt, Walk::new(GROUPING_TEAM).team(GROUPING_TEAM).steps(run))
        }
    }

    /// What an element costs beside adding it. A dealt one is marked, and its keeper's subgroup waits while it is merged.
    pub(super) fn cost(self) -> u32 {
        if self == Self::Dealt { 32 } else { 0 }
    }
}

/// A range of a call's groups.
#[derive(Clone)]
pub(crate) struct Groups {
    /// The key of the first group of the range.
    pub(crate) first: usize,
    pub(crate) count: usize,
    /// The number of groups in the whole call.
    pub(crate) of_all: usize,
    /// The distance in the output from one group's results to the next group's.
    pub(crate) stride: isize,
    pub(crate) gathering: Gathering,
    /// The index that each element had before it was sorted, if the accumulator reads positions.
    pub(crate) positions: Option<Operand>,
}

impl Groups {
    /// The most groups that one plan can take, for lines of this many `elements`. Scratch, time and
    /// the output's binding each set a limit.
    pub(crate) fn at_once(
        &self,
        accumulator: &Accumulator,
        elements: usize,
        output: &Operand,
        device: &Capabilities,
    ) -> Result<usize> {
        let (bytes, held) = if let Some(ledger) = &accumulator.ledger {
            let ledgers = Ledgers::new(accumulator, ledger, elements / self.of_all, device)?;
            (4 * ledgers.words_for(1) as u64, usize::MAX)
        } else {
            // A group needs room for its total, and for at least one part's share of that.
            let bytes = 2 * u64::from(accumulator.shader.state_bytes()?);
            let held = match self.gathering {
                Gathering::Held => FEW_GROUPS,
                Gathering::Dealt => GROUPING_TEAM as usize,
                Gathering::Sorted => usize::MAX,
            };
            (bytes, held)
        };
        let limits = [
            scratch_room(MAX_GROUPED_SCRATCH, device) / bytes,
            device.max_work() / 2 / finishing_time(accumulator, Float64Slowness::of(device)),
            room(output, device) / 2 / self.stride.unsigned_abs().max(1) as u64,
        ];
        Ok(limits.into_iter().fold(held as u64, u64::min).max(1) as usize)
    }

    /// `space` with the groups as its fastest kept axis, along which only the operand at `output` moves.
    pub(super) fn as_axis_of(&self, space: &Space, output: usize) -> Space {
        let strides = (0..space.offsets.len()).map(|at| if at == output { self.stride } else { 0 });
        let mut space = space.clone();
        space
            .axes
            .insert(0, Axis { extent: self.count, reduced: false, strides: strides.collect() });
        space
    }
}

impl ReductionPlan<'_> {
    /// The most states that a tile keeps in scratch. Each line has a total for each group, and each of its parts has
    /// a share of every total, or of only one if the keys are sorted.
    pub(super) fn states_of_groups(&self, tiling: &Tiling, groups: &Groups) -> usize {
        let parts =
            self.shares(&tiling.tile).steps.div_ceil(self.walk.team as usize * self.walk.run);
        let per_part = if groups.gathering == Gathering::Sorted { 1 } else { groups.count };
        tiling.tile.counts().0 * (groups.count + parts * per_part)
    }
}

impl Recorder<'_> {
    /// Appends the dispatches for one `tile`, when the totals are states. `outputs` is its space with the groups as
    /// an axis.
    pub(super) fn in_groups(
        &mut self,
        tile: &Tile,
        outputs: &Space,
        gathering: Gathering,
    ) -> Result<()> {
        if tile.first {
            // A merge of no slots leaves the starting state in slot 0.
            self.merge_slots(outputs, 0, false)?;
        }
        let (target, parts) = (Target::States { first: 0 }, self.plan.shares(&tile.space).parts);
        let (entry, slots) = match gathering {
            Gathering::Held => ("vka_few_groups", 1 + parts),
            Gathering::Dealt => ("vka_dealt_groups", 1 + parts),
            Gathering::Sorted => ("vka_sorted_groups", 1),
        };
        self.walk_groups(entry, &tile.space, target)?;
        if gathering == Gathering::Sorted && parts > 1 {
            self.walk_groups("vka_carried_groups", &tile.space, target)?;
        }
        if tile.last || slots > 1 { self.merge_slots(outputs, slots, tile.last) } else { Ok(()) }
    }
}
