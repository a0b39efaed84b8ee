//! The host's logical device.

use super::{
    Features, HostAllocator, HostGpu, HostMemory, HostSubmitter, MemoryRequest, Owner, QueueAccess,
};
use crate::device::setup::handles::{Handles, Origin};
use crate::device::{Capabilities, Feature};
use crate::error::{Error, Result};
use ash::vk::Handle;
use ash::{ext, khr, vk};
use std::sync::Arc;

/// A `VkDevice` of the host's, for [`ContextBuilder::adopt`](crate::ContextBuilder::adopt). The
/// library uses only what is declared here, and destroys only what it created.
#[derive(Clone)]
#[must_use]
pub struct HostDevice {
    gpu: HostGpu,
    device: u64,
    queue_family: u32,
    enabled: Features,
    queue: Option<QueueAccess>,
    pub(in crate::device) submitter: Option<Arc<dyn HostSubmitter>>,
    pub(in crate::device) allocator: Option<HostAllocator>,
    owner: Option<Owner>,
}

impl HostDevice {
    /// A device on which calls can be recorded. To run them too, add a [`queue`](Self::queue).
    ///
    /// # Safety
    /// `device` was created from `gpu` with a queue of `queue_family`, and with all of `enabled`. It
    /// outlives the context and every array, sequence and recording made with that; see
    /// [`keeping`](Self::keeping).
    ///
    /// # Errors
    /// The handle is null, or the family does not exist or cannot compute.
    pub unsafe fn new(
        gpu: &HostGpu,
        device: u64,
        queue_family: u32,
        enabled: Features,
    ) -> Result<Self> {
        if device == 0 {
            return Err(Error::invalid("adopt", "a handle is null"));
        }
        if !gpu.physical.compute_families().any(|family| family == queue_family) {
            return Err(Error::MissingFeature {
                needed_by: format!("queue family {queue_family}"),
                feature: "VK_QUEUE_COMPUTE_BIT",
                remedy: "choose a family that can compute",
            });
        }
        let (queue, submitter, allocator, owner) = Default::default();
        Ok(Self {
            gpu: gpu.clone(),
            device,
            queue_family,
            enabled,
            queue,
            submitter,
            allocator,
            owner,
        })
    }

    /// Lets the context submit work. For each submission it calls `lend`, which locks the host's queue
    /// and calls its argument with the `VkQueue`.
    ///
    /// # Safety
    /// It is always the same queue, of the device's family, and nothing else uses it during that
    /// call. `lend` does not call this library. Nor does a thread that holds the lock, or it may
    /// deadlock.
    pub unsafe fn queue(self, lend: impl Fn(&mut dyn FnMut(u64)) + Send + Sync + 'static) -> Self {
        Self { queue: Some(Arc::new(lend)), submitter: None, ..self }
    }

    /// Lets the context run work where the host cannot lend its [`queue`](Self::queue). There are then no semaphores.
    pub fn submitter(self, submitter: impl HostSubmitter) -> Self {
        Self { submitter: Some(Arc::new(submitter)), queue: None, ..self }
    }

    /// Takes all memory from `allocate`, which gives `None` if it has no room, and which must not
    /// call this library.
    pub fn allocator(
        self,
        allocate: impl Fn(&MemoryRequest) -> Option<HostMemory> + Send + Sync + 'static,
    ) -> Self {
        Self { allocator: Some(Arc::new(allocate)), ..self }
    }

    /// Holds `owner` until the library has destroyed its last object. If dropping that destroys the
    /// device, the order of teardown takes care of itself.
    pub fn keeping(self, owner: impl Send + Sync + 'static) -> Self {
        Self { owner: Some(Arc::new(owner)), ..self }
    }

    pub(in crate::device) fn open(&self) -> (Handles, Capabilities) {
        let (instance, enabled) = (self.gpu.instance.clone(), &self.enabled);
        let has = |name| enabled.extension_names().any(|enabled| enabled == name);
        let mut capabilities = self.gpu.physical.capabilities.clone();
        if !enabled.has_float64() {
            capabilities.features = capabilities.features.without(Feature::Float64);
        }
        if self.gpu.api_version < vk::API_VERSION_1_2 && !has(khr::shader_float_controls::NAME) {
            capabilities.float_controls = Default::default();
        }
        // SAFETY: the promise made to `new`.
        let device =
            unsafe { ash::Device::load(instance.fp_v1_0(), Handle::from_raw(self.device)) };
        let handles = Handles {
            physical: self.gpu.physical.raw,
            memory_types: self.gpu.physical.memory_types,
            queue_family: self.queue_family,
            draws: self.gpu.physical.draws(self.queue_family),
            push_descriptors: has(khr::push_descriptor::NAME)
                .then(|| khr::push_descriptor::Device::new(&instance, &device)),
            labels: enabled
                .has_debug_utils()
                .then(|| ext::debug_utils::Device::new(&instance, &device)),
            timeline_semaphores: enabled.has_timeline_semaphores() && self.submitter.is_none(),
            timestamps: self.gpu.physical.timestamps(self.queue_family),
            origin: Origin::Host {
                queue: self.queue.clone(),
                has_submitter: self.submitter.is_some(),
                _owner: self.owner.clone(),
            },
            instance,
            device,
        };
        (handles, capabilities)
    }
}

impl std::fmt::Debug for HostDevice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HostDevice({:?}, {:?})", self.gpu, self.enabled)
    }
}
