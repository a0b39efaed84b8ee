//! Statistics that are gathered chunk by chunk.
//!
//! The running state of a sum is a *ledger*: a row of u32 words that holds a count and exact sums as wide
//! fixed-point numbers. Adding two ledgers rounds nothing, so the order of the chunks does not matter.

mod chunk;
mod covariance;
mod fields;
mod format;
mod histogram;
mod merging;
mod quantiles;
mod summing;

pub use covariance::PartialCovariance;
pub use histogram::PartialHistogram;
pub use merging::Mergeable;
pub use quantiles::QuantileSearch;

use super::{Array, Context, Expr, Reduce};
use crate::array::{ambiguous_weights, per_output_in_line};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::Accuracy;
use crate::layout::{Axes, AxisSet};
use crate::ops::reduce::partial::{self, CARRY, OPEN};
use crate::ops::reduce::{Addends, DDOF, GIVEN_MEAN, STATED_WEIGHTING, Weighting};
use crate::registry::{Options, Registry};
use std::sync::Arc;
use summing::{Summing, options_differ};

/// The word of a ledger that says whether there was a NaN.
const NAN_FLAG: isize = 3;

/// The count, the sum, the sum of squares and the extremes of the chunks so far, for each output, with nothing
/// rounded. Any split of the data, merged in any order on any devices, gives the same bits.
///
/// ```
/// # use vkarray::{Context, Partial};
/// # fn main() -> vkarray::Result<()> {
/// let gpu = Context::new()?;
/// let mut columns = gpu.array(&[1.0f32, 10.0, 2.0, 20.0], [2, 2])?.partial(0)?;
/// columns.add(gpu.array(&[3.0f32, 30.0], [1, 2])?)?;
/// let elsewhere = Partial::from_bytes(&Context::new()?, &columns.to_bytes()?)?;
/// assert_eq!(elsewhere.std()?.to_vec::<f32>()?, [1.0, 10.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Partial {
    settings: Settings,
    /// A ledger for each output. The array is replaced and never written, so clones can share it.
    ledgers: Array,
    /// A row with the least number of each output, and one with the greatest. Version 1 of the stored format has none.
    extremes: Option<Array>,
    /// The operations on ledgers of these dtypes.
    registry: Arc<Registry>,
    /// Whether some chunk's vector of weights fitted its last axis as well as the reduced one.
    has_ambiguous_weights: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Settings {
    summing: Summing,
    /// A chunk's shape with 1 on each reduced axis. With groups, that axis has one entry for each group.
    shape: Vec<usize>,
    axes: AxisSet,
    is_grouped: bool,
    keepdims: bool,
    accuracy: Accuracy,
}

impl Partial {
    pub(crate) fn new(chunk: &Expr, reduce: &Reduce) -> Result<Self> {
        if reduce.inputs.get(GIVEN_MEAN).is_some() {
            let cause = "give the mean at the end, to `var_about` or `std_about`";
            return Err(Error::invalid(OPEN, cause));
        }
        let settings = Settings::of(chunk, reduce)?;
        let registry = settings.registry()?;
        settings.open(chunk.context()?, registry, chunk, reduce)
    }

    /// Adds a chunk. Only its extents along the reduced axes may differ from the first chunk's.
    ///
    /// # Errors
    /// The chunk's shape or dtype differs, these statistics have groups or weights, this is in a capture, or as for
    /// [`Expr::sum`]. Nothing changes then.
    pub fn add(&mut self, chunk: impl Into<Expr>) -> Result<()> {
        self.add_with(chunk, Reduce::all())
    }

    /// Adds a chunk that has its own keys, mask or weights. `selection` gives those, the kind of the weights, and
    /// whether to [drop](Reduce::drop_out_of_range) keys past the end. Its other options are ignored.
    ///
    /// # Errors
    /// As for [`Self::add`], or the number of groups or the weights' dtype differs from the first chunk's.
    pub fn add_with(&mut self, chunk: impl Into<Expr>, selection: Reduce) -> Result<()> {
        let stated = STATED_WEIGHTING.among(&selection.parameters);
        let Self { settings, registry, .. } =
            self.under(self.settings.summing.with_weighting(stated)?)?;
        let chunk = chunk.into().meeting(settings.summing.dtype).into_owned();
        self.merge(&settings.open(self.ledgers.context(), registry, &chunk, &selection)?)
    }

