//! One command buffer of our own, with its fence.

use super::{Command, failed, handles::Handles, recorder::Recorder};
use crate::error::Result;
use ash::vk;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A GPU driver takes tens of microseconds to wake a sleeping thread, which is longer than most
/// calls run. So a wait polls for this long first.
const POLLING: Duration = Duration::from_micros(1000);

/// A value of a timeline semaphore.
pub(super) type Signal = (vk::Semaphore, u64);

pub(super) struct Batch {
    /// Its place in the order of submission.
    pub(super) number: u64,
    pub(super) commands: u32,
    pub(super) work: u64,
    /// Shared with threads that wait, so that they need hold no lock.
    pub(super) fence: Arc<Fence>,
    pub(super) recorder: Recorder,
    /// A timeline semaphore to wait for first, and its value.
    pub(super) wait: Option<Signal>,
    pool: vk::CommandPool,
    buffer: vk::CommandBuffer,
    handles: Arc<Handles>,
}

pub(super) struct Fence {
    raw: vk::Fence,
    handles: Arc<Handles>,
}

impl Batch {
    pub(super) fn new(handles: Arc<Handles>, recorder: Recorder) -> Result<Self> {
        let fence = Fence::new(&handles)?;
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::TRANSIENT)
            .queue_family_index(handles.queue_family);
        // SAFETY: the device has a queue of this family.
        let pool = unsafe { handles.device.create_command_pool(&info, None) }
            .map_err(failed("vkCreateCommandPool"))?;
        let buffer = vk::CommandBuffer::null();
        let mut batch = Self {
            number: 0,
            commands: 0,
            work: 0,
            fence,
            recorder,
            wait: None,
            pool,
            buffer,
            handles,
        };
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        // SAFETY: the pool is this batch's own.
        batch.buffer = unsafe { batch.handles.device.allocate_command_buffers(&info) }
            .map_err(failed("vkAllocateCommandBuffers"))?[0];
        Ok(batch)
    }

    /// # Safety
    /// The batch is new or has been reset.
    pub(super) unsafe fn begin(&mut self, number: u64) -> Result<()> {
        (self.number, self.commands, self.work) = (number, 0, 0);
        let device = &self.handles.device;
        let flags = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
        // SAFETY: the buffer is not in use.
        unsafe {
            device
                .reset_command_pool(self.pool, Default::default())
                .map_err(failed("vkResetCommandPool"))?;
            device
                .begin_command_buffer(
                    self.buffer,
                    &vk::CommandBufferBeginInfo::default().flags(flags),
                )
                .map_err(failed("vkBeginCommandBuffer"))?;
            self.recorder.start(self.buffer);
        }
        Ok(())
    }

    /// # Safety
    /// The batch has begun and has not been submitted.
    pub(super) unsafe fn record(&mut self, command: &Command) -> Result<()> {
        // SAFETY: the buffer is being recorded, and the recorder lives as long as it does.
        unsafe { self.recorder.record(self.buffer, command)? };
        self.commands += 1;
        self.work += command.work();
        Ok(())
    }

    /// # Safety
    /// As for `record`. No other thread is submitting. If this succeeds, the batch is neither reset
    /// nor dropped before its fence has been waited for.
    pub(super) unsafe fn submit(&mut self, signal: Option<Signal>) -> Result<()> {
        let (waits, wait_values) = self.wait.take().unzip();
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
        // SAFETY: the caller's promise.
        unsafe {
            self.recorder.finish(self.buffer);
            self.handles
                .device
                .end_command_buffer(self.buffer)
                .map_err(failed("vkEndCommandBuffer"))?;
            self.handles.submit(submit, self.fence.raw)
        }
    }

    /// # Safety
    /// The fence has been signalled.
    pub(super) unsafe fn reset(&mut self) -> Result<()> {
        // SAFETY: the work has finished.
        unsafe { self.recorder.reset()? };
        match Arc::get_mut(&mut self.fence) {
            // SAFETY: no other thread has the fence.
            Some(fence) => unsafe { self.handles.device.reset_fences(&[fence.raw]) }
                .map_err(failed("vkResetFences")),
            // Another thread has yet to see it signalled.
            None => Fence::new(&self.handles).map(|fence| self.fence = fence),
        }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: the caller of `submit` promised to wait first.
        unsafe { self.handles.device.destroy_command_pool(self.pool, None) };
    }
}

impl Fence {
    fn new(handles: &Arc<Handles>) -> Result<Arc<Self>> {
        // SAFETY: an unsignalled fence.
        let raw = unsafe { handles.device.create_fence(&Default::default(), None) };
        Ok(Arc::new(Self { raw: raw.map_err(failed("vkCreateFence"))?, handles: handles.clone() }))
    }

    pub(super) fn is_signalled(&self) -> Result<bool> {
        // SAFETY: a shared fence is never reset.
        unsafe { self.handles.device.get_fence_status(self.raw) }
            .map_err(failed("vkGetFenceStatus"))
    }

    pub(super) fn wait(&self, poll_first: bool) -> Result<()> {
        let start = Instant::now();
        while poll_first && start.elapsed() < POLLING {
            if self.is_signalled()? {
                return Ok(());
            }
        }
        // SAFETY: a shared fence is never reset.
        unsafe { self.handles.device.wait_for_fences(&[self.raw], true, u64::MAX) }
            .map_err(failed("vkWaitForFences"))
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: its batch has finished, or was never submitted.
        unsafe { self.handles.device.destroy_fence(self.raw, None) };
    }
}
