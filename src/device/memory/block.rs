//! Blocks: each is a `VkBuffer` with the memory bound to it. The memory comes from gpu-allocator,
//! or from the host's allocator.

use super::{image::Image, mapping::ATOM_BYTES};
use crate::device::host::{HostAllocator, HostMemory, MemoryRequest, Owner};
use crate::device::{Handles, failed, lock};
use crate::error::{Error, Result};
use ash::vk::{self, Handle, MemoryRequirements};
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// The first and the largest size of the `VkDeviceMemory` objects that blocks share. They start
/// small, so that a program that uses little memory reserves little.
const MEMORY_OBJECT_BYTES: [u64; 2] = [4 << 20, 64 << 20];

/// What a block is for, which decides its buffer usage and its memory type. This is not a
/// `VkMemoryHeap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::device) enum Heap {
    /// The elements of arrays, and scratch.
    Device,
    /// Staging memory that the CPU writes.
    Upload,
    /// Staging memory that the CPU reads.
    Download,
    /// The words that batches write to prove that they ran. The CPU reads them, and they are
    /// coherent, so that reading needs no invalidation, which could fail.
    Receipts,
    /// Fault words. They are coherent, since the CPU reads them while kernels may be writing them.
    Faults,
    /// Uniform memory for parameters, which the CPU writes when a batch is submitted. It does not
    /// count against the memory limit, or calls that were already accepted might never be able to
    /// run.
    Params,
}

impl Heap {
    /// How much of a block of `size` bytes counts against the memory limit.
    fn counted(self, size: u64) -> u64 {
        if self == Self::Params { 0 } else { size }
    }
}

/// Creates blocks, and keeps their total within a limit.
pub(in crate::device) struct Memory {
    // Declared first, because it frees memory when it is dropped, and so must go before the device.
    allocator: Mutex<Allocator>,
    pub(super) handles: Arc<Handles>,
    /// The bytes of all blocks, except wrapped ones and those of [`Heap::Params`].
    used: AtomicU64,
    /// The most that `used` may be.
    pub(in crate::device) limit: u64,
}

/// A buffer with its memory. Queued work holds an `Arc` of each block that it uses, so the device
/// is not using a block whose `Arc` is unique.
pub(crate) struct Block {
    pub(in crate::device) raw: vk::Buffer,
    /// The bytes of the buffer. For a host's buffer, this is the end of the wrapped range.
    pub(in crate::device) size: u64,
    pub(in crate::device) heap: Heap,
    /// The number of the last batch that writes the block, which a read by the CPU must wait for.
    written_by: AtomicU64,
    pub(super) backing: Backing,
    pub(super) memory: Arc<Memory>,
}

/// Where a block's memory comes from.
pub(in crate::device) enum Backing {
    /// The buffer has no memory yet, or has none any more.
    None,
    /// Our buffer, in memory from gpu-allocator.
    Own(Allocation),
    /// Our buffer, in memory from the host's allocator.
    Host(HostMemory),
    /// The host's buffer and memory; or, with a null handle, an imagined buffer. We free nothing.
    Wrapped(Option<Owner>),
    /// A host's image. The block's `VkBuffer` is null.
    Image(Box<Image>),
}

/// Whether an allocation tries only the best memory type for its block, or every suitable one in
/// turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Types {
    Best,
    Any,
}

/// A new backing, with the memory object and the offset to bind the buffer to.
type Placed = (Backing, vk::DeviceMemory, u64);

