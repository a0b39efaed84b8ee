//! Reuse of buffers.
//!
//! A block returns to the pool as soon as its last [`Buffer`] is dropped, even if queued work still
//! uses it. That is safe for device work: the next user's commands come later in the queue, and get
//! a barrier like any others that touch the same `VkBuffer`. Only the CPU needs a block that is
//! idle.

use super::block::{Block, Heap, Memory, Types};
use crate::device::{Buffer, Handles, lock};
use crate::error::{Error, Result};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

/// Every block's size is a multiple of this, so a kernel may load a whole quad (four elements) at
/// the end of an array.
const GRANULE: u64 = 256;
/// Sizes are rounded up to this many steps between powers of two, so that blocks can be reused for
/// similar sizes. That wastes an eighth at most.
const SIZES_PER_DOUBLING: u64 = 8;
const MAX_SPARE_BLOCKS: usize = 256;
/// Spare blocks hold at most the device's memory divided by this.
const SPARE_SHARE: u64 = 4;
/// Replaces [`SPARE_SHARE`] on systems that kill a process for holding too much memory.
const FRUGAL_SPARE_SHARE: u64 = 32;
/// Spare blocks hold no more bytes than were ever in use at once, or than this if it is more. With
/// this floor, a frame of small calls that each need another size allocates nothing once it is
/// warm.
const ALWAYS_SPARED_BYTES: u64 = 64 << 20;
/// The spare blocks that [`Pool::take_for_batch`] adds to a new one. Six are enough for three
/// frames in flight, of two batches each.
const BLOCKS_AHEAD: usize = 5;
/// The largest block that gets [`BLOCKS_AHEAD`] spares.
const MAX_BYTES_AHEAD: u64 = 64 << 10;

pub(in crate::device) struct Pool {
    pub(in crate::device) memory: Arc<Memory>,
    pub(in crate::device) handles: Arc<Handles>,
    max_spare_bytes: u64,
    spare: Mutex<Spare>,
}

/// The blocks that await reuse, and the figures that bound them.
#[derive(Default)]
struct Spare {
    /// The spare blocks, with the one that was returned longest ago first.
    blocks: VecDeque<Arc<Block>>,
    /// The total size of `blocks`.
    bytes: u64,
    /// The total size of the blocks that are in use now.
    live_bytes: u64,
    /// The most that `live_bytes` has been since [`Pool::release_all`] was last called.
    peak_bytes: u64,
}

impl Pool {
    /// An empty pool. With a `limit`, allocating fails once spare and live blocks would exceed it.
    pub(crate) fn new(handles: &Arc<Handles>, limit: Option<u64>) -> Result<Self> {
        let (memory, device) = (Memory::new(handles.clone(), limit)?, handles.capabilities());
        let share =
            if device.quirks.never_refuses_memory { FRUGAL_SPARE_SHARE } else { SPARE_SHARE };
        let max_spare_bytes = device.memory / share;
        Ok(Self { memory, handles: handles.clone(), max_spare_bytes, spare: Mutex::default() })
    }

    /// A buffer of at least `bytes`, reused if possible. With `idle`, no queued work uses its
    /// memory, so the CPU may write it at once.
    pub(crate) fn take(self: &Arc<Self>, heap: Heap, bytes: u64, idle: bool) -> Result<Buffer> {
        let size = self.block_size(bytes);
        let block = self.reuse(heap, size, idle).map_or_else(|| self.create(heap, size), Ok)?;
        let mut spare = lock(&self.spare);
        spare.live_bytes += block.size;
        spare.peak_bytes = spare.peak_bytes.max(spare.live_bytes);
        self.note_memory(&spare);
        Ok(Buffer::new(block, Arc::downgrade(self)))
    }

    /// A buffer of new memory that is freed after its use. It takes no spare block from a call, and leaves none behind.
    pub(crate) fn take_apart(&self, heap: Heap, bytes: u64) -> Result<Buffer> {
        self.handles.tally.device_allocations.add(1);
        let block = self.memory.create(heap, self.block_size(bytes), Types::Any)?;
        Ok(Buffer::new(Arc::new(block), Weak::new()))
    }

    /// The total size of the blocks that are in use now.
    pub(crate) fn live_bytes(&self) -> u64 {
        lock(&self.spare).live_bytes
    }

    fn note_memory(&self, spare: &Spare) {
        if let Some(journal) = self.handles.profiling.journal() {
            journal.note_memory(spare.live_bytes);
        }
    }

    /// A new block. If the best type of memory has no room, the spare blocks are freed, and any type will do.
    fn create(&self, heap: Heap, size: u64) -> Result<Arc<Block>> {
        self.handles.tally.device_allocations.add(1);
        let mut types = Types::Best;
        let create = || self.memory.create(heap, size, std::mem::replace(&mut types, Types::Any));
        self.making_room(create).map(Arc::new)
    }

    /// An idle buffer, of a kind that each batch in flight needs one of.
    ///
    /// A small new block comes with spares. How many batches are in flight depends on timing, so
    /// without them a frame that is warm would allocate whenever the device fell behind.
    pub(crate) fn take_for_batch(self: &Arc<Self>, heap: Heap, bytes: u64) -> Result<Buffer> {
        let size = self.block_size(bytes);
        let is_new = !lock(&self.spare).blocks.iter().any(|block| serves(block, heap, size, true));
        let count = if is_new && size <= MAX_BYTES_AHEAD { BLOCKS_AHEAD } else { 0 };
        let taken = self.take(heap, bytes, true)?;
        drop((0..count).map(|_| self.take(heap, bytes, true)).collect::<Result<Vec<_>>>()?);
        Ok(taken)
    }

    /// The size of the blocks that serve a request for `bytes`.
    pub(crate) fn block_size(&self, bytes: u64) -> u64 {
        let spacing = (bytes.next_power_of_two() / 2 / SIZES_PER_DOUBLING).max(GRANULE);
        bytes.max(1).next_multiple_of(spacing).min(self.handles.capabilities().max_allocation)
    }

    /// Calls `attempt`. If that runs out of memory, frees the spare blocks and calls it once more.
    pub(crate) fn making_room<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(Error::OutOfMemory { .. }) => {
                self.release_all();
                attempt()
            }
            outcome => outcome,
        }
    }

    /// Lets go of every spare block. One that queued work still uses is freed when that work has
    /// finished.
    pub(crate) fn release_all(&self) {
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

    /// Keeps `block` for reuse, and frees the oldest spare blocks if there are now too many.
    pub(super) fn give_back(&self, block: Arc<Block>) {
        let mut spare = lock(&self.spare);
        spare.bytes += block.size;
        spare.live_bytes -= block.size;
        self.note_memory(&spare);
        spare.blocks.push_back(block);
        let most = spare.peak_bytes.max(ALWAYS_SPARED_BYTES).min(self.max_spare_bytes);
        while spare.bytes > most || spare.blocks.len() > MAX_SPARE_BLOCKS {
            spare.bytes -= spare.blocks.pop_front().map_or(0, |oldest| oldest.size);
        }
    }
}

/// Whether the spare `block` can answer a request.
fn serves(block: &Arc<Block>, heap: Heap, size: u64, idle: bool) -> bool {
    block.heap == heap && block.size == size && (!idle || Arc::strong_count(block) == 1)
}
