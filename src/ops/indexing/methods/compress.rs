//! Keeping what a mask selects, as methods of both [`Array`] and [`Expr`].

use crate::array::{Array, Context, Expr, Request};
use crate::error::Result;
use crate::ops::indexing::{Counted, as_count};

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
            Counted::of(&compressing(x.context()?, &x, axis, mask.into()), axis)
        }

        /// [`Self::compress`] into `output`, which has this shape and dtype, and `count`, an i64 or a u32 with one element.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn compress_into(&self, axis: isize, mask: impl Into<Expr>, output: &Array, count: &Array) -> Result<()> {
            compressing(output.context(), &self.into(), axis, mask.into()).run_all_into(&[output, &as_count(count)?])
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

fn compressing<'a>(context: &'a Context, x: &Expr, axis: isize, mask: Expr) -> Request<'a> {
    context.request("vkarray::compress").operand(x).operand(mask).axis(axis)
}
