//! The methods that take, scatter, compress, join and pad elements, and those that view windows.

use super::first::COUNT;
use super::pad::{AFTER, BEFORE};
use super::scatter::COMBINE;
use super::{Combine, Counted, as_count};
use crate::dispatch::Reporting;
use crate::extend::Indexing;
use crate::graph::{Node, Take, View};
use crate::kinds::DROP_OUT_OF_RANGE;
use crate::launch::Outside;
use crate::layout::Padding;
use crate::layout::resolve_axis;
use crate::{Array, Context, Expr, Request, Result, Scalar};

on_both! {
    /// Taking by index. Indices are of any integer dtype, and a negative one counts from the end. One that is
    /// out of range reads nothing, and is [reported](crate::Error::IndexOutOfRange) by a later read, unless a
    /// [`select`](Self::select) or a reduction's mask leaves its element out. That element is NaN, or 0 if it is no float.
    {
        /// The slices at `indices` along `axis`, whose place the indices' axes take. It fuses, as a function does.
        ///
        /// ```
        /// let gpu = vkarray::Context::new()?;
        /// let (x, at) = (gpu.array(&[10, 20, 30], [3])?, gpu.array(&[2, -3, 7], [3])?);
        /// assert_eq!(x.take(0, at.slice(0, ..2)?).to_vec::<i32>()?, [30, 10]);
        /// assert!(matches!(x.take(0, &at).to_vec::<i32>(), Err(vkarray::Error::IndexOutOfRange { .. })));
        /// assert_eq!(x.take_or(0, &at, -1).sum(..)?.item::<i64>()?, 39);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        pub fn take(&self, axis: isize, indices: impl Into<Expr>) -> Expr {
            Expr::from(self).taken(Indexing::Slices, axis, &indices.into(), None)
        }

        /// [`Self::take`], with `fill` and no error where an index is out of range.
        pub fn take_or(&self, axis: isize, indices: impl Into<Expr>, fill: impl Into<Scalar>) -> Expr {
            Expr::from(self).taken(Indexing::Slices, axis, &indices.into(), Some(fill.into()))
        }

        /// For each index, the element there on its own line along `axis`. The other axes broadcast.
        ///
        /// ```
        /// # use vkarray::{Context, Reduce};
        /// let x = Context::new()?.array(&[1, 9, 8, 2], [2, 2])?;
        /// let best = x.argmax(Reduce::over(1).keepdims())?;
        /// assert_eq!(x.take_along_axis(1, &best).eval()?.to_vec::<i32>()?, [9, 8]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        pub fn take_along_axis(&self, axis: isize, indices: impl Into<Expr>) -> Expr {
            Expr::from(self).taken(Indexing::Elements, axis, &indices.into(), None)
        }

        /// [`Self::take_along_axis`], with `fill` and no error where an index is out of range.
        pub fn take_along_axis_or(&self, axis: isize, indices: impl Into<Expr>, fill: impl Into<Scalar>) -> Expr {
            Expr::from(self).taken(Indexing::Elements, axis, &indices.into(), Some(fill.into()))
        }
    }
}

impl Expr {
    pub(crate) fn taken(
        &self,
        indexing: Indexing,
        axis: isize,
        indices: &Self,
        fill: Option<Scalar>,
    ) -> Self {
        let is_reported = fill.is_none() && !Reporting::is_off();
        let outside = if is_reported { Outside::Reported } else { Outside::Filled(fill) };
        Self::derived([self.as_source(), indices.clone()], |nodes| {
            let axis = resolve_axis(axis, nodes[0].shape.len())?;
            Node::take(Take { indexing, axis, outside }, nodes)
        })
    }

    pub(crate) fn scattered(
        &self,
        indexing: Indexing,
        axis: isize,
        operands: [Self; 2],
        combine: impl Into<Scatter>,
    ) -> Result<Array> {
        let name = format!("vkarray::{}", indexing.scatter_name());
        let request = self.context()?.request(&name).operand(self).axis(axis);
        scattering(request, operands, combine.into()).run()
    }

    /// [`Array::windows`] of its elements, each of which is computed again for every window that has it.
    pub fn windows(&self, axis: isize, size: usize, step: usize) -> Self {
        self.view(View::Windows { axis, size, step })
    }
}

