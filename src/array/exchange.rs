//! Buffers and images that pass between the host and the library, with no copy.

use super::{Array, Context};
use crate::device::{Buffer, HostBuffer, HostImage};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Operand, Storage};
use crate::layout::Layout;

/// Where an array lies. The buffer stays valid while a clone or a view of the array lives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawArray {
    /// The `VkBuffer`. One of the library's has storage, transfer, vertex, index and indirect usage,
    /// and belongs to the context's queue family. It is 0 for an image.
    pub buffer: u64,
    /// The byte of the element whose indices are all zero, from the start of the buffer.
    pub offset: u64,
    /// The bytes that hold all the elements.
    pub bytes: std::ops::Range<u64>,
    /// The distance in bytes between neighbours on each axis.
    pub strides: Vec<isize>,
}

/// Keeps an array's buffer valid. Unlike the array, it does not keep the context, so the host's own objects may hold it.
#[derive(Clone, Debug)]
pub struct KeptMemory {
    _buffer: Buffer,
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
            let rule = format!("each {dtype} must lie at a multiple of {size} bytes");
            let cause = format!("{rule}; the offset and the strides are in bytes");
            return Err(Error::invalid("wrap", cause));
        }
        let strides: Vec<_> = strides.iter().map(|stride| stride / size).collect();
        let (layout, reach) = Layout::strided(shape.as_ref(), &strides)?;
        let reached = first + reach.start * size as i128..first + reach.end * size as i128;
        if reached.start < range.start.into() || reached.end > range.end.into() {
            return Err(Error::OutsideBuffer { reached, range });
        }
        let layout = layout.starting_at(first as usize / dtype.size());
        let writable = layout.is_nested();
        Ok(Array { writable, ..Array::new(self, Operand { storage, layout, dtype }) })
    }

    /// A mip level and layer of the host's image, as an array of shape [height, width, channels] that kernels read in place. A 3-D
    /// image has only layer 0, of shape [depth, height, width, channels].
    ///
    /// Its elements are what a shader would read, with red first: f32, with sRGB made linear, or the integers of an integer format. Of a
    /// format with stencil, it has the depth. What is written to it is rounded to the nearest value of the format.
    ///
    /// # Errors
    /// The device is not adopted; the image is multisampled or 1-D, or has no such level or layer; its format is
    /// not supported; or it has no usage by which it can be read or written.
    pub fn wrap_image(&self, image: &HostImage, level: u32, layer: u32) -> Result<Array> {
        self.array_of_image(self.raw_device().wrap_image(image, level, Some(layer))?)
    }

    /// A mip level of all the layers of the host's 2-D image, as one array of shape [layers, height, width, channels].
    ///
    /// # Errors
    /// As for [`Self::wrap_image`], or the image is 3-D.
    pub fn wrap_layers(&self, image: &HostImage, level: u32) -> Result<Array> {
        self.array_of_image(self.raw_device().wrap_image(image, level, None)?)
    }

    fn array_of_image(&self, buffer: Buffer) -> Result<Array> {
        let image = buffer.image().ok_or_else(|| Error::invalid("wrap_image", "it is no image"))?;
        let (layout, dtype) = (Layout::dense(&image.shape())?, image.texel().dtype());
        let operand = Operand { storage: Storage::Buffer(buffer), layout, dtype };
        Ok(Array { writable: true, ..Array::new(self, operand) })
    }
}

impl Array {
    /// Hands out the array's buffer, for the host's own work. That work must come after a
    /// [`flush`](Context::flush) on the same queue, and end before the array is dropped.
    pub fn raw(&self) -> RawArray {
        let buffer = self.operand.buffer().filter(|_| !self.operand.is_image());
        // Inside a capture, the array may get its memory only now. If there is no room, the capture fails for the same reason.
        let buffer = buffer.filter(|buffer| self.context.raw_device().settle(buffer).is_ok());
        if let Some(buffer) = buffer {
            buffer.share();
        }
        let (layout, size) = (self.layout(), self.dtype().size());
        let bytes = |elements: usize| (elements * size) as u64;
        let strides = layout.strides().iter().map(|stride| stride.saturating_mul(size as isize));
        RawArray {
            buffer: buffer.map_or(0, |buffer| buffer.handle()),
            offset: bytes(layout.offset()),
            bytes: bytes(layout.span().start)..bytes(layout.span().end),
            strides: strides.collect(),
        }
    }

    /// What keeps the buffer of [`raw`](Self::raw) valid once the array has gone. None if the library did not allocate it.
    pub fn keep_memory(&self) -> Option<KeptMemory> {
        let own = self.operand.buffer().filter(|buffer| !buffer.is_wrapped());
        own.map(|buffer| KeptMemory { _buffer: buffer.clone() })
    }
}
