//! All of Vulkan, and the `unsafe` that it takes.
//!
//! The layers above describe work as [`Command`]s, which are plain data. [`commands`] places their
//! barriers and writes them into any command buffer, and [`queue`] submits ours.

mod commands;
mod counters;
mod faults;
mod host;
mod memory;
mod queue;
mod quirks;
mod setup;
#[cfg(test)]
mod tests;

pub(crate) use commands::capture::{CaptureId, Captured, Purpose};
pub(crate) use commands::command::{
    Binding, Command, Dispatch, Groups, MAX_PARAMS, PUSHED_PARAMS, Params,
};
pub(crate) use commands::pipeline::{Interface, Outline, Pipeline};
pub use commands::recording::Recording;
pub use counters::Counters;
pub(crate) use counters::Tally;
pub(crate) use faults::FaultWord;
pub use host::{
    Features, HostBuffer, HostCommandBuffer, HostDevice, HostGpu, HostImage, HostMemory,
    HostSemaphore, HostSubmission, HostSubmitter, ImageInfo, MemoryRequest,
};
pub(crate) use memory::buffer::Buffer;
pub(crate) use memory::image::{Image, Rectangle};
pub(crate) use memory::mailbox::Mailbox;
pub(crate) use memory::transfer::Download;
pub(crate) use quirks::Quirks;
pub(crate) use setup::capabilities::SOFTWARE_FLOAT64_SLOWNESS;
pub use setup::capabilities::{Capabilities, DeviceKind, Restrictions};
pub use setup::feature::Feature;
pub(crate) use setup::feature::FeatureSet;
pub(crate) use setup::float_controls::FloatControls;
pub use setup::loader::Loader;
pub(crate) use setup::validation::Reporter;

use crate::error::{Error, Result};
use ash::vk;
use commands::cache::Cache;
use commands::capture::Captures;
use commands::recording::SpareRecorders;
use faults::Faults;
use memory::block::{Heap, Memory};
use memory::pool::Pool;
use queue::stream::Stream;
use setup::handles::Handles;
use setup::instance::Instance;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// How to open a device.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// An index, or part of a name.
    pub(crate) wanted: Option<String>,
    pub(crate) restrictions: Restrictions,
    pub(crate) validation: Option<Reporter>,
    pub(crate) labels: bool,
    /// A device to adopt, in place of opening one.
    pub(crate) host: Option<HostDevice>,
    pub(crate) memory_limit: Option<u64>,
    /// In place of the system's loader.
    pub(crate) loader: Option<Loader>,
}

/// An open device. Each Vulkan object keeps its parents alive, so the fields drop in any order.
pub(crate) struct Device {
    capabilities: Capabilities,
    tally: Arc<Tally>,
    pool: Arc<Pool>,
    cache: Cache,
    stream: Stream,
    captures: Captures,
    faults: Arc<Faults>,
    spare_recorders: Arc<SpareRecorders>,
    handles: Arc<Handles>,
}

impl Device {
    pub(crate) fn open(settings: &Settings) -> Result<Self> {
        let (mut handles, mut capabilities) = match &settings.host {
            Some(_)
                if settings.validation.is_some()
                    || settings.wanted.is_some()
                    || settings.loader.is_some() =>
            {
                return Err(Error::invalid(
                    "adopt",
                    "the host chooses the loader, its layers and the device",
                ));
            }
            Some(host) => host.open(),
            None => {
                let instance = Instance::new(settings)?;
                let mut physical = instance.choose(settings.wanted.as_deref())?;
                // Before the device is created too, so that a masked feature is really off.
                settings.restrictions.apply(&mut physical.capabilities);
                (Handles::create(instance, &physical)?, physical.capabilities)
            }
        };
        settings.restrictions.apply(&mut capabilities);
        handles.push_descriptors.take_if(|_| settings.restrictions.no_push_descriptors);
        let (handles, tally) = (Arc::new(handles), Arc::new(Tally::default()));
        let allocator = settings.host.as_ref().and_then(|host| host.allocator.clone());
        let memory = Memory::new(handles.clone(), &capabilities, allocator, settings.memory_limit)?;
        let pool = Arc::new(Pool::new(memory, &capabilities, tally.clone()));
        let cache = Cache::new(handles.clone())?;
        let polls = capabilities.kind != DeviceKind::Cpu;
        let submitter = settings.host.as_ref().and_then(|host| host.submitter.clone());
        let stream = Stream::new(handles.clone(), pool.clone(), tally.clone(), submitter, polls)?;
        let (captures, faults, spare_recorders) = Default::default();
        Ok(Self {
            capabilities,
            tally,
            pool,
            cache,
            stream,
            captures,
            faults,
            spare_recorders,
            handles,
        })
    }

