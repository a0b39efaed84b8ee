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
    /// The timed classes that bear on the call. One other than its own counts only if the scores chose `best` for it too.
    pub(super) fn evidence(&self, call: &Call<'_>, best: Candidate) -> Evidence<'_> {
        let is_best =
            |timed: &Timed| timed.timing.is_default && self.current(timed, call) == Some(best);
        let class = (!self.timings.is_empty()).then(|| call.class()).flatten();
        class.map_or_else(Evidence::default, |class| {
            self.timings.evidence(&class, |timed| timed.timed.iter().any(is_best))
        })
    }

    /// The candidates that any witness has found wrong, as they run by default.
    pub(super) fn found_wrong(&self, evidence: &Evidence<'_>, call: &Call<'_>) -> Vec<Candidate> {
        let is_wrong = |timed: &&Timed| timed.timing.time.is_none();
        let wrong = evidence
            .witnesses
            .iter()
            .flat_map(|(class, _)| class.timed.iter().take_while(is_wrong));
        wrong
            .filter(|timed| timed.timing.variant.is_plain())
            .filter_map(|timed| self.current(timed, call))
            .collect()
    }

    /// The fastest in the nearest class of the candidates that suit the call, are not `barred`, and beat `default` in every witness.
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
        let Some((nearest, margin, usual)) =
            evidence.witnesses.first().filter(|_| evidence.is_enough()).and_then(
                |&(nearest, margin)| {
                    Some((
                        nearest,
                        margin,
                        timing_in(nearest, default, &plain).filter(|usual| usual.time.is_some())?,
                    ))
                },
            )
        else {
            return Ok((None, Decision::Score));
        };
        // In the call's own class, only the final counts. Elsewhere, the witnesses confirm each other.
        let is_faster = |Timed { timing, .. }: &&Timed| {
            timing.saves(usual, margin) && !(evidence.is_own && timing.is_provisional)
        };
        for timed in nearest.timed.iter().filter(is_faster) {
            let (values, Some(candidate)) = (&timed.timing.variant, self.current(timed, call))
            else {
                continue;
            };
            let agrees = |&(class, margin): &(&'a TimedClass, f64)| {
                let pair =
                    timing_in(class, candidate, values).zip(timing_in(class, default, &plain));
                pair.is_some_and(|(own, usual)| own.saves(usual, margin))
            };
            if !barred.contains(&candidate)
                && evidence.witnesses[1..].iter().all(agrees)
                && call.verdict_with(candidate, values)?.is_ok()
            {
                return Ok((Some((candidate, values)), Decision::Profile));
            }
        }
        Ok((None, Decision::Profile))
    }

    /// What the profile has for the call.
    pub(super) fn shown(&self, call: &Call<'_>) -> Result<Shown> {
        let evidence =
            self.best_scored(call, &[])?.map(|best| self.evidence(call, best)).unwrap_or_default();
        let mut shown = Shown::default();
        let Some((nearest, _)) = evidence.witnesses.first().filter(|_| evidence.is_enough()) else {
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
        shown.neighbours = if evidence.is_own { 0 } else { evidence.witnesses.len() };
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
