//! The reductions, as methods of both [`Array`] and [`Expr`].

use crate::array::{Array, Expr, Reduce};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::stream::Partial;

macro_rules! statistics {
    ($($(#[$doc:meta])* $name:ident $into:ident;)*) => {
        statistics!(@on Array $($(#[$doc])* $name $into;)*);
        statistics!(@on Expr $($(#[$doc])* $name $into;)*);
    };
    (@on $type:ident $($(#[$doc:meta])* $name:ident $into:ident;)*) => {
        /// Reductions. Each takes axes (`0`, `-1`, `[0, 2]`, or `..` for all) or a [`Reduce`]. An
        /// expression is computed as it is reduced, and never stored.
        impl $type {
            $(
                $(#[$doc])*
                ///
                /// # Errors
                /// A bad axis or option, or as for [`Expr::eval`].
                pub fn $name(&self, reduce: impl Into<Reduce>) -> Result<Array> {
                    self.reduce(concat!("vkarray::", stringify!($name)), reduce)
                }

                #[doc = concat!("[`Self::", stringify!($name), "`] into `output`, which has exactly the result's shape and dtype. Positions and counts can also go into u32.")]
                ///
                /// # Errors
                /// Also if the output differs or cannot be written.
                pub fn $into(&self, reduce: impl Into<Reduce>, output: &Array) -> Result<()> {
                    reduce_into(concat!("vkarray::", stringify!($name)), self.into(), reduce.into(), output)
                }
            )*

            /// The reduction of this name, for one that has no method.
            ///
            /// # Errors
            /// The name is unknown, or as for [`Self::sum`].
            pub fn reduce(&self, operation: &str, reduce: impl Into<Reduce>) -> Result<Array> {
                let elements = Expr::from(self);
                elements.context()?.request(operation).operand(&elements).reduce(reduce).run()
            }

            /// Starts statistics that more chunks can be added to, with these elements as the first.
            ///
            /// # Errors
            /// As for [`Self::sum`].
            pub fn partial(&self, reduce: impl Into<Reduce>) -> Result<Partial> {
                Partial::new(&self.into(), &reduce.into())
            }

            /// The mean and the variance from one pass over the elements, as two views of one array.
            ///
            /// # Errors
            /// As for [`Self::var`]. That array has one more axis than the results, so they can have 7.
            pub fn mean_var(&self, reduce: impl Into<Reduce>) -> Result<(Array, Array)> {
                let both = self.reduce("vkarray::mean_var", reduce)?;
                Ok((both.index(-1, 0)?, both.index(-1, 1)?))
            }
        }
    };
}

fn reduce_into(operation: &str, elements: Expr, reduce: Reduce, output: &Array) -> Result<()> {
    let is_count =
        ["vkarray::argmin", "vkarray::argmax", "vkarray::count_nonzero"].contains(&operation);
    let is_narrowed = is_count && output.dtype() == DType::U32;
    if is_narrowed {
        let shape = elements.shape()?;
        let count = reduce.axes.resolve(shape.len())?.count(shape);
        Error::check_limit("a count for a u32", count as u128, u32::MAX.into())?;
    }
    let request = output.context().request(operation).operand(elements).reduce(reduce);
    // The algorithms of these operations have been promised an i64 output.
    if is_narrowed {
        // The position of nothing becomes the greatest u32, which is no index either.
        request.run()?.maximum(-1).cast(DType::U32).eval_into(output)
    } else {
        request.run_into(output)
    }
}

statistics! {
    /// The sum. That of integers or bools is an i64, or a u64 if they are unsigned.
    sum sum_into;
    /// The product. That of integers or bools is an i64, or a u64 if they are unsigned.
    prod prod_into;
    /// The mean. That of integers or bools is an f64, correctly rounded on every device.
    mean mean_into;
    /// The variance, divided by `n - 1` unless [`Reduce::ddof`] says otherwise.
    var var_into;
    /// The standard deviation: the root of [`Self::var`].
    std std_into;
    /// The logarithm of the sum of the exponentials, with no overflow. That of no elements is -∞.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1000.0f32, 1000.0], [2])?;
    /// assert!((x.logsumexp(0)?.item::<f32>()? - 1000.6931).abs() < 1e-4);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    logsumexp logsumexp_into;
    /// The least element, or NaN if there is one. That of no elements is an error.
    min min_into;
    /// The greatest element, or NaN if there is one. That of no elements is an error.
    max max_into;
    /// The row-major position, as i64, of the first NaN or else of the first least element. Where no
    /// element counts it is -2³¹, or -2⁶³ among 2³¹ elements or more, so that it is no valid index.
    argmin argmin_into;
    /// The row-major position, as i64, of the first NaN or else of the first greatest element. Where no
    /// element counts, it is no valid index, as for [`Self::argmin`].
    argmax argmax_into;
    /// Whether any element is non-zero.
    any any_into;
    /// Whether every element is non-zero.
    all all_into;
    /// The number of non-zero elements, as i64.
    count_nonzero count_nonzero_into;
}
