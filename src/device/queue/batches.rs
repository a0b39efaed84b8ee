//! Batches on their way: queued, then in flight, then retired. Nothing in flight is freed, and a batch
//! that fails to be submitted stays queued.

use super::{
    batch::{Batch, Signal},
    carrier::{Carrier, Ending},
    receipts::{self, Receipts},
};
use crate::device::commands::list::CommandList;
use crate::device::host::without_unwinding;
use crate::device::memory::pool::Pool;
use crate::device::setup::handles::Handles;
use crate::device::{HostSubmitter, Tally};
use crate::error::{Error, Result};
use std::collections::VecDeque;
use std::sync::Arc;

/// A caller who gets more full batches than this ahead of the device waits.
const MAX_FULL_IN_FLIGHT: usize = 4;
/// The same for one who submits by hand, whose batches are usually small.
const MAX_IN_FLIGHT: usize = 64;
/// How often a last wait is tried, since it can fail for want of memory.
const LAST_WAITS: usize = 8;

pub(super) struct Batches {
    handles: Arc<Handles>,
    pool: Arc<Pool>,
    tally: Arc<Tally>,
    submitter: Option<Arc<dyn HostSubmitter>>,
    receipts: Arc<Receipts>,
    /// Oldest first. There is more than one only after a failure, or before a prerecorded opening.
    queued: VecDeque<Batch>,
    in_flight: VecDeque<(Batch, Carrier)>,
    spare_scripts: Vec<CommandList>,
    spare_carriers: Vec<Carrier>,
    begun: u64,
}

impl Batches {
    pub(in crate::device) fn new(
        handles: Arc<Handles>,
        pool: Arc<Pool>,
        tally: Arc<Tally>,
        submitter: Option<Arc<dyn HostSubmitter>>,
    ) -> Result<Self> {
        let receipts = Arc::new(Receipts::new(&pool)?);
        let (queued, in_flight, spare_scripts, spare_carriers, begun) = Default::default();
        Ok(Self {
            handles,
            pool,
            tally,
            submitter,
            receipts,
            queued,
            in_flight,
            spare_scripts,
            spare_carriers,
            begun,
        })
    }

    /// The number of the newest batch.
    pub(super) fn begun(&self) -> u64 {
        self.begun
    }

    /// The number of the newest batch that has been submitted.
    pub(super) fn submitted(&self) -> u64 {
        self.begun - self.queued.len() as u64
    }

    /// The batch that takes the next command.
    pub(in crate::device) fn open(&mut self) -> &mut Batch {
        if self.queued.back().is_none_or(Batch::is_full) {
            return self.begin();
        }
        let last = self.queued.len() - 1;
        &mut self.queued[last]
    }

    /// A new batch, after any that are queued.
    pub(super) fn begin(&mut self) -> &mut Batch {
        self.begun += 1;
        let (list, last) = (self.spare_scripts.pop().unwrap_or_default(), self.queued.len());
        self.queued.push_back(Batch { number: self.begun, opening: None, list, wait: None });
        &mut self.queued[last]
    }

    /// Submits the batches up to `number`. The newest batch of all gives `signal`.
    pub(in crate::device) fn submit(&mut self, number: u64, signal: Option<Signal>) -> Result<()> {
        while self.queued.front().is_some_and(|batch| batch.number <= number) {
            let (signal, pool) = (signal.filter(|_| self.queued.len() == 1), self.pool.clone());
            pool.making_room(|| self.submit_oldest(signal))?;
        }
        Ok(())
    }

    /// The last batch up to `number` that is in flight, and its ending.
    pub(super) fn ending(&self, number: u64) -> Option<(u64, Ending)> {
        let last = self.in_flight.iter().rfind(|(batch, _)| batch.number <= number);
        last.map(|(batch, carrier)| (batch.number, carrier.ending()))
    }

    /// The batch that a caller who is too far ahead has to wait for.
    pub(super) fn excess(&self) -> Option<u64> {
        let newest = || self.in_flight.iter().rev().map(|(batch, _)| batch);
        let full = newest().filter(|batch| batch.is_full()).nth(MAX_FULL_IN_FLIGHT);
        full.into_iter().chain(newest().nth(MAX_IN_FLIGHT)).map(|batch| batch.number).max()
    }

    /// Lets go of the batches that have finished, as those up to `awaited` are known to have.
    pub(super) fn retire(&mut self, awaited: u64) -> Result<()> {
        let has_ended = |(batch, carrier): &(Batch, Carrier)| {
            Ok::<_, Error>(batch.number <= awaited || carrier.ending().has_come()?)
        };
        while self.in_flight.front().map_or(Ok(false), has_ended)?
            && let Some((mut batch, mut carrier)) = self.in_flight.pop_front()
        {
            // SAFETY: it has ended, and fewer batches are in flight than there are receipts.
            if !unsafe { self.receipts.has(batch.number) } {
                return Err(Error::DeviceLost);
            }
            // SAFETY: it has ended.
            unsafe { carrier.recorder.release() };
            batch.list.clear();
            self.spare_scripts.push(batch.list);
            self.spare_carriers.push(carrier);
        }
        Ok(())
    }

    fn submit_oldest(&mut self, signal: Option<Signal>) -> Result<()> {
        // A host may run its own callbacks when it is polled, and withdraw what the batch has just been checked for.
        let retires_first = self.submitter.is_none();
        if retires_first {
            self.retire(0)?;
        }
        // Only hundreds of threads, each one batch past the limit, get this far ahead.
        if self.in_flight.len() as u64 >= receipts::SLOTS {
            self.in_flight[0].1.ending().wait(false)?;
            self.retire(self.in_flight[0].0.number)?;
        }
        let mut carrier = self
            .spare_carriers
            .pop()
            .map_or_else(|| Carrier::new(&self.handles, &self.pool, self.submitter.as_ref()), Ok)?;
        let Some(batch) = self.queued.pop_front() else { return Ok(()) };
        // SAFETY: a spare carrier has finished, `&mut self` keeps other threads out, and only
        // finished batches leave `in_flight`.
        let outcome = unsafe { carrier.submit(&batch, self.receipts.of(batch.number), signal) };
        if let Ok(()) | Err(Error::DeviceLost) = outcome {
            self.tally.submissions.add(1);
            self.in_flight.push_back((batch, carrier));
            return outcome.and_then(|()| if retires_first { Ok(()) } else { self.retire(0) });
        }
        let can_never_run = self.submitter.as_ref().is_some_and(|submitter| {
            batch
                .list
                .owners()
                .any(|owner| without_unwinding(|| submitter.check(&**owner)).is_err())
        });
        self.queued.push_front(batch);
        if can_never_run { Err(Error::DeviceLost) } else { outcome }
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        let has_ended =
            |(_, carrier): &(Batch, Carrier)| (0..LAST_WAITS).any(|_| carrier.ending().outlast());
        if !self.in_flight.iter().all(has_ended) {
            tracing::warn!("leaking work that cannot be waited for");
            std::mem::forget((std::mem::take(&mut self.in_flight), self.receipts.clone()));
        }
    }
}
