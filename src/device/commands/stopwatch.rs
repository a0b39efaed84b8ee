//! Timing commands on the device.

use super::timestamps::Queries;
use crate::device::{Captured, Clock, Command, Device};
use crate::error::Result;
use std::sync::Arc;
use std::time::{Duration, Instant};

impl Device {
    /// The clock of the queue's timestamps, if it has them.
    pub(crate) fn clock(&self) -> Option<Clock> {
        self.handles.clock
    }

    /// Replays `captured` `repeats` times, and returns how long that took: by timestamp queries if
    /// the queue has them, and otherwise by the CPU's clock.
    pub(crate) fn time(&self, captured: &Captured, repeats: u32) -> Result<Duration> {
        let run = || (0..repeats).try_for_each(|_| self.replay(captured));
        self.sync()?;
        let Some(clock) = self.clock() else {
            let start = Instant::now();
            run().and_then(|()| self.sync())?;
            return Ok(start.elapsed());
        };
        let mut queries = Queries::default();
        // SAFETY: the queue family has timestamps, and queued work holds its queries.
        self.attempt(|| unsafe { queries.resize(&self.handles, 2) })?;
        let queries = Arc::new(queries);
        self.enqueue(&[Command::Timestamp(queries.clone(), 0)])?;
        run()?;
        self.enqueue(&[Command::Timestamp(queries.clone(), 1)])?;
        self.sync()?;
        // SAFETY: both timestamps have been written.
        let ticks = self.attempt(|| unsafe { queries.read(&self.handles.device, 2) })?;
        Ok(clock.elapsed([ticks[0], ticks[1]]))
    }
}
