//! Waiting for a submission, whether we made it with a fence or a host made it for us.

use crate::device::{Handles, HostSubmission, Owned, failed, host::without_unwinding};
use crate::error::{Error, Result};
use ash::vk;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A GPU driver takes tens of microseconds to wake a sleeping thread, which is longer than most
/// calls run. So a wait polls for this long first.
const POLLING: Duration = Duration::from_micros(1000);

/// The means to learn that one submission has finished. A thread that waits takes a clone, so that it
/// need hold no lock. It is empty if the host panicked or lost its device while submitting, and then
/// reports a lost device.
#[derive(Clone, Default)]
pub(super) struct Completion(pub(super) Option<Arc<dyn HostSubmission>>);

/// The fence of a submission of our own. It answers the same questions as a host's submission.
pub(super) struct Fence {
    pub(super) object: Owned<vk::Fence>,
    handles: Arc<Handles>,
}

impl Completion {
    /// Whether the submission has finished. This does not block.
    pub(super) fn is_done(&self) -> Result<bool> {
        self.ask(|submission| submission.is_done())
    }

    /// Blocks until the submission has finished. With `poll_first`, it spins briefly before it sleeps.
    pub(super) fn wait(&self, poll_first: bool) -> Result<()> {
        let start = Instant::now();
        while poll_first && start.elapsed() < POLLING {
            if self.is_done()? {
                return Ok(());
            }
        }
        self.ask(|submission| submission.wait())
    }

    /// Waits, and tells whether the work's resources may now be freed. They may after the loss of the
    /// device, but not after a panic in the host's code, when the work may still be running.
    pub(super) fn wait_until_unused(&self) -> bool {
        matches!(self.ask(|submission| Ok(submission.wait())), Ok(Ok(()) | Err(Error::DeviceLost)))
    }

    fn ask<T>(&self, question: impl FnOnce(&dyn HostSubmission) -> Result<T>) -> Result<T> {
        without_unwinding(|| question(self.0.as_deref().ok_or(Error::DeviceLost)?))
    }
}

impl Fence {
    pub(super) fn new(handles: &Arc<Handles>) -> Result<Arc<Self>> {
        // SAFETY: an unsignalled fence. Its carrier holds it until the batch that signals it has finished.
        let object = unsafe { handles.create_fence(&Default::default())? };
        Ok(Arc::new(Self { object, handles: handles.clone() }))
    }

    /// Resets the fence for another submission. If another thread still holds it, and so has yet to see
    /// it signalled, it is replaced with a new one instead.
    ///
    /// # Safety
    /// No submission is still to signal it.
    pub(super) unsafe fn renew(self: &mut Arc<Self>) -> Result<()> {
        match Arc::get_mut(self) {
            // SAFETY: the caller's promise, and no other thread has the fence.
            Some(fence) => unsafe { fence.handles.device.reset_fences(&[fence.object.raw]) }
                .map_err(failed("vkResetFences")),
            None => Self::new(&self.handles).map(|fence| *self = fence),
        }
    }
}

impl HostSubmission for Fence {
    fn is_done(&self) -> Result<bool> {
        // SAFETY: a shared fence is never reset.
        unsafe { self.handles.device.get_fence_status(self.object.raw) }
            .map_err(failed("vkGetFenceStatus"))
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: a shared fence is never reset.
        unsafe { self.handles.device.wait_for_fences(&[self.object.raw], true, u64::MAX) }
            .map_err(failed("vkWaitForFences"))
    }
}
