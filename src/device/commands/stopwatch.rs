//! Timing commands on the device.

use crate::device::setup::handles::Handles;
use crate::device::{Captured, Command, Device, failed};
use crate::error::Result;
use ash::vk;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Two timestamps.
pub(crate) struct Stopwatch {
    raw: vk::QueryPool,
    handles: Arc<Handles>,
}

impl Device {
    /// The time of `repeats` runs, by the device's clock if it has one and else by the CPU's.
    pub(crate) fn time(&self, captured: &Captured, repeats: u32) -> Result<Duration> {
        let run = || (0..repeats).try_for_each(|_| self.replay(captured));
        self.sync()?;
        let Some((bits, period)) = self.handles.timestamps else {
            let start = Instant::now();
            run().and_then(|()| self.sync())?;
            return Ok(start.elapsed());
        };
        let info =
            vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: the queue family has timestamps.
        let create = || unsafe { self.handles.device.create_query_pool(&info, None) };
        let raw = self.attempt(|| create().map_err(failed("vkCreateQueryPool")))?;
        let stopwatch = Arc::new(Stopwatch { raw, handles: self.handles.clone() });
        self.enqueue(&[Command::Timestamp(stopwatch.clone(), 0)])?;
        run()?;
        self.enqueue(&[Command::Timestamp(stopwatch.clone(), 1)])?;
        self.sync()?;
        let mut ticks = [0u64; 2];
        let (device, flags) = (&self.handles.device, vk::QueryResultFlags::TYPE_64);
        self.attempt(|| {
            // SAFETY: both have been written.
            unsafe { device.get_query_pool_results(raw, 0, &mut ticks, flags) }
                .map_err(failed("vkGetQueryPoolResults"))
        })?;
        let elapsed = ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - bits);
        Ok(Duration::from_nanos((elapsed as f64 * f64::from(period)) as u64))
    }
}

impl Stopwatch {
    /// # Safety
    /// `target` is being recorded, outside a render pass, and this outlives its work.
    pub(in crate::device) unsafe fn record(&self, target: vk::CommandBuffer, index: u32) {
        let device = &self.handles.device;
        // SAFETY: the caller's promise.
        unsafe {
            device.cmd_reset_query_pool(target, self.raw, index, 1);
            device.cmd_write_timestamp(
                target,
                vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                self.raw,
                index,
            );
        }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        // SAFETY: queued work holds its stopwatch.
        unsafe { self.handles.device.destroy_query_pool(self.raw, None) };
    }
}
