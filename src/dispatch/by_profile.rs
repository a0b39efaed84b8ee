//! What the loaded profile says about a call.

use super::Decision;
use crate::error::Result;
use crate::launch::Variant;
use crate::registry::{Call, Candidate, Entry, Evidence, Timed, TimedClass, Timing};

/// What an explanation shows of the profile.
#[derive(Clone, Debug, Default)]
pub(super) struct Shown {
    /// The timings of the nearest class, without those that are ignored.
    pub(super) timings: Vec<Timing>,
    /// The names of that class's candidates which are unknown, or whose code has changed.
    pub(super) ignored: Vec<String>,
    /// The number of classes that were asked in place of the call's own; 0 if that was timed.
    pub(super) neighbours: usize,
    /// Whether any of the classes was timed under another version of the driver.
    pub(super) is_of_another_driver: bool,
}

/// The candidate and the values that take the default's place, if any do, and whether the profile had a say.
type Ruling<'a> = (Option<(Candidate, &'a Variant)>, Decision);

impl Entry {
    /// The timed classes that bear on the call. One counts only if the scores chose `best` for it too.
    pub(super) fn evidence(&self, call: &Call<'_>, best: Candidate) -> Evidence<'_> {
        let is_best =
            |timed: &Timed| timed.timing.is_default && self.current(timed, call) == Some(best);
        let class = (!self.timings.is_empty()).then(|| call.class()).flatten();
        class.map_or_else(Evidence::default, |class| {
            self.timings.evidence(&class, |timed| timed.timed.iter().any(is_best))
        })
    }

    /// The candidates that the call's class or any witness has found wrong, as they run by default.
    pub(super) fn found_wrong(&self, evidence: &Evidence<'_>, call: &Call<'_>) -> Vec<Candidate> {
        let is_wrong = |timed: &&Timed| timed.timing.time.is_none();
        let classes = evidence.witnesses.iter().map(|&(class, _)| class).chain(evidence.own);
        let wrong = classes.flat_map(|class| class.timed.iter().take_while(is_wrong));
        wrong
            .filter(|timed| timed.timing.variant.is_plain())
            .filter_map(|timed| self.current(timed, call))
            .collect()
    }

    /// The candidate with the greatest clear saving over `default`, of those that suit the call and are not `barred`.
    pub(super) fn by_profile<'a>(
        &self,
        call: &Call<'_>,
        evidence: &Evidence<'a>,
        default: Candidate,
        barred: &[Candidate],
    ) -> Result<Ruling<'a>> {
        let plain = Variant::default();
        let timing_in = |class: &'a TimedClass, candidate: Candidate, values: &Variant| {
            let is_it = |timed: &&Timed| {
                timed.timing.variant.has_values_of(values)
                    && self.current(timed, call) == Some(candidate)
            };
            class.timed.iter().find(is_it).map(|timed| &timed.timing)
        };
        // A profile that never timed the default cannot speak against it.
        let usual_in =
            |class| timing_in(class, default, &plain).filter(|usual| usual.time.is_some());
        let is_enough = |(nearest, _): &&(&'a TimedClass, _)| {
            evidence.is_enough() && usual_in(nearest).is_some()
        };
        let Some(&(nearest, _)) = evidence.witnesses.first().filter(is_enough) else {
            return Ok((None, Decision::Score));
        };
        let (mut best, mut most) = (None, 0.0);
        for timed in &nearest.timed {
            let (values, Some(candidate)) = (&timed.timing.variant, self.current(timed, call))
            else {
                continue;
            };
            let own_in = |class: &'a TimedClass| {
                if std::ptr::eq(class, nearest) {
                    Some(&timed.timing)
                } else {
                    timing_in(class, candidate, values)
                }
            };
            // The fastest of many variants is often only the luckiest. So it goes beyond its class only if other classes have timed it
            // too, and it clearly beats its plain algorithm.
            let plain_in = |class| {
                timing_in(class, candidate, &plain)
                    .filter(|plain| plain.time.is_some())
                    .or(usual_in(class))
            };
            let is_proven = || {
                evidence.witnesses[1..].iter().any(|&(class, _)| own_in(class).is_some())
                    && evidence.clear_saving(|class| own_in(class).zip(plain_in(class))).is_some()
            };
            if let Some(saving) = evidence
                .clear_saving(|class| own_in(class).zip(usual_in(class)))
                .filter(|&saving| saving > most)
                && (evidence.is_own || values.is_plain() || is_proven())
                && !barred.contains(&candidate)
                && call.verdict_with(candidate, values)?.is_ok()
            {
                (best, most) = (Some((candidate, values)), saving);
            }
        }
        Ok((best, Decision::Profile))
    }

    /// What the profile has for the call.
    pub(super) fn shown(&self, call: &Call<'_>) -> Result<Shown> {
        let evidence =
            self.best_scored(call, &[])?.map(|best| self.evidence(call, best)).unwrap_or_default();
        let mut shown = Shown::default();
        let nearest =
            evidence.witnesses.first().filter(|_| evidence.is_enough()).map(|&(class, _)| class);
        let Some(nearest) = nearest.or(evidence.own) else {
            return Ok(shown);
        };
        for timed @ Timed { timing, .. } in &nearest.timed {
            match self.current(timed, call) {
                Some(candidate) => shown
                    .timings
                    .push(Timing { algorithm: self.name_of(candidate), ..timing.clone() }),
                None => shown.ignored.push(
                    format!("{}{}", timing.algorithm, timing.variant).escape_debug().to_string(),
                ),
            }
        }
        shown.neighbours =
            if evidence.is_own || !evidence.is_enough() { 0 } else { evidence.witnesses.len() };
        shown.is_of_another_driver =
            evidence.witnesses.iter().any(|(class, _)| class.is_of_another_driver);
        Ok(shown)
    }

    /// A timing's candidate, unless that or its variant is unknown, or its code has changed.
    fn current(&self, Timed { timing, candidate }: &Timed, call: &Call<'_>) -> Option<Candidate> {
        let find = || {
            let candidate = self.reached_by(self.find(&timing.algorithm)?).next()?;
            let is_current = call.ask(candidate, |algorithm| {
                let is_offered = || {
                    algorithm.variants(call).iter().any(|own| own.has_values_of(&timing.variant))
                };
                algorithm.digest(call) == timing.digest
                    && (timing.variant.is_plain() || is_offered())
            });
            (is_current == Ok(true)).then_some(candidate)
        };
        *candidate.get_or_init(find)
    }
}
