//! Splits a launch into dispatches.
//!
//! The operands of all slots lie in one space. Its kept axes number the lines. If lines may be cut
//! into pieces, its reduced axes are those along the lines. A slot that is not cut has axes of its
//! own for its index, and reaches that far beyond the space.

use super::frame::{Frame, View};
use super::grid::GridPlan;
use super::{Content, Crew, Launch};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::launch::tiling::{MAX_SCRATCH, Tiling, room, scratch_room};
use crate::launch::walk::LOOP_BUDGET;
use crate::launch::{Kernel, Operand};
use crate::layout::{Axis, AxisSet, Layout, Shape, Space, check_shape};
use crate::link::{Loads, Store};
use crate::program::Float64Slowness;
use std::ops::Range;

/// The most lines, invocations or indices in a dispatch, as kernels count them in 31 bits.
const MAX_COUNT: u64 = i32::MAX as u64;
/// The loop passes of an element, apart from its expressions: the kernel's loop, and one to spare.
const PASSES_PER_ELEMENT: usize = 2;
/// The size of a carried value, which is a `Bits`.
pub(super) const CARRIED_BYTES: u64 = 8;

/// How a launch is split into dispatches, and where each slot lies in them.
pub(super) struct LinePlan {
    /// The placement of each slot, or `None` for a carry and for a slot with no elements.
    pub(super) placements: Vec<Option<Placement>>,
    /// The tiles, one for each dispatch. The last operand of their space is the index along the
    /// line, whose offset says where a piece starts.
    pub(super) tiling: Tiling,
    pub(super) invocations_per_line: usize,
    /// The time of one element of the space.
    pub(super) time: u32,
    /// For a kernel over a grid, how each of its batches is split.
    pub(super) grid: Option<GridPlan>,
}

/// Where a slot lies in the plan's space.
pub(super) struct Placement {
    /// The positions of the slot's operands in the space.
    operands: Range<usize>,
    /// The axes of the slot's index, fastest first. It is `None` if the slot is cut into pieces, as
    /// those axes are then the space's.
    own_axes: Option<Vec<Axis>>,
    is_flat: bool,
}

