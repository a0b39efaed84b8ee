//! Runs the chosen algorithm's hooks. A buffer from the pool still has its last user's data, so this also
//! zeroes each new output that is not written whole, and each output or temporary that is read too early.

use super::Encoder;
use crate::device::{Binding, Buffer, Command};
use crate::error::{Error, Result};
use crate::launch::{Commands, Launcher, Operand};
use crate::registry::{Algorithm, Call, Preparation};

/// A new output or a temporary that no kernel has yet been given to write whole.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Unfilled {
    buffer: usize,
    elements: usize,
}

impl Unfilled {
    pub(super) fn of(output: &Operand) -> Self {
        Self { buffer: output.buffer().map_or(0, Buffer::id), elements: output.layout.len() }
    }
}

impl Encoder<'_> {
    /// Has `algorithm` prepare `call`, zeroes the scratch that it asked for, and has it record unless all
    /// outputs are empty.
    pub(crate) fn perform(&mut self, algorithm: &dyn Algorithm, call: &mut Call<'_>) -> Result<()> {
        let is_new = !call.has_output();
        let mut preparation =
            Preparation { call, launcher: self.launcher, temporaries: Vec::new() };
        algorithm.prepare(&mut preparation)?;
        let temporaries = preparation.temporaries;
        if !call.has_output() {
            let cause = "its preparation gave the call no output".to_owned();
            return Err(Error::AlgorithmFailed { name: algorithm.name().to_owned(), cause });
        }
        for (position, scratch) in call.scratch().iter().enumerate() {
            if temporaries.contains(&position) {
                self.note_temporary(scratch);
            } else {
                self.commands.push(scratch.clearing()?);
                self.untyped.extend(scratch.buffer().map(Buffer::id));
            }
        }
        if call.outputs().iter().all(|output| output.layout.is_empty()) {
            return Ok(());
        }
        let new = if is_new { call.outputs() } else { &[] };
        self.filling(new, |encoder| algorithm.record(call, encoder))
    }

    /// Runs `work`, and has each of the new `outputs` zeroed first unless that writes all of it
    /// before it reads any.
    pub(crate) fn filling<T>(
        &mut self,
        outputs: &[Operand],
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let first = self.commands.len();
        self.unfilled.extend(outputs.iter().map(Unfilled::of));
        let outcome = work(self);
        let first = first.min(self.commands.len());
        for output in outputs {
            let all = Unfilled::of(output);
            let has_gaps = self.unfilled.contains(&all) | self.was_read_early(output);
            self.note_filled(output);
            let mut bindings = self.commands[first..].iter().flat_map(Command::bindings);
            let is_used = bindings.any(|binding| binding.buffer.id() == all.buffer);
            if outcome.is_ok() && !output.layout.is_empty() && (has_gaps || !is_used) {
                self.commands.insert(first, output.clearing()?);
            }
        }
        outcome
    }

    /// Looks for unfilled buffers among what the commands from `first` on read.
    pub(crate) fn note_reads(&mut self, first: usize) {
        self.note_bindings(first, |binding| !binding.written);
    }

    /// As [`Self::note_reads`], for commands that may also read what they write.
    pub(crate) fn note_uses(&mut self, first: usize) {
        self.note_bindings(first, |_| true);
    }

    fn note_bindings(&mut self, first: usize, may_read: impl Fn(&Binding) -> bool) {
        for &Unfilled { buffer, .. } in &self.unfilled {
            let mut bindings = self.commands[first..].iter().flat_map(Command::bindings);
            let reads_it = |binding: &Binding| may_read(binding) && binding.buffer.id() == buffer;
            if !self.read_early.contains(&buffer) && bindings.any(reads_it) {
                self.read_early.push(buffer);
            }
        }
    }

    /// Whether something read `operand` before all of it was written. This answers only once, since the buffer may then go back to the pool.
    fn was_read_early(&mut self, operand: &Operand) -> bool {
        let own = Unfilled::of(operand).buffer;
        let found = self.read_early.iter().position(|&buffer| buffer == own);
        found.map(|at| self.read_early.swap_remove(at)).is_some()
    }

    /// Records the commands of a skeleton, which writes all of `outputs` and reads nothing that it writes.
    pub(crate) fn skeleton(
        &mut self,
        outputs: &[&Operand],
        record: impl FnOnce(&Launcher, &mut Commands) -> Result<()>,
    ) -> Result<()> {
        let first = self.commands.len();
        record(self.launcher, &mut self.commands)?;
        self.note_reads(first);
        for output in outputs {
            self.note_filled(output);
        }
        Ok(())
    }

    /// Has `operand` zeroed first if it is read before all of it is written.
    pub(super) fn note_temporary(&mut self, operand: &Operand) {
        self.unfilled.push(Unfilled::of(operand));
        self.temporaries.push(operand.clone());
    }

    /// Notes that all of `output` has been written.
    #[inline(never)]
    pub(crate) fn note_filled(&mut self, output: &Operand) {
        self.finished += output.whole_epilogue().map_or(0, |_| output.layout.len());
        let filled = Unfilled::of(output);
        self.unfilled.retain(|unfilled| *unfilled != filled);
    }

    /// Notes the buffers that the commands from `first` on write as filled. They are the commands of a
    /// standalone kernel, whose author has promised to leave no gaps in what it writes.
    pub(crate) fn note_written(&mut self, first: usize) {
        self.note_reads(first);
        let bindings = self.commands[first..].iter().flat_map(Command::bindings);
        for binding in bindings.filter(|binding| binding.written) {
            self.unfilled.retain(|unfilled| unfilled.buffer != binding.buffer.id());
        }
    }

    /// Puts the zeroing that temporaries need before all commands. No command can be using their
    /// memory for anything else, since commands keep their buffers out of the pool.
    pub(crate) fn zero_temporaries(&mut self) -> Result<()> {
        for operand in std::mem::take(&mut self.temporaries) {
            self.note_filled(&operand);
            if self.was_read_early(&operand) {
                self.commands.insert(0, operand.clearing()?);
            }
        }
        Ok(())
    }
}
