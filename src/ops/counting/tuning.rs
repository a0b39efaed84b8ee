//! The thresholds and tuned values of counting.

/// The counters that an invocation holds, and the counters that a workgroup holds. The shaders have the same figures.
pub(super) const NARROW_BINS: usize = 1024;
pub(super) const SHARED_BINS: usize = 2048;
/// For a histogram of more bins, a workgroup's counters are faster on a CPU too. At 1000 they take half the time.
pub(super) const MAX_NARROW_HISTOGRAM: usize = 448;

/// The keys that a workgroup takes, on a CPU and on a GPU. More would leave too few workgroups.
pub(super) const NARROW_STRETCH: usize = 110_000;
pub(super) const WIDE_STRETCH: usize = 1 << 15;
/// The most elements of a line that one dispatch takes.
pub(super) const MAX_PIECE: usize = 1 << 26;
