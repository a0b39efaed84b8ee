//! Submitting commands in batches, and learning that they have run.

mod batch;
mod batches;
mod carrier;
mod command_buffer;
mod fence;
pub(super) mod prerecorded;
pub(super) mod receipts;
pub(super) mod stream;
mod submission;
