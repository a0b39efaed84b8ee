//! Where a call gets its memory and its pipelines. They are the device's, or in a rehearsal they
//! are only imagined.

use super::lru::LruCache;
use super::{Operand, Storage};
use crate::device::{Binding, Capabilities, Device, Dispatch, Groups, Interface, Outline};
use crate::device::{MAX_PARAMS, PUSHED_PARAMS, Params, Pipeline, lock};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::link::{Dialect, KernelSpec, Linked};
use smallvec::SmallVec;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

/// Beyond this many pipelines, the least recently used is dropped.
const MAX_PIPELINES: usize = 1024;
/// A rehearsal gives up after this many dispatches, so that explaining a huge call stays quick.
const MAX_REHEARSED_DISPATCHES: u64 = 1000;

/// A device, with the pipelines built on it.
pub(crate) struct Launcher {
    device: Arc<Device>,
    pipelines: Mutex<LruCache<KernelSpec, Arc<Pipeline>>>,
    /// In a rehearsal, the number of dispatches that have been recorded so far.
    rehearsed: Option<AtomicU32>,
}

/// The buffers of a dispatch, in the order of their bindings.
pub(super) type Bindings = SmallVec<[Binding; 3]>;

impl Launcher {
    pub(crate) fn new(device: Device) -> Self {
        let pipelines = Mutex::new(LruCache::new(MAX_PIPELINES));
        Self { device: Arc::new(device), pipelines, rehearsed: None }
    }

    /// A launcher whose commands can be looked at, but not run. It allocates and compiles nothing.
    pub(crate) fn for_rehearsal(&self) -> Self {
        let pipelines = Mutex::new(LruCache::new(0));
        Self { device: self.device.clone(), pipelines, rehearsed: Some(0.into()) }
    }

    pub(crate) fn is_rehearsing(&self) -> bool {
        self.rehearsed.is_some()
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

    /// A vector of u32 with at least this many `bytes` and unspecified contents, for one call's own
    /// use.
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

    /// A dispatch of the kernel `spec`, with no workgroups yet. It first completes `spec` with what follows from
    /// the bindings and the parameters.
    pub(super) fn dispatch(
        &self,
        spec: &mut KernelSpec,
        bindings: Bindings,
        params: Params,
    ) -> Result<Dispatch> {
        let max_bindings = self.capabilities().max_bindings().into();
        Error::check_limit("a number of parameters", params.len() as u128, MAX_PARAMS as u64)?;
        Error::check_limit("a number of bindings", bindings.len() as u128, max_bindings)?;
        let uses =
            |handle| bindings.iter().filter(|binding| binding.buffer.handle() == handle).count();
        spec.aliased |= bindings.iter().any(|each| each.written && uses(each.buffer.handle()) > 1);
        spec.spills_params = params.len() > PUSHED_PARAMS;
        let (pipeline, groups) = (self.pipeline(spec, &bindings)?, Groups::Count(0));
        Ok(Dispatch { pipeline, bindings, params, groups, work: 0, bytes_moved: 0, label: None })
    }

    /// The pipeline of `spec`, from the cache, or else linked and compiled now. No lock is held while linking and
    /// compiling, so other threads go on recording.
    fn pipeline(&self, spec: &KernelSpec, bindings: &[Binding]) -> Result<Arc<Pipeline>> {
        let is_image = |binding: &Binding| u32::from(binding.buffer.image().is_some());
        let images = bindings.iter().rfold(0, |later, binding| later << 1 | is_image(binding));
        let interface =
            Interface { buffers: bindings.len() as u32, images, spills_params: spec.spills_params };
        if let Some(rehearsed) = &self.rehearsed {
            let count = rehearsed.fetch_add(1, Ordering::Relaxed) + 1;
            Error::check_limit("a rehearsal", count.into(), MAX_REHEARSED_DISPATCHES)?;
            return Ok(self.device.imagine_pipeline(interface, self.outline(spec)));
        }
        if let Some(pipeline) = lock(&self.pipelines).get(spec) {
            return Ok(pipeline);
        }
        let device = self.capabilities();
        let Linked { spirv, needs } = spec.link(Dialect::of(device))?;
        let shader = spec.shader.upgrade()?;
        needs.require(&shader, device)?;
        tracing::debug!(?shader, entry = spec.entry, words = spirv.len(), "building a pipeline");
        tracing::trace!(spirv = bytemuck::cast_slice::<u32, u8>(&spirv), "linked");
        let pipeline = self.device.compile(&spirv, interface, &self.outline(spec))?;
        self.drop_orphaned_pipelines();
        lock(&self.pipelines).insert(spec.clone(), pipeline.clone());
        Ok(pipeline)
    }

    /// Drops the pipelines of shaders that no longer exist. Queued and captured work keeps those that it uses.
    pub(crate) fn drop_orphaned_pipelines(&self) {
        lock(&self.pipelines).retain(|spec| !spec.shader.is_dropped());
    }

    /// What explanations and plans need to know about the pipeline of `spec`.
    fn outline(&self, spec: &KernelSpec) -> Outline {
        Outline {
            key: BuildHasherDefault::<DefaultHasher>::new().hash_one(spec),
            group_size: spec.invocations(),
            is_kernel: spec.entry == "main",
            loads: spec.loads(),
            has_soft_float64: !self.capabilities().has_float64() && spec.computes_in_float64(),
        }
    }
}
