//! Records a command list into a `VkCommandBuffer`, which may be ours or a host's, and owns what the recording needs.

use super::layouts::Layouts;
use super::list::{CommandList, Entry};
use super::writer::{HeldDispatch, OUR_STAGES, OUR_USES, OUR_WRITES, Prepared, Writer};
use super::{command::Held, timestamps::Queries};
use crate::device::memory::block::Heap;
use crate::device::queue::receipts::Receipt;
use crate::device::{
    Buffer, Dispatch, MAX_PARAMS, Owned, Pipeline, Pool, Scopes, failed, profiling::Timer,
};
use crate::error::Result;
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use std::sync::Arc;
use std::time::Instant;

const SETS_PER_POOL: u32 = 64;
/// The most descriptor pools that a recorder keeps for reuse. A long recording may take more for a
/// time.
const MAX_KEPT_POOLS: usize = 16;
/// The descriptors of each type in a pool: enough for every set to have 32, the most that a kernel
/// binds.
const BINDINGS_PER_POOL: u32 = 32 * SETS_PER_POOL;
/// The bytes bound for parameters in uniform memory. Every kernel declares a block of the largest
/// size, so that much is bound although less is written, and the ranges of successive dispatches
/// overlap.
const PARAMS_RANGE: u64 = 4 * MAX_PARAMS as u64;
/// The size of each buffer of uniform memory, which successive dispatches fill from its start.
const RING_BYTES: u64 = 4 * PARAMS_RANGE;
/// The largest `minUniformBufferOffsetAlignment` that Vulkan allows.
const RING_ALIGNMENT: u64 = 256;

/// Records one command buffer at a time, and owns the descriptor sets, the uniform memory and the queries that
/// it uses.
pub(in crate::device) struct Recorder {
    pool: Arc<Pool>,
    descriptor_pools: Vec<Owned<vk::DescriptorPool>>,
    /// How many descriptor sets the current recording has allocated.
    sets: u32,
    /// Uniform memory for the parameters of kernels that have too many for push constants.
    ring: Vec<Buffer>,
    /// The bytes used of the last buffer in `ring`.
    ring_used: u64,
    /// Two timestamps for each command that has a timer.
    queries: Queries,
    /// When the current recording was made, if it has timers.
    timed_since: Option<Instant>,
}

impl Recorder {
    pub(in crate::device) fn new(pool: Arc<Pool>) -> Self {
        let (descriptor_pools, sets, ring, ring_used, queries, timed_since) = Default::default();
        Self { pool, descriptor_pools, sets, ring, ring_used, queries, timed_since }
    }

    /// Records `list` into `target`, and then the write of `receipt`. Barriers order them after
    /// whatever a host has put before them, and before later commands and reads by the CPU. After a
    /// failure, `target` is untouched.
    ///
    /// # Safety
    /// `target` is being recorded, by this thread alone, outside a render pass. What this recorder
    /// recorded before has finished. The recorder and `list` are kept as they are until `target`
    /// has finished or is discarded.
    pub(in crate::device) unsafe fn record(
        &mut self,
        target: vk::CommandBuffer,
        list: &CommandList,
        receipt: Option<Receipt>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.release() };
        let prepare = |entry: &Entry| match &entry.command {
            Held::Dispatch(dispatch) => self.prepare(dispatch),
            _ => Ok(Prepared::default()),
        };
        let prepared = list.entries.iter().map(prepare).collect::<Result<Vec<_>>>()?;
        let timed = timers(list).count();
        // SAFETY: the caller's promise, and only a queue with timestamps gives its commands timers.
        unsafe { self.queries.resize(&self.pool.handles, 2 * timed)? };
        self.timed_since = (timed > 0).then(Instant::now);

