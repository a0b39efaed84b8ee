//! Names the strategy of a reduction, and shapes a walk for it. Pure functions of the geometry.

#[cfg(test)]
mod properties;

use super::tuning::{self, Tuning};
use crate::extend::{Direction, KernelShape, Walk};
use crate::launch::{GROUPING_TEAM, Geometry};
use crate::ops::common::quads;

/// A way that elements lie in memory, and the strategy made for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strategy {
    /// Any layout. No axis need be contiguous.
    Strided,
    /// One output.
    Whole,
    /// Each output has a long contiguous run of elements.
    LongRows,
    /// Each output has a few contiguous elements, so an invocation takes several whole outputs.
    ShortRows,
    /// Neighbours in memory belong to neighbouring outputs.
    Columns,
    /// Neighbours in memory belong to neighbouring outputs, but there are too few outputs to fill
    /// the quads of a workgroup.
    Tall,
}

impl Strategy {
    pub(super) fn of(geometry: Geometry) -> Self {
        let Geometry { outputs, reduced, kept_axis, reduced_axis, .. } = geometry;
        match (reduced_axis.stride, kept_axis.stride) {
            (1, _) if outputs == 1 => Self::Whole,
            (1, _) if reduced <= tuning::SHORT_ROW => Self::ShortRows,
            (1, _) => Self::LongRows,
            (_, 1) if outputs <= tuning::FEW_OUTPUTS && reduced >= tuning::LONG_AXIS => Self::Tall,
            (_, 1) => Self::Columns,
            _ => Self::Strided,
        }
    }

    pub(super) fn walk(self, shape: KernelShape, geometry: Geometry) -> Walk {
        let tuning = if shape == KernelShape::Wide { &tuning::WIDE } else { &tuning::NARROW };
        let Geometry { outputs, reduced, kept_axis, reduced_axis, .. } = geometry;
        let is_short = reduced <= tuning.across_rows;
        let is_short_with_gaps = reduced_axis.stride > 1 && reduced <= tuning.across_gapped_rows;
        let mostly_across = outputs > tuning::FEW_OUTPUTS
            && (kept_axis.stride < reduced_axis.stride || is_short || is_short_with_gaps);
        // The launcher folds the lines of a plain matrix into full quads, if it has four parts or more.
        let fills_quads = (kept_axis.extent == outputs || kept_axis.extent >= 4)
            && reduced >= 4 * tuning::MIN_PART.max(tuning.max_unsplit);
        match self {
            Self::Columns => across(tuning, geometry),
            Self::ShortRows if is_short => across(tuning, geometry),
            Self::Strided if mostly_across => across(tuning, geometry),
            Self::Whole | Self::LongRows | Self::ShortRows | Self::Strided => {
                along(tuning, geometry, 1)
            }
            Self::Tall if shape == KernelShape::Narrow && fills_quads => across(tuning, geometry),
            Self::Tall => along(tuning, geometry, outputs.max(1)),
        }
    }
}

/// The walk along each output's elements. `neighbours` outputs are interleaved in memory, and so
/// belong in one workgroup.
fn along(tuning: &Tuning, geometry: Geometry, neighbours: usize) -> Walk {
    let Geometry { outputs, reduced, reduced_axis, .. } = geometry;
    let steps = quads(reduced, reduced_axis.extent);
    let team = tuning.team(outputs, steps / tuning.along_block, tuning.max_team / neighbours);
    let group = if team > 1 && neighbours > 1 { team * neighbours } else { tuning.group };
    let walk = Walk::new(group as u32).interleaved(neighbours > 1);
    tuning.share(walk, team, tuning.along_block, Tasks { units: outputs, steps, width: 4 })
}

/// The walk of a grouped reduction on a GPU. An invocation takes `run` quads, or fewer if the device would be idle.
pub(super) fn by_groups_on_a_gpu(geometry: Geometry, run: usize) -> Walk {
    let Geometry { outputs: lines, reduced, kept_axis, reduced_axis } = geometry;
    let (group, quads) = (GROUPING_TEAM as usize, reduced.div_ceil(4));
    let is_across = kept_axis.stride < reduced_axis.stride;
    let neighbours = if is_across { kept_axis.extent.min(tuning::GROUPED_NEIGHBOURS) } else { 1 };
    let team = (group / neighbours.next_power_of_two()).min(quads.next_power_of_two());
    let run = run.min(lines.saturating_mul(quads) / tuning::GROUPED_INVOCATIONS).max(1);
    Walk::new(GROUPING_TEAM).team(team as u32).interleaved(neighbours > 1).steps(run)
}

/// The walk in bands of rows. Each band is as short as its scratch allows, so that its pages stay
/// in a CPU's TLB while it is read from left to right.
pub(super) fn bands(geometry: Geometry) -> Walk {
    let (narrow, Geometry { outputs, reduced, .. }) = (&tuning::NARROW, geometry);
    let (units, bands) = (outputs / (4 * tuning::BAND_SPAN), (reduced / tuning::MIN_PART).max(1));
    let run = reduced.div_ceil(bands).max(1);
    let tasks = units.saturating_mul(bands);
    let rounds = (tasks / narrow.invocations).min(narrow.steps_per_invocation.div_ceil(run));
    let walk = Walk::new(narrow.group as u32).direction(Direction::Bands);
    walk.span(tuning::BAND_SPAN as u32).steps(run).rounds(rounds)
}

