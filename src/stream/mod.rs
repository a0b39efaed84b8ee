//! Statistics that are gathered in pieces.

mod chunk;
mod covariance;
mod format;
mod histogram;
mod merging;
mod quantiles;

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
#[derive(Clone)]
pub struct Partial {
    settings: Settings,
    /// A row of u32 for each output. It is replaced and never written, so clones can share it.
    ledgers: Array,
    /// A row with the least number of each output, and one with the greatest. The first format had none.
    extremes: Option<Array>,
    registry: Arc<Registry>,
    /// Whether some chunk's vector of weights fitted its last axis as well as the reduced one.
    has_ambiguous_weights: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Settings {
    /// That of a chunk, with extent 1 on the reduced axes, or else that of the groups.
    shape: Vec<usize>,
    axes: AxisSet,
    /// That of the elements, once converted.
    dtype: DType,
    /// Whether chunks are converted to that dtype, and results have it.
    converts: bool,
    weights: Option<DType>,
    /// None until the caller says what float weights stand for.
    weighting: Option<Weighting>,
    is_grouped: bool,
    keepdims: bool,
    skip_nan: bool,
    ddof: u32,
    accuracy: Accuracy,
}

impl Partial {
    pub(crate) fn new(chunk: &Expr, reduce: &Reduce) -> Result<Self> {
        if reduce.inputs.get(GIVEN_MEAN).is_some() {
            return Err(Error::invalid(
                OPEN,
                "give the mean at the end, to `var_about` or `std_about`",
            ));
        }
        let settings = Settings::of(chunk, reduce)?;
        let registry = Arc::new(ledger_registry(settings.addends())?);
        settings.open(chunk.context()?, registry, chunk, reduce)
    }

    /// Takes in a chunk. Only its extents along the reduced axes may differ from the first chunk's.
    ///
    /// # Errors
    /// Its shape or its dtype differs, these statistics have groups or weights, this is in a capture, or as for
    /// [`Expr::sum`]. Nothing changes then.
    pub fn add(&mut self, chunk: impl Into<Expr>) -> Result<()> {
        self.add_with(chunk, Reduce::all())
    }

    /// [`Self::add`] with the chunk's own keys, mask and weights, and any kind of those, which `selection` has. It also says whether to
    /// [drop](Reduce::drop_out_of_range) keys past the end, and its other options are ignored.
    ///
    /// # Errors
    /// Also if the number of groups or the weights' dtype differs from the first chunk's.
    pub fn add_with(&mut self, chunk: impl Into<Expr>, selection: Reduce) -> Result<()> {
        let stated = STATED_WEIGHTING
            .among(&selection.parameters)
            .map(|weighting| self.with_weighting(weighting))
            .transpose()?;
        let Self { settings, registry, .. } = stated.as_ref().unwrap_or(self);
        let chunk = chunk.into().meeting(settings.dtype).into_owned();
        self.take_in(&settings.clone().open(
            self.ledgers.context(),
            registry.clone(),
            &chunk,
            &selection,
        )?)
    }

    /// Takes in all that `other` has. One of another context goes through [`Self::to_bytes`] first.
    ///
    /// # Errors
    /// Its shape, dtype, level, options or context differ. Nothing changes then.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.take_in(other)
    }

    /// These statistics, with what their weights stand for. Float weights need that only for a variance, so it can
    /// be said here, as well as by [`Reduce::weighting`] at the start.
    ///
    /// # Errors
    /// They are of the other kind already. Integer weights, and any in bytes of version 2, are counts.
    pub fn with_weighting(&self, weighting: Weighting) -> Result<Self> {
        let said = Weighting::of(self.settings.weights, Some(weighting));
        self.under(Settings {
            weighting: Weighting::joined(self.settings.weighting, said)?,
            ..self.settings.clone()
        })
    }

    /// With settings that differ at most in the kind of the weights. Counts have no use for a ledger's last sum.
    fn under(&self, settings: Settings) -> Result<Self> {
        let addends = settings.addends();
        if addends == self.settings.addends() {
            return Ok(Self { settings, ..self.clone() });
        }
        let ledgers = self.ledgers.slice(1, ..addends.stored_words() as isize)?;
        Ok(Self {
            settings,
            ledgers,
            registry: Arc::new(ledger_registry(addends)?),
            ..self.clone()
        })
    }

