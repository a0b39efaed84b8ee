//! Partial statistics as bytes. `docs/accuracy.md` specifies the format.

use super::{Partial, Settings};
use crate::array::Context;
use crate::dtype::DType;
use crate::envelope::Format;
use crate::error::Result;
use crate::launch::Accuracy;
use crate::layout::{AxisSet, check_shape};
use std::sync::Arc;

const FORMAT: Format = Format { name: "the partial statistics", tag: *b"VKAPARTL", version: 1 };
const LEVELS: [Accuracy; 3] = [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact];

impl Partial {
    /// Waits for the device, and gives bytes that any later release can open, on any device. The same
    /// elements always give the same bytes.
    ///
    /// # Errors
    /// There is no room on the host, or the device failed.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(FORMAT.seal(&[&self.settings.to_bytes(), &self.ledgers.to_bytes()?]))
    }

    /// Opens what [`Self::to_bytes`] gave.
    ///
    /// # Errors
    /// [`Error::InvalidData`](crate::Error::InvalidData),
    /// [`Error::NewerFormat`](crate::Error::NewerFormat), or there is no room on the device.
    pub fn from_bytes(gpu: &Context, bytes: &[u8]) -> Result<Self> {
        let whole = |(settings, words): &(Settings, &[u8])| {
            settings.ledger_shape().into_iter().try_fold(4, usize::checked_mul) == Some(words.len())
        };
        let parsed = Settings::parse(FORMAT.open(bytes)?).filter(whole);
        let (settings, words) =
            parsed.ok_or_else(|| FORMAT.invalid("its contents do not fit together"))?;
        let ledgers = gpu.array_from_bytes(words, settings.ledger_shape(), DType::U32)?;
        let registry = Arc::new(super::ledger_registry(settings.dtype)?);
        Ok(Self { settings, ledgers, registry })
    }
}

impl Settings {
    fn to_bytes(&self) -> Vec<u8> {
        let flags =
            u8::from(self.converts) | u8::from(self.keepdims) << 1 | u8::from(self.skip_nan) << 2;
        let level = LEVELS.iter().take_while(|&&level| level != self.accuracy).count();
        let mut bytes = format!("{:4}", self.dtype).into_bytes();
        bytes.extend([level as u8, flags, self.shape.len() as u8, self.axes.bits()]);
        bytes.extend(self.ddof.to_le_bytes());
        bytes.extend(self.shape.iter().flat_map(|&extent| (extent as u64).to_le_bytes()));
        bytes
    }

    /// With the bytes that follow.
    fn parse(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (name, bytes) = bytes.split_first_chunk::<4>()?;
        let (&[level, flags, rank, axes], bytes) = bytes.split_first_chunk()?;
        let (&ddof, bytes) = bytes.split_first_chunk()?;
        let (extents, bytes) = bytes.split_at_checked(8 * usize::from(rank))?;
        let extent = |&bytes| usize::try_from(u64::from_le_bytes(bytes)).ok();
        let shape: Vec<_> = extents.as_chunks().0.iter().map(extent).collect::<Option<_>>()?;
        check_shape(&shape).ok()?;
        let axes = AxisSet::from_bits(axes);
        let sound = flags < 8 && axes.iter().all(|axis| shape.get(axis) == Some(&1));
        let settings = Self {
            shape,
            axes,
            dtype: str::from_utf8(name).ok()?.trim_end().parse().ok()?,
            converts: flags & 1 != 0,
            keepdims: flags & 2 != 0,
            skip_nan: flags & 4 != 0,
            ddof: u32::from_le_bytes(ddof),
            accuracy: *LEVELS.get(usize::from(level))?,
        };
        sound.then_some((settings, bytes))
    }
}
