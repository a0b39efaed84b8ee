//! The driver's pipeline cache. A driver trusts the bytes that it is given and may crash on bad
//! ones, so saved data gets a checksum and a stamp of the device, which are checked before the
//! driver sees it.

use crate::device::{Handles, Owned, failed};
use crate::envelope::Format;
use crate::error::Result;
use ash::vk;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

const FORMAT: Format = Format { name: "the pipeline cache", tag: *b"VKACACHE", version: 1 };

/// A driver may never drop what it has cached, so after this many pipelines the cache starts afresh.
const MAX_PIPELINES: u32 = 2048;

/// A `VkPipelineCache` that is bounded in size, and that can be saved and loaded.
pub(in crate::device) struct Cache {
    /// How many pipelines have been built with the current cache.
    pipelines: AtomicU32,
    /// Locked exclusively only to merge into the cache, or to replace it.
    current: RwLock<Owned<vk::PipelineCache>>,
    handles: Arc<Handles>,
}

impl Cache {
    pub(in crate::device) fn new(handles: &Arc<Handles>) -> Result<Self> {
        let current = RwLock::new(empty(handles)?);
        Ok(Self { pipelines: AtomicU32::new(0), current, handles: handles.clone() })
    }

    /// The cache to build pipelines with. The guard keeps it from being replaced or merged into.
    pub(in crate::device) fn current(&self) -> RwLockReadGuard<'_, Owned<vk::PipelineCache>> {
        self.current.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts a pipeline that is about to be built, and replaces a full cache with an empty one.
    pub(in crate::device) fn admit(&self) -> Result<()> {
        if self.pipelines.fetch_add(1, Ordering::Relaxed) >= MAX_PIPELINES {
            *self.current.write().unwrap_or_else(PoisonError::into_inner) = empty(&self.handles)?;
            self.pipelines.store(1, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The driver's data behind our stamp, in a checksummed envelope.
    pub(in crate::device) fn export(&self) -> Result<Vec<u8>> {
        // SAFETY: the cache is alive, and nothing is merging into it.
        let data = unsafe { self.handles.device.get_pipeline_cache_data(self.current().raw) };
        Ok(FORMAT.seal(&[&self.stamp(), &data.map_err(failed("vkGetPipelineCacheData"))?]))
    }

    /// Merges in what [`Self::export`] gave, unless it is damaged or from another device or driver.
    pub(in crate::device) fn import(&self, bytes: &[u8]) -> Result<()> {
        let data = FORMAT.open(bytes)?.strip_prefix(&self.stamp()[..]);
        let data = data.ok_or_else(|| FORMAT.invalid("it is from another device or driver"))?;
        let no_data = vk::PipelineCacheCreateInfo::default();
        // Old Android drivers follow the pointer of an empty slice.
        let info = if data.is_empty() { no_data } else { no_data.initial_data(data) };
        // SAFETY: the checksum and the stamp show that `export` made the data on such a device. Only
        // the merge below uses this cache.
        let imported = unsafe { self.handles.create_pipeline_cache(&info)? };
        let current = self.current.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the two caches differ, and the lock keeps other threads from the first.
        unsafe { self.handles.device.merge_pipeline_caches(current.raw, &[imported.raw]) }
            .map_err(failed("vkMergePipelineCaches"))
    }

    /// Bytes that identify the device and its driver. The cache UUID alone is not enough: drivers have
    /// been known to keep it across versions, and across pointer widths.
    fn stamp(&self) -> Vec<u8> {
        let device = &self.handles.physical.properties;
        let numbers = [device.vendor_id, device.device_id, device.driver_version, usize::BITS];
        numbers.into_iter().flat_map(u32::to_le_bytes).chain(device.pipeline_cache_uuid).collect()
    }
}

fn empty(handles: &Arc<Handles>) -> Result<Owned<vk::PipelineCache>> {
    // SAFETY: there is no initial data. A compilation holds the lock of the cache that it uses, so none
    // is running when that is dropped, and pipelines do not depend on their cache.
    unsafe { handles.create_pipeline_cache(&Default::default()) }
}
