//! The `vkCmd*` calls for each of our commands, barriers and debug labels.

use super::layouts::{Layouts, Transition};
use super::{command::Held, copy};
use crate::device::memory::block::Block;
use crate::device::{Binding, Dispatch, Groups, Handles, PUSHED_PARAMS, Scopes};
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use smallvec::SmallVec;
use std::ffi::CStr;
use std::sync::Arc;

/// The source or the destination of a barrier.
pub(super) type Scope = (Stage, Access);

/// A dispatch as a command list holds it.
pub(super) type HeldDispatch = Dispatch<Arc<Block>>;

pub(super) const OUR_STAGES: Stage =
    Stage::from_raw(Stage::COMPUTE_SHADER.as_raw() | Stage::TRANSFER.as_raw());
pub(super) const OUR_WRITES: Scope = (OUR_STAGES, Access::MEMORY_WRITE);
pub(super) const OUR_USES: Scope =
    (OUR_STAGES, Access::from_raw(Access::MEMORY_READ.as_raw() | Access::MEMORY_WRITE.as_raw()));
/// The read of an indirect dispatch's counts. It is needed only as a destination: as a source,
/// `OUR_STAGES` already includes this logically earlier stage.
const INDIRECT_READS: Scope = (Stage::DRAW_INDIRECT, Access::INDIRECT_COMMAND_READ);

/// The resources of a dispatch whose allocation can fail. They are all obtained before anything is
/// recorded, so that a failure leaves the command buffer untouched.
#[derive(Default)]
pub(super) struct Prepared {
    /// Where the parameters are, if they are not pushed.
    pub(super) spilled: Option<vk::DescriptorBufferInfo>,
    /// The descriptor set, or null if the descriptors are pushed.
    pub(super) set: vk::DescriptorSet,
}

/// What one binding points to, in an array because `VkWriteDescriptorSet` takes one.
enum Descriptor {
    Buffer([vk::DescriptorBufferInfo; 1]),
    Image([vk::DescriptorImageInfo; 1]),
}

impl Descriptor {
    fn of(binding: &Binding<Arc<Block>>, layouts: &Layouts<'_>) -> Self {
        let Some(image) = binding.buffer.image() else {
            let (buffer, offset, range) = (binding.buffer.raw, binding.offset, binding.size);
            return Self::Buffer([vk::DescriptorBufferInfo { buffer, offset, range }]);
        };
        let info = vk::DescriptorImageInfo::default().image_view(image.view.raw);
        Self::Image([info.image_layout(layouts.of(image))])
    }
}

/// Writes `vkCmd*` calls into `target`. It is made only by [`Recorder::record`](super::recorder::Recorder::record), whose caller promises
/// that `target` is being recorded, by this thread alone, outside a render pass.
pub(super) struct Writer<'a> {
    pub(super) handles: &'a Handles,
    pub(super) target: vk::CommandBuffer,
}

