//! What takes a batch to the queue: a command buffer of our own, or one of the host's.

use super::{
    batch::{Batch, Signal},
    command_buffer::CommandBuffer,
    fence::Fence,
    receipts::Receipt,
};
use crate::device::commands::recorder::Recorder;
use crate::device::host::without_unwinding;
use crate::device::memory::pool::Pool;
use crate::device::setup::handles::Handles;
use crate::device::{HostSubmission, HostSubmitter};
use crate::error::{Error, Result};
use ash::vk::{self, Handle};
use smallvec::SmallVec;
use std::{any::Any, sync::Arc};

pub(super) struct Carrier {
    pub(super) recorder: Recorder,
    route: Route,
}

enum Route {
    Own(OwnCommands),
    /// With what it last submitted.
    Host(Arc<dyn HostSubmitter>, Option<Arc<dyn HostSubmission>>),
}

struct OwnCommands {
    fence: Arc<Fence>,
    buffer: CommandBuffer,
    handles: Arc<Handles>,
}

/// The end of a submission. It is shared with threads that wait, so that they need hold no lock.
pub(super) enum Ending {
    Fence(Arc<Fence>),
    /// None if the host panicked or lost its device while submitting.
    Host(Option<Arc<dyn HostSubmission>>),
}

impl Carrier {
    pub(super) fn new(
        handles: &Arc<Handles>,
        memory: &Arc<Pool>,
        submitter: Option<&Arc<dyn HostSubmitter>>,
    ) -> Result<Self> {
        let route = match submitter {
            Some(submitter) => Route::Host(submitter.clone(), None),
            None => Route::Own(OwnCommands::new(handles)?),
        };
        Ok(Self { recorder: Recorder::new(handles.clone(), memory.clone()), route })
    }

    pub(super) fn ending(&self) -> Ending {
        match &self.route {
            Route::Own(own) => Ending::Fence(own.fence.clone()),
            Route::Host(_, submission) => Ending::Host(submission.clone()),
        }
    }

    /// After any failure but the loss of the device, nothing has been submitted.
    ///
    /// # Safety
    /// The carrier is new, or has finished. No other thread is submitting. If anything is submitted, the carrier and
    /// the batch are kept as they are until its ending has been waited for.
    pub(super) unsafe fn submit(
        &mut self,
        batch: &Batch,
        receipt: Receipt,
        signal: Option<Signal>,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and both routes give a command buffer that is being recorded.
        let mut record =
            |target| unsafe { self.recorder.record(target, &batch.list, Some(receipt)) };
        match &mut self.route {
            // SAFETY: the caller's promise.
            Route::Own(own) => unsafe { own.submit(record, batch, signal) },
            Route::Host(submitter, submission) => {
                let mut owners: Vec<&dyn Any> =
                    batch.list.owners().map(|owner| &**owner as _).collect();
                owners.sort_unstable_by_key(|&owner| std::ptr::from_ref(owner).addr());
                owners.dedup_by_key(|owner| std::ptr::from_ref(*owner).addr());
                *submission = None;
                let submit = || {
                    submitter.submit(&owners, &mut |target| record(Handle::from_raw(target.raw)))
                };
                *submission = Some(without_unwinding(submit)?.into());
                Ok(())
            }
        }
    }
}

impl Ending {
    pub(super) fn has_come(&self) -> Result<bool> {
        match self {
            Self::Fence(fence) => fence.is_signalled(),
            Self::Host(host) => {
                without_unwinding(|| host.as_ref().ok_or(Error::DeviceLost)?.is_done())
            }
        }
    }

    /// Waits, and tells whether the work is known to be over, as that of a lost device is. After a panic of the host's, it
    /// may still be running.
    pub(super) fn outlast(&self) -> bool {
        let outcome = match self {
            Self::Fence(fence) => Ok(fence.wait(false)),
            Self::Host(host) => {
                without_unwinding(|| Ok(host.as_ref().ok_or(Error::DeviceLost)?.wait()))
            }
        };
        matches!(outcome, Ok(Ok(()) | Err(Error::DeviceLost)))
    }

    pub(super) fn wait(&self, poll_first: bool) -> Result<()> {
        match self {
            Self::Fence(fence) => fence.wait(poll_first),
            Self::Host(host) => {
                without_unwinding(|| host.as_ref().ok_or(Error::DeviceLost)?.wait())
            }
        }
    }
}

impl OwnCommands {
    fn new(handles: &Arc<Handles>) -> Result<Self> {
        let fence = Fence::new(handles)?;
        let buffer = CommandBuffer::new(handles, vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)?;
        Ok(Self { fence, buffer, handles: handles.clone() })
    }

    /// # Safety
    /// As for [`Carrier::submit`].
    unsafe fn submit(
        &mut self,
        record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
        batch: &Batch,
        signal: Option<Signal>,
    ) -> Result<()> {
        let (waits, wait_values) = batch.wait.unzip();
        let (signals, signal_values) = signal.unzip();
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(wait_values.as_slice())
            .signal_semaphore_values(signal_values.as_slice());
        let opening = batch.opening.as_ref().map(|opening| opening.raw());
        let commands: SmallVec<[_; 2]> = opening.into_iter().chain([self.buffer.raw]).collect();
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
        unsafe {
            self.fence.renew()?;
            self.buffer.fill(record)?;
            self.handles.submit(submit, self.fence.raw)
        }
    }
}
