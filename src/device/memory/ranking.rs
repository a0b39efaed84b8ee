//! The order in which a device's memory types are tried, for each use.

use super::block::Heap;
use crate::short_sort::sort_short;
use ash::vk::{self, MemoryPropertyFlags as Flags};
use std::cmp::Reverse;

/// Where memory is not unified, an array of up to this size still goes to host-visible memory.
/// Reading so little across the bus is quicker than a staged copy.
pub(in crate::device) const SMALL_BYTES: u64 = 256;

#[derive(Clone, Copy)]
pub(in crate::device) struct MemoryTypes {
    pub(in crate::device) properties: vk::PhysicalDeviceMemoryProperties,
    /// Whether the device has no memory but the CPU's.
    pub(in crate::device) is_unified: bool,
}

impl MemoryTypes {
    /// The indices of the memory types that can serve a block, best first. Ties keep the driver's
    /// order.
    pub(super) fn ranked(&self, heap: Heap, size: u64) -> Vec<u32> {
        let types = (0..).zip(self.properties.memory_types_as_slice());
        let merit = |(index, kind): (u32, &vk::MemoryType)| {
            Some((Reverse(self.merit(kind.property_flags, heap, size)?), index))
        };
        let mut usable: Vec<_> = types.filter_map(merit).collect();
        sort_short(&mut usable, |&ranked| ranked);
        usable.into_iter().map(|(_, index)| index).collect()
    }

    /// The size in bytes of the `VkMemoryHeap` that large arrays go to first.
    pub(in crate::device) fn first_heap(&self) -> u64 {
        self.array_heaps().next().unwrap_or(0)
    }

    /// The size of the largest heap that one array may fill. On a discrete GPU only the first heap
    /// counts: an array too large for that would have to lie in system memory, across the bus.
    pub(in crate::device) fn largest_array(&self) -> u64 {
        if self.is_unified { self.array_heaps().max().unwrap_or(0) } else { self.first_heap() }
    }

    /// The size of the heap of each memory type that a large array may use, best first.
    fn array_heaps(&self) -> impl Iterator<Item = u64> + '_ {
        let heap_of = |index| self.properties.memory_types[index as usize].heap_index as usize;
        let ranked = self.ranked(Heap::Device, u64::MAX).into_iter();
        ranked.map(move |index| self.properties.memory_heaps[heap_of(index)].size)
    }

    /// How well a memory type with `flags` suits a block: its good points from the most important
    /// down, so that a greater array is a better type. `None` if the type cannot be used.
    fn merit(&self, flags: Flags, heap: Heap, size: u64) -> Option<[bool; 4]> {
        let known =
            [Flags::DEVICE_LOCAL, Flags::HOST_VISIBLE, Flags::HOST_COHERENT, Flags::HOST_CACHED];
        // Any other flag marks memory for a special purpose, such as protected content.
        if !known.into_iter().fold(Flags::empty(), |all, flag| all | flag).contains(flags) {
            return None;
        }
        let [local, visible, coherent, cached] = known.map(|flag| flags.contains(flag));
        match heap {
            Heap::Device if self.is_unified => Some([cached, visible, coherent, local]),
            Heap::Device => Some([local, visible == (size <= SMALL_BYTES), coherent, false]),
            Heap::Upload | Heap::Params => coherent.then_some([local, !cached, false, false]),
            Heap::Download => visible.then_some([cached, coherent, !local, false]),
            Heap::Receipts | Heap::Faults => coherent.then_some([cached, !local, false, false]),
        }
    }
}
