//! The pipelines of a device: those that are built, those that are being built, and those that a warm-up will build.

use super::lru::LruCache;
use crate::device::{Activity, Device, Interface, Outline, Pipeline, lock};
use crate::error::{Error, Result};
use crate::link::{Dialect, KernelSpec, Linked};
use rustc_hash::FxHashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

/// Beyond this many pipelines, the least recently used is dropped.
pub(crate) const MAX_PIPELINES: usize = 1024;

/// All that it takes to build a pipeline. The imagined pipelines of a warm-up carry theirs.
struct Recipe {
    spec: KernelSpec,
    interface: Interface,
}

pub(crate) struct Pipelines {
    shelf: Mutex<Shelf>,
    /// Signalled whenever a build ends.
    build_ended: Condvar,
    are_builds_forbidden: AtomicBool,
}

struct Shelf {
    built: LruCache<KernelSpec, Arc<Pipeline>>,
    /// The kernels that some thread is building. Another that needs one waits for it.
    in_progress: FxHashSet<KernelSpec>,
}

/// A thread's claim to build a kernel, which ends when this is dropped.
struct Claim<'a>(&'a Pipelines, &'a KernelSpec);

impl Default for Pipelines {
    fn default() -> Self {
        let shelf = Mutex::new(Shelf {
            built: LruCache::new(MAX_PIPELINES),
            in_progress: FxHashSet::default(),
        });
        Self { shelf, build_ended: Condvar::new(), are_builds_forbidden: false.into() }
    }
}

impl Pipelines {
    /// The pipeline of `spec` for a call, which is built now if need be. The calls of a warm-up get an imagined one instead, for
    /// [`Self::make_real`].
    pub(super) fn for_call(
        &self,
        device: &Device,
        spec: &KernelSpec,
        interface: Interface,
    ) -> Result<Arc<Pipeline>> {
        if let Some(pipeline) = lock(&self.shelf).built.get(spec) {
            return Ok(pipeline);
        }
        let recipe = Recipe { spec: spec.clone(), interface };
        if device.is_warming_up() {
            return Ok(device.imagine_pipeline(
                recipe.interface.clone(),
                outline(device, spec),
                Some(Box::new(recipe)),
            ));
        }
        if self.are_forbidden() {
            return Err(Error::BuildForbidden { call: String::new(), kernel: recipe.name()? });
        }
        self.build(device, &recipe)
    }

    /// The built pipeline that a warm-up's `pipeline` is, or stands for. `None` if its shader has been dropped, so that no call can need it.
    pub(crate) fn make_real(
        &self,
        device: &Device,
        pipeline: &Arc<Pipeline>,
    ) -> Result<Option<Arc<Pipeline>>> {
        match pipeline.recipe.as_ref().and_then(|recipe| recipe.downcast_ref::<Recipe>()) {
            Some(recipe) if recipe.spec.shader.is_dropped() => Ok(None),
            Some(recipe) => self.build(device, recipe).map(Some),
            None => Ok(Some(pipeline.clone())),
        }
    }

    /// The pipeline of `recipe`, which is linked and compiled now unless another thread has done so or is doing so. No lock is held
    /// meanwhile, so calls that need no build go on.
    fn build(&self, device: &Device, recipe: &Recipe) -> Result<Arc<Pipeline>> {
        let Recipe { spec, interface } = recipe;
        let is_claimed = |shelf: &mut Shelf| shelf.in_progress.contains(spec);
        let mut shelf = self
            .build_ended
            .wait_while(lock(&self.shelf), is_claimed)
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = shelf.built.get(spec) {
            return Ok(pipeline);
        }
        shelf.in_progress.insert(spec.clone());
        drop(shelf);
        let _claim = Claim(self, spec);

        let _span = device.profiling().span(Activity::Build, &recipe.name()?);
        let Linked { spirv, needs } = spec.link(Dialect::of(device.capabilities()))?;
        let shader = spec.shader.upgrade()?;
        needs.require(&shader, device.capabilities())?;
        tracing::debug!(?shader, entry = spec.entry, words = spirv.len(), "building a pipeline");
        tracing::trace!(spirv = bytemuck::cast_slice::<u32, u8>(&spirv), "linked");
        let interface = Interface {
            has_full_subgroups: needs.includes(crate::device::Feature::CooperativeMatrix),
            ..interface.clone()
        };
        let pipeline = device.compile(&spirv, &interface, &outline(device, spec))?;
        self.drop_orphaned();
        lock(&self.shelf).built.insert(spec.clone(), pipeline.clone());
        Ok(pipeline)
    }

    pub(crate) fn are_forbidden(&self) -> bool {
        self.are_builds_forbidden.load(Ordering::Relaxed)
    }

    /// Has calls that need a new pipeline fail, or lets them build again.
    pub(crate) fn forbid_builds(&self, are_forbidden: bool) {
        self.are_builds_forbidden.store(are_forbidden, Ordering::Relaxed);
    }

    /// Drops the pipelines of shaders that no longer exist. Queued and captured work keeps those that it uses.
    pub(crate) fn drop_orphaned(&self) {
        lock(&self.shelf).built.retain(|spec| !spec.shader.is_dropped());
    }
}

impl Recipe {
    /// The shader and the function of it that the kernel runs, such as `reduce/sum_f32:vka_along`.
    fn name(&self) -> Result<String> {
        Ok(format!("{}:{}", self.spec.shader.upgrade()?.name(), self.spec.entry))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.0.shelf).in_progress.remove(self.1);
        self.0.build_ended.notify_all();
    }
}

/// A pipeline of `spec` that can be looked at, but not run.
pub(super) fn imagine(device: &Device, spec: &KernelSpec, interface: Interface) -> Arc<Pipeline> {
    device.imagine_pipeline(interface, outline(device, spec), None)
}

/// What explanations and plans need to know about the pipeline of `spec`.
fn outline(device: &Device, spec: &KernelSpec) -> Outline {
    Outline {
        key: BuildHasherDefault::<DefaultHasher>::new().hash_one(spec),
        group_size: spec.invocations(),
        is_kernel: spec.entry == "main",
        loads: spec.loads(),
        has_soft_float64: !device.capabilities().has_float64() && spec.computes_in_float64(),
    }
}
