//! One submission: what it runs, and the command buffer of our own that carries it.

use super::{fence::Fence, receipts::Receipt};
use crate::device::commands::{list::CommandList, recorder::Recorder};
use crate::device::failed;
use crate::device::memory::pool::Pool;
use crate::device::setup::handles::Handles;
use crate::error::Result;
use ash::vk;
use std::sync::Arc;

/// A batch is submitted when it has this many commands, or this much work. The second keeps a
/// submission far below the two seconds after which Windows resets a device.
const MAX_COMMANDS: usize = 64;
const MAX_WORK: u64 = 1 << 29;

/// A value of a timeline semaphore.
pub(super) type Signal = (vk::Semaphore, u64);

pub(super) struct Batch {
    /// Its place in the order of submission, from 1 on.
    pub(in crate::device) number: u64,
    pub(in crate::device) list: CommandList,
    /// A timeline semaphore to wait for first, and its value.
    pub(in crate::device) wait: Option<Signal>,
}

pub(super) struct Carrier {
    /// Shared with threads that wait, so that they need hold no lock.
    pub(in crate::device) fence: Arc<Fence>,
    pub(in crate::device) recorder: Recorder,
    pool: vk::CommandPool,
    buffer: vk::CommandBuffer,
    handles: Arc<Handles>,
}

impl Batch {
    pub(super) fn is_full(&self) -> bool {
        self.list.entries().len() >= MAX_COMMANDS || self.list.work() >= MAX_WORK
    }
}

impl Carrier {
    pub(in crate::device) fn new(handles: &Arc<Handles>, memory: &Arc<Pool>) -> Result<Self> {
        let (fence, recorder) =
            (Fence::new(handles)?, Recorder::new(handles.clone(), memory.clone()));
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::TRANSIENT)
            .queue_family_index(handles.queue_family);
        // SAFETY: the device has a queue of this family.
        let pool = unsafe { handles.device.create_command_pool(&info, None) }
            .map_err(failed("vkCreateCommandPool"))?;
        let buffer = vk::CommandBuffer::null();
        let mut carrier = Self { fence, recorder, pool, buffer, handles: handles.clone() };
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        // SAFETY: the pool is this carrier's own.
        carrier.buffer = unsafe { handles.device.allocate_command_buffers(&info) }
            .map_err(failed("vkAllocateCommandBuffers"))?[0];
        Ok(carrier)
    }

    /// After any failure but the loss of the device, nothing has been submitted.
    ///
    /// # Safety
    /// The carrier is new, or has finished. No other thread is
    /// submitting. If anything is submitted, the carrier and the batch are kept as they are until
    /// the fence has been waited for.
    pub(in crate::device) unsafe fn submit(
        &mut self,
        batch: &Batch,
        receipt: Receipt,
        signal: Option<Signal>,
    ) -> Result<()> {
        let (waits, wait_values) = batch.wait.unzip();
        let (signals, signal_values) = signal.unzip();
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(wait_values.as_slice())
            .signal_semaphore_values(signal_values.as_slice());
        let (commands, stages) =
            ([self.buffer], waits.map(|_| vk::PipelineStageFlags::ALL_COMMANDS));
        let mut submit = vk::SubmitInfo::default()
            .command_buffers(&commands)
            .wait_semaphores(waits.as_slice())
            .wait_dst_stage_mask(stages.as_slice())
            .signal_semaphores(signals.as_slice());
        if waits.or(signals).is_some() {
            submit = submit.push_next(&mut values);
        }
        let device = &self.handles.device;
        let once = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the caller's promise.
        unsafe {
            self.fence.renew()?;
            device
                .reset_command_pool(self.pool, Default::default())
                .map_err(failed("vkResetCommandPool"))?;
            device
                .begin_command_buffer(self.buffer, &once)
                .map_err(failed("vkBeginCommandBuffer"))?;
            self.recorder.record(self.buffer, &batch.list, Some(receipt))?;
            device.end_command_buffer(self.buffer).map_err(failed("vkEndCommandBuffer"))?;
            self.handles.submit(submit, self.fence.raw)
        }
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        // SAFETY: the caller of `submit` promised to wait first.
        unsafe { self.handles.device.destroy_command_pool(self.pool, None) };
    }
}
