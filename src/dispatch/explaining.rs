//! Works out what a call would do, and runs nothing.

use super::explanation::{Candidate, Explanation};
use super::{Checker, Decision, Encoder};
use crate::error::Result;
use crate::launch::{Input, Operand, Plan, Storage, Variant};
use crate::registry::{Call, Entry, Inputs, Options, Slot, Suitability, guarded};

impl<'a> Encoder<'a> {
    /// The call's last kernel: what is left of it once the parts that are cut off have been stored.
    pub(crate) fn last_call<'c>(
        &mut self,
        entry: &'c Entry,
        mut inputs: Inputs,
        options: &'c Options,
        given: &[Operand],
    ) -> Result<Call<'c>>
    where
        'a: 'c,
    {
        self.imagine_checks(
            &mut inputs,
            options,
            Checker::of_takes(&entry.signature, options, given),
        )?;
        let mut call = Call::new(entry, self.device(), inputs, options, given)?;
        self.cut(&mut call, |_, part| Operand::pending(part.shape(), part.dtype().arithmetic()))?;
        Ok(call)
    }

    /// Fails as running the call would, if no algorithm takes it.
    pub(crate) fn check_taken(&self, call: &Call<'_>) -> Result<()> {
        call.entry.choose(call, self.pin(call)?).map(drop)
    }

    pub(crate) fn explain(&self, call: &Call<'_>) -> Result<Explanation> {
        let (entry, pin) = (call.entry, self.pin(call));
        let unchosen = if pin == Ok(None) { Decision::Score } else { Decision::Pin };
        let choice = pin.and_then(|pin| entry.choose(call, pin));
        let describe = |(slot, suitability): (&Slot, Suitability)| {
            let is_suitable = suitability.is_ok();
            let has_no_variants = || Ok(slot.algorithm.variants(call).is_empty());
            Candidate {
                name: slot.name().to_owned(),
                suitability,
                plan: is_suitable.then(|| self.rehearse(call, slot, Variant::default())).flatten(),
                is_reserve: is_suitable && guarded(&*slot.algorithm, has_no_variants) == Ok(true),
            }
        };
        let chosen = choice.as_ref().ok();
        Ok(Explanation {
            call: call.to_string(),
            candidates: entry.slots.iter().zip(entry.verdicts(call)?).map(describe).collect(),
            timings: entry.current_timings(call)?,
            variant: chosen.map(|choice| choice.variant).unwrap_or_default(),
            decision: chosen.map_or(unchosen, |choice| choice.decision),
            plan: chosen.and_then(|choice| self.rehearse(call, choice.slot, choice.variant)),
            chosen: choice.map(|choice| choice.slot.name().to_owned()),
        })
    }

    /// Has the algorithm record the call on memory and pipelines that are only imagined.
    fn rehearse(&self, call: &Call<'_>, slot: &Slot, variant: Variant) -> Option<Plan> {
        let launcher = self.launcher.for_rehearsal();
        let (mut inputs, mut options) = (call.inputs.clone(), call.options().clone());
        let operands = inputs.iter_mut().flat_map(|input| &mut input.operands);
        for operand in operands.chain(options.mirrored_input_mut()) {
            if let Storage::Pending = operand.storage {
                *operand = launcher.allocate(operand.layout.clone(), operand.dtype).ok()?;
            }
        }
        let given = if call.has_output() { call.outputs() } else { &[] };
        let mut call =
            Call::new(call.entry, self.device(), inputs.clone(), &options, given).ok()?;
        call.variant = variant;
        let mut encoder = Encoder::new(self.registry, &launcher);
        encoder.nested(|encoder| encoder.run_chosen(slot, &mut call)).ok()?;
        encoder.zero_temporaries().ok()?;
        let read = inputs.iter().flat_map(Input::operands).chain(options.mirrored_input());
        Some(Plan::of(&encoder.commands, read.chain(call.outputs())))
    }
}
