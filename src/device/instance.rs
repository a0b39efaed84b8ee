//! Loading Vulkan, and finding the device to open.

use super::capabilities::{Capabilities, DeviceKind};
use super::failed;
use super::validation::{self, Messenger, Reporter};
use crate::error::{Error, Result};
use ash::{khr, vk};
use std::ffi::CStr;

/// Kernels count elements in 31 bits, and narrow ones are a byte each.
const MAX_BINDING_RANGE: u64 = 1 << 31;
/// More inputs than this in one kernel only lengthen its compilation.
const MAX_BINDINGS: u32 = 32;

pub(super) struct Instance {
    pub(super) raw: ash::Instance,
    messenger: Option<Messenger>,
    /// Keeps the library loaded.
    _entry: ash::Entry,
}

/// A physical device that can be opened.
pub(super) struct Candidate {
    pub(super) physical: vk::PhysicalDevice,
    pub(super) queue_family: u32,
    /// Those that it has of the extensions worth enabling.
    pub(super) extensions: Vec<&'static CStr>,
    pub(super) capabilities: Capabilities,
}

impl Instance {
    pub(super) fn new(reporter: Option<Reporter>) -> Result<Self> {
        // SAFETY: this loads the system's Vulkan loader, whose initialisers are sound to run.
        let entry = unsafe { ash::Entry::load() };
        let entry = entry.map_err(|error| Error::NoLoader { cause: error.to_string() })?;
        // SAFETY: a query without arguments.
        let available = unsafe { entry.enumerate_instance_extension_properties(None) }
            .map_err(failed("vkEnumerateInstanceExtensionProperties"))?;

        let application =
            vk::ApplicationInfo::default().engine_name(c"vkarray").api_version(vk::API_VERSION_1_1);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        let mut extensions = Vec::new();
        // MoltenVK lists no device without this.
        if offers(&available, khr::portability_enumeration::NAME) {
            extensions.push(khr::portability_enumeration::NAME.as_ptr());
            info.flags = vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }
        let create = |info: vk::InstanceCreateInfo<'_>| {
            // SAFETY: `info` and all that it points to outlive the call.
            unsafe { entry.create_instance(&info, None) }.map_err(|code| match code {
                vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_device("the loader found no driver"),
                _ => failed("vkCreateInstance")(code),
            })
        };
        let raw = match reporter {
            Some(_) => validation::create_with_layer(&entry, info, extensions, create)?,
            None => create(info.enabled_extension_names(&extensions))?,
        };
        let mut instance = Self { raw, messenger: None, _entry: entry.clone() };
        instance.messenger =
            reporter.map(|r| Messenger::new(&entry, &instance.raw, r)).transpose()?;
        Ok(instance)
    }

    pub(super) fn candidates(&self) -> Result<Vec<Candidate>> {
        // SAFETY: the instance is alive.
        let devices = unsafe { self.raw.enumerate_physical_devices() };
        let devices = devices.map_err(|code| no_device(&format!("listing them gave {code:?}")))?;
        devices.into_iter().filter_map(|physical| self.inspect(physical).transpose()).collect()
    }

    /// The device at the index `wanted` or with it in its name, or else the best.
    pub(super) fn choose(&self, wanted: Option<&str>) -> Result<Candidate> {
        let mut candidates = self.candidates()?;
        if candidates.is_empty() {
            return Err(no_device("the drivers list none"));
        }
        let devices: Vec<_> =
            candidates.iter().map(|c| (c.capabilities.name(), c.capabilities.kind)).collect();
        let index = pick(&devices, wanted)?;
        Ok(candidates.swap_remove(index))
    }

    fn inspect(&self, physical: vk::PhysicalDevice) -> Result<Option<Candidate>> {
        // SAFETY: queries of a device that this instance listed.
        let (properties, features, memory, families, available) = unsafe {
            (
                self.raw.get_physical_device_properties(physical),
                self.raw.get_physical_device_features(physical),
                self.raw.get_physical_device_memory_properties(physical),
                self.raw.get_physical_device_queue_family_properties(physical),
                self.raw.enumerate_device_extension_properties(physical),
            )
        };
        let available = available.map_err(failed("vkEnumerateDeviceExtensionProperties"))?;
        let family = families.iter().position(|f| f.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let Some(family) = family.filter(|_| properties.api_version >= vk::API_VERSION_1_1) else {
            return Ok(None);
        };

        let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
        let mut maintenance = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut subgroup)
            .push_next(&mut maintenance);
        if offers(&available, khr::shader_float_controls::NAME) {
            chain = chain.push_next(&mut floats);
        }
        if offers(&available, khr::driver_properties::NAME) {
            chain = chain.push_next(&mut driver);
        }
        // SAFETY: the device has Vulkan 1.1, and the extension of each structure in the chain.
        unsafe { self.raw.get_physical_device_properties2(physical, &mut chain) };

        let limits = properties.limits;
        let heaps = memory.memory_heaps_as_slice().iter();
        let local = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let memory = local.map(|heap| heap.size).max().unwrap_or_default();
        let kind = match properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::DiscreteGpu,
            vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::IntegratedGpu,
            vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
            _ => DeviceKind::OtherGpu,
        };
        let driver = [driver.driver_name_as_c_str().ok(), driver.driver_info_as_c_str().ok()];
        let capabilities = Capabilities {
            name: text(properties.device_name_as_c_str().ok()),
            driver: driver.map(text).join(" ").trim().to_owned(),
            kind,
            float64: features.shader_float64 == vk::TRUE,
            preserves_specials: [
                floats.shader_signed_zero_inf_nan_preserve_float32 == vk::TRUE,
                floats.shader_signed_zero_inf_nan_preserve_float64 == vk::TRUE,
            ],
            direct_transfers: kind != DeviceKind::DiscreteGpu,
            subgroup_size: subgroup.subgroup_size,
            max_group_size: (limits.max_compute_work_group_invocations)
                .min(limits.max_compute_work_group_size[0]),
            max_groups: limits.max_compute_work_group_count[0],
            max_bindings: limits.max_per_stage_descriptor_storage_buffers.min(MAX_BINDINGS),
            max_binding_range: u64::from(limits.max_storage_buffer_range).min(MAX_BINDING_RANGE),
            binding_alignment: limits.min_storage_buffer_offset_alignment.max(32),
            max_allocation: maintenance.max_memory_allocation_size.min(memory) / 256 * 256,
            memory,
        };
        let useful = [
            khr::shader_float_controls::NAME,
            khr::push_descriptor::NAME,
            khr::portability_subset::NAME,
        ];
        let extensions = useful.into_iter().filter(|name| offers(&available, name)).collect();
        Ok(Some(Candidate { physical, queue_family: family as u32, extensions, capabilities }))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.messenger = None;
        // SAFETY: the device owns this value, so it is gone, and the messenger has just gone.
        unsafe { self.raw.destroy_instance(None) };
    }
}

