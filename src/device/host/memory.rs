//! Memory from the host's allocator.

use super::Owner;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;

/// What one of the library's buffers needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryRequest {
    /// The bytes needed, as in `VkMemoryRequirements`.
    pub size: u64,
    /// What the offset must be a multiple of, as in `VkMemoryRequirements`.
    pub alignment: u64,
    /// A bit for each memory type that will do, as in `VkMemoryRequirements`.
    pub memory_type_bits: u32,
    /// Whether the memory must be host-visible, coherent and mapped. Otherwise device-local is
    /// best.
    pub mapped: bool,
    /// Whether the CPU reads the memory, so that a cached type is best.
    pub read_back: bool,
}

/// A range of `VkDeviceMemory` that answers a [`MemoryRequest`].
#[derive(Debug)]
pub struct HostMemory {
    pub(in crate::device) memory: u64,
    pub(in crate::device) offset: u64,
    /// The CPU's address of the range, or null. It never changes, and is atomic only to make this
    /// type `Send` and `Sync`.
    pub(in crate::device) mapping: AtomicPtr<c_void>,
    _owner: Owner,
}

impl HostMemory {
    /// The range of `memory` that starts at `offset`. `mapping` is the address of the byte at
    /// `offset`, or null. `owner` is dropped when the library is done with the range, and should
    /// free it without calling this library.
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
