//! Prints an array as ndarray does.

use super::Array;
use crate::error::Result;
use std::fmt::{self, Display, Formatter};

/// An array of fewer elements is printed whole.
const SHORT_ARRAY: usize = 500;
/// The most entries shown on each of the last two axes, and on the others.
const INNER_ENTRIES: usize = 11;
const OUTER_ENTRIES: usize = 6;

/// Waits for the device, and reads back only what it shows. `{:#}` shows every element, and a width
/// or a precision applies to each. Without a precision, a float below 1e-4 or from 1e16 on has an exponent.
/// If reading fails, the error is printed in place of the elements. An
/// [index out of range](crate::Error::IndexOutOfRange) is shown so too, and the next read still reports it.
impl Display for Array {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Err(error) = self.context.raw_device().peek_fault(self.operand.buffer()) {
            return write!(f, "<{error}>");
        }
        if self.is_empty() {
            return write!(f, "{}{}", "[".repeat(self.rank()), "]".repeat(self.rank()));
        }
        let whole = f.alternate() || self.len() < SHORT_ARRAY;
        block(self, 0, whole, f)
    }
}

/// Prints `view`, which lies inside `depth` brackets. Unless it is to be `whole`, long axes show only their ends.
fn block(view: &Array, depth: usize, whole: bool, f: &mut Formatter<'_>) -> fmt::Result {
    let Some(&extent) = view.shape().first() else { return elements(Ok(view.clone()), f) };
    let limit = if view.rank() <= 2 { INNER_ENTRIES } else { OUTER_ENTRIES };
    let (extent, edge) = (extent as isize, limit as isize / 2);
    let is_whole = whole || extent <= limit as isize;
    let runs = if is_whole { [0..extent, 0..0] } else { [0..edge, extent - edge..extent] };
    let separator = match view.rank() {
        1 => ", ".to_owned(),
        rank => format!(",{}{}", "\n".repeat(rank - 1), " ".repeat(depth + 1)),
    };

    f.write_str("[")?;
    for run in runs.into_iter().filter(|run| !run.is_empty()) {
        if run.start > 0 {
            write!(f, "{separator}...{separator}")?;
        }
        if view.rank() == 1 {
            elements(view.slice(0, run), f)?;
            continue;
        }
        for index in run.clone() {
            f.write_str(if index > run.start { &separator } else { "" })?;
            block(&view.index(0, index).map_err(|_| fmt::Error)?, depth + 1, whole, f)?;
        }
    }
    f.write_str("]")
}

fn elements(view: Result<Array>, f: &mut Formatter<'_>) -> fmt::Result {
    let (dtype, values) = match view.and_then(|view| Ok((view.dtype(), view.download_scalars()?))) {
        Ok(read) => read,
        Err(error) => return write!(f, "<{error}>"),
    };
    values.iter().enumerate().try_for_each(|(index, value)| {
        f.write_str(if index > 0 { ", " } else { "" })?;
        value.fmt_as(dtype, f)
    })
}
