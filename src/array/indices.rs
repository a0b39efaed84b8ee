//! Work that starts from indices, with no input array.

use super::{Array, Context, Expr};
use crate::error::{Error, Result};
use crate::launch::{Kernel, Operand, Usage};
use crate::layout::Layout;
use std::ops::Range;

/// Consecutive u64 indices: a range such as `0..1 << 40`, or the row-major indices of a shape such as
/// `[1000, 1000]`.
#[derive(Clone, Debug)]
pub struct Indices(Result<Layout>);

impl From<Range<u64>> for Indices {
    fn from(range: Range<u64>) -> Self {
        if usize::try_from(range.end).is_err() {
            return Self(Err(Error::SizeOverflow { shape: vec![usize::MAX] }));
        }
        let len = range.end.saturating_sub(range.start) as usize;
        Self(Layout::dense(&[len]).map(|layout| layout.starting_at(range.start as usize)))
    }
}

impl From<&[usize]> for Indices {
    fn from(shape: &[usize]) -> Self {
        Self(Layout::dense(shape))
    }
}

impl From<&Vec<usize>> for Indices {
    fn from(shape: &Vec<usize>) -> Self {
        shape.as_slice().into()
    }
}

impl<const N: usize> From<[usize; N]> for Indices {
    fn from(shape: [usize; N]) -> Self {
        shape.as_slice().into()
    }
}

impl Context {
    /// The indices as an expression of u64. Nothing is stored, so a function of it can be reduced
    /// over far more indices than memory would hold.
    ///
    /// ```
    /// # fn main() -> vkarray::Result<()> {
    /// let indices = vkarray::Context::new()?.indices(1 << 40..(1 << 40) + 1000);
    /// assert_eq!((indices % 10).equal(0).count_nonzero(..)?.item::<i64>()?, 100);
    /// # Ok(()) }
    /// ```
    pub fn indices(&self, indices: impl Into<Indices>) -> Expr {
        let Indices(layout) = indices.into();
        layout.map_or_else(Expr::failed, |layout| Expr::operand(self, Operand::indices(layout)))
    }

    /// Runs the body of a [`Kernel::for_each_index`] once for each index, in no particular order
    /// and in dispatches of bounded length. `arrays` are its buffers, and `params` its `vka_params`.
    ///
    /// # Errors
    /// The arrays are not the kernel's; one is not contiguous, is larger than a binding, or is to be
    /// written and cannot be; or there are more than 21 parameters.
    pub fn for_each_index(
        &self,
        kernel: &Kernel,
        indices: impl Into<Indices>,
        arrays: &[&Array],
        params: &[u32],
    ) -> Result<()> {
        let span = indices.into().0?.span();
        let span = span.start as u64..span.end as u64;
        arrays.iter().try_for_each(|&array| Expr::from(array).refuse_watched("for_each_index"))?;
        let operand = |(position, array): (usize, &&'_ Array)| match kernel.usage(position) {
            _ if array.context != *self => Err(Error::MixedContexts),
            _ if !array.layout().is_contiguous() => {
                Err(Error::invalid("for_each_index", "an array is not contiguous"))
            }
            Some(Usage::Write) => array.as_output(self).cloned(),
            _ => Ok(array.operand.clone()),
        };
        let operands = arrays.iter().enumerate().map(operand).collect::<Result<Vec<_>>>()?;
        let operands: Vec<_> = operands.iter().collect();
        self.encode(kernel.shader.name(), |encoder| {
            encoder.for_each_index(kernel, span, &operands, params)
        })
    }
}
