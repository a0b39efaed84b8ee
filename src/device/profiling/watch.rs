//! Switches profiling on and off, and gives commands what profilers and debuggers need of them.

use super::journal::HostSpan;
use super::{Activity, Journal, Scopes, Timer};
use crate::device::{Command, Device, Handles, lock};
use crate::error::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// The journal of a device's running profiler, if it has one.
#[derive(Default)]
pub(crate) struct Profiling {
    /// Whether there is a journal. With no profiler, a call pays only for reading this.
    is_on: AtomicBool,
    journal: Mutex<Option<Arc<Journal>>>,
    /// The times of the bare kernels that profiles compare with, once those have been submitted.
    pub(crate) floor: Mutex<Option<Arc<Journal>>>,
}

/// What goes with one command in a command list.
#[derive(Default)]
pub(in crate::device) struct Note {
    pub(in crate::device) scopes: Scopes,
    pub(in crate::device) timer: Option<Timer>,
}

/// Makes the notes of commands that one thread queues or records together. The default makes empty ones.
#[derive(Default)]
pub(in crate::device) struct Watch<'a> {
    /// The scopes that the thread is inside.
    around: Scopes,
    /// If the commands are those of a capture: for each, the scopes that were entered inside that capture.
    captured: &'a [Scopes],
    journal: Option<Arc<Journal>>,
    has_timestamps: bool,
}

impl Profiling {
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }

    pub(in crate::device) fn journal(&self) -> Option<Arc<Journal>> {
        if self.is_on() { lock(&self.journal).clone() } else { None }
    }

    /// Has the profiler, if there is one, count this thread's time as `activity` until the result is dropped.
    #[inline]
    pub(crate) fn span(&self, activity: Activity, name: &str) -> Option<Box<HostSpan>> {
        Some(Box::new(self.journal()?.begin(activity, name.to_owned())))
    }

    /// Adds no more events to the journal, if there is one.
    pub(crate) fn stop(&self) {
        let mut running = lock(&self.journal);
        if let Some(journal) = running.take() {
            journal.close();
        }
        self.is_on.store(false, Ordering::Relaxed);
    }
}

impl Handles {
    /// A watch for commands of this thread. `captured` is empty unless they are those of a capture.
    pub(in crate::device) fn watch<'a>(&self, captured: &'a [Scopes]) -> Watch<'a> {
        let journal = self.profiling.journal();
        if journal.is_none() && self.labels.is_none() {
            return Watch::default();
        }
        Watch { around: Scopes::current(), captured, journal, has_timestamps: self.clock.is_some() }
    }
}

impl Watch<'_> {
    /// The note of `command`, which is at this `position` among the watched ones.
    pub(in crate::device) fn note(&self, position: usize, command: &Command) -> Note {
        let scopes =
            self.around.followed_by(self.captured.get(position).map_or(&[], Scopes::names));
        let timer = self.journal.as_ref().and_then(|journal| journal.add_command(command, &scopes));
        Note { scopes, timer: timer.filter(|_| self.has_timestamps) }
    }

    /// Whether the notes are those that a capture's commands get on any replay, so that one command buffer serves them all.
    pub(in crate::device) fn is_ordinary(&self) -> bool {
        self.journal.is_none() && self.around.names().is_empty()
    }

    /// A watch that gives only the scopes that were entered inside the capture.
    pub(in crate::device) fn for_any_replay(&self) -> Self {
        Self { captured: self.captured, ..Self::default() }
    }
}

impl Device {
    pub(crate) fn profiling(&self) -> &Profiling {
        &self.handles.profiling
    }

    /// Starts a journal, which gets the events of every thread until it is [stopped](Profiling::stop).
    pub(crate) fn start_journal(&self) -> Result<Arc<Journal>> {
        let (profiling, journal) = (self.profiling(), Journal::new());
        journal.note_memory(self.pool.live_bytes());
        let mut running = lock(&profiling.journal);
        if running.is_some() {
            return Err(Error::invalid("profiler", "the context has one running; stop that first"));
        }
        *running = Some(journal.clone());
        profiling.is_on.store(true, Ordering::Relaxed);
        Ok(journal)
    }

    /// Submits `commands`, and gives a journal that gets only their times.
    pub(crate) fn submit_timed(&self, commands: &[Command]) -> Result<Arc<Journal>> {
        let (journal, has_timestamps) = (Journal::new(), self.handles.clock.is_some());
        let watch = Watch { journal: Some(journal.clone()), has_timestamps, ..Watch::default() };
        self.stream.enqueue(commands, &[], &watch)?;
        self.flush().map(|_| journal)
    }

    /// Whether this thread's dispatches need labels: a debugger or a profiler is looking, or may be when they are replayed.
    pub(crate) fn wants_labels(&self) -> bool {
        self.handles.labels.is_some()
            || self.profiling().is_on()
            || self.captures.outlives_its_call()
    }
}
