//! The one place where a call that is too large for a dispatch is split.

#[cfg(test)]
mod properties;

use super::operand::QUAD_BYTES;
use super::{Operand, Storage};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::layout::{Shape, Space};
use smallvec::SmallVec;

/// The most elements in one dispatch, which keeps the skeletons' counters within 31 bits.
const MAX_ELEMENTS: u64 = 1 << 30;
/// The time of loading and storing an element, in simple operations.
const MOVE_TIME: u64 = 4;
/// The most dispatches of one call. A call of more would run for hours.
pub(super) const MAX_DISPATCHES: u64 = 1 << 20;
/// The most bytes of scratch for a call's states. If its outputs need more, they are taken in
/// several tiles.
pub(super) const MAX_SCRATCH: u64 = 32 << 20;
/// Tiles start on multiples of this where they can, which keeps quads aligned.
const TILE_ALIGNMENT: usize = 32;

/// A space, and the largest piece of it that one dispatch takes.
#[derive(Clone)]
pub(super) struct Tiling {
    /// The extents of the whole space.
    extents: Shape,
    /// The first tile, which is as large as any.
    pub(super) tile: Space,
    /// Whether a reduced axis is cut only once those before it are down to one index.
    in_order: bool,
}

/// A piece of a space, for one dispatch. Tiles that share their outputs come one after another.
pub(super) struct Tile {
    pub(super) space: Space,
    /// Whether this is the first tile of its outputs.
    pub(super) first: bool,
    /// Whether this is the last tile of its outputs.
    pub(super) last: bool,
}

/// The simple operations of a dispatch over `space`, whose elements each take this `time` to compute.
pub(super) fn work(space: &Space, time: u32) -> u64 {
    let (outputs, reduced) = space.counts();
    ((outputs * reduced) as u64).saturating_mul(MOVE_TIME + u64::from(time))
}

/// How many elements of `operand` one binding can span, wherever they start.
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

/// The bytes of scratch that one tile may take: `wanted`, or what the device can allocate and bind
/// if that is less.
pub(super) fn scratch_room(wanted: u64, device: &Capabilities) -> u64 {
    wanted.min(device.max_binding_range()).min(device.max_allocation()) / QUAD_BYTES * QUAD_BYTES
}

impl Tiling {
    /// The whole of `space` as one tile. With `in_order`, its reduced axes must come slowest first, and the tiles
    /// of an output will be ranges of its elements, in order, as a scan needs them.
    pub(super) fn whole(space: Space, in_order: bool) -> Self {
        Self { extents: space.axes.iter().map(|axis| axis.extent).collect(), tile: space, in_order }
    }

    /// Halves axes until each operand fits a binding, and the work fits a dispatch when an element takes `time`.
    /// `operands` come in the order of the space's strides, each with how many elements it reaches beyond the space.
    pub(super) fn fit<'a>(
        self,
        operands: impl Iterator<Item = (&'a Operand, usize)>,
        time: u32,
        device: &Capabilities,
    ) -> Result<Self> {
        let mut tiling = self.fit_bindings(operands, device)?;
        let max_work =
            device.max_work().min(MAX_ELEMENTS.saturating_mul(MOVE_TIME + u64::from(time)));
        while work(&tiling.tile, time) > max_work && tiling.halve_largest(|_| true) {}
        Ok(tiling)
    }

    /// [`Self::fit`] for the bindings alone.
    pub(super) fn fit_bindings<'a>(
        mut self,
        operands: impl Iterator<Item = (&'a Operand, usize)>,
        device: &Capabilities,
    ) -> Result<Self> {
        for (position, (operand, beyond)) in operands.enumerate() {
            let room = room(operand, device);
            while (self.tile.span(position).len() + beyond) as u64 > room {
                let size = (beyond * operand.dtype.size()) as u128;
                let limit = device.max_binding_range();
                let too_far =
                    Error::TooLarge { what: "a distance in bytes between results", size, limit };
                self.halve(self.tile.longest_reach(position).ok_or(too_far)?);
            }
        }
        Ok(self)
    }

    /// Halves the tile's longest axis among those whose `reduced` flag `accept` takes. Returns
    /// false if they all have extent 1.
    pub(super) fn halve_largest(&mut self, accept: impl Fn(bool) -> bool) -> bool {
        let axes = self.tile.axes.iter().enumerate();
        let allowed = axes.filter(|(_, axis)| accept(axis.reduced) && axis.extent > 1);
        let Some((largest, _)) = allowed.max_by_key(|(_, axis)| axis.extent) else { return false };
        self.halve(largest);
        true
    }

    /// Halves the outputs of a tile, or if there is only one, its elements. Returns whether either was possible.
    pub(super) fn halve_outputs_first(&mut self) -> bool {
        self.halve_largest(|reduced| !reduced) || self.halve_largest(|reduced| reduced)
    }

    /// Halves the tile along `axis`. If tiles are in order and `axis` is reduced, the slowest
    /// reduced axis that can be halved is taken instead.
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

    /// Whether the outputs are spread over several tiles.
    pub(super) fn splits_outputs(&self) -> bool {
        self.splits(false)
    }

    fn splits(&self, reduced: bool) -> bool {
        let mut axes = self.tile.axes.iter().zip(&self.extents);
        axes.any(|(axis, &total_extent)| axis.reduced == reduced && axis.extent < total_extent)
    }

    /// The tiles in the order in which they must run. It is an error if there are too many.
    pub(super) fn tiles(&self) -> Result<impl Iterator<Item = Tile> + '_> {
        let axes = self.extents.iter().zip(&self.tile.axes);
        let counts: SmallVec<[usize; 4]> =
            axes.map(|(total_extent, tile)| total_extent.div_ceil(tile.extent)).collect();
        let total: usize = counts.iter().product();
        Error::check_limit("a number of dispatches", total as u128, MAX_DISPATCHES)?;
        let per_output: usize = counts[self.tile.parts().0.len()..].iter().product();
        Ok((0..total).map(move |index| {
            let (mut space, mut rest) = (self.tile.clone(), index);
            for axis in (0..counts.len()).rev() {
                let extent = std::mem::replace(&mut space.axes[axis].extent, self.extents[axis]);
                space.skip(axis, rest % counts[axis] * extent);
                space.axes[axis].extent = space.axes[axis].extent.min(extent);
                rest /= counts[axis];
            }
            Tile { space, first: index % per_output == 0, last: (index + 1) % per_output == 0 }
        }))
    }
}
