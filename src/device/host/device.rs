//! The host's logical device.

use super::{Features, Hooks, HostGpu, HostMemory, HostSubmitter, MemoryRequest};
use crate::device::{Feature, Handles, missing};
use crate::error::{Error, Result};
use ash::vk::Handle;
use ash::{khr, vk};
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
    hooks: Hooks,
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
            let family = format!("queue family {queue_family}");
            return Err(missing(
                &family,
                "VK_QUEUE_COMPUTE_BIT",
                "choose a family that can compute",
            ));
        }
        Ok(Self { gpu: gpu.clone(), device, queue_family, enabled, hooks: Hooks::default() })
    }

    /// Lets the context submit work. For each submission it calls `lend`, which locks the host's queue
    /// and calls its argument with the `VkQueue`.
    ///
    /// # Safety
    /// `lend` always gives the same queue, of the device's family, and nothing else uses that queue
    /// during the call. `lend` does not call this library. Nor does a thread that holds the lock,
    /// or it may deadlock.
    pub unsafe fn queue(self, lend: impl Fn(&mut dyn FnMut(u64)) + Send + Sync + 'static) -> Self {
        Self { hooks: Hooks { queue: Some(Arc::new(lend)), submitter: None, ..self.hooks }, ..self }
    }

    /// Lets the context run work through `submitter`, for a host that cannot lend its
    /// [`queue`](Self::queue). Semaphores are then not available.
    pub fn submitter(self, submitter: impl HostSubmitter) -> Self {
        let hooks = Hooks { submitter: Some(Arc::new(submitter)), queue: None, ..self.hooks };
        Self { hooks, ..self }
    }

    /// Takes all memory from `allocate`, which gives `None` if it has no room, and which must not
    /// call this library.
    pub fn allocator(
        self,
        allocate: impl Fn(&MemoryRequest) -> Option<HostMemory> + Send + Sync + 'static,
    ) -> Self {
        Self { hooks: Hooks { allocator: Some(Arc::new(allocate)), ..self.hooks }, ..self }
    }

    /// Holds `owner` until the library has destroyed its last object. If dropping that destroys the
    /// device, the order of teardown takes care of itself.
    pub fn keeping(self, owner: impl Send + Sync + 'static) -> Self {
        Self { hooks: Hooks { _owner: Some(Arc::new(owner)), ..self.hooks }, ..self }
    }

    /// Loads the device's functions, and leaves out of its capabilities what the host has not enabled.
    pub(in crate::device) fn open(&self) -> Handles {
        let HostGpu { instance, mut physical, api_version } = self.gpu.clone();
        let (enabled, capabilities) = (&self.enabled, &mut physical.capabilities);
        let to_enable = [
            (Feature::Float64, enabled.has_float64()),
            (Feature::CooperativeMatrix, enabled.has_cooperative_matrix()),
            (Feature::IntegerDotProduct, enabled.has_integer_dot_product()),
        ];
        for (feature, _) in to_enable.into_iter().filter(|&(_, is_enabled)| !is_enabled) {
            capabilities.features = capabilities.features.without(feature);
        }
        let has_float_controls = enabled.has_extension(khr::shader_float_controls::NAME);
        if api_version < vk::API_VERSION_1_2 && !has_float_controls {
            capabilities.float_controls = Default::default();
        }
        // SAFETY: the promise made to `new`.
        let device =
            unsafe { ash::Device::load(instance.fp_v1_0(), Handle::from_raw(self.device)) };
        Handles::new(&instance, device, physical, self.queue_family, enabled, self.hooks.clone())
    }
}

impl std::fmt::Debug for HostDevice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HostDevice({:?}, {:?})", self.gpu, self.enabled)
    }
}
