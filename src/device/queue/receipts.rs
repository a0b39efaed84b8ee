//! Proof that a batch ran to its end. On a lost device, a fence may be signalled although it did not.

use crate::device::Buffer;
use crate::device::memory::{block::Heap, pool::Pool};
use crate::error::Result;
use ash::vk;
use std::sync::Arc;

/// The most batches that can be in flight.
pub(super) const SLOTS: u64 = 256;

/// Words that the CPU can read. The last thing that a batch does is to write its number in one.
pub(super) struct Receipts(Buffer);

/// A word, and what to write there.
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

    /// # Safety
    /// The batch's fence is signalled, and no later batch has been given its slot.
    pub(in crate::device) unsafe fn has(&self, batch: u64) -> bool {
        let Receipt { offset, value, .. } = self.of(batch);
        // SAFETY: the caller's promise.
        unsafe { self.0.block().read(offset, 4) }.is_ok_and(|word| word == value.to_ne_bytes())
    }
}
