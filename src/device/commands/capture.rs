//! Captures: commands that a thread sets aside instead of queuing them, to run later and more than
//! once.
//!
//! While [`Device::capture`] runs, every command that its thread would queue is kept in a list. The
//! list can then be replayed on our queue, or recorded into a host's command buffer. Other threads
//! go on queuing as usual.

use super::reuse::OwnBuffers;
use crate::device::memory::mailbox::Delivery;
use crate::device::profiling::Watch;
use crate::device::queue::prerecorded::Prerecorded;
use crate::device::{Activity, Buffer, Command, Device, Mailbox, Scopes, lock};
use crate::error::{Error, Result};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};

/// The captures that are under way, by thread.
#[derive(Default)]
pub(in crate::device) struct Captures {
    open: Mutex<Vec<(ThreadId, Open)>>,
    /// The length of `open`. Calls read it first, so that they take no lock while nobody is
    /// capturing.
    count: AtomicUsize,
    /// How many captures have been started, which gives the next [`CaptureId`].
    begun: AtomicU64,
}

/// Identifies a capture among all those that its device has had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CaptureId(u64);

/// What the commands of a capture are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The commands will be kept, and may be replayed or recorded at any time.
    Running,
    /// The commands will be recorded at once, and then dropped.
    Recording,
    /// The commands will be dropped. The calls are made only to learn which pipelines they need, and to leave their memory in the pool.
    WarmingUp,
    /// As [`Self::WarmingUp`], for one of many sizes that are tried. Its memory will not be kept for long.
    TryingSize,
}

impl Purpose {
    pub(crate) fn is_to_run(self) -> bool {
        matches!(self, Self::Running | Self::Recording)
    }
}

/// A capture that is under way.
pub(super) struct Open {
    id: CaptureId,
    pub(super) purpose: Purpose,
    /// Whether the capture is of the body of a condition or a loop.
    pub(super) is_body: bool,
    /// The scopes that the thread was inside when the capture began.
    around: Scopes,
    pub(super) commands: Vec<Command>,
    pub(super) scopes: Vec<Scopes>,
    reads: Vec<Arc<Mailbox>>,
    pub(super) buffers: OwnBuffers,
    /// While the capture defers its allocations: the buffers that it has made without memory.
    pub(super) deferred: Option<Vec<Buffer>>,
}

impl Open {
    /// The scopes that this thread has entered inside the capture.
    pub(super) fn own_scopes(&self) -> Scopes {
        let all = Scopes::current();
        Scopes::default().followed_by(&all.names()[all.shared_with(&self.around)..])
    }
}

/// The result of a capture, ready to be replayed or recorded.
#[derive(Default)]
pub(crate) struct Captured {
    pub(crate) commands: Vec<Command>,
    /// For each command, the scopes that it is in, of those that were entered inside the capture.
    pub(super) scopes: Vec<Scopes>,
    /// The reads back to the CPU, whose copies run after the commands.
    pub(super) reads: Vec<Arc<Mailbox>>,
    /// The buffers that were allocated during the capture. They have no contents until the commands
    /// first run, so until then each counts a pending write, and other calls refuse to use it.
    pub(super) unwritten: Mutex<Vec<Buffer>>,
    was_replayed: AtomicBool,
    /// A command buffer with the commands, or `None` if they are better queued one by one. A single replay
    /// would not repay recording it, so the second replay sets this.
    prerecorded: OnceLock<Option<Arc<Prerecorded>>>,
}

impl Captures {
    /// Applies `change` to this thread's capture, if it has one.
    pub(super) fn with_own<T>(&self, change: impl FnOnce(&mut Open) -> T) -> Option<T> {
        if self.count.load(Ordering::Relaxed) == 0 {
            return None;
        }
        let own = thread::current().id();
        lock(&self.open).iter_mut().find(|(id, _)| *id == own).map(|(_, capture)| change(capture))
    }

