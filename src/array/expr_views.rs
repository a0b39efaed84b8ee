//! Views of an expression: the same steps, on a view of each operand.

use super::{Array, Expr};
use crate::error::Result;
use crate::layout::{Layout, Slice};
use crate::registry::Autodiff;

/// Views. They store nothing, unless the expression is being differentiated.
impl Expr {
    /// As [`Array::slice`].
    pub fn slice(&self, axis: isize, slice: impl Into<Slice>) -> Self {
        let slice = slice.into();
        self.viewed(|layout| layout.slice(axis, slice), |array| array.slice(axis, slice))
    }

    /// As [`Array::index`].
    pub fn index(&self, axis: isize, index: isize) -> Self {
        self.viewed(|layout| layout.index(axis, index), |array| array.index(axis, index))
    }

    /// As [`Array::flip`].
    pub fn flip(&self, axis: isize) -> Self {
        self.slice(axis, Slice::from(..).step(-1))
    }

    /// As [`Array::transpose`].
    pub fn transpose(&self) -> Self {
        self.viewed(|layout| Ok(layout.transpose()), |array| Ok(array.transpose()))
    }

    /// As [`Array::permute`].
    pub fn permute(&self, order: impl AsRef<[isize]>) -> Self {
        self.viewed(|layout| layout.permute(order.as_ref()), |array| array.permute(&order))
    }

    /// As [`Array::squeeze`].
    pub fn squeeze(&self, axis: isize) -> Self {
        self.viewed(|layout| layout.squeeze(axis), |array| array.squeeze(axis))
    }

    /// As [`Array::unsqueeze`].
    pub fn unsqueeze(&self, axis: isize) -> Self {
        self.viewed(|layout| layout.unsqueeze(axis), |array| array.unsqueeze(axis))
    }

    pub(crate) fn viewed(
        &self,
        of_layout: impl Fn(&Layout) -> Result<Layout>,
        of_array: impl FnOnce(Array) -> Result<Array>,
    ) -> Self {
        let view = if self.mode() == Autodiff::None {
            Self::lowered([self], |[input], _| input.viewed(&of_layout))
        } else {
            self.stored().and_then(of_array).map(Self::from)
        };
        view.unwrap_or_else(Self::failed)
    }
}