    /// Adds all the chunks of `other`. If it belongs to another context, move it over with [`Self::to_bytes`] first.
    ///
    /// # Errors
    /// The two differ in shape, dtype, level, options or context. Nothing changes then.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let summing = self.settings.merged(&other.settings)?.summing;
        let (mut all, other) = (self.under(summing)?, other.under(summing)?);
        let gpu = self.ledgers.context();
        // A replay would add to the ledgers as they are now, and not to the latest.
        gpu.raw_device().refuse_in_capture("adding to partial statistics")?;
        let words = all.ledgers.cast(DType::U64) + &other.ledgers;
        all.ledgers = run(gpu, &all.registry, CARRY, &words, None, &along_ledgers()?)?;
        let extremes = self.extremes.as_ref().zip(other.extremes.as_ref()).map(|(ours, theirs)| {
            let (both, over) = (gpu.stack(0, [ours, theirs])?, Reduce::over(0).skip_nan());
            gpu.stack(0, [both.index(1, 0)?.min(over.clone())?, both.index(1, 1)?.max(over)?])
        });
        all.extremes = extremes.transpose()?;
        all.has_ambiguous_weights |= other.has_ambiguous_weights;
        *self = all;
        Ok(())
    }

    /// These statistics, with what their weights stand for. Float weights need that only for a variance, so it can
    /// be said here, as well as by [`Reduce::weighting`] at the start.
    ///
    /// # Errors
    /// The weights are of the other kind already. Integer weights, and any in bytes of version 2, are counts.
    pub fn with_weighting(&self, weighting: Weighting) -> Result<Self> {
        self.under(self.settings.summing.with_weighting(Some(weighting))?)
    }

    /// These statistics under `summing`, which differs from their own at most in the kind of the weights.
    /// Frequency weights have no use for a ledger's last sum, so it is cut off.
    fn under(&self, summing: Summing) -> Result<Self> {
        let mut changed = self.clone();
        changed.settings.summing = summing;
        let addends = changed.settings.addends();
        if addends != self.settings.addends() {
            changed.ledgers = self.ledgers.slice(1, ..addends.stored_words() as isize)?;
            changed.registry = changed.settings.registry()?;
        }
        Ok(changed)
    }

    /// The number of elements that count so far, as i64.
    ///
    /// # Errors
    /// These statistics have weights, whose sum takes its place; or there is no room.
    pub fn count(&self) -> Result<Array> {
        if self.settings.summing.weights.is_some() {
            return Err(Error::invalid(OPEN, "statistics with weights keep no count"));
        }
        let word = |at| self.ledgers.index(1, at).map(|word| word.cast(DType::I64));
        (word(0)? + word(1)? * (1i64 << 32)).eval()?.reshape(self.settings.result_shape())
    }

    /// The sum so far. Like the other results, it is as [`Array::sum`] would give for all the chunks
    /// together at [`Accuracy::Exact`].
    ///
    /// # Errors
    /// A chunk's vector of weights fitted two axes, as for [`Reduce::weights`]; or there is no room for it.
    pub fn sum(&self) -> Result<Array> {
        if self.has_ambiguous_weights {
            return Err(ambiguous_weights("sum"));
        }
        self.finish("sum", None)
    }

    /// The mean so far.
    ///
    /// # Errors
    /// There is no room for it.
    pub fn mean(&self) -> Result<Array> {
        self.finish("mean", None)
    }

    /// The variance so far.
    ///
    /// # Errors
    /// [The kind of the weights](Self::with_weighting) is not known yet, or there is no room for the result.
    pub fn var(&self) -> Result<Array> {
        self.finish("var", None)
    }

    /// The standard deviation so far.
    ///
    /// # Errors
    /// As for [`Self::var`].
    pub fn std(&self) -> Result<Array> {
        self.finish("std", None)
    }

    /// The variance about `mean`, as with [`Reduce::mean`].
    ///
    /// # Errors
    /// The mean does not have the result's shape, or there is no room.
    pub fn var_about(&self, mean: &Array) -> Result<Array> {
        self.finish("var", Some(mean))
    }

    /// The standard deviation about `mean`.
    ///
    /// # Errors
    /// As for [`Self::var_about`].
    pub fn std_about(&self, mean: &Array) -> Result<Array> {
        self.finish("std", Some(mean))
    }

    /// The least element so far. With none, it is NaN or the dtype's greatest value. Weights play no part in it.
    ///
    /// # Errors
    /// Some of the chunks came from bytes of version 1, which keep no extremes; or there is no room.
    pub fn min(&self) -> Result<Array> {
        self.extreme(0)
    }

    /// The greatest element so far.
    ///
    /// # Errors
    /// As for [`Self::min`].
    pub fn max(&self) -> Result<Array> {
        self.extreme(1)
    }

    fn extreme(&self, row: isize) -> Result<Array> {
        let missing =
            || Error::invalid(OPEN, "statistics that were stored in version 1 have no min or max");
        let Summing { dtype, skip_nan, .. } = self.settings.summing;
        let numbers = self.extremes.as_ref().ok_or_else(missing)?.index(0, row)?;
        let extremes = match dtype.is_float() && !skip_nan {
            true => self.ledgers.index(1, NAN_FLAG)?.select(f64::NAN, numbers).eval()?,
            false => numbers.copy()?,
        };
        extremes.reshape(self.settings.result_shape())
    }

    /// Rounds the ledgers to `statistic`, about `mean` if that is given.
    fn finish(&self, statistic: &str, mean: Option<&Array>) -> Result<Array> {
        let Settings { summing, ref shape, axes, is_grouped, keepdims, .. } = self.settings;
        if mean.is_some() && (summing.weights.is_some() || is_grouped) {
            let cause = "it takes no given mean beside groups or weights";
            return Err(Error::invalid(statistic, cause));
        }
        if matches!(statistic, "var" | "std") {
            Weighting::check_known(summing.weighting, summing.ddof, statistic)?;
        }
        let as_column = |mean: &Array| -> Result<Expr> {
            Expr::from(mean).refuse_watched(OPEN)?;
            Ok(per_output_in_line(&mean.into(), shape, axes, keepdims)?.reshape([mean.len(), 1]))
        };
        let dtype = summing.converts.then_some(summing.dtype);
        let options = Options { dtype, ..along_ledgers()? }.with(&DDOF, summing.ddof);
        let mean = mean.map(as_column).transpose()?.map(|mean| (GIVEN_MEAN, mean));
        let (gpu, words) = (self.ledgers.context(), Expr::from(&self.ledgers));
        let results = run(gpu, &self.registry, statistic, &words, mean, &options)?;
        results.reshape(self.settings.result_shape())
    }
}

