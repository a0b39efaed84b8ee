//! Chooses a call's candidate: the pinned one, or else the fastest in the profile, or else the best scored.

#[cfg(test)]
mod properties;

use super::Decision;
use super::storing::{must_store, stored_dtype};
use crate::error::{Error, Result};
use crate::launch::{Input, Operand, Variant};
use crate::registry::{
    Algorithm, Call, Candidate, Entry, Pin, Reason, Score, Slot, Suitability, Timed, Timing,
    guarded,
};

pub(super) struct Choice {
    pub(super) candidate: Candidate,
    /// The candidate's own variant, with any changes to its walk.
    pub(super) variant: Variant,
    pub(super) decision: Decision,
}

impl Choice {
    fn new(candidate: Candidate, walk: Variant, decision: Decision) -> Self {
        Self { candidate, variant: candidate.variant.with_walk_of(walk), decision }
    }
}

impl Entry {
    pub(super) fn choose(&self, call: &Call<'_>, pin: Option<Pin>) -> Result<Choice> {
        if let Some(pin) = pin {
            let Some((candidate, _)) = self.best_reached(call, pin, &[])? else {
                return Err(self.unsuitable(call, pin)?);
            };
            return Ok(Choice::new(candidate, call.options().variant, Decision::Pin));
        }
        let best_scored = |barred: &[Candidate]| match self.best_scored(call, barred)? {
            Some(best) => Ok(best),
            None => Err(self.no_algorithm(call)?),
        };
        let mut best = best_scored(&[])?;
        let (timed, distance) = self.nearest_timings(call, best);
        let current = |timed| self.current(timed, call);
        let is_plain = |timing: &Timing| timing.variant == Variant::default();
        let (wrong, right) =
            timed.split_at(timed.partition_point(|timed| timed.timing.time.is_none()));

        let wrong = wrong.iter().filter_map(current).filter(|(_, timing)| is_plain(timing));
        let barred: Vec<_> = wrong.map(|(candidate, _)| candidate).collect();
        if barred.contains(&best) {
            best = best_scored(&barred)?;
        }
        // A profile that never timed the best-scored candidate cannot speak against it.
        let right = || right.iter().filter_map(current);
        let Some((_, default)) =
            right().find(|&(candidate, timing)| candidate == best && is_plain(timing))
        else {
            return Ok(Choice::new(best, Variant::default(), Decision::Score));
        };
        for (candidate, timing) in right().take_while(|(_, timing)| timing.beats(default, distance))
        {
            if candidate == best
                || (!barred.contains(&candidate) && call.verdict(candidate)?.is_ok())
            {
                return Ok(Choice::new(candidate, timing.variant, Decision::Profile));
            }
        }
        Ok(Choice::new(best, Variant::default(), Decision::Profile))
    }

    /// The profile's timings for the call, without those of unknown algorithms or of changed code.
    pub(super) fn current_timings(&self, call: &Call<'_>) -> Result<Vec<Timing>> {
        let timed =
            self.best_scored(call, &[])?.map_or(&[][..], |best| self.nearest_timings(call, best).0);
        let current = timed.iter().filter_map(|timed| self.current(timed, call));
        Ok(current
            .map(|(candidate, timing)| Timing {
                algorithm: self.name_of(candidate),
                ..timing.clone()
            })
            .collect())
    }

    /// The candidate with the best score, leaving out the `barred` ones. Of equal scores, the last registered algorithm wins.
    pub(crate) fn best_scored(
        &self,
        call: &Call<'_>,
        barred: &[Candidate],
    ) -> Result<Option<Candidate>> {
        let (mut best, mut leading) = (None, None);
        for (slot, Slot { top_score, .. }) in self.slots.iter().enumerate().rev() {
            if Some(*top_score) > leading
                && let Some((candidate, score)) =
                    self.best_reached(call, Pin { slot, wanted: Variant::default() }, barred)?
                && Some(score) > leading
            {
                (best, leading) = (Some(candidate), Some(score));
            }
        }
        Ok(best)
    }

    /// Among the candidates that `pin` reaches, the best-scored shape of the cheapest level that takes the call.
    fn best_reached(
        &self,
        call: &Call<'_>,
        pin: Pin,
        barred: &[Candidate],
    ) -> Result<Option<(Candidate, Score)>> {
        let mut best = None::<(Candidate, Score)>;
        for candidate in self.reached_by(pin).filter(|candidate| !barred.contains(candidate)) {
            if best.is_some_and(|(found, _)| found.variant.level != candidate.variant.level) {
                break;
            }
            if let Ok(score) = call.verdict(candidate)?
                && best.is_none_or(|(_, leading)| score >= leading)
            {
                best = Some((candidate, score));
            }
        }
        Ok(best)
    }

    /// A class of another size speaks for the call only if the scores choose the same for both.
    fn nearest_timings(&self, call: &Call<'_>, best: Candidate) -> (&[Timed], u8) {
        let is_best = |timed: &Timed| {
            timed.timing.is_default && self.current(timed, call).is_some_and(|(own, _)| own == best)
        };
        let nearest = || self.timings.nearest(&call.class()?, |timed| timed.iter().any(is_best));
        if self.timings.is_empty() { (&[], 0) } else { nearest().unwrap_or_default() }
    }

