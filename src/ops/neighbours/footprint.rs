//! The weights of `resize`, in integers.
//!
//! To resize n sources to m results, lay both along one line, on which a source is 2m long and a result 2n. Each middle then lies on an
//! integer. A source's weight in a result depends only on the distance d between their middles: it is `reach` − d, but no less than 0 and no
//! more than `cap`. That is a triangle for linear interpolation, and the overlap for areas. A result's weights are scaled to add up to 1.

use super::Interpolation;
use crate::DType::{self, I32, I64, U64};
use crate::Result;
use crate::extend::Input;
use crate::extend::functions::{
    ABS, ADD, CLAMP, FLOOR_DIV, LESS, MAXIMUM, MINIMUM, MUL, SELECT, SUB,
};
use crate::ops::common::{along, number, of};
use std::ops::Range;

/// How one axis is resized. Neither extent is 0, or above 2^30.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub(super) sources: usize,
    pub(super) results: usize,
    /// Half the length of a source and of a result. These and the next are divided by the extents' greatest common divisor.
    pub(super) source_length: u64,
    pub(super) result_length: u64,
    pub(super) reach: u64,
    pub(super) cap: u64,
}

impl Footprint {
    pub(super) fn new(sources: usize, results: usize, method: Interpolation) -> Self {
        let divisor = crate::layout::gcd(sources as u64, results as u64);
        let (source_length, result_length) = (results as u64 / divisor, sources as u64 / divisor);
        let (reach, cap) = match method {
            Interpolation::Area => {
                (source_length + result_length, 2 * source_length.min(result_length))
            }
            _ => (2 * source_length.max(result_length), 2 * source_length.max(result_length)),
        };
        Self { sources, results, source_length, result_length, reach, cap }
    }

    /// The footprint that has this one's sources as its results, and the same unscaled weights.
    pub(super) fn turned(self) -> Self {
        Self {
            sources: self.results,
            results: self.sources,
            source_length: self.result_length,
            result_length: self.source_length,
            ..self
        }
    }

    /// The sources that have a weight in the result at `index`.
    pub(super) fn sources_of(self, index: usize) -> Range<usize> {
        let (middle, length) = ((2 * index as u64 + 1) * self.result_length, self.source_length);
        let end = (middle + self.reach + length - 1) / (2 * length);
        ((middle + length).saturating_sub(self.reach) / (2 * length)) as usize
            ..self.sources.min(end as usize)
    }

    /// The most sources of a result.
    pub(super) fn taps(self) -> usize {
        // If the sources divide evenly among the results, all results away from the ends are alike.
        let of_middle = |middle: u64| (middle + self.reach) / 2 - (middle + 1 - self.reach) / 2;
        let most = match self.source_length {
            1 => of_middle(self.result_length + 2 * self.reach),
            length => self.reach.div_ceil(length),
        };
        self.sources.min(most as usize)
    }

    /// Expressions of shape [results, taps]: each result's sources as i32, and their unscaled weights in `real`. A tap past the last source repeats that one, with a weight of 0.
    pub(super) fn tables(self, real: DType) -> Result<[Input; 2]> {
        let whole = |value: u64| number(value, I64);
        let odd_times = |index: &Input, length| {
            of(&ADD, [&of(&MUL, [index, &whole(2 * length)])?, &whole(length)])
        };
        let middles = odd_times(&along(0, self.results, 2)?.cast(I64), self.result_length)?;
        let before = |distance: i64| {
            let start = of(&MAXIMUM, [&of(&ADD, [&middles, &number(distance, I64)])?, &whole(0)])?;
            of(&FLOOR_DIV, [&start, &whole(2 * self.source_length)])
        };
        let spare = self.source_length as i64 - self.reach as i64;
        let last = of(&MINIMUM, [&before(-spare - 1)?, &whole(self.sources as u64 - 1)])?;
        let sources = of(&ADD, [&before(spare)?, &along(1, self.taps(), 2)?.cast(I64)])?;
        let distances =
            of(&ABS, [&of(&SUB, [&odd_times(&sources, self.source_length)?, &middles])?])?;
        let heights = of(
            &CLAMP,
            [&of(&SUB, [&whole(self.reach), &distances])?, &whole(0), &whole(self.cap)],
        )?;
        let heights = of(&SELECT, [&of(&LESS, [&last, &sources])?, &whole(0), &heights])?;
        Ok([of(&MINIMUM, [&sources, &last])?.cast(I32), heights.cast(real)])
    }

    /// The vector of i32 with the source that each result's middle lies in.
    pub(super) fn nearest(self) -> Result<Input> {
        let doubled =
            of(&MUL, [&along(0, self.results, 1)?, &number(2 * self.result_length, U64)])?;
        let middles = of(&ADD, [&doubled, &number(self.result_length, U64)])?;
        Ok(of(&FLOOR_DIV, [&middles, &number(2 * self.source_length, U64)])?.cast(I32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_has_the_sources_within_its_reach_and_no_more_than_the_taps() {
        for (sources, results, method) in
            itertools::iproduct!(1..25, 1..25, [Interpolation::Linear, Interpolation::Area])
        {
            let own = Footprint::new(sources, results, method);
            for index in 0..results {
                let middle = (2 * index as u64 + 1) * own.result_length;
                let is_near = |&at: &usize| {
                    ((2 * at as u64 + 1) * own.source_length).abs_diff(middle) < own.reach
                };
                assert!(own.sources_of(index).eq((0..sources).filter(is_near)));
                assert!((1..=own.taps()).contains(&own.sources_of(index).len()));
            }
        }
        assert_eq!(
            [Interpolation::Linear, Interpolation::Area]
                .map(|own| Footprint::new(64, 32, own).taps()),
            [4, 2]
        );
    }
}