    /// The number of elements that count so far, as i64.
    ///
    /// # Errors
    /// These statistics have weights, whose sum takes its place; or there is no room.
    pub fn count(&self) -> Result<Array> {
        if self.settings.weights.is_some() {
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
    /// It needs [the kind of the weights](Self::with_weighting), or there is no room for it.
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
        let numbers = self.extremes.as_ref().ok_or_else(missing)?.index(0, row)?;
        let extremes = match self.settings.dtype.is_float() && !self.settings.skip_nan {
            true => self.ledgers.index(1, NAN_FLAG)?.select(f64::NAN, numbers).eval()?,
            false => numbers.copy()?,
        };
        extremes.reshape(self.settings.result_shape())
    }

    fn take_in(&mut self, other: &Self) -> Result<()> {
        let settings = self.settings.merged(&other.settings)?;
        let (mut all, other) = (self.under(settings.clone())?, other.under(settings)?);
        let gpu = self.ledgers.context();
        // A replay would add to the ledgers as they are now, and not to the latest.
        gpu.raw_device().refuse_in_capture("adding to partial statistics")?;
        let ledgers = all.over_words(
            CARRY,
            &(all.ledgers.cast(DType::U64) + &other.ledgers),
            None,
            Options::default(),
        )?;
        let extremes = self.extremes.as_ref().zip(other.extremes.as_ref()).map(|(ours, theirs)| {
            let (both, over) = (gpu.stack(0, [ours, theirs])?, Reduce::over(0).skip_nan());
            gpu.stack(0, [both.index(1, 0)?.min(over.clone())?, both.index(1, 1)?.max(over)?])
        });
        (all.extremes, all.ledgers) = (extremes.transpose()?, ledgers);
        all.has_ambiguous_weights |= other.has_ambiguous_weights;
        *self = all;
        Ok(())
    }

    fn finish(&self, statistic: &str, mean: Option<&Array>) -> Result<Array> {
        let Settings { shape, axes, keepdims, .. } = &self.settings;
        if mean.is_some() && (self.settings.weights.is_some() || self.settings.is_grouped) {
            return Err(Error::invalid(
                statistic,
                "it takes no given mean beside groups or weights",
            ));
        }
        if matches!(statistic, "var" | "std") {
            Weighting::check_known(self.settings.weighting, self.settings.ddof, statistic)?;
        }
        let as_column = |mean: &Array| {
            Expr::from(mean).refuse_watched(OPEN)?;
            Ok::<_, Error>(
                per_output_in_line(&mean.into(), shape, *axes, *keepdims)?.reshape([mean.len(), 1]),
            )
        };
        let options = Options {
            dtype: self.settings.converts.then_some(self.settings.dtype),
            ..Options::default()
        };
        let (words, mean) = (Expr::from(&self.ledgers), mean.map(as_column).transpose()?);
        self.over_words(statistic, &words, mean, options.with(&DDOF, self.settings.ddof))?
            .reshape(self.settings.result_shape())
    }

    /// Runs an operation on the words of ledgers, which has a row for each output.
    fn over_words(
        &self,
        operation: &str,
        words: &Expr,
        mean: Option<Expr>,
        options: Options,
    ) -> Result<Array> {
        let options = Options { axes: Axes::from(1).resolve(2)?, ..options };
        run(
            self.ledgers.context(),
            &self.registry,
            operation,
            words,
            mean.map(|mean| (GIVEN_MEAN, mean)),
            &options,
        )
    }
}

impl Settings {
    fn addends(&self) -> Addends {
        let squares_weights = self.weighting != Some(Weighting::Frequency);
        Addends { elements: self.dtype, weights: self.weights, squares_weights }
    }

    fn result_shape(&self) -> Vec<usize> {
        if self.is_grouped {
            self.shape.clone()
        } else {
            self.axes.reduce(&self.shape, self.keepdims)
        }
    }

    fn check(&self, what: &'static str, shape: Vec<usize>, dtype: DType) -> Result<()> {
        if shape != self.shape {
            return Err(Error::ShapeMismatch { what, expected: self.shape.clone(), actual: shape });
        }
        if dtype != self.dtype {
            return Err(Error::DTypeMismatch { what, expected: self.dtype, actual: dtype });
        }
        Ok(())
    }

    /// The settings of both together, if they go together.
    fn merged(&self, theirs: &Self) -> Result<Self> {
        self.check("the partial statistics to merge", theirs.shape.clone(), theirs.dtype)?;
        if self.accuracy != theirs.accuracy {
            return Err(Error::invalid(
                "merge",
                format!("the levels are {} and {}", self.accuracy, theirs.accuracy),
            ));
        }
        if *self != (Self { weighting: self.weighting, ..theirs.clone() }) {
            return Err(Error::invalid(
                "merge",
                "the axes or the options of the reductions differ",
            ));
        }
        Ok(Self { weighting: Weighting::joined(self.weighting, theirs.weighting)?, ..self.clone() })
    }

    fn ledger_shape(&self) -> [usize; 2] {
        [self.shape.iter().product(), self.addends().stored_words()]
    }
}

fn ledger_registry(addends: Addends) -> Result<Registry> {
    let mut registry = Registry::empty();
    partial::register(&mut registry, addends)?;
    Ok(registry)
}

/// Calls an operation of a [`ledger_registry`].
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
    let mut outputs = context.encode_with(registry, |encoder| {
        encoder.apply_named(operation, [x], named, options, &[])
    })?;
    Ok(Array::new(context, outputs.swap_remove(0)))
}

impl std::fmt::Debug for Partial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Partial").field(&self.settings).finish()
    }
}
