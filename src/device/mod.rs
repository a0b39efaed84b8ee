//! All of Vulkan, and the `unsafe` that it takes.
//!
//! The layers above describe work as [`Command`]s, which are plain data. [`commands`] places their
//! barriers and writes them into any command buffer, and [`queue`] submits ours in numbered
//! batches. [`memory`] allocates and transfers, [`setup`] opens the device, and [`profiling`] names and times the work. A *host* is an
//! application whose own device we adopt; [`host`] has what it hands over.

mod commands;
mod counters;
mod faults;
mod host;
mod memory;
mod owned;
mod profiling;
mod queue;
mod quirks;
mod setup;
#[cfg(test)]
mod tests;

pub(crate) use commands::capture::{CaptureId, Captured, Purpose};
pub(crate) use commands::command::{
    Binding, Command, Dispatch, Groups, MAX_PARAMS, PUSHED_PARAMS, Params,
};
pub(crate) use commands::deferring::Gathered;
pub(crate) use commands::hazards::Hazards;
pub(crate) use commands::pipeline::{Interface, Outline, Pipeline};
pub use commands::recording::Recording;
pub(crate) use commands::timestamps::Clock;
pub use counters::Counters;
pub(crate) use counters::Tally;
pub(crate) use faults::FaultWord;
pub use host::{
    Features, HostBuffer, HostCommandBuffer, HostDevice, HostGpu, HostImage, HostMemory,
    HostSemaphore, HostSubmission, HostSubmitter, ImageInfo, MemoryRequest,
};
pub(crate) use memory::buffer::Buffer;
pub(crate) use memory::image::{Image, ImageKind, ImageUse, Pixels};
pub(crate) use memory::mailbox::Mailbox;
pub(crate) use memory::transfer::{Download, with_room};
pub(crate) use profiling::{
    Activity, DeviceEvent, Entries, HostEvent, Journal, Label, MAX_EVENTS, Scopes,
};
pub(crate) use quirks::Quirks;
pub(crate) use setup::capabilities::SOFTWARE_FLOAT64_SLOWNESS;
pub use setup::capabilities::{Capabilities, DeviceKind, Restrictions};
pub use setup::feature::Feature;
pub(crate) use setup::feature::FeatureSet;
pub(crate) use setup::float_controls::FloatControls;
pub use setup::loader::Loader;
pub(crate) use setup::products::{COOPERATING_SUBGROUPS, MatrixShape};
pub(crate) use setup::validation::Reporter;

use crate::error::{Error, Result};
use ash::vk::{self, Handle};
use commands::cache::Cache;
use commands::capture::Captures;
use commands::recording::SpareRecorders;
use faults::Faults;
use memory::block::{Backing, Heap};
use memory::pool::Pool;
use owned::Owned;
use queue::stream::Stream;
use setup::handles::Handles;
use setup::instance::Instance;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// How to open a device.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// The device to open, as an index or as part of its name. `None` takes the best.
    pub(crate) wanted: Option<String>,
    pub(crate) restrictions: Restrictions,
    /// Turns on the validation layer, and receives its messages.
    pub(crate) validation: Option<Reporter>,
    /// Whether to label dispatches for debuggers.
    pub(crate) labels: bool,
    /// A device to adopt, in place of opening one.
    pub(crate) host: Option<HostDevice>,
    pub(crate) memory_limit: Option<u64>,
    /// The Vulkan library to use in place of the system's loader.
    pub(crate) loader: Option<Loader>,
}

/// An open device. Each Vulkan object keeps its parents alive, so the fields drop in any order.
pub(crate) struct Device {
    pool: Arc<Pool>,
    cache: Cache,
    stream: Stream,
    captures: Captures,
    faults: Arc<Faults>,
    spare_recorders: Arc<SpareRecorders>,
    /// The kinds of images that the driver has been made to compile the reading of.
    primed_formats: Mutex<rustc_hash::FxHashSet<ImageKind>>,
    handles: Arc<Handles>,
}

