//! A covariance that is gathered in pieces. `docs/accuracy.md` specifies its format.

use super::fields::{Reader, header, pack_flags, unpack_flags};
use super::merging::add_ledgers;
use super::summing::{Summing, options_differ, refuse_unkept};
use crate::array::{Array, Context, Expr, Reduce};
use crate::dispatch::{Checker, Encoder};
use crate::dtype::DType;
use crate::envelope::Format;
use crate::error::{Error, Result};
use crate::kinds::{MASK, WEIGHTS};
use crate::launch::{Input, Operand};
use crate::ops::products::exact_correlations;
use crate::ops::products::observations::{Observations, result_dtype};
use crate::ops::products::pairs::{Pairs, Wanted};
use crate::ops::reduce::{STATED_WEIGHTING, Weighting};

const NAME: &str = "partial_cov";
const FORMAT: Format = Format { name: "the partial covariance", tag: *b"VKAPCOVA", version: 2 };

/// The sums behind the covariances of the observations so far, with nothing rounded. Any split of them, merged in any
/// order on any devices, gives the same bits.
///
/// ```
/// # use vkarray::Context;
/// let gpu = Context::new()?;
/// let mut all = gpu.array(&[1.0f32, 9.0, 2.0, 7.0], [2, 2])?.partial_cov(0)?;
/// all.add(gpu.array(&[3.0f32, 5.0], [1, 2])?)?;
/// assert_eq!(all.cov()?.to_vec::<f32>()?, [1.0, -2.0, -2.0, 4.0]);
/// # Ok::<(), vkarray::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PartialCovariance {
    settings: Settings,
    /// A ledger for each pair of variables. The array is replaced and never written, so clones can share it.
    ledgers: Array,
}

#[derive(Clone, Debug, PartialEq)]
struct Settings {
    summing: Summing,
    /// The shape of the results: a square matrix, or a scalar for a single variable.
    shape: Vec<usize>,
    /// The axis of a chunk that its observations lie along.
    axis: u8,
}

impl PartialCovariance {
    pub(crate) fn new(chunk: &Expr, reduce: &Reduce) -> Result<Self> {
        let gpu = chunk.context()?;
        refuse_unkept(NAME, chunk, reduce)?;
        let elements = reduce.dtype.map_or_else(|| chunk.clone(), |dtype| chunk.cast(dtype));
        // The call is checked as a correlation, which, unlike a covariance, does not need the kind of the weights yet.
        let request = gpu.request("vkarray::cor").operand(elements).reduce(reduce.clone());
        let (settings, data) = request.described(|mut call| {
            gpu.encode(NAME, |encoder| encoder.check_takes(&mut call, Checker::Apart))?;
            let axis = call.options().axes.first();
            let summing =
                Summing::new(call.input().dtype(), call.weights().map(Input::dtype), reduce);
            let settings =
                Settings { summing, shape: call.output().shape().to_vec(), axis: axis as u8 };
            Ok((settings, Observations::new(call.inputs(), axis, call.weights(), call.mask())?))
        })?;
        let ledgers = filled(gpu, &settings.ledger_shape(), DType::U32, |ledgers, encoder| {
            let data = if reduce.skip_nan { data.without_nans(encoder)? } else { data };
            settings.pairs().of(&data, Wanted::Ledgers, ledgers, encoder)
        })?;
        Ok(Self { settings, ledgers })
    }

    /// Adds more observations of the same variables.
    ///
    /// # Errors
    /// The variables or the dtype differ, the first chunk had weights, this is in a capture, or as for [`Expr::cov`].
    /// Nothing changes then.
    pub fn add(&mut self, chunk: impl Into<Expr>) -> Result<()> {
        self.add_with(chunk, Reduce::all())
    }

    /// Adds observations that have their own mask or weights. `selection` gives those, and the kind of the
    /// weights. Its other options are ignored.
    ///
    /// # Errors
    /// As for [`Self::add`], or the weights' dtype differs from the first chunk's.
    pub fn add_with(&mut self, chunk: impl Into<Expr>, selection: Reduce) -> Result<()> {
        let Summing { dtype, converts, skip_nan, ddof, weighting, .. } = self.settings.summing;
        let over = Reduce::over(isize::from(self.settings.axis)).ddof(ddof);
        let mut reduce =
            Reduce { dtype: converts.then_some(dtype), skip_nan, inputs: selection.inputs, ..over };
        reduce.inputs.0.retain(|(name, _)| [MASK, WEIGHTS].contains(&&**name));
        if let Some(kind) = STATED_WEIGHTING.among(&selection.parameters).or(weighting) {
            reduce = reduce.weighting(kind);
        }
        self.merge(&Self::new(&chunk.into().meeting(dtype), &reduce)?)
    }

