//! Views of an expression, which are nodes of its graph.

use super::Expr;
use super::views::{reshaping, swapping};
use crate::graph::{Node, View};
use crate::layout::{Layout, Slice};

/// A `shift` or a `sample` stores its source if that has more steps than this, and under differentiation so does a view or a `take`. Each use of a view
/// computes the source again, so in a loop of them the program would otherwise double at each pass.
const MAX_VIEWED_STEPS: u8 = 32;

/// Views. They store nothing, unless a long expression is being differentiated.
impl Expr {
    /// The part of `axis` that `slice` selects, as [`Array::slice`](super::Array::slice) gives.
    pub fn slice(&self, axis: isize, slice: impl Into<Slice>) -> Self {
        self.view(View::Slice(axis, slice.into()))
    }

    /// The elements at one index of `axis`, as [`Array::index`](super::Array::index) gives.
    pub fn index(&self, axis: isize, index: isize) -> Self {
        self.view(View::Index(axis, index))
    }

    /// The elements with `axis` reversed.
    pub fn flip(&self, axis: isize) -> Self {
        self.slice(axis, Slice::from(..).step(-1))
    }

    /// The axes in reverse order.
    pub fn transpose(&self) -> Self {
        self.view(View::Transpose)
    }

    /// The axes in the given order.
    pub fn permute(&self, order: impl AsRef<[isize]>) -> Self {
        self.view(View::Permute(order.as_ref().into()))
    }

    /// The elements with two axes exchanged.
    pub fn swap_axes(&self, first: isize, second: isize) -> Self {
        let view = self.shape().and_then(|shape| swapping(shape.len(), [first, second]));
        view.map_or_else(Self::failed, |view| self.view(view))
    }

    /// A view with another shape, whose elements are in the same row-major order. One extent may be [`OPEN`](crate::OPEN).
    /// Unlike [`Array::reshape`](super::Array::reshape), it works whatever the strides are.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1, 2, 3, 4], [2, 2])?;
    /// assert_eq!((x.transpose() * 10 + &x).reshape([4]).to_vec::<i32>()?, [11, 32, 23, 44]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Self {
        let view =
            self.shape().and_then(|own| reshaping(shape.as_ref(), Layout::dense(own)?.len()));
        view.map_or_else(Self::failed, |view| self.view(view))
    }

    /// The elements without `axis`, whose extent is 1.
    pub fn squeeze(&self, axis: isize) -> Self {
        self.view(View::Squeeze(axis))
    }

    /// The elements with a new axis of extent 1, which is `axis` of the result.
    pub fn unsqueeze(&self, axis: isize) -> Self {
        self.view(View::Unsqueeze(axis))
    }

    pub(crate) fn view(&self, view: View) -> Self {
        Self::derived([self.as_source()], |nodes| Node::view(view, nodes))
    }

    /// The expression as the source of a view or of a `take`.
    pub(crate) fn as_source(&self) -> Self {
        if self.is_watched() { self.stored_if_long() } else { self.clone() }
    }

    /// The expression, which is evaluated now if it has many steps.
    pub(crate) fn stored_if_long(&self) -> Self {
        let is_long = self.node.as_ref().is_ok_and(|node| node.size > MAX_VIEWED_STEPS);
        if is_long { self.eval().map_or_else(Self::failed, Self::from) } else { self.clone() }
    }
}
