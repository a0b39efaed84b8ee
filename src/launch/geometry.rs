//! How a call's elements lie in memory, in the few numbers that choosing a walk takes.

use super::Input;
use crate::device::Capabilities;
use crate::dtype::DType;
use crate::layout::{Axis, AxisSet, Layout, Space};
use crate::link::Root;
use crate::program::{Room, cut};
use smallvec::SmallVec;

/// An axis of the call's largest operand, after neighbouring axes that every operand steps through evenly
/// have been merged into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MergedAxis {
    /// The number of elements along the axis.
    pub(crate) extent: usize,
    /// The distance between neighbouring elements; `usize::MAX` if the axis is broadcast, or there
    /// is no such axis.
    pub(crate) stride: usize,
}

/// A reduction after its axes are sorted into memory order and merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    /// The number of outputs.
    pub(crate) outputs: usize,
    /// The number of elements that are reduced into each output.
    pub(crate) reduced: usize,
    /// The kept axis whose elements are closest together.
    pub(crate) kept_axis: MergedAxis,
    /// The reduced axis whose elements are closest together.
    pub(crate) reduced_axis: MergedAxis,
}

impl Geometry {
    /// The geometry of reducing `input` over `axes`.
    pub(crate) fn new(input: &Input, axes: AxisSet) -> Self {
        let (space, leader) = input.space(axes, &[]);
        let fastest = |axes: &[Axis]| {
            let stride = axes.first().map(|axis| axis.strides[leader].unsigned_abs());
            let stride = stride.filter(|&stride| stride > 0).unwrap_or(usize::MAX);
            MergedAxis { extent: axes.first().map_or(1, |axis| axis.extent), stride }
        };
        let ((outputs, reduced), (kept, along)) = (space.counts(), space.parts());
        Self { outputs, reduced, kept_axis: fastest(kept), reduced_axis: fastest(along) }
    }
}

impl Input {
    /// The nodes that a kernel reads, if it wants only the elements of this input: the last node, as `dtype`.
    pub(super) fn root(&self, dtype: DType) -> [Root; 1] {
        [Root { node: self.last_node(), dtype }]
    }

    /// Whether one kernel has room to compute this input, beside `others` bindings of its own.
    pub(crate) fn fits_beside(&self, others: usize, device: &Capabilities) -> bool {
        let is_bound = |operand: u32| self.operands[operand as usize].is_stored();
        cut(&self.program, Room::beside(others, device), is_bound, |_| false).is_none()
    }

    /// The most elements that any operand has, without those that broadcasting repeats.
    pub(crate) fn most_distinct(&self) -> usize {
        self.operands.iter().map(|operand| operand.layout.distinct()).max().unwrap_or(0)
    }

    /// The space of this input's operands, followed by the layouts `more`, with `axes` reduced. Its
    /// axes are in the memory order of the operand with the most distinct elements, whose position
    /// is returned too.
    pub(super) fn space(&self, axes: AxisSet, more: &[&Layout]) -> (Space, usize) {
        let mut layouts: SmallVec<[_; 4]> =
            self.operands.iter().map(|operand| &operand.layout).collect();
        let leader = (0..layouts.len()).rev().max_by_key(|&at| layouts[at].distinct()).unwrap_or(0);
        layouts.extend_from_slice(more);
        (Space::new(&self.shape, axes, &layouts, leader), leader)
    }
}
