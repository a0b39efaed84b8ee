//! The handle to device memory that the rest of the library uses, with what is known of its
//! contents.

use super::block::{Block, Heap};
use super::{image::Image, pool::Pool, writes::Writes};
use crate::device::lock;
use crate::dtype::DType;
use crate::layout::{Layout, Region};
use ash::vk::Handle;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, RwLock, Weak};

/// A shared handle to a block. When the last clone is dropped, the block goes back to the pool.
#[derive(Clone)]
pub(crate) struct Buffer(Arc<Lease>);

/// One use of a block, from when it leaves the pool until it returns.
struct Lease {
    block: Arc<Block>,
    pool: Weak<Pool>,
    /// How many writes have been queued.
    version: AtomicU64,
    writes: Mutex<Writes>,
    host_readers: RwLock<()>,
    /// How many captures and recordings are to write the buffer, and have not run. While there are
    /// any, it cannot be read or used by other calls.
    pending_writes: AtomicU32,
    /// Whether the host's own work may write the buffer. We cannot tell when that runs, so the CPU
    /// never reads the mapping, and gets a copy made on the queue instead.
    shared: AtomicBool,
    /// If the buffer is [deferred](Buffer::deferred): the one that gives it its memory, once it is settled.
    memory: Option<OnceLock<Buffer>>,
    /// If nothing can write the buffer any more: what has been made of its contents.
    packed: OnceLock<Mutex<Vec<(Packing, Buffer)>>>,
}