    /// Adds all the observations of `other`. If it belongs to another context, move it over with
    /// [`Self::to_bytes`] first.
    ///
    /// # Errors
    /// The two differ in variables, dtypes, options or context. Nothing changes then.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let (gpu, settings) = (self.ledgers.context(), self.settings.merged(&other.settings)?);
        // A replay would add to the ledgers as they are now, and not to the latest.
        gpu.raw_device().refuse_in_capture("adding to a partial covariance")?;
        let sums = self.ledgers_for(&settings)?.cast(DType::U64) + other.ledgers_for(&settings)?;
        let words = sums.lower_on(gpu)?;
        let ledgers = filled(gpu, &settings.ledger_shape(), DType::U32, |ledgers, encoder| {
            settings.pairs().of_words(words, Wanted::Ledgers, ledgers, encoder)
        })?;
        *self = Self { settings, ledgers };
        Ok(())
    }

    /// This partial covariance, with what its weights stand for. Only [`Self::cov`] needs to know that.
    ///
    /// # Errors
    /// The weights are of the other kind already. Integer weights, and any in bytes of version 1, are counts.
    pub fn with_weighting(&self, weighting: Weighting) -> Result<Self> {
        let summing = self.settings.summing.with_weighting(Some(weighting))?;
        let settings = Settings { summing, ..self.settings.clone() };
        Ok(Self { ledgers: self.ledgers_for(&settings)?, settings })
    }

    /// The covariances so far, as [`Array::cov`] would give them for all chunks together at
    /// [`Accuracy::Exact`](crate::Accuracy::Exact).
    ///
    /// # Errors
    /// [The kind of the weights](Self::with_weighting) is not known yet, or there is no room for the result.
    pub fn cov(&self) -> Result<Array> {
        let Summing { weighting, ddof, .. } = self.settings.summing;
        Weighting::check_known(weighting, ddof, "cov")?;
        let (shape, dtype) = (&self.ledgers.shape()[..2], self.settings.result_dtype());
        self.rounded(Wanted::Covariances(ddof), shape, dtype)?.reshape(&self.settings.shape)
    }

    /// The correlations so far, as [`Array::cor`] would give them for all chunks together.
    ///
    /// # Errors
    /// There is no room for them.
    pub fn cor(&self) -> Result<Array> {
        let [side, ..] = self.settings.ledger_shape();
        let wide = self.settings.natural_dtype().arithmetic();
        let covariances = self.rounded(Wanted::Apart, &[side, side, 2], wide)?;
        let (gpu, dtype) = (self.ledgers.context(), self.settings.result_dtype());
        let correlations = filled(gpu, &[side, side], dtype, |output, encoder| {
            encoder.map_into(exact_correlations(&covariances.operand, None)?, output)
        })?;
        correlations.reshape(&self.settings.shape)
    }

    /// Waits for the device, and gives bytes that any later release can open, on any device. The same observations
    /// always give the same bytes.
    ///
    /// # Errors
    /// There is no room on the host, or the device failed.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(FORMAT.seal(&[&self.settings.to_bytes(), &self.ledgers.to_bytes()?]))
    }

    /// Restores a partial covariance from the bytes of [`Self::to_bytes`].
    ///
    /// # Errors
    /// As for [`Partial::from_bytes`](super::Partial::from_bytes).
    pub fn from_bytes(gpu: &Context, bytes: &[u8]) -> Result<Self> {
        let (settings, words) = open(bytes)?;
        let ledgers = gpu.array_from_bytes(words, settings.ledger_shape(), DType::U32)?;
        Ok(Self { settings, ledgers })
    }

    /// [`Self::merge`] on the host, with no device. It takes and gives the bytes of [`Self::to_bytes`].
    ///
    /// # Errors
    /// As for [`Self::from_bytes`] and [`Self::merge`].
    pub fn merge_bytes(ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
        let ((settings, ours), (their_settings, theirs)) = (open(ours)?, open(theirs)?);
        let both = [(ours, settings.pairs().words()), (theirs, their_settings.pairs().words())];
        let settings = settings.merged(&their_settings)?;
        Ok(FORMAT.seal(&[&settings.to_bytes(), &add_ledgers(both, &settings.pairs().parts())]))
    }

    /// The ledgers under `settings`, which differ from their own at most in the kind of the weights.
    /// Frequency weights have no use for a ledger's last sum, so it is cut off.
    fn ledgers_for(&self, settings: &Settings) -> Result<Array> {
        self.ledgers.slice(2, ..settings.pairs().words() as isize)
    }

    /// Rounds the ledgers to the `wanted` results.
    fn rounded(&self, wanted: Wanted, shape: &[usize], dtype: DType) -> Result<Array> {
        let words = self.ledgers.operand.clone().into();
        filled(self.ledgers.context(), shape, dtype, |output, encoder| {
            self.settings.pairs().of_words(words, wanted, output, encoder)
        })
    }
}

