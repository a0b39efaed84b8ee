//! Reads several rows of a matrix as one, when a short or ragged row is broadcast down it. Its quads
//! are then full and aligned, at the price of a few copies of that row.

use crate::error::Result;
use crate::launch::{Commands, Input, Launcher, Operand, Storage, Walk};
use crate::layout::{Axis, Layout, Space};

/// A shorter row than this is folded even if it is a whole number of quads.
const SHORT_ROW: usize = 512;
/// A folded row has at least this many columns, so that few invocations are left without any.
const MIN_COLUMNS: usize = 2048;
/// With fewer folded rows than this, making the copies would take too much of the time.
const MIN_ROWS: usize = 32;

/// How many rows to take as one, if each operand is either a gapless matrix or a repeated row.
pub(super) fn rows_to_fold(space: &Space, input: &Input) -> Option<usize> {
    let [columns, lines] = &space.axes[..] else { return None };
    let is_stored = |at: usize| {
        input.operands.get(at).is_some_and(|own| matches!(own.storage, Storage::Buffer(_)))
    };
    let fits = |at| is_gapless(space, at) || (lines.strides[at] == 0 && is_stored(at));
    // Four rows of any length are a whole number of quads.
    let rows = MIN_COLUMNS.div_ceil(columns.extent).next_multiple_of(4);
    let is_awkward = columns.extent < SHORT_ROW || !columns.extent.is_multiple_of(4);
    (is_awkward && lines.extent / rows >= MIN_ROWS && (0..space.offsets.len()).all(fits))
        .then_some(rows)
}

fn is_gapless(space: &Space, operand: usize) -> bool {
    let (columns, lines) = (&space.axes[0], &space.axes[1]);
    columns.strides[operand].checked_mul(columns.extent as isize) == Some(lines.strides[operand])
}

impl Launcher {
    /// Maps `space` with `rows` rows as one, and then the rows that are left over.
    pub(super) fn map_folded(
        &self,
        (input, output): (&Input, &Operand),
        (mut space, rows): (Space, usize),
        walk: Walk,
        commands: &mut Commands,
    ) -> Result<()> {
        let (mut folded, mut repeated) = (space.clone(), input.clone());
        let (columns, lines) = (space.axes[0].extent, space.axes[1].extent);
        (folded.axes[0].extent, folded.axes[1].extent) = (columns * rows, lines / rows);
        folded.axes[1].strides.iter_mut().for_each(|stride| *stride *= rows as isize);
        for (at, row) in
            input.operands.iter().enumerate().filter(|&(at, _)| !is_gapless(&space, at))
        {
            let (layout, dtype) = (Layout::dense(&[rows, columns])?, row.dtype);
            let scratch = self.scratch((layout.len() * dtype.size()) as u64)?;
            let copies = Operand { layout, dtype, ..scratch };
            let axis = |extent, strides: [isize; 2]| Axis {
                extent,
                reduced: false,
                strides: strides.into_iter().collect(),
            };
            let axes =
                [axis(columns, [space.axes[0].strides[at], 1]), axis(rows, [0, columns as isize])];
            let copying = Space {
                axes: axes.into_iter().collect(),
                offsets: [space.offsets[at], 0].into_iter().collect(),
            };
            self.map_space((&row.clone().into(), &copies), copying, walk, commands)?;
            (repeated.operands[at], folded.offsets[at], folded.axes[0].strides[at]) =
                (copies, 0, 1);
        }
        self.map_space((&repeated, output), folded, walk, commands)?;
        if lines % rows > 0 {
            space.skip(1, lines / rows * rows);
            self.map_space((input, output), space, walk, commands)?;
        }
        Ok(())
    }
}
