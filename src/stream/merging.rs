//! Merges the bytes of partial statistics on the host.

use super::{Partial, PartialCovariance, PartialHistogram};
use crate::array::Context;
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::ops::reduce::LedgerParts;
use std::cmp::Ordering;

/// Statistics that can be merged as bytes, for code that passes any kind of them between processes.
pub trait Mergeable: Sized {
    /// As [`Partial::to_bytes`].
    ///
    /// # Errors
    /// As for that.
    fn to_bytes(&self) -> Result<Vec<u8>>;

    /// As [`Partial::from_bytes`].
    ///
    /// # Errors
    /// As for that.
    fn from_bytes(gpu: &Context, bytes: &[u8]) -> Result<Self>;

    /// As [`Partial::merge_bytes`].
    ///
    /// # Errors
    /// As for that.
    fn merge_bytes(ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>>;
}

macro_rules! by_own_methods {
    ($($partial:ty),*) => {$(
        impl Mergeable for $partial {
            fn to_bytes(&self) -> Result<Vec<u8>> {
                self.to_bytes()
            }

            fn from_bytes(gpu: &Context, bytes: &[u8]) -> Result<Self> {
                Self::from_bytes(gpu, bytes)
            }

            fn merge_bytes(ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
                Self::merge_bytes(ours, theirs)
            }
        }
    )*};
}

by_own_methods!(Partial, PartialCovariance, PartialHistogram);

/// Adds two rows of ledgers, each given with the words of one, and leaves them in the one form that the kernels store.
/// Of longer ledgers, only as many words are kept as the shorter have.
pub(super) fn add_ledgers(
    [(ours, our_words), (theirs, their_words)]: [(&[u8], usize); 2],
    parts: &LedgerParts,
) -> Vec<u8> {
    let bytes = |words: &std::ops::Range<usize>| 4 * words.start..4 * words.end;
    let words = our_words.min(their_words);
    let mut all = ours
        .chunks_exact(4 * our_words)
        .map(|ledger| &ledger[..4 * words])
        .collect::<Vec<_>>()
        .concat();
    for (ours, theirs) in all.chunks_exact_mut(4 * words).zip(theirs.chunks_exact(4 * their_words))
    {
        for at in bytes(&parts.flags) {
            ours[at] |= theirs[at];
        }
        for number in parts.unsigned.iter().chain(parts.signed.iter().flatten()) {
            add(&mut ours[bytes(number)], &theirs[bytes(number)], false);
        }
        for [positive, negative] in &parts.signed {
            let (before, after) = ours.split_at_mut(4 * negative.start);
            net(&mut before[bytes(positive)], &mut after[..4 * negative.len()]);
        }
    }
    all
}

/// Adds a number of little-endian words to `total`, or subtracts it.
fn add(total: &mut [u8], other: &[u8], subtracts: bool) {
    let (flip, mut carry) = if subtracts { (u32::MAX, 1) } else { (0, 0) };
    for (word, other) in total.as_chunks_mut().0.iter_mut().zip(other.as_chunks().0) {
        carry +=
            u64::from(u32::from_le_bytes(*word)) + u64::from(u32::from_le_bytes(*other) ^ flip);
        *word = (carry as u32).to_le_bytes();
        carry >>= 32;
    }
}

/// Takes the lesser from the greater, and zeroes it.
fn net(positive: &mut [u8], negative: &mut [u8]) {
    let is_negative = positive.iter().rev().lt(negative.iter().rev());
    let (greater, lesser) = if is_negative { (negative, positive) } else { (positive, negative) };
    add(greater, lesser, true);
    lesser.fill(0);
}

/// Each has all the least numbers, and then all the greatest. NaN stands for no number.
pub(super) fn join_extremes(ours: &[u8], theirs: &[u8], dtype: DType) -> Vec<u8> {
    let (size, outputs) = (dtype.size(), ours.len() / dtype.size() / 2);
    let pairs = ours.chunks_exact(size).zip(theirs.chunks_exact(size)).enumerate();
    let winners = pairs.map(|(at, (ours, theirs))| {
        let wanted = if at < outputs { Ordering::Less } else { Ordering::Greater };
        let wins = match [theirs, ours].map(|bytes| Scalar::from_bytes(bytes, dtype)) {
            [Scalar::Float(a), Scalar::Float(b)] => {
                !a.is_nan() && (b.is_nan() || a.total_cmp(&b) == wanted)
            }
            [a, b] => a.to_integer().cmp(&b.to_integer()) == wanted,
        };
        if wins { theirs } else { ours }
    });
    winners.flatten().copied().collect()
}
