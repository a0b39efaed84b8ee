//! Work as plain data, the pipelines that it runs, and its writing into a command buffer.

mod body;
pub(super) mod cache;
pub(super) mod capture;
pub(super) mod command;
mod copy;
pub(super) mod deferring;
pub(super) mod hazards;
mod layouts;
pub(super) mod list;
pub(super) mod pipeline;
mod priming;
pub(super) mod recorder;
pub(super) mod recording;
mod reuse;
mod stopwatch;
pub(super) mod timestamps;
mod writer;
