//! Names the strategy of a scan, and shapes a walk for it. Pure functions of the geometry.

use super::tuning::{
    self, BAND_ELEMENTS, BLOCK, MIN_BAND, MIN_BANDED_COLUMNS, MIN_COLUMNS, MIN_PART, Tuning,
};
use crate::extend::{Direction, KernelShape, Walk};
use crate::launch::Geometry;

/// A way to share out the lines of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strategy {
    /// An invocation or a team takes a whole line, as far as the drivers' limit on loops allows.
    Rows,
    /// An invocation takes neighbouring lines side by side.
    Columns,
    /// For a CPU: a workgroup takes many neighbouring lines, a few rows at a time from left to right.
    Streams,
    /// A line is cut into parts, whose totals are found and scanned first.
    Parts,
    /// A GPU scans the parts of a long line in one dispatch, each invocation taking one block. The accumulator
    /// needs `restore`, as `<vkarray/scans.glsl>` describes.
    OnePass,
}

impl Strategy {
    pub(super) fn of(shape: KernelShape, geometry: Geometry) -> Self {
        let (tuning, Geometry { outputs, reduced, kept_axis, reduced_axis, .. }) =
            (of(shape), geometry);
        let (quads, elements) = (reduced.div_ceil(4), outputs.saturating_mul(reduced));
        let is_idle = outputs.saturating_mul(tuning.team(quads)) < tuning.invocations;
        let is_across = kept_axis.stride < reduced_axis.stride && kept_axis.extent >= MIN_COLUMNS;
        let along =
            if is_idle && reduced > tuning.longest_lone_line { Self::Parts } else { Self::Rows };
        if shape == KernelShape::Wide {
            return if is_across { Self::Columns } else { along };
        }
        // A CPU gains by taking long lines side by side only if it can load them as quads, and does not have them in a cache.
        let is_short = reduced <= tuning::SHORT_LINE && outputs >= tuning::MANY_LINES;
        let is_wide = kept_axis.extent >= tuning::MIN_STREAM_COLUMNS;
        let is_cached = !is_wide
            && elements <= tuning::MAX_CACHED
            && (tuning::LONG_LINE..=tuning.longest_lone_line).contains(&reduced);
        let least =
            if is_short { tuning::MIN_SHORT_STREAM_ELEMENTS } else { tuning::MIN_STREAM_ELEMENTS };
        let streams_pay =
            is_wide && kept_axis.stride == 1 && elements >= least && !is_tall(geometry);
        match (is_across && kept_axis.stride <= 1 && !is_cached) || is_short {
            true if streams_pay => Self::Streams,
            true => Self::Columns,
            false => along,
        }
    }

    pub(super) fn walk(self, shape: KernelShape, geometry: Geometry) -> Walk {
        let (tuning, Geometry { outputs, reduced, .. }) = (of(shape), geometry);
        let (walk, quads) = (Walk::new(tuning.group as u32), reduced.div_ceil(4).max(1));
        match self {
            Self::Rows => {
                let walk = walk.team(tuning.team(quads) as u32).block(block(quads));
                walk.rounds(tuning.rounds(outputs, quads))
            }
            Self::Columns => {
                let units = outputs.div_ceil(4 * tuning.span as usize).max(1);
                let is_small = outputs.saturating_mul(reduced) < tuning.min_split;
                let parts = if is_small { 1 } else { tuning.parts_of_columns(units, reduced) };
                let walk = walk.direction(Direction::Bands).span(tuning.span);
                let is_wide = geometry.kept_axis.extent >= MIN_BANDED_COLUMNS;
                if shape == KernelShape::Narrow && is_wide && is_tall(geometry) {
                    return walk.steps(MIN_PART);
                }
                if shape == KernelShape::Narrow && parts == 1 && is_wide {
                    let height = (BAND_ELEMENTS / outputs.max(1)).max(MIN_BAND);
                    return walk.steps(height).in_one_pass(true);
                }
                let run = reduced.div_ceil(parts).max(1);
                walk.steps(run).rounds(tuning.rounds(units, run))
            }
            Self::Streams => {
                let (group, walk) = (tuning::NARROW.group, Walk::new(tuning::NARROW.group as u32));
                let span = (outputs / (4 * group * tuning::STREAM_GROUPS))
                    .clamp(tuning::MIN_STREAM_SPAN, tuning::MAX_STREAM_SPAN);
                walk.direction(Direction::Streams)
                    .block(tuning::STREAMS)
                    .span(1 << span.ilog2())
                    .in_one_pass(true)
            }
            Self::Parts => long_line(shape, reduced),
            Self::OnePass => {
                let group = tuning::WIDE.group as u32;
                Walk::new(group).team(group).block(BLOCK as u32).steps(BLOCK).in_one_pass(true)
            }
        }
    }
}

/// The walk in parts of a line of `length` elements.
pub(in crate::ops) fn long_line(shape: KernelShape, length: usize) -> Walk {
    let (tuning, quads) = (of(shape), length.div_ceil(4).max(1));
    let team = tuning.team(quads);
    // A short line has short parts, so that they still fill the device.
    let run = (quads / tuning.invocations)
        .clamp(MIN_PART.div_ceil(team), tuning.part_run.max(MIN_PART / team));
    Walk::new(tuning.group as u32).team(team as u32).block(block(quads)).steps(run)
}

/// The elements of each part of [`Strategy::OnePass`].
pub(super) const ONE_PASS_PART: usize = 4 * BLOCK * tuning::WIDE.group;

fn of(shape: KernelShape) -> &'static Tuning {
    if shape == KernelShape::Wide { &tuning::WIDE } else { &tuning::NARROW }
}

/// Whether a CPU finds too few columns to share out, and enough rows to cut them into parts.
fn is_tall(Geometry { outputs, reduced, .. }: Geometry) -> bool {
    outputs < tuning::TALL_BELOW_COLUMNS && reduced >= tuning::TALL_FROM_ROWS
}

fn block(quads: usize) -> u32 {
    quads.min(BLOCK) as u32
}

impl Tuning {
    /// The size of a team for a line of `quads`: no more invocations than have a block each.
    fn team(&self, quads: usize) -> usize {
        1 << (quads / BLOCK).clamp(1, self.max_team).ilog2()
    }

    /// The parts of each column of `rows`, for `units` quads or spans of columns. There are several only if the device would
    /// be idle, and they are short only if it still would be.
    fn parts_of_columns(&self, units: usize, rows: usize) -> usize {
        let needed = (self.invocations / units).min(rows / self.min_idle_part);
        if needed <= 1 {
            1
        } else {
            needed.max((self.all_invocations / units).min(rows / MIN_PART))
        }
    }

    fn rounds(&self, units: usize, steps: usize) -> usize {
        (self.steps_per_invocation / steps).min(units / (32 * self.invocations))
    }
}
