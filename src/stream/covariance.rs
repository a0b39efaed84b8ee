//! A covariance that is gathered in pieces. `docs/accuracy.md` specifies its format.

use super::format::{
    bytes_of_shape, name_of, number_of_kind, parse_dtype, parse_kind, parse_shape,
};
use super::merging::add_ledgers;
use crate::array::{Array, Context, Expr, Reduce};
use crate::dispatch::{Checker, Encoder};
use crate::dtype::DType;
use crate::envelope::Format;
use crate::error::{Error, Result};
use crate::kinds::MASK;
use crate::kinds::WEIGHTS;
use crate::launch::{Input, Operand};
use crate::ops::products::exact_correlations;
use crate::ops::products::observations::{Observations, result_dtype};
use crate::ops::products::pairs::{Pairs, Wanted};
use crate::ops::reduce::{DDOF, STATED_WEIGHTING, Weighting};

const NAME: &str = "partial_cov";
const FORMAT: Format = Format { name: "the partial covariance", tag: *b"VKAPCOVA", version: 2 };
// The bits of the flags.
const CONVERTS: u8 = 1;
const SKIP_NAN: u8 = 2;
const HAS_WEIGHTS: u8 = 4;
/// The two bits from this one on say what the weights stand for.
const FIRST_OF_KIND: u8 = 8;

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
    /// A row of u32 for each pair of variables. It is replaced and never written, so clones can share it.
    ledgers: Array,
}

#[derive(Clone, Debug, PartialEq)]
struct Settings {
    /// That of the results.
    shape: Vec<usize>,
    axis: u8,
    /// That of the elements, once converted.
    dtype: DType,
    /// Whether chunks are converted to that dtype, and results have it.
    converts: bool,
    weights: Option<DType>,
    /// None until the caller says what float weights stand for.
    weighting: Option<Weighting>,
    skip_nan: bool,
    ddof: u32,
}

impl PartialCovariance {
    pub(crate) fn new(chunk: &Expr, reduce: &Reduce) -> Result<Self> {
        let gpu = chunk.context()?;
        reduce
            .inputs
            .get(WEIGHTS)
            .into_iter()
            .chain([chunk])
            .try_for_each(|source| source.refuse_watched(NAME))?;
        let elements = reduce.dtype.iter().fold(chunk.clone(), |chunk, &dtype| chunk.cast(dtype));
        // Unlike a covariance, a correlation does not ask for the kind of the weights.
        let request = gpu.request("vkarray::cor").operand(elements).reduce(reduce.clone());
        let (settings, data) = request.described(|mut call| {
            gpu.encode(|encoder| encoder.check_takes(&mut call, Checker::Apart))?;
            let weights = call.weights().map(Input::dtype);
            let (options, axis) = (call.options(), call.options().axes.iter().next().unwrap_or(0));
            let settings = Settings {
                shape: call.output().shape().to_vec(),
                axis: axis as u8,
                dtype: call.input().dtype(),
                converts: reduce.dtype.is_some(),
                weights,
                weighting: Weighting::of(weights, STATED_WEIGHTING.among(&reduce.parameters)),
                skip_nan: options.skip_nan,
                ddof: DDOF.of(options),
            };
            Ok((settings, Observations::new(call.inputs(), axis, call.weights(), call.mask())?))
        })?;
        let ledgers = filled(gpu, &settings.ledger_shape(), DType::U32, |ledgers, encoder| {
            let data = if settings.skip_nan { data.without_nans(encoder)? } else { data };
            settings.pairs().of(&data, Wanted::Ledgers, ledgers, encoder)
        })?;
        Ok(Self { settings, ledgers })
    }

    /// Takes in more observations of the same variables.
    ///
    /// # Errors
    /// The variables or the dtype differ, the first chunk had weights, this is in a capture, or as for [`Expr::cov`].
    /// Nothing changes then.
    pub fn add(&mut self, chunk: impl Into<Expr>) -> Result<()> {
        self.add_with(chunk, Reduce::all())
    }

    /// [`Self::add`] with the chunk's own mask and weights, and any kind of those, which `selection` has. Its other options are ignored.
    ///
    /// # Errors
    /// Also if the weights' dtype differs from the first chunk's.
    pub fn add_with(&mut self, chunk: impl Into<Expr>, selection: Reduce) -> Result<()> {
        let Settings { axis, dtype, converts, skip_nan, ddof, .. } = self.settings;
        let mut reduce = Reduce {
            dtype: converts.then_some(dtype),
            ..Reduce::over(isize::from(axis)).ddof(ddof)
        };
        reduce.inputs.0.extend(
            selection.inputs.0.into_iter().filter(|(name, _)| [MASK, WEIGHTS].contains(&&**name)),
        );
        if let Some(kind) =
            STATED_WEIGHTING.among(&selection.parameters).or(self.settings.weighting)
        {
            reduce = reduce.weighting(kind);
        }
        let chunk = chunk.into().meeting(dtype).into_owned();
        self.merge(&Self::new(&chunk, &if skip_nan { reduce.skip_nan() } else { reduce })?)
    }

