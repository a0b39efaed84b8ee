//! Chooses a call's candidate: the pinned one, or else the fastest in the profile, or else the best scored.

#[cfg(test)]
mod properties;

use super::Decision;
use super::storing::{must_store, stored_dtype};
use crate::error::{Error, Result};
use crate::launch::{Form, Input, Operand, Variant};
use crate::registry::{
    Algorithm, Call, Candidate, Cause, Entry, Pin, Pinned, Reason, Score, Slot, Suitability,
    describe_axes, guarded,
};

/// The candidate that is to run a call, and what settled that.
pub(super) struct Choice {
    pub(super) candidate: Candidate,
    /// The candidate's level and shape, with any values that a pin or the profile gives it.
    pub(super) variant: Variant,
    pub(super) decision: Decision,
}

/// The leading candidate with its score, if any takes the call.
type Best = Option<(Candidate, Score)>;

impl Choice {
    fn new(candidate: Candidate, values: &Variant, decision: Decision) -> Self {
        Self { candidate, variant: values.in_form(candidate.form), decision }
    }
}

impl Entry {
    /// Chooses the candidate for `call`. It is an error if none takes the call, or none that `pin` allows.
    pub(super) fn choose(&self, call: &Call<'_>, pinned: Option<Pinned>) -> Result<Choice> {
        if let Some(Pinned { pin, values }) = pinned {
            self.check_offered(call, pin, &values)?;
            let Some((candidate, _)) = self.best_reached(call, pin, &values, &[])? else {
                return Err(self.unsuitable(call, pin, &values)?);
            };
            return Ok(Choice::new(candidate, &values, Decision::Pin));
        }
        let best_scored = |barred: &[Candidate]| match self.best_scored(call, barred)? {
            Some(best) => Ok(best),
            None => Err(self.no_algorithm(call)?),
        };
        let mut best = best_scored(&[])?;
        // Only the feature `tune` loads profiles. Saying so keeps the code that reads them out of other programs.
        if !cfg!(feature = "tune") || self.timings.is_empty() {
            return Ok(Choice::new(best, &Variant::default(), Decision::Score));
        }
        let evidence = self.evidence(call, best);
        let barred = self.found_wrong(&evidence, call);
        if barred.contains(&best) {
            best = best_scored(&barred)?;
        }
        let (winner, decision) = self.by_profile(call, &evidence, best, &barred)?;
        Ok(winner.map_or_else(
            || Choice::new(best, &Variant::default(), decision),
            |(candidate, values)| Choice::new(candidate, values, decision),
        ))
    }

    /// The candidate with the best score, leaving out the `barred` ones. Of equal scores, the last registered algorithm wins.
    pub(crate) fn best_scored(
        &self,
        call: &Call<'_>,
        barred: &[Candidate],
    ) -> Result<Option<Candidate>> {
        let mut best: Best = None;
        for (slot, Slot { top_score, .. }) in self.slots.iter().enumerate().rev() {
            let pin = Pin { slot, wanted: Form::default() };
            let wins = |score| best.is_none_or(|(_, leading)| score > leading);
            if wins(*top_score) {
                let reached = self.best_reached(call, pin, &Variant::default(), barred)?;
                best = reached.filter(|&(_, score)| wins(score)).or(best);
            }
        }
        Ok(best.map(|(candidate, _)| candidate))
    }

    /// Among the candidates that `pin` reaches, the best-scored shape of the cheapest level that takes the call.
    fn best_reached(
        &self,
        call: &Call<'_>,
        pin: Pin,
        values: &Variant,
        barred: &[Candidate],
    ) -> Result<Best> {
        let mut best: Best = None;
        for candidate in self.reached_by(pin).filter(|candidate| !barred.contains(candidate)) {
            if best.is_some_and(|(found, _)| found.form.level != candidate.form.level) {
                break;
            }
            if let Ok(score) = call.verdict_with(candidate, values)?
                && best.is_none_or(|(_, leading)| score >= leading)
            {
                best = Some((candidate, score));
            }
        }
        Ok(best)
    }

    /// Refuses `values` that the pinned algorithm does not list, since nobody has checked it with those. Any change to a
    /// built-in walk is right.
    fn check_offered(&self, call: &Call<'_>, pin: Pin, values: &Variant) -> Result<()> {
        if values.is_plain() || (self.slots[pin.slot].is_built_in() && values.changes_only_walk()) {
            return Ok(());
        }
        for candidate in self.reached_by(pin) {
            let offered = call.ask(candidate, |algorithm| algorithm.variants(call))?;
            if !offered.iter().any(|own| own.has_values_of(values)) {
                let reason = match describe_axes(&offered) {
                    axes if axes.is_empty() => "it has no variants".to_owned(),
                    axes => format!(
                        "it is not among its variants, each of which has a value on each of the axes {axes}"
                    ),
                };
                let (operation, name) =
                    (self.name().to_owned(), format!("{}{values}", self.name_of(candidate)));
                return Err(Error::UnsuitableAlgorithm { operation, name, reason });
            }
        }
        Ok(())
    }