/// Tells the forms of a frozen buffer apart: the name of the form, and the view that it was made of.
pub(crate) type Packing = (&'static str, Layout, DType);

impl Buffer {
    /// Starts a lease of `block`, which goes back to `pool` afterwards. With a dangling `pool`, it
    /// is just dropped.
    pub(in crate::device) fn new(block: Arc<Block>, pool: Weak<Pool>) -> Self {
        Self::leasing(block, pool, None)
    }

    /// A buffer that has no memory until it is [settled](Self::settle). `stand_in` gives only its size.
    pub(in crate::device) fn deferred(stand_in: Block) -> Self {
        Self::leasing(Arc::new(stand_in), Weak::new(), Some(OnceLock::new()))
    }

    /// Another buffer on the same memory, which keeps this one alive, and has none of its pending writes.
    pub(in crate::device) fn alias(&self) -> Self {
        Self::leasing(self.0.block.clone(), Weak::new(), Some(self.clone().into()))
    }

    fn leasing(block: Arc<Block>, pool: Weak<Pool>, memory: Option<OnceLock<Self>>) -> Self {
        let (version, writes, host_readers, pending_writes, shared) = Default::default();
        Self(Arc::new(Lease {
            block,
            pool,
            version,
            writes,
            host_readers,
            pending_writes,
            shared,
            memory,
            packed: OnceLock::new(),
        }))
    }

    /// Gives a deferred buffer the block of `memory`, unless it has one by now.
    pub(in crate::device) fn settle(&self, memory: Self) {
        if let Some(own) = &self.0.memory {
            own.get_or_init(|| memory);
        }
    }

    /// Whether the buffer was made without memory, whether or not it has any now.
    pub(in crate::device) fn was_deferred(&self) -> bool {
        self.0.memory.is_some()
    }

    /// Whether the buffer is deferred, and has no memory yet.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.0.memory.as_ref().is_some_and(|memory| memory.get().is_none())
    }

    /// Whether kernels report faults in the buffer.
    pub(crate) fn is_fault_word(&self) -> bool {
        self.0.block.heap == Heap::Faults
    }

    pub(in crate::device) fn block(&self) -> &Arc<Block> {
        self.0.memory.as_ref().and_then(OnceLock::get).map_or(&self.0.block, Self::block)
    }

    /// The lock that keeps the device from overwriting what the CPU is reading. It is held shared
    /// during a read of the mapping, and exclusively while a write to the buffer is being queued.
    pub(in crate::device) fn host_readers(&self) -> &RwLock<()> {
        &self.0.host_readers
    }

    /// An identity that clones share, and that no other live buffer has.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The `VkBuffer` or the `VkImage`. Unlike the id, it is equal for two wraps of one object of
    /// the host's, so it tells whether two buffers may share memory.
    pub(crate) fn handle(&self) -> u64 {
        match self.image() {
            Some(image) => image.raw.as_raw(),
            None if self.block().raw.is_null() => self.id() as u64,
            None => self.block().raw.as_raw(),
        }
    }

    pub(crate) fn image(&self) -> Option<&Image> {
        self.0.block.image()
    }

    /// Whether the buffer has no memory and exists only for planning, so that no command with it
    /// may run.
    pub(crate) fn is_imagined(&self) -> bool {
        self.0.block.raw.is_null() && self.image().is_none() && !self.was_deferred()
    }

    /// The offset in bytes that no binding may reach past.
    pub(crate) fn end(&self) -> u64 {
        self.0.block.size
    }

    /// Whether the buffer is the host's. It may then lack transfer usage and a mapping, so only
    /// kernels may access it.
    pub(crate) fn is_wrapped(&self) -> bool {
        self.0.block.is_wrapped() && !self.was_deferred()
    }

    /// A number that grows with every write that is queued.
    pub(crate) fn version(&self) -> u64 {
        self.0.version.load(Ordering::Acquire)
    }

    /// Whether `region` may have been written since the buffer had `version`.
    pub(crate) fn has_changed(&self, region: impl FnOnce() -> Region, version: u64) -> bool {
        self.version() != version && lock(&self.0.writes).reach(region(), version)
    }

    /// Notes that a write to `region` has been queued, and advances the version.
    pub(crate) fn count_write(&self, region: Region) {
        let mut writes = lock(&self.0.writes);
        writes.note(region, self.0.version.fetch_add(1, Ordering::Release) + 1);
    }

    /// Notes that the library will never write the buffer again.
    pub(crate) fn freeze(&self) {
        self.0.packed.get_or_init(Mutex::default);
    }

    /// Whether the contents can no longer change. The host's own work may write a buffer whose handle it has.
    pub(crate) fn is_frozen(&self) -> bool {
        self.0.packed.get().is_some() && !self.is_shared()
    }

    /// The form of this frozen buffer that has been kept for `packing`.
    pub(crate) fn packed(&self, packing: &Packing) -> Option<Self> {
        lock(self.0.packed.get()?)
            .iter()
            .find(|(own, _)| own == packing)
            .map(|(_, form)| form.clone())
    }

    /// Keeps a `form` of this frozen buffer for as long as that lives.
    pub(crate) fn keep_packed(&self, packing: Packing, form: Self) {
        if let Some(forms) = self.0.packed.get() {
            lock(forms).push((packing, form));
        }
    }

    /// How many clones of the buffer there are, this one included.
    pub(crate) fn clones(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    /// Whether the buffer is array memory that only our own commands write.
    pub(in crate::device) fn is_private_to_device(&self) -> bool {
        self.0.block.heap == Heap::Device && !self.is_shared() && !self.was_deferred()
    }

    /// Notes that a capture or a recording which has not run yet is to write the buffer.
    pub(in crate::device) fn add_pending_write(&self) {
        self.0.pending_writes.fetch_add(1, Ordering::AcqRel);
    }

    /// Undoes one [`Self::add_pending_write`], because that work has been queued or given up.
    pub(in crate::device) fn end_pending_write(&self) {
        self.0.pending_writes.fetch_sub(1, Ordering::AcqRel);
    }

    pub(crate) fn pending_writes(&self) -> u32 {
        self.0.pending_writes.load(Ordering::Acquire)
    }

    /// Marks the buffer as one that the host's own work may write. This waits for current readers
    /// of the mapping, and later reads go through the queue.
    pub(crate) fn share(&self) {
        let _no_host_reads = self.0.host_readers.write();
        self.0.shared.store(true, Ordering::Release);
    }

    pub(in crate::device) fn is_shared(&self) -> bool {
        self.0.shared.load(Ordering::Acquire)
    }
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer({} bytes)", self.0.block.size)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.give_back(self.block.clone());
        }
    }
}
