//! The CPU's access to a block through its mapping, with the flushes and invalidations that
//! non-coherent memory needs.

use super::block::{Backing, Block, Heap};
use super::ranking::SMALL_BYTES;
use crate::device::failed;
use crate::error::{Error, Result};
use ash::vk::{self, MemoryPropertyFlags as Flags};
use std::sync::atomic::{AtomicU32, Ordering};

/// The largest `nonCoherentAtomSize` that Vulkan allows. Our blocks consist of whole atoms of this
/// size, so flushing or invalidating one block never touches another.
pub(super) const ATOM_BYTES: u64 = 256;
/// The smallest page of any system.
const PAGE_BYTES: usize = 4096;

impl Block {
    /// Whether the CPU should write the block directly, and not through a staging buffer.
    pub(super) fn is_host_writable(&self) -> bool {
        self.heap != Heap::Device || self.is_direct(Flags::HOST_VISIBLE)
    }

    /// Whether the CPU should read the block directly. A large block must be cached for that, since
    /// reading much uncached memory is slower than having the device copy it to cached memory
    /// first.
    pub(super) fn is_host_readable(&self) -> bool {
        let needed =
            if self.size <= SMALL_BYTES { Flags::HOST_VISIBLE } else { Flags::HOST_CACHED };
        self.heap == Heap::Download || self.is_direct(needed)
    }

    /// Whether direct transfers are allowed, and the block is in our own memory with the `needed`
    /// flags.
    fn is_direct(&self, needed: Flags) -> bool {
        self.memory.handles.capabilities().direct_transfers
            && matches!(&self.backing, Backing::Own(own) if own.memory_properties().contains(needed))
    }

    /// Copies `bytes` to `offset`.
    ///
    /// # Safety
    /// Neither the device nor another thread is using the atoms of that range.
    pub(in crate::device) unsafe fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let start = self.mapped(offset, bytes.len())?;
        // SAFETY: the range is mapped, and the caller has it to itself.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        let Some(atoms) = self.incoherent_atoms(offset, bytes.len()) else { return Ok(()) };
        // SAFETY: the atoms are mapped, and are this block's alone.
        unsafe { self.memory.handles.device.flush_mapped_memory_ranges(&[atoms]) }
            .map_err(failed("vkFlushMappedMemoryRanges"))
    }

    /// Writes to each page of the block, if the CPU can, so that the system gives it its pages now. Its contents become unspecified.
    ///
    /// # Safety
    /// Neither the device nor another thread is using the block.
    pub(in crate::device) unsafe fn touch_pages(&self) -> Result<()> {
        let size = if self.is_host_writable() { self.size } else { 0 };
        // SAFETY: the caller's promise.
        (0..size).step_by(PAGE_BYTES).try_for_each(|offset| unsafe { self.write(offset, &[0]) })
    }

    /// The `len` bytes at `offset`, as the device last wrote them.
    ///
    /// # Safety
    /// Nothing writes that range while the slice lives.
    pub(in crate::device) unsafe fn read(&self, offset: u64, len: usize) -> Result<&[u8]> {
        let start = self.mapped(offset, len)?;
        if let Some(atoms) = self.incoherent_atoms(offset, len) {
            // SAFETY: the atoms are mapped, and every write to them has been flushed.
            unsafe { self.memory.handles.device.invalidate_mapped_memory_ranges(&[atoms]) }
                .map_err(failed("vkInvalidateMappedMemoryRanges"))?;
        }
        // SAFETY: the range is mapped, and the caller keeps writers away.
        Ok(unsafe { std::slice::from_raw_parts(start, len) })
    }

    /// The first word of a block of [`Heap::Faults`], which the device may write at any time.
    pub(in crate::device) fn shared_word(&self) -> Result<&AtomicU32> {
        let word = self.mapped(0, 4)?.cast::<u32>();
        if self.heap != Heap::Faults || !word.is_aligned() {
            return Err(Error::Vulkan { call: "vkMapMemory", cause: "not a word".to_owned() });
        }
        // SAFETY: the word is aligned, and mapped while the block lives. The CPU reaches this heap only through here,
        // so only atomically. The memory is coherent, the device stores whole words, and any bits are a u32.
        Ok(unsafe { AtomicU32::from_ptr(word) })
    }

    /// The range to flush or invalidate for `len` bytes at `offset`, widened to whole atoms. `None`
    /// if there are no bytes or the memory is coherent, as that from a host's allocator always is.
    fn incoherent_atoms(&self, offset: u64, len: usize) -> Option<vk::MappedMemoryRange<'static>> {
        let Backing::Own(own) = &self.backing else { return None };
        if len == 0 || own.memory_properties().contains(Flags::HOST_COHERENT) {
            return None;
        }
        let start = offset / ATOM_BYTES * ATOM_BYTES;
        let end = (offset + len as u64).next_multiple_of(ATOM_BYTES);
        // SAFETY: the memory object is never freed or mapped through this handle.
        let memory = unsafe { own.memory() };
        let range = vk::MappedMemoryRange::default().memory(memory);
        Some(range.offset(own.offset() + start).size(end - start))
    }

    /// The address of the byte at `offset`. Fails unless `len` bytes from there are mapped.
    fn mapped(&self, offset: u64, len: usize) -> Result<*mut u8> {
        let base = match &self.backing {
            Backing::Own(allocation) => allocation.mapped_ptr(),
            Backing::Host(given) => std::ptr::NonNull::new(given.mapping.load(Ordering::Relaxed)),
            Backing::None | Backing::Wrapped(_) | Backing::Image(_) => None,
        };
        let base = base.filter(|_| offset + len as u64 <= self.size);
        let unmapped = || Error::Vulkan { call: "vkMapMemory", cause: "not mapped".to_owned() };
        Ok(base.ok_or_else(unmapped)?.as_ptr().cast::<u8>().wrapping_add(offset as usize))
    }
}
