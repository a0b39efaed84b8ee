//! Reuse of buffers.
//!
//! A block returns to the pool as soon as its last [`Buffer`] drops, even if queued work still
//! uses it: later work is ordered after that by the same barriers as any other.

use super::block::{Block, Heap, Memory, Types};
use crate::device::{Buffer, Capabilities, Tally, lock};
use crate::error::{Error, Result};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// Every size is a multiple of this, so a kernel may read full quads at the end of an array.
const GRANULE: u64 = 256;
/// A size is rounded up to one of this many per doubling, which wastes an eighth at most.
const SIZES_PER_DOUBLING: u64 = 8;
const MAX_SPARE_BLOCKS: usize = 256;
/// Spare blocks hold at most this fraction of the device's memory.
const SPARE_SHARE: u64 = 4;
/// The same where the system kills a process that holds too much.
const FRUGAL_SPARE_SHARE: u64 = 32;
/// They hold no more than was ever live at once, or this if it is more. A frame of small calls, each
/// of another size, then allocates nothing.
const ALWAYS_SPARED_BYTES: u64 = 64 << 20;
/// Enough for three frames in flight, of two batches each.
const BLOCKS_AHEAD: usize = 5;
const MAX_BYTES_AHEAD: u64 = 64 << 10;

pub(in crate::device) struct Pool {
    pub(in crate::device) memory: Arc<Memory>,
    tally: Arc<Tally>,
    max_allocation: u64,
    max_spare_bytes: u64,
    spare: Mutex<Spare>,
}

#[derive(Default)]
struct Spare {
    /// Oldest first.
    blocks: VecDeque<Arc<Block>>,
    bytes: u64,
    /// Of the blocks that are in use now.
    live_bytes: u64,
    /// The most that has been, since all spare blocks were last released.
    peak_bytes: u64,
}

impl Pool {
    pub(in crate::device) fn new(
        memory: Arc<Memory>,
        device: &Capabilities,
        tally: Arc<Tally>,
    ) -> Self {
        let share =
            if device.quirks.never_refuses_memory { FRUGAL_SPARE_SHARE } else { SPARE_SHARE };
        let (max_allocation, max_spare_bytes) = (device.max_allocation, device.memory / share);
        Self { memory, tally, max_allocation, max_spare_bytes, spare: Mutex::default() }
    }

    /// At least `bytes`. With `idle`, memory that no queued work uses.
    pub(in crate::device) fn take(
        self: &Arc<Self>,
        heap: Heap,
        bytes: u64,
        idle: bool,
    ) -> Result<Buffer> {
        let size = self.block_size(bytes);
        let block = match self.reuse(heap, size, idle) {
            Some(block) => block,
            None => {
                self.tally.device_allocations.add(1);
                // Spare blocks give way before a new one settles for worse memory.
                let mut types = Types::Best;
                let create =
                    || self.memory.create(heap, size, std::mem::replace(&mut types, Types::Any));
                Arc::new(self.making_room(create)?)
            }
        };
        let mut spare = lock(&self.spare);
        spare.live_bytes += block.size;
        spare.peak_bytes = spare.peak_bytes.max(spare.live_bytes);
        Ok(Buffer::new(block, Arc::downgrade(self)))
    }

    /// Idle memory of a size that each batch in flight needs. A small block comes with spares, since how many batches are in
    /// flight depends on timing, and a frame that is warm should not allocate when the device falls behind.
    pub(in crate::device) fn take_for_batch(
        self: &Arc<Self>,
        heap: Heap,
        bytes: u64,
    ) -> Result<Buffer> {
        let size = self.block_size(bytes);
        let is_new = !lock(&self.spare).blocks.iter().any(|block| serves(block, heap, size, true));
        let count = if is_new && size <= MAX_BYTES_AHEAD { BLOCKS_AHEAD } else { 0 };
        let taken = self.take(heap, bytes, true)?;
        drop((0..count).map(|_| self.take(heap, bytes, true)).collect::<Result<Vec<_>>>()?);
        Ok(taken)
    }

    /// That of the blocks that serve a request for `bytes`.
    pub(in crate::device) fn block_size(&self, bytes: u64) -> u64 {
        let spacing = (bytes.next_power_of_two() / 2 / SIZES_PER_DOUBLING).max(GRANULE);
        bytes.max(1).next_multiple_of(spacing).min(self.max_allocation)
    }

    /// If `attempt` runs out of memory, frees the spare blocks and makes it once more.
    pub(in crate::device) fn making_room<T>(
        &self,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        match attempt() {
            Err(Error::OutOfMemory { .. }) => {
                self.release_all();
                attempt()
            }
            outcome => outcome,
        }
    }

    pub(in crate::device) fn release_all(&self) {
        let mut spare = lock(&self.spare);
        let live_bytes = spare.live_bytes;
        *spare = Spare { live_bytes, peak_bytes: live_bytes, ..Spare::default() };
    }

    fn reuse(&self, heap: Heap, size: u64, idle: bool) -> Option<Arc<Block>> {
        let mut spare = lock(&self.spare);
        let index = spare.blocks.iter().rposition(|block| serves(block, heap, size, idle))?;
        spare.bytes -= size;
        spare.blocks.remove(index)
    }

    pub(super) fn give_back(&self, block: Arc<Block>) {
        let mut spare = lock(&self.spare);
        spare.bytes += block.size;
        spare.live_bytes -= block.size;
        spare.blocks.push_back(block);
        let most = spare.peak_bytes.max(ALWAYS_SPARED_BYTES).min(self.max_spare_bytes);
        while spare.bytes > most || spare.blocks.len() > MAX_SPARE_BLOCKS {
            spare.bytes -= spare.blocks.pop_front().map_or(0, |oldest| oldest.size);
        }
    }
}

fn serves(block: &Arc<Block>, heap: Heap, size: u64, idle: bool) -> bool {
    block.heap == heap && block.size == size && (!idle || Arc::strong_count(block) == 1)
}
