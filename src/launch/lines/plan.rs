//! Splits a launch into dispatches.
//!
//! The operands of all slots lie in one space. Its kept axes number the lines. If lines may be cut
//! into pieces, its reduced axes are those along the lines. A slot that is not cut has axes of its
//! own for its index, and reaches that far beyond the space.

use super::frame::{Frame, View};
use super::{Addressing, Crew, Launch, Slot};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::launch::tiling::{Tiling, room, scratch_room};
use crate::launch::walk::LOOP_BUDGET;
use crate::launch::{Kernel, Operand};
use crate::layout::{Axis, AxisSet, Layout, Shape, Space};
use crate::link::Loads;
use crate::program::Float64Slowness;
use std::ops::Range;

/// The kernels count lines, invocations and indices in 31 bits.
const MAX_COUNT: u64 = i32::MAX as u64;
/// The loop passes of an element, apart from its expressions: the kernel's loop, and one to spare.
const PASSES_PER_ELEMENT: usize = 2;
/// A carried value is a `Bits`.
pub(super) const CARRIED_BYTES: u64 = 8;

pub(super) struct LinePlan {
    /// For each view of the frame that has elements.
    pub(super) placements: Vec<Option<Placement>>,
    /// The last operand of its space is the index along the line.
    pub(super) tiling: Tiling,
    pub(super) invocations_per_line: usize,
    /// Of one element of the space.
    pub(super) cost: u32,
}

/// Where a slot lies in the plan's space.
pub(super) struct Placement {
    /// The positions of its operands.
    operands: Range<usize>,
    /// The axes of its index, fastest first; or none if it is cut into pieces.
    own_axes: Option<Vec<Axis>>,
    addressing: Addressing,
}

impl LinePlan {
    /// The frame must have lines.
    pub(super) fn new(
        kernel: &Kernel,
        launch: &Launch,
        frame: &Frame<'_>,
        device: &Capabilities,
    ) -> Result<Self> {
        let piece_extents = piece_extents(launch, frame)?;
        let mut leaves = Leaves::default();
        let mut placements = Vec::new();
        for (number, view) in frame.views.iter().enumerate() {
            let view = view.as_ref().filter(|view| !view.shape.contains(&0));
            let place = |view| leaves.place(view, launch, number, device);
            placements.push(view.map(place).transpose()?);
        }
        let index = Operand::indices(Layout::dense(&piece_extents)?);
        let space = leaves.space(&frame.lines, &index.layout);

        let invocations_per_line = match launch.crew {
            Crew::Invocations(invocations) => u64::from(invocations),
            Crew::Workgroups(workgroups) => u64::from(workgroups) * u64::from(kernel.group),
        };
        let max_invocations =
            MAX_COUNT.min(u64::from(device.max_groups()) * u64::from(kernel.group));
        Error::check_limit(
            "a number of invocations for one line",
            invocations_per_line.into(),
            max_invocations,
        )?;

        let cost =
            launch.cost(kernel, frame, piece_extents.iter().product(), Float64Slowness::of(device));
        let reaches = leaves.operands.iter().copied().zip(leaves.beyond).chain([(&index, 0)]);
        let mut tiling = Tiling::in_order(space, reaches, cost, device)?;
        if let Some(max_length) = launch.max_piece {
            let per_invocation = (LOOP_BUDGET / launch.passes_per_element()).max(1);
            let max_length =
                max_length.min(per_invocation.saturating_mul(invocations_per_line as usize));
            while tiling.tile.counts().1 > max_length && tiling.halve_largest(|reduced| reduced) {}
        }
        let mut max_lines = max_invocations / invocations_per_line;
        if tiling.splits_reduction() {
            max_lines = max_lines.min(launch.lines_with_room_to_carry(device)?);
        }
        while tiling.tile.counts().0 as u64 > max_lines && tiling.halve_largest(|reduced| !reduced)
        {
        }
        Ok(Self { placements, tiling, invocations_per_line: invocations_per_line as usize, cost })
    }
}

impl Placement {
    /// The slot's part of `tile`: the axes that number its lines, and then those of its index.
    pub(super) fn space_in(&self, tile: &Space) -> Space {
        let own =
            |axis: &Axis| Axis { strides: axis.strides[self.operands.clone()].into(), ..*axis };
        let (lines, piece) = tile.parts();
        let mut space =
            Space { axes: Default::default(), offsets: tile.offsets[self.operands.clone()].into() };
        if self.addressing == Addressing::Lines {
            space.axes.extend(lines.iter().map(own));
        }
        match &self.own_axes {
            Some(axes) => space.axes.extend(axes.iter().cloned()),
            None => space.axes.extend(piece.iter().rev().map(own)),
        }
        space
    }
}

/// The operands of all slots, in the order of the space.
#[derive(Default)]
struct Leaves<'a> {
    operands: Vec<&'a Operand>,
    /// How each moves from line to line.
    across: Vec<Layout>,
    /// How each moves along a line that is cut into pieces.
    along: Vec<Layout>,
    /// How far each reaches along a line that is not.
    beyond: Vec<usize>,
}