/// The walk in streams. Its bands are as tall as leave enough workgroups, since each has a row of states to merge.
pub(super) fn streams(geometry: Geometry) -> Walk {
    let (narrow, Geometry { outputs, reduced, kept_axis, .. }) = (&tuning::NARROW, geometry);
    let stretch = 4 * narrow.group * tuning::STREAM_SPAN;
    let stretches = (outputs / kept_axis.extent.max(1) * kept_axis.extent.div_ceil(stretch)).max(1);
    let bands =
        tuning::STREAM_GROUPS.div_ceil(stretches).min(reduced / tuning::MIN_STREAM_BAND).max(1);
    let walk = Walk::new(narrow.group as u32).direction(Direction::Streams).block(tuning::STREAMS);
    walk.span(tuning::STREAM_SPAN as u32).steps(reduced.div_ceil(bands).max(1))
}

/// Whether a matrix is large enough for streams to beat bands, on a processor that suits them.
pub(super) fn streams_pay(geometry: Geometry) -> bool {
    let Geometry { outputs, reduced, kept_axis, .. } = geometry;
    kept_axis.extent >= tuning::MIN_STREAM_COLUMNS
        && reduced >= tuning::MIN_STREAM_LINES
        && outputs.saturating_mul(reduced) >= tuning::MIN_STREAM_ELEMENTS
}

fn across(tuning: &Tuning, geometry: Geometry) -> Walk {
    let Geometry { outputs, reduced, kept_axis, .. } = geometry;
    let units = quads(outputs, kept_axis.extent);
    let team =
        tuning.team(units, reduced / tuning.across_block, tuning.max_team / tuning.across_quads);
    let walk = Walk::new(tuning.group as u32).direction(Direction::Across).interleaved(true);
    tuning.share(walk, team, tuning.across_block, Tasks { units, steps: reduced, width: 1 })
}

/// Whether bands beat a walk down one vector of columns at a time, for elements of this many bytes.
pub(super) fn bands_pay(geometry: Geometry, element_bytes: usize) -> bool {
    let Geometry { outputs, reduced, kept_axis, reduced_axis, .. } = geometry;
    // Smaller elements take longer to unpack than to fetch, unless the CPU cannot fetch ahead.
    let waits_for_memory =
        element_bytes >= 4 || reduced_axis.stride > tuning::LONGEST_PREFETCHED_STRIDE;
    let padded = kept_axis.extent.next_multiple_of(tuning::BAND_SPAN * tuning::VECTOR_OF_QUADS);
    waits_for_memory
        && padded - kept_axis.extent <= kept_axis.extent / tuning::COLUMNS_PER_IDLE_ONE
        && reduced >= tuning::MIN_BAND_LINES
        && outputs.saturating_mul(reduced) >= tuning::MIN_BAND_ELEMENTS
}

/// The work of a walk: `units` independent tasks of `steps` steps each.
struct Tasks {
    units: usize,
    steps: usize,
    /// The elements of one output that a step takes.
    width: usize,
}

impl Tuning {
    /// The size of a team: as many invocations as keep the device busy, but no more than have a
    /// block each.
    fn team(&self, units: usize, blocks: usize, most: usize) -> usize {
        let wanted = (self.invocations / units.max(1)).max(self.min_team);
        1 << wanted.min(blocks).min(most).max(1).ilog2()
    }

    /// Divides `tasks` into parts and rounds.
    fn share(&self, walk: Walk, team: usize, block: usize, tasks: Tasks) -> Walk {
        let Tasks { units, steps, width } = tasks;
        // Two parts do not pay for the dispatch that merges them.
        let wanted =
            Some(self.invocations / (units.max(1) * team)).filter(|&parts| parts > 2).unwrap_or(1);
        let shortest = (tuning::MIN_PART / width).max(team * self.min_run);
        let is_small = units.div_ceil(self.group).saturating_mul(steps) <= self.max_unsplit;
        let parts = if is_small { 1 } else { wanted.min(steps / shortest).max(1) };
        let run = steps.div_ceil(parts * team).max(1);
        // Fewer blocks mean fewer pipelines, at the price of a few masked loads.
        let block = if run < 4 { run } else { run.next_power_of_two() }.min(block);
        let rounds = (self.steps_per_invocation / run).min(units / self.invocations);
        walk.team(team as u32).block(block as u32).steps(run).rounds(rounds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dtype::DType;
    use crate::launch::Operand;
    use crate::layout::{Axes, Layout, Slice};

    fn strategy(layout: Layout, axes: impl Into<Axes>) -> Strategy {
        let axes = axes.into().resolve(layout.rank()).unwrap();
        let operand = Operand::pending(&[], DType::F32).unwrap().with_layout(layout);
        Strategy::of(Geometry::new(&operand.into(), axes))
    }

    #[test]
    fn strategies_follow_memory_order_and_not_axis_numbers() {
        let dense = |shape: &[usize]| Layout::dense(shape).unwrap();
        assert_eq!(strategy(dense(&[40, 50, 60]).transpose(), ..), Strategy::Whole);
        assert_eq!(strategy(dense(&[100, 100]), 1), Strategy::LongRows);
        assert_eq!(strategy(dense(&[100, 100]).transpose(), 1), Strategy::Columns);
        assert_eq!(strategy(dense(&[32, 64, 56, 56]), [0, 2, 3]), Strategy::LongRows);
        assert_eq!(strategy(dense(&[9999, 3]), 1), Strategy::ShortRows);
        assert_eq!(strategy(dense(&[9999, 3]), 0), Strategy::Tall);
        assert_eq!(
            strategy(dense(&[9999]).slice(0, Slice::from(..).step(2)).unwrap(), 0),
            Strategy::Strided
        );
    }
}
