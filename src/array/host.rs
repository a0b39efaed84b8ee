//! Reading an array back. These are the calls that wait for the device.

use super::Array;
use crate::device::Buffer;
use crate::dtype::{Element, Scalar};
use crate::error::{Error, Result};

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
        let not_single =
            || Error::invalid("item", format!("shape {:?} is not one element", self.shape()));
        let only = if self.len() == 1 { self.to_vec()?.pop() } else { None };
        only.ok_or_else(not_single)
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
        self.download(1, |values, bytes| {
            values.extend(
                bytes.chunks(dtype.size()).map(|element| Scalar::from_bytes(element, dtype)),
            );
        })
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

    fn download<T>(
        &self,
        per_element: usize,
        extend: impl Fn(&mut Vec<T>, &[u8]),
    ) -> Result<Vec<T>> {
        let range = self.dense_range()?;
        let mut values = with_room(self.len() * per_element)?;
        if let Some((buffer, start, len)) = range {
            self.context
                .raw_device()
                .read(&buffer, start, len, &mut |bytes| extend(&mut values, bytes))?;
        }
        Ok(values)
    }

    pub(super) fn check_read_as<T: Element>(&self) -> Result<()> {
        Error::check_dtype("the array to read", T::DTYPE, self.dtype())
    }

    /// A buffer of ours with the elements in row-major order, their first byte and their length.
    pub(super) fn dense_range(&self) -> Result<Option<(Buffer, u64, usize)>> {
        self.context.raw_device().check_alive()?;
        let wrapped = self.operand.buffer().is_some_and(Buffer::is_wrapped);
        let constant = self.stop_gradient();
        let dense = if wrapped { constant.copy()? } else { constant.contiguous()? };
        let size = self.dtype().size();
        let (start, len) = ((dense.layout().offset() * size) as u64, self.len() * size);
        Ok(dense.operand.buffer().filter(|_| len > 0).map(|buffer| (buffer.clone(), start, len)))
    }
}

pub(super) fn with_room<T>(capacity: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let no_room = |_| Error::OutOfMemory { during: "reading an array back" };
    values.try_reserve_exact(capacity).map_err(no_room)?;
    Ok(values)
}
