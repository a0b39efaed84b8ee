//! The order of all work that the library submits, as threads share it.
//!
//! A call is queued entirely or not at all. Once it is queued it will run, unless the device is lost: a
//! failure to submit it is reported to the next caller, who tries again.

use super::{batch::Signal, batches::Batches, prerecorded::Prerecorded};
use crate::device::memory::pool::Pool;
use crate::device::setup::handles::Handles;
use crate::device::{Buffer, Command, HostSubmitter, Tally, host::without_unwinding, lock};
use crate::error::{Error, Result};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLockWriteGuard};

pub(in crate::device) struct Stream {
    handles: Arc<Handles>,
    pool: Arc<Pool>,
    tally: Arc<Tally>,
    submitter: Option<Arc<dyn HostSubmitter>>,
    /// A CPU driver needs the core that polling would take.
    polls: bool,
    /// None without a queue.
    batches: Option<Mutex<Batches>>,
    /// The number of the last batch submitted. It is read without the lock, which a submission holds
    /// while it waits for the host's queue.
    submitted: AtomicU64,
    /// A submission or a wait has failed, and no caller has been told.
    behind: AtomicBool,
    lost: AtomicBool,
}

impl Stream {
    pub(in crate::device) fn new(
        handles: Arc<Handles>,
        pool: Arc<Pool>,
        tally: Arc<Tally>,
        submitter: Option<Arc<dyn HostSubmitter>>,
        polls: bool,
    ) -> Result<Self> {
        let new = |()| {
            Batches::new(handles.clone(), pool.clone(), tally.clone(), submitter.clone())
                .map(Mutex::new)
        };
        let batches = handles.check_queue().ok().map(new).transpose()?;
        let (submitted, behind, lost) = Default::default();
        Ok(Self { handles, pool, tally, submitter, polls, batches, submitted, behind, lost })
    }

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

    pub(in crate::device) fn enqueue(&self, commands: &[Command]) -> Result<()> {
        self.enqueue_with_reads(commands, &[])
    }

    /// Someone is waiting for `reads`, so if there are any, all is submitted at once.
    pub(in crate::device) fn enqueue_with_reads(
        &self,
        commands: &[Command],
        reads: &[Command],
    ) -> Result<()> {
        self.catch_up()?;
        let is_urgent = self.meets_submitter(commands)? || !reads.is_empty();
        for command in commands.iter().chain(reads) {
            self.handles.check_queue()?;
            let written = distinct(command.written());
            let no_host_reads = keep_readers_out(&written);
            let full = self.with_batches(|batches| {
                let batch = batches.open();
                batch.list.push(command, &self.tally);
                command.count_writes();
                for buffer in &written {
                    buffer.block().set_written_by(batch.number);
                }
                Ok(batch.is_full().then_some(batch.number))
            })?;
            drop(no_host_reads);
            if let Some(number) = full {
                self.defer(self.submit(number).and_then(|()| self.keep_pace()))?;
            }
        }
        if is_urgent {
            self.defer(self.submit(u64::MAX).and_then(|()| self.keep_pace()))?;
        }
        Ok(())
    }

    /// Queues `commands` as `prerecorded`, which has them, and then `reads`.
    pub(in crate::device) fn enqueue_prerecorded(
        &self,
        (commands, prerecorded): (&[Command], &Arc<Prerecorded>),
        reads: &[Command],
    ) -> Result<()> {
        self.catch_up()?;
        let written = distinct(commands.iter().chain(reads).flat_map(Command::written));
        let no_host_reads = keep_readers_out(&written);
        let last_due = self.with_batches(|batches| {
            let batch = batches.begin();
            batch.opening = Some(prerecorded.clone());
            self.tally.dispatches.add(prerecorded.counts.dispatches);
            self.tally.barriers.add(prerecorded.counts.barriers);
            reads.iter().for_each(|read| batch.list.push(read, &self.tally));
            commands.iter().chain(reads).for_each(Command::count_writes);
            written.iter().for_each(|buffer| buffer.block().set_written_by(batch.number));
            Ok(batch.number - u64::from(!batch.is_full() && reads.is_empty()))
        })?;
        drop(no_host_reads);
        self.defer(self.submit(last_due).and_then(|()| self.keep_pace()))
    }

    /// Whether it submits command buffers of its own.
    pub(super) fn has_own_queue(&self) -> bool {
        self.batches.is_some() && self.submitter.is_none()
    }

    /// Whether the host submits for us and can see a buffer of `commands`. Fails if it has withdrawn one.
    fn meets_submitter(&self, commands: &[Command]) -> Result<bool> {
        let Some(submitter) = &self.submitter else { return Ok(false) };
        let buffers = || commands.iter().flat_map(Command::bindings).map(|binding| &binding.buffer);
        for owner in buffers().filter_map(|buffer| buffer.block().owner()) {
            self.noting_loss(without_unwinding(|| submitter.check(&**owner)))?;
        }
        Ok(buffers().any(|buffer| buffer.is_wrapped() || buffer.is_shared()))
    }

