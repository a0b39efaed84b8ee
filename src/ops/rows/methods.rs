//! What takes one pass over memory for several statistics, or for a statistic and a map, as methods of both [`Array`]
//! and [`Expr`].

use super::Norm;
use crate::array::{Array, Context, Expr, Reduce, Request};
use crate::error::Result;
use crate::layout::Axes;
use crate::ops::reduce::Summary;

macro_rules! row_maps {
    ($($(#[$doc:meta])* $name:ident $into:ident ($options:ident: $type:ty) $request:expr;)*) => {
        on_both! {
            /// Each reduces the rows along some axes, and maps them with the results. Integers give f32, and are centred before they are rounded.
            {
                $(
                    $(#[$doc])*
                    ///
                    /// # Errors
                    /// A bad axis or option, or as for [`Expr::eval`].
                    pub fn $name(&self, $options: impl Into<$type>) -> Result<Array> {
                        let x = Expr::from(self);
                        $request($options.into(), call(x.context()?, concat!("vkarray::", stringify!($name)), &x)).run()
                    }

                    #[doc = concat!("[`Self::", stringify!($name), "`] into `output`, which has exactly the result's shape and dtype.")]
                    ///
                    /// # Errors
                    /// Also if the output differs or cannot be written.
                    pub fn $into(&self, $options: impl Into<$type>, output: &Array) -> Result<()> {
                        let request = call(output.context(), concat!("vkarray::", stringify!($name)), &self.into());
                        $request($options.into(), request).run_into(output)
                    }
                )*
            }
        }
    };
}

row_maps! {
    /// The exponentials over their sum, with no overflow. A row of nothing but -∞ gives NaN.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1000.0, f32::NEG_INFINITY, 1000.0], [3])?;
    /// assert_eq!(x.softmax(-1)?.to_vec::<f32>()?, [0.5, 0.0, 0.5]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    softmax softmax_into (axes: Axes) over;
    /// The logarithm of [`Self::softmax`], accurate for the greatest element too.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[25.0f32, 0.0], [2])?;
    /// assert!((x.log_softmax(-1)?.to_vec::<f32>()?[0] + 1.3887944e-11).abs() < 1e-16);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    log_softmax log_softmax_into (axes: Axes) over;
    /// `(x - mean) / sqrt(var + eps)`, with ddof 0 and whatever the offset. It takes axes or a [`Norm`].
    ///
    /// ```
    /// # use vkarray::{Context, Norm};
    /// let x = Context::new()?.array(&[50_000.0f32, 50_004.0], [2])?;
    /// assert_eq!(x.standardize(Norm::over(-1).scale(3).shift(1))?.to_vec::<f32>()?, [-2.0, 4.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    standardize standardize_into (norm: Norm) Norm::complete;
    /// `x / sqrt(mean(x²) + eps)`. It takes axes or a [`Norm`].
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[2.0f32, -2.0], [2])?;
    /// assert_eq!(x.rms_norm(-1)?.to_vec::<f32>()?, [1.0, -1.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    rms_norm rms_norm_into (norm: Norm) Norm::complete;
}

on_both! {
    /// Several statistics from one read. Each takes axes or a [`Reduce`].
    {
        /// [`Self::min`] and [`Self::max`].
        ///
        /// ```
        /// let points = vkarray::Context::new()?.array(&[1, 8, -2, 9], [2, 2])?;
        /// let (low, high) = points.min_max(0)?;
        /// assert_eq!((low.to_vec::<i32>()?, high.to_vec::<i32>()?), (vec![-2, 8], vec![1, 9]));
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for those.
        pub fn min_max(&self, reduce: impl Into<Reduce>) -> Result<(Array, Array)> {
            let x = Expr::from(self);
            call(x.context()?, "vkarray::min_max", &x).reduce(reduce).run_pair()
        }

        /// [`Self::min_max`] into arrays of exactly the results' shape and dtype.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn min_max_into(&self, reduce: impl Into<Reduce>, min: &Array, max: &Array) -> Result<()> {
            call(min.context(), "vkarray::min_max", &self.into()).reduce(reduce).run_all_into(&[min, max])
        }

        /// The count, the mean, the standard deviation and the extremes. No elements are no error.
        ///
        /// ```
        /// let summary = vkarray::Context::new()?.array(&[1.0f32, 2.0, 3.0], [3])?.summary(..)?;
        /// assert_eq!((summary.count().item()?, summary.std().item()?), (3i64, 1.0f32));
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for [`Self::std`].
        pub fn summary(&self, reduce: impl Into<Reduce>) -> Result<Summary> {
            let x = Expr::from(self);
            Ok(Summary(call(x.context()?, "vkarray::summary", &x).reduce(reduce).run_all()?))
        }

        /// [`Self::summary`] into outputs for the count, the mean, the standard deviation, the least and the greatest.
        /// The count can also go into u32.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn summary_into(&self, reduce: impl Into<Reduce>, outputs: [&Array; 5]) -> Result<()> {
            call(outputs[0].context(), "vkarray::summary", &self.into()).reduce(reduce).run_all_into(&outputs)
        }
    }
}

fn call<'a>(context: &'a Context, operation: &'a str, x: &Expr) -> Request<'a> {
    context.request(operation).operand(x)
}

fn over(axes: Axes, request: Request<'_>) -> Request<'_> {
    request.reduce(axes)
}
