//! Vulkan buffers and their memory.

use super::{image::Image, mapping::ATOM_BYTES};
use crate::device::setup::handles::Handles;
use crate::device::{
    Capabilities, failed,
    host::{HostAllocator, HostBuffer, HostMemory, MemoryRequest, Owner},
    lock,
};
use crate::error::{Error, Result};
use ash::vk::{self, Handle};
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// Memory objects start small, so that a small user stays small, and grow to this.
const MEMORY_OBJECT_BYTES: [u64; 2] = [4 << 20, 64 << 20];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::device) enum Heap {
    Device,
    /// Written by the CPU.
    Upload,
    /// Read by the CPU.
    Download,
    /// The same, and coherent, so that reading it cannot fail.
    Receipts,
    /// Coherent, written by kernels, and read by the CPU while they run.
    Faults,
    /// Written by the CPU when a batch is submitted. No limit may refuse it then, or calls that
    /// were accepted could never run.
    Params,
}

impl Heap {
    /// What a block adds to the memory that is used.
    fn counted(self, size: u64) -> u64 {
        if self == Self::Params { 0 } else { size }
    }
}

pub(in crate::device) struct Memory {
    // Declared first, because it must drop before the device.
    allocator: Mutex<Allocator>,
    host_allocator: Option<HostAllocator>,
    pub(super) handles: Arc<Handles>,
    pub(super) direct_transfers: bool,
    /// The bytes of all blocks but wrapped ones and parameters, and the most that they may be.
    used: AtomicU64,
    limit: u64,
}

/// A buffer with its memory. Queued work holds it, so it is idle when it has one owner.
pub(crate) struct Block {
    pub(in crate::device) raw: vk::Buffer,
    /// Of a wrapped buffer, the end of its range.
    pub(in crate::device) size: u64,
    pub(in crate::device) heap: Heap,
    /// The last batch that writes it.
    written_by: AtomicU64,
    pub(super) backing: Backing,
    pub(super) memory: Arc<Memory>,
}

pub(super) enum Backing {
    None,
    Own(Allocation),
    Host(HostMemory),
    /// The buffer is the host's too.
    Wrapped(Option<Owner>),
    /// There is no buffer.
    Image(Box<Image>),
}

/// Which of the memory types that suit a block it may have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Types {
    Best,
    Any,
}

/// A backing, with its memory object and its offset there.
type Placed = (Backing, vk::DeviceMemory, u64);

