//! Views, which share an array's storage and copy nothing.

use super::{Array, Expr};
use crate::error::{Error, Result};
use crate::graph::{Step, View};
use crate::layout::{Layout, Slice, resolve_axis};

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
        self.view(View::Slice(axis, slice.into()))
    }

    /// The elements at one index of `axis`, without that axis. A negative index counts from the end.
    ///
    /// # Errors
    /// There is no such axis, or no such index.
    pub fn index(&self, axis: isize, index: isize) -> Result<Self> {
        self.view(View::Index(axis, index))
    }

    /// The axes in reverse order.
    #[must_use]
    pub fn transpose(&self) -> Self {
        self.with_layout(self.layout().transpose(), || Step::View(View::Transpose))
    }

    /// The axes in the given order.
    ///
    /// # Errors
    /// `order` does not name each axis once.
    pub fn permute(&self, order: impl AsRef<[isize]>) -> Result<Self> {
        self.view(View::Permute(order.as_ref().into()))
    }

    /// A view with two axes exchanged.
    ///
    /// # Errors
    /// There is no such axis.
    pub fn swap_axes(&self, first: isize, second: isize) -> Result<Self> {
        self.view(swapping(self.rank(), [first, second])?)
    }

    /// A view with another shape, whose elements are in the same row-major order. One extent may be [`OPEN`].
    ///
    /// ```
    /// let x = vkarray::Context::new()?.zeros([12], vkarray::DType::F32)?;
    /// assert_eq!(x.reshape([vkarray::OPEN, 3])?.shape(), [4, 3]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// The number of elements differs, or no strides can express the shape. In that case, reshape
    /// the result of [`Self::contiguous`], or use [`Expr::reshape`].
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.view(reshaping(shape.as_ref(), self.len())?)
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
        self.view(View::Diagonal)
    }

    /// Without `axis`, whose extent is 1.
    ///
    /// # Errors
    /// There is no such axis, or its extent is not 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        self.view(View::Squeeze(axis))
    }

    /// With a new axis of extent 1, which is `axis` of the result.
    ///
    /// # Errors
    /// There is no such place, or the rank would be too high.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        self.view(View::Unsqueeze(axis))
    }

    /// Repeated to fill `shape`, by NumPy's rules. The view cannot be written.
    ///
    /// # Errors
    /// The array does not broadcast to `shape`.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let layout = self.layout().broadcast_to(shape.as_ref())?;
        Ok(Self { writable: false, ..self.with_layout(layout, || Step::Cast) })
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
        let copy = self.context.dense_copy(self.operand.clone(), self.shape())?;
        Ok(copy.made_from(self, || Step::Cast))
    }

    /// A copy that cannot be written, for weights. An algorithm that transforms such an array does so once, and keeps the result with
    /// it. For Winograd's convolution, that takes up to four times the array's size again.
    ///
    /// ```
    /// let weights = vkarray::Context::new()?.array(&[1.0f32, 2.0], [2])?.frozen()?;
    /// assert_eq!(weights.assign(0), Err(vkarray::Error::NotWritable));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// There is no room for it, or this is inside a capture, whose every replay would write the copy.
    pub fn frozen(&self) -> Result<Self> {
        self.context.raw_device().refuse_in_capture("`frozen`")?;
        let copy = self.copy()?;
        copy.operand.buffer().inspect(|buffer| buffer.freeze());
        Ok(Self { writable: false, ..copy })
    }

    pub(crate) fn view(&self, view: View) -> Result<Self> {
        Ok(self.with_layout(view.of(self.layout())?, || Step::View(view)))
    }

    /// An array on the same storage, which `step` has made of this one.
    fn with_layout(&self, layout: Layout, step: impl FnOnce() -> Step) -> Self {
        let (context, operand) = (self.context.clone(), self.operand.with_layout(layout));
        Self { context, operand, writable: self.writable, trace: None, alias: self.alias }
            .made_from(self, step)
    }
}

/// The view that gives `len` elements this shape, with any open extent filled in.
pub(super) fn reshaping(shape: &[usize], len: usize) -> Result<View> {
    if !shape.contains(&OPEN) {
        return Ok(View::Reshape(shape.into()));
    }
    let known: Vec<_> = shape.iter().copied().filter(|&extent| extent != OPEN).collect();
    let others = Layout::dense(&known)?.len();
    if known.len() + 1 < shape.len() || others == 0 || !len.is_multiple_of(others) {
        let cause = format!("{len} elements do not settle one open extent beside {known:?}");
        return Err(Error::invalid("reshape", cause));
    }
    let filled = shape.iter().map(|&extent| if extent == OPEN { len / others } else { extent });
    Ok(View::Reshape(filled.collect()))
}

/// The view that exchanges two of `rank` axes.
pub(super) fn swapping(rank: usize, [first, second]: [isize; 2]) -> Result<View> {
    let mut order = Vec::from_iter(0..rank as isize);
    order.swap(resolve_axis(first, rank)?, resolve_axis(second, rank)?);
    Ok(View::Permute(order.into()))
}
