//! The life of a call: check, cut, choose, prepare, record.

use super::choice::{Choice, needs_evaluation};
use super::staging::stage;
use super::{Decision, Encoder, Explanation};
use crate::error::{Error, Result};
use crate::launch::{Input, Operand};
use crate::layout::Layout;
use crate::program::{Function, Node};
use crate::registry::guarded;
use crate::registry::{Call, Entry, Kind, MAP, Options};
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
        self.run(self.registry.entry(MAP)?, input, options, output)
    }

    /// A copy that the library makes for its own ends, so no pin applies.
    pub(crate) fn copy(&mut self, source: Operand, output: &Operand) -> Result<()> {
        let input = Input { shape: output.shape().into(), ..source.into() };
        self.nested(|encoder| encoder.evaluate(input, &Options::default(), Some(output))).map(drop)
    }

    pub(super) fn run(
        &mut self,
        entry: &'a Entry,
        input: Input,
        options: &Options,
        output: Option<&Operand>,
    ) -> Result<Operand> {
        if self.depth > MAX_DEPTH {
            return Err(Error::invalid(
                entry.operation.name(),
                "its algorithms call each other without end",
            ));
        }
        let (entry, mut call) =
            self.staged_call(entry, input, options, output, |encoder, part| {
                encoder.temporary(part, options, None)
            })?;
        if let Some(output) = output.filter(|_| overwrites_input(&call)) {
            let result = self.run(
                entry,
                call.take_input(),
                &Options { dtype: Some(output.dtype), ..options.clone() },
                None,
            )?;
            return self.copy(result, output).map(|()| output.clone());
        }

        let Choice { algorithm, variant, .. } = entry.choose(&call, self.pin(entry, options))?;
        call.variant = variant;
        self.registry.observer.iter().for_each(|observe| observe(&call));
        if guarded(algorithm, || Ok(needs_evaluation(algorithm, &call)))? {
            // Dense even if the input is virtual, since that is what the algorithm agreed to.
            let input = call.take_input();
            let dense = Operand::allocate(
                self.launcher.device(),
                Layout::dense(input.shape())?,
                input.dtype().arithmetic(),
            )?;
            let stored = self.temporary(input, options, Some(&dense))?;
            call.set_input(stored.into());
        }
        tracing::debug!(%call, algorithm = algorithm.name(), "dispatching");
        let (recorded, unfilled) = (self.commands.len(), self.unfilled.clone());
        let result =
            self.nested(|encoder| guarded(algorithm, || encoder.perform(algorithm, &mut call)));
        result.inspect_err(|_| {
            self.commands.truncate(recorded);
            self.unfilled = unfilled;
        })?;
        self.label(recorded, call.operation(), algorithm.name());
        Ok(call.output)
    }

    /// Says what [`Self::call`] would choose for the call's last kernel, and runs nothing.
    pub(crate) fn explain(
        &mut self,
        operation: &str,
        input: Input,
        options: &Options,
        output: Option<&Operand>,
    ) -> Result<Explanation> {
        let imagine =
            |_: &mut Self, part: Input| Operand::pending(part.shape(), part.dtype().arithmetic());
        let (entry, call) =
            self.staged_call(self.registry.entry(operation)?, input, options, output, imagine)?;
        let pin = self.pin(entry, options);
        let choice = entry.choose(&call, pin);
        let unchosen = if pin.is_some() { Decision::Pin } else { Decision::Score };
        Ok(Explanation {
            call: call.to_string(),
            candidates: entry.verdicts(&call)?,
            timings: entry.current_timings(&call)?,
            variant: choice.as_ref().map(|choice| choice.variant).unwrap_or_default(),
            decision: choice.as_ref().map_or(unchosen, |choice| choice.decision),
            chosen: choice.map(|choice| choice.algorithm.name().to_owned()),
        })
    }

    /// The mean time of choosing afresh for a call of one kernel.
    pub(crate) fn time_to_choose(
        &self,
        operation: &str,
        input: Input,
        options: &Options,
    ) -> Result<Duration> {
        const TIMES: u32 = 1000;
        let (entry, mut call) =
            (self.registry.entry(operation)?, self.describe(operation, input, options)?);
        let start = Instant::now();
        for _ in 0..TIMES {
            call.forget_answers();
            entry.choose(std::hint::black_box(&call), None)?;
        }
        Ok(start.elapsed() / TIMES)
    }

    /// The call as it would reach an algorithm, for its operation's reference.
    pub(crate) fn describe<'c>(
        &self,
        operation: &str,
        input: Input,
        options: &'c Options,
    ) -> Result<Call<'c>>
    where
        'a: 'c,
    {
        Call::new(&*self.registry.entry(operation)?.operation, self.device(), input, options, None)
    }

    /// Checks the call, has `store` deal with what its one kernel cannot hold, and finds the
    /// operation that the rest belongs to.
    fn staged_call<'c>(
        &mut self,
        entry: &'a Entry,
        input: Input,
        options: &'c Options,
        output: Option<&Operand>,
        store: impl Fn(&mut Self, Input) -> Result<Operand>,
    ) -> Result<(&'a Entry, Call<'c>)>
    where
        'a: 'c,
    {
        let mut call = Call::new(&*entry.operation, self.device(), input, options, output)?;
        if let Kind::Whole { .. } = entry.operation.kind() {
            return Ok((entry, call));
        }
        let (registry, honours_pins) = (self.registry, self.depth == 0);
        let entry_of = |function: &'static Function| {
            let entry = registry.entries.get(function.name());
            entry.filter(|entry| entry.operation.kind() == Kind::Function(function))
        };
        let named = options.algorithm.as_ref().map(|_| entry.operation.kind());
        let runs_alone = |function: &'static Function| {
            named == Some(Kind::Function(function))
                || (honours_pins && entry_of(function).is_some_and(|e| e.pinned.is_some()))
        };
        let elementwise = entry.operation.kind().is_elementwise();
        // One binding is the output's, or that of a reduction's scratch.
        let max_inputs = self.device().max_bindings() as usize - 1;
        let input = stage(call.take_input(), max_inputs, elementwise, runs_alone, |part| {
            store(self, part)
        })?;

        let single = match input.program.result() {
            Some(Node::Apply { function, .. }) if elementwise && input.program.steps() == 1 => {
                entry_of(function)
            }
            _ => None,
        };
        let entry = match single {
            _ if !elementwise || named == Some(Kind::Map) => entry,
            Some(own) => own,
            None => registry.entry(MAP)?,
        };
        call.operation = &*entry.operation;
        call.set_input(input);
        Ok((entry, call))
    }

    /// Stores part of an expression, in the precision of its arithmetic.
    fn temporary(
        &mut self,
        part: Input,
        whole: &Options,
        output: Option<&Operand>,
    ) -> Result<Operand> {
        let options = Options {
            dtype: Some(part.dtype().arithmetic()),
            autodiff: whole.autodiff,
            ..Options::default()
        };
        let evaluate = |encoder: &mut Self| encoder.evaluate(part, &options, output);
        let stored = match output {
            Some(new) => self.filling(new, evaluate)?,
            None => evaluate(self)?,
        };
        // No caller sees a temporary, so it can go ahead, and the memory of earlier ones be reused.
        if self.depth == 0 {
            self.commit()?;
        }
        Ok(stored)
    }

    fn pin<'p>(&self, entry: &'p Entry, options: &'p Options) -> Option<&'p str> {
        options.algorithm.as_deref().or(entry.pinned.as_deref().filter(|_| self.depth == 0))
    }

    /// Runs `work` as an algorithm's own business, which pins do not reach.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.depth;
        self.depth += 1;
        let result = work(self);
        self.depth = depth;
        result
    }
}

/// Whether writing the output could change an element that is still to be read.
fn overwrites_input(call: &Call<'_>) -> bool {
    let elementwise = call.operation.kind().is_elementwise();
    let harmless = |operand: &Operand| {
        elementwise
            && *operand.footprint() == operand.layout
            && operand.layout == call.output.layout
            && operand.dtype.size() == call.output.dtype.size()
    };
    call.operands()
        .iter()
        .chain(&call.options().mean)
        .any(|operand| operand.may_overlap(&call.output) && !harmless(operand))
}
