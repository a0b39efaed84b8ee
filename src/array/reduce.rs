//! The options of a reduction, and how they turn into a call.

use super::{Array, Context, Expr};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Input};
use crate::layout::{Axes, AxisSet};
use crate::registry::{Centre, Operation, Options};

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
    axes: Axes,
    keepdims: bool,
    skip_nan: bool,
    ddof: Option<u32>,
    pub(super) mean: Option<Array>,
    pub(super) dtype: Option<DType>,
    accuracy: Option<Accuracy>,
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

    /// Makes a variance divide by `n - ddof`. The default is 1.
    pub fn ddof(self, ddof: u32) -> Self {
        Self { ddof: Some(ddof), ..self }
    }

    /// Takes `var` or `std` about `mean`, which is trusted. It has the result's shape, with or
    /// without the reduced axes.
    pub fn mean(self, mean: &Array) -> Self {
        Self { mean: Some(mean.clone()), ..self }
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

    /// The options for an input of `rank` axes, but for the dtype and the mean.
    pub(super) fn options(&self, context: &Context, rank: usize) -> Result<Options> {
        Ok(Options {
            axes: self.axes.resolve(rank)?,
            keepdims: self.keepdims,
            skip_nan: self.skip_nan,
            ddof: self.ddof.unwrap_or(1),
            accuracy: self.accuracy.unwrap_or(context.accuracy()),
            ..Options::default()
        })
    }

    /// The options for a whole operation, to which the dtype is only the result's.
    pub(super) fn whole_options(&self, context: &Context, rank: usize) -> Result<Options> {
        if self.mean.is_some() {
            return Err(Error::invalid("mean", "only var and std take a mean"));
        }
        Ok(Options { dtype: self.dtype, ..self.options(context, rank)? })
    }

    /// What the result is a function of: the converted elements, and any given mean.
    pub(super) fn arguments(&self, elements: &Expr, axes: AxisSet) -> Result<Vec<Expr>> {
        let elements = self.dtype.map_or_else(|| elements.clone(), |dtype| elements.cast(dtype));
        let mean =
            self.mean.as_ref().map(|mean| aligned(mean, elements.shape()?, axes, self.keepdims));
        Ok([elements].into_iter().chain(mean.transpose()?.map(Expr::from)).collect())
    }

    /// The input and the options of `operation` on `elements`.
    pub(super) fn lower(
        &self,
        context: &Context,
        operation: &dyn Operation,
        elements: &Expr,
    ) -> Result<(Input, Options)> {
        let elements = self.dtype.map_or_else(|| elements.clone(), |dtype| elements.cast(dtype));
        let mut input = elements.lower_on(context)?;
        let mut options = self.options(context, input.shape().len())?;
        // A result is a value of the elements' kind, and not a position or a count, if it is a float
        // when they are.
        if self.dtype.is_some()
            && operation.result(&input.clone().cast(DType::F32), &options)?.1.is_float()
        {
            let (own, dtype) = (operation.result(&input, &options)?.1, input.dtype());
            if dtype.is_float() && own.size() < dtype.size() {
                let cause = format!("it would give only the precision of {own}");
                return Err(Error::UnsupportedDType {
                    operation: operation.name().to_owned(),
                    dtype,
                    cause,
                });
            }
            options.dtype = self.dtype;
        }
        if let Some(mean) = &self.mean {
            let natural = operation.result(&input, &options)?.1;
            let mean = aligned(mean, input.shape(), options.axes, self.keepdims)?;
            let centred = deviations(&elements, &mean, natural.arithmetic())?.lower_on(context)?;
            // Only the exact algorithms can do without f64 arithmetic.
            if options.accuracy == Accuracy::Exact
                || (centred.needs_float64() && !context.device().has_float64())
            {
                (options.accuracy, options.mean) = (Accuracy::Exact, Some(mean.operand));
            } else {
                options.dtype = options.dtype.or(Some(natural));
                (input, options.centre) = (centred, Centre::Given);
            }
        }
        Ok((input, options))
    }
}

impl<A: Into<Axes>> From<A> for Reduce {
    fn from(axes: A) -> Self {
        Self::over(axes)
    }
}

/// `elements - mean`, in floats at least as wide as `real`.
fn deviations(elements: &Expr, mean: &Array, real: DType) -> Result<Expr> {
    let is_wide = |dtype: DType| dtype.size() == 8 && !dtype.is_float();
    if !is_wide(elements.dtype()?) {
        return Ok(elements.cast(real) - mean);
    }
    // One f64 cannot hold a 64-bit integer, but it holds each of its words.
    let words =
        |x: Expr| ((&x - x.cast(DType::U32)).cast(DType::F64), x.cast(DType::U32).cast(DType::F64));
    let (high, low) = words(elements.clone());
    if !is_wide(mean.dtype()) {
        return Ok(high - mean + low);
    }
    let (mean_high, mean_low) = words(mean.into());
    Ok((high - mean_high) + (low - mean_low))
}

/// A given mean with the reduced axes in place, so that it broadcasts against `shape`.
pub(super) fn aligned(
    mean: &Array,
    shape: &[usize],
    axes: AxisSet,
    keepdims: bool,
) -> Result<Array> {
    if mean.shape() == axes.reduce(shape, true) {
        Ok(mean.clone())
    } else if mean.shape() == axes.reduce(shape, false) {
        Ok(mean.view(mean.layout().with_axes(axes), || super::Origin::Reshape))
    } else {
        let (expected, actual) = (axes.reduce(shape, keepdims), mean.shape().to_vec());
        Err(Error::ShapeMismatch { what: "the given mean", expected, actual })
    }
}