operation_methods! {
    /// A copy with each slice of `values` combined at its index along `axis`.
    ///
    /// The indices are a vector of integers, read as for [`Self::take`]. One that is out of range
    /// writes nothing, and is [reported](crate::Error::IndexOutOfRange) by a later read, unless the
    /// call [drops](crate::Combine::drop_out_of_range) such values. The values broadcast to the
    /// shape that the indices would take, and have the elements' dtype, or are a number.
    ///
    /// ```
    /// # use vkarray::{Combine, Context};
    /// let gpu = Context::new()?;
    /// let (x, at) = (gpu.array(&[10, 20, 30], [3])?, gpu.array(&[2, 0, 2], [3])?);
    /// let values = gpu.array(&[1, 2, 3], [3])?;
    /// assert_eq!(x.scatter(0, &at, &values, Combine::Replace)?.to_vec::<i32>()?, [2, 20, 3]);
    /// assert_eq!(x.scatter(0, &at, 1, Combine::Add)?.to_vec::<i32>()?, [11, 20, 32]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn scatter, scatter_into(
        axis: isize, indices: impl Into<Expr>, values: impl Into<Expr>, combine: impl Into<Scatter>
    ) |request| scattering(request.axis(axis), [indices.into(), values.into()], combine.into());

    /// A copy with each value combined at its index on its own line along `axis`. The rules are as
    /// for [`Self::scatter`], but on every other axis the indices have this array's extent, or 1.
    ///
    /// ```
    /// # use vkarray::{Combine, Context, DType};
    /// let gpu = Context::new()?;
    /// let labels = gpu.array(&[2, 0], [2, 1])?;
    /// let one_hot = gpu.zeros([2, 3], DType::U8)?.scatter_along_axis(1, &labels, 1, Combine::Replace)?;
    /// assert_eq!(one_hot.to_vec::<u8>()?, [0, 0, 1, 1, 0, 0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn scatter_along_axis, scatter_along_axis_into(
        axis: isize, indices: impl Into<Expr>, values: impl Into<Expr>, combine: impl Into<Scatter>
    ) |request| scattering(request.axis(axis), [indices.into(), values.into()], combine.into());

    /// A copy with `lengths` more elements before and after `axis`. A constant must fit the dtype,
    /// and an empty axis can only be padded with a constant.
    ///
    /// ```
    /// # use vkarray::{Context, Padding};
    /// let x = Context::new()?.array(&[1, 2, 3], [3])?;
    /// assert_eq!(x.pad(0, [1, 0], 9)?.to_vec::<i32>()?, [9, 1, 2, 3]);
    /// assert_eq!(x.pad(0, [2, 1], Padding::Reflect)?.to_vec::<i32>()?, [3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn pad, pad_into(axis: isize, lengths: [usize; 2], padding: impl Into<Padding>)
        |request| request.axis(axis).with(&BEFORE, lengths[0]).with(&AFTER, lengths[1]).padding(padding.into());
}

impl Array {
    /// Replaces the elements by those of [`Self::scatter`].
    ///
    /// # Errors
    /// As for [`Self::scatter_into`].
    pub fn scatter_in_place(
        &self,
        axis: isize,
        indices: impl Into<Expr>,
        values: impl Into<Expr>,
        combine: impl Into<Scatter>,
    ) -> Result<()> {
        Expr::current(self).scatter_into(axis, indices, values, combine, self)
    }

    /// Replaces the elements by those of [`Self::scatter_along_axis`].
    ///
    /// # Errors
    /// As for [`Self::scatter_along_axis_into`].
    pub fn scatter_along_axis_in_place(
        &self,
        axis: isize,
        indices: impl Into<Expr>,
        values: impl Into<Expr>,
        combine: impl Into<Scatter>,
    ) -> Result<()> {
        Expr::current(self).scatter_along_axis_into(axis, indices, values, combine, self)
    }

    /// A view of every `step`-th run of `size` elements along `axis`. The runs lie along that axis, and their
    /// elements along a new last one, so pooling and convolving are reductions. It cannot be written.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1.0f32, 3.0, 8.0, 2.0], [4])?;
    /// assert_eq!(x.windows(0, 2, 1)?.mean(-1)?.to_vec::<f32>()?, [2.0, 5.5, 5.0]);
    /// assert_eq!(x.square().windows(0, 2, 2).max(-1)?.to_vec::<f32>()?, [9.0, 64.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// There is no such axis, the size or the step is 0, the size is more than the axis has, or the rank
    /// would be too high.
    pub fn windows(&self, axis: isize, size: usize, step: usize) -> Result<Self> {
        Ok(Self { writable: false, ..self.view(View::Windows { axis, size, step })? })
    }
}

