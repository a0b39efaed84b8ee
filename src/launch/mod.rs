//! Turns a call into dispatches: splits it to fit the device, binds its operands, and finds or links
//! its kernel. Whatever it is asked, a built-in skeleton stays inside its buffers.

mod accuracy;
mod builder;
mod for_each_index;
mod geometry;
mod indirect;
mod input;
mod kernel;
mod lines;
mod lru;
mod map;
mod operand;
mod reduce;
mod standalone;
mod strips;
mod tiling;
mod variant;
mod walk;

pub use accuracy::Accuracy;
pub use geometry::{Geometry, MergedAxis};
pub use input::Input;
pub use kernel::{Kernel, Usage};
pub use lines::Launch;
pub use map::map_digest;
pub use operand::Operand;
pub(crate) use operand::Storage;
pub use reduce::{Accumulator, Ledger};
pub(crate) use reduce::{Reduction, ReductionPlan};
pub use variant::Variant;
pub use walk::{Direction, Walk};

use crate::device::{Capabilities, Command, Device, Interface, Pipeline, lock};
use crate::error::Result;
use crate::link::{Dialect, KernelSpec, Linked};
use lru::LruCache;
use std::sync::{Arc, Mutex};

/// Beyond this many pipelines, the least recently used is dropped.
const MAX_PIPELINES: usize = 1024;

pub(crate) type Commands = Vec<Command>;

/// A device, with the pipelines built on it.
pub(crate) struct Launcher {
    device: Device,
    pipelines: Mutex<LruCache<KernelSpec, Arc<Pipeline>>>,
}

impl Launcher {
    pub(crate) fn new(device: Device) -> Self {
        Self { device, pipelines: Mutex::new(LruCache::new(MAX_PIPELINES)) }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    fn capabilities(&self) -> &Capabilities {
        self.device.capabilities()
    }

    /// No lock is held while linking and compiling, so other threads go on recording.
    fn pipeline(&self, spec: &KernelSpec, buffers: usize) -> Result<Arc<Pipeline>> {
        if let Some(pipeline) = lock(&self.pipelines).get(spec) {
            return Ok(pipeline);
        }
        let device = self.capabilities();
        let Linked { spirv, needs } = spec.link(Dialect::of(device))?;
        needs.check(device).map_err(|shortfall| shortfall.into_error(spec.shader.name()))?;
        tracing::debug!(shader = ?spec.shader, entry = spec.entry, words = spirv.len(), "building a pipeline");
        tracing::trace!(spirv = bytemuck::cast_slice::<u32, u8>(&spirv), "linked");
        let interface = Interface { buffers: buffers as u32, spills_params: spec.spills_params };
        let pipeline = self.device.compile(&spirv, interface)?;
        lock(&self.pipelines).insert(spec.clone(), pipeline.clone());
        Ok(pipeline)
    }
}
