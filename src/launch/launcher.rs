//! Where a call's memory and pipelines come from: the device, or in a rehearsal, nowhere.

use super::lru::LruCache;
use super::{Operand, Storage};
use crate::device::{Binding, Capabilities, Device, Interface, Outline, Pipeline, lock};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::link::{Dialect, KernelSpec, Linked};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

/// Beyond this many pipelines, the least recently used is dropped.
const MAX_PIPELINES: usize = 1024;
/// A rehearsal gives up after this many, so that explaining a huge call stays quick.
const MAX_REHEARSED_DISPATCHES: u64 = 1000;

/// A device, with the pipelines built on it.
pub(crate) struct Launcher {
    device: Arc<Device>,
    mode: Mode,
}

enum Mode {
    Real { pipelines: Mutex<LruCache<KernelSpec, Arc<Pipeline>>> },
    Rehearsal { dispatches: AtomicU32 },
}

impl Launcher {
    pub(crate) fn new(device: Device) -> Self {
        let pipelines = Mutex::new(LruCache::new(MAX_PIPELINES));
        Self { device: Arc::new(device), mode: Mode::Real { pipelines } }
    }

    /// One whose commands can be looked at, but not run. It allocates and compiles nothing.
    pub(crate) fn for_rehearsal(&self) -> Self {
        Self { device: self.device.clone(), mode: Mode::Rehearsal { dispatches: 0.into() } }
    }

    pub(crate) fn is_rehearsing(&self) -> bool {
        matches!(self.mode, Mode::Rehearsal { .. })
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(super) fn capabilities(&self) -> &Capabilities {
        self.device.capabilities()
    }

    /// A new array with unspecified contents.
    pub(crate) fn allocate(&self, layout: Layout, dtype: DType) -> Result<Operand> {
        if !self.is_rehearsing() {
            return Operand::allocate(&self.device, layout, dtype);
        }
        let bytes = layout.span().end as u128 * dtype.size() as u128;
        Ok(Operand { storage: Storage::Buffer(self.device.imagine(bytes)?), layout, dtype })
    }

    /// Words with unspecified contents, for one call.
    pub(crate) fn scratch(&self, bytes: u64) -> Result<Operand> {
        let buffer = if self.is_rehearsing() {
            self.device.imagine(bytes.into())?
        } else {
            let buffer = self.device.allocate(bytes.into())?;
            self.device.tally().scratch_bytes.add(bytes);
            buffer
        };
        let layout = Layout::dense(&[bytes.div_ceil(4) as usize])?;
        Ok(Operand { storage: Storage::Buffer(buffer), layout, dtype: DType::U32 })
    }

    /// No lock is held while linking and compiling, so other threads go on recording.
    pub(super) fn pipeline(
        &self,
        spec: &KernelSpec,
        bindings: &[Binding],
    ) -> Result<Arc<Pipeline>> {
        let is_image = |binding: &Binding| u32::from(binding.buffer.image().is_some());
        let images = bindings.iter().rfold(0, |later, binding| later << 1 | is_image(binding));
        let interface =
            Interface { buffers: bindings.len() as u32, images, spills_params: spec.spills_params };
        let pipelines = match &self.mode {
            Mode::Real { pipelines } => pipelines,
            Mode::Rehearsal { dispatches } => {
                let count = dispatches.fetch_add(1, Ordering::Relaxed) + 1;
                Error::check_limit("a rehearsal", count.into(), MAX_REHEARSED_DISPATCHES)?;
                return Ok(self.device.imagine_pipeline(interface, self.outline(spec)));
            }
        };
        if let Some(pipeline) = lock(pipelines).get(spec) {
            return Ok(pipeline);
        }
        let device = self.capabilities();
        let Linked { spirv, needs } = spec.link(Dialect::of(device))?;
        needs.check(device).map_err(|shortfall| shortfall.into_error(spec.shader.name()))?;
        tracing::debug!(shader = ?spec.shader, entry = spec.entry, words = spirv.len(), "building a pipeline");
        tracing::trace!(spirv = bytemuck::cast_slice::<u32, u8>(&spirv), "linked");
        let pipeline = self.device.compile(&spirv, interface, &self.outline(spec))?;
        lock(pipelines).insert(spec.clone(), pipeline.clone());
        Ok(pipeline)
    }

    fn outline(&self, spec: &KernelSpec) -> Outline {
        Outline {
            key: BuildHasherDefault::<DefaultHasher>::new().hash_one(spec),
            group_size: spec.group,
            loads: spec.loads(),
            has_soft_float64: !self.capabilities().has_float64() && spec.computes_in_float64(),
        }
    }
}
