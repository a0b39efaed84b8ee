//! The life of a call: check, cut, choose, store what the algorithm cannot take, prepare, record.

use super::choice::Choice;
use super::staging::stage;
use super::storing::{must_store, stored_dtype};
use super::{Checker, Encoder};
use crate::error::{Error, Result};
use crate::launch::{Input, Operand};
use crate::program::{Function, Room};
use crate::registry::{Call, Entry, Inputs, Kind, MAP, Options, Outputs, Slot, guarded};
use smallvec::smallvec;
use std::time::{Duration, Instant};

/// Algorithms that call operations deeper than this are calling themselves.
const MAX_DEPTH: u32 = 16;

impl<'a> Encoder<'a> {
    /// Stores an expression's elements. One step is dispatched as its own operation.
    pub(crate) fn evaluate(
        &mut self,
        input: Input,
        options: &Options,
        output: Option<&Operand>,
    ) -> Result<Operand> {
        let given = output.map(std::slice::from_ref).unwrap_or_default();
        Ok(self.run(self.registry.entry(MAP)?, smallvec![input], options, given)?.swap_remove(0))
    }

    /// Runs a call whose inputs and options fit the operation's signature. `given` has an output for
    /// each result, or none at all.
    pub(crate) fn run(
        &mut self,
        entry: &Entry,
        mut inputs: Inputs,
        options: &Options,
        given: &[Operand],
    ) -> Result<Outputs> {
        if self.depth > MAX_DEPTH {
            return Err(Error::invalid(entry.name(), "its algorithms call each other without end"));
        }

        self.check_takes(
            &mut inputs,
            options,
            Checker::of_takes(&entry.signature, options, given),
        )?;
        let mut call = Call::new(entry, self.device(), inputs, options, given)?;
        self.cut(&mut call, |encoder, part| encoder.store_part(part, options.autodiff))?;
        let writes_image = given.iter().any(Operand::is_image);
        if writes_image && call.signature().is_elementwise() && self.pin(&call)?.is_none() {
            self.write_image(call.elements().clone(), &given[0])?;
            return Ok(given.into());
        }
        if writes_image
            || (!given.is_empty() && outputs_interfere(&call) && !self.runs_in_place(&call))
        {
            let options = Options { dtype: Some(given[0].dtype), ..options.clone() };
            let results = self.run(call.entry, call.inputs, &options, &[])?;
            for (result, output) in results.into_iter().zip(given) {
                self.map_into(result.into(), output)?;
            }
            return Ok(given.into());
        }

        let Choice { slot, variant, .. } = call.entry.choose(&call, self.pin(&call)?)?;
        call.variant = variant;
        if let Some(observe) = &self.registry.observer
            && !self.launcher.is_rehearsing()
        {
            observe(&call);
        }
        self.check_bounds(&mut call)?;
        self.run_chosen(slot, &mut call)?;
        Ok(call.outputs)
    }

    /// Whether outputs meet only the inputs that they replace, and the call's algorithm takes that.
    fn runs_in_place(&self, call: &Call<'_>) -> bool {
        let is_replaced = |(position, output): (usize, &Operand)| {
            let is_harmless = |(at, input): (usize, &Input)| {
                !input.operands().iter().any(|operand| operand.may_overlap(output))
                    || (at == position
                        && input.as_operand().is_some_and(|only| only.is_same_view(output)))
            };
            call.inputs().iter().enumerate().all(is_harmless)
                && !call.outputs()[..position].iter().any(|other| other.may_overlap(output))
        };
        let is_taken = || {
            let algorithm = &*call.entry.choose(call, self.pin(call)?)?.slot.algorithm;
            guarded(algorithm, || Ok(algorithm.guarantees(call).works_in_place))
        };
        call.outputs().iter().enumerate().all(is_replaced) && is_taken() == Ok(true)
    }

