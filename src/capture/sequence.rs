//! Capturing calls, to replay them or to record them.

use super::Passes;
use super::warm_up::images_read;
use crate::array::Context;
use crate::device::{Captured, Command, HostCommandBuffer, Purpose, Recording};
use crate::error::Result;
use crate::tape::{Account, SequenceExplanation};
use std::sync::Arc;

/// Captured calls that have been compiled, with their algorithms chosen, their pipelines built and their memory allocated.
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
    /// `None` if the compiler was off.
    account: Option<Arc<Account>>,
}

impl Context {
    /// Keeps the calls that `calls` makes on this thread and this context, and runs none of them.
    /// Their results cannot be read until the sequence has run.
    ///
    /// When `calls` returns, they are compiled as a whole. An array that it has made, and that nothing refers to by then, may never be stored; a
    /// call that only makes such arrays is left out. So return the results that you want.
    ///
    /// # Errors
    /// Any error of `calls`, in which reading, waiting, replaying and capturing are errors. So is a draw from
    /// a [`Self::random`] generator that was made outside, as each replay would repeat it. Or a call is too large,
    /// no algorithm takes it, or there is no room for it. No array changes then.
    pub fn capture<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<(T, Sequence)> {
        self.capture_for(Purpose::Running, calls)
    }

    fn capture_for<T>(
        &self,
        purpose: Purpose,
        calls: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Sequence)> {
        let (result, captured, account) = self.capture_as_set(purpose, calls)?;
        Ok((result, Sequence { context: self.clone(), captured: Arc::new(captured), account }))
    }

    /// Captures `calls`, and compiles them unless that is switched off.
    pub(super) fn capture_as_set<T>(
        &self,
        purpose: Purpose,
        calls: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Captured, Option<Arc<Account>>)> {
        if !self.compiles_captures() {
            return self
                .raw_device()
                .capture(purpose, calls)
                .map(|(result, captured)| (result, captured, None));
        }
        self.compile(purpose, Passes::Usual, calls)
            .map(|(result, captured, compiled)| (result, captured, Some(compiled.account)))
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
        let (result, sequence) = self.capture_for(Purpose::Recording, calls)?;
        Ok((result, sequence.record(target)?))
    }
}

impl Sequence {
    /// Lists the kernels, the calls that each does the work of, and why a result that nothing keeps is stored all the same.
    pub fn explain(&self) -> SequenceExplanation {
        SequenceExplanation(
            self.account
                .clone()
                .unwrap_or_else(|| Arc::new(Account::of_each(&self.captured.commands))),
        )
    }

    /// Has the driver finish compiling the pipelines, so that the first run causes no hitch. No array changes. It submits and waits
    /// only where [`WarmUp::build`](super::WarmUp::build) does.
    ///
    /// # Errors
    /// This thread is capturing, or the device failed.
    pub fn warm_up(&self) -> Result<()> {
        let device = self.context.raw_device();
        device.refuse_in_capture("a warm-up")?;
        let mut dispatches = self.captured.commands.iter().filter_map(Command::as_dispatch);
        dispatches
            .try_for_each(|dispatch| device.prime(&dispatch.pipeline, dispatch.label.as_deref()))?;
        images_read(&self.captured.commands).try_for_each(|image| self.context.prime_reading(image))
    }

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
