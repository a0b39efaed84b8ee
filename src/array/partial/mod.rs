//! Statistics that are gathered in pieces.

mod format;

use super::reduce::aligned;
use super::{Array, Context, Expr, Reduce};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Input};
use crate::layout::{Axes, AxisSet};
use crate::ops::reduce::partial::{self, CARRY, OPEN};
use crate::registry::{Options, Registry};
use std::sync::Arc;

/// The count, the sum and the sum of squares of the chunks so far, for each output, with nothing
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
    registry: Arc<Registry>,
}

#[derive(Clone, Debug, PartialEq)]
struct Settings {
    /// That of a chunk, with extent 1 on the reduced axes.
    shape: Vec<usize>,
    axes: AxisSet,
    /// That of the elements, once converted.
    dtype: DType,
    /// Whether chunks are converted to that dtype, and results have it.
    converts: bool,
    keepdims: bool,
    skip_nan: bool,
    ddof: u32,
    accuracy: Accuracy,
}

impl Partial {
    pub(super) fn new(chunk: &Expr, reduce: &Reduce) -> Result<Self> {
        if reduce.mean.is_some() {
            return Err(Error::invalid(
                OPEN,
                "give the mean at the end, to `var_about` or `std_about`",
            ));
        }
        let (context, shape) = (chunk.context()?, chunk.shape()?);
        let Options { axes, keepdims, skip_nan, ddof, accuracy, .. } =
            reduce.options(context, shape.len())?;
        let (dtype, converts) = (reduce.dtype.unwrap_or(chunk.dtype()?), reduce.dtype.is_some());
        let settings = Settings {
            shape: axes.reduce(shape, true),
            axes,
            dtype,
            converts,
            keepdims,
            skip_nan,
            ddof,
            accuracy,
        };
        let registry = Arc::new(ledger_registry(dtype)?);
        Ok(Self { ledgers: settings.open(context, &registry, chunk)?, settings, registry })
    }

    /// Takes in a chunk. Only its extents along the reduced axes may differ from the first chunk's.
    ///
    /// # Errors
    /// Its shape or its dtype differs, this is in a capture, or as for [`Expr::sum`]. Nothing changes then.
    pub fn add(&mut self, chunk: impl Into<Expr>) -> Result<()> {
        self.take_in(&self.settings.open(self.ledgers.context(), &self.registry, &chunk.into())?)
    }

    /// Takes in all that `other` has. One of another context goes through [`Self::to_bytes`] first.
    ///
    /// # Errors
    /// Its shape, dtype, level, options or context differ. Nothing changes then.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let (ours, theirs) = (&self.settings, &other.settings);
        ours.check("the partial statistics to merge", theirs.shape.clone(), theirs.dtype)?;
        if ours.accuracy != theirs.accuracy {
            return Err(Error::invalid(
                "merge",
                format!("the levels are {} and {}", ours.accuracy, theirs.accuracy),
            ));
        }
        if ours != theirs {
            return Err(Error::invalid(
                "merge",
                "the axes or the options of the reductions differ",
            ));
        }
        self.take_in(&other.ledgers)
    }

    /// The sum so far. Like the other results, it is as [`Array::sum`] would give for all the chunks
    /// together at [`Accuracy::Exact`].
    ///
    /// # Errors
    /// There is no room for it.
    pub fn sum(&self) -> Result<Array> {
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
    /// There is no room for it.
    pub fn var(&self) -> Result<Array> {
        self.finish("var", None)
    }

    /// The standard deviation so far.
    ///
    /// # Errors
    /// There is no room for it.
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

    fn take_in(&mut self, ledgers: &Array) -> Result<()> {
        // A replay would add to the ledgers as they are now, and not to the latest.
        self.ledgers.context().raw_device().refuse_in_capture("adding to partial statistics")?;
        self.ledgers =
            self.over_words(CARRY, &(self.ledgers.cast(DType::U64) + ledgers), Options::default())?;
        Ok(())
    }

    fn finish(&self, statistic: &str, mean: Option<&Array>) -> Result<Array> {
        let Settings { shape, axes, keepdims, .. } = &self.settings;
        let as_column = |mean: &Array| {
            Expr::from(mean).refuse_watched(OPEN)?;
            mean.context().eq(self.ledgers.context()).then_some(()).ok_or(Error::MixedContexts)?;
            Ok::<_, Error>(
                aligned(mean, shape, *axes, *keepdims)?
                    .contiguous()?
                    .reshape([mean.len(), 1])?
                    .operand,
            )
        };
        let options = Options {
            ddof: self.settings.ddof,
            dtype: self.settings.converts.then_some(self.settings.dtype),
            mean: mean.map(as_column).transpose()?,
            ..Options::default()
        };
        self.over_words(statistic, &Expr::from(&self.ledgers), options)?
            .reshape(axes.reduce(shape, *keepdims))
    }

    fn over_words(&self, operation: &str, words: &Expr, options: Options) -> Result<Array> {
        let (context, options) =
            (self.ledgers.context(), Options { axes: Axes::from(1).resolve(2)?, ..options });
        run(context, &self.registry, operation, words.lower_on(context)?, &options)
    }
}

impl Settings {
    /// The ledgers of one chunk.
    fn open(&self, context: &Context, registry: &Registry, chunk: &Expr) -> Result<Array> {
        chunk.refuse_watched(OPEN)?;
        // An integer cannot be NaN, so a zero is added for each, and left out of the count afterwards.
        let loses_nan =
            self.skip_nan && self.converts && !self.dtype.is_float() && chunk.dtype()?.is_float();
        let is_kept = loses_nan.then(|| chunk.equal(chunk));
        let chunk = is_kept.as_ref().map_or_else(|| chunk.clone(), |kept| kept.select(chunk, 0));
        let chunk = if self.converts { chunk.cast(self.dtype) } else { chunk };
        self.check(
            "the chunk, once reduced,",
            self.axes.reduce(chunk.shape()?, true),
            chunk.dtype()?,
        )?;
        let options = Options { axes: self.axes, skip_nan: self.skip_nan, ..Options::default() };
        let ledgers = run(context, registry, OPEN, chunk.lower_on(context)?, &options)?
            .reshape(self.ledger_shape())?;
        if let Some(is_kept) = is_kept {
            let axes: Vec<_> = self.axes.iter().map(|axis| axis as isize).collect();
            let counts = is_kept.count_nonzero(axes)?.reshape([ledgers.shape()[0]])?;
            ledgers.index(1, 0)?.assign(counts.cast(DType::U32))?;
            ledgers.index(1, 1)?.assign(counts.floor_div(1i64 << 32).cast(DType::U32))?;
        }
        Ok(ledgers)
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

    fn ledger_shape(&self) -> [usize; 2] {
        [self.shape.iter().product(), crate::ops::reduce::stored_words(self.dtype)]
    }
}

fn ledger_registry(dtype: DType) -> Result<Registry> {
    let mut registry = Registry::empty();
    partial::register(&mut registry, dtype)?;
    Ok(registry)
}

fn run(
    context: &Context,
    registry: &Registry,
    operation: &str,
    input: Input,
    options: &Options,
) -> Result<Array> {
    let output =
        context.encode_with(registry, |encoder| encoder.call(operation, input, options, None))?;
    Ok(Array::new(context, output))
}

impl std::fmt::Debug for Partial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Partial").field(&self.settings).finish()
    }
}
