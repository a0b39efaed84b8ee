//! Which of an algorithm's variants to time next. It touches no device.

use crate::launch::Variant;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Every variant of a family of up to this many is timed, if the budget lasts.
const MAX_ENUMERATED: usize = 64;
/// A search climbs from this many of the fastest variants, so that one unlucky time does not end it.
const CLIMBERS: usize = 2;

/// A search for the fastest variant. It first times a spread in which each value of each axis occurs. Then it times the
/// neighbours of the fastest so far, until those have none left. So the likeliest come first, and it can be stopped at any point.
pub(super) struct Search<'a> {
    variants: &'a [Variant],
    /// The positions of the variants that have not been handed out, in a seeded random order.
    untried: Vec<usize>,
    /// The values that have been handed out, with their axes.
    covered: BTreeSet<(&'a str, i64)>,
    /// The positions of the variants that gave right results, from the fastest on.
    ranking: Vec<(Duration, usize)>,
}

impl<'a> Search<'a> {
    pub(super) fn new(variants: &'a [Variant]) -> Self {
        let mut untried: Vec<_> =
            (0..variants.len()).filter(|&at| !variants[at].is_plain()).collect();
        Rng::with_seed(1).shuffle(&mut untried);
        Self { variants, untried, covered: BTreeSet::new(), ranking: Vec::new() }
    }

    /// The position of the variant to time next, or `None` once the search has ended.
    pub(super) fn next(&mut self) -> Option<usize> {
        // With no right variant yet, there is nothing to climb from.
        let takes_any = self.variants.len() <= MAX_ENUMERATED || self.ranking.is_empty();
        let any = || (takes_any && !self.untried.is_empty()).then_some(0);
        let chosen = self.most_novel().or_else(|| self.nearest_to_the_fastest()).or_else(any)?;
        let position = self.untried.remove(chosen);
        self.covered.extend(self.variants[position].values());
        Some(position)
    }

    /// Notes the time of the variant at `position`. One that is wrong or unsuitable has none.
    pub(super) fn note(&mut self, position: usize, time: Option<Duration>) {
        self.ranking.extend(time.map(|time| (time, position)));
        self.ranking.sort_unstable();
    }

    /// The untried variant with the most values that have not occurred yet, if any has one.
    fn most_novel(&self) -> Option<usize> {
        let novelty = |&position: &usize| {
            self.variants[position].values().filter(|value| !self.covered.contains(value)).count()
        };
        let (at, most) =
            self.untried.iter().map(novelty).enumerate().max_by_key(|&(_, novelty)| novelty)?;
        (most > 0).then_some(at)
    }

    /// An untried neighbour of one of the fastest variants. For each other value of each axis, the neighbour is the variant with that
    /// value which differs least. So it differs on that axis alone, unless a condition ties others to it.
    fn nearest_to_the_fastest(&self) -> Option<usize> {
        self.ranking.iter().take(CLIMBERS).find_map(|&(_, fast)| {
            let changes = |at: usize| {
                self.variants[at]
                    .values()
                    .filter(move |&(name, value)| self.variants[fast].value(name) != Some(value))
            };
            let mut neighbours = BTreeMap::new();
            for position in 0..self.variants.len() {
                let candidate = (changes(position).count(), position);
                for change in changes(position) {
                    let nearest = neighbours.entry(change).or_insert(candidate);
                    *nearest = candidate.min(*nearest);
                }
            }
            self.untried
                .iter()
                .position(|untried| neighbours.values().any(|(_, position)| position == untried))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, Search, Variant};
    use crate::registry::Family;

    /// The variants that a search times, with the fastest of them first.
    fn timed(variants: &[Variant], time: impl Fn([i64; 4]) -> Option<i64>) -> Vec<[i64; 4]> {
        let (mut search, mut timed) = (Search::new(variants), Vec::new());
        while let Some(position) = search.next() {
            let values =
                ["a", "b", "c", "d"].map(|name| variants[position].value(name).unwrap_or(0));
            search.note(position, time(values).map(|time| Duration::from_micros(time as u64)));
            timed.push(values);
        }
        timed.sort_by_key(|&values| time(values).unwrap_or(i64::MAX));
        timed
    }

    fn family(axes: &[&'static str]) -> Family {
        axes.iter().fold(Family::new(), |family, name| family.axis(name, 0..5))
    }

    #[test]
    fn a_small_family_is_timed_whole() {
        assert_eq!(timed(&family(&["a", "b"]).variants().unwrap(), |[a, ..]| Some(a)).len(), 25);
    }

    #[test]
    fn the_best_of_hundreds_is_found_in_a_sixth_of_them_wherever_it_lies() {
        let variants = family(&["a", "b", "c", "d"]).variants().unwrap();
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..20 {
            let best = [(); 4].map(|()| rng.i64(0..5));
            // The first two axes interact, and the slowest corner is wrong.
            let time = |values: [i64; 4]| {
                let off = [0, 1, 2, 3].map(|axis| values[axis] - best[axis]);
                Some(off.iter().map(|off| 3 * off * off).sum::<i64>() + off[0] * off[1])
                    .filter(|&time| time < 60)
            };
            let timed = timed(&variants, time);
            assert!(
                timed[0] == best && timed.len() <= variants.len() / 6,
                "{} for {best:?}",
                timed.len()
            );
        }
    }

    #[test]
    fn axes_that_a_condition_ties_together_are_searched_too() {
        let tied =
            family(&["a", "b", "c", "d"]).only(["a", "b"], |[a, b]| a + b == 4).variants().unwrap();
        let timed = timed(&tied, |[a, _, c, d]| Some(a + (c - 2).abs() + (d - 3).abs()));
        assert_eq!(timed[0], [0, 4, 2, 3]);
    }
}
