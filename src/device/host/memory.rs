//! Memory from the host's allocator.

use super::Owner;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;

/// What one of the library's buffers needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryRequest {
    /// As in `VkMemoryRequirements`.
    pub size: u64,
    /// As in `VkMemoryRequirements`.
    pub alignment: u64,
    /// As in `VkMemoryRequirements`.
    pub memory_type_bits: u32,
    /// Whether it must be host-visible, coherent and mapped. Otherwise device-local is best.
    pub mapped: bool,
    /// Whether the CPU reads it, so that cached memory is best.
    pub read_back: bool,
}

/// A range of `VkDeviceMemory` that answers a [`MemoryRequest`].
pub struct HostMemory {
    pub(in crate::device) memory: u64,
    pub(in crate::device) offset: u64,
    /// Atomic only so that threads can share it.
    pub(in crate::device) mapping: AtomicPtr<c_void>,
    _owner: Owner,
}

impl HostMemory {
    /// `mapping` is the address of the byte at `offset`, or null. `owner` is dropped when the library
    /// is done with the range, and should free it without calling this library.
    ///
    /// # Safety
    /// The range meets the request that it is returned for. Nothing else uses it, and it stays
    /// allocated and mapped, until `owner` is dropped.
    pub unsafe fn new(
        memory: u64,
        offset: u64,
        mapping: *mut c_void,
        owner: impl Send + Sync + 'static,
    ) -> Self {
        Self { memory, offset, mapping: AtomicPtr::new(mapping), _owner: Arc::new(owner) }
    }
}

impl std::fmt::Debug for HostMemory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HostMemory({:#x} at {})", self.memory, self.offset)
    }
}
