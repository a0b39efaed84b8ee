//! Shared ownership of device memory, with what is known of its contents.

use super::block::{Block, Heap};
use super::{image::Image, pool::Pool, writes::Writes};
use crate::device::lock;
use crate::layout::Region;
use ash::vk::Handle;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock, Weak};

#[derive(Clone)]
pub(crate) struct Buffer(Arc<Lease>);

struct Lease {
    block: Arc<Block>,
    pool: Weak<Pool>,
    version: AtomicU64,
    writes: Mutex<Writes>,
    host_readers: RwLock<()>,
    /// The captures and recordings that write it and have not run.
    promises: AtomicU32,
    /// Work that we cannot see may write it, so only a copy on the queue can read it safely.
    shared: AtomicBool,
}

impl Buffer {
    /// The block goes back to `pool`, if there is one.
    pub(in crate::device) fn new(block: Arc<Block>, pool: Weak<Pool>) -> Self {
        let (version, writes, host_readers, promises, shared) = Default::default();
        Self(Arc::new(Lease { block, pool, version, writes, host_readers, promises, shared }))
    }

    pub(in crate::device) fn block(&self) -> &Arc<Block> {
        &self.0.block
    }

    /// Held shared while the CPU reads the memory, and exclusively while a write to it is queued.
    pub(in crate::device) fn host_readers(&self) -> &RwLock<()> {
        &self.0.host_readers
    }

    /// The same for clones, and different for any two live buffers.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The `VkBuffer` or `VkImage`. Unlike the id, it is the same for two wraps of one.
    pub(crate) fn handle(&self) -> u64 {
        match self.image() {
            Some(image) => image.raw.as_raw(),
            None if self.is_imagined() => self.id() as u64,
            None => self.0.block.raw.as_raw(),
        }
    }

    pub(crate) fn image(&self) -> Option<&Image> {
        self.0.block.image()
    }

    /// Whether it has no memory, so that no command with it may run.
    pub(crate) fn is_imagined(&self) -> bool {
        self.0.block.raw.is_null() && self.image().is_none()
    }

    /// No binding may reach past this byte.
    pub(crate) fn end(&self) -> u64 {
        self.0.block.size
    }

    /// Whether it is the host's, so that only kernels can be trusted to reach it.
    pub(crate) fn is_wrapped(&self) -> bool {
        self.0.block.is_wrapped()
    }

    /// Changes with every write that is queued.
    pub(crate) fn version(&self) -> u64 {
        self.0.version.load(Ordering::Acquire)
    }

    /// Whether `region` may have been written since the buffer had `version`.
    pub(crate) fn has_changed(&self, region: impl FnOnce() -> Region, version: u64) -> bool {
        self.version() != version && lock(&self.0.writes).reach(region(), version)
    }

    pub(in crate::device) fn count_write(&self, region: Region) {
        let mut writes = lock(&self.0.writes);
        writes.note(region, self.0.version.fetch_add(1, Ordering::Release) + 1);
    }

    /// How many there are of it, this one included.
    pub(in crate::device) fn clones(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    /// Whether only our own commands write it.
    pub(in crate::device) fn is_private_to_device(&self) -> bool {
        self.0.block.heap == Heap::Device && !self.is_shared()
    }

    pub(in crate::device) fn promise(&self) {
        self.0.promises.fetch_add(1, Ordering::AcqRel);
    }

    pub(in crate::device) fn settle_promise(&self) {
        self.0.promises.fetch_sub(1, Ordering::AcqRel);
    }

    pub(in crate::device) fn promises(&self) -> u32 {
        self.0.promises.load(Ordering::Acquire)
    }

    /// Waits for readers of the mapping, and sends later ones through the queue.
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
