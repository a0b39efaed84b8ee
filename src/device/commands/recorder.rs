//! Writes a command list into a command buffer, whoever owns that.

use super::layouts::{Changes, Layouts};
use super::{command::Held, copy, list::CommandList};
use crate::device::memory::{
    block::{Block, Heap},
    pool::Pool,
};
use crate::device::queue::receipts::Receipt;
use crate::device::setup::handles::Handles;
use crate::device::{
    Binding, Buffer, Dispatch, Groups, MAX_PARAMS, PUSHED_PARAMS, Pipeline, failed,
};
use crate::error::Result;
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use smallvec::SmallVec;
use std::sync::Arc;

const SETS_PER_POOL: u32 = 64;
/// A long recording takes more pools than this, but does not keep them.
const MAX_KEPT_POOLS: usize = 16;
/// Enough for every set to have the most bindings that a kernel is given.
const BINDINGS_PER_POOL: u32 = 32 * SETS_PER_POOL;
/// A kernel declares the most parameters, so that much is bound, and the ranges overlap.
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
/// As a source, our stages already include this earlier one.
const INDIRECT_READS: Scope = (Stage::DRAW_INDIRECT, Access::INDIRECT_COMMAND_READ);

/// The descriptors and the uniform memory of one command buffer.
pub(in crate::device) struct Recorder {
    handles: Arc<Handles>,
    pool: Arc<Pool>,
    descriptor_pools: Vec<vk::DescriptorPool>,
    sets: u32,
    /// Uniform memory for parameters that are too many to push, and how much of the last buffer is used.
    ring: Vec<Buffer>,
    ring_used: u64,
}

/// All of a dispatch that can fail to be had.
#[derive(Default)]
struct Prepared {
    spilled: Option<vk::DescriptorBufferInfo>,
    set: vk::DescriptorSet,
}

enum Descriptor {
    Buffer(vk::DescriptorBufferInfo),
    Image(vk::DescriptorImageInfo),
}

impl Descriptor {
    fn added_to<'a>(&'a self, write: vk::WriteDescriptorSet<'a>) -> vk::WriteDescriptorSet<'a> {
        match self {
            Self::Buffer(info) => write.buffer_info(std::slice::from_ref(info)),
            Self::Image(info) => write.image_info(std::slice::from_ref(info)),
        }
    }
}

impl Recorder {
    pub(in crate::device) fn new(handles: Arc<Handles>, pool: Arc<Pool>) -> Self {
        Self {
            handles,
            pool,
            descriptor_pools: Vec::new(),
            sets: 0,
            ring: Vec::new(),
            ring_used: 0,
        }
    }

