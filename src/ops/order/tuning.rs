//! The thresholds and tuned values of sorting and selection. Those for a CPU are measured on lavapipe. Those for a
//! GPU are chosen by counts of bytes and registers, and are not yet timed on one.

use std::ops::RangeInclusive;

/// The longest line that an invocation holds. On a GPU, it pays only for a much shorter one.
pub(super) const MAX_RANKED: usize = 64;
pub(super) const MAX_RANKED_ON_GPU: usize = 16;
/// The keys that a workgroup holds, and those of each of its invocations.
pub(super) const MAX_BITONIC: usize = 1024;
pub(super) const BITONIC_SHARE: usize = 8;

/// How a radix sort cuts its keys into tiles.
pub(super) struct Tiles {
    /// A tile has a multiple of this many keys.
    pub(super) unit: usize,
    /// The longest keep the table under 5% of the bytes moved, and one invocation within its loop passes.
    pub(super) units: RangeInclusive<usize>,
    /// How many keep the device busy.
    pub(super) wanted: usize,
}

pub(super) const WIDE_TILES: Tiles = Tiles { unit: 2048, units: 1..=8, wanted: 512 };
pub(super) const NARROW_TILES: Tiles = Tiles { unit: 16, units: 65..=1025, wanted: 32 };

/// The most elements of a line that one dispatch takes, which keeps it within the time allowed.
pub(super) const MAX_PIECE: usize = 1 << 24;

/// The elements that a workgroup counts in a round of selection, on a GPU and on a CPU.
pub(super) const WIDE_STRETCH: usize = 1 << 14;
pub(super) const NARROW_STRETCH: usize = 110_000;
/// A line with fewer elements for each q is sorted, which then costs less than the counters.
pub(super) const MIN_SELECTED: usize = 1024;
/// For more q than this, selection reads more than a sort moves.
pub(super) const MAX_SELECTED_QS: usize = 24;

/// `top_k` ranks blocks only if it can rule out all but one element in this many, and pays from the second figure on.
pub(super) const MIN_BLOCK: usize = 2;
pub(super) const PAYING_BLOCK: usize = 8;
