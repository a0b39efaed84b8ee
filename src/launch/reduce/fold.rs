//! Reads several lines of a matrix with few columns as one, so that its quads are full and aligned.
//!
//! The states of a folded line lie in scratch exactly as those of that many slots would, so the
//! dispatch that merges the slots unfolds them.

use super::ReductionPlan;
use crate::launch::Direction;
use crate::launch::tiling::Tiling;
use crate::layout::Space;

/// This many lines of any length are a whole number of quads.
pub(super) const LINES: usize = 4;
/// From this many lines on, the loads that folding saves a CPU pay for merging the slots.
const MIN_BAND_LINES: usize = 512;

impl ReductionPlan<'_> {
    /// Whether the tiles are gapless matrices with ragged lines, and are so tall that folding adds
    /// little to their scratch and their time.
    pub(super) fn folds(&self, tiling: &Tiling) -> bool {
        let ([columns], [lines]) = tiling.tile.parts() else { return false };
        let gapless = |input: usize| {
            columns.strides[input].checked_mul(columns.extent as isize)
                == Some(lines.strides[input])
        };
        let is_tall = || {
            self.shares(&tiling.tile).parts >= LINES
                || (self.walk.direction == Direction::Bands && lines.extent >= MIN_BAND_LINES)
        };
        self.walk.direction.is_across()
            && self.reduction.accumulator.ledger.is_none()
            && self.positions.is_none()
            && !columns.extent.is_multiple_of(4)
            && !tiling.splits_outputs()
            && (0..self.inputs.joined().operands.len()).all(gapless)
            && is_tall()
    }
}

/// A tile's folded lines and those left over, each with the slots that one of its parts fills.
pub(super) fn pieces(tile: &Space, folds: bool) -> impl Iterator<Item = (Space, usize)> {
    let mut rest = tile.clone();
    let folded = (folds && tile.axes[1].extent >= LINES).then(|| {
        let (mut folded, lines) = (tile.clone(), &tile.axes[1]);
        folded.axes[0].extent *= LINES;
        folded.axes[1].extent /= LINES;
        folded.axes[1].strides.iter_mut().for_each(|stride| *stride *= LINES as isize);
        rest.skip(1, lines.extent / LINES * LINES);
        (folded, LINES)
    });
    folded.into_iter().chain((rest.counts().1 > 0).then_some((rest, 1)))
}
