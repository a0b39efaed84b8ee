//! Captures that give their arrays no memory at first. Whoever began one looks at all its work, replaces the commands, and
//! settles only the buffers that are still wanted.

use crate::device::memory::block::{Backing, Heap};
use crate::device::{Buffer, Command, Device, Scopes};
use crate::error::Result;
use ash::vk;

/// No array is this large, and sizes up to it can be rounded up.
const MAX_DEFERRED_BYTES: u128 = 1 << 62;

/// What a deferring capture has gathered.
#[derive(Default)]
pub(crate) struct Gathered {
    pub(crate) commands: Vec<Command>,
    /// For each command, the scopes that were entered inside the capture.
    pub(crate) scopes: Vec<Scopes>,
    pub(crate) deferred: Vec<Buffer>,
}

impl Device {
    /// Has this thread's capture defer the memory of its arrays from now on, or stop doing so.
    pub(crate) fn set_deferring(&self, defers: bool) {
        self.captures.with_own(|open| open.deferred = defers.then(Vec::new));
    }

    /// A buffer of any size with no memory yet, if this thread's capture defers.
    pub(crate) fn defer(&self, bytes: u128) -> Option<Buffer> {
        self.captures.with_own(|open| {
            let (all, bytes) = (open.deferred.as_mut()?, bytes.min(MAX_DEFERRED_BYTES) as u64);
            let size = self.pool.block_size(bytes).max(bytes);
            let stand_in = self.pool.memory.block(
                vk::Buffer::null(),
                size,
                Heap::Device,
                Backing::Wrapped(None),
            );
            let buffer = Buffer::deferred(stand_in);
            buffer.add_pending_write();
            all.push(buffer.clone());
            Some(buffer)
        })?
    }

    /// Gives `buffer` its memory, if it has none yet.
    pub(crate) fn settle(&self, buffer: &Buffer) -> Result<()> {
        if buffer.is_unsettled() {
            buffer.settle(self.allocate_in(Heap::Device, buffer.end().into(), true)?);
        }
        Ok(())
    }

    /// How many commands this thread's capture has, and the scopes that a further one would be in.
    pub(crate) fn place_in_capture(&self) -> (usize, Scopes) {
        self.captures.with_own(|open| (open.commands.len(), open.own_scopes())).unwrap_or_default()
    }

    /// Takes what this thread's capture has gathered so far.
    pub(crate) fn take_gathered(&self) -> Gathered {
        let take = |open: &mut super::capture::Open| Gathered {
            commands: std::mem::take(&mut open.commands),
            scopes: std::mem::take(&mut open.scopes),
            deferred: open.deferred.as_mut().map(std::mem::take).unwrap_or_default(),
        };
        self.captures.with_own(take).unwrap_or_default()
    }

    /// Gives `gathered` to this thread's capture, which has no commands. Its buffers have been settled, and its writes counted.
    pub(crate) fn put_gathered(&self, gathered: Gathered) {
        self.captures.with_own(|open| {
            (open.commands, open.scopes) = (gathered.commands, gathered.scopes);
            gathered.deferred.into_iter().for_each(|buffer| open.buffers.add(buffer));
        });
    }
}
