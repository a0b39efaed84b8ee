//! Reuse of memory within one capture. Captured commands hold their buffers, so those never return
//! to the pool. But a buffer that only the capture still holds is a finished temporary, and can
//! serve a later command of the same capture.

use crate::device::Buffer;
use rustc_hash::FxHashMap;

/// The buffers are searched for free ones at most once in `buffers / SEARCH_SHARE` requests. So a
/// search costs constant time per allocation on average, and at most one buffer in this many is
/// allocated needlessly.
const SEARCH_SHARE: usize = 8;

/// The buffers that a capture has allocated.
#[derive(Default)]
pub(super) struct OwnBuffers {
    /// Every buffer, by [`Buffer::id`].
    all: FxHashMap<usize, Own>,
    /// The ids of the buffers that the last search found free, by size in bytes.
    free: FxHashMap<u64, Vec<usize>>,
    requests_since_search: usize,
}

struct Own {
    buffer: Buffer,
    /// How many clones of `buffer` the capture holds, this one included. If there are no others, it
    /// is free.
    clones: usize,
}

impl OwnBuffers {
    pub(super) fn add(&mut self, buffer: Buffer) {
        self.all.insert(buffer.id(), Own { buffer, clones: 1 });
    }

    /// Notes that a captured command holds another clone of `buffer`.
    pub(super) fn count_clone(&mut self, buffer: &Buffer) {
        if let Some(own) = self.all.get_mut(&buffer.id()) {
            own.clones += 1;
        }
    }

    /// A buffer of `size` bytes that only the capture holds, if one is found.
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
