//! The indices that a call walks, with its axes sorted into memory order and merged.

use super::{AxisSet, Layout, Strides, span};
use smallvec::SmallVec;
use std::{cmp::Reverse, ops::Range};

/// One axis of a [`Space`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Axis {
    pub(crate) extent: usize,
    pub(crate) reduced: bool,
    /// One for each operand.
    pub(crate) strides: Strides,
}

impl Axis {
    /// Walks it from its end, for operands that start at `offsets`.
    pub(crate) fn flip(&mut self, offsets: &mut [usize]) {
        for (offset, stride) in offsets.iter_mut().zip(&mut self.strides) {
            *offset = offset.wrapping_add_signed(*stride * (self.extent - 1) as isize);
            *stride = -*stride;
        }
    }
}

/// Kept axes, then reduced ones, each fastest first in the leading operand, which is walked
/// forwards. Axes of extent 1 are gone, and neighbours that every operand steps through evenly are
/// one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Space {
    pub(crate) axes: SmallVec<[Axis; 2]>,
    /// One for each operand.
    pub(crate) offsets: SmallVec<[usize; 4]>,
}

impl Space {
    /// `layouts` broadcast to `shape`; the one at `leader` decides the order.
    pub(crate) fn new(
        shape: &[usize],
        reduced: AxisSet,
        layouts: &[&Layout],
        leader: usize,
    ) -> Self {
        let mut offsets: SmallVec<[usize; 4]> = layouts.iter().map(|l| l.offset()).collect();
        let mut axes = SmallVec::<[Axis; 2]>::new();
        for (index, &extent) in shape.iter().enumerate().rev().filter(|&(_, &extent)| extent != 1) {
            let strides: Strides =
                layouts.iter().map(|l| l.broadcast_stride(index, shape.len())).collect();
            let mut axis = Axis { extent, reduced: reduced.contains(index), strides };
            if axis.strides[leader] < 0 && extent > 0 {
                axis.flip(&mut offsets);
            }
            axes.push(axis);
        }
        // A stride of zero sorts last: it reads nothing new, so it should change least often.
        axes.sort_by_key(|axis| (axis.reduced, (axis.strides[leader] - 1) as usize));
        axes.dedup_by(|slow, fast| {
            let steps = fast.strides.iter().zip(&slow.strides);
            let continues = slow.reduced == fast.reduced
                && steps.into_iter().all(|(f, &s)| f.checked_mul(fast.extent as isize) == Some(s));
            if continues {
                fast.extent *= slow.extent;
            }
            continues
        });
        Self { axes, offsets }
    }

    /// The kept axes and the reduced axes.
    pub(crate) fn parts(&self) -> (&[Axis], &[Axis]) {
        self.axes.split_at(self.axes.partition_point(|axis| !axis.reduced))
    }

    /// The number of outputs, and of elements reduced into each.
    pub(crate) fn counts(&self) -> (usize, usize) {
        let count = |axes: &[Axis]| axes.iter().map(|axis| axis.extent).product();
        let (kept, reduced) = self.parts();
        (count(kept), count(reduced))
    }

    /// The smallest range that holds all of an operand's elements.
    pub(crate) fn span(&self, operand: usize) -> Range<usize> {
        span(self.offsets[operand], self.axes.iter().map(|a| (a.extent, a.strides[operand])))
    }

    /// Leaves out the first `count` indices of an axis.
    pub(crate) fn skip(&mut self, axis: usize, count: usize) {
        let axis = &mut self.axes[axis];
        axis.extent -= count;
        for (offset, stride) in self.offsets.iter_mut().zip(&axis.strides) {
            *offset = offset.wrapping_add_signed(count as isize * stride);
        }
    }

    /// The axis along which an operand reaches furthest, if it moves at all.
    pub(crate) fn longest_reach(&self, operand: usize) -> Option<usize> {
        let reach =
            |axis: &Axis| axis.extent.saturating_sub(1) * axis.strides[operand].unsigned_abs();
        let moving = self.axes.iter().enumerate().filter(|(_, axis)| reach(axis) > 0);
        moving.min_by_key(|(_, axis)| Reverse(reach(axis))).map(|(index, _)| index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::{Axes, Slice};

    fn axes_of(layout: &Layout, reduced: impl Into<Axes>) -> Vec<(usize, isize, bool)> {
        let reduced = reduced.into().resolve(layout.rank()).unwrap();
        let space = Space::new(layout.shape(), reduced, &[layout], 0);
        space.axes.iter().map(|axis| (axis.extent, axis.strides[0], axis.reduced)).collect()
    }

    #[test]
    fn neighbours_of_one_kind_merge() {
        let nchw = Layout::dense(&[2, 3, 4, 5]).unwrap();
        assert_eq!(axes_of(&nchw, [0, 2, 3]), [(3, 20, false), (20, 1, true), (2, 60, true)]);
        assert_eq!(axes_of(&nchw, [0, 1]), [(20, 1, false), (6, 20, true)]);
    }

    #[test]
    fn a_transposed_and_reversed_array_is_walked_in_memory_order() {
        let dense = Layout::dense(&[3, 1, 4]).unwrap();
        let view = dense.slice(0, Slice::from(..).step(-1)).unwrap().transpose();
        assert_eq!(axes_of(&view, ..), [(12, 1, true)]);
    }
}
