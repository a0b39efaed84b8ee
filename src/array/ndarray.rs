//! Conversions from and to ndarray.

use super::{Array, Context};
use crate::dtype::Element;
use crate::error::{Error, Result};
use ndarray::{ArrayBase, ArrayD, Data, Dimension};

impl Context {
    /// Uploads an ndarray array or view of any memory order.
    ///
    /// # Errors
    /// Its rank or its size is too large.
    pub fn array_from_ndarray<T: Element, S: Data<Elem = T>, D: Dimension>(
        &self,
        source: &ArrayBase<S, D>,
    ) -> Result<Array> {
        match source.as_slice() {
            Some(row_major) => self.array(row_major, source.shape()),
            None => self.array(&source.iter().copied().collect::<Vec<_>>(), source.shape()),
        }
    }
}

impl Array {
    /// Reads the elements back into an ndarray array.
    ///
    /// # Errors
    /// As for [`Self::to_vec`].
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(self.shape(), self.to_vec()?)
            .map_err(|error| Error::invalid("to_ndarray", error.to_string()))
    }
}
