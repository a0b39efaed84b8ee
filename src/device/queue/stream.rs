//! The stream: the one order of all the work that the library submits, which every thread adds to.
//!
//! A call is queued entirely or not at all. Once it is queued it will run, unless the device is
//! lost. If submitting it fails, it stays queued: the next caller tries again, and gets the error
//! if that fails too.

use super::{batch::Signal, batches::Batches, prerecorded::Prerecorded};
use crate::device::profiling::{Note, Watch};
use crate::device::{Activity, Buffer, Command, DeviceKind, Pool, lock};
use crate::error::{Error, Result};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLockWriteGuard};

pub(in crate::device) struct Stream {
    pool: Arc<Pool>,
    /// `None` if the host has given neither a queue nor a submitter.
    batches: Option<Mutex<Batches>>,
    /// The number of the last batch submitted. This copy can be read without locking `batches`.
    /// That lock is held while a submission waits for the host's queue, so taking it could block
    /// for long.
    submitted: AtomicU64,
    /// Whether a submission or a wait has failed, and is still to be tried again by
    /// [`Self::catch_up`].
    behind: AtomicBool,
    /// Whether the device has been lost, which is final.
    lost: AtomicBool,
}

impl Stream {
    pub(in crate::device) fn new(pool: &Arc<Pool>) -> Result<Self> {
        let has_queue = pool.handles.check_queue().is_ok();
        let batches = has_queue.then(|| Batches::new(pool.clone())).transpose()?.map(Mutex::new);
        let (submitted, behind, lost) = Default::default();
        Ok(Self { pool: pool.clone(), batches, submitted, behind, lost })
    }

    /// Fails if the device has been lost.
    pub(in crate::device) fn check_alive(&self) -> Result<()> {
        if self.lost.load(Ordering::Acquire) { Err(Error::DeviceLost) } else { Ok(()) }
    }

