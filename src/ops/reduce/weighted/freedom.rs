//! The divisor of a weighted variance or covariance, for their rules.

use crate::array::Expr;
use crate::error::Result;
use crate::ops::reduce::{DDOF, Weighting};
use crate::registry::Options;

pub(crate) struct Freedom {
    pub(crate) divisor: Expr,
    /// The derivative of the divisor by each weight, unless that is 1.
    slopes: Option<Expr>,
}

impl Freedom {
    /// For weights that add up to `total`. If they are reliabilities, `weights` gives them with their weighted mean,
    /// which is Σw² ÷ Σw.
    pub(crate) fn new(
        total: Expr,
        options: &Options,
        weights: impl FnOnce() -> Result<[Expr; 2]>,
    ) -> Result<Self> {
        let ddof = DDOF.of(options);
        if options.weighting() == Weighting::Frequency {
            return Ok(Self { divisor: (total - ddof).maximum(0), slopes: None });
        }
        let [weights, mean] = weights()?;
        let slopes = (&mean - weights * 2) / &total * ddof + 1;
        Ok(Self { divisor: (total - mean * ddof).maximum(0), slopes: Some(slopes) })
    }

    /// `values` times the derivative of the divisor by each weight.
    pub(crate) fn by_weights(&self, values: impl Into<Expr>) -> Expr {
        self.slopes.iter().fold(values.into(), |values, slopes| values * slopes)
    }
}
