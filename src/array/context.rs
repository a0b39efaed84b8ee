//! A device with its registry.

use crate::device::{
    Activity, Capabilities, Counters, Device, HostDevice, Label, Loader, Restrictions, Settings,
    lock,
};
use crate::dispatch::{Encoder, Repeats};
use crate::error::Result;
use crate::launch::{Accuracy, Input, Launcher, Operand};
use crate::registry::{Autodiff, Call, Extension, Order, Outputs, Registry};
use crate::tape::{self, Schedules};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// An open Vulkan device, with the operations and algorithms that run on it. Clones share it, and
/// it closes when the last clone and the last array are dropped.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    launcher: Launcher,
    /// Replaced whole when it changes, so that a call keeps the one that it started with.
    registry: Mutex<Arc<Registry>>,
    repeats: Repeats,
    schedules: Schedules,
    compiles_captures: AtomicBool,
    accuracy: Accuracy,
}

/// The settings of a new [`Context`].
///
/// ```
/// use vkarray::{Accuracy, Context, DType, Error};
///
/// let gpu = Context::builder().accuracy(Accuracy::Exact).memory_limit(1 << 20).build()?;
/// assert_eq!(gpu.array(&[1e30f32, 1.0, -1e30], [3])?.sum(..)?.item::<f32>()?, 1.0);
/// assert!(matches!(gpu.zeros([1 << 20], DType::F32), Err(Error::OutOfMemory { .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct ContextBuilder {
    settings: Settings,
    extensions: Vec<Arc<dyn Extension>>,
    accuracy: Accuracy,
}

impl Context {
    /// Opens a discrete GPU, or else an integrated one, or else a CPU driver. The environment
    /// variable `VKARRAY_DEVICE`, an index or part of a name, overrides that.
    ///
    /// # Errors
    /// There is no Vulkan loader, no driver, or no such device.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Starts a context with other settings.
    pub fn builder() -> ContextBuilder {
        ContextBuilder::default()
    }

    /// The devices that could be opened, by index.
    ///
    /// # Errors
    /// There is no Vulkan loader, or no driver.
    pub fn devices() -> Result<Vec<Capabilities>> {
        Device::list()
    }

    /// The open device's identity, features and limits.
    pub fn device(&self) -> &Capabilities {
        self.raw_device().capabilities()
    }

    /// What the context has done so far.
    pub fn counters(&self) -> Counters {
        self.raw_device().tally().read()
    }

    /// Waits until all calls made so far have finished.
    ///
    /// # Errors
    /// A call had an [index out of range](crate::Error::IndexOutOfRange), or the device failed.
    pub fn sync(&self) -> Result<()> {
        self.raw_device().sync()?;
        self.raw_device().take_fault()
    }

    /// The bytes of the context's arrays, scratch and staging buffers, spare ones included.
    pub fn memory_used(&self) -> u64 {
        self.raw_device().memory_used()
    }

    /// Frees the buffers that are kept for reuse, and the pipelines of shaders that have been dropped.
    pub fn release_spare_memory(&self) {
        self.drop_outdated();
        self.raw_device().release_spare_memory();
    }

    /// The operations and algorithms as they are now.
    pub fn registry(&self) -> Arc<Registry> {
        lock(&self.0.registry).clone()
    }

    /// Changes the registry: adds operations and algorithms, or pins one. `change` works on a copy,
    /// and runs again if another thread changes the registry meanwhile.
    ///
    /// # Errors
    /// The errors of `change`, in which case nothing changes.
    pub fn configure(&self, mut change: impl FnMut(&mut Registry) -> Result<()>) -> Result<()> {
        loop {
            let before = self.registry();
            let mut changed = Registry::clone(&before);
            change(&mut changed)?;
            let mut current = lock(&self.0.registry);
            if Arc::ptr_eq(&current, &before) {
                *current = Arc::new(changed);
                break;
            }
        }
        self.drop_outdated();
        Ok(())
    }

    /// Drops what was kept for registries and shaders that no longer exist, and the compiled programs, which may use those.
    fn drop_outdated(&self) {
        self.0.repeats.drop_outdated();
        self.0.schedules.clear();
        self.0.launcher.pipelines.drop_orphaned();
    }

    /// Changes the registry under its lock. `change` must run no code from outside, which might call back.
    pub(crate) fn adjust(&self, change: impl FnOnce(&mut Registry)) {
        change(Arc::make_mut(&mut lock(&self.0.registry)));
    }

    /// Enters an order for one of `registry`'s operations, and queues its commands. A capture that is to be compiled only notes it.
    pub(crate) fn call(&self, registry: &Arc<Registry>, order: Order<'_>) -> Result<Outputs> {
        let Shared { launcher, repeats, .. } = &*self.0;
        if !tape::is_open(launcher.device(), registry) {
            return repeats.run(registry, launcher, order);
        }
        match tape::note_call(registry, launcher, order)? {
            ControlFlow::Break(outputs) => Ok(outputs),
            ControlFlow::Continue(order) => repeats.run(registry, launcher, order),
        }
    }

    /// Switches the compiler of [captures](Self::capture) off or on again, to find a fault. While it is off, a capture runs every call
    /// just as it would run alone.
    pub fn compile_captures(&self, is_on: bool) {
        self.0.compiles_captures.store(is_on, Ordering::Relaxed);
    }

    pub(crate) fn compiles_captures(&self) -> bool {
        self.0.compiles_captures.load(Ordering::Relaxed)
    }

    pub(crate) fn schedules(&self) -> &Schedules {
        &self.0.schedules
    }

