//! Partial statistics as bytes. `docs/accuracy.md` specifies the format.

use super::merging::{add_ledgers, join_extremes};
use super::{Partial, Settings};
use crate::array::{Array, Context};
use crate::dtype::DType;
use crate::envelope::Format;
use crate::error::Result;
use crate::launch::Accuracy;
use crate::layout::{AxisSet, check_shape};
use crate::ops::reduce::Weighting;
use std::sync::Arc;

const FORMAT: Format = Format { name: "the partial statistics", tag: *b"VKAPARTL", version: 3 };
// The bits of the flags.
const CONVERTS: u8 = 1;
const KEEPDIMS: u8 = 2;
const SKIP_NAN: u8 = 4;
const GROUPS: u8 = 8;
const WEIGHTS: u8 = 16;
/// The two bits from this one on say what the weights stand for.
const FIRST_OF_KIND: u8 = 32;

/// By their numbers in the flags. Formats that had no such bits had only counts.
const KINDS: [Option<Weighting>; 3] =
    [Some(Weighting::Frequency), Some(Weighting::Reliability), None];
const LEVELS: [Accuracy; 3] = [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact];

impl Partial {
    /// Waits for the device, and gives bytes that any later release can open, on any device. The same
    /// elements always give the same bytes.
    ///
    /// # Errors
    /// There is no room on the host, or the device failed.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let extremes = self.extremes.as_ref().map(Array::to_bytes).transpose()?.unwrap_or_default();
        Ok(FORMAT.seal(&[&self.settings.to_bytes(), &self.ledgers.to_bytes()?, &extremes]))
    }

    /// Opens what [`Self::to_bytes`] gave.
    ///
    /// # Errors
    /// [`Error::InvalidData`](crate::Error::InvalidData),
    /// [`Error::NewerFormat`](crate::Error::NewerFormat), or there is no room on the device.
    pub fn from_bytes(gpu: &Context, bytes: &[u8]) -> Result<Self> {
        let Stored { settings, ledgers, extremes } = Stored::parse(bytes)?;
        let shape @ [outputs, _] = settings.ledger_shape();
        let extremes = extremes
            .map(|bytes| gpu.array_from_bytes(bytes, [2, outputs], settings.dtype))
            .transpose()?;
        let ledgers = gpu.array_from_bytes(ledgers, shape, DType::U32)?;
        let registry = Arc::new(super::ledger_registry(settings.addends())?);
        Ok(Self { settings, ledgers, extremes, registry, has_ambiguous_weights: false })
    }

    /// [`Self::merge`] on the host, with no device. It takes and gives the bytes of [`Self::to_bytes`].
    ///
    /// # Errors
    /// As for [`Self::from_bytes`] and [`Self::merge`].
    pub fn merge_bytes(ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
        let (ours, theirs) = (Stored::parse(ours)?, Stored::parse(theirs)?);
        let settings = ours.settings.merged(&theirs.settings)?;
        let both = [&ours, &theirs].map(|own| (own.ledgers, own.settings.addends().stored_words()));
        let ledgers = add_ledgers(both, &settings.addends().stored_parts());
        let extremes =
            ours.extremes.zip(theirs.extremes).map(|(a, b)| join_extremes(a, b, settings.dtype));
        Ok(FORMAT.seal(&[&settings.to_bytes(), &ledgers, &extremes.unwrap_or_default()]))
    }
}

struct Stored<'a> {
    settings: Settings,
    ledgers: &'a [u8],
    extremes: Option<&'a [u8]>,
}

impl<'a> Stored<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let misfit = || FORMAT.invalid("its contents do not fit together");
        let (settings, rest) = Settings::parse(FORMAT.open(bytes)?).ok_or_else(misfit)?;
        let shape @ [outputs, _] = settings.ledger_shape();
        let length = shape.into_iter().try_fold(4, usize::checked_mul);
        let (ledgers, extremes) =
            length.and_then(|length| rest.split_at_checked(length)).ok_or_else(misfit)?;
        let extremes = match extremes.len() {
            length if length == 2 * outputs * settings.dtype.size() => Some(extremes),
            0 => None,
            _ => return Err(misfit()),
        };
        Ok(Self { settings, ledgers, extremes })
    }
}

