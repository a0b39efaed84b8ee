//! Histograms and counts of keys, as methods of both [`Array`] and [`Expr`].

use super::Bins;
use super::bincount::LENGTH;
use crate::array::{Array, Context, Expr, Request};
use crate::error::Result;
use crate::kinds::DROP_OUT_OF_RANGE;
use crate::stream::PartialHistogram;

on_both! {
    /// Counting. An expression is computed as it is counted.
    {
        /// How many elements each bin has, as i64, and the bins' edges. An element belongs to the last edge that is not
        /// above it, and the last bin is closed. NaN and elements outside are left out.
        ///
        /// ```
        /// # use vkarray::{Bins, Context};
        /// let x = Context::new()?.array(&[0.0f32, 2.0, 4.0, 4.0, 4.5], [5])?;
        /// let (counts, edges) = x.histogram(Bins::even(4).range(0.0, 4.0))?;
        /// assert_eq!(counts.to_vec::<i64>()?, [1, 0, 1, 2]);
        /// assert_eq!(edges.to_vec::<f32>()?, [0.0, 1.0, 2.0, 3.0, 4.0]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// There is no bin, the range is reversed or not finite, or as for [`Expr::eval`].
        pub fn histogram(&self, bins: impl Into<Bins>) -> Result<(Array, Array)> {
            let x = Expr::from(self);
            bins.into().request(x.context()?, &x).run_pair()
        }

        /// [`Self::histogram`] into arrays of exactly the results' shapes and dtypes. The counts can also be u32.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn histogram_into(&self, bins: impl Into<Bins>, counts: &Array, edges: &Array) -> Result<()> {
            bins.into().request(counts.context(), &self.into()).run_all_into(&[counts, edges])
        }

        /// Starts a histogram that more chunks can be added to, with these elements as the first.
        ///
        /// # Errors
        /// The bins have weights, or as for [`Self::histogram`].
        pub fn partial_histogram(&self, bins: impl Into<Bins>) -> Result<PartialHistogram> {
            PartialHistogram::new(&self.into(), bins.into())
        }

        /// How often each integer from 0 to `length - 1` occurs among these keys, as i64. Negative keys are left out.
        /// One past the end is [reported](crate::Error::KeyOutOfRange) by a later read.
        ///
        /// ```
        /// let keys = vkarray::Context::new()?.array(&[2, 0, 2, -1], [4])?;
        /// assert_eq!(keys.bincount(3)?.to_vec::<i64>()?, [1, 0, 2]);
        /// assert_eq!(keys.bincount_weighted(&keys * 10, 3)?.to_vec::<i64>()?, [0, 0, 40]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        ///
        /// # Errors
        /// The keys are floats, the length is 0, or as for [`Expr::eval`].
        pub fn bincount(&self, length: usize) -> Result<Array> {
            let keys = Expr::from(self);
            bincount(keys.context()?, &keys, length).run()
        }

        /// [`Self::bincount`] that leaves out the keys past the end too, and reports nothing.
        ///
        /// # Errors
        /// As for [`Self::bincount`].
        pub fn bincount_dropping(&self, length: usize) -> Result<Array> {
            let keys = Expr::from(self);
            bincount(keys.context()?, &keys, length).with(&DROP_OUT_OF_RANGE, true).run()
        }

        /// [`Self::bincount`] into the vector `counts`, which is i64 or u32 and gives the length.
        ///
        /// # Errors
        /// Also if the output differs or cannot be written.
        pub fn bincount_into(&self, counts: &Array) -> Result<()> {
            bincount(counts.context(), &self.into(), counts.len()).run_into(counts)
        }

        /// For each key, the [sum](Self::sum) of its `weights`, which broadcast to the keys.
        ///
        /// # Errors
        /// Also if the weights do not.
        pub fn bincount_weighted(&self, weights: impl Into<Expr>, length: usize) -> Result<Array> {
            let keys = Expr::from(self);
            bincount(keys.context()?, &keys, length).operand(weights).run()
        }

        /// [`Self::bincount_weighted`] into the vector `sums`, which gives the length.
        ///
        /// # Errors
        /// Also if the output differs or cannot be written.
        pub fn bincount_weighted_into(&self, weights: impl Into<Expr>, sums: &Array) -> Result<()> {
            bincount(sums.context(), &self.into(), sums.len()).operand(weights).run_into(sums)
        }
    }
}

fn bincount<'a>(context: &'a Context, keys: &Expr, length: usize) -> Request<'a> {
    context.request("vkarray::bincount").operand(keys).with(&LENGTH, length)
}
