//! What takes a batch to the queue: a command buffer and a fence of our own, or the host's
//! submitter.

use super::batch::{Batch, Signal};
use super::fence::{Completion, Fence};
use super::{command_buffer::CommandBuffer, receipts::Receipt};
use crate::device::commands::recorder::Recorder;
use crate::device::{HostCommandBuffer, HostSubmitter, Pool, host::without_unwinding};
use crate::error::Result;
use ash::vk::{self, Handle};
use smallvec::SmallVec;
use std::{any::Any, sync::Arc};

/// The resources that one batch needs while it is in flight. They are reused for a later batch.
pub(super) struct Carrier {
    pub(super) recorder: Recorder,
    /// Follows the carrier's last submission.
    pub(super) completion: Completion,
    route: Route,
}

enum Route {
    /// We record a command buffer of our own, and submit it with this fence.
    Own(CommandBuffer, Arc<Fence>),
    /// The host supplies the command buffer, and submits it.
    Host(Arc<dyn HostSubmitter>),
}

impl Carrier {
    pub(super) fn new(pool: &Arc<Pool>) -> Result<Self> {
        let (handles, usage) = (&pool.handles, vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let route = match &handles.hooks.submitter {
            Some(submitter) => Route::Host(submitter.clone()),
            None => Route::Own(CommandBuffer::new(handles, usage)?, Fence::new(handles)?),
        };
        Ok(Self { recorder: Recorder::new(pool.clone()), completion: Completion::default(), route })
    }

    /// Records `batch` and then `receipt`, and submits them. After any failure but the loss of the
    /// device, nothing has been submitted.
    ///
    /// # Safety
    /// The carrier is new, or has finished. No other thread is submitting. If anything is submitted, the carrier and
    /// the batch are kept as they are until its completion has been waited for.
    pub(super) unsafe fn submit(
        &mut self,
        batch: &Batch,
        receipt: Receipt,
        signal: Option<Signal>,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and both routes give a command buffer that is being recorded.
        let mut record =
            |target| unsafe { self.recorder.record(target, &batch.list, Some(receipt)) };
        // The last completion shares the fence, which can be reset only if nothing else holds it.
        self.completion = Completion::default();
        match &mut self.route {
            // SAFETY: the caller's promise.
            Route::Own(buffer, fence) => unsafe {
                let outcome = fence.renew().and_then(|()| buffer.fill(record));
                self.completion = Completion(Some(fence.clone()));
                outcome.and_then(|()| submit_own(buffer, fence, batch, signal))
            },
            Route::Host(submitter) => {
                let owners = batch.list.owners().map(|owner| &**owner as &dyn Any);
                let mut owners: Vec<_> = owners.collect();
                owners.sort_unstable_by_key(|&owner| std::ptr::from_ref(owner).addr());
                owners.dedup_by_key(|owner| std::ptr::from_ref(*owner).addr());
                let mut fill = |target: &HostCommandBuffer| record(Handle::from_raw(target.raw));
                let submit = || submitter.submit(&owners, &mut fill);
                self.completion = Completion(Some(without_unwinding(submit)?.into()));
                Ok(())
            }
        }
    }
}

/// Submits the prerecorded opening of `batch`, if it has one, and then `buffer`.
///
/// # Safety
/// As for [`Carrier::submit`]. `buffer` has been filled, and `fence` is unsignalled.
unsafe fn submit_own(
    buffer: &CommandBuffer,
    fence: &Fence,
    batch: &Batch,
    signal: Option<Signal>,
) -> Result<()> {
    let (waits, wait_values) = batch.wait.unzip();
    let (signals, signal_values) = signal.unzip();
    let mut values = vk::TimelineSemaphoreSubmitInfo::default()
        .wait_semaphore_values(wait_values.as_slice())
        .signal_semaphore_values(signal_values.as_slice());
    let opening = batch.opening.as_ref().map(|opening| opening.buffer.raw);
    let commands: SmallVec<[_; 2]> = opening.into_iter().chain([buffer.raw]).collect();
    let stages = waits.map(|_| vk::PipelineStageFlags::ALL_COMMANDS);
    let mut submit = vk::SubmitInfo::default()
        .command_buffers(&commands)
        .wait_semaphores(waits.as_slice())
        .wait_dst_stage_mask(stages.as_slice())
        .signal_semaphores(signals.as_slice());
    if waits.or(signals).is_some() {
        submit = submit.push_next(&mut values);
    }
    // SAFETY: the caller's promise.
    unsafe { buffer.handles.submit(submit, fence.object.raw) }
}
