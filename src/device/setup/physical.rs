//! What a physical device reports of itself.

use super::capabilities::{Capabilities, DeviceKind};
use super::products;
use crate::device::Clock;
use crate::device::memory::ranking::MemoryTypes;
use crate::device::{FeatureSet, FloatControls, Quirks, failed};
use crate::error::Result;
use ash::{khr, vk};
use std::ffi::CStr;

/// The most bytes that we bind at once. Kernels count elements in 31 bits, and the smallest
/// elements are a byte each.
const MAX_BINDING_RANGE: u64 = 1 << 31;
/// The most buffers that we bind to one kernel. More would only lengthen its compilation.
const MAX_BINDINGS: u32 = 32;

/// A `VkPhysicalDevice`, with all that we have asked it.
#[derive(Clone)]
pub(in crate::device) struct Physical {
    pub(in crate::device) raw: vk::PhysicalDevice,
    pub(super) families: Vec<vk::QueueFamilyProperties>,
    /// The device extensions that the library can use, and that this device offers.
    pub(in crate::device) extensions: Vec<&'static CStr>,
    pub(in crate::device) capabilities: Capabilities,
    pub(in crate::device) memory_types: MemoryTypes,
    pub(in crate::device) properties: vk::PhysicalDeviceProperties,
}

impl Physical {
    /// Queries `physical`, or returns `None` if it is older than Vulkan 1.1. `has_settings` is as
    /// for [`Quirks::of`].
    ///
    /// # Safety
    /// `instance` has Vulkan 1.1, and lists `physical`. `load` goes with it.
    pub(in crate::device) unsafe fn inspect(
        (instance, load): (&ash::Instance, vk::PFN_vkGetInstanceProcAddr),
        raw: vk::PhysicalDevice,
        has_settings: bool,
    ) -> Result<Option<Self>> {
        // SAFETY: the caller's promise.
        let (properties, features, memory, families, available) = unsafe {
            (
                instance.get_physical_device_properties(raw),
                instance.get_physical_device_features(raw),
                instance.get_physical_device_memory_properties(raw),
                instance.get_physical_device_queue_family_properties(raw),
                instance.enumerate_device_extension_properties(raw),
            )
        };
        let available = available.map_err(failed("vkEnumerateDeviceExtensionProperties"))?;
        if properties.api_version < vk::API_VERSION_1_1 {
            return Ok(None);
        }

        let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
        let mut maintenance = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut buffers =
            vk::PhysicalDeviceMaintenance4Properties::default().max_buffer_size(u64::MAX);
        let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default();
        chain = chain.push_next(&mut subgroup).push_next(&mut maintenance);
        if offers(&available, khr::shader_float_controls::NAME) {
            chain = chain.push_next(&mut floats);
        }
        if offers(&available, khr::maintenance4::NAME) {
            chain = chain.push_next(&mut buffers);
        }
        if offers(&available, khr::driver_properties::NAME) {
            chain = chain.push_next(&mut driver);
        }
        // SAFETY: the device has Vulkan 1.1, and the extension of each structure in the chain.
        unsafe { instance.get_physical_device_properties2(raw, &mut chain) };

        // SAFETY: the caller's promise, and the device has Vulkan 1.1 and these extensions.
        let (of_products, matrix_shapes) =
            unsafe { products::inspect((instance, load), raw, &available, subgroup.subgroup_size) };

        let (limits, has_float64) = (properties.limits, features.shader_float64 == vk::TRUE);
        let kind = match properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::DiscreteGpu,
            vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::IntegratedGpu,
            vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
            _ => DeviceKind::OtherGpu,
        };
        let is_unified = matches!(kind, DeviceKind::IntegratedGpu | DeviceKind::Cpu);
        let memory_types = MemoryTypes { properties: memory, is_unified };
        let quirks = Quirks::of(driver.driver_id, &properties, has_settings);
        let max_bindings = (limits.max_per_stage_descriptor_storage_buffers)
            .min(limits.max_descriptor_set_storage_buffers)
            .min(limits.max_per_stage_descriptor_sampled_images)
            .min(limits.max_descriptor_set_sampled_images)
            .min(quirks.max_bindings.unwrap_or(MAX_BINDINGS));
        let max_allocation = (maintenance.max_memory_allocation_size)
            .min(buffers.max_buffer_size)
            .min(memory_types.largest_array());
        let driver = [driver.driver_name_as_c_str().ok(), driver.driver_info_as_c_str().ok()];
        let capabilities = Capabilities {
            name: text(properties.device_name_as_c_str().ok()),
            driver: driver.map(text).join(" ").trim().to_owned(),
            kind,
            is_software: kind == DeviceKind::Cpu,
            features: FeatureSet::reported(has_float64, &subgroup).with(of_products),
            matrix_shapes,
            quirks,
            float_controls: FloatControls::of(&floats, has_float64),
            direct_transfers: true,
            is_unified,
            subgroup_size: subgroup.subgroup_size,
            max_group_size: (limits.max_compute_work_group_invocations)
                .min(limits.max_compute_work_group_size[0]),
            max_group_extents: limits.max_compute_work_group_size,
            max_shared_memory: limits.max_compute_shared_memory_size,
            max_groups: limits.max_compute_work_group_count[0],
            max_bindings,
            max_binding_range: u64::from(limits.max_storage_buffer_range).min(MAX_BINDING_RANGE),
            binding_alignment: limits.min_storage_buffer_offset_alignment.max(32),
            max_allocation: max_allocation / 256 * 256,
            memory: memory_types.first_heap(),
            driver_version: properties.driver_version,
        };
        let useful = [
            khr::shader_float_controls::NAME,
            khr::push_descriptor::NAME,
            khr::portability_subset::NAME,
            khr::timeline_semaphore::NAME,
        ];
        let extensions = useful.into_iter().filter(|name| offers(&available, name)).collect();
        Ok(Some(Self { raw, families, extensions, capabilities, memory_types, properties }))
    }

    /// The clock of queue `family`, if it has timestamps.
    pub(super) fn clock(&self, family: u32) -> Option<Clock> {
        let bits = self.families.get(family as usize)?.timestamp_valid_bits.min(64);
        (bits > 0).then_some(Clock {
            bits,
            nanoseconds_per_tick: self.properties.limits.timestamp_period.into(),
        })
    }

    /// The queue family to open. One that cannot draw is preferred, since a long dispatch on the
    /// graphics queue would stall the desktop.
    pub(super) fn best_family(&self) -> u32 {
        self.compute_families().min_by_key(|&family| self.draws(family)).unwrap_or_default()
    }

    /// Whether queue `family` supports graphics.
    pub(in crate::device) fn draws(&self, family: u32) -> bool {
        self.families[family as usize].queue_flags.contains(vk::QueueFlags::GRAPHICS)
    }

    /// The queue families that can compute.
    pub(in crate::device) fn compute_families(&self) -> impl Iterator<Item = u32> + '_ {
        let flags = |family: u32| self.families[family as usize].queue_flags;
        let all = 0..self.families.len() as u32;
        all.filter(move |&family| flags(family).contains(vk::QueueFlags::COMPUTE))
    }
}

/// Whether the extension `name` is among those `available`.
pub(super) fn offers(available: &[vk::ExtensionProperties], name: &CStr) -> bool {
    available.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

fn text(string: Option<&CStr>) -> String {
    string.unwrap_or_default().to_string_lossy().into_owned()
}
