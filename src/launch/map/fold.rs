//! Reads several rows of a matrix as one, when a short or ragged row is broadcast down it. Its quads
//! are then full and aligned, at the price of a few copies of that row.

use super::Mapping;
use crate::error::Result;
use crate::launch::{Commands, Input, Launcher, Operand, Storage};
use crate::layout::{Axis, Layout, Space};
use smallvec::smallvec;

/// A row shorter than this is folded even if it is a whole number of quads.
const SHORT_ROW: usize = 512;
/// A folded row has at least this many columns, so that few invocations are left without any.
const MIN_COLUMNS: usize = 2048;
/// With fewer folded rows than this, making the copies would take too much of the time.
const MIN_ROWS: usize = 32;

/// How many rows to take as one, or `None` if folding would not pay. Each operand must be either a
/// gapless matrix or a stored row that is broadcast.
pub(super) fn rows_to_fold(space: &Space, input: &Input) -> Option<usize> {
    let [columns, lines] = &space.axes[..] else { return None };
    let is_stored = |at: usize| {
        input.operands.get(at).is_some_and(|own| matches!(own.storage, Storage::Buffer(_)))
    };
    let fits = |at| space.is_gapless(at) || (lines.strides[at] == 0 && is_stored(at));
    // Four rows of any length are a whole number of quads.
    let rows = MIN_COLUMNS.div_ceil(columns.extent).next_multiple_of(4);
    let is_awkward = columns.extent < SHORT_ROW || !columns.extent.is_multiple_of(4);
    (is_awkward && lines.extent / rows >= MIN_ROWS && (0..space.offsets.len()).all(fits))
        .then_some(rows)
}

impl Mapping<'_> {
    /// Maps `space` with each run of `rows` rows as one, and then maps the rows that are left over.
    pub(super) fn record_folded(
        self,
        launcher: &Launcher,
        mut space: Space,
        rows: usize,
        commands: &mut Commands,
    ) -> Result<()> {
        let (mut folded, mut repeated) = (space.fold_rows(rows), self.input.clone());
        let columns = space.axes[0].extent;
        for (at, row) in
            self.input.operands.iter().enumerate().filter(|&(at, _)| !space.is_gapless(at))
        {
            // The row that is broadcast is copied `rows` times, end to end, to be as long as a folded row.
            let (layout, dtype) = (Layout::dense(&[rows, columns])?, row.dtype);
            let scratch = launcher.scratch((layout.len() * dtype.size()) as u64)?;
            let copies = [Operand { layout, dtype, ..scratch }];
            let axis =
                |extent, from, to| Axis { extent, reduced: false, strides: smallvec![from, to] };
            let axes =
                [axis(columns, space.axes[0].strides[at], 1), axis(rows, 0, columns as isize)];
            let copying = Space { axes: axes.into(), offsets: smallvec![folded.offsets[at], 0] };
            let input = &row.clone().into();
            Mapping { input, outputs: &copies, ..self }.record(launcher, copying, commands)?;
            [repeated.operands[at]] = copies;
            (folded.offsets[at], folded.axes[0].strides[at]) = (0, 1);
        }
        Mapping { input: &repeated, ..self }.record(launcher, folded, commands)?;
        if space.axes[1].extent > 0 { self.record(launcher, space, commands) } else { Ok(()) }
    }
}