    /// Queues the storing of an expression's elements, in a new array if there is no `output`.
    pub(crate) fn evaluate(
        &self,
        input: Input,
        mode: Autodiff,
        output: Option<&Operand>,
    ) -> Result<Operand> {
        let registry = self.registry();
        Ok(self.call(&registry, registry.evaluation(input, None, mode, output))?.swap_remove(0))
    }

    /// Gives `look` the call that an algorithm would be chosen for: the order's last kernel. Nothing runs.
    pub(crate) fn inspect<T>(
        &self,
        registry: &Registry,
        order: Order<'_>,
        look: impl FnOnce(&Encoder<'_>, &Call<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut encoder = Encoder::new(registry, &self.0.launcher);
        encoder.is_explaining = true;
        let call = encoder.admit(order)?;
        look(&encoder, &call)
    }

    /// The lengths at which the work of an order's kernels changes. It is recorded to learn them, and is not run.
    #[cfg(feature = "conformance")]
    pub(crate) fn edges_of(&self, registry: &Registry, order: Order<'_>) -> Result<Vec<usize>> {
        let mut encoder = Encoder::new(registry, &self.0.launcher);
        encoder.edges = Some(Vec::new());
        encoder.enter(order)?;
        let mut edges = encoder.edges.unwrap_or_default();
        for command in &encoder.commands {
            // An invocation of a skeleton takes a quad at a time.
            if let crate::device::Command::Dispatch(dispatch) = command
                && !dispatch.pipeline.outline.is_kernel
            {
                edges.extend(
                    [1, 4].map(|each| each * dispatch.pipeline.outline.group_size as usize),
                );
            }
        }
        Ok(edges)
    }

    /// Runs `work` on a new encoder, and queues what it recorded if it succeeds. Labels and errors call it by this `name`.
    pub(crate) fn encode<T>(
        &self,
        name: &str,
        work: impl FnOnce(&mut Encoder<'_>) -> Result<T>,
    ) -> Result<T> {
        self.encode_with(&self.registry(), name, work)
    }

    pub(crate) fn encode_with<T>(
        &self,
        registry: &Registry,
        name: &str,
        work: impl FnOnce(&mut Encoder<'_>) -> Result<T>,
    ) -> Result<T> {
        let _span = self.raw_device().profiling().span(Activity::Work, name);
        let mut encoder = Encoder::new(registry, &self.0.launcher);
        encoder.set_title(|| Label::plain(name, String::new()));
        let result = work(&mut encoder).map_err(|error| error.in_unnamed_call(name))?;
        encoder.commit()?;
        Ok(result)
    }

    pub(crate) fn launcher(&self) -> &Launcher {
        &self.0.launcher
    }

    pub(crate) fn raw_device(&self) -> &Device {
        self.0.launcher.device()
    }

    pub(crate) fn accuracy(&self) -> Accuracy {
        self.0.accuracy
    }
}

/// Clones of one context are equal.
impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Context({})", self.device().name())
    }
}

impl ContextBuilder {
    /// Opens the device with this index, or with this in its name, whatever `VKARRAY_DEVICE` says.
    pub fn device(mut self, index_or_name: impl Into<String>) -> Self {
        self.settings.wanted = Some(index_or_name.into());
        self
    }

    /// Opens the device through this library, and does not search for the system's.
    pub fn loader(mut self, loader: Loader) -> Self {
        self.settings.loader = Some(loader);
        self
    }

    /// Works on the host's device, and opens none.
    pub fn adopt(mut self, device: HostDevice) -> Self {
        self.settings.host = Some(device);
        self
    }

    /// Keeps [`Context::memory_used`] within `bytes`. A call that would pass it frees the spare
    /// buffers, and then fails with [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.settings.memory_limit = Some(bytes);
        self
    }

    /// Labels each dispatch with its algorithm, inside its [scopes](Context::scope), for debuggers such as RenderDoc. On an adopted device,
    /// [`Features::debug_utils`](crate::embed::Features::debug_utils) decides.
    pub fn debug_labels(mut self) -> Self {
        self.settings.labels = true;
        self
    }

    /// Sets the level of reductions that name none.
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        Self { accuracy, ..self }
    }

    /// Adds an extension's operations and algorithms.
    pub fn extension(mut self, extension: impl Extension) -> Self {
        self.extensions.push(Arc::new(extension));
        self
    }

    /// Makes the device act as a lesser or a different one.
    pub fn restrict(mut self, restrictions: Restrictions) -> Self {
        self.settings.restrictions = restrictions;
        self
    }

    /// Turns on the Khronos validation layer with its synchronization checks, and hands each of its
    /// warnings and errors to `report`.
    pub fn validation_layer(mut self, report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.settings.validation = Some(Arc::new(report));
        self
    }

    /// Opens the device.
    ///
    /// # Errors
    /// As for [`Context::new`]; or validation was asked for and its layer is not installed; or an
    /// extension fails.
    pub fn build(mut self) -> Result<Context> {
        if self.settings.wanted.is_none() && self.settings.host.is_none() {
            self.settings.wanted = std::env::var("VKARRAY_DEVICE").ok();
        }
        let launcher = Launcher::new(Device::open(&self.settings)?);
        let mut registry = Registry::empty();
        crate::ops::register(&mut registry)?;

        self.extensions.iter().try_for_each(|extension| extension.register(&mut registry))?;
        let registry = Mutex::new(Arc::new(registry));
        let (repeats, accuracy) = (Repeats::default(), self.accuracy);
        let (schedules, compiles_captures) = (Schedules::default(), true.into());
        Ok(Context(Arc::new(Shared {
            launcher,
            registry,
            repeats,
            schedules,
            compiles_captures,
            accuracy,
        })))
    }
}

impl std::fmt::Debug for ContextBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ContextBuilder").field("accuracy", &self.accuracy).finish_non_exhaustive()
    }
}