    /// A timing with its candidate, unless that is unknown or its code has changed.
    fn current<'t>(
        &self,
        Timed { timing, candidate }: &'t Timed,
        call: &Call<'_>,
    ) -> Option<(Candidate, &'t Timing)> {
        let find = || {
            let candidate = self.reached_by(self.find(&timing.algorithm)?).next()?;
            let is_current = call.ask(candidate, |algorithm| {
                let is_offered = || {
                    timing.variant == Variant::default()
                        || algorithm.variants(call).contains(&timing.variant)
                };
                algorithm.digest(call) == timing.digest && is_offered()
            });
            (is_current == Ok(true)).then_some(candidate)
        };
        Some(((*candidate.get_or_init(find))?, timing))
    }

    /// The error of a pin none of whose candidates takes the call.
    fn unsuitable(&self, call: &Call<'_>, pin: Pin) -> Result<Error> {
        let name = self.name_of(Candidate { slot: pin.slot, variant: pin.wanted });
        let verdict = self.reached_by(pin).next().map(|first| call.verdict(first)).transpose()?;
        Ok(match verdict.and_then(Result::err).unwrap_or(Reason::new("it has no such variant")) {
            Reason::NO_FLOAT64 => Error::no_float64(&name),
            reason => Error::UnsuitableAlgorithm {
                operation: self.name().to_owned(),
                name,
                reason: reason.to_string(),
            },
        })
    }

    /// The error of a call that no algorithm takes. It gives the reason of each algorithm's first candidate.
    fn no_algorithm(&self, call: &Call<'_>) -> Result<Error> {
        let mut refusals = Vec::<(Vec<&str>, Reason)>::new();
        for (slot, own) in self.slots.iter().enumerate() {
            let Some(&variant) = own.variants.first() else { continue };
            let verdict = call.verdict(Candidate { slot, variant })?;
            let reason = verdict.err().unwrap_or(Reason::new("the profile found it wrong"));
            if reason == Reason::NO_FLOAT64 {
                return Ok(Error::no_float64(self.name()));
            }
            match refusals.iter_mut().find(|(_, known)| *known == reason) {
                Some((names, _)) => names.push(own.name()),
                None => refusals.push((vec![own.name()], reason)),
            }
        }
        let reasons =
            refusals.iter().map(|(names, reason)| format!("{}: {reason}", names.join(", ")));
        Ok(Error::NoAlgorithm { operation: self.name().to_owned(), reasons: reasons.collect() })
    }
}

impl Call<'_> {
    /// Runs `hooks` of a candidate's algorithm, with the call set to the candidate's variant. A panic becomes an error.
    pub(crate) fn ask<T>(
        &self,
        candidate: Candidate,
        hooks: impl FnOnce(&dyn Algorithm) -> T,
    ) -> Result<T> {
        let algorithm = &*self.entry.slots[candidate.slot].algorithm;
        self.variant.set(candidate.variant);
        guarded(algorithm, || Ok(hooks(algorithm)))
    }

    /// What a candidate says of the call as it would receive it, with any expressions that it does not take stored.
    pub(crate) fn verdict(&self, candidate: Candidate) -> Result<Suitability> {
        if self.entry.slots[candidate.slot].disabled.contains(&candidate.variant) {
            return Ok(Err(Reason::new("it is disabled")));
        }
        let is_raw = |input: &Input| must_store(self.signature(), input);
        self.ask(candidate, |algorithm| {
            if !self.inputs.iter().any(is_raw) || algorithm.guarantees(self).takes_expressions {
                return Ok(held_to_promises(algorithm, self));
            }
            let mut stored = self.clone();
            for input in stored.inputs_mut().iter_mut().filter(|input| is_raw(input)) {
                *input =
                    Operand::pending(input.shape(), stored_dtype(self.signature(), input))?.into();
            }
            Ok(held_to_promises(algorithm, &stored))
        })?
    }
}

/// The algorithm's score, unless the call asks for something that its guarantees do not cover.
fn held_to_promises(algorithm: &dyn Algorithm, call: &Call<'_>) -> Suitability {
    let (score, asked) = (algorithm.suitability(call)?, call.options());
    // Most calls ask for nothing special, which spares asking the algorithm what it promises.
    if (asked.accuracy, asked.autodiff) == Default::default()
        && asked.optional.is_empty()
        && asked.parameters.0.is_empty()
    {
        return Ok(score);
    }
    let promised = algorithm.guarantees(call);
    let own_inputs =
        asked.optional.iter().filter(|given| !given.is_selector).map(|given| given.name);
    let mut own = own_inputs.chain(call.stated_parameters().map(|(name, _)| name));
    if let Some(name) = own.find(|name| !promised.honours_all && !promised.honoured.contains(name))
    {
        return Err(Reason::undeclared(name, promised.honoured));
    }
    if let Some(given) = asked
        .optional
        .iter()
        .find(|given| given.is_selector && !promised.selectors.contains(&given.name))
    {
        return Err(Reason::untaken(given.name));
    }
    if promised.accuracy < asked.accuracy {
        return Err(Reason::new("it is less accurate than the call asks"));
    }
    if promised.autodiff.with(asked.autodiff) != promised.autodiff {
        return Err(Reason::new("it does not support this mode of differentiation"));
    }
    Ok(score)
}
