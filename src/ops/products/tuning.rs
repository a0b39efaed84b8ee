//! The thresholds and tuned values of products.

/// The most of the inner axis that an invocation adds up. With more, a covariance could miss its bound.
pub(super) const MAX_RUN: usize = 8192;
/// The least of the inner axis that is worth a part of its own.
pub(super) const MIN_RUN: usize = 256;
/// Where parts are made only to keep the device busy, a factor has this many elements for each one of scratch.
pub(super) const ELEMENTS_PER_SCRATCH: usize = 32;
/// The elements of scratch above which the result is taken in blocks.
pub(super) const MAX_SCRATCH: usize = 1 << 22;

/// The invocations that keep a CPU driver busy, and a large GPU.
pub(super) const CPU_INVOCATIONS: usize = 1 << 12;
pub(super) const GPU_INVOCATIONS: usize = 1 << 16;

/// The quads of rows that an invocation has on a CPU, all of which share each load of the right factor; and at most, of
/// columns. The shader has room for no more. With few rows, fewer columns would leave it waiting for memory.
pub(super) const NARROW_ROW_QUADS: usize = 8;
pub(super) const NARROW_COLUMN_QUADS: usize = 4;
/// From this size on each side, an invocation of an f32 product has the most quads of rows and of columns, and reads
/// [`LARGE_DEPTH`] places of the inner axis at a time. That is a third faster, and takes a second or two to compile.
pub(super) const MIN_LARGE_SIDE: usize = 384;
pub(super) const LARGE_DEPTH: usize = 8;
/// The most stores in the code of a tile in registers: of words, and of half floats, which take two atomics each. A larger tile stores in a loop.
/// Lavapipe's time to compile them grows faster than their number, to 20 s for 512 half floats.
pub(super) const MAX_UNROLLED_STORES: [usize; 2] = [128, 32];
/// With an epilogue that costs more than this, the code has the stores of only one row.
pub(super) const MAX_UNROLLED_EPILOGUE: u32 = 4;
/// With a vector, tiles beat a sum on a CPU from this many rows and columns of the matrix on: they load the vector once
/// for eight lanes.
pub(super) const MIN_TILED_MATRIX: usize = 128;
/// From this many elements on, a matrix times a vector waits for memory, and a sum reads it in the better order.
pub(super) const MIN_SUMMED_MATRIX: usize = 1 << 22;
/// On a CPU, a sum also beats tiles if the inner axis is shorter than a quad and there are many results,
pub(super) const MAX_MAPPED_INNER: usize = 3;
pub(super) const MIN_MAPPED_RESULTS: usize = 1 << 14;
/// and if there are so few results that one tile holds them, and at most `MAX_SUMMED` multiplications.
pub(super) const FEW_RESULTS: usize = 256;
pub(super) const MAX_SUMMED: usize = 1 << 18;

/// A result with neither side above this leaves most of a workgroup's tile empty: on a CPU, and on a GPU.
pub(super) const CPU_SMALL_SIDE: usize = 12;
pub(super) const GPU_SMALL_SIDE: usize = 24;
/// A result is ragged if no side is above this, and a CPU's tiles would cover at least this many times its elements.
pub(super) const MAX_RAGGED_SIDE: usize = 48;
pub(super) const MIN_RAGGED_WASTE: f64 = 2.25;
/// Up to this length of the inner axis, writing a narrow result takes longer than computing it.
pub(super) const SHORT_INNER: usize = 16;
/// From this length of the inner axis on, a small result is worth sharing among invocations.
pub(super) const LONG_INNER: usize = 1024;

/// Storing an element of a factor, and reading it back, takes about as long as this many simple operations.
pub(super) const STORING_WORK: usize = 32;
/// About how many rows of the other factor share one computation of an element: in the smallest tiles, and in the others.
pub(super) const SHARING_ROWS: [usize; 2] = [4, 16];

/// Ledgers are hundreds of times as slow as tiles. Above this many multiplications, they take only calls that need
/// them.
pub(super) const MAX_NEEDLESSLY_EXACT: usize = 1 << 24;

/// With more vectors, tiles share the decoding of quantised weights better than a kernel for vectors does.
pub(super) const MAX_QUANTISED_VECTORS: usize = 4;
/// The rows of quantised weights that share each load of one vector: on a CPU, and on a GPU.
pub(super) const QUANTISED_ROWS: [usize; 2] = [2, 1];
/// With a shorter inner axis, packing bytes into words takes longer than dot products save.
pub(super) const MIN_BYTES_OF_DOT: usize = 16;
