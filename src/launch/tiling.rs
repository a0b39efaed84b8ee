//! The one place where a call that is too large for a dispatch is split.

#[cfg(test)]
mod properties;

use super::operand::QUAD_BYTES;
use super::{Operand, Storage};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::layout::{Shape, Space};
use smallvec::SmallVec;

/// In one dispatch, which keeps the skeletons' counters within 31 bits.
const MAX_ELEMENTS: u64 = 1 << 30;
/// The time of moving an element.
const MOVE_TIME: u64 = 4;
/// A call of more pieces than this would run for hours.
pub(super) const MAX_DISPATCHES: u64 = 1 << 20;
/// More outputs than have room for their states in this are taken in several tiles.
const MAX_SCRATCH_BYTES: u64 = 32 << 20;
/// Tiles start on multiples of this where they can, which keeps quads aligned.
const TILE_ALIGNMENT: usize = 32;

/// A space, and the largest piece of it that one dispatch takes.
#[derive(Clone)]
pub(super) struct Tiling {
    /// Of the space.
    extents: Shape,
    pub(super) tile: Space,
    /// Whether a reduced axis is cut only once those before it are down to one index.
    in_order: bool,
}

/// A piece of a space. Those that share their outputs come one after another.
pub(super) struct Tile {
    pub(super) space: Space,
    pub(super) first: bool,
    pub(super) last: bool,
}

/// The simple operations of a dispatch over `space`, whose elements each take this `time` to compute.
pub(super) fn work(space: &Space, time: u32) -> u64 {
    let (outputs, reduced) = space.counts();
    ((outputs * reduced) as u64).saturating_mul(MOVE_TIME + u64::from(time))
}

/// The elements of `operand` that one dispatch can span, wherever they start.
pub(super) fn room(operand: &Operand, device: &Capabilities) -> u64 {
    match operand.storage {
        Storage::Number(_) => u64::MAX,
        Storage::Index | Storage::QuadIndex => i32::MAX as u64,
        _ if operand.is_image() => i32::MAX as u64,
        _ => {
            let bytes = device.max_binding_range() - device.binding_alignment() - QUAD_BYTES;
            bytes / operand.dtype.size() as u64
        }
    }
}

/// The bytes of scratch that the outputs of one tile may take.
pub(super) fn scratch_room(device: &Capabilities) -> u64 {
    let bytes = MAX_SCRATCH_BYTES.min(device.max_binding_range()).min(device.max_allocation());
    bytes / QUAD_BYTES * QUAD_BYTES
}

impl Tiling {
    /// Halves axes until each operand fits a binding and the work fits a dispatch. `operands` come
    /// in the order of the space's strides, each with the elements that it reaches beyond them.
    pub(super) fn new<'a>(
        space: Space,
        operands: impl Iterator<Item = (&'a Operand, usize)>,
        time: u32,
        device: &Capabilities,
    ) -> Result<Self> {
        Self::unsplit(space, false).fit(operands, time, device)
    }

    /// The same for a space whose reduced axes come slowest first. The tiles of an output are then
    /// ranges of its elements, in order.
    pub(super) fn in_order<'a>(
        space: Space,
        operands: impl Iterator<Item = (&'a Operand, usize)>,
        time: u32,
        device: &Capabilities,
    ) -> Result<Self> {
        Self::unsplit(space, true).fit(operands, time, device)
    }

    fn unsplit(space: Space, in_order: bool) -> Self {
        Self { extents: space.axes.iter().map(|axis| axis.extent).collect(), tile: space, in_order }
    }

    fn fit<'a>(
        mut self,
        operands: impl Iterator<Item = (&'a Operand, usize)>,
        time: u32,
        device: &Capabilities,
    ) -> Result<Self> {
        for (position, (operand, beyond)) in operands.enumerate() {
            let room = room(operand, device);
            while (self.tile.span(position).len() + beyond) as u64 > room {
                let size = (beyond * operand.dtype.size()) as u128;
                let too_far = Error::TooLarge {
                    what: "a distance in bytes between results",
                    size,
                    limit: device.max_binding_range(),
                };
                self.halve(self.tile.longest_reach(position).ok_or(too_far)?);
            }
        }
        let max_work =
            device.max_work().min(MAX_ELEMENTS.saturating_mul(MOVE_TIME + u64::from(time)));
        while work(&self.tile, time) > max_work && self.halve_largest(|_| true) {}
        Ok(self)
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
        let Some(axis) = largest else { return false };
        self.halve(axis);
        true
    }

    fn halve(&mut self, mut axis: usize) {
        if self.in_order && self.tile.axes[axis].reduced {
            let slowest = self.tile.axes.iter().position(|axis| axis.reduced && axis.extent > 1);
            axis = slowest.unwrap_or(axis);
        }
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
        let mut axes = self.tile.axes.iter().zip(&self.extents);
        axes.any(|(axis, &total_extent)| axis.reduced == reduced && axis.extent < total_extent)
    }

    pub(super) fn tiles(&self) -> Result<impl Iterator<Item = Tile> + '_> {
        let axes = self.extents.iter().zip(&self.tile.axes);
        let counts: SmallVec<[usize; 4]> =
            axes.map(|(total_extent, tile)| total_extent.div_ceil(tile.extent)).collect();
        let total: usize = counts.iter().product();
        Error::check_limit("a number of dispatches", total as u128, MAX_DISPATCHES)?;
        let per_output: usize = counts[self.tile.parts().0.len()..].iter().product();
        Ok((0..total).map(move |index| {
            let (mut space, mut rest) = (self.tile.clone(), index);
            for ((axis, total_extent), count) in
                space.axes.iter_mut().zip(&self.extents).zip(&counts).rev()
            {
                let start = rest % count * axis.extent;
                rest /= count;
                axis.extent = axis.extent.min(total_extent - start);
                for (offset, stride) in space.offsets.iter_mut().zip(&axis.strides) {
                    *offset = offset.wrapping_add_signed(start as isize * stride);
                }
            }
            Tile { space, first: index % per_output == 0, last: (index + 1) % per_output == 0 }
        }))
    }
}
