//! The thresholds and tuned values of row maps.

/// The quads that an invocation holds, or loads at a time.
pub(super) const BLOCK: usize = 4;
pub(super) const WIDE_GROUP: usize = 256;
pub(super) const NARROW_GROUP: usize = 8;

/// The longest rows that stay in a cache between two reads: by a GPU's workgroup, and by one
/// invocation on a CPU.
pub(super) const MAX_WIDE_ROW: usize = 1 << 16;
pub(super) const MAX_NARROW_ROW: usize = 8192;
/// Rows longer than `MAX_LONE_ROW` keep a GPU busy only if there are `BUSY_ROWS` of them.
pub(super) const MAX_LONE_ROW: usize = 4096;
pub(super) const BUSY_ROWS: usize = 64;

/// The longest row that need not be contiguous: its cache lines stay at hand for the next rows.
pub(super) const MAX_SCATTERED_ROW: usize = 16;
/// The most elements that a CPU reads from its caches, in whatever order, faster than it runs two more dispatches.
pub(super) const MAX_CACHED: usize = 3 << 18;
/// Elements that lie a multiple of a large power of two apart share few of a cache's sets. This bounds that power times a row's length.
pub(super) const MAX_CACHED_SPREAD: usize = 1 << 15;

/// The quads that pay for starting an invocation on a CPU, and the workgroups that keep its cores evenly busy.
pub(super) const NARROW_STEPS: usize = 2048;
pub(super) const NARROW_GROUPS: usize = 64;

/// The rows whose gradients one workgroup adds up. It is also in the kernel.
pub(super) const BAND: usize = 8;
/// The longest rows whose band stays in a cache, and whose loops stay within lavapipe's limit.
pub(super) const MAX_BANDED_ROW: usize = 1 << 14;
/// The shortest rows that are taken in bands. Shorter ones do not repay the merging of each one's
/// moments.
pub(super) const MIN_BANDED_ROW: usize = 32;
