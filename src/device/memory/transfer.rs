//! Moving bytes between the CPU and the device: directly where memory is unified, else staged.

use super::{block::Heap, ranking::SMALL_BYTES};
use crate::device::{Activity, Binding, Buffer, Command, Device};
use crate::error::{Error, Result};
use std::ops::Range;
use std::sync::PoisonError;

/// Long transfers go in pieces of this size, which bounds their staging memory.
const STAGING_BYTES: u64 = 8 << 20;

/// Takes the bytes of a read, a piece at a time.
pub(crate) trait Sink: FnMut(&[u8]) {}
impl<F: FnMut(&[u8])> Sink for F {}

/// An empty vector for a read to fill, or an error if the host has no room for it.
pub(crate) fn with_room<T>(capacity: usize) -> Result<Vec<T>> {
    let (mut values, during) = (Vec::new(), "reading an array back");
    values.try_reserve_exact(capacity).map_err(|_| Error::OutOfMemory { during })?;
    Ok(values)
}

/// A read back to the CPU that has been submitted, and not yet waited for.
#[derive(Debug, Default)]
pub(crate) struct Download {
    /// The staging buffers in order, each with the range of it that is being filled.
    pieces: Vec<(Buffer, Range<u64>)>,
    /// The number of the batch after which all the pieces are there.
    pub(crate) batch: u64,
}

