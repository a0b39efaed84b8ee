//! Reads several lines of a matrix with few columns as one, so that its quads are full and aligned.
//!
//! A line that is folded from four leaves its states in scratch exactly as four slots would. So the
//! dispatch that merges the slots also unfolds them.

use super::ReductionPlan;
use crate::launch::tiling::Tiling;
use crate::layout::Space;

/// The lines that are read as one. Four lines of any length are a whole number of quads.
pub(super) const LINES: usize = 4;
/// From this many lines on, the loads that folding saves a CPU pay for merging the slots.
const MIN_BAND_LINES: usize = 512;

impl ReductionPlan<'_> {
    /// Whether the tiles are gapless matrices with ragged lines, and are so tall that folding adds
    /// little to their scratch and their time.
    pub(super) fn folds(&self, tiling: &Tiling) -> bool {
        let ([columns], [lines]) = tiling.tile.parts() else { return false };
        let is_tall = || {
            self.shares(&tiling.tile).parts >= LINES
                || (self.walk.direction.has_spans() && lines.extent >= MIN_BAND_LINES)
        };
        self.walk.direction.is_across()
            && self.reduction.accumulator.ledger.is_none()
            && self.positions.is_none()
            && !columns.extent.is_multiple_of(4)
            && !tiling.splits_outputs()
            && (0..self.output_position()).all(|input| tiling.tile.is_gapless(input))
            && is_tall()
    }
}

/// The spaces to walk for `tile`: its folded lines if it `folds`, and the lines that are left over.
/// Each comes with the number of slots that one of its parts fills.
pub(super) fn pieces(tile: &Space, folds: bool) -> impl Iterator<Item = (Space, usize)> {
    let mut rest = tile.clone();
    let folded = (folds && tile.axes[1].extent >= LINES).then(|| (rest.fold_rows(LINES), LINES));
    folded.into_iter().chain((rest.counts().1 > 0).then_some((rest, 1)))
}
