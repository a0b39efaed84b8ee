//! The logical device and its queue, in one form whether we created them or adopted a host's.

use super::products::{ProductFeatures, extensions_for};
use super::{instance::Instance, loader::take_turn, physical::Physical};
use crate::device::host::{Features, Hooks};
use crate::device::profiling::Profiling;
use crate::device::{Capabilities, Clock, Tally, failed, missing};
use crate::error::{Error, Result};
use ash::vk::Handle;
use ash::{ext, khr, vk};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// A `VkDevice` and what goes with it. Every Vulkan object of ours holds this in an `Arc`, so the
/// device outlives them all.
pub(in crate::device) struct Handles {
    pub(in crate::device) instance: ash::Instance,
    pub(in crate::device) device: ash::Device,
    pub(in crate::device) physical: Physical,
    pub(in crate::device) queue_family: u32,
    /// `VK_KHR_push_descriptor`, if it is enabled. It spares allocating a descriptor set per dispatch.
    pub(in crate::device) push_descriptors: Option<khr::push_descriptor::Device>,
    /// `VK_EXT_debug_utils`, if it is enabled, for labelling dispatches.
    pub(in crate::device) labels: Option<ext::debug_utils::Device>,
    /// Whether our submissions can wait for and signal timeline semaphores.
    pub(in crate::device) timeline_semaphores: bool,
    /// The clock of the queue's timestamps, if it has them.
    pub(in crate::device) clock: Option<Clock>,
    pub(in crate::device) profiling: Profiling,
    pub(in crate::device) tally: Tally,
    pub(in crate::device) hooks: Hooks,
    /// The instance, if we created it and the device. `None` if they are a host's.
    own_instance: Option<Instance>,
}

impl Handles {
    /// Takes an existing `device`, which was created with the `enabled` features. Dropping the result
    /// does not destroy the device.
    pub(crate) fn new(
        instance: &ash::Instance,
        device: ash::Device,
        physical: Physical,
        queue_family: u32,
        enabled: &Features,
        hooks: Hooks,
    ) -> Self {
        let pushes = enabled.has_extension(khr::push_descriptor::NAME);
        let labels = enabled.has_debug_utils();
        Self {
            push_descriptors: pushes.then(|| khr::push_descriptor::Device::new(instance, &device)),
            labels: labels.then(|| ext::debug_utils::Device::new(instance, &device)),
            timeline_semaphores: enabled.has_timeline_semaphores() && hooks.submitter.is_none(),
            clock: physical.clock(queue_family),
            profiling: Profiling::default(),
            instance: instance.clone(),
            device,
            physical,
            queue_family,
            tally: Tally::default(),
            hooks,
            own_instance: None,
        }
    }

    /// Creates a device of our own with one queue, and the features that `physical` claims.
    pub(crate) fn create(instance: Instance, physical: Physical) -> Result<Self> {
        let queue_family = physical.best_family();
        let queue = vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family);
        let queues = [queue.queue_priorities(&[1.0])];
        let (claimed, mut of_products) =
            (physical.capabilities.feature_set(), ProductFeatures::used());
        let mut features = of_products.chained(claimed);
        features.features.shader_float64 = physical.capabilities.has_float64().into();
        // Timeline semaphores are only for a host's use, and this device has no host.
        let needed =
            physical.extensions.iter().filter(|&&name| name != khr::timeline_semaphore::NAME);
        let enabled = Features::none()
            .debug_utils(instance.labels)
            .extensions(needed.copied().chain(extensions_for(claimed)));
        let extensions: Vec<_> = enabled.extension_names().map(|name| name.as_ptr()).collect();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .push_next(&mut features)
            .enabled_extension_names(&extensions);
        let turn = take_turn();
        // SAFETY: the family, the features and the extensions are among those that it reported.
        let device = unsafe { instance.raw.create_device(physical.raw, &info, None) };
        drop(turn);
        let device = device.map_err(failed("vkCreateDevice"))?;
        // SAFETY: the device was created with this queue.
        let queue = unsafe { device.get_device_queue(queue_family, 0) }.as_raw();
        // Only `submit` uses this queue, so it needs no lock of its own.
        let hooks = Hooks { queue: Some(Arc::new(move |with| with(queue))), ..Hooks::default() };
        let mut handles = Self::new(&instance.raw, device, physical, queue_family, &enabled, hooks);
        handles.own_instance = Some(instance);
        Ok(handles)
    }

    /// What the device can do, less whatever is not enabled or has been restricted.
    pub(crate) fn capabilities(&self) -> &Capabilities {
        &self.physical.capabilities
    }

    /// Whether the device is a host's, which puts work of its own on the queue.
    pub(crate) fn is_adopted(&self) -> bool {
        self.own_instance.is_none()
    }

    /// Fails if calls can only be recorded, because the host gave neither a queue nor a submitter.
    pub(crate) fn check_queue(&self) -> Result<()> {
        let remedy = "record the call and read results from a wrapped buffer, or lend a queue with `HostDevice::queue`";
        let has_queue = self.hooks.queue.is_some() || self.hooks.submitter.is_some();
        if has_queue { Ok(()) } else { Err(missing("running a call", "a queue", remedy)) }
    }

    /// Calls `vkQueueSubmit`, under the host's lock if the queue is a host's. Nothing else in the
    /// library uses the queue.
    ///
    /// # Safety
    /// No other thread of ours is submitting, `submit` is valid, and `fence` is unsignalled and unused.
    pub(crate) unsafe fn submit(&self, submit: vk::SubmitInfo<'_>, fence: vk::Fence) -> Result<()> {
        self.check_queue()?;
        // SAFETY: the caller's promise, and for a host's queue that of `HostDevice::queue`.
        let to = |queue| unsafe { self.device.queue_submit(queue, &[submit], fence) };
        let mut outcome = None;
        let mut once = |queue| {
            outcome.get_or_insert_with(|| to(vk::Queue::from_raw(queue)));
        };
        if let Some(lend) = &self.hooks.queue {
            // If the host's callback panics, unwinding from here would free a batch that may be in flight.
            drop(catch_unwind(AssertUnwindSafe(|| lend(&mut once))));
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
