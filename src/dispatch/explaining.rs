//! Works out what a call would do, and runs nothing.

use super::explanation::Verdict;
use super::{Decision, Encoder, Explanation};
use crate::error::Result;
use crate::launch::{Form, Input, Plan, Storage, Variant};
use crate::registry::{Call, Candidate};
use std::time::{Duration, Instant};

impl Encoder<'_> {
    /// The candidate that would run the call. It fails as running the call would, if no algorithm takes it.
    pub(crate) fn chosen(&self, call: &Call<'_>) -> Result<Candidate> {
        call.entry.choose(call, self.pin(call)?).map(|choice| choice.candidate)
    }

    /// Asks every candidate about `call`, rehearses those that take it, and says which would be chosen.
    pub(crate) fn explain(&self, call: &Call<'_>) -> Result<Explanation> {
        let (entry, pin) = (call.entry, self.pin(call));
        let unchosen = if pin == Ok(None) { Decision::Score } else { Decision::Pin };
        let choice = pin.and_then(|pin| entry.choose(call, pin));
        let describe = |candidate: Candidate| {
            let suitability = call.verdict(candidate)?;
            let mut verdict = Verdict {
                name: entry.name_of(candidate),
                suitability,
                plan: None,
                is_reserve: false,
                variants: Vec::new(),
            };
            if suitability.is_ok() {
                verdict.plan = self.rehearse(call, candidate, &Variant::default());
                let offered = call.ask(candidate, |algorithm| algorithm.variants(call));
                verdict.is_reserve = offered.as_ref().is_ok_and(Vec::is_empty);
                // Most built-in walks have the same few variants, so only those of the chosen one are of interest.
                let is_chosen = choice.as_ref().is_ok_and(|choice| choice.candidate == candidate);
                if is_chosen || !entry.slots[candidate.slot].is_built_in() {
                    verdict.variants.extend(
                        offered.into_iter().flatten().filter(|variant| !variant.is_plain()),
                    );
                }
            }
            Ok(verdict)
        };
        let (chosen, best_scored) = (choice.as_ref().ok(), entry.best_scored(call, &[])?);
        let values = chosen.map(|choice| choice.variant.in_form(Form::default()));
        Ok(Explanation {
            call: call.to_string(),
            candidates: entry.candidates().into_iter().map(describe).collect::<Result<_>>()?,
            profile: entry.shown(call)?,
            variant: values.unwrap_or_default(),
            decision: chosen.map_or(unchosen, |choice| choice.decision),
            is_best_scored: chosen.is_none_or(|choice| Some(choice.candidate) == best_scored),
            plan: chosen.and_then(|choice| self.rehearse(call, choice.candidate, &choice.variant)),
            chosen: choice.map(|choice| entry.name_of(choice.candidate)),
        })
    }

    /// Has the candidate record the call on memory and pipelines that are only imagined.
    fn rehearse(&self, call: &Call<'_>, candidate: Candidate, values: &Variant) -> Option<Plan> {
        let (launcher, mut call) = (self.launcher.for_rehearsal(), call.clone());
        for operand in call.inputs_mut().iter_mut().flat_map(|input| &mut input.operands) {
            if let Storage::Pending = operand.storage {
                *operand = launcher.allocate(operand.layout.clone(), operand.dtype).ok()?;
            }
        }
        call.variant.replace(values.in_form(candidate.form));
        let (inputs, mut encoder) = (call.inputs.clone(), Encoder::new(self.registry, &launcher));
        encoder.nested(|encoder| encoder.run_chosen(candidate, &mut call)).ok()?;
        encoder.zero_temporaries().ok()?;
        let operands = inputs.iter().flat_map(Input::operands).chain(call.outputs());
        Some(Plan::of(&encoder.commands, operands))
    }
}

/// The mean time that choosing afresh takes, for a call of one kernel.
pub(crate) fn time_to_choose(mut call: Call<'_>) -> Result<Duration> {
    const TIMES: u32 = 1000;
    let start = Instant::now();
    for _ in 0..TIMES {
        // This forgets the geometry, which a new call would have to work out.
        call.inputs_mut();
        call.entry.choose(std::hint::black_box(&call), None)?;
    }
    Ok(start.elapsed() / TIMES)
}
