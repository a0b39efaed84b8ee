//! Waiting for a submission.

use crate::device::failed;
use crate::device::setup::handles::Handles;
use crate::error::Result;
use ash::vk;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A GPU driver takes tens of microseconds to wake a sleeping thread, which is longer than most
/// calls run. So a wait polls for this long first.
const POLLING: Duration = Duration::from_micros(1000);

pub(in crate::device) struct Fence {
    pub(in crate::device) raw: vk::Fence,
    handles: Arc<Handles>,
}

impl Fence {
    pub(in crate::device) fn new(handles: &Arc<Handles>) -> Result<Arc<Self>> {
        // SAFETY: an unsignalled fence.
        let raw = unsafe { handles.device.create_fence(&Default::default(), None) };
        Ok(Arc::new(Self { raw: raw.map_err(failed("vkCreateFence"))?, handles: handles.clone() }))
    }

    /// Makes it unsignalled, or replaces it if another thread has yet to see it signalled.
    ///
    /// # Safety
    /// No submission is still to signal it.
    pub(super) unsafe fn renew(self: &mut Arc<Self>) -> Result<()> {
        match Arc::get_mut(self) {
            // SAFETY: the caller's promise, and no other thread has the fence.
            Some(fence) => unsafe { fence.handles.device.reset_fences(&[fence.raw]) }
                .map_err(failed("vkResetFences")),
            None => Self::new(&self.handles).map(|fence| *self = fence),
        }
    }

    pub(super) fn is_signalled(&self) -> Result<bool> {
        // SAFETY: a shared fence is never reset.
        unsafe { self.handles.device.get_fence_status(self.raw) }
            .map_err(failed("vkGetFenceStatus"))
    }

    pub(in crate::device) fn wait(&self, poll_first: bool) -> Result<()> {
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
