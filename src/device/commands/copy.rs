//! Splits a buffer copy so that nearly all of it is whole 32-bit words. MoltenVK on an Intel Mac
//! runs an unaligned copy on a single thread.

use ash::vk::BufferCopy;
use smallvec::SmallVec;

/// Up to three regions that copy `size` bytes from offset `from` to offset `to`: the bytes before
/// the first whole word of the target, the whole words, and the bytes after them.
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