impl Memory {
    pub(super) fn new(handles: Arc<Handles>, limit: Option<u64>) -> Result<Arc<Self>> {
        let capabilities = handles.capabilities();
        // Under a limit the memory objects stay small, so that little is reserved beyond it.
        let [first, largest] = MEMORY_OBJECT_BYTES;
        let largest = if limit.is_some() { first } else { largest };
        let heap_limit = capabilities.quirks.never_refuses_memory.then_some(capabilities.memory);
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: handles.instance.clone(),
            device: handles.device.clone(),
            physical_device: handles.physical.raw,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: AllocationSizes::new(first, first)
                .with_max_device_memblock_size(largest)
                .with_max_host_memblock_size(largest),
        });
        Ok(Arc::new(Self {
            allocator: Mutex::new(allocator.map_err(allocation_error)?),
            handles,
            used: AtomicU64::new(0),
            limit: limit.or(heap_limit).unwrap_or(u64::MAX),
        }))
    }

    pub(in crate::device) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    /// Creates a buffer of `size` bytes, and binds new memory to it.
    pub(super) fn create(self: &Arc<Self>, heap: Heap, size: u64, types: Types) -> Result<Block> {
        use vk::BufferUsageFlags as Usage;
        let for_drawing = Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER | Usage::INDIRECT_BUFFER;
        let usage = match heap {
            // A host may draw from an array.
            Heap::Device => Usage::STORAGE_BUFFER | for_drawing,
            // In the body of a loop, a kernel stands in for the copy out of an upload.
            Heap::Faults | Heap::Upload => Usage::STORAGE_BUFFER,
            Heap::Params => Usage::UNIFORM_BUFFER,
            Heap::Download | Heap::Receipts => Usage::empty(),
        };
        let within_limit =
            |used: u64| used.checked_add(heap.counted(size)).filter(|&total| total <= self.limit);
        self.used
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit)
            .map_err(|_| Error::OutOfMemory { during: "the context's memory limit" })?;
        // The block is filled in a field at a time, so that after a failure, dropping it undoes
        // whatever succeeded.
        let mut block = self.block(vk::Buffer::null(), size, heap, Backing::None);
        let device = &self.handles.device;
        let usage = usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // SAFETY: the pool asks only for sizes that are not zero and within the device's limit.
        block.raw =
            unsafe { device.create_buffer(&info, None) }.map_err(failed("vkCreateBuffer"))?;
        // SAFETY: the buffer was just created.
        let requirements = unsafe { device.get_buffer_memory_requirements(block.raw) };
        let (memory, offset) = self.place(&mut block, requirements, types)?;
        // SAFETY: the memory meets the buffer's requirements, and is the buffer's alone.
        unsafe { device.bind_buffer_memory(block.raw, memory, offset) }
            .map_err(failed("vkBindBufferMemory"))?;
        Ok(block)
    }

    /// Gives `block` memory that meets these `needs`, and returns the memory object and the offset to bind to.
    pub(super) fn place(
        &self,
        block: &mut Block,
        needs: MemoryRequirements,
        types: Types,
    ) -> Result<(vk::DeviceMemory, u64)> {
        let (memory, offset);
        (block.backing, memory, offset) = match &self.handles.hooks.allocator {
            Some(allocator) => from_host(allocator, block.heap, needs)?,
            None => self.allocate(block, needs, types)?,
        };
        Ok((memory, offset))
    }

    pub(in crate::device) fn block(
        self: &Arc<Self>,
        raw: vk::Buffer,
        size: u64,
        heap: Heap,
        backing: Backing,
    ) -> Block {
        Block { raw, size, heap, written_by: AtomicU64::new(0), backing, memory: self.clone() }
    }

    /// Allocates memory for `block`, trying the memory types from the best down until one has room.
    fn allocate(&self, block: &Block, needs: MemoryRequirements, types: Types) -> Result<Placed> {
        let ranked = self.handles.physical.memory_types.ranked(block.heap, block.size).into_iter();
        let allowed = ranked.filter(|index| needs.memory_type_bits >> index & 1 == 1);
        let mut outcome = Err(Error::OutOfMemory { during: "every memory type" });
        for index in allowed.take(if types == Types::Best { 1 } else { usize::MAX }) {
            let narrowed = MemoryRequirements {
                size: needs.size.next_multiple_of(ATOM_BYTES),
                alignment: needs.alignment.max(ATOM_BYTES),
                memory_type_bits: 1 << index,
            };
            outcome = self.allocate_exactly(block.raw, narrowed);
            if !matches!(outcome, Err(Error::OutOfMemory { .. })) {
                break;
            }
        }
        outcome
    }

    /// Allocates from the one memory type that `requirements` allows.
    fn allocate_exactly(&self, buffer: vk::Buffer, needs: MemoryRequirements) -> Result<Placed> {
        let description = AllocationCreateDesc {
            name: "vkarray",
            requirements: needs,
            location: MemoryLocation::Unknown,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let allocate =
            |description| lock(&self.allocator).allocate(description).map_err(allocation_error);
        // If there is no room for another shared memory object, there may still be for one of just
        // this size.
        let allocation_scheme = AllocationScheme::DedicatedBuffer(buffer);
        let alone = AllocationCreateDesc { allocation_scheme, ..description.clone() };
        let allocation = allocate(&description).or_else(|_| allocate(&alone))?;
        // SAFETY: the memory object is only bound, and never freed or mapped through this handle.
        let (memory, offset) = (unsafe { allocation.memory() }, allocation.offset());
        Ok((Backing::Own(allocation), memory, offset))
    }
}

