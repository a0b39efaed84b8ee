//! Conveniences for a host that uses ash 0.38: constructors that take its types in place of raw handles and
//! numbers.

use super::{HostGpu, ImageInfo};
use crate::error::Result;
use ash::vk::{self, Handle};

impl HostGpu {
    /// Inspects `physical_device` as [`Self::new`] does, but takes the types of ash 0.38. Where another
    /// function takes a Vulkan handle as a `u64`, `vk::Handle::as_raw` gives that.
    ///
    /// # Safety
    /// `instance` was made by `entry`, and the rest is as for [`Self::new`].
    ///
    /// # Errors
    /// As for [`Self::new`].
    pub unsafe fn from_ash(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical_device: vk::PhysicalDevice,
        api_version: u32,
    ) -> Result<Self> {
        let load = entry.static_fn().get_instance_proc_addr as *const _;
        let (instance, physical_device) = (instance.handle().as_raw(), physical_device.as_raw());
        // SAFETY: the caller promises that `entry` made `instance`, so `load` goes with it, and all else that
        // `new` asks for.
        unsafe { Self::new(load, instance, physical_device, api_version) }
    }
}

/// Describes an image by the `VkImageCreateInfo` that it was created with.
impl From<&vk::ImageCreateInfo<'_>> for ImageInfo {
    fn from(info: &vk::ImageCreateInfo<'_>) -> Self {
        Self {
            format: info.format.as_raw(),
            extent: [info.extent.width, info.extent.height, info.extent.depth],
            usage: info.usage.as_raw(),
            levels: info.mip_levels,
            layers: info.array_layers,
            samples: info.samples.as_raw(),
            dimensions: info.image_type.as_raw().unsigned_abs() + 1,
        }
    }
}
