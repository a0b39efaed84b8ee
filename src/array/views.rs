//! Views, which share an array's storage and copy nothing.

use super::{Array, Origin};
use crate::error::Result;
use crate::layout::{Layout, Slice};

impl Array {
    /// The part of `axis` that `slice` selects.
    ///
    /// ```
    /// # use vkarray::{Context, DType, Slice};
    /// # fn main() -> vkarray::Result<()> {
    /// let x = Context::new()?.arange(0, 6, 1, DType::I32)?;
    /// assert_eq!(x.slice(0, 1..3)?.to_vec::<i32>()?, [1, 2]);
    /// assert_eq!(x.slice(0, Slice::from(..).step(-2))?.to_vec::<i32>()?, [5, 3, 1]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// There is no such axis, or the step is zero.
    pub fn slice(&self, axis: isize, slice: impl Into<Slice>) -> Result<Self> {
        let slice = slice.into();
        Ok(self.view(self.layout().slice(axis, slice)?, || Origin::Part(axis, slice)))
    }

    /// The elements at one index of `axis`, without that axis. A negative index counts from the end.
    ///
    /// # Errors
    /// There is no such axis, or no such index.
    pub fn index(&self, axis: isize, index: isize) -> Result<Self> {
        let only =
            || if index == -1 { Slice::from(index..) } else { Slice::from(index..index + 1) };
        Ok(self.view(self.layout().index(axis, index)?, || Origin::Part(axis, only())))
    }

    /// The axes in reverse order.
    #[must_use]
    pub fn transpose(&self) -> Self {
        self.view(self.layout().transpose(), || {
            Origin::Permute((0..self.rank() as isize).rev().collect())
        })
    }

    /// The axes in the given order.
    ///
    /// # Errors
    /// `order` does not name each axis once.
    pub fn permute(&self, order: impl AsRef<[isize]>) -> Result<Self> {
        Ok(self.view(self.layout().permute(order.as_ref())?, || {
            Origin::Permute(order.as_ref().to_vec())
        }))
    }

    /// The same elements, in the same row-major order, with another shape.
    ///
    /// # Errors
    /// The number of elements differs, or no strides can express the shape. In that case, reshape
    /// the result of [`Self::contiguous`].
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.view(self.layout().reshape(shape.as_ref())?, || Origin::Reshape))
    }

    /// Without `axis`, whose extent is 1.
    ///
    /// # Errors
    /// There is no such axis, or its extent is not 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        Ok(self.view(self.layout().squeeze(axis)?, || Origin::Reshape))
    }

    /// With a new axis of extent 1, which is `axis` of the result.
    ///
    /// # Errors
    /// There is no such place, or the rank would be too high.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        Ok(self.view(self.layout().unsqueeze(axis)?, || Origin::Reshape))
    }

    /// Repeated to fill `shape`, by NumPy's rules. The view cannot be written.
    ///
    /// # Errors
    /// The array does not broadcast to `shape`.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self {
            writable: false,
            ..self.view(self.layout().broadcast_to(shape.as_ref())?, || Origin::Copy)
        })
    }

    /// The array itself if it is row-major with no gaps, or else a [`copy`](Self::copy).
    ///
    /// # Errors
    /// There is no room for the copy.
    pub fn contiguous(&self) -> Result<Self> {
        if self.layout().is_contiguous() { Ok(self.clone()) } else { self.copy() }
    }

    /// A dense, writable array with the same elements and storage of its own.
    ///
    /// # Errors
    /// There is no room for it.
    pub fn copy(&self) -> Result<Self> {
        Ok(self
            .context
            .dense_copy(self.operand.clone(), self.shape())?
            .made_from(self, || Origin::Copy))
    }

    pub(super) fn view(&self, layout: Layout, origin: impl FnOnce() -> Origin) -> Self {
        let (context, operand) = (self.context.clone(), self.operand.with_layout(layout));
        Self { context, operand, writable: self.writable, trace: None }.made_from(self, origin)
    }
}
