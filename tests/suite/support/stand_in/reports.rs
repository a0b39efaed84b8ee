//! What a stand-in says of itself. No limit is raised above the real device's.

use super::{Address, StandIn, chained};
use ash::vk::{self, MemoryPropertyFlags as Flags};

pub(super) const ATOM_BYTES: u64 = 64;
/// The driver version of MoltenVK 1.3.0.
const DRIVER_VERSION: u32 = 10_300;

pub(super) fn functions() -> Vec<(&'static str, Address)> {
    vec![
        ("vkGetPhysicalDeviceProperties", properties as _),
        ("vkGetPhysicalDeviceProperties2", more_properties as _),
        ("vkGetPhysicalDeviceFeatures", features as _),
        ("vkGetPhysicalDeviceMemoryProperties", memory as _),
        ("vkGetPhysicalDeviceQueueFamilyProperties", families as _),
    ]
}

unsafe extern "system" fn properties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties,
) {
    let model = StandIn::opening().model;
    // SAFETY: the arguments are those of the real function.
    let out = unsafe {
        call!("vkGetPhysicalDeviceProperties" as PFN_vkGetPhysicalDeviceProperties(physical, out));
        &mut *out
    };
    (out.device_type, out.vendor_id, out.driver_version) =
        (model.kind, model.vendor, DRIVER_VERSION);
    let buffers = &mut out.limits.max_per_stage_descriptor_storage_buffers;
    *buffers = model.storage_buffers.min(*buffers);
    out.limits.non_coherent_atom_size = ATOM_BYTES;
}

unsafe extern "system" fn more_properties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2<'_>,
) {
    let model = StandIn::opening().model;
    // SAFETY: the arguments are those of the real function.
    unsafe {
        call!(
            "vkGetPhysicalDeviceProperties2" as PFN_vkGetPhysicalDeviceProperties2(physical, out)
        );
        if let Some(driver) = chained::<vk::PhysicalDeviceDriverProperties<'_>>((*out).p_next) {
            driver.driver_id = model.driver;
        }
        if let Some(sizes) = chained::<vk::PhysicalDeviceMaintenance4Properties<'_>>((*out).p_next)
        {
            sizes.max_buffer_size = sizes.max_buffer_size.min(model.max_buffer_size);
        }
    }
}

unsafe extern "system" fn features(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceFeatures,
) {
    // SAFETY: the arguments are those of the real function.
    unsafe {
        call!("vkGetPhysicalDeviceFeatures" as PFN_vkGetPhysicalDeviceFeatures(physical, out));
        (*out).shader_float64 &= u32::from(StandIn::opening().model.has_float64);
    }
}

unsafe extern "system" fn memory(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties,
) {
    let stand_in = StandIn::opening();
    // SAFETY: the arguments are those of the real function.
    let out = unsafe {
        call!(
            "vkGetPhysicalDeviceMemoryProperties"
                as PFN_vkGetPhysicalDeviceMemoryProperties(physical, out)
        );
        &mut *out
    };
    let is_coherent = |real: &vk::MemoryType| real.property_flags.contains(Flags::HOST_COHERENT);
    let real = out.memory_types_as_slice().iter().position(is_coherent).unwrap();
    stand_in.note(|seen| seen.real_memory_type = real as u32);

    let (heaps, types) = (stand_in.model.heaps, stand_in.model.types);
    (out.memory_heap_count, out.memory_type_count) = (heaps.len() as u32, types.len() as u32);
    for (heap, &size) in out.memory_heaps.iter_mut().zip(heaps) {
        *heap = vk::MemoryHeap::default().size(size);
    }
    for (kind, &(flags, heap_index)) in out.memory_types.iter_mut().zip(types) {
        *kind = vk::MemoryType { property_flags: Flags::from_raw(flags), heap_index };
        if kind.property_flags.contains(Flags::DEVICE_LOCAL) {
            out.memory_heaps[heap_index as usize].flags = vk::MemoryHeapFlags::DEVICE_LOCAL;
        }
    }
}

unsafe extern "system" fn families(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    list: *mut vk::QueueFamilyProperties,
) {
    // SAFETY: the arguments are those of the real function, which is asked for its first family.
    unsafe {
        *count = 1 + u32::from(StandIn::opening().model.has_compute_family);
        if !list.is_null() {
            call!("vkGetPhysicalDeviceQueueFamilyProperties" as PFN_vkGetPhysicalDeviceQueueFamilyProperties(physical, &mut 1, list));
            if *count > 1 {
                list.add(1).write((*list).queue_flags(vk::QueueFlags::COMPUTE));
            }
        }
    }
}
