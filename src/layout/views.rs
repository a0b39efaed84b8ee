//! Views: layouts that show the elements of another in a different way, with nothing copied.

use super::axes::resolve_axis;
use super::{Axes, AxisSet, Layout, Slice, check_shape};
use crate::error::{Error, Result};
use smallvec::smallvec;

impl Layout {
    pub(crate) fn slice(&self, axis: isize, slice: Slice) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank())?;
        let resolved = slice.resolve(self.shape[axis]);
        let (first, count, step) = resolved.ok_or_else(|| Error::invalid("slice", "step 0"))?;
        let mut view = self.clone();
        view.offset = self.offset.wrapping_add_signed(first as isize * self.strides[axis]);
        view.shape[axis] = count;
        view.strides[axis] *= step;
        Ok(view)
    }

    pub(crate) fn index(&self, axis: isize, index: isize) -> Result<Self> {
        let extent = self.shape[resolve_axis(axis, self.rank())?];
        let outside =
            |_| Error::invalid("index", format!("{index} is outside an axis of {extent}"));
        let at = resolve_axis(index, extent).map_err(outside)? as isize;
        self.slice(axis, (at..at + 1).into())?.squeeze(axis)
    }

    pub(crate) fn transpose(&self) -> Self {
        let mut view = self.clone();
        view.shape.reverse();
        view.strides.reverse();
        view
    }

    pub(crate) fn permute(&self, order: &[isize]) -> Result<Self> {
        Axes::from(order).resolve(self.rank())?;
        if order.len() != self.rank() {
            let cause = format!("{order:?} does not name all {} axes", self.rank());
            return Err(Error::invalid("permute", cause));
        }
        let mut view = self.clone();
        for (to, &from) in order.iter().enumerate() {
            let from = resolve_axis(from, self.rank())?;
            (view.shape[to], view.strides[to]) = (self.shape[from], self.strides[from]);
        }
        Ok(view)
    }

    pub(crate) fn squeeze(&self, axis: isize) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank())?;
        let mut view = self.clone();
        view.strides.remove(axis);
        match view.shape.remove(axis) {
            1 => Ok(view),
            extent => Err(Error::invalid("squeeze", format!("axis {axis} has extent {extent}"))),
        }
    }

    pub(crate) fn unsqueeze(&self, axis: isize) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank() + 1)?;
        let view = self.with_axis(axis);
        check_shape(&view.shape)?;
        Ok(view)
    }

    pub(crate) fn windows(&self, axis: isize, size: usize, step: usize) -> Result<Self> {
        let at = resolve_axis(axis, self.rank())?;
        let extent = self.shape[at];
        if size == 0 || size > extent || step == 0 {
            let cause = format!(
                "it takes a size from 1 to the axis's {extent} and a step of 1 or more, and was given {size} and {step}"
            );
            return Err(Error::invalid("windows", cause));
        }
        let starts = Slice::from(..(extent - size + 1) as isize).step(step.min(extent) as isize);
        let mut view = self.slice(axis, starts)?;
        view.shape.push(size);
        view.strides.push(self.strides[at]);
        check_shape(&view.shape).map(|()| view)
    }

    /// The elements whose last two indices are equal.
    pub(crate) fn diagonal(&self) -> Result<Self> {
        let rows = resolve_axis(-2, self.rank())?;
        let mut view = self.clone();
        let (columns, stride) = (view.shape.remove(rows + 1), view.strides.remove(rows + 1));
        view.shape[rows] = view.shape[rows].min(columns);
        view.strides[rows] += stride;
        Ok(view)
    }

    /// Puts back, with extent 1, the axes that a reduction dropped.
    pub(crate) fn with_axes(&self, axes: AxisSet) -> Self {
        axes.iter().fold(self.clone(), |view, axis| view.with_axis(axis))
    }

    fn with_axis(&self, axis: usize) -> Self {
        let mut view = self.clone();
        view.shape.insert(axis, 1);
        view.strides.insert(axis, isize::from(!self.is_virtual()));
        view
    }

    pub(crate) fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        crate::layout::check_broadcast(&self.shape, shape)?;
        let strides = (0..shape.len()).map(|axis| self.broadcast_stride(axis, shape.len()));
        Ok(Self { shape: shape.into(), strides: strides.collect(), offset: self.offset })
    }

    /// If the layout is one element and is not virtual, that element with `rank` axes. The result
    /// broadcasts to any shape of that rank. Unlike the result of [`Self::broadcast_to`], it has no
    /// zero strides, and so is not taken for virtual.
    pub(crate) fn lone_element(&self, rank: usize) -> Option<Self> {
        (self.len() == 1 && !self.is_virtual()).then(|| Self {
            shape: smallvec![1; rank],
            strides: smallvec![1; rank],
            offset: self.offset,
        })
    }

    /// A view with `shape`, whose elements keep their row-major order. It is an error if no strides
    /// can express that.
    pub(crate) fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let mut view = Self { offset: self.offset, ..Self::dense(shape)? };
        let refuse = |why: &str| {
            Error::invalid("reshape", format!("from {:?} to {shape:?}: {why}", self.shape))
        };
        if view.len() != self.len() {
            return Err(refuse("the numbers of elements differ"));
        }
        if self.is_virtual() {
            view.strides.fill(0);
        }
        if self.is_virtual() || self.is_contiguous() {
            return Ok(view);
        }
        // `left` elements of an evenly spaced run are still to be shared out, `step` apart.
        let mut source = self.axes().rev().filter(|&(extent, _)| extent != 1);
        let (mut left, mut step) = (1, 1);
        for (stride, &extent) in view.strides.iter_mut().zip(shape).rev() {
            while left % extent != 0 {
                match source.next() {
                    Some(next) if left == 1 => (left, step) = next,
                    Some((more, stride)) if stride == step * left as isize => left *= more,
                    _ => return Err(refuse("no view can do that; call `contiguous` first")),
                }
            }
            *stride = step;
            left /= extent;
            step *= extent as isize;
        }
        Ok(view)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reshape_that_succeeds_keeps_the_order_of_the_elements() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut views, mut refusals) = (0, 0);
        for _ in 0..2000 {
            let shape: Vec<_> = (0..3).map(|_| rng.usize(1..7)).collect();
            let step = Slice::from(..).step([1, 2, -1, -3][rng.usize(..4)]);
            let mut layout = Layout::dense(&shape).unwrap().slice(rng.isize(0..3), step).unwrap();
            if rng.bool() {
                layout = layout.transpose();
            }
            let divisors: Vec<_> =
                (1..=layout.len()).filter(|&d| layout.len().is_multiple_of(d)).collect();
            let first = divisors[rng.usize(..divisors.len())];
            match layout.reshape(&[first, 1, layout.len() / first]) {
                Ok(view) => {
                    assert!(view.places().eq(layout.places()), "{layout:?} as {view:?}");
                    views += 1;
                }
                Err(_) => refusals += 1,
            }
            assert!(layout.places().all(|place| layout.span().contains(&place)));
            assert!(layout.span().end <= shape.iter().product());
        }
        assert!(views > 200 && refusals > 200);
    }

    #[test]
    fn slices_take_the_range_and_then_the_step() {
        let line = Layout::dense(&[6]).unwrap();
        let places = |slice| line.slice(0, slice).unwrap().places().collect::<Vec<_>>();
        assert_eq!(places(Slice::from(1..5).step(-2)), [4, 2]);
        assert_eq!(places((-2..).into()), [4, 5]);
        assert_eq!(places((3..99).into()), [3, 4, 5]);
        assert_eq!(places(Slice::from(..).step(isize::MIN)), [5]);
        assert_eq!(places((isize::MIN..0).into()), [0; 0]);
    }
}
