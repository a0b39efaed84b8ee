//! Moving bytes between the host and the device: directly where memory is unified, else staged.

use super::{Binding, Buffer, Command, Device, memory::Heap};
use crate::error::Result;
use std::sync::PoisonError;

/// Long transfers go in pieces of this size, which bounds their staging memory.
const STAGING_BYTES: u64 = 8 << 20;

impl Device {
    /// A new buffer that holds `bytes`.
    pub(crate) fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let direct = self.capabilities.direct_transfers;
        let buffer = self.allocate_in(Heap::Device, bytes.len() as u128, direct)?;
        if buffer.block().is_host_writable() {
            // SAFETY: the block is idle, and nobody else has the buffer yet.
            unsafe { buffer.block().write(0, bytes)? };
        } else {
            self.write(&buffer, 0, bytes)?;
        }
        Ok(buffer)
    }

    /// Overwrites a range of `buffer`, in order with the queued work.
    pub(crate) fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        let step = self.staging_bytes();
        for (piece, at) in bytes.chunks(step).zip((offset..).step_by(step)) {
            let staging = self.allocate_in(Heap::Upload, piece.len() as u128, true)?;
            // SAFETY: the block is idle, and nobody else has the buffer.
            unsafe { staging.block().write(0, piece)? };
            self.copy((&staging, 0), (buffer, at), piece.len())?;
        }
        Ok(())
    }

    /// Waits for a range of `buffer`, and hands it to `sink` in pieces of whole elements.
    pub(crate) fn read(
        &self,
        buffer: &Buffer,
        offset: u64,
        len: usize,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<()> {
        self.tally.downloaded_bytes.add(len as u64);
        if buffer.block().is_host_readable() {
            return self.read_mapped(buffer, offset, len, sink);
        }
        let step = self.staging_bytes();
        for start in (0..len).step_by(step) {
            let size = step.min(len - start);
            let staging = self.allocate_in(Heap::Download, size as u128, false)?;
            self.copy((buffer, offset + start as u64), (&staging, 0), size)?;
            self.read_mapped(&staging, 0, size, sink)?;
        }
        Ok(())
    }

    fn read_mapped(
        &self,
        buffer: &Buffer,
        offset: u64,
        len: usize,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<()> {
        loop {
            let batch = buffer.block().written_by();
            self.stream.wait(batch)?;
            let _no_new_writes =
                buffer.host_readers().read().unwrap_or_else(PoisonError::into_inner);
            // Another thread may have queued a write during the wait.
            if buffer.block().written_by() == batch {
                // SAFETY: every queued write has finished, and the lock holds back new ones.
                sink(unsafe { buffer.block().read(offset, len)? });
                return Ok(());
            }
        }
    }

    fn copy(&self, from: (&Buffer, u64), to: (&Buffer, u64), size: usize) -> Result<()> {
        let size = size as u64;
        let range = |(buffer, offset): (&Buffer, u64), written| Binding {
            buffer: buffer.clone(),
            offset,
            size,
            written,
        };
        self.tally.staged_bytes.add(size);
        self.enqueue([Command::Copy([range(from, false), range(to, true)])])
    }

    fn staging_bytes(&self) -> usize {
        STAGING_BYTES.min(self.capabilities.max_allocation) as usize
    }
}