    /// Submits all that is queued, and returns the number of the last batch.
    pub(in crate::device) fn flush(&self, signal: Option<Signal>) -> Result<u64> {
        self.catch_up()?;
        let last = self.with_batches(|batches| {
            if signal.is_some() {
                batches.open();
            }
            batches.submit(u64::MAX, signal).map(|()| batches.begun())
        })?;
        self.defer(self.keep_pace()).map(|()| last)
    }

    /// Holds back later work, but not earlier work, until `signal`.
    pub(super) fn wait_semaphore(&self, signal: Signal) -> Result<()> {
        self.catch_up()?;
        self.with_batches(|batches| {
            batches.submit(u64::MAX, None).map(|()| batches.open().wait = Some(signal))
        })?;
        self.defer(self.keep_pace())
    }

    /// Submits the batches up to `number`, and takes no lock if they have been.
    pub(in crate::device) fn ensure_submitted(&self, number: u64) -> Result<()> {
        if number <= self.submitted.load(Ordering::Acquire) { Ok(()) } else { self.submit(number) }
    }

    /// Whether the batches up to `number` have finished. It submits them if need be.
    pub(in crate::device) fn poll(&self, number: u64) -> Result<bool> {
        self.submit(number)?;
        self.with_batches(|batches| {
            self.pool.making_room(|| batches.retire(0)).map(|()| batches.ending(number).is_none())
        })
    }

    /// Waits for the batches up to `number`, without holding up other threads.
    pub(in crate::device) fn wait(&self, number: u64) -> Result<()> {
        let ending = self.with_batches(|batches| {
            batches.submit(number, None).map(|()| batches.ending(number))
        })?;
        let Some((awaited, ending)) = ending else { return Ok(()) };
        self.tally.waits.add(1);
        self.noting_loss(self.pool.making_room(|| ending.wait(self.polls)))?;
        drop(ending);
        self.with_batches(|batches| self.pool.making_room(|| batches.retire(awaited)))
    }

    /// Makes the next command go without its barrier.
    #[cfg(test)]
    pub(in crate::device) fn forget_hazards(&self) {
        self.batches.iter().for_each(|batches| lock(batches).open().list.forget_hazards());
    }

    fn submit(&self, number: u64) -> Result<()> {
        self.with_batches(|batches| batches.submit(number, None))
    }

    /// Waits if the caller is too far ahead of the device.
    fn keep_pace(&self) -> Result<()> {
        self.with_batches(|batches| Ok(batches.excess()))?
            .map_or(Ok(()), |number| self.wait(number))
    }

    /// Leaves a failure to [`Self::catch_up`], since the caller's own work has been taken.
    fn defer(&self, outcome: Result<()>) -> Result<()> {
        self.behind.fetch_or(outcome.is_err(), Ordering::AcqRel);
        self.check_alive()
    }

    fn catch_up(&self) -> Result<()> {
        if self.behind.load(Ordering::Acquire) {
            self.submit(u64::MAX).and_then(|()| self.keep_pace())?;
            self.behind.store(false, Ordering::Release);
        }
        self.check_alive()
    }

    /// Without a queue there are no batches, and so nothing to submit or to wait for.
    fn with_batches<T: Default>(&self, work: impl FnOnce(&mut Batches) -> Result<T>) -> Result<T> {
        let Some(mut batches) = self.batches.as_ref().map(lock) else { return Ok(T::default()) };
        self.check_alive()?;
        let outcome = self.noting_loss(work(&mut batches));
        self.submitted.store(batches.submitted(), Ordering::Release);
        outcome
    }
}

impl Drop for Stream {
    /// A host's buffers and images outlive the context, so calls that write them must still run.
    fn drop(&mut self) {
        if self.handles.is_adopted()
            && let Err(error) = self.submit(u64::MAX)
        {
            tracing::warn!(%error, "the last calls of a context cannot be submitted");
        }
    }
}

/// Each once and in one order, so that threads which lock them cannot block each other for good.
fn distinct<'a>(buffers: impl Iterator<Item = &'a Buffer>) -> SmallVec<[&'a Buffer; 2]> {
    let mut buffers: SmallVec<[_; 2]> = buffers.collect();
    buffers.sort_unstable_by_key(|buffer| buffer.id());
    buffers.dedup_by_key(|buffer| buffer.id());
    buffers
}

fn keep_readers_out<'a>(buffers: &[&'a Buffer]) -> SmallVec<[RwLockWriteGuard<'a, ()>; 2]> {
    let lock =
        |buffer: &&'a Buffer| buffer.host_readers().write().unwrap_or_else(PoisonError::into_inner);
    buffers.iter().map(lock).collect()
}