impl Device {
    pub(crate) fn open(settings: &Settings) -> Result<Self> {
        let configures_instance = settings.validation.is_some() || settings.loader.is_some();
        let mut handles = match &settings.host {
            Some(_) if configures_instance || settings.wanted.is_some() => {
                let cause = "the host chooses the loader, its layers and the device";
                return Err(Error::invalid("adopt", cause));
            }
            Some(host) => host.open(),
            None => {
                let instance = Instance::new(settings)?;
                let mut physical = instance.choose(settings.wanted.as_deref())?;
                // Restrict before creating the device too, so that a masked feature is really disabled.
                settings.restrictions.apply(&mut physical.capabilities);
                Handles::create(instance, physical)?
            }
        };
        settings.restrictions.apply(&mut handles.physical.capabilities);
        handles.push_descriptors.take_if(|_| settings.restrictions.no_push_descriptors);
        handles.clock.take_if(|_| settings.restrictions.no_timestamps);

        let handles = Arc::new(handles);
        let pool = Arc::new(Pool::new(&handles, settings.memory_limit)?);
        let cache = Cache::new(&handles)?;
        let stream = Stream::new(&pool)?;
        let (captures, faults, spare_recorders, primed_formats) = Default::default();
        Ok(Self { pool, cache, stream, captures, faults, spare_recorders, primed_formats, handles })
    }

    /// The usable devices, in the loader's order.
    pub(crate) fn list() -> Result<Vec<Capabilities>> {
        let candidates = Instance::new(&Settings::default())?.candidates()?;
        Ok(candidates.into_iter().map(|physical| physical.capabilities).collect())
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        self.handles.capabilities()
    }

    pub(crate) fn tally(&self) -> &Tally {
        &self.handles.tally
    }

    /// A buffer of device memory with unspecified contents.
    pub(crate) fn allocate(&self, bytes: u128) -> Result<Buffer> {
        self.allocate_array(bytes, false)
    }

    /// [`Self::allocate_in`] for an array, whose memory a capture may defer.
    fn allocate_array(&self, bytes: u128, idle: bool) -> Result<Buffer> {
        Error::check_limit("a size in bytes", bytes, self.capabilities().max_allocation)?;
        self.defer(bytes).map_or_else(|| self.allocate_in(Heap::Device, bytes, idle), Ok)
    }

