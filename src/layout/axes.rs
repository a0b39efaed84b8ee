//! Axes as callers name them, and as a checked set.

use crate::error::{Error, Result};
use smallvec::SmallVec;
use std::ops::RangeFull;

/// The axes of a reduction: `0`, `-1` (the last), `[0, 2]`, or `..` for all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Axes(Option<SmallVec<[isize; 4]>>);

impl Axes {
    /// The last `count` axes.
    pub(crate) fn last(count: usize) -> Self {
        Self(Some((-(count as isize)..0).collect()))
    }

    /// Whether the axes are listed in rising order, in an array of this `rank`.
    pub(crate) fn is_rising(&self, rank: usize) -> bool {
        self.0.iter().flatten().map(|&axis| resolve_axis(axis, rank).ok()).is_sorted()
    }

    /// Checks the axes against an array's rank.
    ///
    /// # Errors
    /// An axis is out of range or repeated, or the rank is too high.
    pub fn resolve(&self, rank: usize) -> Result<AxisSet> {
        if rank > super::MAX_RANK {
            return Err(Error::RankTooHigh { rank });
        }
        let Some(list) = &self.0 else { return Ok(AxisSet::all(rank)) };
        list.iter().try_fold(AxisSet::default(), |set, &axis| {
            let axis = resolve_axis(axis, rank)?;
            if set.contains(axis) {
                return Err(Error::RepeatedAxis { axis });
            }
            Ok(AxisSet(set.0 | 1 << axis))
        })
    }
}

impl std::fmt::Display for Axes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            None => f.write_str("all"),
            Some(list) => write!(f, "{list:?}"),
        }
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self(None)
    }
}

impl From<isize> for Axes {
    fn from(axis: isize) -> Self {
        [axis].into()
    }
}

impl From<&[isize]> for Axes {
    fn from(axes: &[isize]) -> Self {
        Self(Some(axes.into()))
    }
}

impl<const N: usize> From<[isize; N]> for Axes {
    fn from(axes: [isize; N]) -> Self {
        axes.as_slice().into()
    }
}

impl From<Vec<isize>> for Axes {
    fn from(axes: Vec<isize>) -> Self {
        axes.as_slice().into()
    }
}

/// Distinct axes of an array, counted from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AxisSet(u8);

impl AxisSet {
    /// The lowest axis, or 0 if there is none.
    pub(crate) fn first(self) -> usize {
        self.iter().next().unwrap_or(0)
    }

    /// The axes as a caller would list them.
    pub(crate) fn listed(self) -> Vec<isize> {
        self.iter().map(|axis| axis as isize).collect()
    }

    /// The axes in `range`.
    pub(crate) fn within(range: std::ops::Range<usize>) -> Self {
        Self(Self::all(range.end).0 & !Self::all(range.start).0)
    }

    pub(crate) fn all(rank: usize) -> Self {
        Self(((1u32 << rank) - 1) as u8)
    }

    /// The set in which bit `i` of `bits` stands for axis `i`.
    pub(crate) fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    pub(crate) fn bits(self) -> u8 {
        self.0
    }

    /// Whether `axis` is in the set.
    pub fn contains(self, axis: usize) -> bool {
        axis < super::MAX_RANK && self.0 >> axis & 1 == 1
    }

    /// The axes, in rising order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..super::MAX_RANK).filter(move |&axis| self.contains(axis))
    }

    /// `shape` with these axes dropped, or of extent 1 if `keepdims`.
    pub fn reduce(self, shape: &[usize], keepdims: bool) -> Vec<usize> {
        self.reduced_extents(shape, keepdims).collect()
    }

    /// The extents of [`Self::reduce`], with nothing allocated.
    pub(crate) fn reduced_extents(
        self,
        shape: &[usize],
        keepdims: bool,
    ) -> impl Iterator<Item = usize> + '_ {
        let reduced = move |(axis, &extent)| match self.contains(axis) {
            true => keepdims.then_some(1),
            false => Some(extent),
        };
        shape.iter().enumerate().filter_map(reduced)
    }

    /// The shape of one line along these axes: `shape` with an extent of 1 on every other axis.
    pub(crate) fn line_shape(self, shape: &[usize]) -> super::Shape {
        (0..shape.len()).map(|axis| if self.contains(axis) { shape[axis] } else { 1 }).collect()
    }

    /// The row-major indices of the elements of `shape`, in lines along these axes. The lines, and
    /// the elements of each, come in row-major order. It is for references on the host.
    ///
    /// ```
    /// let columns = vkarray::Axes::from(0).resolve(2)?.lines(&[2, 3]);
    /// assert_eq!(columns, [[0, 3], [1, 4], [2, 5]]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn lines(self, shape: &[usize]) -> Vec<Vec<usize>> {
        let offsets = |along: bool| {
            let mut offsets = vec![0];
            for axis in (0..shape.len()).filter(|&axis| self.contains(axis) == along) {
                let stride: usize = shape[axis + 1..].iter().product();
                let spread = |offset| (0..shape[axis]).map(move |index| offset + index * stride);
                offsets = offsets.into_iter().flat_map(spread).collect();
            }
            offsets
        };
        let line = offsets(true);
        offsets(false).into_iter().map(|start| line.iter().map(|at| start + at).collect()).collect()
    }

    /// The number of elements that these axes of `shape` span.
    pub fn count(self, shape: &[usize]) -> usize {
        self.iter().filter_map(|axis| shape.get(axis)).product()
    }
}

/// The position of `axis` among `rank` axes. A negative axis counts from the end.
pub(crate) fn resolve_axis(axis: isize, rank: usize) -> Result<usize> {
    let from_start = if axis < 0 { axis + rank as isize } else { axis };
    let inside = usize::try_from(from_start).ok().filter(|&axis| axis < rank);
    inside.ok_or(Error::AxisOutOfRange { axis, rank })
}
