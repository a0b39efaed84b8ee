//! A list of commands with their barriers. Adding to a list cannot fail, and a list can be recorded
//! again if a submission fails.

use super::{command::Held, hazards::Hazards};
use crate::device::{Command, Groups, Tally, host::Owner, profiling::Note};

#[derive(Default)]
pub(in crate::device) struct CommandList {
    pub(in crate::device) entries: Vec<Entry>,
    hazards: Hazards,
    /// The sum of [`Command::work`] over the commands.
    pub(in crate::device) work: u64,
}

pub(in crate::device) struct Entry {
    /// Whether the command depends on an earlier one that no barrier separates it from yet.
    pub(super) needs_barrier: bool,
    pub(super) command: Held,
    pub(super) note: Note,
}

impl CommandList {
    /// Appends `command`, after a barrier if it depends on an earlier one, and counts both in
    /// `tally`.
    pub(in crate::device) fn push(&mut self, command: &Command, note: Note, tally: &Tally) {
        let accesses = command.bindings().iter().map(|b| (b.buffer.handle(), b.written));
        let needs_barrier = self.hazards.admit(accesses);
        tally.barriers.add(needs_barrier.into());
        tally
            .dispatches
            .add(command.as_dispatch().is_some_and(|own| own.groups != Groups::NONE).into());
        self.entries.push(Entry {
            needs_barrier,
            command: command.rebound(|buffer| buffer.block().clone()),
            note,
        });
        self.work += command.work();
    }

    /// The host's owner of each wrapped buffer and image that the commands use, once for each use.
    pub(in crate::device) fn owners(&self) -> impl Iterator<Item = &Owner> {
        let bindings = self.entries.iter().flat_map(|entry| entry.command.bindings());
        bindings.filter_map(|binding| binding.buffer.owner())
    }

    pub(in crate::device) fn clear(&mut self) {
        self.entries.clear();
        self.hazards.clear();
        self.work = 0;
    }

    #[cfg(test)]
    pub(in crate::device) fn forget_hazards(&mut self) {
        self.hazards.clear();
    }
}
