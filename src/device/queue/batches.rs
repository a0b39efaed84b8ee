//! The batches of a device, each of which is queued, then in flight, then retired. Nothing in
//! flight is freed, and a batch that fails to be submitted stays queued, to be tried again.

use super::batch::{Batch, Signal};
use super::receipts::{self, Receipts};
use super::{carrier::Carrier, fence::Completion};
use crate::device::{Activity, Pool, commands::list::CommandList};
use crate::error::{Error, Result};
use std::collections::VecDeque;
use std::sync::Arc;

/// A caller who gets more than this many full batches ahead of the device has to wait.
const MAX_FULL_IN_FLIGHT: usize = 4;
/// A caller also waits if more than this many batches of any size are in flight. This bounds
/// callers who flush often, and whose batches are therefore small.
const MAX_IN_FLIGHT: usize = 64;
/// How often the wait for a batch is tried when the device is dropped, since a wait can fail for
/// want of memory.
const LAST_WAITS: usize = 8;

pub(super) struct Batches {
    pool: Arc<Pool>,
    receipts: Receipts,
    /// The batches that are not submitted yet, oldest first. There is more than one only after a
    /// failed submission, or when a prerecorded replay has begun a new batch.
    queued: VecDeque<Batch>,
    in_flight: VecDeque<(Batch, Carrier)>,
    spare_lists: Vec<CommandList>,
    spare_carriers: Vec<Carrier>,
    /// The number of the newest batch, or 0 before the first.
    pub(super) begun: u64,
}

impl Batches {
    pub(super) fn new(pool: Arc<Pool>) -> Result<Self> {
        let receipts = Receipts::new(&pool)?;
        let (queued, in_flight, spare_lists, spare_carriers, begun) = Default::default();
        Ok(Self { pool, receipts, queued, in_flight, spare_lists, spare_carriers, begun })
    }

    /// The number of the newest batch that has been submitted.
    pub(super) fn submitted(&self) -> u64 {
        self.begun - self.queued.len() as u64
    }

    /// The batch that takes the next command: the newest, or a new one if that is full or
    /// submitted.
    pub(in crate::device) fn open(&mut self) -> &mut Batch {
        if self.queued.back().is_none_or(Batch::is_full) {
            return self.begin();
        }
        let last = self.queued.len() - 1;
        &mut self.queued[last]
    }

    /// Starts a new batch, after any that are queued.
    pub(super) fn begin(&mut self) -> &mut Batch {
        self.begun += 1;
        let (list, last) = (self.spare_lists.pop().unwrap_or_default(), self.queued.len());
        self.queued.push_back(Batch { number: self.begun, opening: None, list, wait: None });
        &mut self.queued[last]
    }

    /// Submits the queued batches up to `number`. If that includes the newest batch, it signals
    /// `signal`.
    pub(in crate::device) fn submit(&mut self, number: u64, signal: Option<Signal>) -> Result<()> {
        while self.queued.front().is_some_and(|batch| batch.number <= number) {
            let (signal, pool) = (signal.filter(|_| self.queued.len() == 1), self.pool.clone());
            let _span = pool.handles.profiling.span(Activity::Work, "submit");
            pool.making_room(|| self.submit_oldest(signal))?;
        }
        Ok(())
    }

    /// The number and the completion of the last batch up to `number` that is still in flight.
    pub(super) fn last_in_flight(&self, number: u64) -> Option<(u64, Completion)> {
        let last = self.in_flight.iter().rfind(|(batch, _)| batch.number <= number);
        last.map(|(batch, carrier)| (batch.number, carrier.completion.clone()))
    }

    /// The number of the batch to wait for, if too many are in flight.
    pub(super) fn excess(&self) -> Option<u64> {
        let newest = || self.in_flight.iter().rev().map(|(batch, _)| batch);
        let full = newest().filter(|batch| batch.is_full()).nth(MAX_FULL_IN_FLIGHT);
        full.into_iter().chain(newest().nth(MAX_IN_FLIGHT)).map(|batch| batch.number).max()
    }

    /// Recycles the batches that have finished. Those up to `awaited` are known to have, and later
    /// ones are polled. Fails with [`Error::DeviceLost`] if one has ended without writing its
    /// receipt.
    pub(super) fn retire(&mut self, awaited: u64) -> Result<()> {
        let has_ended = |(batch, carrier): &(Batch, Carrier)| {
            Ok::<_, Error>(batch.number <= awaited || carrier.completion.is_done()?)
        };
        while self.in_flight.front().map_or(Ok(false), has_ended)?
            && let Some((mut batch, mut carrier)) = self.in_flight.pop_front()
        {
            // SAFETY: the batch has ended, and fewer batches are in flight than there are receipts.
            if !unsafe { self.receipts.has(batch.number) } {
                return Err(Error::DeviceLost);
            }
            // SAFETY: the batch has ended.
            unsafe {
                carrier.recorder.report_times(&batch.list);
                carrier.recorder.release();
            }
            batch.list.clear();
            self.spare_lists.push(batch.list);
            self.spare_carriers.push(carrier);
        }
        Ok(())
    }

    fn submit_oldest(&mut self, signal: Option<Signal>) -> Result<()> {
        // Retiring first frees a carrier for this batch. But it polls, and a host's submitter may
        // run callbacks when it is polled, which could withdraw a buffer that this batch has just
        // been checked for. So with a submitter, retiring comes after the submission.
        let retires_first = self.pool.handles.hooks.submitter.is_none();
        if retires_first {
            self.retire(0)?;
        }
        // Each batch in flight needs its own receipt slot. They run out only if hundreds of threads
        // are each one batch past the limit.
        if self.in_flight.len() as u64 >= receipts::SLOTS {
            self.in_flight[0].1.completion.wait(false)?;
            self.retire(self.in_flight[0].0.number)?;
        }
        let mut carrier = self.spare_carriers.pop().map_or_else(|| Carrier::new(&self.pool), Ok)?;
        let Some(batch) = self.queued.pop_front() else { return Ok(()) };
        // SAFETY: a spare carrier has finished, `&mut self` keeps other threads out, and only
        // finished batches leave `in_flight`.
        let outcome = unsafe { carrier.submit(&batch, self.receipts.of(batch.number), signal) };
        if let Ok(()) | Err(Error::DeviceLost) = outcome {
            self.pool.handles.tally.submissions.add(1);
            self.in_flight.push_back((batch, carrier));
            return outcome.and_then(|()| if retires_first { Ok(()) } else { self.retire(0) });
        }
        // A batch that uses a buffer which the host has withdrawn can never run, and nor can those after it.
        let can_never_run = self.pool.handles.hooks.check_owners(batch.list.owners()).is_err();
        self.queued.push_front(batch);
        if can_never_run { Err(Error::DeviceLost) } else { outcome }
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        let has_ended = |(_, carrier): &(Batch, Carrier)| {
            (0..LAST_WAITS).any(|_| carrier.completion.wait_until_unused())
        };
        if !self.in_flight.iter().all(has_ended) {
            tracing::warn!("leaking work that cannot be waited for");
            std::mem::forget((std::mem::take(&mut self.in_flight), self.receipts.clone()));
        }
    }
}
