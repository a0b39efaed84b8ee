//! All of Vulkan, and the `unsafe` that it takes.
//!
//! The layers above describe work as [`Command`]s, which are plain data. A [`recorder`] writes them
//! into any command buffer, with barriers; the [`stream`] owns the buffers that this crate submits.

mod batch;
mod capabilities;
mod command;
mod counters;
mod handles;
mod hazards;
mod instance;
mod memory;
mod pipeline;
mod pool;
mod recorder;
mod stream;
#[cfg(test)]
mod tests;
mod transfer;
mod validation;

pub use capabilities::{Capabilities, DeviceKind, Restrictions};
pub(crate) use command::{Binding, Command, Dispatch, MAX_PARAMS, PUSHED_PARAMS, Params};
pub use counters::Counters;
pub(crate) use counters::Tally;
pub(crate) use pipeline::{Interface, Pipeline};
pub(crate) use pool::Buffer;
pub(crate) use validation::Reporter;

use crate::error::{Error, Result};
use ash::vk;
use handles::Handles;
use instance::Instance;
use memory::{Heap, Memory};
use pipeline::Compiler;
use pool::Pool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use stream::Stream;

/// How to open a device.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// An index, or part of a name.
    pub(crate) wanted: Option<String>,
    pub(crate) restrictions: Restrictions,
    pub(crate) validation: Option<Reporter>,
}

/// An open device. Each Vulkan object keeps its parents alive, so the fields drop in any order.
pub(crate) struct Device {
    capabilities: Capabilities,
    tally: Arc<Tally>,
    pool: Arc<Pool>,
    compiler: Compiler,
    stream: Stream,
}

impl Device {
    pub(crate) fn open(settings: &Settings) -> Result<Self> {
        let instance = Instance::new(settings.validation.clone())?;
        let mut candidate = instance.choose(settings.wanted.as_deref())?;
        settings.restrictions.apply(&mut candidate.capabilities);
        let handles = Arc::new(Handles::create(instance, &candidate)?);
        Self::on(&handles, candidate.capabilities)
    }

    /// Everything past this point needs only handles, whoever made them.
    fn on(handles: &Arc<Handles>, capabilities: Capabilities) -> Result<Self> {
        let tally = Arc::new(Tally::default());
        let memory = Memory::new(handles.clone(), &capabilities)?;
        let pool = Arc::new(Pool::new(memory, &capabilities, tally.clone()));
        let compiler = Compiler::new(handles.clone())?;
        let polls = capabilities.kind != DeviceKind::Cpu;
        let stream = Stream::new(handles.clone(), pool.clone(), tally.clone(), polls);
        Ok(Self { capabilities, tally, pool, compiler, stream })
    }

    /// The usable devices, in the loader's order.
    pub(crate) fn list() -> Result<Vec<Capabilities>> {
        Ok(Instance::new(None)?.candidates()?.into_iter().map(|c| c.capabilities).collect())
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

    /// With `idle`, no queued work uses the memory, so the host may write it at once.
    fn allocate_in(&self, heap: Heap, bytes: u128, idle: bool) -> Result<Buffer> {
        Error::check_limit("a size in bytes", bytes, self.capabilities.max_allocation)?;
        match self.pool.take(heap, bytes as u64, idle) {
            Err(Error::OutOfMemory { .. }) => {
                self.sync()?;
                self.pool.release_all();
                self.pool.take(heap, bytes as u64, idle)
            }
            result => result,
        }
    }

    pub(crate) fn compile(&self, spirv: &[u32], interface: Interface) -> Result<Arc<Pipeline>> {
        let pipeline = self.compiler.compile(spirv, interface)?;
        self.tally.pipelines.add(1);
        Ok(Arc::new(pipeline))
    }

    /// Queues `commands` in order, after all that was queued before.
    pub(crate) fn enqueue(&self, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        self.stream.enqueue(commands)
    }

    /// Waits for all queued work.
    pub(crate) fn sync(&self) -> Result<()> {
        self.stream.wait(u64::MAX)
    }
}

/// Every critical section here leaves its data whole, so a poisoned lock is still good.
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
