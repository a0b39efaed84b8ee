//! Products and covariances, as methods of both [`Array`] and [`Expr`].

use crate::array::{Array, Context, Expr, Reduce, Request};
use crate::error::Result;
use crate::stream::PartialCovariance;

/// Makes a method and its `_into` form from each row: their names, the operation, and any second operand.
macro_rules! with_outputs {
    ($($(#[$doc:meta])* $name:ident $into:ident $operation:literal ($($other:ident)?);)*) => {
        on_both! {
            /// Products along axes. Each takes an axis or a [`Reduce`], whose dtype converts all operands.
            {
                $(
                    $(#[$doc])*
                    pub fn $name(&self, $($other: impl Into<Expr>,)? reduce: impl Into<Reduce>) -> Result<Array> {
                        let operands = [Expr::from(self) $(, $other.into())?];
                        request(operands[0].context()?, $operation, &operands, reduce.into()).run()
                    }

                    #[doc = concat!("[`Self::", stringify!($name), "`] into `output`, which has exactly the result's shape and dtype.")]
                    ///
                    /// # Errors
                    /// Also if the output differs or cannot be written.
                    pub fn $into(&self, $($other: impl Into<Expr>,)? reduce: impl Into<Reduce>, output: &Array) -> Result<()> {
                        request(output.context(), $operation, &[self.into() $(, $other.into())?], reduce.into()).run_into(output)
                    }
                )*
            }
        }
    };
}

with_outputs! {
    /// The sum of the products with `other`, which is broadcast with these elements. Its dtype is as for
    /// [`Self::matmul`].
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[3.0f32, 4.0, 1.0, 0.0], [2, 2])?;
    /// assert_eq!(x.dot(&x, -1)?.to_vec::<f32>()?, [25.0, 1.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// The shapes do not broadcast, a bad axis or option, or as for [`Expr::eval`].
    dot dot_into "vkarray::dot" (other);

    /// The covariance of each variable with each. The observations lie along the given axis, as do any mask and
    /// weights. `skip_nan` leaves out each observation that has a NaN. With no more than ddof, the result is NaN.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1.0f32, 9.0, 2.0, 7.0, 3.0, 5.0], [3, 2])?;
    /// assert_eq!(x.cov(0)?.to_vec::<f32>()?, [1.0, -2.0, -2.0, 4.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// The array is neither a vector nor a matrix, a bad axis or option, or as for [`Expr::eval`].
    cov cov_into "vkarray::cov" ();

    /// [`Self::cov`] of each variable with each of `other`. A vector is one variable, and adds no axis to the result.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1.0f32, 2.0, 3.0], [3])?;
    /// assert_eq!(x.cov_with(&x * 5, 0)?.item::<f32>()?, 5.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// Also if the numbers of observations differ.
    cov_with cov_with_into "vkarray::cov" (other);

    /// Pearson's correlation of each variable with each, with the options of [`Self::cov`]. It is NaN for a constant
    /// variable.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1.0f32, 9.0, 2.0, 7.0, 3.0, 5.0], [3, 2])?;
    /// assert_eq!(x.cor(0)?.to_vec::<f32>()?, [1.0, -1.0, -1.0, 1.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::cov`].
    cor cor_into "vkarray::cor" ();

    /// [`Self::cor`] of each variable with each of `other`.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1.0f32, 2.0, 3.0], [3])?;
    /// assert_eq!(x.cor_with(-&x, 0)?.item::<f32>()?, -1.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::cov_with`].
    cor_with cor_with_into "vkarray::cor" (other);
}

operation_methods! {
    /// The matrix product with `other`, at the context's level. A vector stands for a row on the left and for a
    /// column on the right. Axes before the last two are batches, and broadcast. Integers and bool are widened as
    /// by [`Self::sum`] before they are multiplied. It is an error if an operand has no axis, the inner sizes
    /// differ, or the batches do not broadcast.
    ///
    /// ```
    /// let a = vkarray::Context::new()?.array(&[1.0f32, 2.0, 3.0, 4.0], [2, 2])?;
    /// assert_eq!(a.matmul(a.transpose())?.to_vec::<f32>()?, [5.0, 11.0, 11.0, 25.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn matmul, matmul_into(other: impl Into<Expr>) |request| request.operand(other);
}

on_both! {
    /// Products with a wider result.
    {
        /// [`Self::matmul`] with a result of `dtype`. So factors of f16 can give an f32 that was never rounded to f16.
        ///
        /// ```
        /// # use vkarray::{Context, DType};
        /// let x = Context::new()?.array(&[300.0f32, 1.0], [2])?.cast(DType::F16).eval()?;
        /// assert_eq!(x.matmul_as(&x, DType::F32)?.item::<f32>()?, 90001.0);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`Self::matmul`].
        pub fn matmul_as(&self, other: impl Into<Expr>, dtype: crate::DType) -> Result<Array> {
            let x = Expr::from(self);
            x.context()?.request("vkarray::matmul").operand(&x).operand(other).dtype(dtype).run()
        }
    }
}

on_both! {
    /// Covariances of data that comes in chunks.
    {
        /// Starts a [covariance](Self::cov) that more observations can be added to, with these as the first.
        ///
        /// # Errors
        /// As for [`Self::cov`].
        pub fn partial_cov(&self, reduce: impl Into<Reduce>) -> Result<PartialCovariance> {
            PartialCovariance::new(&self.into(), &reduce.into())
        }
    }
}

/// Starts a call on `operands`, each converted to the dtype of `reduce` if that has one.
fn request<'a>(gpu: &'a Context, name: &'a str, operands: &[Expr], reduce: Reduce) -> Request<'a> {
    let dtype = reduce.dtype;
    let converted = |operand: &Expr| dtype.map_or(operand.clone(), |dtype| operand.cast(dtype));
    operands.iter().map(converted).fold(gpu.request(name).reduce(reduce), Request::operand)
}
