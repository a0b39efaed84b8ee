//! Buffers that pass between the host and the library, with no copy.

use super::{Array, Context};
use crate::device::HostBuffer;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Operand, Storage};
use crate::layout::Layout;

/// Where an array lies. The buffer stays valid while a clone or a view of the array lives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawArray {
    /// The `VkBuffer`. One of the library's has storage, transfer, vertex, index and indirect usage,
    /// and belongs to the context's queue family.
    pub buffer: u64,
    /// The byte of the element whose indices are all zero, from the start of the buffer.
    pub offset: u64,
    /// The bytes that hold all the elements.
    pub bytes: std::ops::Range<u64>,
    /// The distance in bytes between neighbours on each axis.
    pub strides: Vec<isize>,
}

impl Context {
    /// The start of the host's range as a row-major array. Views select fields from it: channel 2 of
    /// RGBA pixels is `wrap(&buffer, [pixels, 4], F32)?.index(1, 2)`.
    ///
    /// # Errors
    /// As for [`Self::wrap_strided`].
    pub fn wrap(
        &self,
        buffer: &HostBuffer,
        shape: impl AsRef<[usize]>,
        dtype: DType,
    ) -> Result<Array> {
        let dense = Layout::dense(shape.as_ref())?;
        let bytes = |stride: &isize| stride.saturating_mul(dtype.size() as isize);
        let strides: Vec<_> = dense.strides().iter().map(bytes).collect();
        self.wrap_strided(buffer, shape, dtype, 0, strides)
    }

    /// The host's range as an array whose element of indices zero is `offset` bytes into it, with
    /// `strides` in bytes. It can be written unless its elements might coincide. A bool must be 0 or 1.
    ///
    /// # Errors
    /// The device is not adopted; the layout reaches outside the range; or an element would not be
    /// aligned to its size.
    pub fn wrap_strided(
        &self,
        buffer: &HostBuffer,
        shape: impl AsRef<[usize]>,
        dtype: DType,
        offset: u64,
        strides: impl AsRef<[isize]>,
    ) -> Result<Array> {
        let storage = Storage::Buffer(self.raw_device().wrap(buffer)?);
        let (range, size) = (buffer.bytes.clone(), dtype.size() as isize);
        Error::check_limit("the end of a wrapped range", range.end.into(), isize::MAX as u64 / 2)?;
        let (first, strides) = (i128::from(range.start) + i128::from(offset), strides.as_ref());
        if first % size as i128 != 0 || strides.iter().any(|stride| stride % size != 0) {
            return Err(Error::invalid(
                "wrap",
                format!(
                    "each {dtype} must lie at a multiple of {size} bytes; the offset and the strides are in bytes"
                ),
            ));
        }
        let strides: Vec<_> = strides.iter().map(|stride| stride / size).collect();
        let (layout, reach) = Layout::strided(shape.as_ref(), &strides)?;
        let reached = first + reach.start * size as i128..first + reach.end * size as i128;
        if reached.start < range.start.into() || reached.end > range.end.into() {
            return Err(Error::OutsideBuffer { reached, range });
        }
        let layout = layout.starting_at(first as usize / dtype.size());
        Ok(Array {
            context: self.clone(),
            writable: layout.is_nested(),
            trace: None,
            operand: Operand { storage, layout, dtype },
        })
    }
}

impl Array {
    /// Hands out the array's buffer, for the host's own work. That work must come after a
    /// [`flush`](Context::flush) on the same queue, and end before the array is dropped.
    pub fn raw(&self) -> RawArray {
        let buffer = self.operand.buffer().inspect(|buffer| buffer.share());
        let (layout, size) = (self.layout(), self.dtype().size());
        let bytes = |elements: usize| (elements * size) as u64;
        RawArray {
            buffer: buffer.map_or(0, |buffer| buffer.handle()),
            offset: bytes(layout.offset()),
            bytes: bytes(layout.span().start)..bytes(layout.span().end),
            strides: layout
                .strides()
                .iter()
                .map(|stride| stride.saturating_mul(size as isize))
                .collect(),
        }
    }
}