impl Writer<'_> {
    /// Ends the debug labels of the scopes that only `open` has, and begins those that only `wanted` has.
    pub(super) fn change_scopes(&self, open: &Scopes, wanted: &Scopes) {
        let shared = open.shared_with(wanted);
        open.names()[shared..].iter().for_each(|_| self.end_label());
        wanted.names()[shared..].iter().for_each(|name| self.begin_label(name));
    }

    /// Begins a debug label, if the device takes them.
    fn begin_label(&self, name: &CStr) {
        if let Some(labels) = &self.handles.labels {
            // SAFETY: `target` is being recorded.
            unsafe {
                labels.cmd_begin_debug_utils_label(
                    self.target,
                    &vk::DebugUtilsLabelEXT::default().label_name(name),
                )
            };
        }
    }

    /// Ends the last label that [`Self::begin_label`] began.
    fn end_label(&self) {
        if let Some(labels) = &self.handles.labels {
            // SAFETY: `target` is being recorded, and has a label of ours open.
            unsafe { labels.cmd_end_debug_utils_label(self.target) };
        }
    }

    /// A global memory barrier.
    pub(super) fn barrier(&self, from: Scope, to: Scope) {
        let barrier = [vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(to.1)];
        let (device, target, flags) = (&self.handles.device, self.target, Default::default());
        // SAFETY: `target` is being recorded.
        unsafe { device.cmd_pipeline_barrier(target, from.0, to.0, flags, &barrier, &[], &[]) };
    }

    /// Changes the layouts of `images`, if there are any.
    pub(super) fn transition(&self, images: &[Transition]) {
        let (device, target, flags) = (&self.handles.device, self.target, Default::default());
        let stages = OUR_STAGES;
        if !images.is_empty() {
            // SAFETY: `target` is being recorded, and the host has said which layout each image starts in.
            unsafe { device.cmd_pipeline_barrier(target, stages, stages, flags, &[], &[], images) };
        }
    }

    /// Records one command, whose images are in `layouts`.
    ///
    /// # Safety
    /// `prepared` was made for `command`, and all that they refer to lives until `target` has finished.
    pub(super) unsafe fn command(&self, command: &Held, prepared: Prepared, layouts: &Layouts<'_>) {
        let (device, target) = (&self.handles.device, self.target);
        // SAFETY: `target` is being recorded, and the command list holds all that the command uses. A clear
        // is aligned to words, a copy is between two different buffers, and one to an image fills pixels
        // inside it.
        unsafe {
            match command {
                Held::Dispatch(dispatch) => {
                    self.bind(dispatch, prepared, layouts);
                    self.dispatch(dispatch);
                }
                Held::Timestamp(queries, number) => queries.write(device, target, *number),
                Held::Clear(range) => {
                    device.cmd_fill_buffer(target, range.buffer.raw, range.offset, range.size, 0);
                }
                Held::Copy([from, to]) => {
                    let regions = copy::regions(from.offset, to.offset, from.size);
                    device.cmd_copy_buffer(target, from.buffer.raw, to.buffer.raw, &regions);
                }
                Held::CopyToImage([from, to], pixels) => {
                    let Some(image) = to.buffer.image() else { return };
                    let (source, layout) = (from.buffer.raw, layouts.of(image));
                    let regions = [image.copy_region(from.offset, *pixels)];
                    device.cmd_copy_buffer_to_image(target, source, image.raw, layout, &regions);
                }
            }
        }
    }

    /// Binds the pipeline, the descriptors and the push constants of `dispatch`.
    ///
    /// # Safety
    /// As for [`Self::command`].
    unsafe fn bind(&self, dispatch: &HeldDispatch, prepared: Prepared, layouts: &Layouts<'_>) {
        let (pipeline, Prepared { spilled, set }) = (&dispatch.pipeline, prepared);
        let describe = |binding| Descriptor::of(binding, layouts);
        let mut descriptors: SmallVec<[_; 4]> =
            dispatch.descriptors().iter().map(describe).collect();
        let mut pushed = [0; PUSHED_PARAMS];
        match spilled {
            Some(params) => descriptors.push(Descriptor::Buffer([params])),
            None => pushed[..dispatch.params.len()].copy_from_slice(&dispatch.params),
        }
        let mut writes = SmallVec::<[_; 4]>::new();
        for (binding, descriptor) in (0..).zip(&descriptors) {
            let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding);
            let write = write.descriptor_type(pipeline.interface.descriptor_type(binding));
            writes.push(match descriptor {
                Descriptor::Buffer(info) => write.buffer_info(info),
                Descriptor::Image(info) => write.image_info(info),
            });
        }

        let (device, target) = (&self.handles.device, self.target);
        let (point, layout) = (vk::PipelineBindPoint::COMPUTE, pipeline.layout.raw);
        // SAFETY: the launcher made the bindings and the parameters for this pipeline, within the
        // device's limits, and the command list holds the pipeline and the buffers.
        unsafe {
            device.cmd_bind_pipeline(target, point, pipeline.compute.raw);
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
        }
    }

    /// Launches the workgroups of `dispatch`, inside its debug label if it has one.
    ///
    /// # Safety
    /// [`Self::bind`] has just been called for it.
    unsafe fn dispatch(&self, dispatch: &HeldDispatch) {
        let (device, target) = (&self.handles.device, self.target);
        let label = dispatch.label.as_ref().filter(|_| self.handles.labels.is_some());
        if let Some(label) = label {
            self.begin_label(&label.for_debuggers());
        }
        // SAFETY: the caller's promise, and the launcher keeps the workgroups within the device's limits.
        // Indirect counts are within the limits too, and in our own memory, which has the usage for them.
        unsafe {
            match dispatch.groups {
                Groups::Grid([x, y, z]) => device.cmd_dispatch(target, x, y, z),
                Groups::Indirect => {
                    let counts = &dispatch.bindings[dispatch.descriptors().len()];
                    // The other barriers leave out the `DRAW_INDIRECT` stage, because waiting in it is slower.
                    self.barrier(OUR_WRITES, INDIRECT_READS);
                    device.cmd_dispatch_indirect(target, counts.buffer.raw, counts.offset);
                }
            }
        }
        if label.is_some() {
            self.end_label();
        }
    }
}