impl Block {
    pub(in crate::device) fn written_by(&self) -> u64 {
        self.written_by.load(Ordering::Acquire)
    }

    pub(in crate::device) fn set_written_by(&self, batch: u64) {
        self.written_by.store(batch, Ordering::Release);
    }

    /// Whether the buffer or the image is not ours to destroy.
    pub(super) fn is_wrapped(&self) -> bool {
        matches!(self.backing, Backing::Wrapped(_) | Backing::Image(_))
    }

    pub(in crate::device) fn image(&self) -> Option<&Image> {
        if let Backing::Image(image) = &self.backing { Some(image) } else { None }
    }

    /// What the host gave to keep its buffer or image alive.
    pub(in crate::device) fn owner(&self) -> Option<&Owner> {
        match &self.backing {
            Backing::Wrapped(owner) => owner.as_ref(),
            Backing::Image(image) => image.owner.as_ref(),
            _ => None,
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.is_wrapped() {
            return;
        }
        // SAFETY: queued work holds the blocks that it uses, so none uses this one.
        unsafe { self.memory.handles.device.destroy_buffer(self.raw, None) };
        self.memory.used.fetch_sub(self.heap.counted(self.size), Ordering::Relaxed);
        if let Backing::Own(allocation) = std::mem::replace(&mut self.backing, Backing::None)
            && let Err(error) = lock(&self.memory.allocator).free(allocation)
        {
            tracing::warn!(%error, "device memory could not be freed");
        }
    }
}

fn from_host(allocate: &HostAllocator, heap: Heap, needs: MemoryRequirements) -> Result<Placed> {
    let MemoryRequirements { size, alignment, memory_type_bits } = needs;
    let mapped = heap != Heap::Device;
    let read_back = matches!(heap, Heap::Download | Heap::Receipts | Heap::Faults);
    let request = MemoryRequest { size, alignment, memory_type_bits, mapped, read_back };
    let given = catch_unwind(AssertUnwindSafe(|| allocate(&request)))
        .map_err(|_| Error::invalid("allocate", "the host's allocator panicked"))?
        .ok_or(Error::OutOfMemory { during: "the host's allocator" })?;
    let (memory, offset) = (Handle::from_raw(given.memory), given.offset);
    Ok((Backing::Host(given), memory, offset))
}

fn allocation_error(error: AllocationError) -> Error {
    let call = "vkAllocateMemory";
    match error {
        AllocationError::OutOfMemory => Error::OutOfMemory { during: call },
        // gpu-allocator has no variant for system memory running out.
        AllocationError::Internal(text) if text.contains("OUT_OF_HOST_MEMORY") => {
            Error::OutOfMemory { during: call }
        }
        AllocationError::FailedToMap(_) => Error::OutOfMemory { during: "vkMapMemory" },
        other => Error::Vulkan { call, cause: other.to_string() },
    }
}
