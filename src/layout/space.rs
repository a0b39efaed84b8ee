//! The indices that a call walks, with its axes sorted into memory order and merged.

use super::{AxisSet, Layout, Strides, span};
use crate::short_sort::sort_short;
use smallvec::SmallVec;
use std::{cmp::Reverse, ops::Range};

/// One axis of a [`Space`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Axis {
    pub(crate) extent: usize,
    pub(crate) reduced: bool,
    /// Each operand's stride along the axis.
    pub(crate) strides: Strides,
}

/// The number of points that `axes` span.
#[inline(never)]
pub(crate) fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.extent).product()
}

impl Axis {
    /// The distance in elements between an operand's first and last places along this axis.
    pub(crate) fn reach(&self, operand: usize) -> usize {
        self.extent.saturating_sub(1) * self.strides[operand].unsigned_abs()
    }

    /// Merges a `slower` axis into this one, if every operand steps through both evenly. Returns whether it did.
    pub(crate) fn absorb(&mut self, slower: &Self) -> bool {
        let mut steps = self.strides.iter().zip(&slower.strides);
        let continues = slower.reduced == self.reduced
            && steps.all(|(fast, &slow)| fast.checked_mul(self.extent as isize) == Some(slow));
        if continues {
            self.extent *= slower.extent;
        }
        continues
    }

    /// Reverses the axis, and moves the operands' `offsets` to what was its end.
    pub(crate) fn flip(&mut self, offsets: &mut [usize]) {
        for (offset, stride) in offsets.iter_mut().zip(&mut self.strides) {
            *offset = offset.wrapping_add_signed(*stride * (self.extent - 1) as isize);
            *stride = -*stride;
        }
    }
}

/// The indices of a call, and where each operand lies at them.
///
/// The kept axes come first, and then the reduced ones. Each group is sorted fastest first by the
/// strides of one leading operand, which is walked forwards. Axes of extent 1 are dropped, and
/// neighbouring axes that every operand steps through evenly are merged.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Space {
    pub(crate) axes: SmallVec<[Axis; 2]>,
    /// The place of each operand's first element.
    pub(crate) offsets: SmallVec<[usize; 4]>,
}

impl Space {
    /// The space of `layouts`, each broadcast to `shape`. The layout at position `leader` decides
    /// the order of the axes.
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
        sort_short(&mut axes, |axis| (axis.reduced, (axis.strides[leader] - 1) as usize));
        axes.dedup_by(|slow, fast| fast.absorb(slow));
        Self { axes, offsets }
    }

    /// The kept axes and the reduced axes.
    pub(crate) fn parts(&self) -> (&[Axis], &[Axis]) {
        self.axes.split_at(self.axes.partition_point(|axis| !axis.reduced))
    }

    /// The number of outputs, and of elements reduced into each.
    #[inline(never)]
    pub(crate) fn counts(&self) -> (usize, usize) {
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

    /// Whether an operand's rows follow each other with no gap, where axis 0 has the columns and axis 1 the rows.
    pub(crate) fn is_gapless(&self, operand: usize) -> bool {
        let (columns, rows) = (&self.axes[0], &self.axes[1]);
        columns.strides[operand].checked_mul(columns.extent as isize) == Some(rows.strides[operand])
    }

    /// Takes each run of `rows` rows (axis 1) as one longer row (axis 0), which is right for the operands that are
    /// [gapless](Self::is_gapless). Returns those long rows, and keeps the rows that are left over.
    pub(crate) fn fold_rows(&mut self, rows: usize) -> Self {
        let mut folded = self.clone();
        folded.axes[0].extent *= rows;
        folded.axes[1].extent /= rows;
        folded.axes[1].strides.iter_mut().for_each(|stride| *stride *= rows as isize);
        self.skip(1, folded.axes[1].extent * rows);
        folded
    }

    /// The axis along which an operand reaches furthest, if it moves at all.
    pub(crate) fn longest_reach(&self, operand: usize) -> Option<usize> {
        let moving = self.axes.iter().enumerate().filter(|(_, axis)| axis.reach(operand) > 0);
        moving.min_by_key(|(_, axis)| Reverse(axis.reach(operand))).map(|(index, _)| index)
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