    /// Whether this thread is capturing.
    pub(in crate::device) fn is_active(&self) -> bool {
        self.with_own(|_| ()).is_some()
    }

    /// Whether this thread has a capture whose commands are looked at later, when a profiler may be running.
    pub(in crate::device) fn outlives_its_call(&self) -> bool {
        self.with_own(|open| open.purpose != Purpose::Recording) == Some(true)
    }

    /// If this thread is capturing, adds `commands` to its capture and returns true. The first ones are in these further `scopes`.
    pub(in crate::device) fn intercept(&self, commands: &[Command], scopes: &[Scopes]) -> bool {
        let keep = |capture: &mut Open| {
            if capture.purpose.is_to_run() {
                commands.iter().for_each(Command::count_writes);
            }
            for binding in commands.iter().flat_map(Command::bindings) {
                capture.buffers.count_clone(&binding.buffer);
            }
            capture.commands.extend_from_slice(commands);
            let own = capture.own_scopes();
            capture.scopes.extend(scopes.iter().map(|inner| own.followed_by(inner.names())));
            capture.scopes.resize(capture.commands.len(), own);
        };
        self.with_own(keep).is_some()
    }

    /// Adds `read` to this thread's capture. Fails if it has none.
    pub(in crate::device) fn add_read(&self, read: Arc<Mailbox>) -> Result<()> {
        let cause = "it belongs inside `capture` or `record`; outside them, use `read_back`";
        let added = self.with_own(|capture| capture.reads.push(read));
        added.ok_or_else(|| Error::invalid("read_recorded", cause))
    }

    /// If this thread is capturing, notes that `buffer` has no contents until the capture has run,
    /// and that the capture may reuse it.
    pub(in crate::device) fn note_allocation(&self, buffer: &Buffer) {
        self.with_own(|capture| {
            buffer.add_pending_write();
            capture.buffers.add(buffer.clone());
        });
    }

    /// A buffer of `size` bytes that this thread's capture allocated, and that no array uses any
    /// more.
    pub(in crate::device) fn reuse(&self, size: u64) -> Option<Buffer> {
        self.with_own(|capture| capture.buffers.take(size))?
    }

    /// Runs `work` as if this thread had no capture.
    pub(in crate::device) fn set_aside<T>(&self, work: impl FnOnce() -> T) -> T {
        let own = thread::current().id();
        let aside = Vec::from_iter(lock(&self.open).extract_if(.., |(id, _)| *id == own));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        lock(&self.open).extend(aside);
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Ends this thread's capture, if it has one, and returns what it has kept.
    fn end(&self) -> Option<Captured> {
        let (own, mut open) = (thread::current().id(), lock(&self.open));
        let position = open.iter().position(|(id, _)| *id == own)?;
        self.count.fetch_sub(1, Ordering::Relaxed);
        let Open { commands, scopes, reads, buffers, .. } = open.swap_remove(position).1;
        let unwritten = Mutex::new(buffers.into_buffers());
        Some(Captured { commands, scopes, reads, unwritten, ..Captured::default() })
    }
}

impl Captured {
    /// Notes that the commands have been queued, so that other calls may use their results.
    pub(super) fn has_run(&self) {
        lock(&self.unwritten).drain(..).for_each(|buffer| buffer.end_pending_write());
    }

