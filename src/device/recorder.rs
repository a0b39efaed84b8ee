//! Writes commands into a command buffer, whoever owns it, and holds what they need until reset.

use super::memory::{Block, Heap};
use super::{Buffer, Command, Dispatch, MAX_PARAMS, PUSHED_PARAMS, Pipeline, Tally};
use super::{failed, handles::Handles, hazards::Hazards, pool::Pool};
use crate::error::Result;
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use smallvec::SmallVec;
use std::sync::Arc;

const SETS_PER_POOL: u32 = 64;
/// Enough for every set to have the most bindings that a kernel is given.
const BUFFERS_PER_POOL: u32 = 32 * SETS_PER_POOL;
/// A kernel declares the largest table, so that much is bound, and tables overlap.
const PARAMS_RANGE: u64 = 4 * MAX_PARAMS as u64;
const RING_BYTES: u64 = 4 * PARAMS_RANGE;
/// The coarsest alignment that a device may ask of a uniform buffer.
const RING_ALIGNMENT: u64 = 256;

/// One side of a barrier.
type Scope = (Stage, Access);

const OUR_STAGES: Stage =
    Stage::from_raw(Stage::COMPUTE_SHADER.as_raw() | Stage::TRANSFER.as_raw());
const OUR_WRITES: Scope = (OUR_STAGES, Access::MEMORY_WRITE);
const OUR_USES: Scope =
    (OUR_STAGES, Access::from_raw(Access::MEMORY_READ.as_raw() | Access::MEMORY_WRITE.as_raw()));

pub(super) struct Recorder {
    handles: Arc<Handles>,
    pool: Arc<Pool>,
    tally: Arc<Tally>,
    hazards: Hazards,
    descriptor_pools: Vec<vk::DescriptorPool>,
    sets: u32,
    /// Uniform memory for long parameter tables, and how much of the last buffer is used.
    ring: Vec<Buffer>,
    ring_used: u64,
    blocks: Vec<Arc<Block>>,
    /// Pipelines and stopwatches.
    objects: Vec<Arc<dyn Send + Sync>>,
}

impl Recorder {
    pub(super) fn new(handles: Arc<Handles>, pool: Arc<Pool>, tally: Arc<Tally>) -> Self {
        let (hazards, descriptor_pools, sets, ring, ring_used, blocks, objects) =
            Default::default();
        Self {
            handles,
            pool,
            tally,
            hazards,
            descriptor_pools,
            sets,
            ring,
            ring_used,
            blocks,
            objects,
        }
    }

    /// Orders all that a host has put on the queue, or in `target`, before what is recorded next.
    ///
    /// # Safety
    /// As for [`Self::record`].
    pub(super) unsafe fn start(&mut self, target: vk::CommandBuffer) {
        if self.handles.is_adopted() {
            // SAFETY: the caller's promise.
            unsafe { self.barrier(target, (Stage::ALL_COMMANDS, Access::MEMORY_WRITE), OUR_USES) };
        }
    }

    /// Records `command`, after a barrier if it needs one.
    ///
    /// # Safety
    /// `target` is being recorded, by this thread alone, outside a render pass. This recorder is
    /// not reset or dropped until `target` has finished or is discarded.
    pub(super) unsafe fn record(
        &mut self,
        target: vk::CommandBuffer,
        command: &Command,
    ) -> Result<()> {
        let bindings = command.bindings();
        if self.hazards.admit(bindings.iter().map(|b| (b.buffer.handle(), b.written))) {
            self.tally.barriers.add(1);
            // SAFETY: the caller's promise.
            unsafe { self.barrier(target, OUR_WRITES, OUR_USES) };
        }
        self.blocks.extend(bindings.iter().map(|binding| binding.buffer.block().clone()));
        match command {
            // SAFETY: the caller's promise.
            Command::Dispatch(dispatch) => unsafe { self.dispatch(target, dispatch) },
            Command::Timestamp(stopwatch, index) => {
                self.objects.push(stopwatch.clone());
                // SAFETY: the caller's promise, and the stopwatch is now held.
                unsafe { stopwatch.record(target, *index) };
                Ok(())
            }
            Command::Clear(range) => {
                let buffer = range.buffer.block().raw;
                // SAFETY: it is whole words of one of our buffers, which is now held.
                unsafe {
                    self.handles.device.cmd_fill_buffer(target, buffer, range.offset, range.size, 0)
                };
                Ok(())
            }
            Command::Copy([from, to]) => {
                let region = vk::BufferCopy {
                    src_offset: from.offset,
                    dst_offset: to.offset,
                    size: from.size,
                };
                let (from, to) = (from.buffer.block().raw, to.buffer.block().raw);
                // SAFETY: transfers copy ranges within two different buffers, which are now held.
                unsafe { self.handles.device.cmd_copy_buffer(target, from, to, &[region]) };
                Ok(())
            }
        }
    }

    /// Orders all that was recorded before later commands, and before reads by the host.
    ///
    /// # Safety
    /// As for [`Self::record`].
    pub(super) unsafe fn finish(&mut self, target: vk::CommandBuffer) {
        self.hazards.clear();
        let later = if self.handles.is_adopted() { Stage::ALL_COMMANDS } else { OUR_STAGES };
        // SAFETY: the caller's promise.
        unsafe {
            self.barrier(target, OUR_WRITES, (later | Stage::HOST, OUR_USES.1 | Access::HOST_READ))
        };
    }

