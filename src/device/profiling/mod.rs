//! What profilers and debuggers are told of the work.
//!
//! A dispatch has a [`Label`], which names its call. A thread is inside [`Scopes`], which the user has named. While a profiler
//! runs, the device has a [`Journal`]. When a command is queued or recorded, a `Watch` gives it a `Note` with its scopes and
//! its place in that journal, and the recorder turns the note into debug labels and timestamps.

mod journal;
mod label;
mod scopes;
mod watch;

pub(super) use journal::Timer;
pub(crate) use journal::{Activity, DeviceEvent, Entries, HostEvent, Journal, MAX_EVENTS};
pub(crate) use label::Label;
pub(crate) use scopes::Scopes;
pub(crate) use watch::Profiling;
pub(super) use watch::{Note, Watch};
