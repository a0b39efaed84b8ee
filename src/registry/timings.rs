//! An operation's share of the loaded profile.

use super::Candidate;
use super::class::{Class, Traits};
use crate::launch::Variant;
use rustc_hash::FxHashMap;
use std::sync::OnceLock;
use std::time::Duration;

/// Timings say little about calls that are more doublings away than this, in any size.
const REACH: u8 = 3;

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
    pub(crate) digest: u64,
}

#[derive(Clone)]
pub(crate) struct Timed {
    pub(crate) timing: Timing,
    /// The candidate that was timed, or `None` if it is unknown or its code has changed. Only a call can tell.
    pub(crate) candidate: OnceLock<Option<Candidate>>,
}

#[derive(Clone, Default)]
pub(crate) struct Timings(FxHashMap<Traits, Vec<Sized>>);

/// A class's sizes, and its timings: the wrong candidates first, and then the others from the fastest on.
type Sized = ([u8; 3], Vec<Timed>);

/// The timings of a class, and its distance in doublings from the class that was asked for.
pub(crate) type Near<'a> = Option<(&'a [Timed], u8)>;

impl Timing {
    /// Whether it is faster than `other` by more than the noise, and by enough to hold for a call that is
    /// `distance` doublings away from the one that was timed.
    pub(crate) fn beats(&self, other: &Self, distance: u8) -> bool {
        let Some((ours, theirs)) = self.time.zip(other.time) else { return false };
        let margin = theirs / 32 * (1 + 2 * u32::from(distance));
        theirs.saturating_sub(ours) > self.noise.saturating_add(other.noise).max(margin)
    }
}

impl Timings {
    pub(crate) fn insert(&mut self, class: Class, mut timings: Vec<Timing>) {
        timings.sort_by_key(|timing| timing.time);
        let timed = timings.into_iter().map(|timing| Timed { timing, candidate: OnceLock::new() });
        self.0.entry(class.traits).or_default().push((class.size, timed.collect()));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The timings of the nearest class that is within reach and is `alike`, with that class's distance in doublings.
    pub(crate) fn nearest(&self, class: &Class, alike: impl Fn(&[Timed]) -> bool) -> Near<'_> {
        let (mut found, mut least) = (None, u8::MAX);
        for (size, timed) in self.0.get(&class.traits)? {
            let gaps = [0, 1, 2].map(|at| size[at].abs_diff(class.size[at]));
            if gaps.iter().any(|&gap| gap > REACH) {
                continue;
            }
            let squares: u8 = gaps.iter().map(|gap| gap * gap).sum();
            if squares < least && (squares == 0 || alike(timed)) {
                (found, least) = (Some((&timed[..], gaps.iter().sum())), squares);
            }
        }
        found
    }

    /// Has each timing look for its candidate again, because the algorithms have changed.
    pub(crate) fn forget_candidates(&mut self) {
        let all = self.0.values_mut().flatten().flat_map(|(_, timed)| timed);
        all.for_each(|timed| timed.candidate = OnceLock::new());
    }
}
