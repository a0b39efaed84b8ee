//! The logical device and its queue: all that the rest of this module knows of their origin.

use super::failed;
use super::instance::{Candidate, Instance};
use crate::error::Result;
use ash::{khr, vk};

pub(super) struct Handles {
    pub(super) device: ash::Device,
    pub(super) physical: vk::PhysicalDevice,
    pub(super) queue_family: u32,
    /// Where the device has them, they spare allocating a descriptor set per dispatch.
    pub(super) push_descriptors: Option<khr::push_descriptor::Device>,
    queue: vk::Queue,
    instance: Instance,
}

impl Handles {
    pub(super) fn create(instance: Instance, candidate: &Candidate) -> Result<Self> {
        let Candidate { physical, queue_family, .. } = *candidate;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(queue_family)
            .queue_priorities(&[1.0])];
        let features =
            vk::PhysicalDeviceFeatures::default().shader_float64(candidate.capabilities.float64);
        let extensions: Vec<_> = candidate.extensions.iter().map(|name| name.as_ptr()).collect();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&features)
            .enabled_extension_names(&extensions);
        // SAFETY: the family, the feature and the extensions are among those that it reported.
        let device = unsafe { instance.raw.create_device(physical, &info, None) }
            .map_err(failed("vkCreateDevice"))?;
        // SAFETY: the device was created with this queue.
        let queue = unsafe { device.get_device_queue(queue_family, 0) };
        let push_descriptors = (candidate.extensions.contains(&khr::push_descriptor::NAME))
            .then(|| khr::push_descriptor::Device::new(&instance.raw, &device));
        Ok(Self { device, physical, queue_family, push_descriptors, queue, instance })
    }

    pub(super) fn instance(&self) -> &ash::Instance {
        &self.instance.raw
    }

    /// The only use of the queue.
    ///
    /// # Safety
    /// No other thread is submitting, `commands` is ended, and `fence` is unsignalled and unused.
    pub(super) unsafe fn submit(
        &self,
        commands: vk::CommandBuffer,
        fence: vk::Fence,
    ) -> Result<()> {
        let commands = [commands];
        let submit = vk::SubmitInfo::default().command_buffers(&commands);
        // SAFETY: the caller's promise.
        unsafe { self.device.queue_submit(self.queue, &[submit], fence) }
            .map_err(failed("vkQueueSubmit"))
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: every object of the device holds these handles, so none is left.
        unsafe { self.device.destroy_device(None) };
    }
}
