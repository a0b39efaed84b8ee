//! The driver's pipeline cache. A driver trusts the bytes that it is given, so they are sealed.

use crate::device::failed;
use crate::device::setup::{capabilities::Identity, handles::Handles};
use crate::envelope::Format;
use crate::error::Result;
use ash::vk;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

const FORMAT: Format = Format { name: "the pipeline cache", tag: *b"VKACACHE", version: 1 };

/// A driver may never drop what it has cached, so after this many pipelines the cache starts afresh.
const MAX_PIPELINES: u32 = 2048;

pub(in crate::device) struct Cache {
    pipelines: AtomicU32,
    /// Locked exclusively only to merge into it, or to replace it.
    raw: RwLock<vk::PipelineCache>,
    handles: Arc<Handles>,
}

impl Cache {
    pub(in crate::device) fn new(handles: Arc<Handles>) -> Result<Self> {
        // SAFETY: there is no data.
        unsafe { Self::with_data(handles, &[]) }
    }

    /// # Safety
    /// `data` is empty, or is what this driver exported for this device.
    unsafe fn with_data(handles: Arc<Handles>, data: &[u8]) -> Result<Self> {
        let none = vk::PipelineCacheCreateInfo::default();
        // Old Android drivers follow the pointer of an empty slice.
        let info = if data.is_empty() { none } else { none.initial_data(data) };
        // SAFETY: the caller's promise.
        let raw = unsafe { handles.device.create_pipeline_cache(&info, None) };
        Ok(Self {
            pipelines: AtomicU32::new(0),
            raw: RwLock::new(raw.map_err(failed("vkCreatePipelineCache"))?),
            handles,
        })
    }

    pub(in crate::device) fn raw(&self) -> RwLockReadGuard<'_, vk::PipelineCache> {
        self.raw.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts a pipeline that is about to be built.
    pub(in crate::device) fn admit(&self) -> Result<()> {
        if self.pipelines.fetch_add(1, Ordering::Relaxed) >= MAX_PIPELINES {
            let mut fresh = Self::new(self.handles.clone())?;
            let raw = &mut *self.raw.write().unwrap_or_else(PoisonError::into_inner);
            std::mem::swap(raw, fresh.raw.get_mut().unwrap_or_else(PoisonError::into_inner));
            self.pipelines.store(1, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(in crate::device) fn export(&self, identity: Identity) -> Result<Vec<u8>> {
        // SAFETY: the cache is alive, and nothing is merging into it.
        let data = unsafe { self.handles.device.get_pipeline_cache_data(*self.raw()) };
        Ok(FORMAT.seal(&[&stamp(identity), &data.map_err(failed("vkGetPipelineCacheData"))?]))
    }

    pub(in crate::device) fn import(&self, identity: Identity, bytes: &[u8]) -> Result<()> {
        let data = FORMAT.open(bytes)?.strip_prefix(&stamp(identity)[..]);
        let data = data.ok_or_else(|| FORMAT.invalid("it is from another device or driver"))?;
        // SAFETY: the checksum and the stamp show that `export` made it on such a device.
        let imported = unsafe { Self::with_data(self.handles.clone(), data)? };
        let raw = self.raw.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the two caches differ, and the lock keeps other threads from the first.
        unsafe { self.handles.device.merge_pipeline_caches(*raw, &[*imported.raw()]) }
            .map_err(failed("vkMergePipelineCaches"))
    }
}

/// Drivers have been known to keep their UUID across versions, and across pointer widths.
fn stamp(Identity { vendor, device, driver_version, cache_uuid }: Identity) -> Vec<u8> {
    let numbers = [vendor, device, driver_version, usize::BITS];
    numbers.into_iter().flat_map(u32::to_le_bytes).chain(cache_uuid).collect()
}

impl Drop for Cache {
    fn drop(&mut self) {
        // SAFETY: no compilation is running, and pipelines do not depend on their cache.
        unsafe { self.handles.device.destroy_pipeline_cache(*self.raw(), None) };
    }
}