    /// The error of a pin none of whose candidates takes the call.
    fn unsuitable(&self, call: &Call<'_>, pin: Pin, values: &Variant) -> Result<Error> {
        let name =
            format!("{}{values}", self.name_of(Candidate { slot: pin.slot, form: pin.wanted }));
        let verdict = self
            .reached_by(pin)
            .next()
            .map(|first| call.verdict_with(first, values))
            .transpose()?;
        let reason = verdict.and_then(Result::err).unwrap_or(Reason::new("it has no such variant"));
        if reason == Reason::NO_FLOAT64 {
            return Ok(Error::no_float64(&name));
        }
        let (operation, reason) = (self.name().to_owned(), reason.to_string());
        Ok(Error::UnsuitableAlgorithm { operation, name, reason })
    }

    /// The error of a call that no algorithm takes. It gives the reason of each algorithm's first candidate.
    fn no_algorithm(&self, call: &Call<'_>) -> Result<Error> {
        let mut refusals = Vec::<(Vec<&str>, Reason)>::new();
        for (slot, own) in self.slots.iter().enumerate() {
            let Some(&form) = own.forms.first() else { continue };
            let verdict = call.verdict(Candidate { slot, form })?;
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
        self.variant.replace(Variant::default().in_form(candidate.form));
        guarded(algorithm, || Ok(hooks(algorithm)))
    }

    /// A candidate's score for the call, or its reason to refuse. If it takes no expressions, it is shown
    /// those inputs as the arrays that they would be stored in.
    pub(crate) fn verdict(&self, candidate: Candidate) -> Result<Suitability> {
        self.verdict_with(candidate, &Variant::default())
    }

    /// [`Self::verdict`] on the candidate with the `values` of one of its variants.
    pub(crate) fn verdict_with(
        &self,
        candidate: Candidate,
        values: &Variant,
    ) -> Result<Suitability> {
        if self.entry.slots[candidate.slot].disabled.contains(&candidate.form) {
            return Ok(Err(Reason::new("it is disabled")));
        }
        let is_raw = |input: &Input| must_store(self.signature(), input);
        self.ask(candidate, |algorithm| {
            if !values.is_plain() {
                self.variant.replace(values.in_form(candidate.form));
            }
            if !self.inputs.iter().any(is_raw) || algorithm.guarantees(self).takes_expressions {
                return Ok(held_to_promises(algorithm, self));
            }
            let mut stored = self.clone();
            for input in stored.inputs_mut().iter_mut().filter(|input| is_raw(input)) {
                let dtype = stored_dtype(self.signature(), input);
                *input = Operand::pending(input.shape(), dtype)?.into();
            }
            Ok(held_to_promises(algorithm, &stored))
        })?
    }
}

/// The algorithm's score, unless the call asks for something that its guarantees do not cover.
fn held_to_promises(algorithm: &dyn Algorithm, call: &Call<'_>) -> Suitability {
    let (score, asked) = (algorithm.suitability(call)?, call.options());
    // Most calls ask for nothing special, which spares asking the algorithm what it promises.
    let has_arguments = !asked.optional.is_empty() || !asked.parameters.0.is_empty();
    if !has_arguments && (asked.accuracy, asked.autodiff) == Default::default() {
        return Ok(score);
    }
    let promised = algorithm.guarantees(call);
    let optional =
        |selectors| asked.optional.iter().filter(move |given| given.is_selector == selectors);
    let parameters = call.stated_parameters().map(|(name, _)| name);
    let mut own = optional(false).map(|given| given.name).chain(parameters);
    let is_honoured = |name: &&str| promised.honours_all || promised.honoured.contains(name);
    if let Some(name) = own.find(|name| !is_honoured(name)) {
        return Err(Reason(Cause::Undeclared(name, promised.honoured)));
    }
    if let Some(given) = optional(true).find(|given| !promised.selectors.contains(&given.name)) {
        return Err(Reason(Cause::Untaken(given.name)));
    }
    if promised.accuracy < asked.accuracy {
        return Err(Reason::new("it is less accurate than the call asks"));
    }
    if promised.autodiff.with(asked.autodiff) != promised.autodiff {
        return Err(Reason::new("it does not support this mode of differentiation"));
    }
    Ok(score)
}
