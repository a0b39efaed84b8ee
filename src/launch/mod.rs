//! Turns a call into dispatches: splits it to fit the device, binds its operands, and finds or links
//! its kernel. Whatever it is asked, a built-in skeleton stays inside its buffers.

mod accumulator;
mod accuracy;
mod geometry;
mod input;
mod kernel;
mod map;
mod operand;
mod recent;
mod reduce;
mod strips;
mod table;
mod tiling;
mod variant;
mod walk;

pub use accumulator::Accumulator;
pub(crate) use accumulator::Ledger;
pub use accuracy::Accuracy;
pub use geometry::{Geometry, MergedAxis};
pub use input::Input;
pub use kernel::{Kernel, Usage};
pub(crate) use map::map_digest;
pub use operand::Operand;
pub(crate) use operand::Storage;
pub(crate) use reduce::{Reduction, ReductionPlan};
pub use variant::Variant;
pub use walk::{Direction, Walk};

use crate::device::{Capabilities, Command, Device, DeviceKind, Interface, Pipeline, lock};
use crate::error::Result;
use crate::link::{Dialect, Recipe};
use recent::Recent;
use std::sync::{Arc, Mutex};

/// Beyond this many pipelines, the least recently used is dropped.
const MAX_PIPELINES: usize = 1024;

pub(crate) type Commands = Vec<Command>;

/// A device, with the pipelines built on it.
pub(crate) struct Launcher {
    device: Device,
    pipelines: Mutex<Recent<Recipe, Arc<Pipeline>>>,
}

impl Launcher {
    pub(crate) fn new(device: Device) -> Self {
        Self { device, pipelines: Mutex::new(Recent::new(MAX_PIPELINES)) }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    fn capabilities(&self) -> &Capabilities {
        self.device.capabilities()
    }

    /// No lock is held while linking and compiling, so other threads go on recording.
    fn pipeline(&self, recipe: &Recipe, buffers: usize) -> Result<Arc<Pipeline>> {
        if let Some(pipeline) = lock(&self.pipelines).get(recipe) {
            return Ok(pipeline);
        }
        let device = self.capabilities();
        let spirv = recipe.link(Dialect {
            float64: device.has_float64(),
            exact_division: device.kind() == DeviceKind::Cpu,
            swiftshader: device.name().contains("SwiftShader"),
            moves_doubles: device.has_float64() && device.name().starts_with("llvmpipe"),
            preserves_specials: device.preserves_specials(),
        })?;
        tracing::debug!(shader = ?recipe.shader, entry = recipe.entry, words = spirv.len(), "building a pipeline");
        tracing::trace!(spirv = bytemuck::cast_slice::<u32, u8>(&spirv), "linked");
        let interface = Interface { buffers: buffers as u32, spills_params: recipe.spills_params };
        let pipeline = self.device.compile(&spirv, interface)?;
        lock(&self.pipelines).insert(recipe.clone(), pipeline.clone());
        Ok(pipeline)
    }
}
