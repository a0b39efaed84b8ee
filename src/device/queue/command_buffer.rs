//! A command buffer of our own. Each has its own pool, so that resetting or recording it needs no
//! lock.

use crate::device::{Handles, Owned, failed};
use crate::error::Result;
use ash::vk::{self, CommandBufferUsageFlags as Usage};
use std::sync::Arc;

pub(super) struct CommandBuffer {
    pub(super) raw: vk::CommandBuffer,
    pool: Owned<vk::CommandPool>,
    usage: Usage,
    pub(super) handles: Arc<Handles>,
}

impl CommandBuffer {
    pub(super) fn new(handles: &Arc<Handles>, usage: Usage) -> Result<Self> {
        let mut info =
            vk::CommandPoolCreateInfo::default().queue_family_index(handles.queue_family);
        if usage == Usage::ONE_TIME_SUBMIT {
            info.flags = vk::CommandPoolCreateFlags::TRANSIENT;
        }
        // SAFETY: the device has a queue of this family. The caller of `fill` promises not to drop the
        // buffer, and so this pool, while it is in flight.
        let pool = unsafe { handles.create_command_pool(&info)? };
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool.raw).command_buffer_count(1);
        // SAFETY: the pool is used by nothing else.
        let raw = unsafe { handles.device.allocate_command_buffers(&info) }
            .map_err(failed("vkAllocateCommandBuffers"))?[0];
        Ok(Self { raw, pool, usage, handles: handles.clone() })
    }

    /// Resets the command buffer, and has `record` write its new commands.
    ///
    /// # Safety
    /// The command buffer is not in flight. If it is then submitted, it is not dropped until that
    /// has ended.
    pub(super) unsafe fn fill(
        &mut self,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<()> {
        let device = &self.handles.device;
        let begin = vk::CommandBufferBeginInfo::default().flags(self.usage);
        // SAFETY: the caller's promise, and `&mut self` keeps other threads from the pool.
        unsafe {
            let reset = device.reset_command_pool(self.pool.raw, Default::default());
            reset.map_err(failed("vkResetCommandPool"))?;
            let begun = device.begin_command_buffer(self.raw, &begin);
            begun.map_err(failed("vkBeginCommandBuffer"))?;
            record(self.raw)?;
            device.end_command_buffer(self.raw).map_err(failed("vkEndCommandBuffer"))
        }
    }
}
