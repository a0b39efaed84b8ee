//! The plans of a grouped reduction, as `glsl/include/vkarray/internal/groups.glsl` describes.
//!
//! One plan takes a range of the groups. Its totals stay in scratch while the tiles of a line go by, and are then
//! finished as if the groups were one more kept axis.

use super::dispatch::Target;
use super::ledger::Ledgers;
use super::{ReductionPlan, Totals, finishing_time};
use crate::device::{Capabilities, Command};
use crate::error::{Error, Result};
use crate::launch::tiling::{Tile, Tiling, room as binding_room};
use crate::launch::{Accumulator, Commands, Launcher, Operand};
use crate::layout::{Axis, Space};
use crate::program::Float64Slowness;

/// The states that an invocation holds, as in `group_states.glsl`.
const FEW_GROUPS: usize = 256;
/// Each further range of groups reads the keys again, so they get more scratch than plain outputs do.
const MAX_SCRATCH_BYTES: u64 = 128 << 20;

/// A range of a call's groups.
#[derive(Clone)]
pub(crate) struct Groups {
    pub(crate) first: usize,
    pub(crate) count: usize,
    pub(crate) of_all: usize,
    /// From one group's results to the next's.
    pub(crate) stride: isize,
    pub(crate) are_sorted: bool,
    /// Where the elements were before they were sorted, if that is wanted.
    pub(crate) positions: Option<Operand>,
}

pub(super) fn room(device: &Capabilities) -> u64 {
    MAX_SCRATCH_BYTES.min(device.max_binding_range()).min(device.max_allocation()) / 32 * 32
}

impl Groups {
    /// The most that one plan takes, for lines of `elements`.
    pub(crate) fn at_once(
        &self,
        accumulator: &Accumulator,
        elements: usize,
        output: &Operand,
        device: &Capabilities,
    ) -> Result<usize> {
        let (bytes, held) = match accumulator.ledger {
            Some(ledger) => (
                4 * Ledgers::new(accumulator, ledger, elements / self.of_all, device)?.words_for(1)
                    as u64,
                usize::MAX,
            ),
            // A total, and at least one part's share of it.
            None => (
                2 * u64::from(accumulator.shader.state_bytes()?),
                if self.are_sorted { usize::MAX } else { FEW_GROUPS },
            ),
        };
        let limits = [
            room(device) / bytes,
            device.max_work() / 2 / finishing_time(accumulator, Float64Slowness::of(device)),
            binding_room(output, device) / 2 / self.stride.unsigned_abs().max(1) as u64,
        ];
        Ok(limits.into_iter().fold(held as u64, u64::min).max(1) as usize)
    }

    /// In elements of the output, from the first group's results to the last's.
    pub(super) fn reach(&self) -> usize {
        (self.count - 1) * self.stride.unsigned_abs()
    }
}

impl ReductionPlan<'_> {
    pub(super) fn states_of_groups(&self, tiling: &Tiling) -> usize {
        let parts = self.shares(&tiling.tile).steps.div_ceil(self.walk.run);
        let shares = if self.groups.as_ref().is_some_and(|groups| groups.are_sorted) {
            1
        } else {
            self.group_count()
        };
        tiling.tile.counts().0 * (self.group_count() + parts * shares)
    }

    pub(super) fn record_groups(
        &self,
        launcher: &Launcher,
        tiling: &Tiling,
        scratch: &Operand,
        commands: &mut Commands,
    ) -> Result<()> {
        let groups =
            self.groups.as_ref().ok_or_else(|| Error::invalid("reduce", "it has no groups"))?;
        for Tile { space, first, last } in tiling.tiles()? {
            let totals = |last| Tile { space: self.with_groups(&space, groups), first, last };
            if let Totals::Ledgers(ledgers) = self.totals {
                if first {
                    let words = ledgers.words_for(space.counts().0 * groups.count);
                    commands.push(Command::Clear(scratch.bind(0..words, 1, true)?.0));
                }
                self.walk_groups(
                    launcher,
                    "vka_group_ledgers",
                    &space,
                    Target::Ledgers { scratch, ledgers },
                    commands,
                )?;
                if last {
                    self.settle(launcher, &totals(true), ledgers, scratch, commands)?;
                }
                continue;
            }
            if first {
                self.merge_slots(launcher, &totals(false), scratch, 0, commands)?;
            }
            let (target, parts) =
                (Target::Scratch { scratch, first_state: 0 }, self.shares(&space).parts);
            let (entry, slots) = if groups.are_sorted {
                ("vka_sorted_groups", 1)
            } else {
                ("vka_few_groups", 1 + parts)
            };
            self.walk_groups(launcher, entry, &space, target, commands)?;
            if groups.are_sorted && parts > 1 {
                self.walk_groups(launcher, "vka_carried_groups", &space, target, commands)?;
            }
            if last || slots > 1 {
                self.merge_slots(launcher, &totals(last), scratch, slots, commands)?;
            }
        }
        Ok(())
    }

    /// With the groups as its fastest kept axis, along which only the output moves.
    fn with_groups(&self, space: &Space, groups: &Groups) -> Space {
        let output = self.inputs.joined().operands.len();
        let strides =
            (0..space.offsets.len()).map(|at| if at == output { groups.stride } else { 0 });
        let mut space = space.clone();
        space
            .axes
            .insert(0, Axis { extent: groups.count, reduced: false, strides: strides.collect() });
        space
    }

    fn walk_groups(
        &self,
        launcher: &Launcher,
        entry: &'static str,
        space: &Space,
        target: Target<'_>,
        commands: &mut Commands,
    ) -> Result<()> {
        let (input, shares) = (self.inputs.joined(), self.shares(space));
        let counts = [shares.units, shares.steps, shares.run].map(|count| count as u32);
        let mut builder =
            self.builder(launcher, entry, self.walk, self.roles(space), counts, target)?;
        builder.read_roots(0, input, self.inputs.roots.clone())?;
        if let Some(positions) = &self.positions {
            builder.spec.operands.position =
                Some(builder.input(positions, input.operands.len() + 1)?);
        }
        let tasks = (shares.units * shares.parts, (self.walk.group / self.walk.team) as usize, 1);
        builder.dispatch(tasks, self.walking_work(space), commands)
    }
}
