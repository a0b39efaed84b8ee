//! The methods that read neighbours.

use super::gaussian::SIGMA;
use super::resize::SHAPE;
use super::sample::SAMPLE;
use super::shift::{BY, SHIFT};
use super::{Interpolation, first_axes, resize, sample};
use crate::extend::Options;
use crate::graph::Node;
use crate::ops::common::resized;
use crate::{Context, DType, Expr, Padding, Value};

on_both! {
    /// Reading neighbours, as expressions. An image is [height, width, channels], so these work on the first axes. A source of over
    /// 32 steps is evaluated first, as each neighbour would compute it again.
    {
        /// The elements moved `by` a distance along each of the first axes: element i is `self[i - by]`. A constant must fit the dtype.
        ///
        /// ```
        /// # use vkarray::{Context, Padding};
        /// let x = Context::new()?.array(&[1, 2, 4], [3])?;
        /// assert_eq!(x.shift([1], Padding::Wrap).to_vec::<i32>()?, [4, 1, 2]);
        /// assert_eq!((x.shift([-1], Padding::Edge) - x.shift([1], 0)).to_vec::<i32>()?, [2, 3, 2]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        pub fn shift(&self, by: impl AsRef<[isize]>, padding: impl Into<Padding>) -> Expr {
            let by = Vec::from_iter(by.as_ref().iter().map(|&own| own as i64));
            Expr::derived([Expr::from(self).stored_if_long()], |nodes| {
                let axes = first_axes("shift", (by.len(), "distances"), nodes[0].shape.len())?;
                Node::formula(&SHIFT, padding.into().set_in(Options::over(axes).with(&BY, by)), nodes)
            })
        }

        /// The values at `coordinates`, whose last axis has an entry for each of the first one to three axes. Element i lies at coordinate i.
        /// The result has the coordinates' other axes, and then those that are left of this array.
        ///
        /// The padding applies to each neighbour, and one of weight 0 is left out. A NaN coordinate gives NaN, or for integers the constant or 0.
        /// Linear interpolation gives floats.
        ///
        /// ```
        /// # use vkarray::{Context, Interpolation, Padding};
        /// let gpu = Context::new()?;
        /// let (x, at) = (gpu.array(&[10, 20, 40], [3])?, gpu.array(&[0.5f32, 1.25, 9.0], [3, 1])?);
        /// assert_eq!(x.sample(&at, Interpolation::Linear, Padding::Edge).to_vec::<f32>()?, [15.0, 25.0, 40.0]);
        /// assert_eq!(x.sample(&at, Interpolation::Nearest, -1).to_vec::<i32>()?, [20, 20, -1]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        pub fn sample(&self, coordinates: impl Into<Expr>, method: Interpolation, padding: impl Into<Padding>) -> Expr {
            let options = padding.into().set_in(Options::default().with(&sample::METHOD, method));
            Expr::derived([Expr::from(self).stored_if_long(), coordinates.into()], |nodes| Node::formula(&SAMPLE, options, nodes))
        }
    }
}

operation_methods! {
    /// The correlation with `kernel`, along as many of the first axes as that has. The centre of k taps is tap k / 2. The dtype and
    /// the error are those of [`Self::matmul`].
    ///
    /// ```
    /// # use vkarray::{Context, Padding};
    /// let gpu = Context::new()?;
    /// let (x, slope) = (gpu.array(&[1.0f32, 2.0, 4.0], [3])?, gpu.array(&[-0.5f32, 0.0, 0.5], [3])?);
    /// assert_eq!(x.filter(&slope, Padding::Edge)?.to_vec::<f32>()?, [0.5, 1.5, 1.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn filter, filter_into(kernel: impl Into<Expr>, padding: impl Into<Padding>)
        |request| request.operand(kernel).padding(padding.into());

    /// A Gaussian blur, which reaches 4 `sigma` to each side. One number blurs the first two axes, or the only one. A list has a
    /// sigma for each of the first axes, and 0 leaves an axis as it is. The result is a float, and flat data stay exactly as they are.
    ///
    /// ```
    /// # use vkarray::{Context, Padding};
    /// let spike = Context::new()?.array(&[0u8, 0, 100, 0, 0], [5])?;
    /// assert_eq!(spike.gaussian(0.5, Padding::Edge)?.round().to_vec::<f32>()?, [0.0, 11.0, 79.0, 11.0, 0.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn gaussian, gaussian_into(sigma: impl Into<Value>, padding: impl Into<Padding>)
        |request| request.with(&SIGMA, sigma).padding(padding.into());

    /// A copy whose first axes have the extents of `shape`, with the centres of the pixels aligned. Shrinking does not alias, unless
    /// it takes the nearest. The other methods give floats.
    ///
    /// ```
    /// # use vkarray::{Context, Interpolation};
    /// let x = Context::new()?.array(&[8, 16], [2])?;
    /// assert_eq!(x.resize([4], Interpolation::Linear)?.to_vec::<f32>()?, [8.0, 10.0, 14.0, 16.0]);
    /// assert_eq!(x.resize([1], Interpolation::Area)?.to_vec::<f32>()?, [12.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn resize, resize_into(shape: impl AsRef<[usize]>, method: Interpolation)
        |request| request.with(&SHAPE, shape.as_ref().to_vec()).with(&resize::METHOD, method);
}

impl Context {
    /// The coordinates of each element of `shape`, along a new last axis, as [`sample`](crate::Array::sample) takes them. Nothing is stored.
    ///
    /// ```
    /// # use vkarray::{Context, DType};
    /// let places = Context::new()?.coordinates([2, 2], DType::F32);
    /// assert_eq!(places.to_vec::<f32>()?, [0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn coordinates(&self, shape: impl AsRef<[usize]>, dtype: DType) -> Expr {
        let (shape, rank) = (shape.as_ref(), shape.as_ref().len());
        let whole = if shape.iter().all(|&extent| i32::try_from(extent).is_ok()) {
            DType::I32
        } else {
            DType::U64
        };
        let along = |axis: usize, extent| {
            self.indices(&resized(&vec![1; rank + 1], axis, extent)).cast(whole)
        };
        let (entry, each) = (
            along(rank, rank),
            shape.iter().enumerate().map(|(axis, &extent)| (axis, along(axis, extent))),
        );
        let chosen =
            each.reduce(|(_, earlier), (axis, own)| (axis, entry.equal(axis).select(own, earlier)));
        chosen.map_or(entry, |(_, own)| own).cast(dtype)
    }
}
