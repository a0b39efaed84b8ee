//! Splits a copy so that nearly all of it is whole words. MoltenVK on an Intel Mac runs any other on one thread.

use ash::vk::BufferCopy;
use smallvec::SmallVec;

/// The bytes before the first whole word of the target, the words, and the bytes after them.
pub(super) fn regions(from: u64, to: u64, size: u64) -> SmallVec<[BufferCopy; 3]> {
    let head = (to.next_multiple_of(4) - to).min(size);
    let tail = size - (size - head) % 4;
    let parts = [0..head, head..tail, tail..size].into_iter().filter(|part| !part.is_empty());
    let region = |part: std::ops::Range<u64>| BufferCopy {
        src_offset: from + part.start,
        dst_offset: to + part.start,
        size: part.end - part.start,
    };
    parts.map(region).collect()
}
