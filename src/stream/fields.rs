//! The fields that the stored forms of all partial results are made of. `docs/accuracy.md` specifies them.

use super::summing::Summing;
use crate::dtype::DType;
use crate::envelope::Format;
use crate::error::Result;
use crate::layout::check_shape;
use crate::ops::reduce::Weighting;

/// The kinds of weights, by their stored numbers. Older formats have 0 there, and had only frequency weights.
const KINDS: [Option<Weighting>; 3] =
    [Some(Weighting::Frequency), Some(Weighting::Reliability), None];

/// The bytes that are still to be parsed. Each method consumes one field, or gives `None` if that is invalid.
pub(super) struct Reader<'a>(&'a [u8]);

impl Format {
    /// Checks the envelope of `bytes`, and has `read` parse its contents, to their very end.
    pub(super) fn parse<'a, T>(
        &self,
        bytes: &'a [u8],
        read: impl FnOnce(&mut Reader<'a>) -> Option<T>,
    ) -> Result<T> {
        let mut reader = Reader(self.open(bytes)?);
        let parsed = read(&mut reader).filter(|_| reader.0.is_empty());
        parsed.ok_or_else(|| self.invalid("its contents do not fit together"))
    }
}

impl<'a> Reader<'a> {
    pub(super) fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    /// The bytes of a dense array.
    pub(super) fn array(&mut self, shape: &[usize], dtype: DType) -> Option<&'a [u8]> {
        let len = shape.iter().copied().try_fold(1, usize::checked_mul)?;
        self.0.split_off(..len.checked_mul(dtype.size())?)
    }

    pub(super) fn dtype(&mut self) -> Option<DType> {
        str::from_utf8(&self.bytes::<4>()?).ok()?.trim_end().parse().ok()
    }

    pub(super) fn shape(&mut self, rank: u8) -> Option<Vec<usize>> {
        let extent = |_| usize::try_from(u64::from_le_bytes(self.bytes()?)).ok();
        let shape: Vec<_> = (0..rank).map(extent).collect::<Option<_>>()?;
        check_shape(&shape).is_ok().then_some(shape)
    }

    /// The dtype of the weights if there are any, and the kind numbered `kind` if such weights can be of it.
    pub(super) fn weights(
        &mut self,
        has_weights: bool,
        kind: u8,
    ) -> Option<(Option<DType>, Option<Weighting>)> {
        let weights = if has_weights { Some(self.dtype()?) } else { None };
        let weighting = *KINDS.get(usize::from(kind))?;
        (Weighting::of(weights, weighting) == weighting).then_some((weights, weighting))
    }
}

/// The name of `dtype`, padded with spaces to 4 bytes.
pub(super) fn dtype_bytes(dtype: DType) -> Vec<u8> {
    format!("{dtype:4}").into_bytes()
}

pub(super) fn shape_bytes(shape: &[usize]) -> Vec<u8> {
    shape.iter().flat_map(|&extent| (extent as u64).to_le_bytes()).collect()
}

/// Packs `flags` into a byte from its lowest bit up, with the number of the kind of weights above them.
pub(super) fn pack_flags(flags: &[bool], weighting: Option<Weighting>) -> u8 {
    let kind = KINDS.iter().take_while(|&&kind| kind != weighting).count() as u8;
    flags.iter().rfold(kind, |byte, &flag| byte << 1 | u8::from(flag))
}

/// Undoes [`pack_flags`], and gives the flags and the number of the kind of weights.
pub(super) fn unpack_flags<const N: usize>(byte: u8) -> ([bool; N], u8) {
    (std::array::from_fn(|bit| byte >> bit & 1 == 1), byte >> N)
}

/// The header of partial statistics or of a partial covariance. The two differ only in their one-byte `fields`.
pub(super) fn header(summing: Summing, fields: &[u8], shape: &[usize]) -> Vec<u8> {
    let (dtype, ddof) = (dtype_bytes(summing.dtype), summing.ddof.to_le_bytes());
    let weights = summing.weights.map(dtype_bytes).unwrap_or_default();
    [&dtype[..], fields, &ddof, &shape_bytes(shape), &weights].concat()
}
