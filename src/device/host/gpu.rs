//! The host's instance and physical device.

use super::Features;
use crate::device::setup::{
    loader::static_functions, physical::Physical, products::extensions_for,
};
use crate::device::{Feature, missing};
use crate::error::{Error, Result};
use ash::vk::Handle;
use ash::{khr, vk};
use std::ffi::c_void;

/// A physical device of the host's instance.
#[derive(Clone)]
pub struct HostGpu {
    pub(super) instance: ash::Instance,
    pub(super) physical: Physical,
    pub(super) api_version: u32,
}

impl HostGpu {
    /// Inspects `physical_device`. `api_version` is the `apiVersion` that the instance was created
    /// with, which Vulkan cannot report.
    ///
    /// # Safety
    /// `get_instance_proc_addr` is the `vkGetInstanceProcAddr` that goes with `instance`, which lists
    /// `physical_device` and was created for `api_version` or later. The instance and its loader
    /// outlive this value and all that is made from it.
    ///
    /// # Errors
    /// A handle is null, or the instance or the device is older than Vulkan 1.1.
    pub unsafe fn new(
        get_instance_proc_addr: *const c_void,
        instance: u64,
        physical_device: u64,
        api_version: u32,
    ) -> Result<Self> {
        if get_instance_proc_addr.is_null() || instance == 0 || physical_device == 0 {
            return Err(Error::invalid("adopt", "a handle is null"));
        }
        let remedy = "create the instance with apiVersion 1.1 or later, on a device that has it";
        let too_old = || missing("adopting a device", "Vulkan 1.1", remedy);
        if api_version < vk::API_VERSION_1_1 {
            return Err(too_old());
        }
        // SAFETY: the caller's promise.
        let (instance, physical) = unsafe {
            let functions = static_functions(get_instance_proc_addr);
            let instance = ash::Instance::load(&functions, Handle::from_raw(instance));
            let physical = Physical::inspect(
                (&instance, functions.get_instance_proc_addr),
                Handle::from_raw(physical_device),
                false,
            )?;
            (instance, physical.ok_or_else(too_old)?)
        };
        let api_version = api_version.min(physical.properties.api_version);
        Ok(Self { instance, physical, api_version })
    }

    /// What the device has that is worth enabling when the host creates its `VkDevice`.
    pub fn worth_enabling(&self) -> Features {
        let extensions = &self.physical.extensions;
        Features::none()
            .float64(self.physical.capabilities.has_float64())
            .timeline_semaphores(extensions.contains(&khr::timeline_semaphore::NAME))
            .extensions(extensions.iter().copied())
    }

    /// [`Self::worth_enabling`] for a host that multiplies or convolves f16 or bytes. It adds [cooperative matrices](Features::cooperative_matrix)
    /// and [dot products](Features::integer_dot_product) if the device has them, with their extensions.
    pub fn worth_enabling_for_networks(&self) -> Features {
        let offered = self.physical.capabilities.feature_set();
        self.worth_enabling()
            .cooperative_matrix(offered.contains(Feature::CooperativeMatrix))
            .integer_dot_product(offered.contains(Feature::IntegerDotProduct))
            .extensions(extensions_for(offered))
    }
}

impl std::fmt::Debug for HostGpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HostGpu({})", self.physical.capabilities.name)
    }
}
