//! The options of a scatter.

use crate::ops::indexing::Combine;

/// How a [scatter](crate::Array::scatter) combines its values, and whether it may drop some. A [`Combine`] converts
/// to one that [reports](crate::Error::IndexOutOfRange) an index out of range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Scatter {
    pub(crate) combine: Combine,
    pub(crate) drops_out_of_range: bool,
}

impl Combine {
    /// Drops a value whose index is out of range, and reports nothing.
    ///
    /// ```
    /// # use vkarray::{Combine, Context};
    /// let gpu = Context::new()?;
    /// let (x, at) = (gpu.array(&[10, 20, 30], [3])?, gpu.array(&[0, 3], [2])?);
    /// assert_eq!(x.scatter(0, &at, 1, Combine::Add.drop_out_of_range())?.to_vec::<i32>()?, [11, 20, 30]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn drop_out_of_range(self) -> Scatter {
        Scatter { combine: self, drops_out_of_range: true }
    }
}

impl From<Combine> for Scatter {
    fn from(combine: Combine) -> Self {
        Self { combine, drops_out_of_range: false }
    }
}
