//! Gathers commands into batches, submits them in order, and frees nothing that is in flight.

use super::{
    Command, Tally,
    batch::{Batch, Signal},
    handles::Handles,
    lock,
    pool::Pool,
    recorder::Recorder,
};
use crate::error::{Error, Result};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A batch is submitted when it has this many commands, or this much work. The second keeps a
/// submission far below the two seconds after which Windows resets a device.
const MAX_COMMANDS: u32 = 64;
const MAX_WORK: u64 = 1 << 27;
/// A caller who gets more full batches than this ahead of the device waits.
const MAX_IN_FLIGHT: usize = 4;

/// The same for one who submits by hand, whose batches are usually small.
const MAX_FLUSHED: usize = 64;

pub(super) struct Stream {
    handles: Arc<Handles>,
    pool: Arc<Pool>,
    tally: Arc<Tally>,
    /// A CPU driver needs the core that polling would take.
    polls: bool,
    batches: Mutex<Batches>,
    /// The number of the last batch submitted. It is read without the lock, which a submission holds
    /// while it waits for the host's queue.
    submitted: AtomicU64,
}

#[derive(Default)]
struct Batches {
    open: Option<Batch>,
    /// Oldest first.
    in_flight: VecDeque<Batch>,
    spare: Vec<Batch>,
    begun: u64,
    /// Queued work was dropped, so any array may hold garbage.
    lost: bool,
}

impl Stream {
    pub(super) fn new(
        handles: Arc<Handles>,
        pool: Arc<Pool>,
        tally: Arc<Tally>,
        polls: bool,
    ) -> Self {
        Self {
            handles,
            pool,
            tally,
            polls,
            batches: Mutex::default(),
            submitted: AtomicU64::new(0),
        }
    }

    pub(super) fn enqueue(&self, commands: &[Command]) -> Result<()> {
        for command in commands {
            let mut written: SmallVec<[_; 2]> = command.written().collect();
            // Locked once each and in one order, so that threads cannot block each other for good.
            written.sort_unstable_by_key(|buffer| buffer.id());
            written.dedup_by_key(|buffer| buffer.id());
            let no_host_reads: SmallVec<[_; 2]> = (written.iter())
                .map(|buffer| buffer.host_readers().write().unwrap_or_else(PoisonError::into_inner))
                .collect();
            let mut batches = self.batches()?;
            let batch = self.open(&mut batches)?;
            // SAFETY: the open batch has begun and has not been submitted.
            unsafe { batch.record(command)? };
            for buffer in &written {
                buffer.count_write();
                buffer.block().set_written_by(batch.number);
            }
            drop(no_host_reads);
            if is_full(batch) {
                self.submit(&mut batches, None)?;
                self.limit_in_flight(batches)?;
            }
        }
        Ok(())
    }

    /// Submits all that is queued, and returns the number of the last batch.
    pub(super) fn flush(&self, signal: Option<Signal>) -> Result<u64> {
        let mut batches = self.batches()?;
        if signal.is_some() {
            self.open(&mut batches)?;
        }
        self.submit(&mut batches, signal)?;
        let last = batches.begun;
        self.limit_in_flight(batches)?;
        Ok(last)
    }

    /// Holds back later work, but not earlier work, until `signal`.
    pub(super) fn wait_semaphore(&self, signal: Signal) -> Result<()> {
        let mut batches = self.batches()?;
        self.submit(&mut batches, None)?;
        self.open(&mut batches)?.wait = Some(signal);
        self.limit_in_flight(batches)
    }

    pub(super) fn has_submitted(&self, number: u64) -> bool {
        number <= self.submitted.load(Ordering::Acquire)
    }

    /// Whether the batches up to `number` have finished. It submits them if need be.
    pub(super) fn poll(&self, number: u64) -> Result<bool> {
        let mut batches = self.submit_up_to(number)?;
        batches.retire()?;
        Ok(batches.in_flight.front().is_none_or(|batch| batch.number > number))
    }