fn pick(devices: &[(&str, DeviceKind)], wanted: Option<&str>) -> Result<usize> {
    let part = wanted.unwrap_or_default().to_lowercase();
    let matches = |&index: &usize| match part.parse::<usize>() {
        // A number such as 4090 can only be part of a name.
        Ok(number) if number < 100 => number == index,
        _ => devices[index].0.to_lowercase().contains(&part),
    };
    let best = (0..devices.len()).filter(matches).min_by_key(|&index| devices[index].1);
    best.ok_or_else(|| Error::UnknownDevice {
        wanted: wanted.unwrap_or_default().to_owned(),
        available: devices
            .iter()
            .enumerate()
            .map(|(i, (name, _))| format!("{i}: {name}"))
            .collect(),
    })
}

pub(super) fn offers(available: &[vk::ExtensionProperties], name: &CStr) -> bool {
    available.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

fn text(string: Option<&CStr>) -> String {
    string.unwrap_or_default().to_string_lossy().into_owned()
}

fn no_device(cause: &str) -> Error {
    Error::NoDevice { cause: cause.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use DeviceKind::{Cpu, DiscreteGpu, IntegratedGpu};

    #[test]
    fn discrete_beats_integrated_beats_cpu_unless_one_is_asked_for() {
        let devices = [("llvmpipe", Cpu), ("Iris", IntegratedGpu), ("RTX 4090", DiscreteGpu)];
        assert_eq!(pick(&devices, None), Ok(2));
        assert_eq!(pick(&devices[..2], None), Ok(1));
        assert_eq!(pick(&devices, Some("0")), Ok(0));
        assert_eq!(pick(&devices, Some("iris")), Ok(1));
        assert_eq!(pick(&devices, Some("4090")), Ok(2));
        assert!(matches!(pick(&devices, Some("4")), Err(Error::UnknownDevice { .. })));
    }
}
