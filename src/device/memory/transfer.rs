//! Moving bytes between the CPU and the device: directly where memory is unified, else staged.

use super::block::Heap;
use crate::device::{Binding, Buffer, Command, Device};
use crate::error::{Error, Result};
use crate::layout::Region;
use std::sync::PoisonError;

/// Long transfers go in pieces of this size, which bounds their staging memory.
const STAGING_BYTES: u64 = 8 << 20;

/// Staging buffers that a range is being copied to, each with its length, and the batch that ends it.
#[derive(Debug, Default)]
pub(crate) struct Download {
    pieces: Vec<(Buffer, usize)>,
    pub(crate) batch: u64,
}

impl Device {
    /// A new buffer that holds `bytes`.
    pub(crate) fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        // A captured upload is repeated with the rest, since that may change the buffer.
        let capturing = self.captures.is_active();
        let direct = self.capabilities.direct_transfers && !capturing;
        // Asked of every device alike, or a program would work only where memory is unified.
        if !capturing {
            self.handles.check_queue()?;
        }
        let buffer = self.allocate_in(Heap::Device, bytes.len() as u128, direct)?;
        if direct && buffer.block().is_host_writable() {
            // SAFETY: the block is idle, and nobody else has the buffer yet.
            unsafe { buffer.block().write(0, bytes)? };
        } else {
            self.write(&buffer, 0, bytes)?;
        }
        Ok(buffer)
    }

    /// Overwrites a range of `buffer`, in order with the queued work.
    pub(crate) fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        let piece_bytes = self.staging_bytes();
        for (piece, at) in bytes.chunks(piece_bytes).zip((offset..).step_by(piece_bytes)) {
            let staging = self.allocate_in(Heap::Upload, piece.len() as u128, true)?;
            // SAFETY: the block is idle, and nobody else has the buffer.
            unsafe { staging.block().write(0, piece)? };
            self.copy((&staging, 0), (buffer, at), piece.len())?;
        }
        Ok(())
    }

    /// Waits for a range of `buffer`, and hands it to `sink` in pieces that split no element.
    pub(crate) fn read(
        &self,
        buffer: &Buffer,
        offset: u64,
        len: usize,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<()> {
        self.check_readable(buffer, len)?;
        if buffer.block().is_host_readable() && self.read_mapped(buffer, offset, len, sink)? {
            return Ok(());
        }
        for piece in self.stage_out(buffer, offset, len) {
            let (staging, size) = piece?;
            self.read_mapped(&staging, 0, size, sink)?;
        }
        Ok(())
    }

    /// Submits a copy of a range of `buffer`, and does not wait for it.
    pub(crate) fn begin_download(
        &self,
        buffer: &Buffer,
        offset: u64,
        len: usize,
    ) -> Result<Download> {
        self.check_readable(buffer, len)?;
        let pieces = self.stage_out(buffer, offset, len).collect::<Result<_>>()?;
        Ok(Download { pieces, batch: self.flush()? })
    }

    pub(crate) fn end_download(
        &self,
        download: &Download,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<()> {
        let mut pieces = download.pieces.iter();
        pieces.try_for_each(|(staging, size)| self.read_mapped(staging, 0, *size, sink).map(drop))
    }

    fn check_readable(&self, buffer: &Buffer, len: usize) -> Result<()> {
        if buffer.promises() > 0 || self.captures.is_active() {
            return Err(Error::OnlyRecorded);
        }
        self.tally.downloaded_bytes.add(len as u64);
        Ok(())
    }

    /// Queues the copy of each piece when that is asked for.
    fn stage_out(
        &self,
        buffer: &Buffer,
        offset: u64,
        len: usize,
    ) -> impl Iterator<Item = Result<(Buffer, usize)>> {
        let piece_bytes = self.staging_bytes();
        (0..len).step_by(piece_bytes).map(move |start| {
            let size = piece_bytes.min(len - start);
            let staging = self.allocate_in(Heap::Download, size as u128, false)?;
            self.copy((buffer, offset + start as u64), (&staging, 0), size)?;
            Ok((staging, size))
        })
    }

    /// Returns false, having read nothing, if the buffer is shared with a host.
    fn read_mapped(
        &self,
        buffer: &Buffer,
        offset: u64,
        len: usize,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<bool> {
        while !buffer.is_shared() {
            let batch = buffer.block().written_by();
            self.stream.wait(batch)?;
            let _no_new_writes =
                buffer.host_readers().read().unwrap_or_else(PoisonError::into_inner);
            // Another thread may have queued a write during the wait.
            if buffer.block().written_by() == batch && !buffer.is_shared() {
                // SAFETY: every queued write has finished, and the lock holds back new ones.
                sink(unsafe { buffer.block().read(offset, len)? });
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn copy(&self, from: (&Buffer, u64), to: (&Buffer, u64), size: usize) -> Result<()> {
        let size = size as u64;
        let range = |(buffer, offset): (&Buffer, u64), written| Binding {
            buffer: buffer.clone(),
            offset,
            size,
            written,
            changed: Region::solid(offset..offset + size),
        };
        self.tally.staged_bytes.add(size);
        self.enqueue(&[Command::Copy([range(from, false), range(to, true)])])
    }

    fn staging_bytes(&self) -> usize {
        STAGING_BYTES.min(self.capabilities.max_allocation) as usize
    }
}