    /// A buffer for the use `heap`. With `idle`, no queued work uses the memory, so the CPU may
    /// write it at once.
    fn allocate_in(&self, heap: Heap, bytes: u128, idle: bool) -> Result<Buffer> {
        Error::check_limit("a size in bytes", bytes, self.capabilities().max_allocation)?;
        self.check_alive()?;
        if heap == Heap::Device
            && let Some(buffer) = self.captures.reuse(self.pool.block_size(bytes as u64))
        {
            return Ok(buffer);
        }
        // Captured commands may run before work that is queued now, so they need memory that no
        // such work uses.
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

    /// A buffer of device memory with unspecified contents, which is freed after its use and not kept for reuse.
    pub(crate) fn allocate_apart(&self, bytes: u64) -> Result<Buffer> {
        self.check_alive()?;
        self.pool.take_apart(Heap::Device, bytes)
    }

    /// A buffer with no memory, for planning commands that will never run.
    pub(crate) fn imagine(&self, bytes: u128) -> Result<Buffer> {
        Error::check_limit("a size in bytes", bytes, self.capabilities().max_allocation)?;
        let size = (bytes as u64).max(1).next_multiple_of(256);
        Ok(self.unpooled(vk::Buffer::null(), size, Backing::Wrapped(None)))
    }

    /// A buffer that stands for the host's. Offsets count from the start of the `VkBuffer`, not of
    /// the wrapped range.
    pub(crate) fn wrap(&self, buffer: &HostBuffer) -> Result<Buffer> {
        let refuse = |cause| Err(Error::invalid("wrap", cause));
        let bytes = &buffer.bytes;
        if !self.handles.is_adopted() || buffer.raw == 0 {
            return refuse("it needs an adopted device, and a buffer of that device");
        }
        if bytes.is_empty() || !(bytes.start | bytes.end).is_multiple_of(4) {
            return refuse("the range must have bytes, and start and end on multiples of 4");
        }
        let backing = Backing::Wrapped(buffer.owner.clone());
        Ok(self.unpooled(Handle::from_raw(buffer.raw), bytes.end, backing))
    }

    /// A buffer that stands for one mip level of the host's image, with one `layer` or all.
    pub(crate) fn wrap_image(
        &self,
        image: &HostImage,
        level: u32,
        layer: Option<u32>,
    ) -> Result<Buffer> {
        Ok(self.image_buffer(self.attempt(|| Image::new(&self.handles, image, level, layer))?))
    }

    /// An image of our own with no contents, which a dispatch can use in place of one of this kind.
    pub(crate) fn stand_in(&self, like: (ImageKind, ImageUse), extent: [u32; 3]) -> Result<Buffer> {
        Ok(self.image_buffer(self.attempt(|| Image::stand_in(&self.pool.memory, like, extent))?))
    }

    fn image_buffer(&self, image: Image) -> Buffer {
        let elements = image.shape().iter().product::<usize>() as u64;
        let bytes = elements * image.texel().dtype().size() as u64;
        self.unpooled(vk::Buffer::null(), bytes, Backing::Image(Box::new(image)))
    }

    /// A buffer whose memory is not ours to free, so that it never goes to the pool.
    fn unpooled(&self, raw: vk::Buffer, size: u64, backing: Backing) -> Buffer {
        let block = self.pool.memory.block(raw, size, Heap::Device, backing);
        Buffer::new(Arc::new(block), Weak::new())
    }

    /// The bytes of the buffers that the device holds, spare ones included.
    pub(crate) fn memory_used(&self) -> u64 {
        self.pool.memory.used()
    }

    /// The most bytes that the context may hold.
    pub(crate) fn memory_limit(&self) -> u64 {
        self.pool.memory.limit
    }

    pub(crate) fn release_spare_memory(&self) {
        self.pool.release_all();
    }

    pub(crate) fn export_cache(&self) -> Result<Vec<u8>> {
        self.attempt(|| self.cache.export())
    }

    pub(crate) fn import_cache(&self, bytes: &[u8]) -> Result<()> {
        self.attempt(|| self.cache.import(bytes))
    }

    /// Fails if calls can only be recorded, because the host gave neither a queue nor a submitter.
    pub(crate) fn check_queue(&self) -> Result<()> {
        self.handles.check_queue()
    }

    /// Fails if the device has been lost.
    pub(crate) fn check_alive(&self) -> Result<()> {
        self.stream.check_alive()
    }

    /// Runs `work`, which calls the driver and must be safe to run twice: if it runs out of memory,
    /// the spare blocks are freed and it is run again. A lost device is remembered, so that all
    /// later calls fail.
    fn attempt<T>(&self, work: impl FnMut() -> Result<T>) -> Result<T> {
        self.check_alive()?;
        self.stream.noting_loss(self.pool.making_room(work))
    }
}

/// Locks `mutex`, and ignores poisoning: every critical section leaves its data consistent, even if
/// it panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes the error for a failure of the Vulkan function named `call`, for use with `map_err`.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| match code {
        vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => {
            Error::OutOfMemory { during: call }
        }
        vk::Result::ERROR_DEVICE_LOST => Error::DeviceLost,
        _ => Error::Vulkan { call, cause: format!("{code:?}") },
    }
}

/// The error of a device that lacks `feature`.
fn missing(needed_by: &str, feature: &'static str, remedy: &'static str) -> Error {
    Error::MissingFeature { needed_by: needed_by.to_owned(), feature, remedy }
}
