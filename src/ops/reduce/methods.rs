//! The reductions, as methods of both [`Array`] and [`Expr`], and the options of the variances.

use super::{Summary, Weighting};
use crate::extend::{Param, Parameter};
use crate::kinds::WEIGHTING;
use crate::{Array, DType, Error, Expr, Partial, Reduce, Result};

macro_rules! statistics {
    ($($(#[$doc:meta])* $name:ident $into:ident;)*) => {
        on_both! {
            /// Reductions. Each takes axes (`0`, `-1`, `[0, 2]`, or `..` for all) or a [`Reduce`]. An
            /// expression is computed as it is reduced, and never stored.
            {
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
            }
        }
    };
}

fn reduce_into(operation: &str, elements: Expr, reduce: Reduce, output: &Array) -> Result<()> {
    let is_count =
        ["vkarray::argmin", "vkarray::argmax", "vkarray::count_nonzero"].contains(&operation);
    let request = output.context().request(operation).operand(&elements);
    if !is_count || output.dtype() != DType::U32 {
        return request.reduce(reduce).run_into(output);
    }
    let shape = elements.shape()?;
    let count = reduce.axes.resolve(shape.len())?.count(shape);
    Error::check_limit("a count for a u32", count as u128, u32::MAX.into())?;
    // The algorithms of these operations have been promised an i64 output. The position of nothing
    // becomes the greatest u32, which is no index either.
    request.reduce(reduce).run()?.maximum(-1).cast(DType::U32).eval_into(output)
}

statistics! {
    /// The sum. Integers and bools give i64, or u64 if they are unsigned.
    sum sum_into;
    /// The product. Integers and bools give i64, or u64 if they are unsigned.
    prod prod_into;
    /// The mean. Integers and bools give an f64, correctly rounded on every device.
    mean mean_into;
    /// The variance, divided by `n - 1` unless [`Reduce::ddof`] says otherwise.
    var var_into;
    /// The standard deviation: the root of [`Self::var`].
    std std_into;
    /// The logarithm of the sum of the exponentials, with no overflow. No elements give -∞.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1000.0f32, 1000.0], [2])?;
    /// assert!((x.logsumexp(0)?.item::<f32>()? - 1000.6931).abs() < 1e-4);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    logsumexp logsumexp_into;
    /// The least element, or NaN if there is one. It is an error if there are no elements.
    min min_into;
    /// The greatest element, or NaN if there is one. It is an error if there are no elements.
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

on_both! {
    /// Reductions by name, and several statistics from one read. Each takes axes or a [`Reduce`].
    {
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
        /// As for [`Self::min`].
        pub fn min_max(&self, reduce: impl Into<Reduce>) -> Result<(Array, Array)> {
            let x = Expr::from(self);
            x.context()?.request("vkarray::min_max").operand(&x).reduce(reduce).run_pair()
        }

        /// [`Self::min_max`] into arrays of exactly the results' shape and dtype.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn min_max_into(&self, reduce: impl Into<Reduce>, min: &Array, max: &Array) -> Result<()> {
            min.context().request("vkarray::min_max").operand(self).reduce(reduce).run_all_into(&[min, max])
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
            Ok(Summary(x.context()?.request("vkarray::summary").operand(&x).reduce(reduce).run_all()?))
        }

        /// [`Self::summary`] into outputs for the count, the mean, the standard deviation, the least and the greatest.
        /// The count can also go into u32.
        ///
        /// # Errors
        /// Also if an output differs or cannot be written.
        pub fn summary_into(&self, reduce: impl Into<Reduce>, outputs: [&Array; 5]) -> Result<()> {
            outputs[0].context().request("vkarray::summary").operand(self).reduce(reduce).run_all_into(&outputs)
        }
    }
}

/// What a variance subtracts from its count.
pub(crate) static DDOF: Param<u32> =
    Param::new(|| Parameter::integer("ddof").within(0..=u32::MAX).default(1));
/// The optional input that a variance is taken about, in place of the mean of its elements.
pub(crate) const GIVEN_MEAN: &str = "mean";

impl Reduce {
    /// Makes a variance divide by `n - ddof`. The default is 1.
    pub fn ddof(self, ddof: u32) -> Self {
        self.offering(DDOF.name(), ddof)
    }

    /// Takes `var` or `std` about `mean`, which is trusted. It has the result's shape, with or
    /// without the reduced axes.
    pub fn mean(self, mean: &Array) -> Self {
        self.input(GIVEN_MEAN, mean)
    }

    /// Says what the weights stand for. With float weights, a variance or a covariance whose ddof is not 0 is refused
    /// without it.
    ///
    /// ```
    /// # use vkarray::{Context, Reduce, Weighting};
    /// let gpu = Context::new()?;
    /// let (x, trust) = (gpu.array(&[1.0f32, 5.0], [2])?, gpu.array(&[0.25f32, 0.25], [2])?);
    /// assert!(x.var(Reduce::all().weights(&trust)).is_err());
    /// assert_eq!(x.var(Reduce::all().weights(&trust).weighting(Weighting::Reliability))?.item::<f32>()?, 8.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn weighting(self, weighting: Weighting) -> Self {
        self.offering(WEIGHTING, weighting)
    }
}