    pub(crate) fn run_chosen(&mut self, slot: &Slot, call: &mut Call<'_>) -> Result<()> {
        let (algorithm, is_rehearsing) = (&*slot.algorithm, self.launcher.is_rehearsing());
        if is_rehearsing && !guarded(algorithm, || Ok(algorithm.may_rehearse()))? {
            return Err(Error::invalid(slot.name(), "it may not be rehearsed"));
        }
        for position in 0..call.inputs.len() {
            let (signature, mode) = (call.signature(), call.options().autodiff);
            if must_store(signature, &call.inputs[position])
                && !guarded(algorithm, || Ok(algorithm.guarantees(call).takes_expressions))?
            {
                let input = call.inputs[position].clone();
                let dtype = stored_dtype(signature, &input);
                call.inputs_mut()[position] = self.store(input, dtype, mode)?.into();
            }
        }
        if !is_rehearsing {
            tracing::debug!(%call, algorithm = slot.name(), "dispatching");
        }
        // Any of the algorithms might have answered otherwise, and so been chosen.
        self.dispatched.take_if(|_| !call.entry.slots.iter().all(|slot| slot.is_pure));
        if let Some(dispatched) = &mut self.dispatched {
            dispatched.push((call.to_string(), slot.name().to_owned()));
        }
        let (recorded, unfilled) = (self.commands.len(), self.unfilled.clone());
        let outcome =
            self.nested(|encoder| guarded(algorithm, || encoder.perform(algorithm, call)));
        if let Err(error) = outcome {
            self.commands.truncate(recorded);
            self.unfilled = unfilled;
            return Err(error);
        }
        self.label(recorded, call.operation(), slot.name());
        Ok(())
    }

    /// Has `store` deal with the parts of each input that one kernel cannot hold. What is left of an
    /// elementwise call goes to the operation that it belongs to.
    pub(crate) fn cut<'c>(
        &mut self,
        call: &mut Call<'c>,
        store: impl Fn(&mut Self, Input) -> Result<Operand>,
    ) -> Result<()>
    where
        'a: 'c,
    {
        let (registry, honours_pins) = (self.registry, self.depth == 0);
        let (kind, elementwise) = (call.signature().kind(), call.signature().is_elementwise());
        let pinned_kind = call.options().algorithm.as_ref().map(|_| kind);
        let runs_alone = |function: &'static Function| {
            pinned_kind == Some(Kind::Function(function))
                || (honours_pins && registry.entry_of(function).is_some_and(|e| e.pinned.is_some()))
        };
        // One binding is the output's, or that of a reduction's scratch.
        let room = Room::beside(1, self.device());
        for input in call.inputs_mut().iter_mut().filter(|input| input.program.steps() > 0) {
            let uncut = std::mem::replace(input, Input::empty());
            *input = stage(uncut, room, elementwise, runs_alone, |part| store(self, part))?;
            input.put_operands_in_argument_order();
        }
        if elementwise && pinned_kind != Some(Kind::Map) {
            let function = call.input().only_function();
            if function.is_none_or(|function| kind != Kind::Function(function)) {
                let own = function.and_then(|function| registry.entry_of(function));
                call.entry = own.map_or_else(|| registry.entry(MAP), Ok)?;
            }
        }
        Ok(())
    }

    /// The position of the algorithm that the call or the registry pins.
    pub(crate) fn pin(&self, call: &Call<'_>) -> Result<Option<usize>> {
        match &call.options().algorithm {
            Some(name) => call.entry.position(name).map(Some),
            None => Ok(call.entry.pinned.filter(|_| self.depth == 0)),
        }
    }

    /// Runs `work` as an algorithm's own business, which pins do not reach.
    pub(crate) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.depth;
        self.depth += 1;
        let result = work(self);
        self.depth = depth;
        result
    }
}

/// The mean time of choosing afresh for a call of one kernel.
pub(crate) fn time_to_choose(mut call: Call<'_>) -> Result<Duration> {
    const TIMES: u32 = 1000;
    let start = Instant::now();
    for _ in 0..TIMES {
        call.inputs_mut();
        call.entry.choose(std::hint::black_box(&call), None)?;
    }
    Ok(start.elapsed() / TIMES)
}

/// Whether writing an output could change an element that is still to be read, or another output.
fn outputs_interfere(call: &Call<'_>) -> bool {
    let meets = |output: &Operand, operand: &Operand| {
        if call.signature().is_elementwise() {
            disturbs(output, operand)
        } else {
            operand.may_overlap(output)
        }
    };
    call.outputs().iter().enumerate().any(|(position, output)| {
        let others = call.options().mirrored_input().into_iter().chain(&call.outputs()[..position]);
        (call.all_operands().chain(others)).any(|operand| meets(output, operand))
    })
}

/// Whether a map that writes `output` could change an element of `operand` that it has yet to read.
pub(crate) fn disturbs(output: &Operand, operand: &Operand) -> bool {
    let is_replaced = *operand.footprint() == operand.layout
        && operand.layout == output.layout
        && operand.dtype.size() == output.dtype.size();
    operand.may_overlap(output) && !is_replaced
}
