//! An operation's share of the loaded profile, and which of its classes bear on a call.

use super::Candidate;
use super::class::{Class, Sizes, Traits};
use crate::launch::Variant;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::OnceLock;
use std::time::Duration;

/// The least share of the default's time that a candidate has to save, where it was timed.
const MARGIN: f64 = 0.05;
/// What that share grows by, for timings that were made under another version of the driver.
const MARGIN_OF_ANOTHER_DRIVER: f64 = 0.15;
/// What it grows by for each doubling between a call and a class, and for each that lies beyond all classes.
const MARGIN_PER_DOUBLING: f64 = 0.01;
const MARGIN_PER_DOUBLING_BEYOND: f64 = 0.06;
/// A class says nothing of a call that is more doublings away, over all its sizes.
const REACH: u32 = 16;
/// The fewest classes that must agree about a call whose own class was not timed.
const MIN_WITNESSES: usize = 2;

/// One candidate's time for a class of calls.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// The candidate's name, such as `columns-wide`.
    pub algorithm: String,
    /// The values that it ran with.
    pub variant: Variant,
    /// The median, or `None` if its result was wrong.
    pub time: Option<Duration>,
    /// How far the runs typically were from the median.
    pub noise: Duration,
    /// Whether the scores chose it, for the call that was timed.
    pub(crate) is_default: bool,
    /// Whether it was left out of the final, so that its time may rest on one run.
    pub(crate) is_provisional: bool,
    pub(crate) digest: u64,
}

#[derive(Clone)]
pub(crate) struct Timed {
    pub(crate) timing: Timing,
    /// The candidate that was timed, or `None` if it is unknown or its code has changed. Only a call can tell.
    pub(crate) candidate: OnceLock<Option<Candidate>>,
}

/// A class with its timings.
#[derive(Clone)]
pub(crate) struct TimedClass {
    class: Class,
    /// The wrong candidates, and then the others from the fastest on.
    pub(crate) timed: Vec<Timed>,
    pub(crate) is_of_another_driver: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Timings(FxHashMap<Traits, Vec<TimedClass>>);

/// The timed classes that bear on a call. A candidate takes the default's place only if it beat that in each of them.
#[derive(Default)]
pub(crate) struct Evidence<'a> {
    /// The classes, from the nearest on, each with the share of the default's time that has to be saved there.
    pub(crate) witnesses: SmallVec<[(&'a TimedClass, f64); 9]>,
    /// Whether the one witness is the call's own class.
    pub(crate) is_own: bool,
}

impl Timing {
    /// Whether it is clearly faster than `other` on the calls that were timed, and was confirmed to be.
    #[cfg(feature = "tune")]
    pub(crate) fn beats(&self, other: &Self) -> bool {
        !self.is_provisional && self.saves(other, MARGIN)
    }

    /// Whether it saves more of `other`'s time than this `share`, and than the noise of both.
    pub(crate) fn saves(&self, other: &Self, share: f64) -> bool {
        let Some((ours, theirs)) = self.time.zip(other.time) else { return false };
        let saved = theirs.saturating_sub(ours);
        saved > self.noise.saturating_add(other.noise)
            && saved.as_secs_f64() > theirs.as_secs_f64() * share
    }
}

impl TimedClass {
    #[cfg(any(feature = "tune", test))]
    pub(crate) fn new(class: Class, mut timings: Vec<Timing>, is_of_another_driver: bool) -> Self {
        timings.sort_by_key(|timing| timing.time);
        let timed = timings
            .into_iter()
            .map(|timing| Timed { timing, candidate: OnceLock::new() })
            .collect();
        Self { class, timed, is_of_another_driver }
    }

    /// The doublings from `size` to this class, in each size.
    fn gaps(&self, size: Sizes) -> [i32; 4] {
        std::array::from_fn(|at| i32::from(self.class.size[at]) - i32::from(size[at]))
    }

    fn margin(&self) -> f64 {
        MARGIN + if self.is_of_another_driver { MARGIN_OF_ANOTHER_DRIVER } else { 0.0 }
    }
}

impl Evidence<'_> {
    /// Whether there are enough witnesses to overrule the scores.
    pub(crate) fn is_enough(&self) -> bool {
        self.is_own || self.witnesses.len() >= MIN_WITNESSES
    }
}

impl Timings {
    pub(crate) fn insert(&mut self, timed: TimedClass) {
        self.0.entry(timed.class.traits.clone()).or_default().push(timed);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The class itself, if it was timed. Otherwise, among the classes that are `alike` and within reach, the nearest on either
    /// side of it in each size. Where a size has classes on one side only, the call lies beyond the evidence, and every margin grows.
    pub(crate) fn evidence(
        &self,
        class: &Class,
        alike: impl Fn(&TimedClass) -> bool,
    ) -> Evidence<'_> {
        let all = self.0.get(&class.traits).map_or(&[][..], Vec::as_slice);
        if let Some(own) = all.iter().find(|timed| timed.class.size == class.size) {
            return Evidence {
                witnesses: [(own, own.margin())].into_iter().collect(),
                is_own: true,
            };
        }
        let distance =
            |timed: &TimedClass| timed.gaps(class.size).map(i32::unsigned_abs).iter().sum::<u32>();
        // For each size, the nearest class that is no larger, and the nearest that is no smaller.
        let mut sides = [[None::<&TimedClass>; 2]; 4];
        for timed in all.iter().filter(|timed| distance(timed) <= REACH && alike(timed)) {
            for (sides, gap) in sides.iter_mut().zip(timed.gaps(class.size)) {
                for (side, _) in
                    sides.iter_mut().zip([gap <= 0, gap >= 0]).filter(|&(_, lies_there)| lies_there)
                {
                    *side = side
                        .filter(|&nearest| distance(nearest) <= distance(timed))
                        .or(Some(timed));
                }
            }
        }
        let beyond = |(at, sides): (usize, &[Option<&TimedClass>; 2])| match sides {
            [Some(only), None] | [None, Some(only)] => only.gaps(class.size)[at].unsigned_abs(),
            _ => 0,
        };
        let extra = f64::from(sides.iter().enumerate().map(beyond).sum::<u32>())
            * MARGIN_PER_DOUBLING_BEYOND;
        let mut chosen: SmallVec<[&TimedClass; 9]> =
            sides.into_iter().flatten().flatten().collect();
        chosen.sort_unstable_by_key(|timed| (distance(timed), timed.class.size));
        chosen.dedup_by_key(|timed| timed.class.size);
        if let [nearest] = chosen[..] {
            let others = all.iter().filter(|timed| {
                timed.class.size != nearest.class.size && distance(timed) <= REACH && alike(timed)
            });
            chosen.extend(others.min_by_key(|timed| distance(timed)));
        }
        let margin = |timed: &TimedClass| {
            timed.margin() + extra + f64::from(distance(timed)) * MARGIN_PER_DOUBLING
        };
        Evidence {
            witnesses: chosen.into_iter().map(|timed| (timed, margin(timed))).collect(),
            is_own: false,
        }
    }

    /// Has each timing look for its candidate again, because the algorithms have changed.
    pub(crate) fn forget_candidates(&mut self) {
        let all = self.0.values_mut().flatten().flat_map(|class| &mut class.timed);
        all.for_each(|timed| timed.candidate = OnceLock::new());
    }
}
