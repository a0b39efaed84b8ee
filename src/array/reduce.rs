//! The axes and options that a caller gives a reduction, or any other call that takes axes.

use super::Expr;
use crate::dtype::DType;
use crate::kinds::{DROP_OUT_OF_RANGE, END, GROUPS, KEYS, MASK, MAX_TOTAL, START, WEIGHTS};
use crate::launch::Accuracy;
use crate::layout::Axes;
use crate::registry::{Named, Value};

/// The axes and options of a reduction. Where the axes are all that is needed, pass them alone: `0`,
/// `-1`, `[0, 2]`, or `..` for all.
///
/// ```
/// # use vkarray::{Context, Reduce};
/// # fn main() -> vkarray::Result<()> {
/// let x = Context::new()?.array(&[1.0, f32::NAN, 3.0, 2.0, 4.0, 6.0], [2, 3])?;
/// let mean = x.mean(Reduce::over(1).skip_nan())?;
/// let var = x.var(Reduce::over(1).skip_nan().ddof(0).mean(&mean).keepdims())?;
/// assert_eq!((var.shape(), var.to_vec::<f32>()?[0]), (&[2, 1][..], 1.0));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reduce {
    pub(crate) axes: Axes,
    pub(crate) keepdims: bool,
    pub(crate) skip_nan: bool,
    pub(crate) dtype: Option<DType>,
    pub(crate) accuracy: Option<Accuracy>,
    pub(crate) inputs: Named<Expr>,
    /// An operation ignores those of these that it does not have, so that one `Reduce` serves a mean and a variance.
    pub(crate) parameters: Named<Value>,
    /// Whether each element then gets its group's result, so that derivative rules need not know of groups.
    pub(crate) spreads_groups: bool,
}

impl Reduce {
    /// Over all axes.
    pub fn all() -> Self {
        Self::default()
    }

    /// Over these axes. An empty list reduces nothing.
    pub fn over(axes: impl Into<Axes>) -> Self {
        Self { axes: axes.into(), ..Self::default() }
    }

    /// Keeps the reduced axes, with extent 1, so that the result broadcasts against the input.
    pub fn keepdims(self) -> Self {
        Self { keepdims: true, ..self }
    }

    /// Leaves NaNs out of the values and of the count.
    pub fn skip_nan(self) -> Self {
        Self { skip_nan: true, ..self }
    }

    /// Converts each element to `dtype` first, and gives a result of that dtype. Positions, counts
    /// and truth values keep theirs. With an integer dtype, a mean or a variance is computed as f64
    /// and then truncated.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Asks for this level, in place of the context's.
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        Self { accuracy: Some(accuracy), ..self }
    }

    /// Reduces the one axis by groups, so that it becomes an axis of `groups` results. `keys` is a vector of
    /// integers, with the group of each index. An element whose key is negative is left out. A key past
    /// the last group is [reported](crate::Error::KeyOutOfRange) by a later read, unless the mask leaves its elements out.
    ///
    /// ```
    /// # use vkarray::{Context, Reduce};
    /// let gpu = Context::new()?;
    /// let (x, labels) = (gpu.array(&[1.0f32, 10.0, 3.0, 99.0], [4])?, gpu.array(&[0, 1, 0, -1], [4])?);
    /// assert_eq!(x.mean(Reduce::over(0).by(&labels, 2))?.to_vec::<f32>()?, [2.0, 10.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn by(self, keys: impl Into<Expr>, groups: usize) -> Self {
        self.input(KEYS, keys).offering(GROUPS.name(), groups)
    }

    /// Leaves out the elements whose [key](Self::by) is past the last group, and reports nothing.
    ///
    /// ```
    /// # use vkarray::{Context, Reduce};
    /// let gpu = Context::new()?;
    /// let (x, keys) = (gpu.array(&[10, 20, 30], [3])?, gpu.array(&[0, 1, 2], [3])?);
    /// assert!(x.sum(Reduce::over(0).by(&keys, 2))?.to_vec::<i64>().is_err());
    /// assert_eq!(x.sum(Reduce::over(0).by(&keys, 2).drop_out_of_range())?.to_vec::<i64>()?, [10, 20]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn drop_out_of_range(self) -> Self {
        self.offering(DROP_OUT_OF_RANGE.name(), true)
    }

    /// Reduces the one axis over ranges, so that it becomes an axis with a result for each: that of the elements from `start` up to but not including `end`.
    ///
    /// Both are integers of one shape. Vectors lie along the axis. Otherwise they have the rank of the elements, and broadcast with those on the other axes.
    /// Ranges may overlap. One with `end` ≤ `start` is empty, and any other that leaves the axis is [reported](crate::Error::BadRanges) by a later read.
    /// Only the elements in the ranges are computed.
    ///
    /// ```
    /// # use vkarray::{Context, Reduce};
    /// let gpu = Context::new()?;
    /// let (x, offsets) = (gpu.array(&[3, 5, 7], [3])?, gpu.array(&[0, 2, 2, 3], [4])?);
    /// let rows = Reduce::over(0).within(offsets.slice(0, ..-1)?, offsets.slice(0, 1..)?);
    /// assert_eq!(x.sum(rows)?.to_vec::<i64>()?, [8, 0, 7]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn within(self, start: impl Into<Expr>, end: impl Into<Expr>) -> Self {
        self.input(START, start).input(END, end)
    }

    /// Sets the bound on the total length of the [ranges](Self::within) of all results, by which dispatches are kept short. Passing it is
    /// [reported](crate::Error::BadRanges) by a later read. The default is 256 for each result, plus the axis's length for each line. The lines add at most 2³², or the
    /// elements of the largest array if those are more.
    pub fn max_total(self, elements: usize) -> Self {
        self.offering(MAX_TOTAL.name(), elements)
    }

    /// Counts only the elements at which `mask`, which broadcasts to them, is not zero. The others' values never
    /// matter, and get no gradient.
    ///
    /// ```
    /// # use vkarray::{Context, Reduce};
    /// let x = Context::new()?.array(&[1.0f32, -7.0, 3.0], [3])?;
    /// assert_eq!(x.mean(Reduce::all().mask(x.greater(0)))?.item::<f32>()?, 2.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn mask(self, mask: impl Into<Expr>) -> Self {
        self.input(MASK, mask)
    }

    /// Weighs each element, in `sum`, `mean`, `var`, `std`, `cov` and `cor`. Integer and bool weights are counts, whose
    /// sum takes the place of the number of elements. A variance with float weights needs [`Self::weighting`].
    ///
    /// The weights broadcast to the elements, but a vector that fits the one reduced axis lies along that. If it
    /// fits a different last axis too, `sum` refuses it: `unsqueeze` it to say which is meant.
    ///
    /// ```
    /// # use vkarray::{Context, Reduce};
    /// let gpu = Context::new()?;
    /// let (x, often) = (gpu.array(&[1.0f32, 5.0], [2])?, gpu.array(&[3, 1], [2])?);
    /// assert_eq!(x.var(Reduce::all().weights(&often))?.item::<f32>()?, 4.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn weights(self, weights: impl Into<Expr>) -> Self {
        self.input(WEIGHTS, weights)
    }

    /// Gives the call the optional input of this name.
    pub(crate) fn input(mut self, name: &'static str, input: impl Into<Expr>) -> Self {
        self.inputs.set(name, input.into());
        self
    }

    /// Sets a parameter, for an operation that has it.
    pub(crate) fn offering(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.parameters.set(name, value.into());
        self
    }
}

impl<A: Into<Axes>> From<A> for Reduce {
    fn from(axes: A) -> Self {
        Self::over(axes)
    }
}
