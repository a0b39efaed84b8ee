//! The plan of a reduction whose state fits in registers.
//!
//! If one team can take all of an output's elements, one dispatch finishes the job. Otherwise each
//! part leaves its state in a slot of scratch, and a second dispatch merges the slots. Where an
//! output's elements span several tiles, slot 0 carries the total from one tile to the next.

use super::dispatch::Target;
use super::{ReductionPlan, fold};
use crate::error::{Error, Result};
use crate::launch::builder::Roles;
use crate::launch::tiling::{Tile, Tiling};
use crate::launch::{Commands, Launcher, Operand};
use crate::link::States;

/// One invocation may have to merge this many slots, within its budget of loop passes.
pub(super) const MAX_PARTS: usize = 16_384;

impl ReductionPlan<'_> {
    /// The most states that a tile leaves in scratch.
    pub(super) fn states_in_scratch(&self, tiling: &Tiling) -> usize {
        // A smaller tile at an edge can round to more parts than a full one, but never above this.
        let steps = self.shares(&tiling.tile).steps;
        let parts = steps.div_ceil(self.walk.team as usize * self.walk.run);
        let spare = if self.folds(tiling) { fold::LINES } else { 0 };
        let slots = parts + spare + usize::from(tiling.splits_reduction());
        if slots == 1 { 0 } else { slots * tiling.tile.counts().0 }
    }

    pub(super) fn record_in_parts(
        &self,
        launcher: &Launcher,
        tiling: &Tiling,
        scratch: Option<&Operand>,
        commands: &mut Commands,
    ) -> Result<()> {
        for tile in tiling.tiles()? {
            let shares = self.shares(&tile.space);
            let folds = self.folds(tiling);
            if tile.first && tile.last && shares.parts == 1 && !folds {
                self.walk_space(launcher, &tile.space, &shares, Target::Output, commands)?;
                continue;
            }
            let scratch =
                scratch.ok_or_else(|| Error::invalid("reduce", "its plan has no scratch"))?;
            let mut slots = usize::from(!tile.first);
            for (piece, slots_per_part) in fold::pieces(&tile.space, folds) {
                let (shares, first_state) = (self.shares(&piece), slots * tile.space.counts().0);
                let target = Target::Scratch { scratch, first_state };
                self.walk_space(launcher, &piece, &shares, target, commands)?;
                slots += shares.parts * slots_per_part;
            }
            if tile.last || slots > 1 {
                self.merge_slots(launcher, &tile, scratch, slots, commands)?;
            }
        }
        Ok(())
    }

    pub(super) fn merge_slots(
        &self,
        launcher: &Launcher,
        tile: &Tile,
        scratch: &Operand,
        slots: usize,
        commands: &mut Commands,
    ) -> Result<()> {
        let outputs = tile.space.counts().0;
        let walk = self.walk.for_merging(outputs, slots).bounded(launcher.capabilities(), (0, 0));
        let roles =
            Roles { space: &tile.space, outer: tile.space.parts().0, lines: &[], column: None };
        let target =
            if tile.last { Target::Output } else { Target::Scratch { scratch, first_state: 0 } };
        let mut builder = self.builder(
            launcher,
            "vka_merge",
            walk,
            roles,
            [outputs, slots, slots].map(|n| n as u32),
            target,
        )?;
        if tile.last {
            builder.bind_states(scratch, States::Read)?;
        }
        self.deliver(&mut builder, roles, target)?;
        let tasks = (outputs, (walk.group / walk.team) as usize, walk.rounds_of(slots, 0, true));
        let work =
            (outputs * slots) as u64 * u64::from(self.time()) + self.finishing_work(&tile.space);
        builder.dispatch(tasks, work, commands)
    }
}
