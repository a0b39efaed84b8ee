//! Shapes, strides and views. Nothing here touches a device.

#[cfg(test)]
pub(crate) mod arbitrary;
mod axes;
mod composing;
mod padding;
mod region;
mod slice;
mod space;
mod views;

pub(crate) use axes::resolve_axis;
pub use axes::{Axes, AxisSet};
pub use padding::Padding;
pub(crate) use region::{Region, gcd};
pub use slice::Slice;
pub(crate) use space::{Axis, Space, count};

use crate::error::{Error, Result};
use crate::short_sort::sort_short;
use smallvec::SmallVec;
use std::ops::Range;

/// From this stride on, neighbouring elements lie in different cache lines.
pub(crate) const FAR_APART: usize = 16;

/// The most axes that an array can have.
pub const MAX_RANK: usize = 8;

pub(crate) type Shape = SmallVec<[usize; 4]>;
pub(crate) type Strides = SmallVec<[isize; 4]>;

/// Where an array's elements lie in its buffer. Strides and the offset count elements.
///
/// An array's layout never reaches outside its buffer.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Shape,
    strides: Strides,
    offset: usize,
}

/// Written out, because a derived clone would copy the vectors an element at a time, and even a
/// small call clones a dozen layouts.
impl Clone for Layout {
    fn clone(&self) -> Self {
        let (shape, strides) = (Shape::from_slice(&self.shape), Strides::from_slice(&self.strides));
        Self { shape, strides, offset: self.offset }
    }
}

impl Layout {
    /// The number of elements, without those that broadcasting repeats.
    pub(crate) fn distinct(&self) -> usize {
        let axes = self.shape().iter().zip(self.strides());
        axes.filter(|&(_, &stride)| stride != 0).map(|(extent, _)| extent).product()
    }

    /// The row-major layout of `shape`, with no gaps.
    pub(crate) fn dense(shape: &[usize]) -> Result<Self> {
        check_shape(shape)?;
        let mut strides = Strides::from_elem(0, shape.len());
        let mut step = 1;
        for (stride, &extent) in strides.iter_mut().zip(shape).rev() {
            *stride = step;
            step *= extent.max(1) as isize;
        }
        Ok(Self { shape: Shape::from_slice(shape), strides, offset: 0 })
    }

    /// A layout with any strides and offset 0, and the range of places that it reaches from there.
    /// The caller then moves it to where that range is inside a buffer.
    pub(crate) fn strided(shape: &[usize], strides: &[isize]) -> Result<(Self, Range<i128>)> {
        let mut layout = Self::dense(shape)?;
        if strides.len() != shape.len() {
            let cause = format!("{} strides were given for {} axes", strides.len(), shape.len());
            return Err(Error::invalid("wrap", cause));
        }
        if layout.is_empty() {
            return Ok((layout, 0..0));
        }
        // The stride of an axis of one element leads nowhere, so it need not be in range.
        let moving =
            layout.strides.iter_mut().zip(strides).zip(shape).filter(|&(_, &extent)| extent > 1);
        moving.for_each(|((stride, &given), _)| *stride = given);
        let reach = layout.axes().fold(0..1, |range, (extent, stride)| {
            let reach = (extent as i128 - 1) * stride as i128;
            range.start + reach.min(0)..range.end + reach.max(0)
        });
        Ok((layout, reach))
    }

    /// Whether each axis steps over all that the faster axes reach. That proves that no two
    /// elements share a place, so the layout is safe to write.
    pub(crate) fn is_nested(&self) -> bool {
        let step = |reach, &(stride, extent): &(usize, usize)| {
            (stride > reach).then(|| reach + stride * (extent - 1))
        };
        self.axes_by_stride().iter().try_fold(0, step).is_some()
    }

    /// The size of the stride and the extent of each axis that has several elements, smallest stride first.
    fn axes_by_stride(&self) -> SmallVec<[(usize, usize); 4]> {
        let long = self.axes().filter(|&(extent, _)| extent > 1);
        let mut axes: SmallVec<_> =
            long.map(|(extent, stride)| (stride.unsigned_abs(), extent)).collect();
        sort_short(&mut axes, |&axis| axis);
        axes
    }

