//! Reuse of memory within one capture. Captured commands hold their buffers, so these never return to
//! the pool; but one that nothing else holds can serve a later command.

use crate::device::Buffer;
use rustc_hash::FxHashMap;

/// All buffers are searched again once one in this many is new. So searching takes constant time for
/// each allocation, and at most that share of the buffers is made needlessly.
const SEARCH_SHARE: usize = 8;

/// The buffers that a capture has allocated.
#[derive(Default)]
pub(super) struct OwnBuffers {
    /// By id.
    all: FxHashMap<usize, Own>,
    /// The ids of those that were found free, by their size.
    free: FxHashMap<u64, Vec<usize>>,
    requests_since_search: usize,
}

struct Own {
    buffer: Buffer,
    /// The clones of it that the capture has, this one included.
    clones: usize,
}

impl OwnBuffers {
    pub(super) fn add(&mut self, buffer: Buffer) {
        self.all.insert(buffer.id(), Own { buffer, clones: 1 });
    }

    /// The capture has taken another clone of `buffer`.
    pub(super) fn count_clone(&mut self, buffer: &Buffer) {
        if let Some(own) = self.all.get_mut(&buffer.id()) {
            own.clones += 1;
        }
    }

    /// One of `size` bytes that only the capture holds.
    pub(super) fn take(&mut self, size: u64) -> Option<Buffer> {
        self.requests_since_search += 1;
        let has_one = self.free.get(&size).is_some_and(|ids| !ids.is_empty());
        if !has_one && self.requests_since_search * SEARCH_SHARE >= self.all.len() {
            self.search();
        }
        Some(self.all[&self.free.get_mut(&size)?.pop()?].buffer.clone())
    }

    pub(super) fn into_buffers(self) -> Vec<Buffer> {
        self.all.into_values().map(|own| own.buffer).collect()
    }

    fn search(&mut self) {
        self.free.clear();
        self.requests_since_search = 0;
        for (&id, Own { buffer, clones }) in &self.all {
            if buffer.clones() == *clones && buffer.is_private_to_device() {
                self.free.entry(buffer.end()).or_default().push(id);
            }
        }
    }
}
