//! What a host hands over. A host is an engine or an application that already has a Vulkan device,
//! and lets this library work on it. Handles are plain `u64`, so that any Vulkan binding can supply
//! them.

#[cfg(feature = "ash-038")]
mod ash_038;
mod device;
mod features;
mod gpu;
mod image;
mod memory;
mod objects;
mod submitter;

pub use device::HostDevice;
pub use features::Features;
pub use gpu::HostGpu;
pub use image::{HostImage, ImageInfo};
pub use memory::{HostMemory, MemoryRequest};
pub use objects::{HostBuffer, HostCommandBuffer, HostSemaphore};
pub(super) use submitter::without_unwinding;
pub use submitter::{HostSubmission, HostSubmitter};

use crate::error::Result;
use std::{any::Any, sync::Arc};

/// A value that the host gives us to keep one of its objects alive. We drop it when we are done
/// with that object.
pub(super) type Owner = Arc<dyn Any + Send + Sync>;

/// Locks the queue, and calls its argument with the `VkQueue`.
type QueueAccess = Arc<dyn Fn(&mut dyn FnMut(u64)) + Send + Sync>;

/// The callback of [`HostDevice::allocator`].
pub(super) type HostAllocator = Arc<dyn Fn(&MemoryRequest) -> Option<HostMemory> + Send + Sync>;

/// The callbacks and the owner that a host supplies with its device. A device that we created
/// ourselves has only `queue`. At most one of `queue` and `submitter` is set.
#[derive(Clone, Default)]
pub(super) struct Hooks {
    pub(super) queue: Option<QueueAccess>,
    pub(super) submitter: Option<Arc<dyn HostSubmitter>>,
    pub(super) allocator: Option<HostAllocator>,
    /// Keeps the host's device alive. It is declared last, so that it outlives the callbacks.
    pub(super) _owner: Option<Owner>,
}

impl Hooks {
    /// Fails if the host's submitter has withdrawn a buffer or an image that one of `owners` stands for.
    pub(super) fn check_owners<'a>(&self, mut all: impl Iterator<Item = &'a Owner>) -> Result<()> {
        let Some(submitter) = &self.submitter else { return Ok(()) };
        all.try_for_each(|owner| without_unwinding(|| submitter.check(&**owner)))
    }
}