impl Memory {
    pub(in crate::device) fn new(
        handles: Arc<Handles>,
        capabilities: &Capabilities,
        host_allocator: Option<HostAllocator>,
        limit: Option<u64>,
    ) -> Result<Arc<Self>> {
        // Under a limit they stay small, so that little is reserved beyond it.
        let [first, largest] = MEMORY_OBJECT_BYTES;
        let largest = if limit.is_some() { first } else { largest };
        let heap_limit = capabilities.quirks.never_refuses_memory.then_some(capabilities.memory);
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: handles.instance.clone(),
            device: handles.device.clone(),
            physical_device: handles.physical,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: AllocationSizes::new(first, first)
                .with_max_device_memblock_size(largest)
                .with_max_host_memblock_size(largest),
        });
        Ok(Arc::new(Self {
            allocator: Mutex::new(allocator.map_err(allocation_error)?),
            host_allocator,
            handles,
            direct_transfers: capabilities.direct_transfers,
            used: AtomicU64::new(0),
            limit: limit.or(heap_limit).unwrap_or(u64::MAX),
        }))
    }

    pub(in crate::device) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub(super) fn create(self: &Arc<Self>, heap: Heap, size: u64, types: Types) -> Result<Block> {
        use vk::BufferUsageFlags as Usage;
        let usage = match heap {
            // A host may draw from an array.
            Heap::Device => {
                Usage::STORAGE_BUFFER
                    | Usage::VERTEX_BUFFER
                    | Usage::INDEX_BUFFER
                    | Usage::INDIRECT_BUFFER
            }
            Heap::Faults => Usage::STORAGE_BUFFER,
            Heap::Params => Usage::UNIFORM_BUFFER,
            Heap::Upload | Heap::Download | Heap::Receipts => Usage::empty(),
        };
        let within_limit =
            |used: u64| used.checked_add(heap.counted(size)).filter(|&total| total <= self.limit);
        self.used
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit)
            .map_err(|_| Error::OutOfMemory { during: "the context's memory limit" })?;
        // Filled in a field at a time, so that dropping it undoes whatever succeeded.
        let mut block = self.block(vk::Buffer::null(), size, heap, Backing::None);
        let device = &self.handles.device;
        let info = vk::BufferCreateInfo::default()
            .size(size)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        // SAFETY: the pool asks only for sizes that are not zero and within the device's limit.
        block.raw =
            unsafe { device.create_buffer(&info, None) }.map_err(failed("vkCreateBuffer"))?;
        // SAFETY: the buffer was just created.
        let requirements = unsafe { device.get_buffer_memory_requirements(block.raw) };
        let (memory, offset);
        (block.backing, memory, offset) = match &self.host_allocator {
            Some(allocator) => allocate_from_host(allocator, heap, requirements)?,
            None => self.allocate(&block, requirements, types)?,
        };
        // SAFETY: the memory meets the buffer's requirements, and is the buffer's alone.
        unsafe { device.bind_buffer_memory(block.raw, memory, offset) }
            .map_err(failed("vkBindBufferMemory"))?;
        Ok(block)
    }

    pub(in crate::device) fn wrap(self: &Arc<Self>, buffer: &HostBuffer) -> Block {
        let backing = Backing::Wrapped(buffer.owner.clone());
        self.block(Handle::from_raw(buffer.raw), buffer.bytes.end, Heap::Device, backing)
    }

    pub(in crate::device) fn wrap_image(self: &Arc<Self>, image: Image) -> Block {
        let size =
            image.shape().iter().product::<usize>() as u64 * image.texel().dtype().size() as u64;
        self.block(vk::Buffer::null(), size, Heap::Device, Backing::Image(Box::new(image)))
    }

    /// Like a wrapped buffer, it has nothing to free.
    pub(in crate::device) fn imagine(self: &Arc<Self>, bytes: u64) -> Block {
        let (size, backing) = (bytes.max(1).next_multiple_of(256), Backing::Wrapped(None));
        self.block(vk::Buffer::null(), size, Heap::Device, backing)
    }

    fn block(self: &Arc<Self>, raw: vk::Buffer, size: u64, heap: Heap, backing: Backing) -> Block {
        Block { raw, size, heap, written_by: AtomicU64::new(0), backing, memory: self.clone() }
    }

    /// Goes down the ranking until a type has room.
    fn allocate(
        &self,
        block: &Block,
        needs: vk::MemoryRequirements,
        types: Types,
    ) -> Result<Placed> {
        let ranked = self.handles.memory_types.ranked(block.heap, block.size).into_iter();
        let allowed = ranked.filter(|index| needs.memory_type_bits >> index & 1 == 1);
        let mut outcome = Err(Error::OutOfMemory { during: "every memory type" });
        for index in allowed.take(if types == Types::Best { 1 } else { usize::MAX }) {
            let narrowed = vk::MemoryRequirements {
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

    fn allocate_exactly(
        &self,
        buffer: vk::Buffer,
        requirements: vk::MemoryRequirements,
    ) -> Result<Placed> {
        let description = AllocationCreateDesc {
            name: "vkarray",
            requirements,
            location: MemoryLocation::Unknown,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let allocate =
            |description| lock(&self.allocator).allocate(description).map_err(allocation_error);
        // There may be room for the buffer, though not for a new memory object to share.
        let alone = AllocationCreateDesc {
            allocation_scheme: AllocationScheme::DedicatedBuffer(buffer),
            ..description.clone()
        };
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

fn allocate_from_host(
    allocate: &HostAllocator,
    heap: Heap,
    requirements: vk::MemoryRequirements,
) -> Result<Placed> {
    let vk::MemoryRequirements { size, alignment, memory_type_bits } = requirements;
    let (mapped, read_back) =
        (heap != Heap::Device, matches!(heap, Heap::Download | Heap::Receipts | Heap::Faults));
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
