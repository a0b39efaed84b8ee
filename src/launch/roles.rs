//! Which axes of a call a skeleton walks as its outer axes, its line axes and its columns.

use crate::layout::{Axis, Space, count};

/// The axes of a space, as a skeleton sees them: [outer axes] × [line axes] × columns. Each list has its
/// fastest axis first. `glsl/include/vkarray/internal/place.glsl` is the other side.
#[derive(Clone, Copy)]
pub(super) struct Roles<'a> {
    pub(super) space: &'a Space,
    /// The axes whose coordinates change once for each task.
    pub(super) outer: &'a [Axis],
    /// The axes whose coordinates change inside a task's loop.
    pub(super) lines: &'a [Axis],
    /// The axis along which quads lie. Without one, there is a single column.
    pub(super) column: Option<&'a Axis>,
}

impl<'a> Roles<'a> {
    /// The first of the `inner` axes has the columns, and the others are the line axes.
    pub(super) fn new(space: &'a Space, outer: &'a [Axis], inner: &'a [Axis]) -> Self {
        Self { space, outer, lines: inner.get(1..).unwrap_or_default(), column: inner.first() }
    }

    /// The roles for a walk along: the columns are reduced, so a quad is four elements of one output.
    pub(super) fn along(space: &'a Space) -> Self {
        Self::new(space, space.parts().0, space.parts().1)
    }

    /// The roles for a walk across: the columns are kept, so a quad has an element of each of four outputs.
    pub(super) fn across(space: &'a Space) -> Self {
        let (kept, reduced) = space.parts();
        Self {
            space,
            outer: kept.get(1..).unwrap_or_default(),
            lines: reduced,
            column: kept.first(),
        }
    }

    /// The roles for a dispatch that visits each output of `space`, and none of their elements.
    pub(super) fn outputs(space: &'a Space) -> Self {
        Self::new(space, space.parts().0, &[])
    }

    pub(super) fn columns(&self) -> usize {
        self.column.map_or(1, |axis| axis.extent)
    }

    /// The quads of one line. The last may be ragged.
    pub(super) fn quads(&self) -> usize {
        self.columns().div_ceil(4)
    }

    /// The quads of all the lines at one place on the outer axes.
    pub(super) fn quads_of_all_lines(&self) -> usize {
        count(self.lines) * self.quads()
    }

    /// The number of an operand's elements, without those that broadcasting repeats.
    pub(super) fn distinct(&self, operand: usize) -> usize {
        let moving = self.space.axes.iter().filter(|axis| axis.strides[operand] != 0);
        moving.map(|axis| axis.extent).product()
    }

    pub(super) fn column_stride(&self, operand: usize) -> isize {
        self.column.map_or(0, |axis| axis.strides[operand])
    }

    /// Whether the operand at this position moves along any of `axes`.
    pub(super) fn moves(&self, axes: &[Axis], operand: usize) -> bool {
        axes.iter().any(|axis| axis.strides[operand] != 0)
    }

    /// Whether each quad of an operand, which starts at `offset` in its binding, is contiguous and aligned.
    pub(super) fn is_vector(&self, operand: usize, offset: usize) -> bool {
        let is_aligned = keep_alignment(self.outer, operand) && keep_alignment(self.lines, operand);
        self.column_stride(operand) == 1 && offset.is_multiple_of(4) && is_aligned
    }

    /// The number of lines, if an operand interleaves 2 to 4 of them, as x, y and z lie in an array of points.
    /// A quad of columns is then that many aligned quads of memory.
    pub(super) fn interleaved_lines(&self, operand: usize, offset: usize) -> Option<u8> {
        let [Axis { extent: lines @ 2..=4, strides, .. }] = self.lines else { return None };
        let fill = strides[operand] == 1 && self.column_stride(operand) == *lines as isize;
        (fill && offset.is_multiple_of(4) && keep_alignment(self.outer, operand))
            .then_some(*lines as u8)
    }
}

/// Whether every step along `axes` moves an operand by a whole number of quads.
fn keep_alignment(axes: &[Axis], operand: usize) -> bool {
    axes.iter().all(|axis| axis.extent == 1 || axis.strides[operand] % 4 == 0)
}
