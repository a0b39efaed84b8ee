//! Reading an array back. These are the calls that wait for the device.

use super::Array;
use crate::device::{Buffer, with_room};
use crate::dtype::{Element, Scalar};
use crate::error::{Error, Result};
use std::ops::Range;

impl Array {
    /// The elements in row-major order.
    ///
    /// # Errors
    /// `T` is not the array's dtype, there is no room on the host, or the device failed. Or an earlier call of the context
    /// had an [index out of range](Error::IndexOutOfRange), which every kind of read reports.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.check_read_as::<T>()?;
        self.unless_faulty(self.download(1, T::extend_from_bytes)?)
    }

    /// The only element.
    ///
    /// # Errors
    /// There is not exactly one, or as for [`Self::to_vec`].
    pub fn item<T: Element>(&self) -> Result<T> {
        let cause = || format!("shape {:?} is not one element", self.shape());
        let only = if self.len() == 1 { self.to_vec()?.pop() } else { None };
        only.ok_or_else(|| Error::invalid("item", cause()))
    }

    /// The elements in row-major order, whatever the dtype.
    ///
    /// # Errors
    /// There is no room on the host, or the device failed.
    pub fn to_scalars(&self) -> Result<Vec<Scalar>> {
        self.unless_faulty(self.download_scalars()?)
    }

    /// [`Self::to_scalars`], which leaves any index out of range for a later read to report.
    pub(super) fn download_scalars(&self) -> Result<Vec<Scalar>> {
        let dtype = self.dtype();
        let scalar = |element: &[u8]| Scalar::from_bytes(element, dtype);
        self.download(1, |values, bytes| values.extend(bytes.chunks(dtype.size()).map(scalar)))
    }

    /// The bytes of the elements in row-major order.
    ///
    /// # Errors
    /// There is no room on the host, or the device failed.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.unless_faulty(self.download(self.dtype().size(), Vec::extend_from_slice)?)
    }

    fn unless_faulty<T>(&self, values: T) -> Result<T> {
        self.context.raw_device().take_fault().map(|()| values)
    }

    /// Reads the elements back. `extend` turns their bytes into `each` values for each element.
    fn download<T>(&self, each: usize, extend: impl Fn(&mut Vec<T>, &[u8])) -> Result<Vec<T>> {
        let range = self.dense_range()?;
        let mut values = with_room(self.len() * each)?;
        if let Some((buffer, range)) = range {
            self.context.raw_device().read(&buffer, range, |bytes| extend(&mut values, bytes))?;
        }
        Ok(values)
    }

    pub(super) fn check_read_as<T: Element>(&self) -> Result<()> {
        Error::check_dtype("the array to read", T::DTYPE, self.dtype())
    }

    /// A buffer of ours with the elements in row-major order, and the bytes that they take. None if there are no elements.
    pub(super) fn dense_range(&self) -> Result<Option<(Buffer, Range<u64>)>> {
        self.context.raw_device().check_alive()?;
        let wrapped = self.operand.buffer().is_some_and(Buffer::is_wrapped);
        let constant = self.stop_gradient();
        let dense = if wrapped { constant.copy()? } else { constant.contiguous()? };
        let start = (dense.layout().offset() * self.dtype().size()) as u64;
        let bytes = start..start + (self.len() * self.dtype().size()) as u64;
        Ok(dense.operand.buffer().filter(|_| !self.is_empty()).cloned().zip(Some(bytes)))
    }
}
