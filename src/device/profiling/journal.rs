//! The events that one profiler collects.

use super::{Label, Scopes};
use crate::device::{Command, lock};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// The most events that a journal holds, of the device and of the host together. Later ones are only counted.
pub(crate) const MAX_EVENTS: usize = 100_000;

/// The events of one profiler. Any thread can add to it.
pub(crate) struct Journal {
    began: Instant,
    entries: Mutex<Entries>,
}

/// What a journal holds. Its times on the host count from when it began.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entries {
    pub(crate) on_device: Vec<DeviceEvent>,
    /// In the order in which they ended.
    pub(crate) on_host: Vec<HostEvent>,
    /// Each change of the bytes in use, with its time. These are not counted as events, and have a limit of the same size.
    pub(crate) memory: Vec<(Duration, u64)>,
    pub(crate) live_bytes: u64,
    pub(crate) peak_bytes: u64,
    /// The events that came when there was no room left.
    pub(crate) left_out: u64,
    /// The timers whose commands may yet run for the first time.
    unfinished: usize,
    /// Whether the profiler has stopped. A thread that was queuing commands then may still hold the journal.
    is_closed: bool,
}

/// A command that was queued or recorded.
#[derive(Clone, Debug)]
pub(crate) struct DeviceEvent {
    pub(crate) label: Arc<Label>,
    pub(crate) scopes: Scopes,
    pub(crate) bytes_moved: u64,
    /// When the command was written into its command buffer. It cannot have started earlier.
    pub(crate) recorded: Duration,
    /// The device's clock before and after the command, once that has run.
    pub(crate) ticks: Option<[u64; 2]>,
}

/// Something that a thread of the host spent time on.
#[derive(Clone, Debug)]
pub(crate) struct HostEvent {
    pub(crate) activity: Activity,
    pub(crate) name: String,
    pub(crate) scopes: Scopes,
    pub(crate) thread: Thread,
    pub(crate) start: Duration,
    pub(crate) end: Duration,
}

/// What a thread is doing during a [`HostEvent`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    /// The user's own code, inside a named scope.
    Scope,
    /// Any work of the library's that is none of the others, such as planning a call, or submitting.
    Work,
    /// Linking and compiling a pipeline.
    Build,
    /// Waiting for the device.
    Wait,
}

/// The place in a journal that a command's times go to.
pub(in crate::device) struct Timer {
    journal: Arc<Journal>,
    position: usize,
    is_finished: AtomicBool,
}

/// A [`HostEvent`] that is under way. It ends when this is dropped.
#[must_use]
pub(crate) struct HostSpan {
    journal: Arc<Journal>,
    event: HostEvent,
}

impl Entries {
    /// Whether one more event fits. If not, it is counted as left out.
    fn admits_event(&mut self) -> bool {
        let has_room = self.on_device.len() + self.on_host.len() < MAX_EVENTS;
        self.left_out += u64::from(!has_room);
        has_room
    }
}

impl Journal {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { began: Instant::now(), entries: Mutex::default() })
    }

    /// A copy of what the journal holds now.
    pub(crate) fn entries(&self) -> Entries {
        lock(&self.entries).clone()
    }

    /// Takes no more commands.
    pub(super) fn close(&self) {
        lock(&self.entries).is_closed = true;
    }

    /// Whether every timed command has run, or has been given up.
    pub(crate) fn is_complete(&self) -> bool {
        lock(&self.entries).unfinished == 0
    }

    /// Adds an event for `command`, and returns the timer that is to complete it. `None` if there is no room.
    pub(super) fn add_command(
        self: &Arc<Self>,
        command: &Command,
        scopes: &Scopes,
    ) -> Option<Timer> {
        let mut entries = lock(&self.entries);
        if entries.is_closed || !entries.admits_event() {
            return None;
        }
        let (label, bytes_moved) = (command.label(), command.bytes_moved());
        let (scopes, recorded) = (scopes.clone(), self.began.elapsed());
        entries.on_device.push(DeviceEvent { label, scopes, bytes_moved, recorded, ticks: None });
        entries.unfinished += 1;
        let position = entries.on_device.len() - 1;
        Some(Timer { journal: self.clone(), position, is_finished: false.into() })
    }

    /// Begins an event of this thread.
    pub(super) fn begin(self: Arc<Self>, activity: Activity, name: String) -> HostSpan {
        let (scopes, thread, now) = (Scopes::current(), thread::current(), self.began.elapsed());
        HostSpan {
            journal: self,
            event: HostEvent { activity, name, scopes, thread, start: now, end: now },
        }
    }

    /// Notes that `live_bytes` of memory are in use now.
    pub(in crate::device) fn note_memory(&self, live_bytes: u64) {
        let mut entries = lock(&self.entries);
        (entries.live_bytes, entries.peak_bytes) = (live_bytes, entries.peak_bytes.max(live_bytes));
        if entries.memory.len() < MAX_EVENTS {
            entries.memory.push((self.began.elapsed(), live_bytes));
        }
    }
}

impl Timer {
    /// Gives the event the device's `ticks` around the latest run of its command, which was `recorded` at that time.
    pub(in crate::device) fn report(&self, ticks: [u64; 2], recorded: Instant) {
        let mut entries = lock(&self.journal.entries);
        let event = &mut entries.on_device[self.position];
        (event.ticks, event.recorded) =
            (Some(ticks), recorded.saturating_duration_since(self.journal.began));
        self.finish(&mut entries);
    }

    fn finish(&self, entries: &mut Entries) {
        entries.unfinished -= usize::from(!self.is_finished.swap(true, Ordering::Relaxed));
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.finish(&mut lock(&self.journal.entries));
    }
}

impl Drop for HostSpan {
    fn drop(&mut self) {
        let end = self.journal.began.elapsed();
        let mut entries = lock(&self.journal.entries);
        if entries.admits_event() {
            let name = std::mem::take(&mut self.event.name);
            entries.on_host.push(HostEvent { name, end, ..self.event.clone() });
        }
    }
}
