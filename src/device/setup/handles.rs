//! The logical device and its queue: all that the rest of this module knows of their origin.

use super::{instance::Instance, loader::take_turn, physical::Physical};
use crate::device::memory::ranking::MemoryTypes;
use crate::device::{
    failed,
    host::{Owner, QueueAccess},
};
use crate::error::{Error, Result};
use ash::vk::Handle;
use ash::{ext, khr, vk};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(in crate::device) struct Handles {
    pub(in crate::device) instance: ash::Instance,
    pub(in crate::device) device: ash::Device,
    pub(in crate::device) physical: vk::PhysicalDevice,
    pub(in crate::device) memory_types: MemoryTypes,
    pub(in crate::device) queue_family: u32,
    /// Whether the family can draw too.
    pub(in crate::device) draws: bool,
    /// Where the device has them, they spare allocating a descriptor set per dispatch.
    pub(in crate::device) push_descriptors: Option<khr::push_descriptor::Device>,
    pub(in crate::device) labels: Option<ext::debug_utils::Device>,
    pub(in crate::device) timeline_semaphores: bool,
    /// If the queue has timestamps: their bits, and the nanoseconds of a tick.
    pub(in crate::device) timestamps: Option<(u32, f32)>,
    pub(in crate::device) origin: Origin,
}

pub(in crate::device) enum Origin {
    Own { queue: vk::Queue, _instance: Box<Instance> },
    Host { queue: Option<QueueAccess>, has_submitter: bool, _owner: Option<Owner> },
}

impl Handles {
    pub(in crate::device) fn create(instance: Instance, physical: &Physical) -> Result<Self> {
        let queue_family = physical.best_family();
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(queue_family)
            .queue_priorities(&[1.0])];
        let features = vk::PhysicalDeviceFeatures::default()
            .shader_float64(physical.capabilities.has_float64());
        // Nobody else has this device, so nobody could make a semaphore for it.
        let needed =
            physical.extensions.iter().filter(|&&name| name != khr::timeline_semaphore::NAME);
        let extensions: Vec<_> = needed.map(|name| name.as_ptr()).collect();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&features)
            .enabled_extension_names(&extensions);
        let turn = take_turn();
        // SAFETY: the family, the feature and the extensions are among those that it reported.
        let device = unsafe { instance.raw.create_device(physical.raw, &info, None) };
        drop(turn);
        let device = device.map_err(failed("vkCreateDevice"))?;
        // SAFETY: the device was created with this queue.
        let queue = unsafe { device.get_device_queue(queue_family, 0) };
        let pushes = physical.extensions.contains(&khr::push_descriptor::NAME);
        Ok(Self {
            instance: instance.raw.clone(),
            physical: physical.raw,
            memory_types: physical.memory_types,
            queue_family,
            draws: physical.draws(queue_family),
            push_descriptors: pushes
                .then(|| khr::push_descriptor::Device::new(&instance.raw, &device)),
            labels: instance.labels.then(|| ext::debug_utils::Device::new(&instance.raw, &device)),
            timeline_semaphores: false,
            timestamps: physical.timestamps(queue_family),
            device,
            origin: Origin::Own { queue, _instance: Box::new(instance) },
        })
    }

    /// Whether a host puts work of its own on the queue.
    pub(in crate::device) fn is_adopted(&self) -> bool {
        matches!(self.origin, Origin::Host { .. })
    }

    pub(in crate::device) fn check_queue(&self) -> Result<()> {
        match self.origin {
            Origin::Host { queue: None, has_submitter: false, .. } => Err(Error::MissingFeature {
                needed_by: "running a call".to_owned(),
                feature: "a queue",
                remedy: "record the call and read results from a wrapped buffer, or lend a queue with `HostDevice::queue`",
            }),
            _ => Ok(()),
        }
    }

    /// The only use of the queue.
    ///
    /// # Safety
    /// No other thread of ours is submitting, `submit` is valid, and `fence` is unsignalled and unused.
    pub(in crate::device) unsafe fn submit(
        &self,
        submit: vk::SubmitInfo<'_>,
        fence: vk::Fence,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and for a host's queue that of `HostDevice::queue`.
        let to = |queue| unsafe { self.device.queue_submit(queue, &[submit], fence) };
        let mut outcome = None;
        match &self.origin {
            Origin::Own { queue, .. } => outcome = Some(to(*queue)),
            Origin::Host { queue: Some(lend), .. } => {
                let mut once = |queue| {
                    outcome.get_or_insert_with(|| to(vk::Queue::from_raw(queue)));
                };
                // Unwinding from here would free a batch that may be in flight.
                drop(catch_unwind(AssertUnwindSafe(|| lend(&mut once))));
            }
            Origin::Host { queue: None, .. } => self.check_queue()?,
        }
        let withheld = || Error::invalid("submit", "the host's callback did not lend its queue");
        outcome.ok_or_else(withheld)?.map_err(failed("vkQueueSubmit"))
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        if !self.is_adopted() {
            let _turn = take_turn();
            // SAFETY: every object of the device holds these handles, so none is left.
            unsafe { self.device.destroy_device(None) };
        }
    }
}
