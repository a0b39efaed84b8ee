//! Views: maps of indices that strides can express.

use crate::error::Result;
use crate::layout::{Layout, Shape, Slice};
use crate::short_sort::sort_short;
use smallvec::SmallVec;

/// A way to look at the elements of an array or an expression. Each variant is the `Array` method of its name.
#[derive(Clone, Debug)]
pub(crate) enum View {
    Slice(isize, Slice),
    Index(isize, isize),
    Diagonal,
    Transpose,
    Permute(SmallVec<[isize; 4]>),
    Reshape(Shape),
    Squeeze(isize),
    Unsqueeze(isize),
    Windows { axis: isize, size: usize, step: usize },
}

impl View {
    /// The layout of this view of elements that lie as in `layout`.
    pub(crate) fn of(&self, layout: &Layout) -> Result<Layout> {
        match *self {
            Self::Slice(axis, slice) => layout.slice(axis, slice),
            Self::Index(axis, index) => layout.index(axis, index),
            Self::Diagonal => layout.diagonal(),
            Self::Transpose => Ok(layout.transpose()),
            Self::Permute(ref order) => layout.permute(order),
            Self::Reshape(ref shape) => layout.reshape(shape),
            Self::Squeeze(axis) => layout.squeeze(axis),
            Self::Unsqueeze(axis) => layout.unsqueeze(axis),
            Self::Windows { axis, size, step } => layout.windows(axis, size, step),
        }
    }

    /// Whether the view picks a subset of the elements, each at most once.
    pub(crate) fn is_part(&self) -> bool {
        matches!(self, Self::Slice(..) | Self::Index(..) | Self::Diagonal)
    }

    /// The view that undoes this one on elements of `shape`, if this one has each of them exactly once.
    pub(crate) fn inverse(&self, shape: &[usize]) -> Option<Self> {
        match self {
            Self::Transpose => Some(Self::Transpose),
            Self::Permute(order) => {
                let mut undo: SmallVec<_> = (0..order.len() as isize).collect();
                sort_short(&mut undo, |&axis| {
                    order[axis as usize].rem_euclid(order.len() as isize)
                });
                Some(Self::Permute(undo))
            }
            Self::Reshape(_) | Self::Squeeze(_) | Self::Unsqueeze(_) => {
                Some(Self::Reshape(shape.into()))
            }
            _ => None,
        }
    }
}
