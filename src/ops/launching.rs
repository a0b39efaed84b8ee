//! Helpers for the families that launch linked kernels over lines, and cut their work into pieces.

use super::common::span;
use crate::Result;
use crate::extend::{Call, Class, Kernel, Operand, Validator};
use std::ops::Range;

/// Cuts `0..total` into ranges of length `each`. The last may be shorter.
pub(super) fn ranges(total: usize, each: usize) -> impl Iterator<Item = Range<usize>> {
    (0..total).step_by(each).map(move |start| start..total.min(start + each))
}

/// The columns of `matrix` that hold the entries in `range`, where each entry takes `width` columns.
pub(super) fn columns(matrix: &Operand, range: &Range<usize>, width: usize) -> Result<Operand> {
    matrix.slice(1, span(range.start * width..range.end * width))
}

/// The number of elements in one line of the first input, along the call's axes.
pub(super) fn line_length(call: &Call<'_>) -> usize {
    call.options().axes.count(call.input().shape())
}

/// The usual class of a call, whose time also depends on a `third` size.
pub(super) fn class_with(call: &Call<'_>, third: usize) -> Option<Class> {
    Some(Class::of(call)?.sized(call.geometry().outputs, call.geometry().reduced, third))
}

impl Validator<'_> {
    /// The device has what `kernel` needs. A kernel that could not be made passes, so that recording reports why.
    pub(super) fn can_launch(self, kernel: Result<Kernel>) -> Self {
        kernel.map_or(self, |kernel| self.can_run(kernel.needs()))
    }
}
