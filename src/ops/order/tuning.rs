//! The thresholds and tuned values of sorting and selection. Those for a CPU are measured on lavapipe. Those for a
//! GPU are chosen by counts of bytes and registers, and are not yet timed on one.

/// The costliest expression that a sort computes where it reads it, in simple operations. It reads each element at least twice,
/// and a kernel that holds a line has a copy of the expression for each key, which takes seconds to compile.
pub(super) const MAX_FUSED_WORK: u32 = 32;

/// The longest line that `ranking` sorts in one invocation. On a GPU, that pays only for much shorter lines.
pub(super) const MAX_RANKED: usize = 64;
pub(super) const MAX_RANKED_ON_GPU: usize = 16;
/// The keys that each invocation of `ranking-blocks` holds, and the longest line that it takes.
pub(super) const RANKED_BLOCK: usize = 32;
pub(super) const MAX_RANKED_IN_BLOCKS: usize = 4096;
/// On a CPU, `ranking-blocks` sorts keys of 32 bits faster than `radix` does, in lines up to this length.
pub(super) const PAYING_RANKED_IN_BLOCKS: usize = 640;
/// This many of its comparisons take as long as the dispatches of `radix` alone, so it also takes longer lines in a small call.
pub(super) const FEW_COMPARISONS: usize = 1 << 23;
/// The longest line that `bitonic` sorts in one workgroup.
pub(super) const MAX_BITONIC: usize = 1024;
/// The keys that each invocation of `bitonic` holds.
pub(super) const BITONIC_SHARE: usize = 8;

/// How a radix sort cuts its keys into tiles.
pub(super) struct Tiles {
    /// A tile has a multiple of this many keys.
    pub(super) unit: usize,
    pub(super) min_units: usize,
    /// Tiles of this many units keep the table under 5% of the bytes moved, and an invocation within its loop passes.
    pub(super) max_units: usize,
    /// How many tiles keep the device busy.
    pub(super) wanted: usize,
}

pub(super) const WIDE_TILES: Tiles = Tiles { unit: 2048, min_units: 1, max_units: 8, wanted: 512 };
pub(super) const NARROW_TILES: Tiles =
    Tiles { unit: 16, min_units: 65, max_units: 1025, wanted: 32 };
/// The most elements of a line that one dispatch takes, which keeps it within the time allowed.
pub(super) const MAX_PIECE: usize = 1 << 24;

/// The elements that a workgroup counts in a round of selection, on a GPU and on a CPU.
pub(super) const WIDE_STRETCH: usize = 1 << 14;
pub(super) const NARROW_STRETCH: usize = 110_000;
/// A line with fewer elements for each q is sorted, which then costs less than the counters. On a CPU, each invocation has its own.
pub(super) const MIN_SELECTED_WIDE: usize = 1024;
pub(super) const MIN_SELECTED_NARROW: usize = 5120;
/// For more q than this, selection reads more than a sort moves.
pub(super) const MAX_SELECTED_QS: usize = 24;

/// The shortest block that `top_k` ranks. Shorter ones would rule out no element.
pub(super) const MIN_BLOCK: usize = 2;
/// From this length of block on, ranking blocks is faster than sorting the line: on a GPU, and on a CPU.
pub(super) const PAYING_BLOCK_ON_GPU: usize = 8;
pub(super) const PAYING_BLOCK_ON_CPU: usize = 4;
/// On a CPU, the fewest elements that repay the dispatches of a second radix sort.
pub(super) const MIN_BLOCKED_ELEMENTS: usize = 1 << 16;

/// The greatest k whose best elements an invocation holds, and the most elements that it goes through.
pub(super) const MAX_HELD: usize = 16;
pub(super) const MAX_HELD_RUN: usize = 1 << 12;

/// How `top_k` shares out a line among invocations that hold their best elements, and when that pays.
pub(super) struct Held {
    /// How many invocations keep the device busy.
    pub(super) invocations: usize,
    /// A share of this many elements leaves at most a sixteenth of them as candidates.
    pub(super) shortest_run: usize,
    /// It pays for calls of up to this many elements, and for any number of lines up to this length.
    pub(super) most_elements: usize,
    pub(super) longest_of_many: usize,
}

pub(super) const WIDE_HELD: Held =
    Held { invocations: 1 << 16, shortest_run: 256, most_elements: 1 << 20, longest_of_many: 32 };
pub(super) const NARROW_HELD: Held =
    Held { invocations: 128, shortest_run: 1024, most_elements: 1 << 20, longest_of_many: 4096 };
