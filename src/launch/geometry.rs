//! How a call's elements lie in memory, in the few numbers that choosing a walk takes.

use super::Input;
use crate::layout::{Axis, AxisSet, Layout, Space};
use smallvec::SmallVec;

/// A merged axis of the call's largest operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MergedAxis {
    /// Its elements.
    pub extent: usize,
    /// The distance between them; `usize::MAX` if they do not move, or there is no such axis.
    pub stride: usize,
}

/// A reduction after its axes are sorted into memory order and merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Geometry {
    /// The number of outputs.
    pub outputs: usize,
    /// The number of elements that are reduced into each.
    pub reduced: usize,
    /// The kept axis whose elements are closest together.
    pub kept_axis: MergedAxis,
    /// The reduced axis whose elements are closest together.
    pub reduced_axis: MergedAxis,
}

impl Geometry {
    pub(crate) fn new(input: &Input, axes: AxisSet) -> Self {
        let (space, leader) = input.space(axes, &[]);
        let fastest = |axes: &[Axis]| match axes
            .first()
            .map(|a| (a.extent, a.strides[leader].unsigned_abs()))
        {
            Some((extent, 0)) => MergedAxis { extent, stride: usize::MAX },
            Some((extent, stride)) => MergedAxis { extent, stride },
            None => MergedAxis { extent: 1, stride: usize::MAX },
        };
        let ((outputs, reduced), (kept_axes, reduced_axes)) = (space.counts(), space.parts());
        Self {
            outputs,
            reduced,
            kept_axis: fastest(kept_axes),
            reduced_axis: fastest(reduced_axes),
        }
    }
}

impl Input {
    /// The space of the operands and then `more`, in the order of the operand with the most
    /// distinct elements, whose position comes with it.
    pub(super) fn space(&self, axes: AxisSet, more: &[&Layout]) -> (Space, usize) {
        let distinct = |layout: &Layout| -> usize {
            let axes = layout.shape().iter().zip(layout.strides());
            axes.filter(|&(_, &stride)| stride != 0).map(|(extent, _)| extent).product()
        };
        let mut layouts: SmallVec<[_; 4]> =
            self.operands.iter().map(|operand| &operand.layout).collect();
        let leader = (0..layouts.len()).rev().max_by_key(|&at| distinct(layouts[at])).unwrap_or(0);
        layouts.extend_from_slice(more);
        (Space::new(&self.shape, axes, &layouts, leader), leader)
    }
}
