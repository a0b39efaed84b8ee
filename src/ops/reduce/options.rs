//! The parameters and the optional input of the variances, and the methods of [`Reduce`] that set them.

use super::Weighting;
use crate::array::{Array, Reduce};
use crate::kinds::WEIGHTING;
use crate::registry::{Param, Parameter};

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
