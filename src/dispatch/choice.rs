//! Chooses a call's algorithm.

use super::Decision;
use crate::error::{Error, Result};
use crate::launch::{Operand, Variant};
use crate::registry::Timed;
use crate::registry::{Algorithm, Call, Class, Entry, Kind, Reason, Score, Suitability, Timing};
use crate::registry::{blaming, guarded};
use std::{cell::Cell, sync::Arc};

pub(super) struct Choice<'a> {
    pub(super) algorithm: &'a dyn Algorithm,
    pub(super) variant: Variant,
    pub(super) decision: Decision,
}

impl Entry {
    /// The algorithm named `pin`, or else the fastest in the profile, or else the best scored.
    pub(super) fn choose(&self, call: &Call<'_>, pin: Option<&str>) -> Result<Choice<'_>> {
        let choice = |position: usize, variant, decision| Choice {
            algorithm: &*self.algorithms[position],
            variant,
            decision,
        };
        if let Some(name) = pin {
            let position = self.position(name)?;
            return match guarded(&*self.algorithms[position], || self.judge(position, call))? {
                Ok(_) => Ok(choice(position, call.options().variant, Decision::Pin)),
                Err(Reason::NO_FLOAT64) => Err(Error::no_float64(call.operation())),
                Err(reason) => Err(Error::UnsuitableAlgorithm {
                    operation: call.operation().to_owned(),
                    name: name.to_owned(),
                    reason: reason.to_string(),
                }),
            };
        }
        let Some(mut best) = self.best_scored(call, &[])? else {
            return Err(self.no_algorithm(call)?);
        };
        let (timed, distance) = self.nearest_timings(call, best);
        let current = |timed| self.current(timed, call);
        let is_plain = |timing: &Timing| timing.variant == Variant::default();
        let (wrong, right) =
            timed.split_at(timed.partition_point(|timed| timed.timing.time.is_none()));
        let barred: Vec<_> = wrong
            .iter()
            .filter_map(current)
            .filter(|(_, timing)| is_plain(timing))
            .map(|(position, _)| position)
            .collect();
        if barred.contains(&best) {
            let Some(next) = self.best_scored(call, &barred)? else {
                return Err(self.no_algorithm(call)?);
            };
            best = next;
        }

        // A profile that never timed the best-scored algorithm cannot speak against it.
        let right = || right.iter().filter_map(current);
        let Some((_, default)) =
            right().find(|&(position, timing)| position == best && is_plain(timing))
        else {
            return Ok(choice(best, Variant::default(), Decision::Score));
        };
        for (position, timing) in right().take_while(|(_, timing)| timing.beats(default, distance))
        {
            let suits = || guarded(&*self.algorithms[position], || self.judge(position, call));
            if position == best || (!barred.contains(&position) && suits()?.is_ok()) {
                return Ok(choice(position, timing.variant, Decision::Profile));
            }
        }
        Ok(choice(best, Variant::default(), Decision::Profile))
    }

    /// The profile's timings for the call, without those of unknown algorithms or of changed code.
    pub(super) fn current_timings(&self, call: &Call<'_>) -> Result<Vec<Timing>> {
        let timed =
            self.best_scored(call, &[])?.map_or(&[][..], |best| self.nearest_timings(call, best).0);
        Ok(timed
            .iter()
            .filter_map(|timed| self.current(timed, call))
            .map(|(_, timing)| timing.clone())
            .collect())
    }

    /// Of equal scores, the last registered.
    fn best_scored(&self, call: &Call<'_>, barred: &[usize]) -> Result<Option<usize>> {
        let current = Cell::new(0);
        // Most calls have nothing to evaluate first, which spares asking each algorithm about that.
        let plain = self.disabled.is_empty() && !is_fused_reduction(call);
        let find = || {
            let (mut best, mut leading) = (None, None::<Score>);
            for (position, &top) in self.top_scores.iter().enumerate().rev() {
                if Some(top) > leading && !barred.contains(&position) {
                    current.set(position);
                    let score = if plain {
                        ask(&*self.algorithms[position], call)
                    } else {
                        self.judge(position, call)?
                    }
                    .ok();
                    if score > leading {
                        (best, leading) = (Some(position), score);
                    }
                }
            }
            Ok(best)
        };
        blaming(|| &*self.algorithms[current.get()], find)
    }

    /// A class of another size speaks for the call only if the scores choose the same for both.
    fn nearest_timings(&self, call: &Call<'_>, best: usize) -> (&[Timed], u8) {
        let nearest = || {
            let best = self.algorithms[best].name();
            let alike = |timed: &[Timed]| {
                timed.iter().any(|timed| timed.timing.is_default && timed.timing.algorithm == best)
            };
            self.timings.nearest(Class::of(call)?, alike)
        };
        if self.timings.is_empty() { (&[], 0) } else { nearest().unwrap_or_default() }
    }

    /// With its algorithm's position, unless it is stale.
    fn current<'t>(
        &self,
        Timed { timing, position }: &'t Timed,
        call: &Call<'_>,
    ) -> Option<(usize, &'t Timing)> {
        let find = || {
            let position = self.algorithms.iter().position(|a| a.name() == timing.algorithm)?;
            let algorithm = &*self.algorithms[position];
            let offered = || {
                timing.variant == Variant::default()
                    || algorithm.variants(call).contains(&timing.variant)
            };
            (guarded(algorithm, || Ok(algorithm.digest(call) == timing.digest && offered()))
                == Ok(true))
            .then_some(position)
        };
        Some(((*position.get_or_init(find))?, timing))
    }

