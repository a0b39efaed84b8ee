//! The plan of a reduction whose state fits in registers.
//!
//! If one team can take all of an output's elements, one dispatch finishes the job. Otherwise each
//! part leaves its state in a slot of scratch, and a second dispatch merges the slots. Where an
//! output's elements span several tiles, slot 0 carries the total from one tile to the next.

use super::dispatch::{Recorder, Target};
use super::{ReductionPlan, fold};
use crate::error::Result;
use crate::launch::Direction;
use crate::launch::tiling::{Tile, Tiling};

/// The most parts of one output in a tile. One invocation may have to merge all their slots, within
/// its budget of loop passes.
pub(super) const MAX_PARTS: usize = 16_384;

impl ReductionPlan<'_> {
    /// Whether the walk can store the results itself. Streams have the scratch bound, and no room for the output.
    fn can_finish_in_one(&self) -> bool {
        self.walk.direction != Direction::Streams
    }

    /// The most states that a tile leaves in scratch.
    pub(super) fn states_in_scratch(&self, tiling: &Tiling) -> usize {
        // A smaller tile at an edge can round to more parts than a full one, but never above this.
        let steps = self.shares(&tiling.tile).steps;
        let parts = steps.div_ceil(self.walk.team as usize * self.walk.run);
        let spare = if self.folds(tiling) { fold::LINES } else { 0 };
        let slots = parts + spare + usize::from(tiling.splits_reduction());
        if slots == 1 && self.can_finish_in_one() { 0 } else { slots * tiling.tile.counts().0 }
    }
}

impl Recorder<'_> {
    /// Appends the dispatches for one `tile` of `tiling`.
    pub(super) fn in_parts(&mut self, tiling: &Tiling, tile: &Tile) -> Result<()> {
        let (plan, folds) = (self.plan, self.plan.folds(tiling));
        if tile.first
            && tile.last
            && !folds
            && plan.can_finish_in_one()
            && plan.shares(&tile.space).parts == 1
        {
            return self.walk(&tile.space, Target::Output);
        }
        let mut slots = usize::from(!tile.first);
        for (piece, slots_per_part) in fold::pieces(&tile.space, folds) {
            self.walk(&piece, Target::States { first: slots * tile.space.counts().0 })?;
            slots += plan.shares(&piece).parts * slots_per_part;
        }
        if tile.last || slots > 1 {
            self.merge_slots(&tile.space, slots, tile.last)
        } else {
            Ok(())
        }
    }
}