impl Settings {
    fn addends(&self) -> Addends {
        let Summing { dtype, weights, .. } = self.summing;
        Addends { elements: dtype, weights, squares_weights: self.summing.squares_weights() }
    }

    fn result_shape(&self) -> Vec<usize> {
        if self.is_grouped {
            self.shape.clone()
        } else {
            self.axes.reduce(&self.shape, self.keepdims)
        }
    }

    /// The settings of two merged partial statistics, if they can be merged.
    fn merged(&self, theirs: &Self) -> Result<Self> {
        let what = "the partial statistics to merge";
        Error::check_shape(what, &self.shape, &theirs.shape)?;
        let merged = Self { summing: self.summing.merged(theirs.summing, what)?, ..self.clone() };
        if self.accuracy != theirs.accuracy {
            let cause = format!("the levels are {} and {}", self.accuracy, theirs.accuracy);
            return Err(Error::invalid("merge", cause));
        }
        let is_alike = merged == Self { summing: merged.summing, ..theirs.clone() };
        is_alike.then_some(merged).ok_or_else(options_differ)
    }

    fn ledger_shape(&self) -> [usize; 2] {
        [self.shape.iter().product(), self.addends().stored_words()]
    }

    /// A private registry of the operations that fill, add and round such ledgers.
    fn registry(&self) -> Result<Arc<Registry>> {
        let mut registry = Registry::empty();
        partial::register(&mut registry, self.addends())?;
        Ok(Arc::new(registry))
    }
}

/// The options of a call that reduces the words of each ledger, which lie along the second of two axes.
fn along_ledgers() -> Result<Options> {
    Axes::from(1).resolve(2).map(Options::over)
}

/// Calls an operation of a [`Settings::registry`] on `x` and the `named` inputs.
fn run(
    context: &Context,
    registry: &Registry,
    operation: &str,
    x: &Expr,
    named: impl IntoIterator<Item = (&'static str, Expr)>,
    options: &Options,
) -> Result<Array> {
    let named = named.into_iter().map(|(name, input)| Ok((name, input.lower_on(context)?)));
    let (x, named) = (x.lower_on(context)?, named.collect::<Result<Vec<_>>>()?);
    let mut outputs = context.encode_with(registry, operation, |encoder| {
        encoder.apply_named(operation, [x], named, options, &[])
    })?;
    Ok(Array::new(context, outputs.swap_remove(0)))
}
