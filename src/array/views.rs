//! Views, which share an array's storage and copy nothing.

use super::{Array, Expr, Origin};
use crate::error::{Error, Result};
use crate::layout::{Layout, Slice};

/// In the shape given to [`Array::reshape`], the extent that is whatever the others leave.
pub const OPEN: usize = usize::MAX;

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

    /// The same elements, in the same row-major order, with another shape. One extent may be [`OPEN`].
    ///
    /// ```
    /// let x = vkarray::Context::new()?.zeros([12], vkarray::DType::F32)?;
    /// assert_eq!(x.reshape([vkarray::OPEN, 3])?.shape(), [4, 3]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// The number of elements differs, or no strides can express the shape. In that case, reshape
    /// the result of [`Self::contiguous`].
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let layout = match shape.as_ref() {
            shape if shape.contains(&OPEN) => self.layout().reshape(&closed(shape, self.len())?),
            shape => self.layout().reshape(shape),
        };
        Ok(self.view(layout?, || Origin::Reshape))
    }

    /// The elements in row-major order, as a vector.
    ///
    /// # Errors
    /// As for [`Self::reshape`].
    pub fn flatten(&self) -> Result<Self> {
        self.reshape([self.len()])
    }

    /// With `axis` reversed.
    ///
    /// # Errors
    /// There is no such axis.
    pub fn flip(&self, axis: isize) -> Result<Self> {
        self.slice(axis, Slice::from(..).step(-1))
    }

    /// The elements whose last two indices are equal, along one axis in place of those two.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// assert_eq!(x.diagonal()?.to_vec::<i32>()?, [1, 5]);
    /// assert_eq!(x.flip(1)?.diagonal()?.to_vec::<i32>()?, [3, 5]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// It has fewer than two axes.
    pub fn diagonal(&self) -> Result<Self> {
        let layout = self.layout().diagonal()?;
        if self.live_trace().is_none() {
            return Ok(self.view(layout, || Origin::Copy));
        }
        // Nothing writes to what is being differentiated, so a copy serves, and gathering has a derivative.
        let (mut column, side) = (vec![1; self.rank()], layout.shape()[layout.rank() - 1]);
        column[self.rank() - 2] = side;
        let square = self.slice(-2, Slice::of(..side))?;
        square.take_along_axis_or(-1, self.context.indices(&column), 0).eval()?.squeeze(-1)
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
        Expr::from(self).note_read();
        Ok(self
            .context
            .dense_copy(self.operand.clone(), self.shape())?
            .made_from(self, || Origin::Copy))
    }

    pub(super) fn view(&self, layout: Layout, origin: impl FnOnce() -> Origin) -> Self {
        let (context, operand) = (self.context.clone(), self.operand.with_layout(layout));
        Self { context, operand, writable: self.writable, trace: None, alias: self.alias }
            .made_from(self, origin)
    }
}

/// `shape` with its open extent filled in, for `len` elements.
fn closed(shape: &[usize], len: usize) -> Result<Vec<usize>> {
    let known: Vec<_> = shape.iter().copied().filter(|&extent| extent != OPEN).collect();
    let others = Layout::dense(&known)?.len();
    if known.len() + 1 < shape.len() || others == 0 || !len.is_multiple_of(others) {
        let cause = format!("{len} elements do not settle one open extent beside {known:?}");
        return Err(Error::invalid("reshape", cause));
    }
    Ok(shape.iter().map(|&extent| if extent == OPEN { len / others } else { extent }).collect())
}
