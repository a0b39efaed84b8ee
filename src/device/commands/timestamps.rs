//! The device's clock, and the queries that a command buffer writes it to.

use crate::device::{Handles, Owned, failed};
use crate::error::Result;
use ash::vk;
use std::sync::Arc;
use std::time::Duration;

/// The queries of a pool. Metal allows no more than 4096.
const QUERIES_PER_POOL: usize = 256;

/// The clock that a queue's timestamps are read from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    /// The bits of a reading, from 1 to 64. It wraps around beyond those.
    pub(in crate::device) bits: u32,
    pub(in crate::device) nanoseconds_per_tick: f64,
}

/// Timestamp queries, numbered from 0, in as many pools as they take.
#[derive(Default)]
pub(crate) struct Queries(Vec<Owned<vk::QueryPool>>);

impl Clock {
    /// The nanoseconds from one reading to another, which are negative if `to` was the earlier.
    pub(crate) fn nanoseconds(self, from: u64, to: u64) -> f64 {
        let unused = 64 - self.bits;
        ((to.wrapping_sub(from) << unused) as i64 >> unused) as f64 * self.nanoseconds_per_tick
    }

    /// The time from a reading to a later one.
    pub(crate) fn elapsed(self, [from, to]: [u64; 2]) -> Duration {
        Duration::from_nanos(self.nanoseconds(from, to) as u64)
    }
}

impl Queries {
    /// Makes room for `count` queries, and frees the pools beyond those.
    ///
    /// # Safety
    /// The queue family has timestamps, unless `count` is 0. No command buffer that may still run uses the queries, either now or when
    /// they are dropped.
    pub(super) unsafe fn resize(&mut self, handles: &Arc<Handles>, count: usize) -> Result<()> {
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        let (info, pools) =
            (info.query_count(QUERIES_PER_POOL as u32), count.div_ceil(QUERIES_PER_POOL));
        self.0.truncate(pools);
        while self.0.len() < pools {
            // SAFETY: the caller's promise.
            self.0.push(unsafe { handles.create_query_pool(&info)? });
        }
        Ok(())
    }

    /// Records the writing of the query with this `number`: the time at which all earlier work has finished.
    ///
    /// # Safety
    /// `target` is being recorded, outside a render pass, and there is room for the query.
    pub(super) unsafe fn write(
        &self,
        device: &ash::Device,
        target: vk::CommandBuffer,
        number: usize,
    ) {
        let (pool, index) =
            (self.0[number / QUERIES_PER_POOL].raw, (number % QUERIES_PER_POOL) as u32);
        // SAFETY: the caller's promise.
        unsafe {
            device.cmd_reset_query_pool(target, pool, index, 1);
            device.cmd_write_timestamp(target, vk::PipelineStageFlags::BOTTOM_OF_PIPE, pool, index);
        }
    }

    /// The readings of the first `count` queries. This does not wait.
    ///
    /// # Safety
    /// The work that writes those queries has finished.
    pub(super) unsafe fn read(&self, device: &ash::Device, count: usize) -> Result<Vec<u64>> {
        let mut ticks = vec![0; count];
        for (pool, ticks) in self.0.iter().zip(ticks.chunks_mut(QUERIES_PER_POOL)) {
            // SAFETY: the caller's promise.
            unsafe {
                device.get_query_pool_results(pool.raw, 0, ticks, vk::QueryResultFlags::TYPE_64)
            }
            .map_err(failed("vkGetQueryPoolResults"))?;
        }
        Ok(ticks)
    }
}
