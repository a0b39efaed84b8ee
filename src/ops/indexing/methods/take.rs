//! Taking elements by index, as methods of both [`Array`](crate::Array) and [`Expr`].

use crate::array::Expr;
use crate::dispatch::Reporting;
use crate::dtype::Scalar;
use crate::graph::{Node, Take};
use crate::launch::{Indexing, Outside};
use crate::layout::resolve_axis;

on_both! {
    /// Taking by index. Indices are of any integer dtype, and a negative one counts from the end. One that is
    /// out of range reads nothing, and is [reported](crate::Error::IndexOutOfRange) by a later read, unless a
    /// [`select`](Self::select) or a reduction's mask leaves its element out. That element is NaN, or 0 if it is no float.
    {
        /// The slices at `indices` along `axis`, whose place the indices' axes take. It fuses, as a function does.
        ///
        /// ```
        /// let gpu = vkarray::Context::new()?;
        /// let (x, at) = (gpu.array(&[10, 20, 30], [3])?, gpu.array(&[2, -3, 7], [3])?);
        /// assert_eq!(x.take(0, at.slice(0, ..2)?).to_vec::<i32>()?, [30, 10]);
        /// assert!(matches!(x.take(0, &at).to_vec::<i32>(), Err(vkarray::Error::IndexOutOfRange { .. })));
        /// assert_eq!(x.take_or(0, &at, -1).sum(..)?.item::<i64>()?, 39);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        pub fn take(&self, axis: isize, indices: impl Into<Expr>) -> Expr {
            Expr::from(self).taken(Indexing::Slices, axis, &indices.into(), None)
        }

        /// [`Self::take`], with `fill` and no error where an index is out of range.
        pub fn take_or(&self, axis: isize, indices: impl Into<Expr>, fill: impl Into<Scalar>) -> Expr {
            Expr::from(self).taken(Indexing::Slices, axis, &indices.into(), Some(fill.into()))
        }

        /// For each index, the element there on its own line along `axis`. The other axes broadcast.
        ///
        /// ```
        /// # use vkarray::{Context, Reduce};
        /// let x = Context::new()?.array(&[1, 9, 8, 2], [2, 2])?;
        /// let best = x.argmax(Reduce::over(1).keepdims())?;
        /// assert_eq!(x.take_along_axis(1, &best).eval()?.to_vec::<i32>()?, [9, 8]);
        /// # Ok::<(), vkarray::Error>(())
        /// ```
        pub fn take_along_axis(&self, axis: isize, indices: impl Into<Expr>) -> Expr {
            Expr::from(self).taken(Indexing::Elements, axis, &indices.into(), None)
        }

        /// [`Self::take_along_axis`], with `fill` and no error where an index is out of range.
        pub fn take_along_axis_or(&self, axis: isize, indices: impl Into<Expr>, fill: impl Into<Scalar>) -> Expr {
            Expr::from(self).taken(Indexing::Elements, axis, &indices.into(), Some(fill.into()))
        }
    }
}

impl Expr {
    pub(crate) fn taken(
        &self,
        indexing: Indexing,
        axis: isize,
        indices: &Self,
        fill: Option<Scalar>,
    ) -> Self {
        let outside = if fill.is_none() && !Reporting::is_off() {
            Outside::Reported
        } else {
            Outside::Filled(fill)
        };
        Self::derived([self.as_source(), indices.clone()], |nodes| {
            let axis = resolve_axis(axis, nodes[0].shape.len())?;
            Node::take(Take { indexing, axis, outside }, nodes)
        })
    }
}
