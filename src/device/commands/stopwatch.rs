//! Timing commands on the device.

use crate::device::{Captured, Command, Device, failed};
use crate::error::Result;
use ash::vk;
use std::sync::Arc;
use std::time::{Duration, Instant};

impl Device {
    /// Replays `captured` `repeats` times, and returns how long that took: by timestamp queries if
    /// the queue has them, and otherwise by the CPU's clock.
    pub(crate) fn time(&self, captured: &Captured, repeats: u32) -> Result<Duration> {
        let run = || (0..repeats).try_for_each(|_| self.replay(captured));
        self.sync()?;
        let timestamps = self.handles.physical.timestamps(self.handles.queue_family);
        let Some((bits, period)) = timestamps else {
            let start = Instant::now();
            run().and_then(|()| self.sync())?;
            return Ok(start.elapsed());
        };
        let info =
            vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: the queue family has timestamps, and queued work holds its query pool.
        let queries = Arc::new(self.attempt(|| unsafe { self.handles.create_query_pool(&info) })?);
        self.enqueue(&[Command::Timestamp(queries.clone(), 0)])?;
        run()?;
        self.enqueue(&[Command::Timestamp(queries.clone(), 1)])?;
        self.sync()?;
        let mut ticks = [0u64; 2];
        let (device, flags) = (&self.handles.device, vk::QueryResultFlags::TYPE_64);
        self.attempt(|| {
            // SAFETY: both timestamps have been written.
            unsafe { device.get_query_pool_results(queries.raw, 0, &mut ticks, flags) }
                .map_err(failed("vkGetQueryPoolResults"))
        })?;
        let elapsed = ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - bits);
        Ok(Duration::from_nanos((elapsed as f64 * f64::from(period)) as u64))
    }
}