    /// Records `list` and then `receipt`, after all that a host has put before them, and before
    /// later commands and reads by the CPU. After a failure, `target` is untouched.
    ///
    /// # Safety
    /// `target` is being recorded, by this thread alone, outside a render pass. What was recorded
    /// before has finished. This and the command list are kept as they are until `target` has finished or is discarded.
    pub(in crate::device) unsafe fn record(
        &mut self,
        target: vk::CommandBuffer,
        list: &CommandList,
        receipt: Option<Receipt>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.release() };
        let prepare = |(_, command): &(bool, Held)| match command {
            Held::Dispatch(dispatch) => self.prepare(dispatch),
            _ => Ok(Prepared::default()),
        };
        let prepared = list.entries().iter().map(prepare).collect::<Result<Vec<_>>>()?;
        let adopted = self.handles.is_adopted();
        let later = if adopted { Stage::ALL_COMMANDS } else { OUR_STAGES };
        let mut layouts = Layouts::default();
        // SAFETY: the caller's promise. A receipt is a word of a buffer that outlives all batches.
        unsafe {
            if adopted {
                self.barrier(target, (Stage::ALL_COMMANDS, Access::MEMORY_WRITE), OUR_USES);
            }
            for ((after_barrier, command), prepared) in list.entries().iter().zip(prepared) {
                if *after_barrier {
                    self.barrier(target, OUR_WRITES, OUR_USES);
                }
                self.change_layouts(target, layouts.changes_before(command));
                self.command(target, command, prepared, &layouts);
            }
            self.change_layouts(target, layouts.changes_back());
            if let Some(Receipt { buffer, offset, value }) = receipt {
                self.barrier(target, OUR_WRITES, OUR_USES);
                self.handles.device.cmd_fill_buffer(target, buffer, offset, 4, value);
            }
            self.barrier(target, OUR_WRITES, (later | Stage::HOST, OUR_USES.1 | Access::HOST_READ));
        }
        Ok(())
    }

    /// Lets go of what was recorded.
    ///
    /// # Safety
    /// The command buffer has finished, and will not be submitted again.
    pub(in crate::device) unsafe fn release(&mut self) {
        self.ring.clear();
        self.sets = 0;
        // SAFETY: the caller's promise.
        unsafe { self.destroy_pools_from(MAX_KEPT_POOLS) };
    }

    unsafe fn destroy_pools_from(&mut self, first: usize) {
        for pool in self.descriptor_pools.drain(first.min(self.descriptor_pools.len())..) {
            // SAFETY: no command buffer will use its sets again.
            unsafe { self.handles.device.destroy_descriptor_pool(pool, None) };
        }
    }

    unsafe fn command(
        &self,
        target: vk::CommandBuffer,
        command: &Held,
        prepared: Prepared,
        layouts: &Layouts<'_>,
    ) {
        let device = &self.handles.device;
        // SAFETY: `target` is being recorded, and the command list holds all that the command uses. A clear
        // is aligned to words, a copy is between two different buffers, and one to an image fills a rectangle inside it.
        unsafe {
            match command {
                Held::Dispatch(dispatch) => self.dispatch(target, dispatch, prepared, layouts),
                Held::Timestamp(stopwatch, index) => stopwatch.record(target, *index),
                Held::Clear(range) => {
                    device.cmd_fill_buffer(target, range.buffer.raw, range.offset, range.size, 0);
                }
                Held::Copy([from, to]) => {
                    let regions = copy::regions(from.offset, to.offset, from.size);
                    device.cmd_copy_buffer(target, from.buffer.raw, to.buffer.raw, &regions);
                }
                Held::CopyToImage([from, to], rectangle) => {
                    let Some(image) = to.buffer.image() else { return };
                    let (layout, region) =
                        (layouts.of(image), image.copy_region(from.offset, *rectangle));
                    device.cmd_copy_buffer_to_image(
                        target,
                        from.buffer.raw,
                        image.raw,
                        layout,
                        &[region],
                    );
                }
            }
        }
    }

    unsafe fn barrier(&self, target: vk::CommandBuffer, from: Scope, to: Scope) {
        let barrier = [vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(to.1)];
        let (device, flags) = (&self.handles.device, vk::DependencyFlags::empty());
        // SAFETY: `target` is being recorded.
        unsafe { device.cmd_pipeline_barrier(target, from.0, to.0, flags, &barrier, &[], &[]) };
    }

    unsafe fn change_layouts(&self, target: vk::CommandBuffer, changes: Changes) {
        let (device, flags) = (&self.handles.device, vk::DependencyFlags::empty());
        if !changes.is_empty() {
            // SAFETY: `target` is being recorded, and the host has said which layout each image starts in.
            unsafe {
                device.cmd_pipeline_barrier(
                    target,
                    OUR_STAGES,
                    OUR_STAGES,
                    flags,
                    &[],
                    &[],
                    &changes,
                )
            };
        }
    }

    fn prepare(
        &mut self,
        Dispatch { pipeline, params, .. }: &Dispatch<Arc<Block>>,
    ) -> Result<Prepared> {
        let spilled = pipeline.interface.spills_params.then(|| self.spill(params)).transpose()?;
        let set =
            if pipeline.pushes_descriptors { Default::default() } else { self.new_set(pipeline)? };
        Ok(Prepared { spilled, set })
    }

    unsafe fn dispatch(
        &self,
        target: vk::CommandBuffer,
        dispatch: &Dispatch<Arc<Block>>,
        Prepared { spilled, set }: Prepared,
        layouts: &Layouts<'_>,
    ) {
        let pipeline = &dispatch.pipeline;
        let describe =
            |Binding { buffer, offset, size, .. }: &Binding<Arc<Block>>| match buffer.image() {
                Some(image) => Descriptor::Image(
                    vk::DescriptorImageInfo::default()
                        .image_view(image.view)
                        .image_layout(layouts.of(image)),
                ),
                None => Descriptor::Buffer(vk::DescriptorBufferInfo {
                    buffer: buffer.raw,
                    offset: *offset,
                    range: *size,
                }),
            };
        let mut descriptors: SmallVec<[_; 4]> =
            dispatch.descriptors().iter().map(describe).collect();
        let mut pushed = [0; PUSHED_PARAMS];
        match spilled {
            Some(params) => descriptors.push(Descriptor::Buffer(params)),
            None => pushed[..dispatch.params.len()].copy_from_slice(&dispatch.params),
        }
        let write = |(binding, descriptor): (u32, _)| {
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(binding)
                .descriptor_type(pipeline.interface.descriptor_type(binding));
            Descriptor::added_to(descriptor, write)
        };
        let writes: SmallVec<[_; 4]> = (0..).zip(&descriptors).map(write).collect();

        let (device, point, layout) =
            (&self.handles.device, vk::PipelineBindPoint::COMPUTE, pipeline.layout);
        // SAFETY: the launcher made the bindings and the parameters for this pipeline, within the
        // device's limits, and the command list holds the pipeline and the buffers. Indirect counts
        // are within the limits too, and in our own memory, which has the usage for them.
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
            match dispatch.groups {
                Groups::Count(groups) => device.cmd_dispatch(target, groups, 1, 1),
                Groups::Indirect => {
                    let counts = &dispatch.bindings[dispatch.descriptors().len()];
                    // Other barriers leave this stage out, as waiting in it is slower.
                    self.barrier(target, OUR_WRITES, INDIRECT_READS);
                    device.cmd_dispatch_indirect(target, counts.buffer.raw, counts.offset);
                }
            }
            if let Some((labels, _)) = label {
                labels.cmd_end_debug_utils_label(target);
            }
        }
    }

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

    fn new_set(&mut self, pipeline: &Pipeline) -> Result<vk::DescriptorSet> {
        let device = &self.handles.device;
        let index = (self.sets / SETS_PER_POOL) as usize;
        if index == self.descriptor_pools.len() {
            let sizes = [
                (vk::DescriptorType::STORAGE_BUFFER, BINDINGS_PER_POOL),
                (vk::DescriptorType::SAMPLED_IMAGE, BINDINGS_PER_POOL),
                (vk::DescriptorType::UNIFORM_BUFFER, SETS_PER_POOL),
            ]
            .map(|(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count });
            let info =
                vk::DescriptorPoolCreateInfo::default().max_sets(SETS_PER_POOL).pool_sizes(&sizes);
            // SAFETY: the sizes are not zero.
            let pool = unsafe { device.create_descriptor_pool(&info, None) };
            self.descriptor_pools.push(pool.map_err(failed("vkCreateDescriptorPool"))?);
        } else if self.sets.is_multiple_of(SETS_PER_POOL) {
            // SAFETY: its sets are those of a command buffer that has finished.
            unsafe {
                device.reset_descriptor_pool(self.descriptor_pools[index], Default::default())
            }
            .map_err(failed("vkResetDescriptorPool"))?;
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
        // SAFETY: callers of `record` promised that the command buffer has finished.
        unsafe { self.destroy_pools_from(0) };
    }
}
