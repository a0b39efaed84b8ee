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
    /// The number of classes that were asked in place of the call's own; 0 if the timings are that one's.
    pub(super) neighbours: usize,
    /// Whether any of the classes was timed under another version of the driver.
    pub(super) is_of_another_driver: bool,
}

/// The candidate and the values that take the default's place, if any do, and whether the profile had a say.
type Ruling<'a> = (Option<(Candidate, &'a Variant)>, Decision);

/// Reads a profile's timings for one call.
#[derive(Clone, Copy)]
struct Reader<'a> {
    entry: &'a Entry,
    call: &'a Call<'a>,
    /// Whether the timings may be of calls with other regimes and tags, which may run other code.
    reads_other_kinds: bool,
}

impl Entry {
    /// The timed classes that bear on the call. One counts only if the scores chose `best` for it too.
    pub(super) fn evidence(&self, call: &Call<'_>, best: Candidate) -> Evidence<'_> {
        let reader = Reader { entry: self, call, reads_other_kinds: false };
        let is_alike = |class: &TimedClass, is_of_another_kind: bool| {
            let mut defaults = class.timed.iter().filter(|timed| timed.timing.is_default);
            // There are many classes of other kinds, so their code is compared only once they are witnesses.
            defaults.any(|timed| {
                reader.named(timed) == Some(best)
                    && (is_of_another_kind || reader.current(timed).is_some())
            })
        };
        let class = (!self.timings.is_empty()).then(|| call.class()).flatten();
        class.map_or_else(Evidence::default, |class| self.timings.evidence(&class, is_alike))
    }

    /// The candidates that the call's class, or a witness of its kind, has found wrong as they run by default.
    pub(super) fn found_wrong(&self, evidence: &Evidence<'_>, call: &Call<'_>) -> Vec<Candidate> {
        let reader = Reader { entry: self, call, reads_other_kinds: false };
        let witnesses = evidence.witnesses.iter().filter(|_| !evidence.is_of_other_kinds);
        let classes = witnesses.map(|&(class, _)| class).chain(evidence.own);
        let wrong = classes
            .flat_map(|class| class.timed.iter().take_while(|timed| timed.timing.time.is_none()));
        wrong
            .filter(|timed| timed.timing.variant.is_plain())
            .filter_map(|timed| reader.current(timed))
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
        let reader = Reader { entry: self, call, reads_other_kinds: evidence.is_of_other_kinds };
        let plain = Variant::default();
        let right_in = |class, candidate| {
            reader.timing_in(class, candidate, &plain).filter(|own| own.time.is_some())
        };
        // A profile that never timed the default cannot speak against it.
        let nearest = evidence.nearest().and_then(|class| Some((class, right_in(class, default)?)));
        let Some((nearest, usual)) = nearest else { return Ok((None, Decision::Score)) };
        let (mut best, mut most) = (None, 0.0);
        for timed in &nearest.timed {
            let (values, Some(candidate)) = (&timed.timing.variant, reader.named(timed)) else {
                continue;
            };
            // In the call's own class, no slower candidate can win.
            if evidence.is_own && timed.timing.time >= usual.time {
                break;
            }
            let own_in = |class| reader.timing_in(class, candidate, values);
            // The fastest of many variants is often only the luckiest. So it goes beyond its class only if other classes have timed it
            // too, and it clearly beats its plain algorithm.
            let plain_in = |class| right_in(class, candidate).or_else(|| right_in(class, default));
            let is_proven = || {
                evidence.witnesses[1..].iter().any(|&(class, _)| own_in(class).is_some())
                    && evidence.clear_saving(|class| own_in(class).zip(plain_in(class))).is_some()
            };
            let saving = evidence.clear_saving(|class| own_in(class).zip(right_in(class, default)));
            if let Some(saving) = saving.filter(|&saving| saving > most)
                && (evidence.is_own || values.is_plain() || is_proven())
                && evidence.own.and_then(own_in).is_none_or(|own| own.time.is_some())
                && !barred.contains(&candidate)
                && reader.current(timed).is_some()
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
        let reader = Reader { entry: self, call, reads_other_kinds: evidence.is_of_other_kinds };
        let mut shown = Shown::default();
        let Some(nearest) = evidence.nearest().or(evidence.own) else { return Ok(shown) };
        for timed @ Timed { timing, .. } in &nearest.timed {
            match reader.current(timed) {
                Some(candidate) => shown
                    .timings
                    .push(Timing { algorithm: self.name_of(candidate), ..timing.clone() }),
                None => shown.ignored.push(
                    format!("{}{}", timing.algorithm, timing.variant).escape_debug().to_string(),
                ),
            }
        }
        shown.neighbours = if evidence.is_own || evidence.nearest().is_none() {
            0
        } else {
            evidence.witnesses.len()
        };
        shown.is_of_another_driver =
            evidence.witnesses.iter().any(|(class, _)| class.is_of_another_driver);
        Ok(shown)
    }
}

impl Reader<'_> {
    /// The candidate that a timing names.
    fn named(self, timed: &Timed) -> Option<Candidate> {
        *timed
            .candidate
            .get_or_init(|| self.entry.reached_by(self.entry.find(&timed.timing.algorithm)?).next())
    }

    /// A timing's candidate, unless that or its variant is unknown, or the call would run other code than was timed.
    fn current(self, timed: &Timed) -> Option<Candidate> {
        let (candidate, Self { call, .. }, timing) = (self.named(timed)?, self, &timed.timing);
        let compare = || {
            let is_current = call.ask(candidate, |algorithm| {
                let is_offered = || {
                    algorithm.variants(call).iter().any(|own| own.has_values_of(&timing.variant))
                };
                algorithm.digest(call) == timing.digest
                    && (timing.variant.is_plain() || is_offered())
            });
            is_current == Ok(true)
        };
        let is_current =
            if self.reads_other_kinds { compare() } else { *timed.is_current.get_or_init(compare) };
        is_current.then_some(candidate)
    }

    fn timing_in<'t>(
        self,
        class: &'t TimedClass,
        candidate: Candidate,
        values: &Variant,
    ) -> Option<&'t Timing> {
        let is_it = |timed: &&Timed| {
            self.named(timed) == Some(candidate)
                && timed.timing.variant.has_values_of(values)
                && self.current(timed).is_some()
        };
        class.timed.iter().find(is_it).map(|timed| &timed.timing)
    }
}
