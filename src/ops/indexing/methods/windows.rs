//! Sliding windows, as a view of an [`Array`] or of an [`Expr`].

use crate::array::{Array, Called, Expr};
use crate::error::Result;
use crate::layout::Axes;
use crate::registry::Options;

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
        let operand = self.operand.with_layout(self.layout().windows(axis, size, step)?);
        let view = Self { writable: false, alias: self.alias, ..Self::new(&self.context, operand) };
        if self.live_trace().is_none() {
            return Ok(view);
        }
        let options =
            Options { axes: Axes::from(axis).resolve(self.rank())?, ..Options::default() };
        let options = options.with_parameter("size", size).with_parameter("step", step);
        Ok(Called::trace("vkarray::windows", options, vec![view], &[self.into()]).swap_remove(0))
    }
}

impl Expr {
    /// [`Array::windows`] of its elements, each of which is computed again for every window that has it.
    pub fn windows(&self, axis: isize, size: usize, step: usize) -> Self {
        self.viewed(
            |layout| layout.windows(axis, size, step),
            |array| array.windows(axis, size, step),
        )
    }
}
