//! `Encoder::enter`, which takes a call through its steps: check, stage, choose, prepare and record.

use super::choice::Choice;
use super::staging::stage;
use super::storing::{must_store, stored_dtype};
use super::{Checker, Encoder};
use crate::error::{Error, Result};
use crate::launch::{Form, Input, Operand, Transfer};
use crate::program::{Function, Room};
use crate::registry::{
    Call, Candidate, Guarantees, Options, Order, Outputs, Pin, Pinned, Slot, guarded,
};

/// The deepest nesting of calls. Algorithms that go deeper are taken to be calling each other without end.
const MAX_DEPTH: u32 = 16;

impl<'a> Encoder<'a> {
    /// Records the commands of a call, and returns its outputs. Every call of every operation comes through here.
    pub(crate) fn enter(&mut self, order: Order<'_>) -> Result<Outputs> {
        let mut call = self.admit(order)?;
        // Only a launch can tell whether its kernel stores whole pixels. If it does not, nothing has been recorded.
        let is_stored = self.may_store_in_images(&call) && self.choose_and_run(&mut call).is_ok();
        if !is_stored {
            if self.must_write_aside(&call) {
                return self.write_aside(call);
            }
            self.choose_and_run(&mut call)?;
        }
        Ok(call.outputs)
    }

    fn choose_and_run(&mut self, call: &mut Call<'_>) -> Result<()> {
        let candidate = self.choose_for(call)?;
        self.check_bounds(call)?;
        self.run_chosen(candidate, call)
    }

    /// Chooses the candidate that is to run `call`, and gives the call its variant.
    fn choose_for(&self, call: &Call<'_>) -> Result<Candidate> {
        let Choice { candidate, variant, .. } = call.entry.choose(call, self.pin(call)?)?;
        call.variant.replace(variant);
        for observe in self.registry.observers.iter().filter(|_| !self.launcher.is_rehearsing()) {
            observe(call);
        }
        Ok(candidate)
    }

    /// Chooses the algorithm of an admitted `call`, and has `record` do its work. That is given the algorithm, to do what it would.
    pub(crate) fn stand_in_for_chosen(
        &mut self,
        call: &Call<'_>,
        record: impl FnOnce(&mut Self, &Slot) -> Result<()>,
    ) -> Result<()> {
        let (candidate, first) = (self.choose_for(call)?, self.commands.len());
        self.note_chosen(candidate, call);
        self.nested(|encoder| record(encoder, &call.entry.slots[candidate.slot]))?;
        self.label(first, call, || call.entry.name_of(candidate));
        Ok(())
    }

    /// What the algorithm that would run `call` promises.
    pub(crate) fn promised(&self, call: &Call<'_>) -> Result<Guarantees> {
        call.ask(self.chosen(call)?, |algorithm| algorithm.guarantees(call))
    }

