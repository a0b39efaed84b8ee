//! The options of a reduction, and how they turn into a call.

use super::{Array, Context, Expr};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::Accuracy;
use crate::layout::{Axes, AxisSet};
use crate::ops::reduce::Weighting;
use crate::registry::{AxisUse, Centre, Entry, Inputs, Options, Selection};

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
    keepdims: bool,
    skip_nan: bool,
    ddof: Option<u32>,
    pub(crate) mean: Option<Array>,
    pub(crate) dtype: Option<DType>,
    accuracy: Option<Accuracy>,
    pub(crate) weights: Option<Expr>,
    pub(crate) weighting: Option<Weighting>,
    pub(crate) mask: Option<Expr>,
    pub(crate) by: Option<(Expr, usize)>,
    pub(crate) drops_out_of_range: bool,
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

    /// Reduces the one axis by groups, so that it becomes an axis of `groups` results. `keys` is a vector of
    /// integers, with the group of each index. An element whose key is negative is left out. A key past
    /// the last group is [reported](Error::KeyOutOfRange) by a later read, unless the mask leaves its elements out.
    ///
    /// ```
    /// # use vkarray::{Context, Reduce};
    /// let gpu = Context::new()?;
    /// let (x, labels) = (gpu.array(&[1.0f32, 10.0, 3.0, 99.0], [4])?, gpu.array(&[0, 1, 0, -1], [4])?);
    /// assert_eq!(x.mean(Reduce::over(0).by(&labels, 2))?.to_vec::<f32>()?, [2.0, 10.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn by(self, keys: impl Into<Expr>, groups: usize) -> Self {
        Self { by: Some((keys.into(), groups)), ..self }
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
        Self { drops_out_of_range: true, ..self }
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
        Self { mask: Some(mask.into()), ..self }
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
        Self { weights: Some(weights.into()), ..self }
    }

    /// Says what the weights stand for. With float weights, a variance or a covariance whose ddof is not 0 is refused
    /// without it.
    ///
    /// ```
    /// # use vkarray::{Context, Reduce, Weighting};
    /// let gpu = Context::new()?;
    /// let (x, trust) = (gpu.array(&[1.0f32, 5.0], [2])?, gpu.array(&[0.25f32, 0.25], [2])?);
    /// assert!(x.var(Reduce::all().weights(&trust)).is_err());
    /// assert_eq!(x.var(Reduce::all().weights(&trust).weighting(Weighting::Reliability))?.item::<f32>()?, 8.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn weighting(self, weighting: Weighting) -> Self {
        Self { weighting: Some(weighting), ..self }
    }

    /// The weights, the mask and the keys that it has, in that order. Only the first has a derivative.
    pub(crate) fn selectors(&self) -> impl Iterator<Item = Expr> {
        let constants = self.mask.iter().chain(self.by.iter().map(|(keys, _)| keys));
        self.weights.iter().cloned().chain(constants.map(Expr::stop_gradient))
    }

    pub(crate) fn selection(&self) -> Result<Selection> {
        let weights = self.weights.as_ref().map(Expr::dtype).transpose()?;
        Ok(Selection {
            weights,
            mask: self.mask.is_some(),
            groups: self.by.as_ref().map(|&(_, groups)| groups),
        })
    }

    /// The options for an input of `rank` axes, but for the dtype and the mean.
    pub(crate) fn options(&self, context: &Context, rank: usize) -> Result<Options> {
        Ok(Options {
            axes: self.axes.resolve(rank)?,
            keepdims: self.keepdims || self.by.is_some(),
            selection: self.selection()?,
            skip_nan: self.skip_nan,
            ddof: self.ddof.unwrap_or(1),
            accuracy: self.accuracy.unwrap_or(context.accuracy()),
            ..Options::default()
        })
    }

    /// Puts itself into the options of an operation whose first input has `rank` axes. What only a
    /// reduction does with the dtype and the mean is left to [`Self::lower`].
    pub(crate) fn fill_in(
        &self,
        options: &mut Options,
        context: &Context,
        entry: &Entry,
        rank: usize,
    ) -> Result<()> {
        let signature = &entry.signature;
        // A `Kind::Whole` declares none of these, and is given them all.
        let is_open = signature.stores_inputs();
        let has_axes = self.axes != Axes::default();
        let unused = [
            ("axes", has_axes && *signature.axis_use() == AxisUse::None && !is_open),
            ("`keepdims`", self.keepdims && !signature.takes_keepdims() && !is_open),
            ("`skip_nan`", self.skip_nan && !signature.takes_skip_nan() && !is_open),
            ("mean; var and std do", self.mean.is_some() && !signature.reduces()),
        ];
        if let Some((option, _)) = unused.into_iter().find(|&(_, is_unused)| is_unused) {
            return Err(Error::invalid(entry.name(), format!("it takes no {option}")));
        }
        options.axes = match *signature.axis_use() {
            AxisUse::None if !is_open => AxisSet::default(),
            AxisUse::One(default) if !has_axes => Axes::from(default).resolve(rank)?,
            _ => self.axes.resolve(rank)?,
        };
        (options.keepdims, options.skip_nan) = (self.keepdims || self.by.is_some(), self.skip_nan);
        options.selection = self.selection()?;
        options.drops_out_of_range = self.drops_out_of_range;
        options.ddof = self.ddof.unwrap_or(options.ddof);
        options.accuracy = self.accuracy.unwrap_or(context.accuracy());
        options.dtype = self.dtype.filter(|_| !signature.converts_elements());
        Ok(())
    }

    /// `elements`, converted to the dtype if there is one, and with no NaN to skip lost by that.
    pub(crate) fn converted(&self, entry: &Entry, elements: &Expr) -> Expr {
        let Some(dtype) = self.dtype else { return elements.clone() };
        if !self.skip_nan || dtype.is_float() || !elements.dtype().is_ok_and(DType::is_float) {
            return elements.cast(dtype);
        }
        let is_kept = elements.equal(elements);
        match entry.operation.neutral_element() {
            Some(neutral) => is_kept.select(elements, neutral).cast(dtype),
            None => is_kept.select(elements.cast(dtype).cast(DType::F64), f64::NAN),
        }
    }

    /// What the result is a function of: the converted elements, and any given mean.
    pub(crate) fn arguments(
        &self,
        entry: &Entry,
        elements: &Expr,
        axes: AxisSet,
    ) -> Result<Vec<Expr>> {
        let elements = self.converted(entry, elements);
        let mean =
            self.mean.as_ref().map(|mean| aligned(mean, elements.shape()?, axes, self.keepdims));
        Ok([elements].into_iter().chain(mean.transpose()?.map(Expr::from)).collect())
    }

    /// Applies the dtype and the mean to a reduction, whose first input is `elements` converted.
    pub(crate) fn lower(
        &self,
        context: &Context,
        entry: &Entry,
        elements: &Expr,
        inputs: &mut Inputs,
        options: &mut Options,
    ) -> Result<()> {
        let result_dtype = |inputs: &Inputs, options: &Options| {
            let results = entry.operation.results(inputs, options)?;
            Ok::<_, Error>(results.first().map_or(DType::Bool, |&(_, dtype)| dtype))
        };
        if let Some(dtype) = self.dtype {
            let mut of_floats = inputs.clone();
            of_floats[0] = inputs[0].clone().cast(DType::F32);
            // A result is a value of the elements' kind, and not a position or a count, if it is a
            // float when they are.
            if result_dtype(&of_floats, options)?.is_float() {
                let own = result_dtype(inputs, options)?;
                if dtype.is_float() && own.size() < dtype.size() {
                    let operation = entry.name().to_owned();
                    let cause = format!("it would give only the precision of {own}");
                    return Err(Error::UnsupportedDType { operation, dtype, cause });
                }
                options.dtype = Some(dtype);
            }
        }
        if let Some(mean) = &self.mean {
            let natural = result_dtype(inputs, options)?;
            let mean = aligned(mean, inputs[0].shape(), options.axes, self.keepdims)?;
            let centred =
                deviations(&self.converted(entry, elements), &mean, natural.arithmetic())?
                    .lower_on(context)?;
            if options.accuracy == Accuracy::Exact {
                options.mean = Some(mean.operand);
            } else {
                options.dtype = options.dtype.or(Some(natural));
                (inputs[0], options.centre) = (centred, Centre::Given);
            }
        }
        Ok(())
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
    Ok(match (is_wide(elements.dtype()?), is_wide(mean.dtype())) {
        (false, _) => elements.cast(real) - mean,
        (true, false) => elements - mean.cast(DType::F64),
        // The difference of two such integers may not fit one. One f64 holds that of their upper words, or of their lower.
        (true, true) => {
            let words = |x: Expr| {
                ((&x - x.cast(DType::U32)).cast(DType::F64), x.cast(DType::U32).cast(DType::F64))
            };
            let ((high, low), (mean_high, mean_low)) =
                (words(elements.clone()), words(mean.into()));
            (high - mean_high) + (low - mean_low)
        }
    })
}

/// A given mean with the reduced axes in place, so that it broadcasts against `shape`.
pub(crate) fn aligned(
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
