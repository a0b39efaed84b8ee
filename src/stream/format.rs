//! Partial statistics as bytes. `docs/accuracy.md` specifies the format.

use super::fields::{Reader, header, pack_flags, unpack_flags};
use super::merging::{add_ledgers, join_extremes};
use super::summing::Summing;
use super::{Partial, Settings};
use crate::array::{Array, Context};
use crate::dtype::DType;
use crate::envelope::Format;
use crate::error::Result;
use crate::launch::Accuracy;
use crate::layout::AxisSet;

const FORMAT: Format = Format { name: "the partial statistics", tag: *b"VKAPARTL", version: 3 };
/// The levels of accuracy, by their stored numbers.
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

    /// Restores partial statistics from the bytes of [`Self::to_bytes`].
    ///
    /// # Errors
    /// [`Error::InvalidData`](crate::Error::InvalidData),
    /// [`Error::NewerFormat`](crate::Error::NewerFormat), or there is no room on the device.
    pub fn from_bytes(gpu: &Context, bytes: &[u8]) -> Result<Self> {
        let Stored { settings, ledgers, extremes } = Stored::parse(bytes)?;
        let shape @ [outputs, _] = settings.ledger_shape();
        let upload = |bytes| gpu.array_from_bytes(bytes, [2, outputs], settings.summing.dtype);
        let extremes = extremes.map(upload).transpose()?;
        let ledgers = gpu.array_from_bytes(ledgers, shape, DType::U32)?;
        let registry = settings.registry()?;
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
        let join = |(ours, theirs)| join_extremes(ours, theirs, settings.summing.dtype);
        let extremes = ours.extremes.zip(theirs.extremes).map(join);
        Ok(FORMAT.seal(&[&settings.to_bytes(), &ledgers, &extremes.unwrap_or_default()]))
    }
}

/// The parsed bytes of partial statistics.
struct Stored<'a> {
    settings: Settings,
    ledgers: &'a [u8],
    /// Version 1 of the format has none.
    extremes: Option<&'a [u8]>,
}

impl<'a> Stored<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        FORMAT.parse(bytes, |reader| {
            let settings = Settings::parse(reader)?;
            let shape @ [outputs, _] = settings.ledger_shape();
            let ledgers = reader.array(&shape, DType::U32)?;
            let extremes = reader.array(&[2, outputs], settings.summing.dtype);
            Some(Self { settings, ledgers, extremes })
        })
    }
}

impl Settings {
    fn to_bytes(&self) -> Vec<u8> {
        let Summing { converts, skip_nan, weights, weighting, .. } = self.summing;
        let flags = [converts, self.keepdims, skip_nan, self.is_grouped, weights.is_some()];
        let level = LEVELS.iter().take_while(|&&level| level != self.accuracy).count() as u8;
        let fields =
            [level, pack_flags(&flags, weighting), self.shape.len() as u8, self.axes.bits()];
        header(self.summing, &fields, &self.shape)
    }

    fn parse(reader: &mut Reader<'_>) -> Option<Self> {
        let (dtype, [level, flags, rank, axes]) = (reader.dtype()?, reader.bytes()?);
        let (ddof, shape) = (u32::from_le_bytes(reader.bytes()?), reader.shape(rank)?);
        let ([converts, keepdims, skip_nan, is_grouped, has_weights], kind) = unpack_flags(flags);
        let (weights, weighting) = reader.weights(has_weights, kind)?;
        let summing = Summing { dtype, converts, weights, weighting, skip_nan, ddof };
        let (axes, accuracy) = (AxisSet::from_bits(axes), *LEVELS.get(usize::from(level))?);

        let is_reduced = |axis| shape.get(axis).is_some_and(|&extent| extent == 1 || is_grouped);
        let is_sound = axes.iter().all(is_reduced) && (!is_grouped || axes.iter().count() == 1);
        is_sound.then_some(Self { summing, shape, axes, is_grouped, keepdims, accuracy })
    }
}
