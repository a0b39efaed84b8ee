//! Submitting commands in batches, and learning that they have run.
//!
//! A batch is the commands of one `vkQueueSubmit`. `submission` has the methods that the rest of the library
//! calls. They add to the `stream`, which puts the work of all threads in one order. A `carrier` takes each
//! batch to the queue, a `fence` waits for it, and `receipts` prove that it ran to its end. `prerecorded`
//! keeps a command buffer for commands that are replayed.

mod batch;
mod batches;
mod carrier;
mod command_buffer;
mod fence;
pub(super) mod prerecorded;
pub(super) mod receipts;
pub(super) mod stream;
mod submission;
