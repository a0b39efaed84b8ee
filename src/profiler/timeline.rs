//! What a profiler found.

use crate::device::{Activity, Clock, DeviceEvent, Entries, HostEvent, MAX_EVENTS, Scopes};
use crate::error::Result;
use rustc_hash::FxHashMap;
use std::time::Duration;

/// What happened while a [`Profiler`](super::Profiler) ran. It prints as a table, with a row for each distinct call of each scope.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timeline {
    /// Each dispatch, copy and clear, in the order in which they were queued or recorded.
    pub commands: Vec<TimedCommand>,
    /// Each pipeline that was built.
    pub builds: Vec<Build>,
    /// The time that threads spent in the library, on planning, building, transferring and submitting.
    pub host_time: Duration,
    /// The time that threads spent waiting for the device, which is no part of `host_time`.
    pub waiting_time: Duration,
    /// The bytes of the arrays, scratch and staging buffers in use when the profiler stopped. Spare ones do not count.
    pub live_bytes: u64,
    /// The most that `live_bytes` was while the profiler ran.
    pub peak_bytes: u64,
    /// The floor: the bytes that a bare kernel reads and writes in a second, on arrays that exceed the caches.
    pub floor_bytes_per_second: Option<f64>,
    /// The events that came after the first [`MAX_EVENTS`](super::MAX_EVENTS). If there are any, the timeline is cut short.
    pub left_out: u64,
    /// What the timeline lacks, and why, in a sentence each.
    pub missing: Vec<String>,
    pub(super) entries: Entries,
}

/// One dispatch, copy or clear of a [`Timeline`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TimedCommand {
    /// The [scopes](crate::Context::scope) that it is in, outermost first.
    pub scopes: Vec<String>,
    /// The operation that was called, or a launched kernel's name; or `copy`, `copy to image` or `clear`.
    pub operation: String,
    /// The algorithm that ran, if the call has any. After a `>` comes the call that it made, if the dispatch is from one.
    pub algorithm: String,
    /// The dtypes and the shapes of the call's operands, with its axes, its parameters and the functions in its expressions.
    pub shapes: String,
    /// The bytes that it reads and writes, as its plan counts them.
    pub bytes_moved: u64,
    /// When it began, from the start of the profile. The device's clock is set so that no command begins before it was recorded.
    pub start: Option<Duration>,
    /// How long the device took for it, unless that is [missing](Timeline::missing).
    pub device_time: Option<Duration>,
    /// The time that the floor takes for as many bytes, over `device_time`. It is near 1 for a kernel that memory bounds, and can be
    /// more on data in a cache.
    pub share_of_floor: Option<f64>,
}

/// A pipeline that was built.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Build {
    /// The operation whose call or warm-up needed it.
    pub operation: String,
    /// The shader, and the function of it that runs.
    pub kernel: String,
    /// The time of linking it and of creating the pipeline. Lavapipe does the rest in the first dispatch.
    pub host_time: Duration,
}

impl Timeline {
    pub(super) fn new(entries: Entries, clock: Option<Clock>, floor: Result<f64>) -> Self {
        let rate = floor.as_ref().ok().copied();
        let starts = starts(&entries.on_device, clock);
        let timed = |(event, start): (&DeviceEvent, _)| {
            let device_time = clock.zip(event.ticks).map(|(clock, ticks)| clock.elapsed(ticks));
            TimedCommand {
                scopes: names(&event.scopes),
                operation: event.label.operation.clone(),
                algorithm: event.label.algorithm.clone(),
                shapes: event.label.shapes.clone(),
                bytes_moved: event.bytes_moved,
                start,
                device_time,
                share_of_floor: share_of_floor(event.bytes_moved, device_time, rate),
            }
        };
        let commands: Vec<_> = entries.on_device.iter().zip(starts).map(timed).collect();
        let waiting_time = time_in(&entries.on_host, |activity| activity == Activity::Wait);
        Self {
            builds: builds(&entries.on_host),
            host_time: time_in(&entries.on_host, |activity| activity != Activity::Scope)
                .saturating_sub(waiting_time),
            waiting_time,
            live_bytes: entries.live_bytes,
            peak_bytes: entries.peak_bytes,
            floor_bytes_per_second: rate,
            left_out: entries.left_out,
            missing: missing(&commands, clock, floor, entries.left_out),
            commands,
            entries,
        }
    }

