//! Vulkan buffers and their memory.

use super::{Capabilities, failed, handles::Handles, lock};
use crate::error::{Error, Result};
use ash::vk;
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// Memory objects start small, so that a small user stays small, and grow to this.
const MEMORY_OBJECT_BYTES: [u64; 2] = [4 << 20, 64 << 20];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Heap {
    Device,
    /// Written by the host.
    Upload,
    /// Read by the host.
    Download,
}

pub(super) struct Memory {
    // Declared first, because it must drop before the device.
    allocator: Mutex<Allocator>,
    handles: Arc<Handles>,
    direct_transfers: bool,
}

/// A buffer with its memory. Queued work holds it, so it is idle when it has one owner.
pub(super) struct Block {
    pub(super) raw: vk::Buffer,
    pub(super) size: u64,
    pub(super) heap: Heap,
    /// The last batch that writes it.
    written_by: AtomicU64,
    allocation: Allocation,
    memory: Arc<Memory>,
}

impl Memory {
    pub(super) fn new(handles: Arc<Handles>, capabilities: &Capabilities) -> Result<Arc<Self>> {
        let [first, largest] = MEMORY_OBJECT_BYTES;
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: handles.instance().clone(),
            device: handles.device.clone(),
            physical_device: handles.physical,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: AllocationSizes::new(first, first)
                .with_max_device_memblock_size(largest)
                .with_max_host_memblock_size(largest),
        });
        let allocator = Mutex::new(allocator.map_err(allocation_error)?);
        Ok(Arc::new(Self { allocator, handles, direct_transfers: capabilities.direct_transfers }))
    }

    pub(super) fn create(self: &Arc<Self>, heap: Heap, size: u64) -> Result<Block> {
        use vk::BufferUsageFlags as Usage;
        let (location, usage) = match heap {
            Heap::Device => (MemoryLocation::GpuOnly, Usage::STORAGE_BUFFER),
            Heap::Upload => (MemoryLocation::CpuToGpu, Usage::UNIFORM_BUFFER),
            Heap::Download => (MemoryLocation::GpuToCpu, Usage::empty()),
        };
        let device = &self.handles.device;
        let usage = usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // SAFETY: the pool asks only for sizes that are not zero and within the device's limit.
        let raw = unsafe { device.create_buffer(&info, None) }.map_err(failed("vkCreateBuffer"))?;
        let (written_by, allocation) = Default::default();
        let mut block = Block { raw, size, heap, written_by, allocation, memory: self.clone() };

        let description = AllocationCreateDesc {
            name: "vkarray",
            // SAFETY: the buffer was just created.
            requirements: unsafe { device.get_buffer_memory_requirements(raw) },
            location,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let allocation = lock(&self.allocator).allocate(&description);
        block.allocation = allocation.map_err(allocation_error)?;
        // SAFETY: the allocation meets the buffer's requirements, and is the buffer's alone.
        unsafe {
            device.bind_buffer_memory(raw, block.allocation.memory(), block.allocation.offset())
        }
        .map_err(failed("vkBindBufferMemory"))?;
        Ok(block)
    }
}

impl Block {
    pub(super) fn written_by(&self) -> u64 {
        self.written_by.load(Ordering::Acquire)
    }

    pub(super) fn set_written_by(&self, batch: u64) {
        self.written_by.store(batch, Ordering::Release);
    }

    pub(super) fn is_host_writable(&self) -> bool {
        self.heap != Heap::Device || self.is_direct(vk::MemoryPropertyFlags::empty())
    }

    /// Reading uncached memory is slower than copying it to cached memory first.
    pub(super) fn is_host_readable(&self) -> bool {
        self.heap == Heap::Download || self.is_direct(vk::MemoryPropertyFlags::HOST_CACHED)
    }

    fn is_direct(&self, also: vk::MemoryPropertyFlags) -> bool {
        let needed = vk::MemoryPropertyFlags::HOST_COHERENT | also;
        self.memory.direct_transfers && self.allocation.memory_properties().contains(needed)
    }

    /// Copies `bytes` to `offset`.
    ///
    /// # Safety
    /// Neither the device nor another thread is using that range.
    pub(super) unsafe fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let start = self.mapped(offset, bytes.len())?;
        // SAFETY: the range is mapped, and the caller has it to itself.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// The bytes at `offset`.
    ///
    /// # Safety
    /// Nothing writes that range while the slice lives.
    pub(super) unsafe fn read(&self, offset: u64, len: usize) -> Result<&[u8]> {
        let start = self.mapped(offset, len)?;
        // SAFETY: the range is mapped, and the caller keeps writers away.
        Ok(unsafe { std::slice::from_raw_parts(start, len) })
    }

    fn mapped(&self, offset: u64, len: usize) -> Result<*mut u8> {
        let base = self.allocation.mapped_ptr().filter(|_| offset + len as u64 <= self.size);
        let unmapped = || Error::Vulkan { call: "vkMapMemory", cause: "not mapped".to_owned() };
        Ok(base.ok_or_else(unmapped)?.as_ptr().cast::<u8>().wrapping_add(offset as usize))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: queued work holds the blocks that it uses, so none uses this one.
        unsafe { self.memory.handles.device.destroy_buffer(self.raw, None) };
        if let Err(error) = lock(&self.memory.allocator).free(std::mem::take(&mut self.allocation))
        {
            tracing::warn!(%error, "device memory could not be freed");
        }
    }
}

fn allocation_error(error: AllocationError) -> Error {
    let call = "vkAllocateMemory";
    match error {
        AllocationError::OutOfMemory => Error::OutOfMemory { during: call },
        // gpu-allocator has no variant for the host running out.
        AllocationError::Internal(text) if text.contains("memory allocation has failed") => {
            Error::OutOfMemory { during: call }
        }
        other => Error::Vulkan { call, cause: other.to_string() },
    }
}
