//! The median and the quantiles, as methods of both [`Array`] and [`Expr`].

use crate::array::{Array, Context, Expr, Reduce, Request};
use crate::error::Result;
use crate::ops::order::Quantile;
use crate::ops::order::method::METHOD;
use crate::ops::order::quantile::Q;

on_both! {
    /// Quantiles. Each takes axes or a [`Reduce`], and has the dtype of a mean. It is NaN if there is no element, or
    /// a NaN that is not skipped.
    {
        /// The middle element, or halfway between the two.
        ///
        /// ```
        /// let x = vkarray::Context::new()?.array(&[7, 1, 4, 2], [4])?;
        /// assert_eq!(x.median(..)?.item::<f64>()?, 3.0);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// A bad axis or option, or as for [`Expr::eval`].
        pub fn median(&self, reduce: impl Into<Reduce>) -> Result<Array> {
            self.reduce("vkarray::median", reduce)
        }

        /// [`Self::median`] into `output`, which has exactly the result's shape and dtype.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn median_into(&self, reduce: impl Into<Reduce>, output: &Array) -> Result<()> {
            output.context().request("vkarray::median").operand(self).reduce(reduce).run_into(output)
        }

        /// The value that has a share `q` of the elements below it. A list of q adds a first axis.
        ///
        /// ```
        /// # use vkarray::{Context, QuantileMethod, Quantile};
        /// let x = Context::new()?.array(&[40.0f32, 10.0, 30.0, 20.0], [4])?;
        /// assert_eq!(x.quantile([0.25, 0.75], ..)?.to_vec::<f32>()?, [17.5, 32.5]);
        /// assert_eq!(x.quantile(Quantile::at(0.25).method(QuantileMethod::Higher), ..)?.item::<f32>()?, 20.0);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// A q is outside 0 to 1, or as for [`Self::median`].
        pub fn quantile(&self, q: impl Into<Quantile>, reduce: impl Into<Reduce>) -> Result<Array> {
            let x = Expr::from(self);
            q.into().request(x.context()?, &x).reduce(reduce).run()
        }

        /// [`Self::quantile`] into `output`, which has exactly the result's shape and dtype.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn quantile_into(&self, q: impl Into<Quantile>, reduce: impl Into<Reduce>, output: &Array) -> Result<()> {
            q.into().request(output.context(), &self.into()).reduce(reduce).run_into(output)
        }
    }
}

impl Quantile {
    pub(crate) fn request<'a>(self, context: &'a Context, x: &Expr) -> Request<'a> {
        context.request("vkarray::quantile").operand(x).with(&Q, self.q).with(&METHOD, self.method)
    }
}
