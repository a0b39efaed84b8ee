//! Chooses a call's algorithm.

#[cfg(test)]
mod properties;

use super::Decision;
use super::storing::{must_store, stored_dtype};
use crate::error::{Error, Result};
use crate::launch::{Operand, Variant};
use crate::registry::{Algorithm, Call, Entry, Reason, Score, Slot, Suitability, Timed, Timing};
use crate::registry::{blaming, guarded};
use std::cell::Cell;

pub(super) struct Choice<'a> {
    pub(super) slot: &'a Slot,
    pub(super) variant: Variant,
    pub(super) decision: Decision,
}

impl Entry {
    /// The algorithm at `pin`, or else the fastest in the profile, or else the best scored.
    pub(super) fn choose(&self, call: &Call<'_>, pin: Option<usize>) -> Result<Choice<'_>> {
        let choice = |position: usize, variant, decision| Choice {
            slot: &self.slots[position],
            variant,
            decision,
        };
        if let Some(position) = pin {
            return match self.slots[position].verdict(call)? {
                Ok(_) => Ok(choice(position, call.options().variant, Decision::Pin)),
                Err(Reason::NO_FLOAT64) => Err(Error::no_float64(self.slots[position].name())),
                Err(reason) => Err(Error::UnsuitableAlgorithm {
                    operation: call.operation().to_owned(),
                    name: self.slots[position].name().to_owned(),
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
            let suits = || self.slots[position].verdict(call);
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
        // Most calls ask for nothing special, which spares asking each algorithm what it promises.
        let is_plain = !has_raw_input(call) && !asks_for_promises(call);
        let find = || {
            let (mut best, mut leading) = (None, None::<Score>);
            for (position, slot) in self.slots.iter().enumerate().rev() {
                if Some(slot.top_score) > leading && slot.enabled && !barred.contains(&position) {
                    current.set(position);
                    let answer =
                        if is_plain { slot.algorithm.suitability(call) } else { slot.judge(call)? };
                    if answer.ok() > leading {
                        (best, leading) = (Some(position), answer.ok());
                    }
                }
            }
            Ok(best)
        };
        blaming(|| &*self.slots[current.get()].algorithm, find)
    }

    /// A class of another size speaks for the call only if the scores choose the same for both.
    fn nearest_timings(&self, call: &Call<'_>, best: usize) -> (&[Timed], u8) {
        let nearest = || {
            let best = self.slots[best].name();
            let alike = |timed: &[Timed]| {
                timed.iter().any(|timed| timed.timing.is_default && timed.timing.algorithm == best)
            };
            self.timings.nearest(&call.class()?, alike)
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
            let position = self.find(&timing.algorithm)?;
            let algorithm = &*self.slots[position].algorithm;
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

    pub(crate) fn verdicts(&self, call: &Call<'_>) -> Result<Vec<Suitability>> {
        self.slots.iter().map(|slot| slot.verdict(call)).collect()
    }

    fn no_algorithm(&self, call: &Call<'_>) -> Result<Error> {
        let verdicts = self.verdicts(call)?;
        if verdicts.contains(&Err(Reason::NO_FLOAT64)) {
            return Ok(Error::no_float64(call.operation()));
        }
        let wrong = Reason::new("the profile found it wrong");
        let mut groups = Vec::<(Vec<&str>, Reason)>::new();
        for (name, verdict) in self.slots.iter().map(Slot::name).zip(verdicts) {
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
}

impl Slot {
    /// [`Self::judge`], with a panic turned into an error.
    fn verdict(&self, call: &Call<'_>) -> Result<Suitability> {
        guarded(&*self.algorithm, || self.judge(call))
    }

    /// What the algorithm says of the call as it would receive it.
    fn judge(&self, call: &Call<'_>) -> Result<Suitability> {
        if !self.enabled {
            return Ok(Err(Reason::new("it is disabled")));
        }
        let (algorithm, signature) = (&*self.algorithm, call.signature());
        if !has_raw_input(call) {
            return Ok(ask(algorithm, call));
        }

        if algorithm.guarantees(call).takes_expressions {
            return Ok(ask(algorithm, call));
        }
        let mut stored = call.clone();
        for input in stored.inputs_mut().iter_mut().filter(|input| must_store(signature, input)) {
            *input = Operand::pending(input.shape(), stored_dtype(signature, input))?.into();
        }
        Ok(ask(algorithm, &stored))
    }
}

/// Whether an input would be stored for an algorithm that takes no expressions.
fn has_raw_input(call: &Call<'_>) -> bool {
    call.inputs.iter().any(|input| must_store(call.signature(), input))
}

/// Whether the call needs more than the default guarantees.
fn asks_for_promises(call: &Call<'_>) -> bool {
    let asked = call.options();
    asked.accuracy != Default::default()
        || asked.autodiff != Default::default()
        || asked.selection != Default::default()
        || call.extras().next().is_some()
}

/// The algorithm's answer, held to what the call asks.
fn ask(algorithm: &dyn Algorithm, call: &Call<'_>) -> Suitability {
    let (score, asked) = (algorithm.suitability(call)?, call.options());
    if !asks_for_promises(call) {
        return Ok(score);
    }
    let promised = algorithm.guarantees(call);
    if let Some(name) = call.extras().find(|name| !promised.honoured.contains(name)) {
        return Err(Reason::undeclared(name, promised.honoured));
    }
    asked.selection.check_taken(promised)?;
    if promised.accuracy < asked.accuracy {
        return Err(Reason::new("it is less accurate than the call asks"));
    }
    if promised.autodiff.with(asked.autodiff) != promised.autodiff {
        return Err(Reason::new("it does not support this mode of differentiation"));
    }
    Ok(score)
}
