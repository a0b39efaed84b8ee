//! The host's buffers, command buffers and semaphores.

use super::Owner;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

/// A range of the host's `VkBuffer`, for [`Context::wrap`](crate::Context::wrap).
#[derive(Clone, Debug)]
#[must_use]
pub struct HostBuffer {
    pub(in crate::device) raw: u64,
    pub(crate) bytes: Range<u64>,
    pub(in crate::device) owner: Option<Owner>,
}

/// The host's `VkCommandBuffer`, for [`Context::record`](crate::Context::record).
#[derive(Debug)]
pub struct HostCommandBuffer {
    pub(in crate::device) raw: u64,
    /// Makes the type neither `Send` nor `Sync`, since Vulkan lets only one thread at a time
    /// record.
    _one_thread: PhantomData<*mut ()>,
}

/// The host's timeline `VkSemaphore`, for [`Context::wait_semaphore`](crate::Context::wait_semaphore)
/// and [`Context::signal_semaphore`](crate::Context::signal_semaphore).
#[derive(Clone, Copy, Debug)]
pub struct HostSemaphore(pub(in crate::device) u64);

impl HostBuffer {
    /// The `bytes` of `buffer`. Both ends must be multiples of 4.
    ///
    /// # Safety
    /// The buffer belongs to the device of each context that wraps it. It has memory bound,
    /// `STORAGE_BUFFER` usage and those bytes, and the context's queue family may use it. It outlives
    /// the arrays that wrap it and all work on them; see [`keeping`](Self::keeping). It shares no
    /// memory with another wrapped buffer. The host's uses of the range are ordered with that work.
    pub unsafe fn new(buffer: u64, bytes: Range<u64>) -> Self {
        Self { raw: buffer, bytes, owner: None }
    }

    /// Holds `owner` until no array, queued work or recording uses the buffer. Dropping it must not
    /// call this library.
    pub fn keeping(self, owner: impl Send + Sync + 'static) -> Self {
        Self { owner: Some(Arc::new(owner)), ..self }
    }
}

impl HostCommandBuffer {
    /// Wraps a `VkCommandBuffer`. Recording into it changes its bound compute pipeline, its compute
    /// descriptor sets and its push constants.
    ///
    /// # Safety
    /// While this value is in use, the command buffer is being recorded, outside a render pass, and
    /// no other thread uses its pool. It belongs to the context's device and queue family. It is
    /// submitted only to the context's queue, if that has one. Each
    /// [`Recording`](crate::embed::Recording) made in it is kept until it has finished for the last time.
    pub unsafe fn new(command_buffer: u64) -> Self {
        Self { raw: command_buffer, _one_thread: PhantomData }
    }
}

impl HostSemaphore {
    /// Wraps a `VkSemaphore`.
    ///
    /// # Safety
    /// `semaphore` is a timeline semaphore of the context's device, and outlives the work that uses
    /// it. The values that it is made to signal keep rising. Each value that is waited for gets
    /// signalled, and that does not depend on a later call of the context returning, since any call
    /// may wait.
    pub unsafe fn new(semaphore: u64) -> Self {
        Self(semaphore)
    }
}
