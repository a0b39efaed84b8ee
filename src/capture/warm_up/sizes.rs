//! Chooses the sizes that a warm-up tries, so that a few thousand of them find the pipelines of a range of millions. It needs no device.
//!
//! A call's pipelines change at thresholds of its size, and with the size's remainders: by a quad, by a tile, or by the length of a part.
//! So the search tries a ladder of sizes with each remainder, closes in on every change between two rungs, and looks around each
//! size that needed something new. It ends with sizes that are spread evenly, until those have long found nothing.

use crate::error::Result;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::ops::RangeInclusive;

/// A range of up to this many sizes is tried whole.
const MAX_WHOLE: usize = 4096;
/// The rungs from one power of two to the next. Each is a multiple of a sixteenth of the first.
const RUNGS_PER_DOUBLING: usize = 16;
/// What is added to each rung, for the remainders that kernels tell apart.
const REMAINDERS: [usize; 8] = [0, 1, 2, 3, 4, 8, 16, 32];
/// The most sizes that are tried between two rungs. Pipelines that change all the time there would otherwise have every size tried.
const MAX_BETWEEN_RUNGS: usize = 32;
/// How many sizes on each side of one that needed something new are tried.
const NEIGHBOURS: usize = 32;
/// The search ends after this many evenly spread sizes in a row have needed nothing new.
const QUIET_SIZES: usize = 2048;
/// Multiples of the golden ratio's fraction spread evenly between 0 and 1, however many are taken.
const GOLDEN_FRACTION: f64 = 0.618_033_988_749_895;

/// What the calls needed at one size.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    /// A hash of the set of their pipelines.
    pub(super) pipelines: u64,
    /// Whether one of those was not needed at any size before.
    pub(super) has_new_ones: bool,
}

struct Search<F> {
    range: RangeInclusive<usize>,
    try_size: F,
    /// The hash of the pipelines at each size that has been tried.
    tried: FxHashMap<usize, u64>,
    /// The sizes that needed something new, and whose neighbours are still to be tried.
    finds: Vec<usize>,
}

/// Calls `try_size` for sizes of `range`.
pub(super) fn search(
    range: RangeInclusive<usize>,
    mut try_size: impl FnMut(usize) -> Result<Trial>,
) -> Result<()> {
    let (least, most) = (*range.start(), *range.end());
    if most.saturating_sub(least) < MAX_WHOLE {
        return range.into_iter().try_for_each(|size| try_size(size).map(drop));
    }
    let mut search = Search { range, try_size, tried: FxHashMap::default(), finds: Vec::new() };
    search.climb()?;
    search.scatter()
}

impl<F: FnMut(usize) -> Result<Trial>> Search<F> {
    /// The hash of the pipelines at `size`, or at the nearest size within the range.
    fn at(&mut self, size: usize) -> Result<u64> {
        let size = size.clamp(*self.range.start(), *self.range.end());
        if let Some(&known) = self.tried.get(&size) {
            return Ok(known);
        }
        let Trial { pipelines, has_new_ones } = (self.try_size)(size)?;
        self.finds.extend(has_new_ones.then_some(size));
        self.tried.insert(size, pipelines);
        Ok(pipelines)
    }

    /// Tries the rungs, and what lies between them.
    fn climb(&mut self) -> Result<()> {
        let (mut rung, most) = (*self.range.start(), *self.range.end());
        while rung < most {
            let spacing = ((1 << rung.max(1).ilog2()) / RUNGS_PER_DOUBLING).max(1);
            let next = (rung - rung % spacing).saturating_add(spacing).min(most);
            REMAINDERS.iter().try_for_each(|&more| self.at(next.saturating_add(more)).map(drop))?;
            self.close_in(rung, next)?;
            self.look_around_finds()?;
            rung = next;
        }
        Ok(())
    }

    /// Halves each stretch from `low` to `high` whose ends have different pipelines, as a third kind may lie between them.
    fn close_in(&mut self, low: usize, high: usize) -> Result<()> {
        let (mut stretches, mut left) = (VecDeque::from([(low, high)]), MAX_BETWEEN_RUNGS);
        while let Some((low, high)) = stretches.pop_front()
            && left > 0
        {
            if self.at(low)? != self.at(high)? && high - low > 1 {
                let middle = low + (high - low) / 2;
                stretches.extend([(low, middle), (middle, high)]);
                left -= 1;
            }
        }
        Ok(())
    }

    /// Tries sizes all over the range: by turns even in their logarithms, and even as they are.
    fn scatter(&mut self) -> Result<()> {
        let (least, span) = (*self.range.start(), (self.range.end() - self.range.start()) as f64);
        let (mut fraction, mut quiet) = (0.0, 0);
        while quiet < QUIET_SIZES {
            fraction = (fraction + GOLDEN_FRACTION) % 1.0;
            for distance in [span.powf(fraction), span * fraction] {
                self.at(least.saturating_add(distance as usize))?;
            }
            quiet = if self.finds.is_empty() { quiet + 2 } else { 0 };
            self.look_around_finds()?;
        }
        Ok(())
    }

    fn look_around_finds(&mut self) -> Result<()> {
        while let Some(size) = self.finds.pop() {
            (size.saturating_sub(NEIGHBOURS)..=size.saturating_add(NEIGHBOURS))
                .try_for_each(|near| self.at(near).map(drop))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustc_hash::FxHashSet;

    /// The pipelines that the search finds, and how many sizes it tries, if each size needs the one pipeline that `needed` gives.
    fn found(range: RangeInclusive<usize>, needed: impl Fn(usize) -> u64) -> (usize, usize) {
        let (mut listed, mut trials) = (FxHashSet::default(), 0);
        let try_size = |size| {
            assert!(range.contains(&size));
            trials += 1;
            Ok(Trial { pipelines: needed(size), has_new_ones: listed.insert(needed(size)) })
        };
        search(range.clone(), try_size).unwrap();
        (listed.len(), trials)
    }

    #[test]
    fn every_remainder_is_found_between_any_thresholds_however_close() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..50 {
            let first = rng.usize(100..900_000) >> rng.u32(..7);
            let thresholds = [first, first + rng.usize(8..100), rng.usize(2 * first..2_000_000)];
            let needed =
                |size: usize| 4 * thresholds.iter().filter(|&&at| size >= at).count() + size % 4;
            let (pipelines, trials) = found(1..=3_000_000, |size| needed(size) as u64);
            assert!(pipelines == 16 && trials < 10_000, "{thresholds:?}: {pipelines} in {trials}");
        }
    }

    #[test]
    fn a_search_ends_soon_whatever_its_range() {
        assert_eq!(found(RangeInclusive::new(5, 4), |_| 0), (0, 0));
        assert_eq!(found(7..=4102, |size| size as u64), (4096, 4096));
        let (pipelines, trials) = found(0..=usize::MAX, |size| (size % 1000 / 100) as u64);
        assert!(pipelines == 10 && trials < 50_000, "{pipelines} in {trials}");
    }
}
