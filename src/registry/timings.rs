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
/// What that share grows by, for a call whose own class was not timed.
const MARGIN_ELSEWHERE: f64 = 0.07;
/// What it grows by for timings that were made under another version of the driver.
const MARGIN_OF_ANOTHER_DRIVER: f64 = 0.15;
/// What it grows by for classes whose operands lie differently, or that have other tags.
const MARGIN_OF_ANOTHER_KIND: f64 = 0.25;
/// What it grows by for each doubling between a call and its classes, and for each that lies beyond all classes.
const MARGIN_PER_DOUBLING: f64 = 0.01;
const MARGIN_PER_DOUBLING_BEYOND: f64 = 0.06;
/// A class says nothing of a call that is more doublings away, over all its sizes.
const REACH: u32 = 16;
/// The fewest classes that can overrule the scores for a call whose own class is no witness.
const MIN_WITNESSES: usize = 2;
/// A witness of this weight rules out a candidate that it found slower. A lighter one only counts against that.
const VETO_WEIGHT: f64 = 0.15;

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
    /// The candidate of that name, if there is one.
    pub(crate) candidate: OnceLock<Option<Candidate>>,
    /// Whether that still has the code and the variant that were timed. Only a call of the class's own kind can tell.
    pub(crate) is_current: OnceLock<bool>,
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