/// Parses a stored partial covariance into its settings and the bytes of its ledgers.
fn open(bytes: &[u8]) -> Result<(Settings, &[u8])> {
    FORMAT.parse(bytes, |reader| {
        let settings = Settings::parse(reader)?;
        let ledgers = reader.array(&settings.ledger_shape(), DType::U32)?;
        Some((settings, ledgers))
    })
}

/// A new array, which `work` writes if it has any element.
fn filled(
    gpu: &Context,
    shape: &[usize],
    dtype: DType,
    work: impl FnOnce(&Operand, &mut Encoder<'_>) -> Result<()>,
) -> Result<Array> {
    let output = gpu.encode(NAME, |encoder| {
        let output = encoder.temporary(shape, dtype)?;
        if output.layout.is_empty() { Ok(output) } else { work(&output, encoder).map(|()| output) }
    })?;
    Ok(Array::new(gpu, output))
}

impl Settings {
    /// The settings of two merged partial covariances, if they can be merged.
    fn merged(&self, theirs: &Self) -> Result<Self> {
        Error::check_shape("the covariance to add", &self.shape, &theirs.shape)?;
        let summing = self.summing.merged(theirs.summing, "the observations to add")?;
        (self.axis == theirs.axis)
            .then(|| Self { summing, ..self.clone() })
            .ok_or_else(options_differ)
    }

    fn pairs(&self) -> Pairs {
        let factors = [self.summing.dtype].into_iter().chain(self.summing.weights);
        Pairs::new(factors, self.summing.squares_weights())
    }

    /// The dtype that the results have unless the caller asked for one.
    fn natural_dtype(&self) -> DType {
        result_dtype(self.summing.dtype, self.summing.dtype, self.summing.weights)
    }

    fn result_dtype(&self) -> DType {
        if self.summing.converts { self.summing.dtype } else { self.natural_dtype() }
    }

    fn ledger_shape(&self) -> [usize; 3] {
        let side = self.shape.first().copied().unwrap_or(1);
        [side, side, self.pairs().words()]
    }

    fn to_bytes(&self) -> Vec<u8> {
        let Summing { converts, skip_nan, weights, weighting, .. } = self.summing;
        let flags = pack_flags(&[converts, skip_nan, weights.is_some()], weighting);
        header(self.summing, &[flags, self.shape.len() as u8, self.axis], &self.shape)
    }

    fn parse(reader: &mut Reader<'_>) -> Option<Self> {
        let (dtype, [flags, rank, axis]) = (reader.dtype()?, reader.bytes()?);
        let (ddof, shape) = (u32::from_le_bytes(reader.bytes()?), reader.shape(rank)?);
        let ([converts, skip_nan, has_weights], kind) = unpack_flags(flags);
        let (weights, weighting) = reader.weights(has_weights, kind)?;
        let summing = Summing { dtype, converts, weights, weighting, skip_nan, ddof };
        let is_sound = match shape[..] {
            [] => axis == 0,
            [rows, columns] => rows == columns && axis < 2,
            _ => false,
        };
        is_sound.then_some(Self { summing, shape, axis })
    }
}
