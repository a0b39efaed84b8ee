//! The bytes of a view, in a few numbers that tell two fields of one buffer apart.

use super::Layout;
use std::ops::Range;

/// Evenly spaced runs of bytes in a buffer. The region of a view holds all of the view's bytes, and
/// may hold others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Region {
    start: u64,
    end: u64,
    /// The length of each run.
    run: u64,
    /// The distance from the start of one run to that of the next, or 0 if there is only one.
    period: u64,
}

impl Region {
    /// The region of one run.
    pub(crate) fn solid(Range { start, end }: Range<u64>) -> Self {
        Self { start, end, run: end - start, period: 0 }
    }

    /// The region of `layout`, for elements of `size` bytes. Of the ways to split the axes into
    /// those within a run and those between runs, it takes the one that leaves the widest gaps.
    pub(crate) fn of(layout: &Layout, size: usize) -> Self {
        let (span, size) = (layout.span(), size as u64);
        let mut best = Self::solid(span.start as u64 * size..span.end as u64 * size);
        if layout.is_contiguous() {
            return best;
        }
        let axes = layout.axes_by_stride();
        let (mut run, mut least_share) = (size, 1.0);
        for (position, &(stride, extent)) in axes.iter().enumerate().filter(|(_, axis)| axis.0 > 0)
        {
            let period =
                size * axes[position..].iter().fold(0, |period, axis| gcd(period, axis.0 as u64));
            let share = run as f64 / period as f64;
            if share < least_share {
                (best.run, best.period, least_share) = (run, period, share);
            }
            run += size * (stride * (extent - 1)) as u64;
        }
        best
    }

    /// This region, moved on by `bytes`.
    pub(crate) fn moved(self, bytes: u64) -> Self {
        Self { start: self.start + bytes, end: self.end + bytes, ..self }
    }

    /// Whether the regions may share a byte. False is certain, and true is not.
    pub(crate) fn may_overlap(self, other: Self) -> bool {
        if self.start.max(other.start) >= self.end.min(other.end) {
            return false;
        }
        // Modulo this common period, each region is a single run, so it is enough to compare two
        // runs.
        let period = gcd(self.period, other.period);
        if period == 0 {
            return true;
        }
        let distance = (other.start % period + period - self.start % period) % period;
        distance < self.run || distance + other.run > period
    }

    /// Whether every byte of `other` is known to be in this region. True is certain, and false is
    /// not.
    pub(crate) fn covers(self, other: Self) -> bool {
        self == other || (self.period == 0 && self.start <= other.start && other.end <= self.end)
    }

    /// The distance from the region's first byte to its end, gaps included.
    pub(crate) fn span(self) -> u64 {
        self.end - self.start
    }

    /// A region of one run that covers this one and `other`.
    pub(crate) fn joined(self, other: Self) -> Self {
        Self::solid(self.start.min(other.start)..self.end.max(other.end))
    }
}

pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Slice;
    use std::collections::HashSet;

    #[test]
    fn views_that_share_a_byte_always_overlap_and_most_others_do_not() {
        let mut rng = fastrand::Rng::with_seed(4);
        let mut view = || {
            let size = [1, 2, 4][rng.usize(..3)];
            let mut layout = Layout::dense(&[5, 4, 24 / size]).unwrap();
            for axis in 0..3 {
                let (start, step) = (rng.isize(0..4), [1, 1, 2, -3][rng.usize(..4)]);
                let slice = Slice::from(start..start + rng.isize(0..6)).step(step);
                layout = layout.slice(axis, slice).unwrap();
            }
            let bytes = layout.places().flat_map(|place| place * size..(place + 1) * size);
            (Region::of(&layout, size), bytes.collect::<HashSet<_>>())
        };
        let (mut disjoint, mut told_apart) = (0, 0);
        for _ in 0..20_000 {
            let ((a, a_bytes), (b, b_bytes)) = (view(), view());
            assert!(a.may_overlap(b) || a_bytes.is_disjoint(&b_bytes), "{a:?} and {b:?}");
            assert_eq!(a.may_overlap(b), b.may_overlap(a));
            disjoint += u32::from(a_bytes.is_disjoint(&b_bytes));
            told_apart += u32::from(!a.may_overlap(b));
        }
        assert!(disjoint < 19_000 && 10 * told_apart > 8 * disjoint, "{told_apart} of {disjoint}");
    }
}
