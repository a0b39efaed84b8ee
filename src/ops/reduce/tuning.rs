//! The thresholds and tuned values of the reductions.

use crate::extend::{KernelShape, Walk};

/// A row of up to this many elements is cheaper to read whole than to share or to mask.
pub(super) const SHORT_ROW: usize = 16;
/// Up to this many columns do not fill a cache line, so a GPU reads them lengthwise instead.
pub(super) const FEW_OUTPUTS: usize = 16;
/// Below this many rows, a narrow matrix is too small for its strategy to matter.
pub(super) const LONG_AXIS: usize = 1024;
/// The fewest elements in a part. Its state, of up to 32 bytes, is then under 1% of its f32 input.
pub(super) const MIN_PART: usize = 1024;

/// The columns that a CPU driver reads at a time: eight quads.
pub(super) const VECTOR_OF_QUADS: usize = 32;
/// A CPU fetches ahead down lines that are up to this many elements apart.
pub(super) const LONGEST_PREFETCHED_STRIDE: usize = 4096;
/// The quads that an invocation takes from each line of a band. With one, lavapipe waits for memory,
/// and with more, the states of a variance no longer fit in registers.
pub(super) const BAND_SPAN: usize = 2;
/// A band's workgroup at the right edge has idle lanes. Bands pay only with at least this many
/// columns for each idle one.
pub(super) const COLUMNS_PER_IDLE_ONE: usize = 6;
/// The fewest lines for which bands pay for starting a span.
pub(super) const MIN_BAND_LINES: usize = 16;
/// The fewest elements for which bands pay for their longer compilation.
pub(super) const MIN_BAND_ELEMENTS: usize = 1 << 17;

/// The lines that a walk in streams reads side by side. A Zen 4 or 5 fetches ahead along no more.
pub(super) const STREAMS: u32 = 16;
/// The quads that an invocation takes from each of those lines. A workgroup then reads 16 KiB of f32 from each, which repays the time that
/// a CPU takes to start fetching ahead.
pub(super) const STREAM_SPAN: usize = 128;
/// The workgroups that keep a CPU's cores evenly busy, and the fewest lines that pay for a band's row of states.
pub(super) const STREAM_GROUPS: usize = 32;
pub(super) const MIN_STREAM_BAND: usize = 256;
/// The least matrix for which streams pay. A smaller one stays in a cache, or is fetched ahead in any order.
pub(super) const MIN_STREAM_COLUMNS: usize = 512;
pub(super) const MIN_STREAM_LINES: usize = 128;
pub(super) const MIN_STREAM_ELEMENTS: usize = 1 << 20;

/// The values for one kernel shape.
pub(super) struct Tuning {
    /// Invocations in a workgroup.
    pub(super) group: usize,
    /// How many invocations keep the device busy.
    pub(super) invocations: usize,
    /// The smallest team worth having, if an output has the elements for it.
    pub(super) min_team: usize,
    pub(super) max_team: usize,
    /// Quads that an invocation loads at a time.
    pub(super) along_block: usize,
    pub(super) across_block: usize,
    /// The fewest neighbouring quads that a workgroup reads from a line.
    pub(super) across_quads: usize,
    /// The longest rows that are read four at a time. A GPU is five times slower that way on rows of
    /// 8, since its loads then scatter over many cache lines.
    pub(super) across_rows: usize,
    /// The longest rows with gaps that are read four at a time. Such a row cannot be loaded as quads anyway.
    pub(super) across_gapped_rows: usize,
    /// The fewest steps per invocation that pay for splitting an output into parts.
    pub(super) min_run: usize,
    /// The steps that all workgroups together take in less time than a second dispatch, to merge parts, would.
    pub(super) max_unsplit: usize,
    /// The steps that pay for starting an invocation. Shorter tasks are taken in rounds.
    pub(super) steps_per_invocation: usize,
}

/// The values for a GPU, measured on an NVIDIA H200. Fewer, longer invocations beat filling every
/// slot of the GPU.
pub(super) const WIDE: Tuning = Tuning {
    group: 256,
    invocations: 1 << 17,
    min_team: 4,
    max_team: 256,
    along_block: 4,
    across_block: 8,
    across_quads: 4,
    across_rows: 3,
    across_gapped_rows: 3,
    min_run: 16,
    max_unsplit: 0,
    steps_per_invocation: 1,
};

/// The values for a CPU, measured on lavapipe with AVX2. More than four lines at a time evict each
/// other from the cache when their stride is a power of two.
pub(super) const NARROW: Tuning = Tuning {
    group: 8,
    invocations: 1 << 10,
    min_team: 1,
    max_team: 1,
    along_block: 4,
    across_block: 4,
    across_quads: 1,
    across_rows: 4,
    across_gapped_rows: 32,
    min_run: 256,
    max_unsplit: 3072,
    steps_per_invocation: 2048,
};