    /// Waits for the batches up to `number`, without holding up other threads.
    pub(super) fn wait(&self, number: u64) -> Result<()> {
        let batches = self.submit_up_to(number)?;
        let last = batches.in_flight.iter().rfind(|batch| batch.number <= number);
        let Some(fence) = last.map(|batch| batch.fence.clone()) else { return Ok(()) };
        drop(batches);
        self.tally.waits.add(1);
        let waited = fence.wait(self.polls);
        drop(fence);
        let mut batches = self.batches()?;
        let result = waited.and_then(|()| batches.retire());
        batches.lost = result == Err(Error::DeviceLost);
        result
    }

    /// Makes the next command go without its barrier.
    #[cfg(test)]
    pub(super) fn forget_hazards(&self) {
        lock(&self.batches).open.iter_mut().for_each(|batch| batch.recorder.forget_hazards());
    }

    fn submit_up_to(&self, number: u64) -> Result<MutexGuard<'_, Batches>> {
        let mut batches = self.batches()?;
        if batches.open.as_ref().is_some_and(|batch| batch.number <= number) {
            self.submit(&mut batches, None)?;
        }
        Ok(batches)
    }

    fn limit_in_flight(&self, batches: MutexGuard<'_, Batches>) -> Result<()> {
        let newest = || batches.in_flight.iter().rev();
        let excess =
            [newest().filter(|batch| is_full(batch)).nth(MAX_IN_FLIGHT), newest().nth(MAX_FLUSHED)];
        let excess = excess.into_iter().flatten().map(|batch| batch.number).max();
        drop(batches);
        excess.map_or(Ok(()), |number| self.wait(number))
    }

    fn batches(&self) -> Result<MutexGuard<'_, Batches>> {
        Some(lock(&self.batches)).filter(|batches| !batches.lost).ok_or(Error::DeviceLost)
    }

    fn open<'a>(&self, batches: &'a mut Batches) -> Result<&'a mut Batch> {
        let batch = match batches.open.take() {
            Some(batch) => batch,
            None => {
                self.handles.check_queue()?;
                batches.retire()?;
                let mut batch = batches.spare.pop().map_or_else(|| self.new_batch(), Ok)?;
                batches.begun += 1;
                // SAFETY: spare batches have been reset.
                unsafe { batch.begin(batches.begun)? };
                batch
            }
        };
        Ok(batches.open.insert(batch))
    }

    fn new_batch(&self) -> Result<Batch> {
        let recorder = Recorder::new(self.handles.clone(), self.pool.clone(), self.tally.clone());
        Batch::new(self.handles.clone(), recorder)
    }

    fn submit(&self, batches: &mut Batches, signal: Option<Signal>) -> Result<()> {
        let Some(mut batch) = batches.open.take() else { return Ok(()) };
        // SAFETY: it was open, the lock is held, and only finished batches leave `in_flight`.
        unsafe { batch.submit(signal) }.inspect_err(|_| batches.lost = true)?;
        self.tally.submissions.add(1);
        self.submitted.store(batch.number, Ordering::Release);
        batches.in_flight.push_back(batch);
        Ok(())
    }
}

fn is_full(batch: &Batch) -> bool {
    batch.commands >= MAX_COMMANDS || batch.work >= MAX_WORK
}

impl Batches {
    fn retire(&mut self) -> Result<()> {
        while self.in_flight.front().map_or(Ok(false), |batch| batch.fence.is_signalled())? {
            if let Some(mut batch) = self.in_flight.pop_front() {
                // SAFETY: its fence is signalled.
                unsafe { batch.reset()? };
                self.spare.push(batch);
            }
        }
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        for batch in &lock(&self.batches).in_flight {
            // If the wait fails the device is lost, and its objects may be destroyed regardless.
            drop(batch.fence.wait(false));
        }
    }
}