    pub(super) fn verdicts(&self, call: &Call<'_>) -> Result<Vec<(String, Suitability)>> {
        let verdict = |(position, algorithm): (usize, &Arc<dyn Algorithm>)| {
            Ok((algorithm.name().to_owned(), guarded(&**algorithm, || self.judge(position, call))?))
        };
        self.algorithms.iter().enumerate().map(verdict).collect()
    }

    fn no_algorithm(&self, call: &Call<'_>) -> Result<Error> {
        let verdicts = self.verdicts(call)?;
        if verdicts.iter().any(|(_, verdict)| *verdict == Err(Reason::NO_FLOAT64)) {
            return Ok(Error::no_float64(call.operation()));
        }
        let wrong = Reason::new("the profile found it wrong");
        let mut groups = Vec::<(Vec<&str>, Reason)>::new();
        for (name, verdict) in &verdicts {
            let reason = verdict.err().unwrap_or(wrong);
            match groups.iter_mut().find(|group| group.1 == reason) {
                Some((names, _)) => names.push(name),
                None => groups.push((vec![name], reason)),
            }
        }
        let reasons =
            groups.iter().map(|(names, reason)| format!("{}: {reason}", names.join(", ")));
        Ok(Error::NoAlgorithm {
            operation: call.operation().to_owned(),
            reasons: reasons.collect(),
        })
    }

    /// What an algorithm says of the call as it would receive it.
    fn judge(&self, position: usize, call: &Call<'_>) -> Result<Suitability> {
        let algorithm = &*self.algorithms[position];
        if self.disabled.iter().any(|name| name == algorithm.name()) {
            return Ok(Err(Reason::new("it is disabled")));
        }
        if !needs_evaluation(algorithm, call) {
            return Ok(ask(algorithm, call));
        }
        let mut evaluated = call.clone();
        evaluated.set_input(
            Operand::pending(call.input().shape(), call.input().dtype().arithmetic())?.into(),
        );
        Ok(ask(algorithm, &evaluated))
    }
}

fn is_fused_reduction(call: &Call<'_>) -> bool {
    call.operation.kind() == Kind::Reduction && call.input().is_computed()
}

/// Whether the call's input has to be stored before `algorithm` can reduce it.
pub(super) fn needs_evaluation(algorithm: &dyn Algorithm, call: &Call<'_>) -> bool {
    is_fused_reduction(call) && !algorithm.guarantees(call).takes_expressions
}

/// The algorithm's answer, held to what the call asks.
#[inline]
fn ask(algorithm: &dyn Algorithm, call: &Call<'_>) -> Suitability {
    let (score, asked) = (algorithm.suitability(call)?, call.options());
    if asked.accuracy == Default::default() && asked.autodiff == Default::default() {
        return Ok(score);
    }
    match algorithm.guarantees(call) {
        promised if promised.accuracy < asked.accuracy => {
            Err(Reason::new("it is less accurate than the call asks"))
        }
        promised if promised.autodiff.with(asked.autodiff) != promised.autodiff => {
            Err(Reason::new("it does not support this mode of differentiation"))
        }
        _ => Ok(score),
    }
}