pub(super) fn number_of_kind(kind: Option<Weighting>) -> u8 {
    KINDS.iter().take_while(|&&other| other != kind).count() as u8
}

/// None unless weights of this dtype can be of the kind that has this number.
pub(super) fn parse_kind(number: u8, weights: Option<DType>) -> Option<Option<Weighting>> {
    KINDS.get(usize::from(number)).copied().filter(|&kind| Weighting::of(weights, kind) == kind)
}

/// Padded with spaces.
pub(super) fn name_of(dtype: DType) -> Vec<u8> {
    format!("{dtype:4}").into_bytes()
}

/// With the bytes that follow.
pub(super) fn parse_dtype(bytes: &[u8]) -> Option<(DType, &[u8])> {
    let (name, bytes) = bytes.split_first_chunk::<4>()?;
    Some((str::from_utf8(name).ok()?.trim_end().parse().ok()?, bytes))
}

pub(super) fn bytes_of_shape(shape: &[usize]) -> Vec<u8> {
    shape.iter().flat_map(|&extent| (extent as u64).to_le_bytes()).collect()
}

/// With the bytes that follow.
pub(super) fn parse_shape(bytes: &[u8], rank: u8) -> Option<(Vec<usize>, &[u8])> {
    let (extents, bytes) = bytes.split_at_checked(8 * usize::from(rank))?;
    let extent = |&bytes| usize::try_from(u64::from_le_bytes(bytes)).ok();
    let shape: Vec<_> = extents.as_chunks().0.iter().map(extent).collect::<Option<_>>()?;
    check_shape(&shape).ok().map(|()| (shape, bytes))
}

impl Settings {
    fn to_bytes(&self) -> Vec<u8> {
        let flags = [
            (self.converts, CONVERTS),
            (self.keepdims, KEEPDIMS),
            (self.skip_nan, SKIP_NAN),
            (self.is_grouped, GROUPS),
            (self.weights.is_some(), WEIGHTS),
        ];
        let flags: u8 = flags.into_iter().map(|(is_set, bit)| u8::from(is_set) * bit).sum();
        let flags = flags + FIRST_OF_KIND * number_of_kind(self.weighting);
        let level = LEVELS.iter().take_while(|&&level| level != self.accuracy).count();
        let mut bytes = name_of(self.dtype);
        bytes.extend([level as u8, flags, self.shape.len() as u8, self.axes.bits()]);
        bytes.extend(self.ddof.to_le_bytes());
        bytes.extend(bytes_of_shape(&self.shape));
        bytes.extend(self.weights.into_iter().flat_map(name_of));
        bytes
    }

    /// With the bytes that follow.
    fn parse(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (dtype, bytes) = parse_dtype(bytes)?;
        let (&[level, flags, rank, axes], bytes) = bytes.split_first_chunk()?;
        let (&ddof, bytes) = bytes.split_first_chunk()?;
        let ((shape, bytes), axes, has) =
            (parse_shape(bytes, rank)?, AxisSet::from_bits(axes), |bit: u8| flags & bit != 0);
        let (weights, bytes) = if has(WEIGHTS) {
            parse_dtype(bytes).map(|(dtype, rest)| (Some(dtype), rest))?
        } else {
            (None, bytes)
        };
        let is_reduced =
            |axis: usize| shape.get(axis).is_some_and(|&extent| extent == 1 || has(GROUPS));
        let sound = axes.iter().all(is_reduced) && (!has(GROUPS) || axes.iter().count() == 1);
        let settings = Self {
            shape,
            axes,
            dtype,
            converts: has(CONVERTS),
            weights,
            weighting: parse_kind(flags / FIRST_OF_KIND, weights)?,
            is_grouped: has(GROUPS),
            keepdims: has(KEEPDIMS),
            skip_nan: has(SKIP_NAN),
            ddof: u32::from_le_bytes(ddof),
            accuracy: *LEVELS.get(usize::from(level))?,
        };
        sound.then_some((settings, bytes))
    }
}
