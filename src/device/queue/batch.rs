//! A batch: the commands of one `vkQueueSubmit`.

use super::prerecorded::Prerecorded;
use crate::device::commands::list::CommandList;
use ash::vk;
use std::sync::Arc;

/// A batch is submitted when it has this many commands.
const MAX_COMMANDS: usize = 64;
/// A batch is also submitted when it has this much estimated work. That keeps a submission far
/// below the two seconds after which Windows resets a device.
pub(super) const MAX_WORK: u64 = 1 << 29;

/// A timeline semaphore, and a value of it to wait for or to signal.
pub(super) type Signal = (vk::Semaphore, u64);

pub(super) struct Batch {
    /// The batch's place in the order of submission, from 1 on.
    pub(in crate::device) number: u64,
    /// A replayed capture's command buffer, which runs before `list`.
    pub(super) opening: Option<Arc<Prerecorded>>,
    pub(in crate::device) list: CommandList,
    /// What the batch waits for before it starts.
    pub(in crate::device) wait: Option<Signal>,
}

impl Batch {
    pub(super) fn is_full(&self) -> bool {
        let lists = || self.opening.iter().map(|opening| &opening.list).chain([&self.list]);
        lists().map(|list| list.entries.len()).sum::<usize>() >= MAX_COMMANDS
            || lists().map(|list| list.work).sum::<u64>() >= MAX_WORK
    }
}
