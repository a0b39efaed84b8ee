//! Commands that a thread sets aside instead of queuing them, to run later and more than once.

use super::reuse::OwnBuffers;
use crate::device::memory::mailbox::Delivery;
use crate::device::queue::prerecorded::Prerecorded;
use crate::device::{Buffer, Command, Device, Mailbox, lock};
use crate::error::{Error, Result};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

/// The captures that are under way, by thread.
#[derive(Default)]
pub(in crate::device) struct Captures {
    open: Mutex<Vec<(ThreadId, Open)>>,
    /// Spares ordinary calls the lock.
    count: AtomicUsize,
    begun: AtomicU64,
}

/// Tells a capture from every other of its device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CaptureId(u64);

/// Whether the commands of a capture are meant to run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Running,
    WarmingUp,
}

struct Open {
    id: CaptureId,
    purpose: Purpose,
    commands: Vec<Command>,
    reads: Vec<Arc<Mailbox>>,
    buffers: OwnBuffers,
}

#[derive(Default)]
pub(crate) struct Captured {
    pub(in crate::device) commands: Vec<Command>,
    /// They follow the commands.
    pub(super) reads: Vec<Arc<Mailbox>>,
    /// The buffers that were allocated for the commands, until these first run.
    unwritten: Mutex<Vec<Buffer>>,
    replays: Mutex<Replays>,
}

/// One replay would not repay a command buffer, so the second makes it.
#[derive(Default)]
enum Replays {
    #[default]
    None,
    One,
    More(Option<Arc<Prerecorded>>),
}

impl Captures {
    /// Applies `change` to this thread's capture, if it has one.
    fn with_own<T>(&self, change: impl FnOnce(&mut Open) -> T) -> Option<T> {
        if self.count.load(Ordering::Relaxed) == 0 {
            return None;
        }
        let own = thread::current().id();
        lock(&self.open).iter_mut().find(|(id, _)| *id == own).map(|(_, capture)| change(capture))
    }

    pub(in crate::device) fn is_active(&self) -> bool {
        self.with_own(|_| ()).is_some()
    }

    /// Takes the commands, if this thread is capturing.
    pub(in crate::device) fn intercept(&self, commands: &[Command]) -> bool {
        let keep = |capture: &mut Open| {
            if capture.purpose == Purpose::Running {
                commands.iter().for_each(Command::count_writes);
            }
            for binding in commands.iter().flat_map(Command::bindings) {
                capture.buffers.count_clone(&binding.buffer);
            }
            capture.commands.extend_from_slice(commands);
        };
        self.with_own(keep).is_some()
    }

    pub(in crate::device) fn add_read(&self, read: Arc<Mailbox>) -> Result<()> {
        let outside = || {
            Error::invalid(
                "read_recorded",
                "it belongs inside `capture` or `record`; outside them, use `read_back`",
            )
        };
        self.with_own(|capture| capture.reads.push(read)).ok_or_else(outside)
    }

    pub(in crate::device) fn note_allocation(&self, buffer: &Buffer) {
        self.with_own(|capture| {
            buffer.promise();
            capture.buffers.add(buffer.clone());
        });
    }

    /// Device memory of `size` bytes that this thread's capture has finished with.
    pub(in crate::device) fn reuse(&self, size: u64) -> Option<Buffer> {
        self.with_own(|capture| capture.buffers.take(size))?
    }

    fn end(&self) -> Option<Captured> {
        let (own, mut open) = (thread::current().id(), lock(&self.open));
        let position = open.iter().position(|(id, _)| *id == own)?;
        self.count.fetch_sub(1, Ordering::Relaxed);
        let Open { commands, reads, buffers, .. } = open.swap_remove(position).1;
        let unwritten = Mutex::new(buffers.into_buffers());
        Some(Captured { commands, reads, unwritten, replays: Mutex::default() })
    }
}

impl Captured {
    pub(crate) fn commands(&self) -> &[Command] {
        &self.commands
    }

    /// The commands have been queued, so their results can be used.
    pub(super) fn has_run(&self) {
        lock(&self.unwritten).drain(..).for_each(|buffer| buffer.settle_promise());
    }

    /// Whether the commands wait for a result that is not their own.
    fn lacks_inputs(&self) -> bool {
        let mut own: Vec<_> = lock(&self.unwritten).iter().map(Buffer::id).collect();
        own.sort_unstable();
        let mut bindings = self.commands.iter().flat_map(Command::bindings);
        bindings.any(|b| b.buffer.promises() > u32::from(own.binary_search(&b.buffer.id()).is_ok()))
    }
}

impl Device {
    /// Runs `work`, and keeps the commands that it makes on this thread.
    pub(crate) fn capture<T>(
        &self,
        purpose: Purpose,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Captured)> {
        /// Ends the capture if `work` fails or panics.
        struct Ending<'a>(&'a Captures);
        impl Drop for Ending<'_> {
            fn drop(&mut self) {
                self.0.end();
            }
        }
        self.refuse_in_capture("another capture")?;
        let open = Open {
            id: CaptureId(self.captures.begun.fetch_add(1, Ordering::Relaxed)),
            purpose,
            commands: Vec::new(),
            reads: Vec::new(),
            buffers: OwnBuffers::default(),
        };
        lock(&self.captures.open).push((thread::current().id(), open));
        self.captures.count.fetch_add(1, Ordering::Relaxed);
        let ending = Ending(&self.captures);
        Ok((work()?, ending.0.end().unwrap_or_default()))
    }

    /// This thread's capture, if it has one whose commands are meant to run.
    pub(crate) fn running_capture(&self) -> Option<CaptureId> {
        self.captures.with_own(|open| (open.purpose == Purpose::Running).then_some(open.id))?
    }

    pub(crate) fn replay(&self, captured: &Captured) -> Result<()> {
        self.refuse_in_capture("a replay")?;
        if captured.lacks_inputs() {
            return Err(Error::OnlyRecorded);
        }
        let deliveries = self.deliveries(&captured.reads)?;
        let reads: Vec<_> = deliveries.iter().map(Delivery::command).collect();
        match self.prerecorded(captured)? {
            Some(ready) => self.stream.enqueue_prerecorded((&captured.commands, &ready), &reads)?,
            None => self.stream.enqueue_with_reads(&captured.commands, &reads)?,
        }
        deliveries.into_iter().for_each(Delivery::post);
        captured.has_run();
        Ok(())
    }

    fn prerecorded(&self, captured: &Captured) -> Result<Option<Arc<Prerecorded>>> {
        let mut replays = lock(&captured.replays);
        match *replays {
            Replays::None => *replays = Replays::One,
            Replays::One => match Prerecorded::new(self, &captured.commands) {
                // Batch by batch, it needs less memory at a time.
                Err(Error::OutOfMemory { .. }) => *replays = Replays::More(None),
                ready => *replays = Replays::More(ready?.map(Arc::new)),
            },
            Replays::More(_) => {}
        }
        Ok(if let Replays::More(ready) = &*replays { ready.clone() } else { None })
    }

    pub(crate) fn refuse_in_capture(&self, what: &str) -> Result<()> {
        match self.captures.is_active() {
            true => Err(Error::invalid(
                what,
                "it cannot happen inside `capture`, `record` or `warm_up`",
            )),
            false => Ok(()),
        }
    }
}
