//! A command buffer of our own, in a pool of its own.

use crate::device::{failed, setup::handles::Handles};
use crate::error::Result;
use ash::vk::{self, CommandBufferUsageFlags as Usage};
use std::sync::Arc;

pub(super) struct CommandBuffer {
    pub(super) raw: vk::CommandBuffer,
    pool: vk::CommandPool,
    usage: Usage,
    handles: Arc<Handles>,
}

impl CommandBuffer {
    pub(super) fn new(handles: &Arc<Handles>, usage: Usage) -> Result<Self> {
        let mut info =
            vk::CommandPoolCreateInfo::default().queue_family_index(handles.queue_family);
        if usage == Usage::ONE_TIME_SUBMIT {
            info.flags = vk::CommandPoolCreateFlags::TRANSIENT;
        }
        // SAFETY: the device has a queue of this family.
        let pool = unsafe { handles.device.create_command_pool(&info, None) }
            .map_err(failed("vkCreateCommandPool"))?;
        let mut own =
            Self { raw: vk::CommandBuffer::null(), pool, usage, handles: handles.clone() };
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        // SAFETY: the pool is used by nothing else.
        own.raw = unsafe { handles.device.allocate_command_buffers(&info) }
            .map_err(failed("vkAllocateCommandBuffers"))?[0];
        Ok(own)
    }

    /// Replaces its commands with those that `record` writes.
    ///
    /// # Safety
    /// It is not in flight. If it is submitted, it is not dropped until that has ended.
    pub(super) unsafe fn fill(
        &mut self,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<()> {
        let device = &self.handles.device;
        let begin = vk::CommandBufferBeginInfo::default().flags(self.usage);
        // SAFETY: the caller's promise, and `&mut self` keeps other threads from the pool.
        unsafe {
            device
                .reset_command_pool(self.pool, Default::default())
                .map_err(failed("vkResetCommandPool"))?;
            device
                .begin_command_buffer(self.raw, &begin)
                .map_err(failed("vkBeginCommandBuffer"))?;
            record(self.raw)?;
            device.end_command_buffer(self.raw).map_err(failed("vkEndCommandBuffer"))
        }
    }
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        // SAFETY: the promise made to `fill`.
        unsafe { self.handles.device.destroy_command_pool(self.pool, None) };
    }
}
