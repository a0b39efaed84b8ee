//! The softmaxes and the norms, as methods of both [`Array`](crate::Array) and [`Expr`], and their options.

use super::norms::{EPS, SCALE, SHIFT};
use crate::{Axes, Expr, Reduce, Request};

operation_methods! {
    /// The exponentials over their sum along `axes`, with no overflow. A row of nothing but -∞
    /// gives NaN. Integers give f32, and are centred before they are rounded.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1000.0, f32::NEG_INFINITY, 1000.0], [3])?;
    /// assert_eq!(x.softmax(-1)?.to_vec::<f32>()?, [0.5, 0.0, 0.5]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn softmax, softmax_into(axes: impl Into<Axes>) |request| request.reduce(axes.into());
    /// The logarithm of [`Self::softmax`], accurate for the greatest element too.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[25.0f32, 0.0], [2])?;
    /// assert!((x.log_softmax(-1)?.to_vec::<f32>()?[0] + 1.3887944e-11).abs() < 1e-16);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn log_softmax, log_softmax_into(axes: impl Into<Axes>) |request| request.reduce(axes.into());
    /// `(x - mean) / sqrt(var + eps)` of each row, with ddof 0, and accurate however large the
    /// mean. It takes axes or a [`Norm`]. Integers give f32, and are centred before they are
    /// rounded.
    ///
    /// ```
    /// # use vkarray::{Context, Norm};
    /// let x = Context::new()?.array(&[50_000.0f32, 50_004.0], [2])?;
    /// assert_eq!(x.standardize(Norm::over(-1).scale(3).shift(1))?.to_vec::<f32>()?, [-2.0, 4.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn standardize, standardize_into(norm: impl Into<Norm>) |request| norm.into().complete(request);
    /// `x / sqrt(mean(x²) + eps)` of each row. It takes axes or a [`Norm`]. Integers give f32.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[2.0f32, -2.0], [2])?;
    /// assert_eq!(x.rms_norm(-1)?.to_vec::<f32>()?, [1.0, -1.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    fn rms_norm, rms_norm_into(norm: impl Into<Norm>) |request| norm.into().complete(request);
}

/// The axes and options of [`standardize`](crate::Array::standardize) and [`rms_norm`](crate::Array::rms_norm). Where the
/// axes are all that is needed, pass them alone.
#[derive(Clone, Debug)]
#[must_use]
pub struct Norm {
    reduce: Reduce,
    eps: f64,
    scale: Option<Expr>,
    shift: Option<Expr>,
}

impl Norm {
    /// Normalises the rows that lie along `axes`.
    pub fn over(axes: impl Into<Axes>) -> Self {
        Self { reduce: Reduce::over(axes), eps: 0.0, scale: None, shift: None }
    }

    /// Adds `eps` under the root. It must not be negative, and is 0 by default.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Leaves NaNs out of each row's statistics. They stay NaN in the result.
    pub fn skip_nan(self) -> Self {
        Self { reduce: self.reduce.skip_nan(), ..self }
    }

    /// Multiplies the result by `scale`, which broadcasts to it.
    pub fn scale(self, scale: impl Into<Expr>) -> Self {
        Self { scale: Some(scale.into()), ..self }
    }

    /// Adds `shift`, which broadcasts to the result, after any scale.
    pub fn shift(self, shift: impl Into<Expr>) -> Self {
        Self { shift: Some(shift.into()), ..self }
    }

    fn complete(self, request: Request<'_>) -> Request<'_> {
        let mut request = request.reduce(self.reduce).with(&EPS, self.eps);
        for (name, input) in [(SCALE, self.scale), (SHIFT, self.shift)] {
            let Some(input) = input else { continue };
            request = request.input(name, input);
        }
        request
    }
}

impl<A: Into<Axes>> From<A> for Norm {
    fn from(axes: A) -> Self {
        Self::over(axes)
    }
}