impl Array {
    /// [`Self::scatter_in_place`] of only the first indices: as many as `count`, an integer on the device, says when the call runs. The time follows the count.
    ///
    /// ```
    /// # use vkarray::{Combine, Context};
    /// let gpu = Context::new()?;
    /// let (x, at, alive) = (gpu.array(&[10, 20], [2])?, gpu.array(&[1, 1, 99], [3])?, gpu.array(&[2], [])?);
    /// x.scatter_first_in_place(&alive, 0, &at, 1, Combine::Add)?;
    /// assert_eq!(x.to_vec::<i32>()?, [10, 22]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// The count is not one integer, or as for [`Self::scatter_in_place`].
    pub fn scatter_first_in_place(
        &self,
        count: impl Into<Expr>,
        axis: isize,
        indices: impl Into<Expr>,
        values: impl Into<Expr>,
        combine: impl Into<Scatter>,
    ) -> Result<()> {
        let request = self
            .context()
            .request("vkarray::scatter")
            .operand(Expr::current(self))
            .axis(axis)
            .input(COUNT, count);
        scattering(request, [indices.into(), values.into()], combine.into()).run_into(self)
    }
}

on_both! {
    /// Keeping elements among only the first indices: as many as `first`, an integer on the device, says when the call runs. The time follows that count. So
    /// in the outputs, a place from there on is zero or is left as it was.
    {
        /// [`Self::compress_into`] of the first indices of `axis`.
        ///
        /// ```
        /// # use vkarray::{Context, DType};
        /// let gpu = Context::new()?;
        /// let (lives, alive) = (gpu.array(&[0, 7, 5, 9], [4])?, gpu.array(&[3i64], [])?);
        /// let (kept, left) = (gpu.zeros([4], DType::I32)?, gpu.zeros([], DType::I64)?);
        /// lives.compress_first_into(&alive, 0, lives.greater(0), &kept, &left)?;
        /// assert_eq!((kept.to_vec::<i32>()?, left.item::<i64>()?), (vec![7, 5, 0, 0], 2));
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// `first` is not one integer, or as for [`Self::compress_into`].
        pub fn compress_first_into(&self, first: impl Into<Expr>, axis: isize, mask: impl Into<Expr>, output: &Array, count: &Array) -> Result<()> {
            let request = output.context().request("vkarray::compress").operand(self).operand(mask).input(COUNT, apart(first.into())?);
            request.axis(axis).run_all_into(&[output, &as_count(count)?])
        }

        /// [`Self::nonzero_into`] of the first indices of the first axis.
        ///
        /// # Errors
        /// `first` is not one integer, or as for [`Self::nonzero_into`].
        pub fn nonzero_first_into(&self, first: impl Into<Expr>, positions: &Array, count: &Array) -> Result<()> {
            let request = positions.context().request("vkarray::nonzero").operand(self).input(COUNT, apart(first.into())?);
            request.run_all_into(&[positions, &as_count(count)?])
        }
    }
}

/// A copy of `count`. If a call wrote its own count, it would compute all of its outputs elsewhere, and copy them whole.
fn apart(count: Expr) -> Result<Expr> {
    if count.as_number().is_some() { Ok(count) } else { count.eval().map(Expr::from) }
}

fn scattering(request: Request<'_>, [indices, values]: [Expr; 2], how: Scatter) -> Request<'_> {
    let request = request.operand(indices).operand(values).with(&COMBINE, how.combine);
    request.with(&DROP_OUT_OF_RANGE, how.drops_out_of_range)
}

/// How a [scatter](crate::Array::scatter) combines its values, and whether it may drop some. A [`Combine`] converts
/// to one that [reports](crate::Error::IndexOutOfRange) an index out of range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Scatter {
    combine: Combine,
    drops_out_of_range: bool,
}

impl Combine {
    /// Drops a value whose index is out of range, and reports nothing.
    ///
    /// ```
    /// # use vkarray::{Combine, Context};
    /// let gpu = Context::new()?;
    /// let (x, at) = (gpu.array(&[10, 20, 30], [3])?, gpu.array(&[0, 3], [2])?);
    /// assert_eq!(x.scatter(0, &at, 1, Combine::Add.drop_out_of_range())?.to_vec::<i32>()?, [11, 20, 30]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn drop_out_of_range(self) -> Scatter {
        Scatter { combine: self, drops_out_of_range: true }
    }
}

impl From<Combine> for Scatter {
    fn from(combine: Combine) -> Self {
        Self { combine, drops_out_of_range: false }
    }
}

