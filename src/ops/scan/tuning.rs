//! The thresholds and tuned values of the scans.

/// The fewest quads in a part of a line, and the fewest rows in a part of a column. Their states then add
/// under 5% to the bytes moved.
pub(super) const MIN_PART: usize = 256;
/// The fewest neighbouring lines that are scanned side by side. Fewer do not fill a quad.
pub(super) const MIN_COLUMNS: usize = 4;
/// A CPU takes lines of up to `SHORT_LINE` elements side by side however they lie, if there are `MANY_LINES`.
pub(super) const SHORT_LINE: usize = 24;
pub(super) const MANY_LINES: usize = 64;
/// A CPU takes the columns of a narrow matrix one by one, if they have `LONG_LINE` elements and all together at most `MAX_CACHED`.
pub(super) const LONG_LINE: usize = 256;
pub(super) const MAX_CACHED: usize = 1 << 22;
/// A CPU takes rows as long as this a band at a time, whose pages it then keeps at hand.
pub(super) const MIN_BANDED_COLUMNS: usize = 256;
/// The fewest rows of a band, and the elements that pay for its dispatch.
pub(super) const MIN_BAND: usize = 32;
pub(super) const BAND_ELEMENTS: usize = 1 << 19;
/// A CPU cuts the columns of a matrix into parts if it has from [`MIN_BANDED_COLUMNS`] up to this many, and at least this many rows.
pub(super) const TALL_BELOW_COLUMNS: usize = 1024;
pub(super) const TALL_FROM_ROWS: usize = 8 * MIN_PART;
/// The rows that a walk in streams reads and writes side by side.
pub(super) const STREAMS: u32 = 8;
/// The quads that an invocation takes from each of those rows: as many as leave `STREAM_GROUPS` workgroups.
pub(super) const MIN_STREAM_SPAN: usize = 8;
pub(super) const MAX_STREAM_SPAN: usize = 32;
pub(super) const STREAM_GROUPS: usize = 4;
/// The least matrix for which streams pay; and the least of short lines.
pub(super) const MIN_STREAM_COLUMNS: usize = 512;
pub(super) const MIN_STREAM_ELEMENTS: usize = 1 << 19;
pub(super) const MIN_SHORT_STREAM_ELEMENTS: usize = 1 << 16;
/// Quads that an invocation loads at a time.
pub(super) const BLOCK: usize = 4;

/// The values for one kernel shape.
pub(super) struct Tuning {
    /// Invocations in a workgroup.
    pub(super) group: usize,
    pub(super) max_team: usize,
    /// How many invocations keep the device so busy that reading twice for more of them does not pay.
    pub(super) invocations: usize,
    /// How many invocations are worth having once the elements are read twice anyway.
    pub(super) all_invocations: usize,
    /// The fewest rows in a part of a column while the device would be idle.
    pub(super) min_idle_part: usize,
    /// The longest lines that are scanned whole, however few they are. On a CPU, the drivers' limit on loops cuts a longer sum anyway.
    pub(super) longest_lone_line: usize,
    /// The fewest elements whose columns are cut into parts, which takes two more dispatches.
    pub(super) min_split: usize,
    /// The quads that an invocation takes of a part.
    pub(super) part_run: usize,
    /// The quads that an invocation takes from each row, across.
    pub(super) span: u32,
    /// The steps that pay for starting an invocation. Shorter tasks are taken in rounds.
    pub(super) steps_per_invocation: usize,
}

/// The values for a GPU, chosen by the counts of bytes and registers, and not yet timed on one.
pub(super) const WIDE: Tuning = Tuning {
    group: 256,
    max_team: 256,
    invocations: 1 << 15,
    all_invocations: 1 << 17,
    min_idle_part: 8,
    longest_lone_line: 1 << 15,
    min_split: 0,
    part_run: 4 * BLOCK,
    span: 1,
    steps_per_invocation: 1,
};

/// The values for a CPU, measured on lavapipe with AVX2. Parts that lie a power of two apart evict
/// each other from the cache.
pub(super) const NARROW: Tuning = Tuning {
    group: 8,
    max_team: 1,
    invocations: 32,
    all_invocations: 32,
    min_idle_part: MIN_PART,
    longest_lone_line: 6220,
    min_split: 1 << 16,
    part_run: 2452,
    span: 2,
    steps_per_invocation: 1024,
};
