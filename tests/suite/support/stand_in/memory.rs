//! A stand-in's memory: heaps that fill up, and caches that keep stale bytes until they are told.

use super::{Address, StandIn, reports::ATOM_BYTES, slice};
use ash::vk::{self, MemoryPropertyFlags as Flags};
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static SPLIT_A_WORD: AtomicBool = AtomicBool::new(false);

pub(super) struct Allocation {
    size: u64,
    memory_type: usize,
    /// Of memory that is not coherent: what the CPU sees, and the address of what the device sees.
    cache: Option<(Vec<u64>, usize)>,
}

pub(super) fn functions() -> Vec<(&'static str, Address)> {
    vec![
        ("vkGetBufferMemoryRequirements", requirements as _),
        ("vkAllocateMemory", allocate as _),
        ("vkFreeMemory", free as _),
        ("vkMapMemory", map as _),
        ("vkFlushMappedMemoryRanges", flush as _),
        ("vkInvalidateMappedMemoryRanges", invalidate as _),
        ("vkCmdCopyBuffer", copy as _),
    ]
}

/// Whether, in this process, a copy of a word or more has started or ended within a word.
pub(crate) fn has_split_a_word() -> bool {
    SPLIT_A_WORD.load(SeqCst)
}

unsafe extern "system" fn requirements(
    device: vk::Device,
    buffer: vk::Buffer,
    out: *mut vk::MemoryRequirements,
) {
    // SAFETY: the arguments are those of the real function.
    unsafe {
        call!(
            "vkGetBufferMemoryRequirements"
                as PFN_vkGetBufferMemoryRequirements(device, buffer, out)
        );
        (*out).memory_type_bits = (1 << StandIn::of(device).model.types.len()) - 1;
    }
}

unsafe extern "system" fn allocate(
    device: vk::Device,
    info: *const vk::MemoryAllocateInfo<'_>,
    callbacks: *const vk::AllocationCallbacks<'_>,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    // SAFETY: it is the argument of the real function.
    let (stand_in, info) = (StandIn::of(device), unsafe { *info });
    let (size, memory_type) = (info.allocation_size, info.memory_type_index as usize);
    let (model, mut seen) = (stand_in.model, stand_in.seen.lock().unwrap());
    let heap = model.types[memory_type].1;
    let in_heap = model.types.iter().zip(seen.allocated).filter(|(kind, _)| kind.1 == heap);
    if in_heap.map(|(_, bytes)| bytes).sum::<u64>() + size > model.heaps[heap as usize] {
        return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    }
    // SAFETY: the arguments are those of the real function, with a type that the real device has.
    unsafe {
        let info = info.memory_type_index(seen.real_memory_type);
        let code =
            call!("vkAllocateMemory" as PFN_vkAllocateMemory(device, &info, callbacks, memory));
        if code == vk::Result::SUCCESS {
            seen.allocated[memory_type] += size;
            drop(seen);
            let allocation = Allocation { size, memory_type, cache: None };
            stand_in.allocations.lock().unwrap().insert(*memory, allocation);
        }
        code
    }
}

unsafe extern "system" fn free(
    device: vk::Device,
    memory: vk::DeviceMemory,
    callbacks: *const vk::AllocationCallbacks<'_>,
) {
    let stand_in = StandIn::of(device);
    let freed = stand_in.allocations.lock().unwrap().remove(&memory).unwrap();
    stand_in.note(|seen| seen.allocated[freed.memory_type] -= freed.size);
    // SAFETY: the arguments are those of the real function.
    unsafe { call!("vkFreeMemory" as PFN_vkFreeMemory(device, memory, callbacks)) }
}

unsafe extern "system" fn map(
    device: vk::Device,
    memory: vk::DeviceMemory,
    offset: u64,
    size: u64,
    flags: vk::MemoryMapFlags,
    address: *mut *mut c_void,
) -> vk::Result {
    let stand_in = StandIn::of(device);
    let mut allocations = stand_in.allocations.lock().unwrap();
    let allocation = allocations.get_mut(&memory).unwrap();
    let properties = Flags::from_raw(stand_in.model.types[allocation.memory_type].0);
    assert!(properties.contains(Flags::HOST_VISIBLE) && (offset, size) == (0, vk::WHOLE_SIZE));
    // SAFETY: the arguments are those of the real function.
    unsafe {
        let code =
            call!("vkMapMemory" as PFN_vkMapMemory(device, memory, offset, size, flags, address));
        if code == vk::Result::SUCCESS && !properties.contains(Flags::HOST_COHERENT) {
            let cached = vec![0; allocation.size.div_ceil(8) as usize];
            *address = allocation.cache.insert((cached, *address as usize)).0.as_mut_ptr().cast();
        }
        code
    }
}

/// Gives `carry` each range's start in the cache and on the device, and its length.
unsafe fn for_each_range(
    stand_in: &StandIn,
    ranges: &[vk::MappedMemoryRange<'_>],
    carry: impl Fn(*mut u8, *mut u8, usize),
) -> vk::Result {
    let mut allocations = stand_in.allocations.lock().unwrap();
    for &vk::MappedMemoryRange { memory, offset, size, .. } in ranges {
        let allocation = allocations.get_mut(&memory).unwrap();
        assert!((offset | size).is_multiple_of(ATOM_BYTES) && offset + size <= allocation.size);
        let (cached, on_device) = allocation.cache.as_mut().unwrap();
        let [cached, on_device] = [cached.as_mut_ptr().cast::<u8>(), *on_device as *mut u8];
        carry(
            cached.wrapping_add(offset as usize),
            on_device.wrapping_add(offset as usize),
            size as usize,
        );
    }
    vk::Result::SUCCESS
}

unsafe extern "system" fn flush(
    device: vk::Device,
    count: u32,
    ranges: *const vk::MappedMemoryRange<'_>,
) -> vk::Result {
    // SAFETY: the ranges are checked to lie within both copies.
    unsafe {
        for_each_range(&StandIn::of(device), slice(ranges, count), |cached, on_device, len| {
            on_device.copy_from(cached, len)
        })
    }
}

unsafe extern "system" fn invalidate(
    device: vk::Device,
    count: u32,
    ranges: *const vk::MappedMemoryRange<'_>,
) -> vk::Result {
    let stand_in = StandIn::of(device);
    // SAFETY: the ranges are checked to lie within both copies.
    unsafe {
        let ranges = slice(ranges, count);
        stand_in.note(|seen| {
            seen.invalidated_bytes += ranges.iter().map(|range| range.size).sum::<u64>()
        });
        for_each_range(&stand_in, ranges, |cached, on_device, len| cached.copy_from(on_device, len))
    }
}

unsafe extern "system" fn copy(
    commands: vk::CommandBuffer,
    from: vk::Buffer,
    to: vk::Buffer,
    count: u32,
    regions: *const vk::BufferCopy,
) {
    let splits = |region: &vk::BufferCopy| {
        region.size >= 4 && !(region.src_offset | region.dst_offset | region.size).is_multiple_of(4)
    };
    // SAFETY: the arguments are those of the real function.
    unsafe {
        SPLIT_A_WORD.fetch_or(slice(regions, count).iter().any(splits), SeqCst);
        call!("vkCmdCopyBuffer" as PFN_vkCmdCopyBuffer(commands, from, to, count, regions));
    }
}
