//! Runs the chosen algorithm's hooks, and keeps what pooled memory held before from showing through.

use super::Encoder;
use crate::device::{Buffer, Command};
use crate::error::{Error, Result};
use crate::launch::Operand;
use crate::registry::{Algorithm, Call, Preparation};

/// A new output that no kernel has been given whole.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Unfilled {
    buffer: usize,
    elements: usize,
}

impl Unfilled {
    fn of(output: &Operand) -> Self {
        Self { buffer: output.buffer().map_or(0, Buffer::id), elements: output.layout.len() }
    }
}

impl Encoder<'_> {
    pub(super) fn perform(&mut self, algorithm: &dyn Algorithm, call: &mut Call<'_>) -> Result<()> {
        let is_new = !call.has_output();
        algorithm.prepare(&mut Preparation { call, device: self.launcher.device() })?;
        if !call.has_output() {
            let cause = "its preparation gave the call no output".to_owned();
            return Err(Error::AlgorithmFailed { name: algorithm.name().to_owned(), cause });
        }
        for scratch in call.scratch() {
            self.commands.push(scratch.clearing()?);
        }
        if call.output.layout.is_empty() {
            return Ok(());
        }
        let record = |encoder: &mut Self| algorithm.record(call, encoder);
        if is_new { self.filling(&call.output, record) } else { record(self) }
    }

    /// Runs `work`, and has the new `output` zeroed first unless that writes all of it and reads none.
    pub(crate) fn filling<T>(
        &mut self,
        output: &Operand,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (first, whole) = (self.commands.len(), Unfilled::of(output));
        self.unfilled.push(whole);
        let outcome = work(self);
        let (unfilled, first) = (self.unfilled.contains(&whole), first.min(self.commands.len()));
        self.note_filled(output);
        let bindings = self.commands[first..].iter().flat_map(Command::bindings);
        let only_written = bindings
            .filter(|b| b.buffer.id() == whole.buffer)
            .map(|b| b.written)
            .reduce(|a, b| a && b);
        if outcome.is_ok() && !output.layout.is_empty() && (unfilled || only_written != Some(true))
        {
            self.commands.insert(first, output.clearing()?);
        }
        outcome
    }

    /// A skeleton writes all of `output`.
    pub(super) fn note_filled(&mut self, output: &Operand) {
        let filled = Unfilled::of(output);
        self.unfilled.retain(|unfilled| *unfilled != filled);
    }

    /// The commands from `first` on are those of a whole kernel, whose author has promised to leave
    /// no gaps in what it writes.
    pub(super) fn note_written(&mut self, first: usize) {
        for binding in self.commands[first..]
            .iter()
            .flat_map(Command::bindings)
            .filter(|binding| binding.written)
        {
            self.unfilled.retain(|unfilled| unfilled.buffer != binding.buffer.id());
        }
    }
}
