//! Building pipelines ahead of the calls that need them.

mod sizes;

use crate::array::Context;
use crate::device::{Activity, Buffer, Command, Label, Pipeline, Purpose, lock};
use crate::dispatch::Encoder;
use crate::error::{Error, Result};
use crate::launch::{MAX_PIPELINES, Operand, Storage};
use crate::layout::Layout;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// The pipelines that some calls need. Listing them is quick and compiles nothing. Any number of threads can then
/// [`build`](Self::build) them together.
///
/// ```
/// use vkarray::{Context, DType, WarmUp};
///
/// let gpu = Context::new()?;
/// let speeds = gpu.ones([500], DType::F32)?;
/// let frame = |count: usize| speeds.slice(0, ..count as isize)?.max(..);
///
/// let warm_up = WarmUp::new(&gpu).sizes(1..=500, frame)?;
/// std::thread::scope(|threads| {
///     let helper = threads.spawn(|| warm_up.build());
///     warm_up.build().and(helper.join().unwrap())
/// })?;
///
/// gpu.forbid_builds(true);
/// assert_eq!(frame(123)?.item::<f32>()?, 1.0);
/// # Ok::<(), vkarray::Error>(())
/// ```
#[must_use = "it builds nothing until `build` is called"]
pub struct WarmUp {
    context: Context,
    /// The keys of all the pipelines that have been listed.
    listed: FxHashSet<u64>,
    /// The pipelines that no thread has begun on.
    waiting: Mutex<VecDeque<Wanted>>,
    ready: AtomicUsize,
    /// The images that the calls read, by their buffers' ids.
    images: FxHashMap<usize, Buffer>,
    /// Whether calls are listed as a capture would run them, and not one by one.
    is_for_captures: bool,
}

/// A pipeline, which may be only imagined, with the label of the first call that needed it.
struct Wanted {
    pipeline: Arc<Pipeline>,
    label: Option<Arc<Label>>,
}

pub(super) fn images_read(commands: &[Command]) -> impl Iterator<Item = &Buffer> {
    let read = commands.iter().flat_map(Command::bindings).filter(|binding| !binding.written);
    read.map(|binding| &binding.buffer).filter(|buffer| buffer.image().is_some())
}

impl Context {
    /// Returns when the driver has compiled what reads the format of `image`. The image itself is left alone.
    pub(super) fn prime_reading(&self, image: &Buffer) -> Result<()> {
        let (device, Some(image)) = (self.raw_device(), image.image()) else { return Ok(()) };
        let Some(pixel) = device.unprimed_pixel(image)? else { return Ok(()) };
        let (layout, dtype) =
            (Layout::dense(&[image.texel().channels.into()])?, image.texel().dtype());
        let (registry, launcher) = (self.registry(), self.launcher().with_own_pipelines());
        let mut encoder = Encoder::new(&registry, &launcher);
        encoder.dense_copy(Operand { storage: Storage::Buffer(pixel), layout, dtype }.into())?;
        encoder.commit()?;
        device.wait(device.flush()?)?;
        device.note_primed(image);
        Ok(())
    }

    /// Builds the pipelines of `calls` and leaves their memory in the pool, so that the same calls cause no hitch later. No array changes, and no
    /// expression becomes stale. This is short for a [`WarmUp`] of these calls, built on this thread.
    ///
    /// # Errors
    /// As for [`WarmUp::calls`] and [`WarmUp::build`].
    pub fn warm_up<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<()> {
        WarmUp::new(self).calls(calls)?.build()
    }

    /// Has every call or capture that needs a new pipeline fail with [`Error::BuildForbidden`] instead of stalling, or lets them build again.
    /// A warm-up still builds.
    pub fn forbid_builds(&self, are_forbidden: bool) {
        self.launcher().pipelines.forbid_builds(are_forbidden);
    }

    /// The driver's compiled pipelines, for a later process to import.
    ///
    /// # Errors
    /// The driver failed.
    pub fn export_pipeline_cache(&self) -> Result<Vec<u8>> {
        self.raw_device().export_cache()
    }

    /// Adds exported pipelines, so that building them again is quick. The checks catch damage and not
    /// forgery, so keep the bytes where the program's own code could be kept.
    ///
    /// # Errors
    /// The bytes are damaged, or are from another device, driver or a later release. They are dropped
    /// with a warning, and the context works as before.
    pub fn import_pipeline_cache(&self, bytes: &[u8]) -> Result<()> {
        let imported = self.raw_device().import_cache(bytes);
        imported.inspect_err(|error| tracing::warn!(%error, "dropping a pipeline cache"))
    }
}