    /// Lets go of everything recorded.
    ///
    /// # Safety
    /// The command buffer has finished, and will not be submitted again.
    pub(super) unsafe fn reset(&mut self) -> Result<()> {
        self.blocks.clear();
        self.objects.clear();
        self.ring.clear();
        let used = std::mem::take(&mut self.sets).div_ceil(SETS_PER_POOL) as usize;
        self.descriptor_pools[..used].iter().try_for_each(|&pool| {
            // SAFETY: the caller's promise.
            unsafe { self.handles.device.reset_descriptor_pool(pool, Default::default()) }
                .map_err(failed("vkResetDescriptorPool"))
        })
    }

    #[cfg(test)]
    pub(super) fn forget_hazards(&mut self) {
        self.hazards.clear();
    }

    unsafe fn barrier(&self, target: vk::CommandBuffer, from: Scope, to: Scope) {
        let barrier = [vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(to.1)];
        let (device, flags) = (&self.handles.device, vk::DependencyFlags::empty());
        // SAFETY: `target` is being recorded.
        unsafe { device.cmd_pipeline_barrier(target, from.0, to.0, flags, &barrier, &[], &[]) };
    }

    unsafe fn dispatch(&mut self, target: vk::CommandBuffer, dispatch: &Dispatch) -> Result<()> {
        let pipeline = &dispatch.pipeline;
        let mut ranges: SmallVec<[_; 4]> = (dispatch.bindings.iter())
            .map(|b| vk::DescriptorBufferInfo {
                buffer: b.buffer.block().raw,
                offset: b.offset,
                range: b.size,
            })
            .collect();
        let mut pushed = [0; PUSHED_PARAMS];
        if pipeline.interface.spills_params {
            ranges.push(self.spill(&dispatch.params)?);
        } else {
            pushed[..dispatch.params.len()].copy_from_slice(&dispatch.params);
        }
        let set =
            if pipeline.pushes_descriptors { Default::default() } else { self.new_set(pipeline)? };
        let write = |(binding, range)| {
            vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(binding)
                .descriptor_type(pipeline.interface.descriptor_type(binding))
                .buffer_info(std::slice::from_ref(range))
        };
        let writes: SmallVec<[_; 4]> = (0..).zip(&ranges).map(write).collect();
        self.objects.push(pipeline.clone());

        let (device, point, layout) =
            (&self.handles.device, vk::PipelineBindPoint::COMPUTE, pipeline.layout);
        // SAFETY: the launcher made the bindings and the parameters for this pipeline, within the
        // device's limits, and the pipeline and the buffers are now held.
        unsafe {
            device.cmd_bind_pipeline(target, point, pipeline.raw);
            match &self.handles.push_descriptors {
                Some(push) if pipeline.pushes_descriptors => {
                    push.cmd_push_descriptor_set(target, point, layout, 0, &writes);
                }
                _ => {
                    device.update_descriptor_sets(&writes, &[]);
                    device.cmd_bind_descriptor_sets(target, point, layout, 0, &[set], &[]);
                }
            }
            let bytes = bytemuck::cast_slice(&pushed);
            device.cmd_push_constants(target, layout, vk::ShaderStageFlags::COMPUTE, 0, bytes);
            let label = self.handles.labels.as_ref().zip(dispatch.label.as_deref());
            if let Some((labels, name)) = label {
                labels.cmd_begin_debug_utils_label(
                    target,
                    &vk::DebugUtilsLabelEXT::default().label_name(name),
                );
            }
            device.cmd_dispatch(target, dispatch.groups, 1, 1);
            if let Some((labels, _)) = label {
                labels.cmd_end_debug_utils_label(target);
            }
        }
        self.tally.dispatches.add(1);
        Ok(())
    }

    fn spill(&mut self, params: &[u32]) -> Result<vk::DescriptorBufferInfo> {
        if self.ring.is_empty() || self.ring_used + PARAMS_RANGE > RING_BYTES {
            self.ring.push(self.pool.take(Heap::Upload, RING_BYTES, true)?);
            self.ring_used = 0;
        }
        let (block, offset) = (self.ring[self.ring.len() - 1].block(), self.ring_used);
        // SAFETY: the block was idle when taken, and no earlier table reaches this far.
        unsafe { block.write(offset, bytemuck::cast_slice(params))? };
        self.ring_used += (4 * params.len() as u64).next_multiple_of(RING_ALIGNMENT);
        Ok(vk::DescriptorBufferInfo { buffer: block.raw, offset, range: PARAMS_RANGE })
    }

    fn new_set(&mut self, pipeline: &Pipeline) -> Result<vk::DescriptorSet> {
        let device = &self.handles.device;
        let index = (self.sets / SETS_PER_POOL) as usize;
        if index == self.descriptor_pools.len() {
            let sizes = [
                (vk::DescriptorType::STORAGE_BUFFER, BUFFERS_PER_POOL),
                (vk::DescriptorType::UNIFORM_BUFFER, SETS_PER_POOL),
            ]
            .map(|(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count });
            let info =
                vk::DescriptorPoolCreateInfo::default().max_sets(SETS_PER_POOL).pool_sizes(&sizes);
            // SAFETY: the sizes are not zero.
            let pool = unsafe { device.create_descriptor_pool(&info, None) };
            self.descriptor_pools.push(pool.map_err(failed("vkCreateDescriptorPool"))?);
        }
        let layouts = [pipeline.set_layout];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.descriptor_pools[index])
            .set_layouts(&layouts);
        // SAFETY: only this recorder uses the pool.
        let sets = unsafe { device.allocate_descriptor_sets(&info) };
        self.sets += 1;
        Ok(sets.map_err(failed("vkAllocateDescriptorSets"))?[0])
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        for &pool in &self.descriptor_pools {
            // SAFETY: callers of `record` promised that the command buffer has finished.
            unsafe { self.handles.device.destroy_descriptor_pool(pool, None) };
        }
    }
}