on_both! {
    /// Compaction. A result has room for every element and is zero past its count. Nothing waits for the device.
    {
        /// The slices along `axis` at which the vector `mask` is not zero, in their order.
        ///
        /// ```
        /// let x = vkarray::Context::new()?.array(&[3, -1, 4, -5], [4])?;
        /// let kept = x.compress(0, x.greater(0))?;
        /// assert_eq!(kept.values().to_vec::<i32>()?, [3, 4, 0, 0]);
        /// assert_eq!(kept.cut()?.to_vec::<i32>()?, [3, 4]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// The mask is not as long as the axis, or as for [`Expr::eval`].
        pub fn compress(&self, axis: isize, mask: impl Into<Expr>) -> Result<Counted> {
            let x = Expr::from(self);
            Counted::of(&x.context()?.request("vkarray::compress").operand(&x).operand(mask).axis(axis), axis)
        }

        /// [`Self::compress`] into `output`, which has this shape and dtype, and `count`, an i64 or a u32 with one element.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn compress_into(&self, axis: isize, mask: impl Into<Expr>, output: &Array, count: &Array) -> Result<()> {
            let request = output.context().request("vkarray::compress").operand(self).operand(mask);
            request.axis(axis).run_all_into(&[output, &as_count(count)?])
        }

        /// The row-major positions of the elements that are not zero, in their order, as i64.
        ///
        /// ```
        /// let x = vkarray::Context::new()?.array(&[3, -1, 4, -5], [2, 2])?;
        /// assert_eq!(x.less(0).nonzero()?.cut()?.to_vec::<i64>()?, [1, 3]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`Expr::eval`].
        pub fn nonzero(&self) -> Result<Counted> {
            let x = Expr::from(self);
            Counted::of(&x.context()?.request("vkarray::nonzero").operand(&x), 0)
        }

        /// [`Self::nonzero`] into the vector `positions`, which has as many elements as this, and `count`, which
        /// has one. Both are i64, or both u32.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn nonzero_into(&self, positions: &Array, count: &Array) -> Result<()> {
            positions.context().request("vkarray::nonzero").operand(self).run_all_into(&[positions, &as_count(count)?])
        }
    }
}

macro_rules! joins {
    ($($(#[$doc:meta])* $name:ident $into:ident;)*) => {
        /// Joins of any number of arrays or expressions. The result's dtype is the one that they promote to.
        impl Context {$(
            $(#[$doc])*
            ///
            /// # Errors
            /// There is no part, their shapes or dtypes do not join, or as for [`Expr::eval`].
            pub fn $name(&self, axis: isize, parts: impl IntoIterator<Item = impl Into<Expr>>) -> Result<Array> {
                let request = self.request(concat!("vkarray::", stringify!($name)));
                self.with_shared_stored(parts)?.into_iter().fold(request, Request::operand).axis(axis).run()
            }

            #[doc = concat!("[`Self::", stringify!($name), "`] into `output`, which has exactly the result's shape and dtype.")]
            ///
            /// # Errors
            /// Also if the output differs or cannot be written.
            pub fn $into(&self, axis: isize, parts: impl IntoIterator<Item = impl Into<Expr>>, output: &Array) -> Result<()> {
                let request = self.request(concat!("vkarray::", stringify!($name)));
                self.with_shared_stored(parts)?.into_iter().fold(request, Request::operand).axis(axis).run_into(output)
            }
        )*}

        on_both! {{$(
            #[doc = concat!("[`Context::", stringify!($name), "`] of these elements and then `others`.")]
            ///
            /// # Errors
            /// As for [`Context::concat`].
            pub fn $name(&self, axis: isize, others: impl IntoIterator<Item = impl Into<Expr>>) -> Result<Array> {
                let first = Expr::from(self);
                first.context()?.$name(axis, [first.clone()].into_iter().chain(others.into_iter().map(Into::into)))
            }
        )*}}
    };
}

joins! {
    /// `parts` one after another along `axis`. They agree on every other axis.
    ///
    /// ```
    /// let gpu = vkarray::Context::new()?;
    /// let (a, b) = (gpu.array(&[1, 2], [2])?, gpu.array(&[3], [1])?);
    /// assert_eq!(gpu.concat(0, [&a, &b, &a])?.to_vec::<i32>()?, [1, 2, 3, 1, 2]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    concat concat_into;
    /// `parts`, which have one shape, along a new axis that is `axis` of the result.
    ///
    /// ```
    /// let gpu = vkarray::Context::new()?;
    /// let x = gpu.array(&[1, 2], [2])?;
    /// assert_eq!(gpu.stack(-1, [&x + 10, -&x])?.to_vec::<i32>()?, [11, -1, 12, -2]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    stack stack_into;
}
