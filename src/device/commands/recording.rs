//! Records captured commands into a host's command buffer, which the host submits when it likes.

use super::{list::CommandList, recorder::Recorder};
use crate::device::memory::mailbox::Delivery;
use crate::device::{
    Activity, Buffer, Captured, Command, Device, FaultWord, HostCommandBuffer, lock,
};
use crate::error::{Error, Result};
use ash::vk::Handle;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

/// The most recorders that are kept so that their descriptor pools can be reused. A host has only a
/// few frames in flight, so more would lie idle.
const MAX_SPARE_RECORDERS: usize = 16;

pub(in crate::device) type SpareRecorders = Mutex<Vec<Recorder>>;

/// Keeps alive what recorded calls use: buffers, pipelines and descriptor sets. Drop it once its
/// command buffer has finished for the last time.
#[must_use = "the command buffer is only valid while this lives"]
pub struct Recording {
    captured: Arc<Captured>,
    /// The buffers that the commands write. Each counts a pending write until the host says that it
    /// has submitted them, or drops the recording.
    written: Mutex<Vec<Buffer>>,
    deliveries: Vec<Delivery>,
    /// Where the kernels report an index out of range. `None` if the calls check nothing.
    faults: Option<Arc<FaultWord>>,
    /// Owns the descriptor sets. It is `None` only while the recording is dropped.
    recorder: Option<Recorder>,
    /// Keeps the commands' buffers and pipelines alive.
    list: CommandList,
    /// Whether the host has said that it submitted the command buffer, which has then finished by the time that this is dropped.
    was_submitted: AtomicBool,
    spare: Weak<SpareRecorders>,
}

impl Device {
    /// Records the commands and the reads of `captured` into the host's command buffer.
    pub(crate) fn record(
        &self,
        captured: &Arc<Captured>,
        target: &HostCommandBuffer,
    ) -> Result<Recording> {
        if !self.handles.is_adopted() || target.raw == 0 {
            let cause = "it needs an adopted device, and a command buffer of that device";
            return Err(Error::invalid("record", cause));
        }
        let _span = self.profiling().span(Activity::Work, "record");
        let (faults, own_commands) = self.with_recorded_faults(&captured.commands)?.unzip();
        let commands = own_commands.as_ref().unwrap_or(&captured.commands);
        // We cannot tell when the host will submit its command buffer, so the queued work that
        // makes its inputs must be submitted now.
        let bindings = commands.iter().flat_map(Command::bindings);
        let last_write = bindings.map(|binding| binding.buffer.block().written_by()).max();
        self.stream.ensure_submitted(last_write.unwrap_or(0))?;
        let deliveries = self.deliveries(&captured.reads)?;
        let recorder = lock(&self.spare_recorders).pop();
        let mut recorder = recorder.unwrap_or_else(|| Recorder::new(self.pool.clone()));
        let mut list = CommandList::default();
        let reads: Vec<_> = deliveries.iter().map(Delivery::command).collect();
        let watch = self.handles.watch(&captured.scopes);
        for (position, command) in commands.iter().chain(&reads).enumerate() {
            list.push(command, watch.note(position, command), self.tally());
        }
        // SAFETY: the promises made to `HostCommandBuffer::new`.
        self.attempt(|| unsafe { recorder.record(Handle::from_raw(target.raw), &list, None) })?;
        let written: Vec<_> = commands.iter().flat_map(Command::written).cloned().collect();
        for buffer in &written {
            buffer.share();
            buffer.add_pending_write();
        }
        Ok(Recording {
            captured: captured.clone(),
            written: Mutex::new(written),
            deliveries,
            faults,
            recorder: Some(recorder),
            list,
            was_submitted: false.into(),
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
        self.was_submitted.store(true, Ordering::Relaxed);
        self.settle();
    }

    /// Says that the command buffer has finished, which hands each [`RecordedRead`](crate::RecordedRead) its elements,
    /// and a [`Profiler`](crate::profiler::Profiler) its times.
    ///
    /// # Safety
    /// The command buffer has been submitted, that submission has finished, and no other is under
    /// way.
    ///
    /// # Errors
    /// The recorded calls had an [index out of range](Error::IndexOutOfRange); the elements are handed over all the same.
    /// Or there is no room on the host, or the device failed.
    pub unsafe fn mark_finished(&self) -> Result<()> {
        if let Some(recorder) = &self.recorder {
            // SAFETY: the caller's promise.
            unsafe { recorder.report_times(&self.list) };
        }
        // SAFETY: the caller's promise.
        self.deliveries.iter().try_for_each(|delivery| unsafe { delivery.arrive() })?;
        self.faults.as_ref().map_or(Ok(()), |faults| faults.take())
    }

    /// Ends the pending writes, so that other calls may use the buffers again.
    fn settle(&self) {
        lock(&self.written).drain(..).for_each(|buffer| buffer.end_pending_write());
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.settle();
        if let Some((mut recorder, spare)) = self.recorder.take().zip(self.spare.upgrade()) {
            if *self.was_submitted.get_mut() {
                // SAFETY: the promise made to `HostCommandBuffer::new`, that a recording is kept until it has finished.
                unsafe { recorder.report_times(&self.list) };
            }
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