        let handles = &*self.pool.handles;
        let (writer, mut layouts) = (Writer { handles, target }, Layouts::default());
        // On an adopted device, the host's commands before and after ours may use any stage.
        let later = if handles.is_adopted() { Stage::ALL_COMMANDS } else { OUR_STAGES };
        if handles.is_adopted() {
            writer.barrier((Stage::ALL_COMMANDS, Access::MEMORY_WRITE), OUR_USES);
        }
        let (no_scopes, mut queries) = (Scopes::default(), 0..);
        let mut open = &no_scopes;
        for (Entry { needs_barrier, command, note }, prepared) in list.entries.iter().zip(prepared)
        {
            writer.change_scopes(std::mem::replace(&mut open, &note.scopes), &note.scopes);
            // A timed command runs alone, or its time would include that of its neighbours.
            if *needs_barrier || note.timer.is_some() {
                writer.barrier(OUR_WRITES, OUR_USES);
            }
            let mut stamp = || {
                if let Some(number) = note.timer.as_ref().and_then(|_| queries.next()) {
                    // SAFETY: the caller's promise, and there are two queries for each timer.
                    unsafe { self.queries.write(&handles.device, target, number) };
                }
            };
            stamp();
            writer.transition(&layouts.transitions_before(command));
            // SAFETY: the caller keeps this recorder and the command list until `target` has finished.
            unsafe { writer.command(command, prepared, &layouts) };
            stamp();
        }
        writer.change_scopes(open, &no_scopes);
        writer.transition(&layouts.transitions_back());
        if let Some(Receipt { buffer, offset, value }) = receipt {
            writer.barrier(OUR_WRITES, OUR_USES);
            // SAFETY: the caller's promise. A receipt is a word of a buffer that outlives all batches.
            unsafe { handles.device.cmd_fill_buffer(target, buffer, offset, 4, value) };
        }
        writer.barrier(OUR_WRITES, (later | Stage::HOST, OUR_USES.1 | Access::HOST_READ));
        Ok(())
    }

    /// Hands the timers of `list`, which was recorded last, their times. If the driver cannot give those, they stay unknown.
    ///
    /// # Safety
    /// The command buffer has finished, and is not running again.
    pub(in crate::device) unsafe fn report_times(&self, list: &CommandList) {
        let Some(recorded) = self.timed_since else { return };
        // SAFETY: the caller's promise.
        let ticks =
            unsafe { self.queries.read(&self.pool.handles.device, 2 * timers(list).count()) };
        for (timer, &pair) in timers(list).zip(ticks.unwrap_or_default().as_chunks().0) {
            timer.report(pair, recorded);
        }
    }

    /// Gives up the descriptor sets and the uniform memory of the last recording, for reuse.
    ///
    /// # Safety
    /// The command buffer has finished, and will not be submitted again.
    pub(in crate::device) unsafe fn release(&mut self) {
        self.ring.clear();
        self.sets = 0;
        self.descriptor_pools.truncate(MAX_KEPT_POOLS);
    }

    fn prepare(&mut self, dispatch: &HeldDispatch) -> Result<Prepared> {
        let Dispatch { pipeline, params, .. } = dispatch;
        let spilled = pipeline.interface.spills_params.then(|| self.spill(params)).transpose()?;
        let set =
            if pipeline.pushes_descriptors { Default::default() } else { self.new_set(pipeline)? };
        Ok(Prepared { spilled, set })
    }

    /// Copies `params` to uniform memory, and returns the range to bind.
    fn spill(&mut self, params: &[u32]) -> Result<vk::DescriptorBufferInfo> {
        if self.ring.is_empty() || self.ring_used + PARAMS_RANGE > RING_BYTES {
            self.ring.push(self.pool.take_for_batch(Heap::Params, RING_BYTES)?);
            self.ring_used = 0;
        }
        let (block, offset) = (self.ring[self.ring.len() - 1].block(), self.ring_used);
        // SAFETY: the block was idle when taken, and no earlier parameters reach this far.
        unsafe { block.write(offset, bytemuck::cast_slice(params))? };
        self.ring_used += (4 * params.len() as u64).next_multiple_of(RING_ALIGNMENT);
        Ok(vk::DescriptorBufferInfo { buffer: block.raw, offset, range: PARAMS_RANGE })
    }

    /// Allocates a descriptor set for `pipeline`. A kept pool is reset when its first set is
    /// needed.
    fn new_set(&mut self, pipeline: &Pipeline) -> Result<vk::DescriptorSet> {
        let device = &self.pool.handles.device;
        let index = (self.sets / SETS_PER_POOL) as usize;
        if index == self.descriptor_pools.len() {
            let size = |ty, descriptor_count| vk::DescriptorPoolSize { ty, descriptor_count };
            let sizes = [
                size(vk::DescriptorType::STORAGE_BUFFER, BINDINGS_PER_POOL),
                size(vk::DescriptorType::SAMPLED_IMAGE, BINDINGS_PER_POOL),
                size(vk::DescriptorType::STORAGE_IMAGE, BINDINGS_PER_POOL),
                size(vk::DescriptorType::UNIFORM_BUFFER, SETS_PER_POOL),
            ];
            let info =
                vk::DescriptorPoolCreateInfo::default().max_sets(SETS_PER_POOL).pool_sizes(&sizes);
            // SAFETY: the sizes are not zero. The pool is dropped by `release` or with the recorder, and
            // callers have promised that the command buffer has finished by then.
            self.descriptor_pools.push(unsafe { self.pool.handles.create_descriptor_pool(&info)? });
        } else if self.sets.is_multiple_of(SETS_PER_POOL) {
            let reused = self.descriptor_pools[index].raw;
            // SAFETY: its sets are those of a command buffer that has finished.
            unsafe { device.reset_descriptor_pool(reused, Default::default()) }
                .map_err(failed("vkResetDescriptorPool"))?;
        }
        let layouts = [pipeline.set_layout.raw];
        let pool = self.descriptor_pools[index].raw;
        let info =
            vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        // SAFETY: only this recorder uses the pool.
        let sets = unsafe { device.allocate_descriptor_sets(&info) };
        self.sets += 1;
        Ok(sets.map_err(failed("vkAllocateDescriptorSets"))?[0])
    }
}

fn timers(list: &CommandList) -> impl Iterator<Item = &Timer> {
    list.entries.iter().filter_map(|entry| entry.note.timer.as_ref())
}