    /// Takes in all that `other` has. One of another context goes through [`Self::to_bytes`] first.
    ///
    /// # Errors
    /// Its variables, dtypes, options or context differ. Nothing changes then.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let (gpu, settings) = (self.ledgers.context(), self.settings.merged(&other.settings)?);
        // A replay would add to the ledgers as they are now, and not to the latest.
        gpu.raw_device().refuse_in_capture("adding to a partial covariance")?;
        let words = (self.ledgers_for(&settings)?.cast(DType::U64)
            + other.ledgers_for(&settings)?)
        .lower_on(gpu)?;
        let ledgers = filled(gpu, &settings.ledger_shape(), DType::U32, |ledgers, encoder| {
            settings.pairs().of_words(words, Wanted::Ledgers, ledgers, encoder)
        })?;
        *self = Self { settings, ledgers };
        Ok(())
    }

    /// As [`Partial::with_weighting`](super::Partial::with_weighting). Only [`Self::cov`] needs it.
    ///
    /// # Errors
    /// The weights are of the other kind already. Integer weights, and any in bytes of version 1, are counts.
    pub fn with_weighting(&self, weighting: Weighting) -> Result<Self> {
        let said = Weighting::of(self.settings.weights, Some(weighting));
        let settings = Settings {
            weighting: Weighting::joined(self.settings.weighting, said)?,
            ..self.settings.clone()
        };
        Ok(Self { ledgers: self.ledgers_for(&settings)?, settings })
    }

    /// The covariances so far, as [`Array::cov`] would give them for all chunks together at
    /// [`Accuracy::Exact`](crate::Accuracy::Exact).
    ///
    /// # Errors
    /// They need [the kind of the weights](Self::with_weighting), or there is no room for them.
    pub fn cov(&self) -> Result<Array> {
        let Settings { weighting, ddof, .. } = self.settings;
        Weighting::check_known(weighting, ddof, "cov")?;
        let shape = &self.ledgers.shape()[..2];
        self.settled(Wanted::Covariances(ddof), shape, self.settings.result_dtype())?
            .reshape(&self.settings.shape)
    }

    /// The correlations so far, likewise.
    ///
    /// # Errors
    /// There is no room for them.
    pub fn cor(&self) -> Result<Array> {
        let [side, ..] = self.settings.ledger_shape();
        let covariances =
            self.settled(Wanted::Apart, &[side, side, 2], self.settings.own_dtype().arithmetic())?;
        let correlations = filled(
            self.ledgers.context(),
            &[side, side],
            self.settings.result_dtype(),
            |output, encoder| {
                encoder.map_into(exact_correlations(&covariances.operand, None)?, output)
            },
        );
        correlations?.reshape(&self.settings.shape)
    }

    /// Waits for the device, and gives bytes that any later release can open, on any device. The same observations
    /// always give the same bytes.
    ///
    /// # Errors
    /// There is no room on the host, or the device failed.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(FORMAT.seal(&[&self.settings.to_bytes(), &self.ledgers.to_bytes()?]))
    }

    /// Opens what [`Self::to_bytes`] gave.
    ///
    /// # Errors
    /// As for [`Partial::from_bytes`](super::Partial::from_bytes).
    pub fn from_bytes(gpu: &Context, bytes: &[u8]) -> Result<Self> {
        let (settings, words) = open(bytes)?;
        Ok(Self {
            ledgers: gpu.array_from_bytes(words, settings.ledger_shape(), DType::U32)?,
            settings,
        })
    }

    /// As [`Partial::merge_bytes`](super::Partial::merge_bytes).
    ///
    /// # Errors
    /// As for [`Self::from_bytes`] and [`Self::merge`].
    pub fn merge_bytes(ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
        let ((settings, ours), (their_settings, theirs)) = (open(ours)?, open(theirs)?);
        let both = [(ours, settings.pairs().words()), (theirs, their_settings.pairs().words())];
        let settings = settings.merged(&their_settings)?;
        Ok(FORMAT.seal(&[&settings.to_bytes(), &add_ledgers(both, &settings.pairs().parts())]))
    }

    /// For settings that differ at most in the kind of the weights. Counts have no use for a ledger's last sum.
    fn ledgers_for(&self, settings: &Settings) -> Result<Array> {
        self.ledgers.slice(2, ..settings.pairs().words() as isize)
    }

    fn settled(&self, wanted: Wanted, shape: &[usize], dtype: DType) -> Result<Array> {
        filled(self.ledgers.context(), shape, dtype, |output, encoder| {
            self.settings.pairs().of_words(
                self.ledgers.operand.clone().into(),
                wanted,
                output,
                encoder,
            )
        })
    }
}