    /// Remembers the loss of the device, if that is what `outcome` reports.
    pub(in crate::device) fn noting_loss<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Err(Error::DeviceLost) = outcome {
            self.lost.store(true, Ordering::Release);
        }
        outcome
    }

    /// Queues `commands` and then `reads`, the copies of a replay's results to staging memory. Someone is
    /// waiting for those, so if there are any, everything is submitted at once.
    pub(in crate::device) fn enqueue(
        &self,
        commands: &[Command],
        reads: &[Command],
        watch: &Watch<'_>,
    ) -> Result<()> {
        self.catch_up()?;
        let is_urgent = self.host_needs_submission(commands)? || !reads.is_empty();
        for (position, command) in commands.iter().chain(reads).enumerate() {
            self.pool.handles.check_queue()?;
            let written = distinct(command.written());
            let no_host_reads = keep_readers_out(&written);
            let full = self.with_batches(|batches| {
                let batch = batches.open();
                batch.list.push(command, watch.note(position, command), &self.pool.handles.tally);
                command.count_writes();
                for buffer in &written {
                    buffer.block().set_written_by(batch.number);
                }
                Ok(batch.is_full().then_some(batch.number))
            })?;
            drop(no_host_reads);
            if let Some(number) = full {
                self.defer(self.submit_at_pace(number))?;
            }
        }
        if is_urgent {
            self.defer(self.submit_at_pace(u64::MAX))?;
        }
        Ok(())
    }

    /// Queues the command buffer `prerecorded`, which holds `commands`, and then `reads`. The
    /// commands are needed only to note what they write.
    pub(in crate::device) fn enqueue_prerecorded(
        &self,
        commands: &[Command],
        prerecorded: &Arc<Prerecorded>,
        reads: &[Command],
    ) -> Result<()> {
        self.catch_up()?;
        let written = distinct(commands.iter().chain(reads).flat_map(Command::written));
        let no_host_reads = keep_readers_out(&written);
        let last_due = self.with_batches(|batches| {
            let (batch, tally) = (batches.begin(), &self.pool.handles.tally);
            batch.opening = Some(prerecorded.clone());
            tally.dispatches.add(prerecorded.counts.dispatches);
            tally.barriers.add(prerecorded.counts.barriers);
            reads.iter().for_each(|read| batch.list.push(read, Note::default(), tally));
            commands.iter().chain(reads).for_each(Command::count_writes);
            written.iter().for_each(|buffer| buffer.block().set_written_by(batch.number));
            Ok(batch.number - u64::from(!batch.is_full() && reads.is_empty()))
        })?;
        drop(no_host_reads);
        self.defer(self.submit_at_pace(last_due))
    }

    /// Whether we submit command buffers of our own, and not through a host's submitter.
    pub(super) fn has_own_queue(&self) -> bool {
        self.pool.handles.hooks.queue.is_some()
    }

    /// Whether `commands` must be submitted at once to keep their place among the host's own work:
    /// that is, the host submits for us and can see one of their buffers. Fails if it has withdrawn
    /// one.
    fn host_needs_submission(&self, commands: &[Command]) -> Result<bool> {
        let hooks = &self.pool.handles.hooks;
        let buffers = || commands.iter().flat_map(Command::bindings).map(|binding| &binding.buffer);
        let owners = buffers().filter_map(|buffer| buffer.block().owner());
        self.noting_loss(hooks.check_owners(owners))?;
        let is_visible = |buffer: &Buffer| buffer.is_wrapped() || buffer.is_shared();
        Ok(hooks.submitter.is_some() && buffers().any(is_visible))
    }

    /// Submits all that is queued, signals `signal` after it, and returns the number of the last
    /// batch.
    pub(in crate::device) fn flush(&self, signal: Option<Signal>) -> Result<u64> {
        self.catch_up()?;
        let last = self.with_batches(|batches| {
            if signal.is_some() {
                batches.open();
            }
            batches.submit(u64::MAX, signal).map(|()| batches.begun)
        })?;
        self.defer(self.keep_pace()).map(|()| last)
    }

    /// Makes later work, but not earlier work, wait until the semaphore has reached the value in
    /// `signal`.
    pub(super) fn wait_semaphore(&self, signal: Signal) -> Result<()> {
        self.catch_up()?;
        self.with_batches(|batches| {
            batches.submit(u64::MAX, None).map(|()| batches.open().wait = Some(signal))
        })?;
        self.defer(self.keep_pace())
    }

    /// Submits the batches up to `number`. It takes no lock if they have been submitted already.
    pub(in crate::device) fn ensure_submitted(&self, number: u64) -> Result<()> {
        if number <= self.submitted.load(Ordering::Acquire) { Ok(()) } else { self.submit(number) }
    }

    /// Whether the batches up to `number` have finished. It submits them if need be.
    pub(in crate::device) fn poll(&self, number: u64) -> Result<bool> {
        self.submit(number)?;
        self.with_batches(|batches| {
            self.pool.making_room(|| batches.retire(0))?;
            Ok(batches.last_in_flight(number).is_none())
        })
    }

    /// Waits for the batches up to `number`, without holding up other threads.
    pub(in crate::device) fn wait(&self, number: u64) -> Result<()> {
        let last = self.with_batches(|batches| {
            batches.submit(number, None).map(|()| batches.last_in_flight(number))
        })?;
        let Some((awaited, completion)) = last else { return Ok(()) };
        let handles = &self.pool.handles;
        handles.tally.waits.add(1);
        let span = handles.profiling.span(Activity::Wait, "wait");
        // A CPU driver needs the core that polling would take, and a host's submitter waits in its own way.
        let polls = self.has_own_queue() && handles.capabilities().kind != DeviceKind::Cpu;
        self.noting_loss(self.pool.making_room(|| completion.wait(polls)))?;
        // Once this clone is gone, the fence can be reset instead of replaced.
        drop((completion, span));
        self.with_batches(|batches| self.pool.making_room(|| batches.retire(awaited)))
    }

    /// Makes the next command go without its barrier, to test that the validation layer notices.
    #[cfg(test)]
    pub(in crate::device) fn forget_hazards(&self) {
        self.batches.iter().for_each(|batches| lock(batches).open().list.forget_hazards());
    }

    fn submit(&self, number: u64) -> Result<()> {
        self.with_batches(|batches| batches.submit(number, None))
    }

    /// Waits if the caller is too far ahead of the device.
    fn keep_pace(&self) -> Result<()> {
        let excess = self.with_batches(|batches| Ok(batches.excess()))?;
        excess.map_or(Ok(()), |number| self.wait(number))
    }

    /// Hides a failure in `outcome` from a caller whose commands are already queued, and so will
    /// still run. [`Self::catch_up`] tries again for the next caller. Only the loss of the device
    /// is returned.
    fn defer(&self, outcome: Result<()>) -> Result<()> {
        self.behind.fetch_or(outcome.is_err(), Ordering::AcqRel);
        self.check_alive()
    }

    /// Submits the batches up to `number`, and waits if the caller is then too far ahead.
    fn submit_at_pace(&self, number: u64) -> Result<()> {
        self.submit(number)?;
        self.keep_pace()
    }

    /// Repeats the submission or the wait whose failure [`Self::defer`] has put off.
    fn catch_up(&self) -> Result<()> {
        if self.behind.load(Ordering::Acquire) {
            self.submit_at_pace(u64::MAX)?;
            self.behind.store(false, Ordering::Release);
        }
        self.check_alive()
    }

    /// Runs `work` on the locked batches. Without a queue there is nothing to submit or to wait
    /// for, and the result is `T::default()`.
    fn with_batches<T: Default>(&self, work: impl FnOnce(&mut Batches) -> Result<T>) -> Result<T> {
        let Some(mut batches) = self.batches.as_ref().map(lock) else { return Ok(T::default()) };
        self.check_alive()?;
        let outcome = self.noting_loss(work(&mut batches));
        self.submitted.store(batches.submitted(), Ordering::Release);
        outcome
    }
}

impl Drop for Stream {
    /// Submits what is still queued. A host's buffers and images outlive the context, so calls that
    /// write them must still run.
    fn drop(&mut self) {
        if self.pool.handles.is_adopted()
            && let Err(error) = self.submit(u64::MAX)
        {
            tracing::warn!(%error, "the last calls of a context cannot be submitted");
        }
    }
}

/// `buffers` without repeats and sorted by id. Every thread then locks them in the same order, and
/// none can deadlock.
fn distinct<'a>(buffers: impl Iterator<Item = &'a Buffer>) -> SmallVec<[&'a Buffer; 2]> {
    let mut buffers: SmallVec<[_; 2]> = buffers.collect();
    buffers.sort_unstable_by_key(|buffer| buffer.id());
    buffers.dedup_by_key(|buffer| buffer.id());
    buffers
}

/// Waits until the CPU is reading none of `buffers`, and holds back new reads while the guards
/// live.
fn keep_readers_out<'a>(buffers: &[&'a Buffer]) -> SmallVec<[RwLockWriteGuard<'a, ()>; 2]> {
    let lock =
        |buffer: &&'a Buffer| buffer.host_readers().write().unwrap_or_else(PoisonError::into_inner);
    buffers.iter().map(lock).collect()
}
