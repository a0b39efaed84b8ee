//! Merges the bytes of partial statistics on the host.

use super::{Partial, PartialCovariance, PartialHistogram};
use crate::array::Context;
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::ops::reduce::LedgerParts;
use std::cmp::Ordering;

/// Statistics that can be merged as bytes, for code that passes any kind of them between processes.
pub trait Mergeable: Sized {
    /// Waits for the device, and serializes the statistics.
    ///
    /// # Errors
    /// As for [`Partial::to_bytes`].
    fn to_bytes(&self) -> Result<Vec<u8>>;

    /// Restores serialized statistics on `gpu`.
    ///
    /// # Errors
    /// As for [`Partial::from_bytes`].
    fn from_bytes(gpu: &Context, bytes: &[u8]) -> Result<Self>;

    /// Merges two serialized statistics on the host.
    ///
    /// # Errors
    /// As for [`Partial::merge_bytes`].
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

/// Adds two arrays of ledgers, each given with the number of words in one ledger. The sums are normalized as the
/// kernels store them, and are as long as the shorter ledgers.
pub(super) fn add_ledgers(
    [(ours, our_words), (theirs, their_words)]: [(&[u8], usize); 2],
    parts: &LedgerParts,
) -> Vec<u8> {
    let bytes = |words: &std::ops::Range<usize>| 4 * words.start..4 * words.end;
    let words = our_words.min(their_words);
    let mut all = Vec::with_capacity(ours.len());
    for (ours, theirs) in ours.chunks_exact(4 * our_words).zip(theirs.chunks_exact(4 * their_words))
    {
        let start = all.len();
        all.extend_from_slice(&ours[..4 * words]);
        let ours = &mut all[start..];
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

/// Nets the positive and the negative part of a signed sum, so that one of them is zero.
fn net(positive: &mut [u8], negative: &mut [u8]) {
    let is_negative = positive.iter().rev().lt(negative.iter().rev());
    let (greater, lesser) = if is_negative { (negative, positive) } else { (positive, negative) };
    add(greater, lesser, true);
    lesser.fill(0);
}

/// Merges two arrays of extremes. Each has all the minima and then all the maxima, with NaN for no element.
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
