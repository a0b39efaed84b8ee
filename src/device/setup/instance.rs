//! Creating a `VkInstance`, and choosing the device to open.

use super::loader::{Loader, take_turn};
use super::physical::{Physical, offers};
use super::validation::{self, Messenger};
use crate::device::{DeviceKind, Settings, failed, quirks};
use crate::error::{Error, Result};
use ash::{ext, khr, vk};

pub(in crate::device) struct Instance {
    pub(in crate::device) raw: ash::Instance,
    /// Whether `VK_EXT_debug_utils` is enabled.
    pub(in crate::device) labels: bool,
    /// Whether the instance was created with [`quirks::instance_settings`].
    has_settings: bool,
    messenger: Option<Messenger>,
    /// Keeps the library loaded.
    entry: ash::Entry,
}

impl Instance {
    pub(in crate::device) fn new(settings: &Settings) -> Result<Self> {
        let reporter = settings.validation.clone();
        let Loader(entry) = settings.loader.clone().map_or_else(Loader::of_system, Ok)?;
        let turn = take_turn();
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
        // The validation layer brings this extension along, and needs it to report.
        let labels =
            reporter.is_some() || (settings.labels && offers(&available, ext::debug_utils::NAME));
        extensions.extend(labels.then_some(ext::debug_utils::NAME.as_ptr()));
        let has_settings = offers(&available, ext::layer_settings::NAME);
        let mut layer_settings = Vec::new();
        if has_settings {
            extensions.push(ext::layer_settings::NAME.as_ptr());
            layer_settings.extend(quirks::instance_settings());
        }
        let (layers, mut checks) = ([validation::LAYER.as_ptr()], validation::older_checks());
        if reporter.is_some() {
            info = info.enabled_layer_names(&layers);

            match validation::settings(&entry)? {
                // The layer reads these without the extension being enabled, which older loaders refuse.
                Some(settings) => layer_settings.extend(settings),
                None => {
                    extensions.push(ext::validation_features::NAME.as_ptr());
                    info = info.push_next(&mut checks);
                }
            }
        }
        let mut chained = vk::LayerSettingsCreateInfoEXT::default().settings(&layer_settings);
        if !layer_settings.is_empty() {
            info = info.push_next(&mut chained);
        }
        // SAFETY: `info` and all that it points to outlive the call.
        let raw =
            unsafe { entry.create_instance(&info.enabled_extension_names(&extensions), None) };
        drop(turn);
        let raw = raw.map_err(|code| match code {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_device("the loader found no driver"),
            _ => failed("vkCreateInstance")(code),
        })?;

        let mut instance =
            Self { raw, labels, has_settings, messenger: None, entry: entry.clone() };
        instance.messenger =
            reporter.map(|r| Messenger::new(&entry, &instance.raw, r)).transpose()?;
        Ok(instance)
    }

    /// The physical devices that have Vulkan 1.1 and a queue that can compute, in the loader's
    /// order.
    pub(in crate::device) fn candidates(&self) -> Result<Vec<Physical>> {
        let _turn = take_turn();
        // SAFETY: the instance is alive.
        let devices = unsafe { self.raw.enumerate_physical_devices() };
        let devices = devices.map_err(|code| match failed("vkEnumeratePhysicalDevices")(code) {
            Error::Vulkan { cause, .. } => no_device(&format!("listing them gave {cause}")),
            other => other,
        })?;
        let inspect = |physical| {
            // SAFETY: the instance asked for Vulkan 1.1, and has just listed each.
            unsafe {
                Physical::inspect(
                    (&self.raw, self.entry.static_fn().get_instance_proc_addr),
                    physical,
                    self.has_settings,
                )
            }
            .transpose()
        };
        let mut found = devices.into_iter().filter_map(inspect).collect::<Result<Vec<_>>>()?;
        found.retain(|physical| physical.compute_families().next().is_some());
        Ok(found)
    }

    /// The device whose index is `wanted`, or the best with `wanted` in its name. With `None`, the
    /// best of all.
    pub(in crate::device) fn choose(&self, wanted: Option<&str>) -> Result<Physical> {
        let mut candidates = self.candidates()?;
        if candidates.is_empty() {
            return Err(no_device("the drivers list none"));
        }
        let devices: Vec<_> =
            candidates.iter().map(|c| (c.capabilities.name(), c.capabilities.kind)).collect();
        pick(&devices, wanted).map(|index| candidates.swap_remove(index))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.messenger = None;
        let _turn = take_turn();
        // SAFETY: the device owns this value, so it is gone, and the messenger has just gone.
        unsafe { self.raw.destroy_instance(None) };
    }
}

/// The index of the device that [`Instance::choose`] takes, given the name and the kind of each.
fn pick(devices: &[(&str, DeviceKind)], wanted: Option<&str>) -> Result<usize> {
    let part = wanted.unwrap_or_default().to_lowercase();
    let matches = |&index: &usize| match part.parse::<usize>() {
        // A number such as 4090 can only be part of a name.
        Ok(number) if number < 100 => number == index,
        _ => devices[index].0.to_lowercase().contains(&part),
    };
    let best = (0..devices.len()).filter(matches).min_by_key(|&index| devices[index].1 as u8);
    let listed = devices.iter().enumerate().map(|(index, (name, _))| format!("{index}: {name}"));
    let wanted = wanted.unwrap_or_default().to_owned();
    best.ok_or_else(|| Error::UnknownDevice { wanted, available: listed.collect() })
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
