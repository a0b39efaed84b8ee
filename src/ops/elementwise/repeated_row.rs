//! Finds the operand of an elementwise call that is one row, broadcast down the others.

use crate::extend::{Call, Operand};

/// An operand that moves along the last axes, which have `columns` elements, and repeats along the axes before them, which have `lines`.
#[derive(Clone, Copy)]
pub(super) struct RepeatedRow {
    pub(super) columns: usize,
    pub(super) lines: usize,
    /// Whether every operand that is neither such a row nor a scalar is row-major, as is the output.
    pub(super) others_are_dense: bool,
}

impl RepeatedRow {
    pub(super) fn of(call: &Call<'_>) -> Option<Self> {
        let shape = call.output().shape();
        let row = call.operands().iter().find_map(|operand| extents(operand, shape))?;
        let is_exempt = |other: &Operand| other.is_scalar() || extents(other, shape) == Some(row);
        let (columns, lines) = row;
        let others_are_dense = call.validate().contiguous_except(is_exempt).holds();
        Some(Self { columns, lines, others_are_dense })
    }
}

/// The columns and the lines, if `operand` has both when it is broadcast to `shape`.
fn extents(operand: &Operand, shape: &[usize]) -> Option<(usize, usize)> {
    let own = operand.shape().iter().zip(operand.layout().strides()).rev();
    let moves = own.map(|(&extent, &stride)| extent > 1 && stride != 0);
    let axes = shape.iter().rev().zip(moves.chain(std::iter::repeat(false)));
    let (mut columns, mut lines) = (1, 1);
    for (&extent, moves) in axes.filter(|&(&extent, _)| extent > 1) {
        match moves {
            true if lines > 1 => break,
            true => columns *= extent,
            false => lines *= extent,
        }
    }
    (columns > 1 && lines > 1).then_some((columns, lines))
}
