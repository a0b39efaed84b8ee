//! Receipts: proof that a batch ran to its end. On a lost device a fence may be signalled although
//! its work did not finish, and the user would then read garbage with no error.

use crate::device::{Buffer, Heap, Pool};
use crate::error::Result;
use ash::vk;
use std::sync::Arc;

/// The number of receipt words, which is the most batches that can be in flight.
pub(super) const SLOTS: u64 = 256;

/// A ring of words that the CPU can read. The last command of a batch writes the batch's number to
/// one of them.
#[derive(Clone)]
pub(super) struct Receipts(Buffer);

/// The word that one batch writes, and the value that it writes there.
#[derive(Clone, Copy)]
pub(in crate::device) struct Receipt {
    pub(in crate::device) buffer: vk::Buffer,
    pub(in crate::device) offset: u64,
    pub(in crate::device) value: u32,
}

impl Receipts {
    pub(in crate::device) fn new(pool: &Arc<Pool>) -> Result<Self> {
        let buffer = pool.take(Heap::Receipts, 4 * SLOTS, true)?;
        // SAFETY: the block is idle, and nobody else has the buffer.
        unsafe { buffer.block().write(0, &[0; 4 * SLOTS as usize])? };
        Ok(Self(buffer))
    }

    pub(in crate::device) fn of(&self, batch: u64) -> Receipt {
        Receipt { buffer: self.0.block().raw, offset: batch % SLOTS * 4, value: batch as u32 }
    }

    /// Whether the batch with this number has written its receipt.
    ///
    /// # Safety
    /// The batch's fence is signalled, and no later batch has been given its slot.
    pub(in crate::device) unsafe fn has(&self, batch: u64) -> bool {
        let Receipt { offset, value, .. } = self.of(batch);
        // SAFETY: the caller's promise.
        unsafe { self.0.block().read(offset, 4) }.is_ok_and(|word| word == value.to_ne_bytes())
    }
}
