//! Where the time of some calls goes: on the device, for each dispatch, and on the host.
//!
//! ```
//! use vkarray::{Context, DType};
//!
//! let gpu = Context::new()?;
//! let x = gpu.ones([1000, 100], DType::F32)?;
//!
//! let profiler = gpu.profiler()?;
//! gpu.scope("statistics", || x.sum(1))?;
//! let timeline = profiler.stop()?.wait()?;
//!
//! assert_eq!(timeline.commands[0].operation, "sum");
//! assert_eq!(timeline.commands[0].scopes, ["statistics"]);
//! println!("{timeline}");
//! # Ok::<(), vkarray::Error>(())
//! ```

#[cfg(feature = "chrome-trace")]
mod chrome_trace;
pub(crate) mod floor;
mod floor_rate;
mod table;
mod timeline;

pub use timeline::{Build, TimedCommand, Timeline};

use crate::array::Context;
use crate::device::{Activity, Journal, Scopes};
use crate::error::Result;
use floor_rate::FloorRate;
use std::sync::Arc;

/// The most events that a [`Timeline`] has, counting each command, call, scope, submission, wait and build.
pub const MAX_EVENTS: usize = crate::device::MAX_EVENTS;

/// Notes what every thread does with a context, until it is stopped or dropped.
///
/// Meanwhile each command runs alone, between two timestamps, and a replay records its commands afresh.
#[must_use = "it stops when it is dropped"]
pub struct Profiler {
    context: Context,
    journal: Arc<Journal>,
}

/// A [`Timeline`] whose device times are on their way to the host.
#[must_use]
pub struct PendingTimeline {
    context: Context,
    journal: Arc<Journal>,
    /// The number of the last batch that has a timed command, or that times the floor.
    batch: u64,
    floor: Result<FloorRate>,
}

impl Context {
    /// Starts a [`Profiler`]. It times the calls and the replays from now on, and the [recordings](crate::Sequence::record) that are made
    /// while it runs.
    ///
    /// # Errors
    /// The context has a profiler running already.
    pub fn profiler(&self) -> Result<Profiler> {
        Ok(Profiler { context: self.clone(), journal: self.raw_device().start_journal()? })
    }

    /// Runs `work` inside a named scope, which groups this thread's calls in a [`Timeline`], and is a debug label around them for
    /// tools such as RenderDoc. Scopes nest, and a [capture](Self::capture) keeps those that are entered inside it.
    pub fn scope<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let _span = self.raw_device().profiling().span(Activity::Scope, name);
        Scopes::inside(name, work)
    }
}

impl Profiler {
    /// Ends the profile, and submits the calls made so far. It waits for nothing.
    ///
    /// The first time for a context, it also queues a bare kernel behind them, to learn the device's floor. That builds a pipeline,
    /// which can stall the next frame, and takes up to 128 MiB until it has run. While builds are forbidden, it does not.
    ///
    /// # Errors
    /// This thread is capturing, or the device failed.
    pub fn stop(self) -> Result<PendingTimeline> {
        let (context, journal) = (self.context.clone(), self.journal.clone());
        context.raw_device().flush()?;
        drop(self);
        let floor = FloorRate::of(&context);
        Ok(PendingTimeline { batch: context.raw_device().flush()?, context, journal, floor })
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        self.context.raw_device().profiling().stop();
    }
}

impl PendingTimeline {
    /// Whether all the timed work has run, so that [`Self::wait`] returns at once and lacks no time. This never blocks. A recording
    /// counts once it is [marked finished](crate::embed::Recording::mark_finished) or dropped.
    ///
    /// # Errors
    /// The device failed.
    pub fn is_done(&self) -> Result<bool> {
        Ok(self.context.raw_device().poll(self.batch)? && self.journal.is_complete())
    }

    /// The timeline, once the context's own submissions have run. It cannot wait for a recording, which the host submits: one that
    /// has not finished has no times, and one that has run several times has those of its latest run.
    ///
    /// # Errors
    /// This thread is capturing, or the device failed.
    pub fn wait(&self) -> Result<Timeline> {
        let device = self.context.raw_device();
        device.wait(self.batch)?;
        let floor = self.floor.clone().and_then(|floor| floor.bytes_per_second(device));
        Ok(Timeline::new(self.journal.entries(), device.clock(), floor))
    }
}

impl std::fmt::Debug for Profiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Profiler on {:?}", self.context)
    }
}

impl std::fmt::Debug for PendingTimeline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PendingTimeline on {:?}", self.context)
    }
}
