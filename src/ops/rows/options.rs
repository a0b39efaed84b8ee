//! The options of `standardize` and `rms_norm`.

use super::norms::{EPS, SCALE, SHIFT};
use crate::array::{Expr, Reduce, Request};
use crate::layout::Axes;

/// The axes and options of [`standardize`](super::Array::standardize) and [`rms_norm`](super::Array::rms_norm). Where the
/// axes are all that is needed, pass them alone.
#[derive(Clone, Debug)]
#[must_use]
pub struct Norm {
    axes: Axes,
    eps: f64,
    skip_nan: bool,
    scale: Option<Expr>,
    shift: Option<Expr>,
}

impl Norm {
    /// Over these axes.
    pub fn over(axes: impl Into<Axes>) -> Self {
        Self { axes: axes.into(), eps: 0.0, skip_nan: false, scale: None, shift: None }
    }

    /// Adds this under the root. It is not negative, and 0 by default.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Leaves NaNs out of each row's statistics. They stay NaN in the result.
    pub fn skip_nan(self) -> Self {
        Self { skip_nan: true, ..self }
    }

    /// Multiplies the result by `scale`, which broadcasts to it.
    pub fn scale(self, scale: impl Into<Expr>) -> Self {
        Self { scale: Some(scale.into()), ..self }
    }

    /// Then adds `shift`, which broadcasts likewise.
    pub fn shift(self, shift: impl Into<Expr>) -> Self {
        Self { shift: Some(shift.into()), ..self }
    }

    pub(crate) fn complete(self, request: Request<'_>) -> Request<'_> {
        let over = Reduce::over(self.axes);
        let over = if self.skip_nan { over.skip_nan() } else { over };
        let inputs = [(SCALE, self.scale), (SHIFT, self.shift)]
            .into_iter()
            .filter_map(|(name, input)| Some((name, input?)));
        inputs.fold(request.reduce(over).with(&EPS, self.eps), |request, (name, input)| {
            request.input(name, input)
        })
    }
}

impl<A: Into<Axes>> From<A> for Norm {
    fn from(axes: A) -> Self {
        Self::over(axes)
    }
}
