//! The one place where a call that is too large for a dispatch is split.

use super::operand::QUAD_BYTES;
use super::{Operand, Storage};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::layout::{Shape, Space};
use smallvec::SmallVec;

/// Elements times cost, in one dispatch: well under a second on a slow GPU. It also keeps the
/// skeletons' counters within 31 bits.
pub(super) const MAX_WORK: u64 = 1 << 30;
/// Moving an element counts as this much cost.
const MOVE_COST: u64 = 4;
/// A call of more pieces than this would run for hours.
pub(super) const MAX_DISPATCHES: u64 = 1 << 20;
/// Tiles start on multiples of this where they can, which keeps quads aligned.
const TILE_ALIGNMENT: usize = 32;

/// A space, and the largest piece of it that one dispatch takes.
#[derive(Clone)]
pub(super) struct Tiling {
    /// The extents of the whole space.
    whole: Shape,
    pub(super) tile: Space,
}

/// A piece of a space. Those that share their outputs come one after another.
pub(super) struct Tile {
    pub(super) space: Space,
    pub(super) first: bool,
    pub(super) last: bool,
}

/// The work of a dispatch over `space`.
pub(super) fn work(space: &Space, cost: u32) -> u64 {
    let (outputs, reduced) = space.counts();
    ((outputs * reduced) as u64).saturating_mul(MOVE_COST + u64::from(cost)) / MOVE_COST
}

impl Tiling {
    /// Halves axes until each operand fits a binding and the work fits a dispatch. `operands` come
    /// in the order of the space's strides, each with the elements that it reaches beyond them.
    pub(super) fn new<'a>(
        whole: Space,
        operands: impl Iterator<Item = (&'a Operand, usize)>,
        cost: u32,
        device: &Capabilities,
    ) -> Result<Self> {
        let mut tiling =
            Self { whole: whole.axes.iter().map(|axis| axis.extent).collect(), tile: whole };
        let range = device.max_binding_range();
        for (position, (operand, beyond)) in operands.enumerate() {
            let room = match operand.storage {
                Storage::Number(_) => continue,
                Storage::Index => i32::MAX as u64,
                _ => {
                    (range - device.binding_alignment() - QUAD_BYTES) / operand.dtype.size() as u64
                }
            };
            while (tiling.tile.span(position).len() + beyond) as u64 > room {
                let size = (beyond * operand.dtype.size()) as u128;
                let too_far = Error::TooLarge {
                    what: "a distance in bytes between results",
                    size,
                    limit: range,
                };
                tiling.halve(tiling.tile.longest_reach(position).ok_or(too_far)?);
            }
        }
        while work(&tiling.tile, cost) > MAX_WORK && tiling.halve_largest(|_| true) {}
        Ok(tiling)
    }

    /// Halves the longest axis of those whose `reduced` flag is accepted, if one can be.
    pub(super) fn halve_largest(&mut self, accept: impl Fn(bool) -> bool) -> bool {
        let axes = self
            .tile
            .axes
            .iter()
            .enumerate()
            .filter(|(_, axis)| accept(axis.reduced) && axis.extent > 1);
        let largest = axes.max_by_key(|(_, axis)| axis.extent).map(|(index, _)| index);
        largest.inspect(|&axis| self.halve(axis)).is_some()
    }

    fn halve(&mut self, axis: usize) {
        let extent = &mut self.tile.axes[axis].extent;
        let half = extent.div_ceil(2);
        *extent = if half > TILE_ALIGNMENT { half.next_multiple_of(TILE_ALIGNMENT) } else { half };
    }

    /// Whether an output's elements are spread over several tiles.
    pub(super) fn splits_reduction(&self) -> bool {
        self.splits(true)
    }

    pub(super) fn splits_outputs(&self) -> bool {
        self.splits(false)
    }

    fn splits(&self, reduced: bool) -> bool {
        let mut axes = self.tile.axes.iter().zip(&self.whole);
        axes.any(|(axis, &whole)| axis.reduced == reduced && axis.extent < whole)
    }

    pub(super) fn tiles(&self) -> Result<impl Iterator<Item = Tile> + '_> {
        let axes = self.whole.iter().zip(&self.tile.axes);
        let counts: SmallVec<[usize; 4]> =
            axes.map(|(whole, tile)| whole.div_ceil(tile.extent)).collect();
        let total: usize = counts.iter().product();
        Error::check_limit("a number of dispatches", total as u128, MAX_DISPATCHES)?;
        let per_output: usize = counts[self.tile.parts().0.len()..].iter().product();
        Ok((0..total).map(move |index| {
            let (mut space, mut rest) = (self.tile.clone(), index);
            for ((axis, whole), count) in space.axes.iter_mut().zip(&self.whole).zip(&counts).rev()
            {
                let start = rest % count * axis.extent;
                rest /= count;
                axis.extent = axis.extent.min(whole - start);
                for (offset, stride) in space.offsets.iter_mut().zip(&axis.strides) {
                    *offset = offset.wrapping_add_signed(start as isize * stride);
                }
            }
            Tile { space, first: index % per_output == 0, last: (index + 1) % per_output == 0 }
        }))
    }
}
