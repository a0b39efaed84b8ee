//! Which candidates have lost so clearly and so often that a short budget is better spent on others. It touches no device.

use super::runner::Runner;
use crate::registry::Regime;
use rustc_hash::FxHashMap;

/// A candidate that takes this many times as long as the fastest has lost clearly.
const HOPELESS: f64 = 1.7;
/// After this many clear losses in a row, it sits out.
const LOSSES: u32 = 3;
/// It still enters every so many classes, in case its turn comes at other sizes. Each loss there doubles that number.
const FIRST_PAUSE: u32 = 4;

/// The classes that share their losers: those in one regime, of the operations whose first algorithm has this name.
pub(super) type Field = (String, Regime);

#[derive(Default)]
pub(super) struct Losers(FxHashMap<(Field, String), Record>);

#[derive(Default)]
struct Record {
    losses: u32,
    sat_out: u32,
}

impl Losers {
    /// Whether the candidate of this name is to be left out of the next class in `field`.
    pub(super) fn sits_out(&mut self, field: &Field, candidate: &str) -> bool {
        let record = self.0.entry((field.clone(), candidate.to_owned())).or_default();
        let pause = record.losses.checked_sub(LOSSES).map_or(0, |more| FIRST_PAUSE << more.min(8));
        record.sat_out += 1;
        record.sat_out <= pause
    }

    /// Notes how each of the `runners` of a class in `field` has done.
    pub(super) fn note(&mut self, field: &Field, runners: &[Runner]) {
        let Some(lead) = runners.iter().filter_map(Runner::best).min() else { return };
        for twin in runners
            .iter()
            .flat_map(|runner| &runner.twins)
            .filter(|twin| twin.candidate.variant.is_plain())
        {
            let record =
                self.0.entry((field.clone(), twin.candidate.algorithm.clone())).or_default();
            let has_lost =
                twin.times.best().is_some_and(|best| best.div_duration_f64(lead) > HOPELESS);
            *record = Record { losses: if has_lost { record.losses + 1 } else { 0 }, sat_out: 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{LOSSES, Losers, Record, Regime};

    #[test]
    fn a_clear_loser_still_enters_now_and_then() {
        let field = ("bands".to_owned(), Regime::Across);
        for (losses, pause) in [(LOSSES - 1, 0), (LOSSES, 4), (LOSSES + 1, 8)] {
            let mut losers = Losers::default();
            losers.0.insert((field.clone(), "tall".to_owned()), Record { losses, sat_out: 0 });
            assert_eq!((0..20).take_while(|_| losers.sits_out(&field, "tall")).count(), pause);
            assert!(!losers.sits_out(&("bands".to_owned(), Regime::Along), "tall"));
        }
    }
}
