//! The thresholds and tuned values of products.

/// The most of the inner axis that an invocation adds up. With more, a covariance could miss its bound.
pub(super) const MAX_RUN: usize = 8192;
/// The least that is worth a part of its own.
pub(super) const MIN_RUN: usize = 256;
/// Where parts are made only to keep the device busy, a factor has this many elements for each one of scratch.
pub(super) const ELEMENTS_PER_SCRATCH: usize = 32;
/// The elements of scratch above which the result is taken in blocks.
pub(super) const MAX_SCRATCH: usize = 1 << 22;

/// The invocations that keep a CPU driver busy, and a large GPU.
pub(super) const CPU_INVOCATIONS: usize = 1 << 12;
pub(super) const GPU_INVOCATIONS: usize = 1 << 16;

/// The quads of rows that an invocation has on a CPU. Each load of the right factor serves that many.
pub(super) const NARROW_ROW_QUADS: usize = 8;
/// Those of columns, where there are few rows. A workgroup then reads 512 bytes of f32 from a row at a time; with fewer it
/// waits for memory. The shader has room for no more.
pub(super) const BAND_QUADS: usize = 4;
/// With a vector, tiles beat a sum on a CPU from this many rows and columns of the matrix on: they load the vector once for eight lanes.
pub(super) const MIN_TILED_MATRIX: usize = 128;

/// A result with neither side above this leaves most of a workgroup's tile empty: on a CPU, and on a GPU.
pub(super) const CPU_SMALL_SIDE: usize = 12;
pub(super) const GPU_SMALL_SIDE: usize = 24;
/// Up to here, writing a narrow result takes longer than computing it.
pub(super) const SHORT_INNER: usize = 16;
/// From here on, a small result is worth sharing out.
pub(super) const LONG_INNER: usize = 1024;

/// An expression is stored if the other factor has more rows than this, as each of its tiles computes it again.
pub(super) const MAX_RECOMPUTING_SIDE: usize = 256;

/// The observations that give a rough mean. Of n, theirs is within √(n / 1024) standard deviations of the true one.
pub(super) const SAMPLE: isize = 1024;
