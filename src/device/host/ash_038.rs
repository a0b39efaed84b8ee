//! Constructors from the types of ash 0.38.

use super::{HostGpu, ImageInfo};
use crate::error::Result;
use ash::vk::{self, Handle};

impl HostGpu {
    /// [`Self::new`] for ash 0.38. For the other handles, `vk::Handle::as_raw` gives the `u64`.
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
        // SAFETY: the caller's promise.
        unsafe {
            Self::new(load, instance.handle().as_raw(), physical_device.as_raw(), api_version)
        }
    }
}

impl From<&vk::ImageCreateInfo<'_>> for ImageInfo {
    fn from(info: &vk::ImageCreateInfo<'_>) -> Self {
        Self {
            format: info.format.as_raw(),
            extent: [info.extent.width, info.extent.height],
            usage: info.usage.as_raw(),
            levels: info.mip_levels,
            layers: info.array_layers,
            samples: info.samples.as_raw(),
            is_2d: info.image_type == vk::ImageType::TYPE_2D,
        }
    }
}