    /// The usable devices, in the loader's order.
    pub(crate) fn list() -> Result<Vec<Capabilities>> {
        Ok(Instance::new(&Settings::default())?
            .candidates()?
            .into_iter()
            .map(|c| c.capabilities)
            .collect())
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    pub(crate) fn tally(&self) -> &Tally {
        &self.tally
    }

    /// Device memory with unspecified contents.
    pub(crate) fn allocate(&self, bytes: u128) -> Result<Buffer> {
        self.allocate_in(Heap::Device, bytes, false)
    }

    /// With `idle`, no queued work uses the memory, so the CPU may write it at once.
    fn allocate_in(&self, heap: Heap, bytes: u128, idle: bool) -> Result<Buffer> {
        Error::check_limit("a size in bytes", bytes, self.capabilities.max_allocation)?;
        self.check_alive()?;
        if heap == Heap::Device
            && let Some(buffer) = self.captures.reuse(self.pool.block_size(bytes as u64))
        {
            return Ok(buffer);
        }
        // Captured commands may run before work that is queued now.
        let capturing = self.captures.is_active();
        let take = || self.pool.take(heap, bytes as u64, idle || capturing);
        let buffer = match take() {
            // The pool has let go of its spare blocks, but queued work may still hold them.
            Err(Error::OutOfMemory { .. }) if !capturing => self.sync().and_then(|()| take())?,
            result => result?,
        };
        self.captures.note_allocation(&buffer);
        Ok(buffer)
    }

    /// A buffer with no memory, for commands that will never run.
    pub(crate) fn imagine(&self, bytes: u128) -> Result<Buffer> {
        Error::check_limit("a size in bytes", bytes, self.capabilities.max_allocation)?;
        Ok(Buffer::new(Arc::new(self.pool.memory.imagine(bytes as u64)), Weak::new()))
    }

    /// The same of a pipeline.
    pub(crate) fn imagine_pipeline(&self, interface: Interface, outline: Outline) -> Arc<Pipeline> {
        Arc::new(Pipeline::unbuilt(&self.handles, interface, outline))
    }

    pub(crate) fn wrap(&self, buffer: &HostBuffer) -> Result<Buffer> {
        let refuse = |cause| Err(Error::invalid("wrap", cause));
        let bytes = &buffer.bytes;
        if !self.handles.is_adopted() || buffer.raw == 0 {
            return refuse("it needs an adopted device, and a buffer of that device");
        }
        if bytes.is_empty() || !(bytes.start | bytes.end).is_multiple_of(4) {
            return refuse("the range must have bytes, and start and end on multiples of 4");
        }
        Ok(Buffer::new(Arc::new(self.pool.memory.wrap(buffer)), Weak::new()))
    }

    pub(crate) fn wrap_image(&self, image: &HostImage, level: u32, layer: u32) -> Result<Buffer> {
        let image = self.attempt(|| Image::new(&self.handles, image, level, layer))?;
        Ok(Buffer::new(Arc::new(self.pool.memory.wrap_image(image)), Weak::new()))
    }

    /// The bytes of the buffers that the device holds, spare ones included.
    pub(crate) fn memory_used(&self) -> u64 {
        self.pool.memory.used()
    }

    pub(crate) fn release_spare_memory(&self) {
        self.pool.release_all();
    }

    pub(crate) fn takes_labels(&self) -> bool {
        self.handles.labels.is_some()
    }

    pub(crate) fn compile(
        &self,
        spirv: &[u32],
        interface: Interface,
        outline: &Outline,
    ) -> Result<Arc<Pipeline>> {
        let unbuilt = || Pipeline::unbuilt(&self.handles, interface, outline.clone());
        let pipeline = self.attempt(|| Pipeline::compile(unbuilt(), &self.cache, spirv))?;
        self.tally.pipelines.add(1);
        Ok(Arc::new(pipeline))
    }

    pub(crate) fn export_cache(&self) -> Result<Vec<u8>> {
        self.attempt(|| self.cache.export(self.capabilities.identity))
    }

    pub(crate) fn import_cache(&self, bytes: &[u8]) -> Result<()> {
        self.attempt(|| self.cache.import(self.capabilities.identity, bytes))
    }

    pub(crate) fn check_alive(&self) -> Result<()> {
        self.stream.check_alive()
    }

    /// Work for the driver that can safely be tried twice.
    fn attempt<T>(&self, work: impl FnMut() -> Result<T>) -> Result<T> {
        self.check_alive()?;
        self.stream.noting_loss(self.pool.making_room(work))
    }
}

/// Every critical section here leaves its data consistent, so a poisoned lock is still good.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The error for a failure of the Vulkan function `call`.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| match code {
        vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => {
            Error::OutOfMemory { during: call }
        }
        vk::Result::ERROR_DEVICE_LOST => Error::DeviceLost,
        _ => Error::Vulkan { call, cause: format!("{code:?}") },
    }
}
