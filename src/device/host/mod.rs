//! What an engine hands over. Handles are plain `u64`, so that any Vulkan binding can supply them.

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

use std::{any::Any, sync::Arc};

/// Something of the host's that is dropped only when we are done with its handles.
pub(super) type Owner = Arc<dyn Any + Send + Sync>;

/// Calls its argument with the host's queue, which it has locked.
pub(super) type QueueAccess = Arc<dyn Fn(&mut dyn FnMut(u64)) + Send + Sync>;

pub(super) type HostAllocator = Arc<dyn Fn(&MemoryRequest) -> Option<HostMemory> + Send + Sync>;
