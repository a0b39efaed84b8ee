//! Chooses a call's algorithm.

use super::algorithm::{blaming, guarded};
use super::timings::Timed;
use super::{Algorithm, Call, Class, Decision, Entry, Kind, Reason, Score, Suitability, Timing};
use crate::error::{Error, Result};
use crate::launch::{Operand, Variant};
use smallvec::SmallVec;
use std::cell::Cell;

pub(super) struct Choice<'a> {
    pub(super) algorithm: &'a dyn Algorithm,
    pub(super) variant: Variant,
    pub(super) decision: Decision,
}

/// For each algorithm, its score if it takes the call.
type Scores = SmallVec<[Option<Score>; 48]>;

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
        let mut scores = Scores::new();
        self.judge_all(call, |verdict| scores.push(verdict.ok()))?;
        let (timed, distance) = self.nearest_timings(call);
        let current = |timed| self.current(timed, call);
        let is_plain = |timing: &Timing| timing.variant == Variant::default();
        let (wrong, right) =
            timed.split_at(timed.partition_point(|timed| timed.timing.time.is_none()));
        for (position, _) in wrong.iter().filter_map(current).filter(|(_, timing)| is_plain(timing))
        {
            scores[position] = None;
        }
        // Of equal scores, this takes the last.
        let best = scores
            .iter()
            .enumerate()
            .filter_map(|(position, score)| Some((position, (*score)?)))
            .max_by_key(|&(_, score)| score);
        let Some((best, _)) = best else { return Err(self.no_algorithm(call)?) };

        let mut usable = right
            .iter()
            .filter_map(current)
            .filter(|&(position, _)| scores[position].is_some())
            .peekable();
        let fastest = usable.peek().copied();
        let default = usable.find(|&(position, timing)| position == best && is_plain(timing));
        // A profile that never timed the best-scored algorithm cannot speak against it.
        Ok(match default.zip(fastest) {
            Some(((_, default), (position, fastest))) if fastest.beats(default, distance) => {
                choice(position, fastest.variant, Decision::Profile)
            }
            Some(_) => choice(best, Variant::default(), Decision::Profile),
            None => choice(best, Variant::default(), Decision::Score),
        })
    }

    /// The profile's timings for the call, without those of unknown algorithms or of changed code.
    pub(super) fn current_timings(&self, call: &Call<'_>) -> Vec<Timing> {
        let current =
            self.nearest_timings(call).0.iter().filter_map(|timed| self.current(timed, call));
        current.map(|(_, timing)| timing.clone()).collect()
    }

    fn nearest_timings(&self, call: &Call<'_>) -> (&[Timed], u8) {
        let class = if self.timings.is_empty() { None } else { Class::of(call) };
        class.and_then(|class| self.timings.nearest(class)).unwrap_or_default()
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
            (guarded(algorithm, || Ok(algorithm.digest(call))) == Ok(timing.digest))
                .then_some(position)
        };
        Some(((*position.get_or_init(find))?, timing))
    }

    pub(super) fn verdicts(&self, call: &Call<'_>) -> Result<Vec<(String, Suitability)>> {
        let mut verdicts = Vec::new();
        self.judge_all(call, |verdict| verdicts.push(verdict))?;
        Ok(self
            .algorithms
            .iter()
            .map(|algorithm| algorithm.name().to_owned())
            .zip(verdicts)
            .collect())
    }

    fn no_algorithm(&self, call: &Call<'_>) -> Result<Error> {
        let verdicts = self.verdicts(call)?;
        if verdicts.iter().any(|(_, verdict)| *verdict == Err(Reason::NO_FLOAT64)) {
            return Ok(Error::no_float64(call.operation()));
        }
        let wrong = Reason::new("the profile found it wrong");
        let reasons = verdicts
            .iter()
            .map(|(name, verdict)| format!("{name}: {}", verdict.err().unwrap_or(wrong)));
        Ok(Error::NoAlgorithm {
            operation: call.operation().to_owned(),
            reasons: reasons.collect(),
        })
    }

    fn judge_all(&self, call: &Call<'_>, mut note: impl FnMut(Suitability)) -> Result<()> {
        let current = Cell::new(0);
        // Most calls have nothing to evaluate first, which spares asking each algorithm about that.
        let plain = self.disabled.is_empty() && !is_fused_reduction(call);
        let judge_each = || {
            for (position, algorithm) in self.algorithms.iter().enumerate() {
                current.set(position);
                note(if plain { ask(&**algorithm, call) } else { self.judge(position, call)? });
            }
            Ok(())
        };
        blaming(|| &*self.algorithms[current.get()], judge_each)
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
