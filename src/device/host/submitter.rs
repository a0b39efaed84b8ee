//! Lets a host submit on the library's behalf. This is for hosts such as wgpu, which guard their
//! queue with a lock that they cannot lend.

use super::HostCommandBuffer;
use crate::error::{Error, Result};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Puts the library's work into command buffers of the host's, for [`HostDevice::submitter`](super::HostDevice::submitter).
///
/// A call that uses a wrapped buffer or image, or one that [`Array::raw`](crate::Array::raw) has handed out, is submitted
/// before it returns. So it keeps its place among the host's own submissions.
///
/// # Safety
/// All submissions go to one queue of the device's family, in the order of the calls. Each [`HostSubmission`] tells the
/// truth. No method calls this library.
pub unsafe trait HostSubmitter: Send + Sync + 'static {
    /// Says whether work may still use the buffer or the image that was wrapped `keeping` this `owner`.
    ///
    /// # Errors
    /// The host has withdrawn the buffer or the image, for example by destroying it. The call that
    /// would use it then fails with this error, and changes nothing. If it is withdrawn during a
    /// call that uses it, the context is lost.
    fn check(&self, owner: &dyn Any) -> Result<()>;

    /// Has `record` fill a new command buffer, and submits that once. `owners` are those of the wrapped buffers and images
    /// that it uses.
    ///
    /// # Errors
    /// `record` fails, or the host does. Unless the device was lost, nothing has been submitted.
    fn submit(
        &self,
        owners: &[&dyn Any],
        record: &mut dyn FnMut(&HostCommandBuffer) -> Result<()>,
    ) -> Result<Box<dyn HostSubmission>>;
}

/// What a [`HostSubmitter`] has submitted.
pub trait HostSubmission: Send + Sync {
    /// Whether the submission has finished. This does not block.
    ///
    /// # Errors
    /// The device failed.
    fn is_done(&self) -> Result<bool>;

    /// Blocks until the submission has finished.
    ///
    /// # Errors
    /// The device failed.
    fn wait(&self) -> Result<()>;
}

/// Runs `call`, which calls the host's code, and turns a panic into [`Error::DeviceLost`].
/// Unwinding through us would free the resources of work that may be in flight.
pub(in crate::device) fn without_unwinding<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Error::DeviceLost))
}