    /// The sum of the commands' device times.
    pub fn device_time(&self) -> Duration {
        self.commands.iter().filter_map(|command| command.device_time).sum()
    }
}

pub(super) fn names(scopes: &Scopes) -> Vec<String> {
    scopes.names().iter().map(|name| name.to_string_lossy().into_owned()).collect()
}

/// The time that moving `bytes` takes at the floor's `rate`, over `time`.
pub(super) fn share_of_floor(bytes: u64, time: Option<Duration>, rate: Option<f64>) -> Option<f64> {
    Some(bytes as f64 / rate? / time?.as_secs_f64()).filter(|share| share.is_finite() && bytes > 0)
}

/// When each event began on the host's clock. The two clocks have no known offset, so it is taken to be the least that starts no command
/// before it was recorded.
fn starts(events: &[DeviceEvent], clock: Option<Clock>) -> Vec<Option<Duration>> {
    let origin = events.iter().find_map(|event| event.ticks);
    let on_device =
        |event: &DeviceEvent| Some(1e-9 * clock?.nanoseconds(origin?[0], event.ticks?[0]));
    let offsets =
        events.iter().filter_map(|event| Some(event.recorded.as_secs_f64() - on_device(event)?));
    let offset = offsets.fold(f64::MIN, f64::max);
    events
        .iter()
        .map(|event| Duration::try_from_secs_f64((on_device(event)? + offset).max(0.0)).ok())
        .collect()
}

/// The time that threads spent in events whose activity `counts`. An event inside another that counts adds nothing.
fn time_in(events: &[HostEvent], counts: impl Fn(Activity) -> bool) -> Duration {
    // A thread's events nest, and are listed as they end. So backwards, each comes before those inside it.
    let (mut earliest, mut total) = (FxHashMap::default(), Duration::ZERO);
    for event in events.iter().rev().filter(|event| counts(event.activity)) {
        let counted_from = earliest.entry(event.thread.id()).or_insert(Duration::MAX);
        if event.end <= *counted_from {
            total += event.end - event.start;
            *counted_from = event.start;
        }
    }
    total
}

fn builds(events: &[HostEvent]) -> Vec<Build> {
    let describe = |(position, build): (usize, &HostEvent)| {
        let is_around = |outer: &&HostEvent| {
            outer.activity == Activity::Work
                && outer.thread.id() == build.thread.id()
                && outer.start <= build.start
        };
        let operation = events[position..].iter().find(is_around).map(|call| call.name.clone());
        Build {
            operation: operation.unwrap_or_default(),
            kernel: build.name.clone(),
            host_time: build.end - build.start,
        }
    };
    events
        .iter()
        .enumerate()
        .filter(|(_, event)| event.activity == Activity::Build)
        .map(describe)
        .collect()
}

fn missing(
    commands: &[TimedCommand],
    clock: Option<Clock>,
    floor: Result<f64>,
    left_out: u64,
) -> Vec<String> {
    let mut missing = Vec::new();
    if left_out > 0 {
        missing.push(format!("The timeline is cut short: it has the first {MAX_EVENTS} events, and {left_out} more came after them."));
    }
    if clock.is_none() {
        missing.push(
            "There are no device times and no shares of the floor, as the queue has no timestamps."
                .to_owned(),
        );
        return missing;
    }
    let untimed = commands.iter().filter(|command| command.device_time.is_none()).count();
    if untimed > 0 {
        missing.push(format!("{untimed} of the commands have no device time, as they are not known to have run. A recording counts once it is marked finished."));
    }
    missing.extend(floor.err().map(|error| {
        format!("There are no shares of the floor, as it could not be measured ({error}).")
    }));
    missing
}