    /// Whether the commands use a buffer that some other capture or recording is to write, and that
    /// has not run yet.
    fn lacks_inputs(&self) -> bool {
        let mut own: Vec<_> = lock(&self.unwritten).iter().map(Buffer::id).collect();
        own.sort_unstable();
        let mut bindings = self.commands.iter().flat_map(Command::bindings);
        let own_writes = |buffer: &Buffer| u32::from(own.binary_search(&buffer.id()).is_ok());
        bindings.any(|binding| binding.buffer.pending_writes() > own_writes(&binding.buffer))
    }
}

impl Device {
    /// Runs `work`, whose commands are queued at once even if this thread is capturing.
    pub(crate) fn outside_capture<T>(&self, work: impl FnOnce() -> T) -> T {
        self.captures.set_aside(work)
    }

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
        let id = CaptureId(self.captures.begun.fetch_add(1, Ordering::Relaxed));
        let (commands, scopes, reads, buffers, deferred) = Default::default();
        let open = Open {
            id,
            purpose,
            is_body: false,
            around: Scopes::current(),
            commands,
            scopes,
            reads,
            buffers,
            deferred,
        };
        lock(&self.captures.open).push((thread::current().id(), open));
        self.captures.count.fetch_add(1, Ordering::Relaxed);
        let ending = Ending(&self.captures);
        let (result, captured) = (work()?, ending.0.end().unwrap_or_default());
        // An array of another capture has no memory while that is under way, or if that has failed.
        let mut bindings = captured.commands.iter().flat_map(Command::bindings);
        bindings.try_for_each(|binding| self.settle(&binding.buffer))?;
        if self.capabilities().quirks.pages_in_lazily
            && matches!(purpose, Purpose::Running | Purpose::WarmingUp)
        {
            for buffer in lock(&captured.unwritten).iter().filter(|own| own.is_private_to_device())
            {
                // SAFETY: a capture takes idle memory, and nothing can use that until the capture has been returned and run.
                unsafe { buffer.block().touch_pages()? };
            }
        }
        Ok((result, captured))
    }

    /// The id of this thread's capture, if it has one whose commands are meant to run.
    pub(crate) fn running_capture(&self) -> Option<CaptureId> {
        self.captures.with_own(|open| open.purpose.is_to_run().then_some(open.id))?
    }

    /// Whether this thread's calls are only made to learn which pipelines they need.
    pub(crate) fn is_warming_up(&self) -> bool {
        self.captures.with_own(|open| open.purpose.is_to_run()) == Some(false)
    }

    /// Queues the commands of `captured`, and then its reads.
    pub(crate) fn replay(&self, captured: &Captured) -> Result<()> {
        self.refuse_in_capture("a replay")?;
        let _span = self.profiling().span(Activity::Work, "replay");
        if captured.lacks_inputs() {
            return Err(Error::OnlyRecorded);
        }
        let deliveries = self.deliveries(&captured.reads)?;
        let reads: Vec<_> = deliveries.iter().map(Delivery::command).collect();
        let watch = self.handles.watch(&captured.scopes);
        match self.prerecorded(captured, &watch)?.filter(|_| watch.is_ordinary()) {
            Some(ready) => self.stream.enqueue_prerecorded(&captured.commands, ready, &reads)?,
            None => self.stream.enqueue(&captured.commands, &reads, &watch)?,
        }
        deliveries.into_iter().for_each(Delivery::post);
        captured.has_run();
        Ok(())
    }

    /// Counts a replay of `captured`, and gives the command buffer to run it with, if it is to have one.
    fn prerecorded<'a>(
        &self,
        captured: &'a Captured,
        watch: &Watch<'_>,
    ) -> Result<Option<&'a Arc<Prerecorded>>> {
        let was_replayed = captured.was_replayed.swap(true, Ordering::Relaxed);
        if was_replayed && captured.prerecorded.get().is_none() {
            let ready = match Prerecorded::new(self, &captured.commands, &watch.for_any_replay()) {
                // Queued batch by batch, the commands need less memory at a time.
                Err(Error::OutOfMemory { .. }) => None,
                outcome => outcome?.map(Arc::new),
            };
            captured.prerecorded.get_or_init(|| ready);
        }
        Ok(captured.prerecorded.get().and_then(Option::as_ref))
    }

    /// Fails if this thread is capturing. `what` names the action that a capture cannot hold.
    pub(crate) fn refuse_in_capture(&self, what: &str) -> Result<()> {
        let cause =
            "it cannot happen inside `capture`, `record`, `warm_up`, `when` or `repeat_while`";
        if self.captures.is_active() { Err(Error::invalid(what, cause)) } else { Ok(()) }
    }
}