    /// The first half of [`Self::enter`]: checks the order, and runs the parts of its expressions that one kernel cannot hold.
    /// What is left is the call that an algorithm is chosen for.
    pub(crate) fn admit<'c>(&mut self, order: Order<'c>) -> Result<Call<'c>>
    where
        'a: 'c,
    {
        if self.depth > MAX_DEPTH {
            return Err(order.entry.invalid("its algorithms call each other without end"));
        }
        let mut call = order.check(self.device())?;
        let checker = Checker::of_takes(&call);
        self.check_takes(&mut call, checker)?;
        self.cut(&mut call)?;
        Ok(call)
    }

    /// Stores the parts of each input that one kernel cannot hold. What is left of an elementwise call may
    /// then change its operation: a single function goes to that function's operation, and a longer
    /// expression to `map`.
    fn cut<'c>(&mut self, call: &mut Call<'c>) -> Result<()>
    where
        'a: 'c,
    {
        let (registry, honours_pins) = (self.registry, self.depth == 0);
        let (signature, mode) = (call.signature(), call.options().autodiff);
        let is_pinned = call.options().algorithm.is_some();
        let runs_alone = |function: &'static Function| {
            (is_pinned && signature.function == Some(function))
                || (honours_pins && registry.entry_of(function).is_some_and(|e| e.pinned.is_some()))
        };
        // One binding is kept for the output, or for scratch.
        let room = Room::beside(1, self.device());
        for input in call.inputs_mut().iter_mut().filter(|input| input.program.steps() > 0) {
            let uncut = std::mem::replace(input, Input::empty());
            let store = |part| self.store_part(part, mode);
            *input = stage(uncut, room, signature.is_elementwise, runs_alone, store)?;
            input.put_operands_in_argument_order();
        }
        // A call of `map` that pins an algorithm stays with `map`, even if it is a single function.
        if signature.is_elementwise && !(is_pinned && signature.function.is_none()) {
            let function = call.input().only_function();
            if function.is_none() || function != signature.function {
                let own = function.and_then(|function| registry.entry_of(function));
                call.entry = own.unwrap_or_else(|| registry.evaluator());
            }
        }
        Ok(())
    }

    /// Whether the caller's outputs are storage images, and the algorithm writes each element of them once and reads none.
    fn may_store_in_images(&self, call: &Call<'_>) -> bool {
        let only_stores = |promised: Guarantees| promised.takes_epilogue || promised.only_maps;
        call.has_output()
            && call.outputs().iter().all(Operand::is_storable_image)
            && !outputs_interfere(call)
            && self.promised(call).is_ok_and(only_stores)
    }

    /// Whether the algorithm cannot write the outputs that the caller gave.
    fn must_write_aside(&self, call: &Call<'_>) -> bool {
        let interferes = || outputs_interfere(call) && !self.runs_in_place(call);
        let is_refused = |output: &Operand| {
            let takes_it = || self.promised(call).is_ok_and(|promised| promised.takes_epilogue);
            output.is_image() || (output.whole_epilogue().is_some() && !takes_it())
        };
        call.has_output() && (call.outputs().iter().any(is_refused) || interferes())
    }

    /// Computes the results elsewhere, and moves them to the caller's outputs.
    fn write_aside(&mut self, call: Call<'_>) -> Result<Outputs> {
        let given = call.outputs.clone();
        let is_transfer = call.signature().is_elementwise && given[0].is_image();
        if is_transfer && self.pin(&call)?.is_none() {
            for step in self.launcher.transfers(call.input().clone(), &given[0])? {
                match step {
                    Transfer::Map(input, output) => self.map_into(input, &output)?,
                    Transfer::Copy(commands) => self.commands.extend(commands),
                }
            }
            return Ok(given);
        }
        let mut order = call.into_order();
        order.options.dtype = Some(given[0].dtype);
        for (result, output) in self.enter(order)?.into_iter().zip(&given) {
            self.map_into(result.into(), output)?;
        }
        Ok(given)
    }

    /// Whether each output overlaps nothing but the input at its own position, is the same view as that, and
    /// the chosen algorithm promises to work in place.
    fn runs_in_place(&self, call: &Call<'_>) -> bool {
        let is_replaced = |(position, output): (usize, &Operand)| {
            let is_harmless = |(at, input): (usize, &Input)| {
                let is_output = || input.as_operand().is_some_and(|only| only.is_same_view(output));
                let overlaps = input.operands().iter().any(|operand| operand.may_overlap(output));
                !overlaps || (at == position && is_output())
            };
            call.inputs().iter().enumerate().all(is_harmless)
        };
        call.outputs().iter().enumerate().all(is_replaced)
            && !Operand::any_overlap(call.outputs())
            && self.promised(call).is_ok_and(|promised| promised.works_in_place)
    }

    /// Stores the inputs that the candidate cannot take as they are, and runs its hooks. The call has its variant already.
    pub(super) fn run_chosen(&mut self, candidate: Candidate, call: &mut Call<'_>) -> Result<()> {
        let (entry, is_rehearsing) = (call.entry, self.launcher.is_rehearsing());
        let algorithm = &*entry.slots[candidate.slot].algorithm;
        let name = || entry.name_of(candidate);
        if is_rehearsing && !guarded(algorithm, || Ok(algorithm.may_rehearse()))? {
            return Err(Error::invalid(algorithm.name(), "it may not be rehearsed"));
        }
        for position in 0..call.inputs.len() {
            let (signature, mode) = (call.signature(), call.options().autodiff);
            let takes_expressions = || Ok(algorithm.guarantees(call).takes_expressions);
            let input = &call.inputs[position];
            if must_store(signature, input) && !guarded(algorithm, takes_expressions)? {
                let stored = self.store(input.clone(), stored_dtype(signature, input), mode)?;
                call.inputs_mut()[position] = stored.into();
            }
        }

        self.note_chosen(candidate, call);
        let (recorded, unfilled) = (self.commands.len(), self.unfilled.clone());
        let outcome =
            self.nested(|encoder| guarded(algorithm, || encoder.perform(algorithm, call)));
        if let Err(error) = outcome {
            self.commands.truncate(recorded);
            self.unfilled = unfilled;
            return Err(error.in_call(call));
        }
        self.label(recorded, call, name);
        Ok(())
    }

    fn note_chosen(&mut self, candidate: Candidate, call: &Call<'_>) {
        let name = || call.entry.name_of(candidate);
        if !self.launcher.is_rehearsing() {
            tracing::debug!(%call, algorithm = name().as_str(), "dispatching");
        }
        // An algorithm that is not pure might win next time, even if it lost now, so the plan cannot be kept.
        self.dispatched.take_if(|_| !call.entry.slots.iter().all(|slot| slot.is_pure));
        if let Some(dispatched) = &mut self.dispatched {
            dispatched.push((call.to_string(), name()));
        }
    }

    /// The algorithm that the call asks for by name, or else the one that the registry pins. The registry's
    /// pins do not apply to the calls that algorithms make.
    pub(super) fn pin(&self, call: &Call<'_>) -> Result<Option<Pinned>> {
        let Options { algorithm: Some(name), variant, .. } = call.options() else {
            return Ok(call.entry.pinned.clone().filter(|_| self.depth == 0));
        };
        let Pinned { pin: Pin { slot, wanted }, values } = call.entry.pinned_by(name)?;
        let (level, shape) = (wanted.level.or(variant.level), wanted.shape.or(variant.shape));
        let values =
            variant.values().fold(values, |all, (name, value)| all.with(name.to_owned(), value));
        Ok(Some(Pinned { pin: Pin { slot, wanted: Form { level, shape } }, values }))
    }

    /// Runs `work` one level deeper, as an algorithm's calls are run. The registry's pins do not apply there,
    /// and indices are not checked.
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.depth;
        self.depth += 1;
        let result = work(self);
        self.depth = depth;
        result
    }
}

/// Whether writing an output could change an element that is still to be read, or another output.
fn outputs_interfere(call: &Call<'_>) -> bool {
    let meets = if call.signature().is_elementwise { disturbs } else { Operand::may_overlap };
    call.outputs().iter().enumerate().any(|(position, output)| {
        call.all_operands().chain(&call.outputs()[..position]).any(|operand| meets(output, operand))
    })
}

/// Whether a map that writes `output` could change an element of `operand` that it has yet to read.
pub(crate) fn disturbs(output: &Operand, operand: &Operand) -> bool {
    let is_replaced = *operand.footprint() == operand.layout
        && operand.layout == output.layout
        && operand.dtype.size() == output.dtype.size();
    operand.may_overlap(output) && !is_replaced
}
