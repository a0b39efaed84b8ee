//! Sliding windows, as a view of an [`Array`] or of an [`Expr`].

use crate::array::{Array, Expr};
use crate::error::Result;
use crate::graph::View;

impl Array {
    /// A view of every `step`-th run of `size` elements along `axis`. The runs lie along that axis, and their
    /// elements along a new last one, so pooling and convolving are reductions. It cannot be written.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1.0f32, 3.0, 8.0, 2.0], [4])?;
    /// assert_eq!(x.windows(0, 2, 1)?.mean(-1)?.to_vec::<f32>()?, [2.0, 5.5, 5.0]);
    /// assert_eq!(x.square().windows(0, 2, 2).max(-1)?.to_vec::<f32>()?, [9.0, 64.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// There is no such axis, the size or the step is 0, the size is more than the axis has, or the rank
    /// would be too high.
    pub fn windows(&self, axis: isize, size: usize, step: usize) -> Result<Self> {
        Ok(Self { writable: false, ..self.view(View::Windows { axis, size, step })? })
    }
}

impl Expr {
    /// [`Array::windows`] of its elements, each of which is computed again for every window that has it.
    pub fn windows(&self, axis: isize, size: usize, step: usize) -> Self {
        self.view(View::Windows { axis, size, step })
    }
}
