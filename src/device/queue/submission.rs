//! The device's methods for queuing, submitting and waiting. They divert or refuse what happens
//! inside a capture, and leave the rest to the stream.

use crate::device::{Command, Device, HostSemaphore, Scopes, missing};
use crate::error::{Error, Result};
use ash::vk::{self, Handle};

impl Device {
    /// Queues `commands` in order, after all that was queued before. If this thread is capturing,
    /// they go to its capture instead.
    pub(crate) fn enqueue(&self, commands: &[Command]) -> Result<()> {
        self.enqueue_in(commands, &[])
    }

    /// [`Self::enqueue`] for commands that are each in some further `scopes`.
    pub(crate) fn enqueue_in(&self, commands: &[Command], scopes: &[Scopes]) -> Result<()> {
        self.check_alive()?;
        if self.captures.intercept(commands, scopes) {
            return Ok(());
        }
        let mut bindings = commands.iter().flat_map(Command::bindings);
        if bindings.any(|binding| binding.buffer.pending_writes() > 0) {
            return Err(Error::OnlyRecorded);
        }
        self.stream.enqueue(commands, &[], &self.handles.watch(scopes))
    }

    /// Submits all queued work, and returns the number of its last batch.
    pub(crate) fn flush(&self) -> Result<u64> {
        self.refuse_in_capture("a submission")?;
        self.stream.flush(None)
    }

    /// Whether the batches up to `number` have finished.
    pub(crate) fn poll(&self, number: u64) -> Result<bool> {
        self.stream.poll(number)
    }

    /// Submits the batches up to `number`, and waits for them.
    pub(crate) fn wait(&self, number: u64) -> Result<()> {
        self.refuse_in_capture("a wait")?;
        self.stream.wait(number)
    }

    /// Waits for all queued work.
    pub(crate) fn sync(&self) -> Result<()> {
        self.wait(u64::MAX)
    }

    pub(crate) fn wait_semaphore(&self, semaphore: HostSemaphore, value: u64) -> Result<()> {
        self.stream.wait_semaphore((self.timeline(semaphore)?, value))
    }

    pub(crate) fn signal_semaphore(&self, semaphore: HostSemaphore, value: u64) -> Result<()> {
        self.stream.flush(Some((self.timeline(semaphore)?, value))).map(drop)
    }

    /// The handle of `semaphore`, if this context and this thread can use semaphores now.
    fn timeline(&self, semaphore: HostSemaphore) -> Result<vk::Semaphore> {
        self.refuse_in_capture("a semaphore")?;
        let remedy =
            "adopt a device that has it enabled, say so in its `Features`, and lend its queue";
        match (self.handles.timeline_semaphores, semaphore.0) {
            (false, _) => Err(missing("a semaphore", "timelineSemaphore", remedy)),
            (true, 0) => Err(Error::invalid("semaphore", "its handle is null")),
            (true, raw) => self.handles.check_queue().map(|()| Handle::from_raw(raw)),
        }
    }
}
