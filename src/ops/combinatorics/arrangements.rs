//! Counting arrangements, checking a range of their ranks, and listing one on the host.

use super::Listing;
use crate::extend::Operation;
use crate::launch::Input;
use crate::{Error, Result, Scalar};
use std::ops::Range;

/// The most elements to arrange, which keeps a row within the drivers' limit on loop passes.
const MAX_ELEMENTS: u64 = 4096;

/// Ways to take `length` of `n` elements, with a range of ranks that all exist.
pub(super) struct Arrangements {
    listing: Listing,
    pub(super) n: u32,
    pub(super) length: u32,
    pub(super) ranks: Range<u64>,
}

impl Arrangements {
    pub(super) fn new(listing: Listing, operands: &[Input]) -> Result<Self> {
        let invalid = |cause: &str| Err(Error::invalid(listing.name(), cause));
        let natural = |operand: &Input| match operand.as_number()? {
            Scalar::Integer(value) => u64::try_from(value).ok(),
            _ => None,
        };
        let numbers: Option<Vec<_>> = operands.iter().map(natural).collect();
        let (n, length, ranks) = match (listing, numbers.as_deref()) {
            (Listing::Combinations, Some(&[n, k, start, end])) => (n, k, start..end),
            (Listing::Permutations, Some(&[n, start, end])) => (n, n, start..end),
            _ => return invalid("its operands must be whole numbers, none negative"),
        };
        if n > MAX_ELEMENTS || length > n || ranks.start > ranks.end {
            let limits = format!("it needs k <= n <= {MAX_ELEMENTS}, and ranks that do not fall");
            return invalid(&limits);
        }
        let total = count(listing, n, length)
            .ok_or_else(|| Error::CountOverflow { operation: listing.name().to_owned(), n })?;
        if ranks.end > total {
            return Err(Error::ArrangementOutOfRange { rank: ranks.end - 1, count: total });
        }
        Ok(Self { listing, n: n as u32, length: length as u32, ranks })
    }

    /// The arrangement of this rank: each place skips the candidates whose arrangements all come
    /// before it.
    pub(super) fn at(&self, mut rank: u64) -> Vec<u32> {
        let mut candidates: Vec<_> = (0..self.n).collect();
        let place = |still_wanted: u32| {
            let mut position = 0;
            loop {
                // A combination rises, so the candidates before its element are gone too.
                let skipped = if self.listing == Listing::Combinations { position } else { 0 };
                let others = (candidates.len() - 1 - skipped) as u64;
                let passed = count(self.listing, others, still_wanted.into()).unwrap_or(u64::MAX);
                if rank < passed {
                    let element = candidates.remove(position);
                    candidates.drain(..skipped);
                    return element;
                }
                (rank, position) = (rank - passed, position + 1);
            }
        };
        (0..self.length).rev().map(place).collect()
    }
}

/// The number of arrangements of `length` of `n` elements, unless it does not fit in 64 bits.
pub(super) fn count(listing: Listing, n: u64, length: u64) -> Option<u64> {
    if listing == Listing::Permutations {
        return (1..=n).try_fold(1, u64::checked_mul);
    }
    let fewer = length.min(n - length);
    (1..=fewer).try_fold(1, |count: u64, i| {
        (u128::from(count) * u128::from(n - fewer + i) / u128::from(i)).try_into().ok()
    })
}