/// The settings and the ledgers.
fn open(bytes: &[u8]) -> Result<(Settings, &[u8])> {
    let fits = |(settings, words): &(Settings, &[u8])| {
        settings.ledger_shape().into_iter().try_fold(4, usize::checked_mul) == Some(words.len())
    };
    let parsed = Settings::parse(FORMAT.open(bytes)?).filter(fits);
    parsed.ok_or_else(|| FORMAT.invalid("its contents do not fit together"))
}

/// A new array, which `work` writes if it has any element.
fn filled(
    gpu: &Context,
    shape: &[usize],
    dtype: DType,
    work: impl FnOnce(&Operand, &mut Encoder<'_>) -> Result<()>,
) -> Result<Array> {
    let output = gpu.encode(|encoder| {
        let output = encoder.temporary(shape, dtype)?;
        if output.layout.is_empty() { Ok(output) } else { work(&output, encoder).map(|()| output) }
    })?;
    Ok(Array::new(gpu, output))
}

impl Settings {
    /// The settings of both together, if they go together.
    fn merged(&self, theirs: &Self) -> Result<Self> {
        if self.shape != theirs.shape {
            let (expected, actual) = (self.shape.clone(), theirs.shape.clone());
            return Err(Error::ShapeMismatch { what: "the covariance to add", expected, actual });
        }
        if self.dtype != theirs.dtype {
            let (expected, actual) = (self.dtype, theirs.dtype);
            return Err(Error::DTypeMismatch { what: "the observations to add", expected, actual });
        }
        if *self != (Self { weighting: self.weighting, ..theirs.clone() }) {
            return Err(Error::invalid(
                NAME,
                "the axis, the options or the weights' dtypes differ",
            ));
        }
        Ok(Self { weighting: Weighting::joined(self.weighting, theirs.weighting)?, ..self.clone() })
    }

    fn pairs(&self) -> Pairs {
        Pairs::new(
            [self.dtype].into_iter().chain(self.weights),
            self.weighting != Some(Weighting::Frequency),
        )
    }

    fn own_dtype(&self) -> DType {
        result_dtype(self.dtype, self.dtype, self.weights)
    }

    fn result_dtype(&self) -> DType {
        if self.converts { self.dtype } else { self.own_dtype() }
    }

    fn ledger_shape(&self) -> [usize; 3] {
        let side = self.shape.first().copied().unwrap_or(1);
        [side, side, self.pairs().words()]
    }

    fn to_bytes(&self) -> Vec<u8> {
        let flags = [
            (self.converts, CONVERTS),
            (self.skip_nan, SKIP_NAN),
            (self.weights.is_some(), HAS_WEIGHTS),
        ];
        let flags: u8 = flags.into_iter().map(|(is_set, bit)| u8::from(is_set) * bit).sum();
        let mut bytes = name_of(self.dtype);
        bytes.extend([
            flags + FIRST_OF_KIND * number_of_kind(self.weighting),
            self.shape.len() as u8,
            self.axis,
        ]);
        bytes.extend(self.ddof.to_le_bytes());
        bytes.extend(bytes_of_shape(&self.shape));
        bytes.extend(self.weights.into_iter().flat_map(name_of));
        bytes
    }

    /// With the bytes that follow.
    fn parse(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (dtype, bytes) = parse_dtype(bytes)?;
        let (&[flags, rank, axis], bytes) = bytes.split_first_chunk()?;
        let (&ddof, bytes) = bytes.split_first_chunk()?;
        let ((shape, bytes), has) = (parse_shape(bytes, rank)?, |bit: u8| flags & bit != 0);
        let (weights, bytes) = if has(HAS_WEIGHTS) {
            parse_dtype(bytes).map(|(dtype, rest)| (Some(dtype), rest))?
        } else {
            (None, bytes)
        };
        let is_sound = match shape[..] {
            [] => axis == 0,
            [rows, columns] => rows == columns && axis < 2,
            _ => false,
        };
        let ddof = u32::from_le_bytes(ddof);
        is_sound.then_some((
            Self {
                shape,
                axis,
                dtype,
                converts: has(CONVERTS),
                weights,
                weighting: parse_kind(flags / FIRST_OF_KIND, weights)?,
                skip_nan: has(SKIP_NAN),
                ddof,
            },
            bytes,
        ))
    }
}
