//! Doing the host's share of calls ahead of time: capturing them, and building their pipelines.

use super::Context;
use crate::device::{Captured, HostCommandBuffer, Purpose, Recording};
use crate::error::Result;
use std::sync::Arc;

/// Captured calls, with their algorithms chosen, their pipelines built and their memory allocated.
/// Each run reads its input arrays as they are then, and writes the same result arrays.
///
/// ```
/// # fn main() -> vkarray::Result<()> {
/// let gpu = vkarray::Context::new()?;
/// let x = gpu.array(&[1.0f32, 3.0], [2])?;
/// let (mean, mut sequence) = gpu.capture(|| x.square().mean(..))?;
/// x.write(&[2.0f32, 4.0])?;
/// sequence.replay()?;
/// assert_eq!(mean.item::<f32>()?, 10.0);
/// # Ok(()) }
/// ```
pub struct Sequence {
    context: Context,
    captured: Arc<Captured>,
}

impl Context {
    /// Keeps the calls that `calls` makes on this thread and this context, and runs none of them.
    /// Their results cannot be read until the sequence has run.
    ///
    /// # Errors
    /// Any error of `calls`, in which reading, waiting, replaying and capturing are errors. So is a draw from
    /// a [`Self::random`] generator that was made outside, as each replay would repeat it.
    pub fn capture<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<(T, Sequence)> {
        let (result, captured) = self.raw_device().capture(Purpose::Running, calls)?;
        Ok((result, Sequence { context: self.clone(), captured: Arc::new(captured) }))
    }

    /// [`Self::capture`] and then [`Sequence::record`].
    ///
    /// # Errors
    /// The errors of capturing and of recording. The command buffer is then untouched.
    pub fn record<T>(
        &self,
        target: &HostCommandBuffer,
        calls: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Recording)> {
        let (result, sequence) = self.capture(calls)?;
        Ok((result, sequence.record(target)?))
    }

    /// Builds the pipelines of `calls` and leaves their memory in the pool, so that the same calls
    /// cause no hitch later. Nothing runs, and no expression becomes stale.
    ///
    /// # Errors
    /// As for [`Self::capture`], but any generator may draw.
    pub fn warm_up<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<()> {
        self.raw_device().capture(Purpose::WarmingUp, calls).map(drop)
    }

    /// The driver's compiled pipelines, for a later process to import.
    ///
    /// # Errors
    /// The driver failed.
    pub fn export_pipeline_cache(&self) -> Result<Vec<u8>> {
        self.raw_device().export_cache()
    }

    /// Adds exported pipelines, so that building them again is quick. The checks catch damage and not
    /// forgery, so keep the bytes where the program's own code could be kept.
    ///
    /// # Errors
    /// The bytes are damaged, or are from another device, driver or a later release. They are dropped
    /// with a warning, and the context works as before.
    pub fn import_pipeline_cache(&self, bytes: &[u8]) -> Result<()> {
        let imported = self.raw_device().import_cache(bytes);
        imported.inspect_err(|error| tracing::warn!(%error, "dropping a pipeline cache"))
    }
}

impl Sequence {
    /// Queues the calls, like any others. From the second time on, a long sequence reuses its command buffer.
    ///
    /// # Errors
    /// An input is only recorded, the context has no queue, or the device failed. Or a call that has run, as in an earlier
    /// replay, had an [index out of range](crate::Error::IndexOutOfRange). Nothing is queued then.
    pub fn replay(&mut self) -> Result<()> {
        let device = self.context.raw_device();
        device.take_fault()?;
        device.replay(&self.captured)
    }

    /// Writes the calls into the host's command buffer, between two barriers that order them with all
    /// else on its queue. It waits for nothing. It submits only earlier calls that write one of
    /// the arrays and have not been [flushed](Context::flush). The command buffer can be submitted any
    /// number of times.
    ///
    /// # Errors
    /// The device is not adopted, or it failed. The command buffer is then untouched.
    pub fn record(&self, target: &HostCommandBuffer) -> Result<Recording> {
        self.context.raw_device().record(&self.captured, target)
    }
}

impl std::fmt::Debug for Sequence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Sequence on {:?}", self.context)
    }
}
