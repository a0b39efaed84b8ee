//! Writes a timeline in the Chrome trace format.

use super::{TimedCommand, Timeline};
use crate::device::{Activity, Scopes};
use serde_json::{Value, json};
use std::time::Duration;

/// The processes of the trace. Each thread of the host has a track in the first, and the queue has the only track of the second.
const HOST: u32 = 1;
const DEVICE: u32 = 2;

/// A line of the trace.
#[derive(Clone, Copy)]
struct Track {
    process: u32,
    thread: usize,
}

const QUEUE: Track = Track { process: DEVICE, thread: 0 };

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

impl Track {
    /// An event that lasts from `start` to `end`.
    fn slice(self, name: &str, category: &str, [start, end]: [Duration; 2]) -> Value {
        let (ts, dur) = (microseconds(start), microseconds(end.saturating_sub(start)));
        json!({"ph": "X", "pid": self.process, "tid": self.thread, "name": name, "cat": category, "ts": ts, "dur": dur})
    }

    /// The event that names this track's `part`: its `process` or its `thread`.
    fn naming(self, part: &str, name: &str) -> Value {
        json!({"ph": "M", "pid": self.process, "tid": self.thread, "name": format!("{part}_name"), "args": {"name": name}})
    }
}

impl Timeline {
    /// The timeline as JSON in the Chrome trace format, which Perfetto opens. It has a track for the device, one for each thread,
    /// and a counter of the memory in use. A command with no device time is a mark at the time when it was queued.
    pub fn to_chrome_trace(&self) -> String {
        let memory = self.entries.memory.iter().map(|&(time, bytes)| {
            json!({"ph": "C", "pid": DEVICE, "name": "memory in use", "ts": microseconds(time), "args": {"bytes": bytes}})
        });
        let events =
            [self.host_events(), self.scopes_on_device(), self.command_events(), memory.collect()]
                .concat();
        let about = json!({
            "floor_bytes_per_second": self.floor_bytes_per_second,
            "live_bytes": self.live_bytes,
            "peak_bytes": self.peak_bytes,
            "left_out": self.left_out,
            "missing": self.missing,
        });
        json!({"traceEvents": events, "displayTimeUnit": "ms", "otherData": about}).to_string()
    }

    fn host_events(&self) -> Vec<Value> {
        let mut events = vec![Track { process: HOST, thread: 1 }.naming("process", "host")];
        let mut threads = Vec::new();
        // Backwards, each event comes before those inside it, as viewers want where two start together.
        for event in self.entries.on_host.iter().rev() {
            let known = threads.iter().position(|&id| id == event.thread.id());
            let track = Track { process: HOST, thread: 1 + known.unwrap_or(threads.len()) };
            if known.is_none() {
                threads.push(event.thread.id());
                events.push(track.naming("thread", event.thread.name().unwrap_or("thread")));
            }
            let category = match event.activity {
                Activity::Scope => "scope",
                Activity::Work => "call",
                Activity::Build => "build",
                Activity::Wait => "wait",
            };
            events.push(track.slice(&event.name, category, [event.start, event.end]));
        }
        events
    }

    /// A slice for each scope, from its first command to its last. A scope that other commands interrupt has several.
    fn scopes_on_device(&self) -> Vec<Value> {
        let with_times = self.commands.iter().zip(&self.entries.on_device);
        let mut timed: Vec<_> = with_times
            .filter_map(|(command, event)| Some((command.interval()?, &event.scopes)))
            .collect();
        timed.sort_by_key(|&(interval, _)| interval);
        let (no_scopes, mut events) = (Scopes::default(), Vec::new());
        let (mut open, mut starts, mut last_end) = (&no_scopes, Vec::new(), Duration::ZERO);
        for ([start, end], scopes) in timed.into_iter().chain([([Duration::MAX; 2], &no_scopes)]) {
            let shared = open.shared_with(scopes);
            for (name, since) in open.names()[shared..].iter().zip(starts.drain(shared..)).rev() {
                events.push(QUEUE.slice(&name.to_string_lossy(), "scope", [since, last_end]));
            }
            starts.resize(scopes.names().len(), start);
            (open, last_end) = (scopes, end);
        }
        events.extend([QUEUE.naming("process", "device"), QUEUE.naming("thread", "queue")]);
        events.reverse();
        events
    }

    fn command_events(&self) -> Vec<Value> {
        let with_events = self.commands.iter().zip(&self.entries.on_device);
        let events = with_events.map(|(command, event)| {
            let mut slice = QUEUE.slice(
                &command.operation,
                "command",
                command.interval().unwrap_or([event.recorded; 2]),
            );
            slice["args"] = json!({
                "algorithm": command.algorithm,
                "shapes": command.shapes,
                "scopes": command.scopes,
                "bytes_moved": command.bytes_moved,
                "share_of_floor": command.share_of_floor,
            });
            slice
        });
        events.collect()
    }
}

impl TimedCommand {
    /// When it began and when it ended, if that is known.
    fn interval(&self) -> Option<[Duration; 2]> {
        Some([self.start?, self.start?.saturating_add(self.device_time?)])
    }
}