impl Device {
    /// A new buffer that holds `bytes`.
    pub(crate) fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let _span = self.profiling().span(Activity::Work, "upload");
        // A captured upload must be a command, so that every replay repeats it: the captured calls
        // may overwrite the buffer.
        let capturing = self.captures.is_active();
        let is_reachable = self.capabilities().is_unified || bytes.len() as u64 <= SMALL_BYTES;
        let direct = self.capabilities().direct_transfers && is_reachable && !capturing;
        // A direct upload needs no queue, but one is demanded anyway. Otherwise a program without
        // one would work only where memory is unified.
        if !capturing {
            self.handles.check_queue()?;
        }
        let buffer = self.allocate_array(bytes.len() as u128, direct)?;
        if direct && buffer.block().is_host_writable() {
            // SAFETY: the block is idle, and nobody else has the buffer yet.
            self.attempt(|| unsafe { buffer.block().write(0, bytes) })?;
        } else {
            self.write(&buffer, 0, bytes)?;
        }
        Ok(buffer)
    }

    /// Overwrites a range of `buffer`, in order with the queued work.
    pub(crate) fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        let _span = self.profiling().span(Activity::Work, "write");
        for piece in self.pieces(offset..offset + bytes.len() as u64) {
            let (staging, staged) = self.staging_for(&piece, Heap::Upload)?;
            let bytes = &bytes[(piece.start - offset) as usize..(piece.end - offset) as usize];
            // SAFETY: the block is idle, and nobody else has the buffer.
            unsafe { staging.block().write(staged.start, bytes)? };
            self.copy((&staging, staged.start), (buffer, piece.start), bytes.len() as u64)?;
        }
        Ok(())
    }

    /// Waits for the writes to `buffer`, and hands `len` bytes from `offset` to `sink`, in pieces
    /// that split no element.
    pub(crate) fn read(&self, from: &Buffer, bytes: Range<u64>, mut sink: impl Sink) -> Result<()> {
        self.check_readable(from, &bytes)?;
        let sink = &mut sink;
        if from.block().is_host_readable() && self.read_mapped(from, bytes.clone(), sink)? {
            return Ok(());
        }
        // The device copies each piece while the CPU reads the one before.
        let mut earlier = None;
        for piece in self.pieces(bytes) {
            let mut staged = self.stage_out(from, &piece);
            if let Some((staging, bytes)) = earlier.take() {
                self.flush()?;
                self.read_mapped(&staging, bytes, sink)?;
                drop(staging);
                // If staging the next piece failed, try again now: there may be room for only one
                // at a time.
                staged = staged.or_else(|_| self.stage_out(from, &piece));
            }
            earlier = Some(staged?);
        }
        earlier.map_or(Ok(()), |(staging, bytes)| self.read_mapped(&staging, bytes, sink).map(drop))
    }

    /// Submits a copy of a range of `buffer` to staging memory, and does not wait for it.
    pub(crate) fn begin_download(&self, buffer: &Buffer, bytes: Range<u64>) -> Result<Download> {
        self.check_readable(buffer, &bytes)?;
        let pieces = self.pieces(bytes).map(|piece| self.stage_out(buffer, &piece));
        let pieces = pieces.collect::<Result<_>>()?;
        Ok(Download { pieces, batch: self.flush()? })
    }

    /// Waits for `download`, and hands its bytes to `sink` piece by piece.
    pub(crate) fn end_download(&self, download: &Download, mut sink: impl Sink) -> Result<()> {
        for (staging, bytes) in &download.pieces {
            self.read_mapped(staging, bytes.clone(), &mut sink)?;
        }
        Ok(())
    }

    /// Refuses to read during a capture, or a buffer whose writer has only been recorded. Otherwise
    /// counts `len` bytes as downloaded.
    fn check_readable(&self, buffer: &Buffer, bytes: &Range<u64>) -> Result<()> {
        if buffer.pending_writes() > 0 || self.captures.is_active() {
            return Err(Error::OnlyRecorded);
        }
        self.tally().downloaded_bytes.add(bytes.end - bytes.start);
        Ok(())
    }

    /// Splits a range into the pieces that are staged one at a time. All but the first start on a
    /// 32-bit word.
    fn pieces(&self, bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        let step = STAGING_BYTES.min(self.capabilities().max_allocation);
        let starts = (bytes.start / 4 * 4..bytes.end).step_by(step as usize);
        let pieces = starts.map(move |start| start.max(bytes.start)..bytes.end.min(start + step));
        pieces.filter(|piece| !piece.is_empty())
    }

    /// A staging buffer for `piece`, and the range of it to use. That starts at the same offset
    /// within a word as `piece` does, so that the copy can move whole words.
    fn staging_for(&self, piece: &Range<u64>, heap: Heap) -> Result<(Buffer, Range<u64>)> {
        let bytes = piece.start % 4..piece.start % 4 + (piece.end - piece.start);
        Ok((self.allocate_in(heap, bytes.end.into(), heap == Heap::Upload)?, bytes))
    }

    /// Queues the copy of `piece` to a new staging buffer, and returns that with the range that it
    /// fills.
    fn stage_out(&self, buffer: &Buffer, piece: &Range<u64>) -> Result<(Buffer, Range<u64>)> {
        let (staging, bytes) = self.staging_for(piece, Heap::Download)?;
        self.copy((buffer, piece.start), (&staging, bytes.start), bytes.end - bytes.start)?;
        Ok((staging, bytes))
    }

    /// Waits for the writes to `buffer`, and hands `sink` the `bytes` of its mapping. Returns
    /// false, having read nothing, if the buffer is shared with a host, whose writes we cannot wait
    /// for.
    fn read_mapped(&self, buffer: &Buffer, bytes: Range<u64>, sink: &mut dyn Sink) -> Result<bool> {
        let _span = self.profiling().span(Activity::Work, "read");
        let (offset, len) = (bytes.start, (bytes.end - bytes.start) as usize);
        while !buffer.is_shared() {
            let batch = buffer.block().written_by();
            self.stream.wait(batch)?;
            let _no_new_writes =
                buffer.host_readers().read().unwrap_or_else(PoisonError::into_inner);
            // Another thread may have queued a write during the wait.
            if buffer.block().written_by() == batch && !buffer.is_shared() {
                // SAFETY: every queued write has finished, and the lock holds back new ones.
                sink(self.attempt(|| unsafe { buffer.block().read(offset, len) })?);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Queues a copy of `size` bytes to or from staging memory. Each end is a buffer and an offset.
    fn copy(&self, from: (&Buffer, u64), to: (&Buffer, u64), size: u64) -> Result<()> {
        let range = |(buffer, offset), written| Binding::of(buffer, offset, size, written);
        self.tally().staged_bytes.add(size);
        self.enqueue(&[Command::Copy([range(from, false), range(to, true)])])
    }
}
