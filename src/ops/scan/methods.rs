//! The scans, as methods of both [`Array`](crate::Array) and [`Expr`], and their options.

use crate::extend::{Param, Parameter, Signature};
use crate::{Accuracy, DType, Expr, Reduce, Request};

operation_methods! {
    /// The running sum. Each prefix has the dtype and meets the bound of [`Self::sum`]. Like every
    /// scan, it takes an axis or a [`Scan`], and computes an expression as it goes, without storing
    /// it.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[2.0f32, 1.0, 4.0], [3])?;
    /// let found = x.cumsum(0)?.to_vec::<f32>()?;
    /// assert!(found.iter().zip([2.0, 3.0, 7.0]).all(|(found, right)| (found - right).abs() < 1e-5));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn cumsum, cumsum_into(scan: impl Into<Scan>) |request| request.scan(scan);

    /// The running product, in the dtype of [`Self::prod`].
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[2.0f32, 1.0, 4.0], [3])?;
    /// let found = x.cumprod(0)?.to_vec::<f32>()?;
    /// assert!(found.iter().zip([2.0, 2.0, 8.0]).all(|(found, right)| (found - right).abs() < 1e-5));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn cumprod, cumprod_into(scan: impl Into<Scan>) |request| request.scan(scan);

    /// The greatest element so far, or NaN from the first NaN on.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[2.0f32, 1.0, 4.0], [3])?;
    /// let found = x.cummax(0)?.to_vec::<f32>()?;
    /// assert!(found.iter().zip([2.0, 2.0, 4.0]).all(|(found, right)| (found - right).abs() < 1e-5));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn cummax, cummax_into(scan: impl Into<Scan>) |request| request.scan(scan);

    /// The least element so far, or NaN from the first NaN on.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[2.0f32, 1.0, 4.0], [3])?;
    /// let found = x.cummin(0)?.to_vec::<f32>()?;
    /// assert!(found.iter().zip([2.0, 1.0, 1.0]).all(|(found, right)| (found - right).abs() < 1e-5));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn cummin, cummin_into(scan: impl Into<Scan>) |request| request.scan(scan);

    /// The running [`Self::logsumexp`].
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[2.0f32, 1.0, 4.0], [3])?;
    /// let found = x.logcumsumexp(0)?.to_vec::<f32>()?;
    /// assert!(found.iter().zip([2.0, 2.3132617, 4.169846]).all(|(found, right)| (found - right).abs() < 1e-5));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn logcumsumexp, logcumsumexp_into(scan: impl Into<Scan>) |request| request.scan(scan);

    /// `y = factor * y + x` for each element in turn, from `y = 0`: an exponential average, or a discounted
    /// sum. A factor of 0 starts afresh.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[2.0f32, 1.0, 4.0], [3])?;
    /// let found = x.recurrence(0.5, 0)?.to_vec::<f32>()?;
    /// assert!(found.iter().zip([2.0, 2.0, 5.0]).all(|(found, right)| (found - right).abs() < 1e-5));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn recurrence, recurrence_into(factors: impl Into<Expr>, scan: impl Into<Scan>)
        |request| request.operand(factors).scan(scan);
}

pub(in crate::ops) static EXCLUSIVE: Param<bool> = Param::new(|| Parameter::flag("exclusive"));
pub(in crate::ops) static REVERSE: Param<bool> = Param::new(|| Parameter::flag("reverse"));

impl Signature {
    /// Makes it the signature of a scan. That takes one axis, by default the last, and the flags `exclusive` and
    /// `reverse`. A dtype that the call asks for converts the first input, as it does for a reduction.
    pub fn scanning(self) -> Self {
        let signature = self.parameter(&EXCLUSIVE).parameter(&REVERSE).along_axis(-1);
        Self { converts_elements: true, ..signature }
    }
}

/// The axis and options of a scan. Where the axis is all that is needed, pass it alone.
///
/// ```
/// # use vkarray::{Accuracy, Context, Scan};
/// # fn main() -> vkarray::Result<()> {
/// let x = Context::new()?.array(&[1.0f32, 2.0, 4.0], [3])?;
/// let later = x.cumsum(Scan::along(0).exclusive().reverse().accuracy(Accuracy::Exact))?;
/// assert_eq!(later.to_vec::<f32>()?, [6.0, 4.0, 0.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan {
    reduce: Reduce,
    exclusive: bool,
    reverse: bool,
}

impl Scan {
    /// Scans along `axis`, from its start.
    pub fn along(axis: isize) -> Self {
        Self { reduce: Reduce::over(axis), exclusive: false, reverse: false }
    }

    /// Leaves each element out of its own result. The first result is then 0 for a sum, 1 for a
    /// product, and the far end of the dtype for an extreme.
    pub fn exclusive(self) -> Self {
        Self { exclusive: true, ..self }
    }

    /// Starts from the end of the axis.
    pub fn reverse(self) -> Self {
        Self { reverse: true, ..self }
    }

    /// Leaves NaNs out.
    pub fn skip_nan(self) -> Self {
        Self { reduce: self.reduce.skip_nan(), ..self }
    }

    /// Converts each element to `dtype` first, and gives a result of that dtype.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { reduce: self.reduce.dtype(dtype), ..self }
    }

    /// Asks for this level, in place of the context's.
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        Self { reduce: self.reduce.accuracy(accuracy), ..self }
    }
}

impl From<isize> for Scan {
    fn from(axis: isize) -> Self {
        Self::along(axis)
    }
}

impl Request<'_> {
    /// Sets the axis and the options of a scan.
    pub fn scan(self, scan: impl Into<Scan>) -> Self {
        let Scan { reduce, exclusive, reverse } = scan.into();
        let request = self.reduce(reduce);
        let request = if exclusive { request.with(&EXCLUSIVE, true) } else { request };
        if reverse { request.with(&REVERSE, true) } else { request }
    }
}
