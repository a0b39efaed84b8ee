//! The results of `summary`.

use crate::array::Array;

/// What [`Array::summary`] gives. Each has the shape of a reduction's result.
#[derive(Clone, Debug)]
pub struct Summary(pub(crate) Vec<Array>);

impl Summary {
    /// The elements that counted, as i64.
    pub fn count(&self) -> &Array {
        &self.0[0]
    }

    /// Their mean, or NaN.
    pub fn mean(&self) -> &Array {
        &self.0[1]
    }

    /// Their standard deviation, or NaN.
    pub fn std(&self) -> &Array {
        &self.0[2]
    }

    /// The least of them. With none, it is NaN or the dtype's greatest value.
    pub fn min(&self) -> &Array {
        &self.0[3]
    }

    /// The greatest, likewise.
    pub fn max(&self) -> &Array {
        &self.0[4]
    }
}
