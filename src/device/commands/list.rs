//! A list of commands with their barriers. Adding to a list cannot fail, and a list can be recorded
//! again if a submission fails.

use super::{command::Held, hazards::Hazards};
use crate::device::{Command, Tally, host::Owner};

#[derive(Default)]
pub(in crate::device) struct CommandList {
    /// The commands in order, each with whether a barrier must precede it.
    pub(in crate::device) entries: Vec<(bool, Held)>,
    hazards: Hazards,
    /// The sum of [`Command::work`] over the commands.
    pub(in crate::device) work: u64,
}

impl CommandList {
    /// Appends `command`, after a barrier if it depends on an earlier one, and counts both in
    /// `tally`.
    pub(in crate::device) fn push(&mut self, command: &Command, tally: &Tally) {
        let accesses = command.bindings().iter().map(|b| (b.buffer.handle(), b.written));
        let barrier = self.hazards.admit(accesses);
        tally.barriers.add(barrier.into());
        tally.dispatches.add(matches!(command, Command::Dispatch(_)).into());
        self.entries.push((barrier, command.rebound(|buffer| buffer.block().clone())));
        self.work += command.work();
    }

    /// The host's owner of each wrapped buffer and image that the commands use, once for each use.
    pub(in crate::device) fn owners(&self) -> impl Iterator<Item = &Owner> {
        let bindings = self.entries.iter().flat_map(|(_, command)| command.bindings());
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