/// The timed classes that bear on a call.
#[derive(Default)]
pub(crate) struct Evidence<'a> {
    /// The classes, from the nearest on, each with its weight. The weights add up to 1.
    pub(crate) witnesses: SmallVec<[(&'a TimedClass, f64); 9]>,
    /// The share of the default's time that a candidate has to save, in the weighted mean.
    margin: f64,
    /// Whether the one witness is the call's own class.
    pub(crate) is_own: bool,
    /// Whether the witnesses may have other regimes and tags than the call.
    pub(crate) is_of_other_kinds: bool,
    /// The call's own class, if that was timed. It is no witness if its sample had another default.
    pub(crate) own: Option<&'a TimedClass>,
}

impl Timing {
    /// Whether it is clearly faster than `other` on the calls that were timed, and was confirmed to be.
    #[cfg(feature = "tune")]
    pub(crate) fn beats(&self, other: &Self) -> bool {
        !self.is_provisional && self.saves(other, MARGIN)
    }

    /// The share of `other`'s time that it saves. If that is within the noise of both, it is 0; if it is slower, negative.
    fn saving(&self, other: &Self) -> Option<f64> {
        let (ours, theirs) = self.time.zip(other.time)?;
        let is_noise = ours.abs_diff(theirs) <= self.noise.saturating_add(other.noise);
        Some(if is_noise { 0.0 } else { 1.0 - ours.div_duration_f64(theirs) })
    }

    /// Whether it saves more of `other`'s time than this `share`, and than the noise of both.
    #[cfg(feature = "tune")]
    pub(crate) fn saves(&self, other: &Self, share: f64) -> bool {
        self.saving(other).is_some_and(|saving| saving > share)
    }
}

impl TimedClass {
    #[cfg(any(feature = "tune", test))]
    pub(crate) fn new(class: Class, mut timings: Vec<Timing>, is_of_another_driver: bool) -> Self {
        timings.sort_by_key(|timing| timing.time);
        let timed = timings
            .into_iter()
            .map(|timing| Timed { timing, candidate: OnceLock::new(), is_current: OnceLock::new() })
            .collect();
        Self { class, timed, is_of_another_driver }
    }

    /// The doublings from `size` to this class, in each size.
    fn gaps(&self, size: Sizes) -> [i32; 4] {
        std::array::from_fn(|at| i32::from(self.class.size[at]) - i32::from(size[at]))
    }

    fn distance(&self, size: Sizes) -> u32 {
        self.gaps(size).map(i32::unsigned_abs).iter().sum()
    }

    fn margin(&self) -> f64 {
        MARGIN + if self.is_of_another_driver { MARGIN_OF_ANOTHER_DRIVER } else { 0.0 }
    }
}

impl<'a> Evidence<'a> {
    /// The nearest of `classes` on either side of `size`, in each of the sizes. Where one has classes on one side only, the call lies
    /// beyond the evidence, and the margin grows.
    fn around(size: Sizes, classes: impl Iterator<Item = &'a TimedClass>) -> Self {
        let mut classes: SmallVec<[_; 32]> = classes.collect();
        classes.sort_by_key(|timed| (timed.distance(size), timed.class.size));
        let (mut chosen, mut beyond) = (SmallVec::<[usize; 9]>::new(), 0);
        for at in 0..size.len() {
            let gap = |timed: &TimedClass| timed.gaps(size)[at];
            let sides = [-1, 1].map(|side| classes.iter().position(|timed| gap(timed) * side >= 0));
            chosen.extend(sides.into_iter().flatten());
            if let [Some(only), None] | [None, Some(only)] = sides {
                beyond += gap(classes[only]).unsigned_abs();
            }
        }
        chosen.extend(0..classes.len().min(MIN_WITNESSES));
        chosen.sort_unstable();
        chosen.dedup();
        let distance = |timed: &TimedClass| f64::from(timed.distance(size).max(1));
        let all: f64 = chosen.iter().map(|&at| distance(classes[at]).powi(-2)).sum();
        let witnesses: SmallVec<_> =
            chosen.iter().map(|&at| (classes[at], distance(classes[at]).powi(-2) / all)).collect();
        let share = |&(timed, weight): &(&TimedClass, f64)| {
            weight * (timed.margin() + distance(timed) * MARGIN_PER_DOUBLING)
        };
        let margin = MARGIN_ELSEWHERE
            + witnesses.iter().map(share).sum::<f64>()
            + f64::from(beyond) * MARGIN_PER_DOUBLING_BEYOND;
        Self { witnesses, margin, ..Self::default() }
    }

    /// The nearest witness, if there are enough to overrule the scores.
    pub(crate) fn nearest(&self) -> Option<&'a TimedClass> {
        self.witnesses.first().filter(|_| self.is_enough()).map(|&(class, _)| class)
    }

    fn is_enough(&self) -> bool {
        self.is_own || self.witnesses.len() >= MIN_WITNESSES
    }

    /// The share of the default's time that a candidate is expected to save, if that exceeds the margin and no weighty witness found it
    /// slower. `timings` gives its timing in a witness, and the default's. A witness without one, where the candidate may have been
    /// unsuitable, counts as a tie.
    pub(crate) fn clear_saving(
        &self,
        timings: impl Fn(&'a TimedClass) -> Option<(&'a Timing, &'a Timing)>,
    ) -> Option<f64> {
        let (mut expected, mut confirmations) = (0.0, 0);
        for &(witness, weight) in &self.witnesses {
            let Some((own, usual)) = timings(witness) else { continue };
            let saving = own.saving(usual)?;
            // A gain must have been seen in a final, or in two classes.
            if saving > MARGIN {
                confirmations += if own.is_provisional { 1 } else { 2 };
            }
            if saving <= -MARGIN && weight >= VETO_WEIGHT {
                return None;
            }
            // A loss far away is a warning that the winner changes on the way there, so it counts for more than a gain would.
            expected += saving * if saving < 0.0 { weight.sqrt() } else { weight };
        }
        (expected > self.margin && confirmations >= 2).then_some(expected)
    }
}

impl Timings {
    pub(crate) fn insert(&mut self, timed: TimedClass) {
        self.0.entry(timed.class.traits.clone()).or_default().push(timed);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The class itself, if it was timed and is `alike`. Otherwise, those around it that are: of its own kind if there are enough, and
    /// else of any that has its dtypes and its level. `alike` is told whether a class may be of another kind.
    pub(crate) fn evidence(
        &self,
        class: &Class,
        alike: impl Fn(&TimedClass, bool) -> bool,
    ) -> Evidence<'_> {
        let of_its_kind = self.0.get(&class.traits).map_or(&[][..], Vec::as_slice);
        let own = of_its_kind.iter().find(|timed| timed.class.size == class.size);
        if let Some(timed) = own.filter(|timed| alike(timed, false)) {
            let witnesses = [(timed, 1.0)].into_iter().collect();
            return Evidence {
                witnesses,
                margin: timed.margin(),
                is_own: true,
                is_of_other_kinds: false,
                own,
            };
        }
        let is_in_reach = |timed: &&TimedClass| timed.distance(class.size) <= REACH;
        let near = Evidence::around(
            class.size,
            of_its_kind.iter().filter(is_in_reach).filter(|timed| alike(timed, false)),
        );
        if near.is_enough() {
            return Evidence { own, ..near };
        }
        let related = self
            .0
            .iter()
            .filter(|(traits, _)| traits.computes_like(&class.traits))
            .flat_map(|(_, classes)| classes);
        let far = Evidence::around(
            class.size,
            related.filter(is_in_reach).filter(|timed| alike(timed, true)),
        );
        Evidence {
            margin: far.margin + MARGIN_OF_ANOTHER_KIND,
            is_of_other_kinds: true,
            own,
            ..far
        }
    }

    /// Has each timing look for its candidate again, because the algorithms have changed.
    pub(crate) fn forget_candidates(&mut self) {
        let all = self.0.values_mut().flatten().flat_map(|class| &mut class.timed);
        all.for_each(|timed| (timed.candidate, timed.is_current) = Default::default());
    }
}
