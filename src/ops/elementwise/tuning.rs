//! The tuned values of the elementwise kernels.

use super::repeated_row::RepeatedRow;
use crate::extend::{Direction, Input, Operand, Walk};
use crate::launch::KernelShape;

const WIDE_GROUP: u32 = 256;
/// Quads in flight per invocation.
const WIDE_BLOCK: u32 = 2;

/// One vector of a CPU with AVX2.
const NARROW_GROUP: u32 = 8;
const NARROW_BLOCK: u32 = 1;
/// The most quads that an invocation takes in turn. Starting a workgroup costs a CPU driver as much as dozens of quads.
const NARROW_MAX_ROUNDS: usize = 2048;
/// Enough workgroups to keep a CPU's cores evenly busy.
const NARROW_GROUPS: usize = 64;
const NARROW_MIN_ROUNDS: usize = 64;

/// The lines that a GPU's invocation holds a row for.
const WIDE_BAND_LINES: usize = 8;
/// A vector then reads and writes 512 bytes of each line at a time. With fewer quads, lavapipe
/// gains nothing by holding a row.
const NARROW_SPAN: u32 = 4;
/// A Zen 4 or 5 fetches ahead along only so many lines that it reads and writes. With 64, adding a row took it three times as long.
const NARROW_BAND_LINES: usize = 8;
const NARROW_BAND_ROUNDS: usize = 64;
const MIN_HOLDING_ELEMENTS: usize = 1 << 18;
const MIN_HOLDING_LINES: usize = 32;
const MIN_HELD_ROW: usize = 512;

/// The time of a step that costs less, such as `exp` or `sqrt`, hides behind a map's loads and stores.
const MIN_HOISTED_COST: usize = 40;
/// The cost times the elements from which one more dispatch and its barrier pay. The GPU's figure is a cautious guess.
const NARROW_HOISTED_WORK: usize = 1 << 23;
const WIDE_HOISTED_WORK: usize = 1 << 29;

/// Expressions that share steps of a higher cost than this are stored together, before a call takes them one by one.
pub(super) const MAX_REPEATED_COST: u32 = 16;
/// The most expressions that are searched for shared steps at once. Each view among them is compared with all that came before.
pub(super) const MAX_LOWERED_TOGETHER: usize = 256;

/// A table of more bytes than this does not stay in a CPU's caches.
const MAX_CACHED_TABLE: usize = 1 << 23;
/// The fewest quads that count as a row, for a vector that takes rows side by side.
const MIN_ABREAST_ROW: usize = 128;

pub(super) fn is_far_from_caches(input: &Input) -> bool {
    let bytes = |table: &Operand| table.footprint().len() * table.dtype().size();
    input
        .operands()
        .iter()
        .filter(|own| !own.is_array() && own.is_stored())
        .map(bytes)
        .sum::<usize>()
        > MAX_CACHED_TABLE
}

/// The walk whose invocations each take a row of `shape`: its last axes, as many as make a long enough run.
pub(super) fn rows_abreast(shape: &[usize]) -> Walk {
    let (last, earlier) = shape.split_last().unwrap_or((&1, &[]));
    let row = earlier.iter().rev().fold(last.div_ceil(4), |row, extent| {
        if row < MIN_ABREAST_ROW { row * extent } else { row }
    });
    Walk::new(NARROW_GROUP).in_runs(row.min(2 * NARROW_MAX_ROUNDS))
}

pub(super) fn walk(shape: KernelShape, elements: usize) -> Walk {
    match shape {
        KernelShape::Wide => Walk::new(WIDE_GROUP).block(WIDE_BLOCK),
        KernelShape::Narrow => {
            let rounds = elements / (4 * (NARROW_GROUP * NARROW_BLOCK) as usize * NARROW_GROUPS);
            let rounds = rounds.clamp(NARROW_MIN_ROUNDS, NARROW_MAX_ROUNDS);
            Walk::new(NARROW_GROUP).block(NARROW_BLOCK).rounds(rounds)
        }
    }
}

pub(super) fn bands(shape: KernelShape, elements: usize) -> Walk {
    let walk = match shape {
        KernelShape::Wide => Walk::new(WIDE_GROUP).steps(WIDE_BAND_LINES),
        KernelShape::Narrow => {
            let per_round = 4 * (NARROW_GROUP * NARROW_SPAN) as usize * NARROW_BAND_LINES;
            let rounds = (elements / (per_round * NARROW_GROUPS)).clamp(1, NARROW_BAND_ROUNDS);
            Walk::new(NARROW_GROUP).span(NARROW_SPAN).steps(NARROW_BAND_LINES).rounds(rounds)
        }
    };
    walk.direction(Direction::Bands)
}

/// Whether holding a row is known to beat loading it again. That has been measured only on CPUs.
pub(super) fn holding_pays(shape: KernelShape, held: RepeatedRow, elements: usize) -> bool {
    // The launcher makes long rows of short ones, but only in a plain matrix.
    let is_matrix = held.columns * held.lines == elements;
    shape == KernelShape::Narrow
        && elements >= MIN_HOLDING_ELEMENTS
        && held.lines >= MIN_HOLDING_LINES
        && held.others_are_dense
        && (is_matrix || held.columns >= MIN_HELD_ROW)
}

/// The least cost of a step on scalars that repays a dispatch of its own, in a map of this many elements.
pub(super) fn min_hoisted_cost(shape: KernelShape, elements: usize) -> u32 {
    let work = if shape == KernelShape::Wide { WIDE_HOISTED_WORK } else { NARROW_HOISTED_WORK };
    MIN_HOISTED_COST.max(work / elements.max(1)) as u32
}