impl<'a> Leaves<'a> {
    fn place(
        &mut self,
        view: &View<'a>,
        launch: &Launch,
        slot: usize,
        device: &Capabilities,
    ) -> Result<Placement> {
        let (first, axes, is_cut) = (self.operands.len(), launch.axes, launch.cuts(slot, view));
        let index = Layout::dense(&view.indexed_extents(axes))?;
        let own_axes = (!is_cut).then(|| match launch.loads(slot) {
            Loads::Rows => separate_axes(view, axes),
            _ => row_major_axes(&view.layouts, &index),
        });
        if !is_cut {
            Error::check_limit(
                "the length of a line that is not cut",
                index.len() as u128,
                MAX_COUNT,
            )?;
        }
        for (position, (operand, layout)) in view.operands.iter().zip(&view.layouts).enumerate() {
            let reach = |axis: &Axis| (axis.extent - 1) * axis.strides[position].unsigned_abs();
            let beyond: usize = own_axes.iter().flatten().map(reach).sum();
            let what = "the span in elements of a flat operand, or of a line that is not cut,";
            Error::check_limit(what, beyond as u128 + 1, room(operand, device))?;
            let fixed = Layout::single().starting_at(layout.offset());
            let moving_if = |moves: bool| if moves { layout.clone() } else { fixed.clone() };
            self.operands.push(operand);
            self.across.push(moving_if(view.addressing == Addressing::Lines));
            self.along.push(moving_if(is_cut));
            self.beyond.push(beyond);
        }
        Ok(Placement {
            operands: first..self.operands.len(),
            own_axes,
            addressing: view.addressing,
        })
    }

    /// Lines are numbered in the memory order of the first array, so that neighbouring invocations
    /// read neighbouring elements where they can.
    fn space(&self, lines: &[usize], index: &Layout) -> Space {
        let layouts: Vec<_> = self.across.iter().chain([index]).collect();
        let leader = self.operands.iter().position(|operand| operand.is_stored()).unwrap_or(0);
        let mut space = Space::new(lines, AxisSet::default(), &layouts, leader);
        space.axes.extend(row_major_axes(&self.along, index).into_iter().rev());
        space
    }
}

/// The merged axes of the dense layout `index`, fastest first, with the strides of `layouts` and then
/// its own.
fn row_major_axes(layouts: &[Layout], index: &Layout) -> Vec<Axis> {
    let all: Vec<_> = layouts.iter().chain([index]).collect();
    let space = Space::new(index.shape(), AxisSet::default(), &all, layouts.len());
    space.axes.into_iter().map(|axis| Axis { reduced: true, ..axis }).collect()
}

/// The axes of a view's lines, fastest first, with none merged or left out.
fn separate_axes(view: &View<'_>, axes: AxisSet) -> Vec<Axis> {
    let one = |axis: usize| {
        let extent = view.shape[axis];
        let stride = |layout: &Layout| if extent == 1 { 0 } else { layout.strides()[axis] };
        Axis { extent, reduced: true, strides: view.layouts.iter().map(stride).collect() }
    };
    (0..view.shape.len()).rev().filter(|&axis| axes.contains(axis)).map(one).collect()
}

/// The extents along the lines of the slots that are cut, which must agree.
fn piece_extents(launch: &Launch, frame: &Frame<'_>) -> Result<Shape> {
    let views =
        frame.views.iter().enumerate().filter_map(|(number, view)| Some((number, view.as_ref()?)));
    let mut cut = views.filter(|&(number, view)| launch.cuts(number, view)).map(|(_, view)| view);
    let Some(first) = cut.next() else { return Ok(Shape::from_elem(1, frame.lines.len())) };
    let extents = first.indexed_extents(launch.axes);
    if let Some(other) = cut.find(|view| view.indexed_extents(launch.axes) != extents) {
        let (expected, actual) = (first.shape.to_vec(), other.shape.to_vec());
        return Err(Error::ShapeMismatch {
            what: "an operand that is cut into pieces",
            expected,
            actual,
        });
    }
    // Inputs may be broadcast along different axes, to more elements than any of them has.
    let shape: Shape =
        extents.iter().zip(&frame.lines).map(|(along, across)| along * across).collect();
    crate::layout::check_shape(&shape)?;
    Ok(extents)
}

impl Launch {
    /// Whether the slot with this number and view is cut where its lines are.
    fn cuts(&self, number: usize, view: &View<'_>) -> bool {
        self.max_piece.is_some()
            && matches!(self.slots.get(number), Some(Slot::Read { .. } | Slot::Write { .. }))
            && view.addressing == Addressing::Lines
            && self.loads(number) != Loads::Rows
            && self.axes.count(&view.shape) > 1
    }

    /// Of an element of a line that is cut, or else of all of the longest line.
    fn cost(
        &self,
        kernel: &Kernel,
        frame: &Frame<'_>,
        cut_length: usize,
        slowness: Float64Slowness,
    ) -> u32 {
        let expressions = self.inputs.iter().map(|input| input.program.time(slowness));
        let own = slowness.time_of((kernel.cost, 0), kernel.needs_float64());
        let per_element = expressions.fold(own, u32::saturating_add);
        let lined =
            frame.views.iter().flatten().filter(|view| view.addressing == Addressing::Lines);
        let longest = lined.map(|view| self.axes.count(&view.shape)).max().unwrap_or(0);
        let elements = if cut_length > 1 { 1 } else { longest.max(1) };
        per_element.saturating_mul(elements.try_into().unwrap_or(u32::MAX))
    }

    fn passes_per_element(&self) -> usize {
        PASSES_PER_ELEMENT
            + self.inputs.iter().map(|input| input.program.cost().1 as usize).sum::<usize>()
    }

    fn lines_with_room_to_carry(&self, device: &Capabilities) -> Result<u64> {
        let room = scratch_room(device);
        let mut lines = u64::MAX;
        for slot in &self.slots {
            if let Slot::Carry { values: values @ 1.. } = *slot {
                let bytes = u64::from(values) * CARRIED_BYTES;
                Error::check_limit("a line's carry in bytes", bytes.into(), room)?;
                lines = lines.min(room / bytes);
            }
        }
        Ok(lines)
    }
}