    /// The layout of one element, with rank 0.
    pub(crate) fn single() -> Self {
        Self { shape: Shape::new(), strides: Strides::new(), offset: 0 }
    }

    /// This layout at another offset. If it has a buffer, the caller must keep it inside that.
    pub(crate) fn starting_at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// The elements at index 0 of `axis`, which is not empty, and keeps an extent of 1.
    pub(crate) fn narrowed(mut self, axis: usize) -> Self {
        self.shape[axis] = 1;
        self
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance between neighbours on each axis.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The place of the element whose indices are all zero.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline(never)]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether the elements follow each other in row-major order, with no gaps.
    pub fn is_contiguous(&self) -> bool {
        let mut step = 1;
        self.is_empty()
            || self.axes().rev().all(|(extent, stride)| {
                let follows = extent == 1 || stride == step;
                step *= extent as isize;
                follows
            })
    }

    /// Whether there are axes, and one stored value stands for every element.
    pub fn is_virtual(&self) -> bool {
        self.rank() > 0 && self.strides.iter().all(|&stride| stride == 0)
    }

    /// Whether the layout is broadcast: an axis of several elements has stride 0.
    pub(crate) fn has_repeats(&self) -> bool {
        !self.is_empty() && self.axes().any(|(extent, stride)| extent > 1 && stride == 0)
    }

    /// The place of each element, in row-major order.
    pub(crate) fn places(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.len()).map(|index| self.place(index))
    }

    /// The place of the element at a row-major index.
    pub(crate) fn place(&self, mut index: usize) -> usize {
        self.axes().rfold(self.offset, |place, (extent, stride)| {
            let coordinate = index % extent;
            index /= extent;
            place.wrapping_add_signed(coordinate as isize * stride)
        })
    }

    /// The smallest range that holds every element.
    pub(crate) fn span(&self) -> Range<usize> {
        if self.is_empty() { 0..0 } else { span(self.offset, self.axes()) }
    }

    /// The stride along `axis` of a shape of `rank` axes that this layout is broadcast to.
    pub(crate) fn broadcast_stride(&self, axis: usize, rank: usize) -> isize {
        match (axis + self.rank()).checked_sub(rank) {
            Some(own) if self.shape[own] != 1 => self.strides[own],
            _ => 0,
        }
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + '_ {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }
}

/// The smallest range that holds `offset` and all that the (extent, stride) pairs reach from it.
pub(crate) fn span(offset: usize, axes: impl Iterator<Item = (usize, isize)>) -> Range<usize> {
    axes.fold(offset..offset + 1, |range, (extent, stride)| {
        let reach = extent.saturating_sub(1) * stride.unsigned_abs();
        if stride < 0 { range.start - reach..range.end } else { range.start..range.end + reach }
    })
}

/// Refuses a shape of too many axes, or one whose strides would overflow.
pub(crate) fn check_shape(shape: &[usize]) -> Result<()> {
    if shape.len() > MAX_RANK {
        return Err(Error::RankTooHigh { rank: shape.len() });
    }
    let size = shape
        .iter()
        .try_fold(1isize, |size, &extent| size.checked_mul(isize::try_from(extent.max(1)).ok()?));
    size.map(drop).ok_or_else(|| Error::SizeOverflow { shape: shape.to_vec() })
}

/// Refuses a shape `from` that does not broadcast to `to`.
pub(crate) fn check_broadcast(from: &[usize], to: &[usize]) -> Result<()> {
    if *broadcast("broadcast_to", from, to)? == *to {
        return Ok(());
    }
    Err(Error::Broadcast {
        operation: "broadcast_to".to_owned(),
        left: from.to_vec(),
        right: to.to_vec(),
    })
}

/// The shape that `left` and `right` both broadcast to, by NumPy's rules. An error names
/// `operation`.
pub(crate) fn broadcast(operation: &str, left: &[usize], right: &[usize]) -> Result<Shape> {
    let (long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let mut shape = Shape::from_slice(long);
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            let (left, right) = (left.to_vec(), right.to_vec());
            return Err(Error::Broadcast { operation: operation.to_owned(), left, right });
        }
    }
    check_shape(&shape)?;
    Ok(shape)
}
