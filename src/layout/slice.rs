//! A run of indices along one axis.

use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

/// A range of indices with a step: `2..5`, `1..=2`, `-3..`, `Slice::of(..len)` or `Slice::from(..).step(-1)`.
///
/// Negative ends count from the end of the axis, and ends beyond the axis are cut back to it. As in
/// ndarray, the range is taken first; a negative step then walks it from its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    start: isize,
    end: isize,
    step: isize,
}

impl Slice {
    /// The slice for a range of `usize`, such as `..len`.
    pub fn of(range: impl RangeBounds<usize>) -> Self {
        let place = |index: usize, beyond: bool| {
            isize::try_from(index).unwrap_or(isize::MAX).saturating_add(beyond.into())
        };
        let start = match range.start_bound() {
            Bound::Included(&first) => place(first, false),
            Bound::Excluded(&before) => place(before, true),
            Bound::Unbounded => 0,
        };
        match range.end_bound() {
            Bound::Included(&last) => (start..place(last, true)).into(),
            Bound::Excluded(&end) => (start..place(end, false)).into(),
            Bound::Unbounded => (start..).into(),
        }
    }

    /// Takes every `step`-th index.
    #[must_use]
    pub fn step(self, step: isize) -> Self {
        Self { step, ..self }
    }

    /// The first index, the number of indices and the step, on an axis of `extent`. It is `None`
    /// for a step of zero.
    pub(super) fn resolve(self, extent: usize) -> Option<(usize, usize, isize)> {
        let place = |index: isize| match usize::try_from(index) {
            Ok(index) => index.min(extent),
            Err(_) => extent.saturating_sub(index.unsigned_abs()),
        };
        let (start, end) = (place(self.start), place(self.end));
        let stride = Some(self.step.unsigned_abs()).filter(|&stride| stride > 0)?;
        Some(match end.saturating_sub(start).div_ceil(stride) {
            0 => (0, 0, 1),
            count => {
                let first = if self.step < 0 { end - 1 } else { start };
                (first, count, if count == 1 { 1 } else { self.step })
            }
        })
    }
}

impl From<Range<isize>> for Slice {
    fn from(range: Range<isize>) -> Self {
        Self { start: range.start, end: range.end, step: 1 }
    }
}

impl From<RangeFrom<isize>> for Slice {
    fn from(range: RangeFrom<isize>) -> Self {
        (range.start..isize::MAX).into()
    }
}

impl From<RangeTo<isize>> for Slice {
    fn from(range: RangeTo<isize>) -> Self {
        (0..range.end).into()
    }
}

impl From<RangeFull> for Slice {
    fn from(_: RangeFull) -> Self {
        (0..).into()
    }
}

impl From<RangeInclusive<isize>> for Slice {
    fn from(range: RangeInclusive<isize>) -> Self {
        let (first, last) = range.into_inner();
        if last == -1 { (first..).into() } else { (first..last.saturating_add(1)).into() }
    }
}

impl From<RangeToInclusive<isize>> for Slice {
    fn from(range: RangeToInclusive<isize>) -> Self {
        (0..=range.end).into()
    }
}
