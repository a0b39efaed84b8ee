//! Joining and padding, as methods of [`Context`], [`Array`] and [`Expr`].

use crate::array::{Array, Context, Expr, Request};
use crate::error::Result;
use crate::ops::indexing::Padding;
use crate::ops::indexing::pad::{AFTER, BEFORE, MODE, VALUE};

macro_rules! joins {
    ($($(#[$doc:meta])* $name:ident $into:ident;)*) => {
        /// Joins of any number of arrays or expressions. The result's dtype is the one that they promote to.
        impl Context {$(
            $(#[$doc])*
            ///
            /// # Errors
            /// There is no part, their shapes or dtypes do not join, or as for [`Expr::eval`].
            pub fn $name(&self, axis: isize, parts: impl IntoIterator<Item = impl Into<Expr>>) -> Result<Array> {
                joining(self, concat!("vkarray::", stringify!($name)), axis, parts).run()
            }

            #[doc = concat!("[`Self::", stringify!($name), "`] into `output`, which has exactly the result's shape and dtype.")]
            ///
            /// # Errors
            /// Also if the output differs or cannot be written.
            pub fn $into(&self, axis: isize, parts: impl IntoIterator<Item = impl Into<Expr>>, output: &Array) -> Result<()> {
                joining(self, concat!("vkarray::", stringify!($name)), axis, parts).run_into(output)
            }
        )*}

        on_both! {{$(
            #[doc = concat!("[`Context::", stringify!($name), "`] of these elements and then `others`.")]
            ///
            /// # Errors
            /// As for that.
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

on_both! {{
    /// With `before` and `after` more elements at the ends of `axis`.
    ///
    /// ```
    /// # use vkarray::{Context, Padding};
    /// let x = Context::new()?.array(&[1, 2, 3], [3])?;
    /// assert_eq!(x.pad(0, [1, 0], 9)?.to_vec::<i32>()?, [9, 1, 2, 3]);
    /// assert_eq!(x.pad(0, [2, 1], Padding::Reflect)?.to_vec::<i32>()?, [3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// A constant does not fit the dtype, an empty axis is to be repeated, or as for [`Expr::eval`].
    pub fn pad(&self, axis: isize, [before, after]: [usize; 2], padding: impl Into<Padding>) -> Result<Array> {
        let x = Expr::from(self);
        padded(x.context()?, &x, axis, [before, after], padding.into()).run()
    }

    /// [`Self::pad`] into `output`, which has exactly the result's shape and dtype.
    ///
    /// # Errors
    /// Also if the output differs or cannot be written.
    pub fn pad_into(&self, axis: isize, lengths: [usize; 2], padding: impl Into<Padding>, output: &Array) -> Result<()> {
        padded(output.context(), &self.into(), axis, lengths, padding.into()).run_into(output)
    }
}}

fn joining<'a>(
    context: &'a Context,
    name: &'a str,
    axis: isize,
    parts: impl IntoIterator<Item = impl Into<Expr>>,
) -> Request<'a> {
    parts.into_iter().fold(context.request(name), Request::operand).axis(axis)
}

fn padded<'a>(
    context: &'a Context,
    x: &Expr,
    axis: isize,
    [before, after]: [usize; 2],
    padding: Padding,
) -> Request<'a> {
    let request = context.request("vkarray::pad").operand(x).axis(axis).with(&MODE, padding.word());
    let request = request.with(&BEFORE, before).with(&AFTER, after);
    if let Padding::Constant(value) = padding { request.with(&VALUE, value) } else { request }
}
