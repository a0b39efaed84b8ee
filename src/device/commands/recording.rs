//! Captured commands in the host's command buffer.

use super::{list::CommandList, recorder::Recorder};
use crate::device::memory::mailbox::Delivery;
use crate::device::{Buffer, Captured, Command, Device, FaultWord, HostCommandBuffer, Tally, lock};
use crate::error::{Error, Result};
use ash::vk::Handle;
use std::sync::{Arc, Mutex, Weak};

/// Recorders are kept for their descriptor pools. A host has only a few frames in flight.
const MAX_SPARE_RECORDERS: usize = 16;

pub(in crate::device) type SpareRecorders = Mutex<Vec<Recorder>>;

/// Keeps alive what recorded calls use: buffers, pipelines and descriptor sets. Drop it once its
/// command buffer has finished for the last time.
#[must_use = "the command buffer is only valid while this lives"]
pub struct Recording {
    captured: Arc<Captured>,
    /// The buffers that it writes, until it has been submitted.
    promised: Mutex<Vec<Buffer>>,
    deliveries: Vec<Delivery>,
    /// None if its calls check nothing.
    faults: Option<Arc<FaultWord>>,
    tally: Arc<Tally>,
    recorder: Option<Recorder>,
    _list: CommandList,
    spare: Weak<SpareRecorders>,
}

impl Device {
    pub(crate) fn record(
        &self,
        captured: &Arc<Captured>,
        target: &HostCommandBuffer,
    ) -> Result<Recording> {
        let refuse = |cause| Err(Error::invalid("record", cause));
        if !self.handles.is_adopted() || target.raw == 0 {
            return refuse("it needs an adopted device, and a command buffer of that device");
        }
        let (faults, own_commands) = self.with_recorded_faults(&captured.commands)?.unzip();
        let commands = own_commands.as_ref().unwrap_or(&captured.commands);
        // The host submits its command buffer later, so whatever makes its inputs must go first.
        let bindings = commands.iter().flat_map(Command::bindings);
        let last_write = bindings.map(|binding| binding.buffer.block().written_by()).max();
        self.stream.ensure_submitted(last_write.unwrap_or(0))?;
        let deliveries = self.deliveries(&captured.reads)?;
        let recorder = lock(&self.spare_recorders).pop();
        let mut recorder =
            recorder.unwrap_or_else(|| Recorder::new(self.handles.clone(), self.pool.clone()));
        let mut list = CommandList::default();
        commands.iter().for_each(|command| list.push(command, &self.tally));
        deliveries.iter().for_each(|delivery| list.push(&delivery.command(), &self.tally));
        // SAFETY: the promises made to `HostCommandBuffer::new`.
        self.attempt(|| unsafe { recorder.record(Handle::from_raw(target.raw), &list, None) })?;
        let promised: Vec<_> = commands.iter().flat_map(Command::written).cloned().collect();
        for buffer in &promised {
            buffer.share();
            buffer.promise();
        }
        Ok(Recording {
            captured: captured.clone(),
            promised: Mutex::new(promised),
            deliveries,
            faults,
            tally: self.tally.clone(),
            recorder: Some(recorder),
            _list: list,
            spare: Arc::downgrade(&self.spare_recorders),
        })
    }
}

impl Recording {
    /// Says that the command buffer has been submitted, so that other calls may use and read its
    /// results. They see those of the latest submission.
    pub fn mark_submitted(&self) {
        self.captured.commands.iter().for_each(Command::count_writes);
        self.captured.has_run();
        self.settle();
    }

    /// Says that the command buffer has finished, which hands each [`RecordedRead`](crate::RecordedRead) its elements.
    ///
    /// # Safety
    /// It has been submitted, that submission has finished, and no other is under way.
    ///
    /// # Errors
    /// The recorded calls had an [index out of range](Error::IndexOutOfRange); the elements are handed over all the same.
    /// Or there is no room on the host, or the device failed.
    pub unsafe fn mark_finished(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        self.deliveries.iter().try_for_each(|delivery| unsafe { delivery.arrive(&self.tally) })?;
        self.faults.as_ref().map_or(Ok(()), |faults| faults.take())
    }

    fn settle(&self) {
        lock(&self.promised).drain(..).for_each(|buffer| buffer.settle_promise());
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.settle();
        if let Some((mut recorder, spare)) = self.recorder.take().zip(self.spare.upgrade()) {
            // SAFETY: the promise made to `HostCommandBuffer::new`.
            unsafe { recorder.release() };
            let mut spare = lock(&spare);
            if spare.len() < MAX_SPARE_RECORDERS {
                spare.push(recorder);
            }
        }
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Recording({} commands)", self.captured.commands.len())
    }
}
