//! Commands in order, with their barriers. Adding to one cannot fail, and one can be recorded again.

use super::{command::Held, hazards::Hazards};
use crate::device::{Command, Tally, host::Owner};

#[derive(Default)]
pub(in crate::device) struct CommandList {
    /// Each with whether a barrier precedes it.
    entries: Vec<(bool, Held)>,
    hazards: Hazards,
    work: u64,
}

impl CommandList {
    pub(in crate::device) fn push(&mut self, command: &Command, tally: &Tally) {
        let accesses = command.bindings().iter().map(|b| (b.buffer.handle(), b.written));
        let barrier = self.hazards.admit(accesses);
        tally.barriers.add(barrier.into());
        tally.dispatches.add(matches!(command, Command::Dispatch(_)).into());
        self.entries.push((barrier, command.hold()));
        self.work += command.work();
    }

    pub(in crate::device) fn entries(&self) -> &[(bool, Held)] {
        &self.entries
    }

    /// Those of the wrapped buffers and images, once for each use.
    pub(in crate::device) fn owners(&self) -> impl Iterator<Item = &Owner> {
        let bindings = self.entries.iter().flat_map(|(_, command)| command.bindings());
        bindings.filter_map(|binding| binding.buffer.owner())
    }

    pub(in crate::device) fn work(&self) -> u64 {
        self.work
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