impl LinePlan {
    /// Plans the launch of `kernel` on `frame`, which must have at least one line.
    pub(super) fn new(kernel: &Kernel, frame: &Frame<'_>, device: &Capabilities) -> Result<Self> {
        let (launch, piece_extents) = (frame.launch, frame.piece_extents()?);
        let mut slots = SlotOperands::default();
        let mut placements = Vec::new();
        for view in &frame.views {
            let view = view.as_ref().filter(|view| !view.shape.contains(&0));
            placements.push(view.map(|view| slots.place(view, launch, device)).transpose()?);
        }
        let index = Operand::indices(Layout::dense(&piece_extents)?);
        let space = slots.space(&frame.lines, &index.layout);

        let invocations_per_line = launch.invocations_of_a_line(kernel);
        let max_invocations =
            MAX_COUNT.min(u64::from(device.max_groups()) * u64::from(kernel.group_size()));
        let what = "a number of invocations for one line";
        Error::check_limit(what, invocations_per_line.into(), max_invocations)?;

        // A grid's own plan keeps its work within bounds.
        let is_per_element = index.layout.len() > 1 || launch.grid_of.is_some();
        let time = frame.time(kernel, is_per_element, Float64Slowness::of(device));
        let grid = launch
            .grid_of
            .map(|slot| GridPlan::new(kernel, frame, slot, time, device))
            .transpose()?;
        let reaches = slots.operands.iter().copied().zip(slots.beyond).chain([(&index, 0)]);
        let mut tiling = Tiling::whole(space, true).fit(reaches, time, device)?;
        if let Some(max_length) = launch.longest_piece(kernel) {
            while tiling.tile.counts().1 > max_length && tiling.halve_largest(|reduced| reduced) {}
        }
        let mut max_lines =
            grid.as_ref().map_or(max_invocations / invocations_per_line, |grid| grid.max_batches);
        if tiling.splits_reduction() {
            max_lines = max_lines.min(launch.lines_with_room_to_carry(device)?);
        }
        while tiling.tile.counts().0 as u64 > max_lines && tiling.halve_largest(|reduced| !reduced)
        {
        }
        Ok(Self {
            placements,
            tiling,
            invocations_per_line: invocations_per_line as usize,
            time,
            grid,
        })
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
        if !self.is_flat {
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
struct SlotOperands<'a> {
    operands: Vec<&'a Operand>,
    /// How each operand moves from line to line. A flat one does not.
    across: Vec<Layout>,
    /// How each operand moves along a line that is cut into pieces.
    along: Vec<Layout>,
    /// How many elements each operand reaches along a line that is not cut, which the space does
    /// not show.
    beyond: Vec<usize>,
}

impl<'a> SlotOperands<'a> {
    /// Adds the operands of one slot, and returns where they lie.
    fn place(
        &mut self,
        view: &View<'a>,
        launch: &Launch,
        device: &Capabilities,
    ) -> Result<Placement> {
        let (first, axes, is_cut) = (self.operands.len(), launch.axes, launch.cuts(view));
        let index = Layout::dense(&view.indexed_shape(axes))?;
        let own_axes = (!is_cut).then(|| match view.slot.content {
            Content::Input(_, Loads::Rows) | Content::Rows(_) => {
                with_rows_merged(separate_axes(view, axes))
            }
            _ if launch.grid_of.is_some() => separate_axes(view, axes),
            _ => row_major_axes(&view.layouts, &index),
        });
        if !is_cut {
            let what = "the length of a line that is not cut";
            Error::check_limit(what, index.len() as u128, MAX_COUNT)?;
        }
        for (position, (operand, layout)) in view.operands.iter().zip(&view.layouts).enumerate() {
            let beyond: usize = own_axes.iter().flatten().map(|axis| axis.reach(position)).sum();
            let what =
                "the span in elements of a flat operand, of a grid, or of a line that is not cut,";
            Error::check_limit(what, beyond as u128 + 1, room(operand, device))?;
            let fixed = Layout::single().starting_at(layout.offset());
            let moving_if = |moves: bool| if moves { layout.clone() } else { fixed.clone() };
            self.operands.push(operand);
            self.across.push(moving_if(!view.slot.is_flat));
            self.along.push(moving_if(is_cut));
            self.beyond.push(beyond);
        }
        Ok(Placement { operands: first..self.operands.len(), own_axes, is_flat: view.slot.is_flat })
    }

    /// The space of all the operands, and then of the `index` along a line. Lines are numbered in
    /// the memory order of the first array, so that neighbouring invocations read neighbouring
    /// elements where they can.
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

/// The axes of a view's lines, fastest first. None is merged or left out, since a slot of rows or of a grid has
/// to tell them apart.
fn separate_axes(view: &View<'_>, axes: AxisSet) -> Vec<Axis> {
    let one = |axis: usize| {
        let extent = view.shape[axis];
        let stride = |layout: &Layout| if extent == 1 { 0 } else { layout.strides()[axis] };
        Axis { extent, reduced: true, strides: view.layouts.iter().map(stride).collect() }
    };
    (0..view.shape.len()).rev().filter(|&axis| axes.contains(axis)).map(one).collect()
}

/// The `axes` of a slot of rows, with those after the columns merged where every operand allows, which spares a kernel its divisions.
fn with_rows_merged(mut axes: Vec<Axis>) -> Vec<Axis> {
    let mut rows = axes.split_off(axes.len().min(1));
    rows.dedup_by(|slow, fast| fast.absorb(slow));
    axes.extend(rows);
    axes
}

impl Frame<'_> {
    /// The shape of a line of the slots that are cut into pieces, which must agree on it.
    fn piece_extents(&self) -> Result<Shape> {
        let mut cut = self.views.iter().flatten().filter(|view| self.launch.cuts(view));
        let Some(first) = cut.next() else { return Ok(Shape::from_elem(1, self.lines.len())) };
        let extents = first.indexed_shape(self.launch.axes);
        if let Some(other) = cut.find(|view| view.indexed_shape(self.launch.axes) != extents) {
            Error::check_shape("an operand that is cut into pieces", &first.shape, &other.shape)?;
        }
        // Inputs may be broadcast along different axes, to more elements than any of them has.
        let shape: Shape =
            extents.iter().zip(&self.lines).map(|(along, across)| along * across).collect();
        check_shape(&shape)?;
        Ok(extents)
    }

    /// The time of one element of the plan's space. With `is_per_element`, that is an element of a line. Otherwise it is
    /// a whole line, which is taken to be as long as the longest slot's.
    fn time(&self, kernel: &Kernel, is_per_element: bool, slowness: Float64Slowness) -> u32 {
        let epilogues =
            self.launch.slots.iter().filter_map(|slot| Some(&slot.epilogue.as_ref()?.0));
        let expressions =
            self.launch.inputs.iter().chain(epilogues).map(|input| input.program.time(slowness));
        let own = slowness.time_of((kernel.cost, 0), kernel.needs_float64());
        let per_element = expressions.fold(own, u32::saturating_add);
        let lined = self.views.iter().flatten().filter(|view| !view.slot.is_flat);
        let longest = lined.map(|view| self.launch.axes.count(&view.shape)).max().unwrap_or(0);
        let elements = if is_per_element { 1 } else { longest.max(1) };
        per_element.saturating_mul(elements.try_into().unwrap_or(u32::MAX))
    }
}

impl Launch {
    fn invocations_of_a_line(&self, kernel: &Kernel) -> u64 {
        match self.crew {
            Crew::Invocations(invocations) => u64::from(invocations),
            Crew::Workgroups(workgroups) => u64::from(workgroups) * u64::from(kernel.group_size()),
        }
    }

    /// The most elements of a piece, if lines may be cut: what the launch asks for, within the drivers' limit on loop passes.
    pub(crate) fn longest_piece(&self, kernel: &Kernel) -> Option<usize> {
        let passes = self.inputs.iter().map(|input| input.program.cost().1 as usize);
        let per_invocation = (LOOP_BUDGET / (PASSES_PER_ELEMENT + passes.sum::<usize>())).max(1);
        Some(
            self.max_piece?
                .min(per_invocation.saturating_mul(self.invocations_of_a_line(kernel) as usize)),
        )
    }

    /// Whether the lines of the slot with this `view` may be cut into pieces.
    fn cuts(&self, view: &View<'_>) -> bool {
        let is_streamed = matches!(
            view.slot.content,
            Content::Input(_, Loads::Elements | Loads::Quads) | Content::Output(_, Store::Put)
        );
        self.max_piece.is_some()
            && is_streamed
            && !view.slot.is_flat
            && self.axes.count(&view.shape) > 1
    }

    /// The most lines whose carries fit in scratch.
    fn lines_with_room_to_carry(&self, device: &Capabilities) -> Result<u64> {
        let room = scratch_room(MAX_SCRATCH, device);
        let mut lines = u64::MAX;
        for slot in &self.slots {
            if let Content::Carry(values @ 1..) = slot.content {
                let bytes = u64::from(values) * CARRIED_BYTES;
                Error::check_limit("a line's carry in bytes", bytes.into(), room)?;
                lines = lines.min(room / bytes);
            }
        }
        Ok(lines)
    }
}