impl WarmUp {
    /// A warm-up with no pipelines yet.
    pub fn new(context: &Context) -> Self {
        let (listed, waiting, ready, images) = Default::default();
        Self { context: context.clone(), listed, waiting, ready, images, is_for_captures: false }
    }

    /// Has the calls that are added from now on prepared as [`Context::capture`] and [`Context::record`] run them: fused, and without
    /// those whose results are not returned or kept. Otherwise they are prepared one by one.
    pub fn for_captures(self) -> Self {
        Self { is_for_captures: true, ..self }
    }

    /// Adds the pipelines of the calls that `calls` makes on this thread, and leaves their memory in the pool. None of them runs.
    ///
    /// # Errors
    /// As for [`Context::capture`], but any generator may draw. Or the pipelines are more than the 1024 that a context keeps.
    pub fn calls<T>(mut self, calls: impl FnOnce() -> Result<T>) -> Result<Self> {
        self.add(Purpose::WarmingUp, calls).map(|_| self)
    }

    /// Adds the pipelines that `calls` needs for any size in `range`, such as a number of particles.
    ///
    /// It tries every size of a range of up to 4096, and otherwise some thousands: on both sides of each point where the pipelines change,
    /// and with each remainder that kernels tell apart. So `calls` should be cheap, and slice arrays that exist instead of uploading new ones.
    ///
    /// # Errors
    /// As for [`Self::calls`], at any size that is tried.
    pub fn sizes<T>(
        mut self,
        range: RangeInclusive<usize>,
        mut calls: impl FnMut(usize) -> Result<T>,
    ) -> Result<Self> {
        sizes::search(range.clone(), |size| self.add(Purpose::TryingSize, || calls(size)))?;
        // The memory that stays in the pool is then that of the largest size.
        if range.is_empty() { Ok(self) } else { self.calls(|| calls(*range.end())) }
    }

    /// Builds listed pipelines until none is left to begin on. All are ready once each thread that called this has returned.
    ///
    /// Other threads' calls go on meanwhile. Nothing is submitted, except on a driver that compiles a pipeline only at its first dispatch,
    /// as lavapipe does. There, if the context has a queue, each pipeline gets a dispatch of no workgroups, and this waits for that.
    ///
    /// # Errors
    /// This thread is capturing, a kernel cannot run on the device, or the device failed. That pipeline is then left for another try.
    pub fn build(&self) -> Result<()> {
        self.context.raw_device().refuse_in_capture("a warm-up")?;
        let next = || lock(&self.waiting).pop_front();
        while let Some(wanted) = next() {
            if let Err(error) = self.make_ready(&wanted) {
                lock(&self.waiting).push_back(wanted);
                return Err(error);
            }
            self.ready.fetch_add(1, Ordering::Release);
        }
        self.images.values().try_for_each(|image| self.context.prime_reading(image))
    }

    /// How many of the listed pipelines are not known to be ready, for a progress bar.
    pub fn remaining(&self) -> usize {
        self.listed.len() - self.ready.load(Ordering::Acquire)
    }

    fn add<T>(
        &mut self,
        purpose: Purpose,
        calls: impl FnOnce() -> Result<T>,
    ) -> Result<sizes::Trial> {
        let captured = match self.is_for_captures {
            true => self.context.capture_as_set(purpose, calls)?.1,
            false => self.context.raw_device().capture(purpose, calls)?.1,
        };
        let (mut own, known) = (FxHashSet::default(), self.listed.len());
        for dispatch in captured.commands.iter().filter_map(Command::as_dispatch) {
            let (pipeline, label) = (dispatch.pipeline.clone(), dispatch.label.clone());
            if own.insert(pipeline.outline.key) && self.listed.insert(pipeline.outline.key) {
                lock(&self.waiting).push_back(Wanted { pipeline, label });
            }
        }
        self.images
            .extend(images_read(&captured.commands).map(|image| (image.id(), image.clone())));
        Error::check_limit(
            "a warm-up's number of pipelines",
            self.listed.len() as u128,
            MAX_PIPELINES as u64,
        )?;
        Ok(sizes::Trial {
            pipelines: own.into_iter().fold(0, u64::wrapping_add),
            has_new_ones: self.listed.len() > known,
        })
    }

    fn make_ready(&self, Wanted { pipeline, label }: &Wanted) -> Result<()> {
        let (device, label) = (self.context.raw_device(), label.as_deref());
        let _span = device
            .profiling()
            .span(Activity::Work, label.map_or("warm-up", |label| &label.operation));
        let built = self.context.launcher().pipelines.make_real(device, pipeline)?;
        built.map_or(Ok(()), |built| device.prime(&built, label))
    }
}

impl std::fmt::Debug for WarmUp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "WarmUp({} of {} pipelines remaining)", self.remaining(), self.listed.len())
    }
}
