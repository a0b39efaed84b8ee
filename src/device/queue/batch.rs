//! What one submission runs.

use super::prerecorded::Prerecorded;
use crate::device::commands::list::CommandList;
use ash::vk;
use std::sync::Arc;

/// A batch is submitted when it has this many commands, or this much work. The second keeps a
/// submission far below the two seconds after which Windows resets a device.
const MAX_COMMANDS: usize = 64;
pub(super) const MAX_WORK: u64 = 1 << 29;

/// A value of a timeline semaphore.
pub(super) type Signal = (vk::Semaphore, u64);

pub(super) struct Batch {
    /// Its place in the order of submission, from 1 on.
    pub(in crate::device) number: u64,
    /// It runs before the list.
    pub(super) opening: Option<Arc<Prerecorded>>,
    pub(in crate::device) list: CommandList,
    /// A timeline semaphore to wait for first, and its value.
    pub(in crate::device) wait: Option<Signal>,
}

impl Batch {
    pub(super) fn is_full(&self) -> bool {
        let lists = || self.opening.iter().map(|opening| &opening.list).chain([&self.list]);
        lists().map(|list| list.entries().len()).sum::<usize>() >= MAX_COMMANDS
            || lists().map(CommandList::work).sum::<u64>() >= MAX_WORK
    }
}