/// Up to this many groups, each is reduced under a mask.
pub(super) const MASKED_GROUPS: usize = 2;
/// Up to `MAX_MASKED_GROUPS` are, while that reads no more elements than this in all, which is quicker than more dispatches.
pub(super) const MASKED_READS_ON_CPU: usize = 1 << 17;
pub(super) const MASKED_READS_ON_GPU: usize = 1 << 22;
pub(super) const MAX_MASKED_GROUPS: usize = 128;
/// On a GPU, masks also take any number of lines if a line's length times the groups is at most this.
pub(super) const MASKED_READS_OF_A_LINE: usize = 1 << 12;
/// On a GPU, masks take this many groups down the columns of a matrix of any size.
pub(super) const MASKED_GROUPS_OF_COLUMNS: usize = 8;
/// The most groups whose states one invocation holds.
pub(super) const HELD_GROUPS: usize = 256;
/// Up to this many groups, reading the elements again for each batch of states beats sorting.
pub(super) const UNSORTED_GROUPS: usize = 1024;
/// The elements that an invocation takes for each state that it holds, which keeps its scratch small.
pub(super) const ELEMENTS_PER_HELD_STATE: usize = 64;
/// The quads of a part on a CPU, where the keys are sorted or go to ledgers.
pub(super) const GROUPED_RUN: usize = 257;

// The values for groups on a GPU are chosen by counts of bytes and invocations, and are not yet timed on one.
/// Up to this many groups, and this many columns side by side, dealing the elements out moves fewer bytes than sorting them.
pub(super) const DEALT_GROUPS: usize = 512;
pub(super) const DEALT_COLUMNS: usize = 4;
/// The elements that a team takes for each group that it deals to. Its states then add under 5% to the bytes moved.
pub(super) const ELEMENTS_PER_DEALT_STATE: usize = 256;
/// The quads of an invocation. Sorted ones lie in a row, so few keep neighbours close. Many repay a workgroup's shared ledgers.
pub(super) const SORTED_RUN_ON_GPU: usize = 4;
pub(super) const LEDGER_RUN_ON_GPU: usize = 64;
/// The fewest invocations that fill the device.
pub(super) const GROUPED_INVOCATIONS: usize = 1 << 15;
/// The most lines that a workgroup reads side by side, which is a subgroup's worth.
pub(super) const GROUPED_NEIGHBOURS: usize = 32;

/// An exact sum in limbs takes about 40 more operations for each element than one on a ledger, whose settling takes
/// some 7000. Not measured on a GPU.
pub(super) const LONGEST_IN_LIMBS_ON_GPU: usize = 128;
/// From this length on, a CPU keeps the squares in limbs too, and that repays handing in 38 of them. On a GPU,
/// so large a state would have no teams.
pub(super) const SHORTEST_IN_LIMB_MOMENTS: usize = 256;
/// From this many keys on, looking whether they are sorted already adds only a few percent to sorting them.
pub(super) const MIN_KEYS_TO_LOOK_AT: usize = 1 << 19;

/// The longest range that one invocation takes whole, beyond which the others of its subgroup would wait too long.
const LONGEST_OF_INVOCATION: usize = 4096;
/// A window of long ranges: its elements on a CPU, and on a GPU its team and the quads of each member.
const WINDOW_ON_CPU: usize = 4096;
const WINDOW_ON_GPU: (u32, usize) = (64, 16);

/// Whether this many ranges of a `typical` length are better dealt out in windows from the start.
pub(super) fn are_long(shape: KernelShape, typical: usize, ranges: usize) -> bool {
    let tuning = if shape == KernelShape::Narrow { &NARROW } else { &WIDE };
    typical > LONGEST_OF_INVOCATION
        || (typical > LONGEST_OF_INVOCATION / 8 && 32 * ranges < tuning.invocations)
}

/// The walk of `ranges` that have a `typical` length, and are short up to the `longest`. On a GPU, those whose elements lie along memory get teams.
pub(super) fn short_ranges(
    shape: KernelShape,
    [typical, longest]: [usize; 2],
    ranges: usize,
    lies_along: bool,
) -> Walk {
    let (walk, team) = match shape {
        KernelShape::Narrow => {
            (Walk::new(NARROW.group as u32).rounds((ranges / NARROW.invocations).clamp(1, 16)), 1)
        }
        _ => {
            (Walk::new(128), if lies_along { (typical / 8).next_power_of_two().min(32) } else { 1 })
        }
    };
    let steps = longest.div_ceil(team).min(LONGEST_OF_INVOCATION).div_ceil(4);
    walk.team(team as u32).steps(steps).block(if typical / team >= 64 { 4 } else { 1 })
}

pub(super) fn long_ranges(shape: KernelShape) -> Walk {
    let (team, steps) = WINDOW_ON_GPU;
    match shape {
        KernelShape::Narrow => Walk::new(NARROW.group as u32).steps(WINDOW_ON_CPU / 4).block(4),
        _ => Walk::new(team).team(team).steps(steps).block(4),
    }
}

/// Whether neighbouring invocations take the same range of neighbouring lines, for results of `shape` with the ranges on `axis`. Where each line has a
/// few, such as the cells around a particle, those are the most alike in length and place.
pub(super) fn go_across_lines(shape: &[usize], axis: usize) -> bool {
    shape[axis] <= 32 && shape[..axis].iter().product::<usize>() >= 64
}
