//! Putting values at indices, as methods of both [`Array`] and [`Expr`].

use crate::array::{Array, Context, Expr, Request};
use crate::error::Result;
use crate::kinds::DROP_OUT_OF_RANGE;
use crate::launch::Indexing::{self, Elements, Slices};
use crate::ops::indexing::Scatter;
use crate::ops::indexing::scatter::COMBINE;

on_both! {
    /// Scatters. Indices are as for [`Self::take`], and one that is out of range writes nothing. It is
    /// [reported](crate::Error::IndexOutOfRange) by a later read, unless the call [drops](crate::Combine::drop_out_of_range) such
    /// values. The values broadcast to the shape that the indices would take, and have the elements' dtype, or are a number.
    {
        /// These elements, with each slice of `values` combined at its index along `axis`.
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
        ///
        /// # Errors
        /// The indices are not a vector of integers, the values do not go with them, or
        /// as for [`Expr::eval`].
        pub fn scatter(&self, axis: isize, indices: impl Into<Expr>, values: impl Into<Expr>, combine: impl Into<Scatter>) -> Result<Array> {
            Expr::from(self).scattered(Slices, axis, [indices.into(), values.into()], combine)
        }

        /// [`Self::scatter`] into `output`, which has exactly this shape and dtype.
        ///
        /// # Errors
        /// Also if the output differs or cannot be written.
        pub fn scatter_into(&self, axis: isize, indices: impl Into<Expr>, values: impl Into<Expr>, combine: impl Into<Scatter>, output: &Array) -> Result<()> {
            request(output.context(), Slices, axis, [self.into(), indices.into(), values.into()], combine).run_into(output)
        }

        /// These elements, with each value combined at its index on its own line along `axis`.
        ///
        /// ```
        /// # use vkarray::{Combine, Context, DType};
        /// let gpu = Context::new()?;
        /// let labels = gpu.array(&[2, 0], [2, 1])?;
        /// let one_hot = gpu.zeros([2, 3], DType::U8)?.scatter_along_axis(1, &labels, 1, Combine::Replace)?;
        /// assert_eq!(one_hot.to_vec::<u8>()?, [0, 0, 1, 1, 0, 0]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`Self::scatter`], but the indices have this shape on every other axis, or extent 1.
        pub fn scatter_along_axis(&self, axis: isize, indices: impl Into<Expr>, values: impl Into<Expr>, combine: impl Into<Scatter>) -> Result<Array> {
            Expr::from(self).scattered(Elements, axis, [indices.into(), values.into()], combine)
        }

        /// [`Self::scatter_along_axis`] into `output`, which has exactly this shape and dtype.
        ///
        /// # Errors
        /// Also if the output differs or cannot be written.
        pub fn scatter_along_axis_into(&self, axis: isize, indices: impl Into<Expr>, values: impl Into<Expr>, combine: impl Into<Scatter>, output: &Array) -> Result<()> {
            request(output.context(), Elements, axis, [self.into(), indices.into(), values.into()], combine).run_into(output)
        }
    }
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
}

impl Expr {
    pub(crate) fn scattered(
        &self,
        indexing: Indexing,
        axis: isize,
        [indices, values]: [Self; 2],
        combine: impl Into<Scatter>,
    ) -> Result<Array> {
        request(self.context()?, indexing, axis, [self.clone(), indices, values], combine).run()
    }
}

fn request(
    context: &Context,
    indexing: Indexing,
    axis: isize,
    operands: [Expr; 3],
    combine: impl Into<Scatter>,
) -> Request<'_> {
    let Scatter { combine, drops_out_of_range } = combine.into();
    let name = if indexing == Slices { "vkarray::scatter" } else { "vkarray::scatter_along_axis" };
    operands
        .into_iter()
        .fold(context.request(name), Request::operand)
        .axis(axis)
        .with(&COMBINE, combine)
        .with(&DROP_OUT_OF_RANGE, drops_out_of_range)
}
