//! Plans the launch of the skeletons that take elements in order: scans, and compaction.
//! `glsl/include/vkarray/internal/scan.glsl` explains their parts and their scratch.

mod compact;
mod record;

pub use compact::compact_digest;

use super::builder::{Roles, count};
use super::map::split_column;
use super::reduce::Inputs;
use super::tiling::{Tiling, scratch_room};
use super::walk::LOOP_BUDGET;
use super::{Accumulator, Direction, Input, Operand, Walk};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::layout::{Axis, AxisSet, Layout, Space};
use crate::link::MAX_STATE_BYTES;
use crate::program::Float64Slowness;

/// What any accumulator is taken to cost for an element, which is added twice and finished.
const SCANNING_COST: u32 = 32;
/// The loop passes of an element, and of a part's total, if the driver unrolled nothing.
const PASSES_PER_ELEMENT: u32 = 3;
const PASSES_PER_TOTAL: usize = 12;
/// Workgroups of this size are a GPU's, where a team scans the totals of a line.
const MIN_GROUP_FOR_TEAMS: u32 = 64;

/// What to scan.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'a> {
    /// One for each of the accumulator's, all of one shape.
    pub(crate) inputs: &'a [Input],
    /// They are taken in row-major order. With an output, there is only one.
    pub(crate) axes: AxisSet,
    pub(crate) exclusive: bool,
    pub(crate) reverse: bool,
    pub(crate) skip_nan: bool,
    pub(crate) accumulator: &'a Accumulator,
    /// Of the inputs' shape. A compaction has none.
    pub(crate) output: Option<&'a Operand>,
}

pub(crate) struct ScanPlan<'a> {
    scan: Scan<'a>,
    inputs: Inputs<'a>,
    walk: Walk,
    /// That of the dispatch which scans the totals of the parts.
    totals_team: u32,
    state_bytes: u32,
    /// The time that one element takes.
    time: u32,
    /// Its reduced axes are the scan's, slowest first.
    tiling: Tiling,
}

/// A tile, with its axes in the order of the skeleton.
struct Arranged {
    space: Space,
    lines: usize,
    units: usize,
    steps: usize,
    /// The steps of a part.
    run: usize,
    parts: usize,
}

impl<'a> ScanPlan<'a> {
    /// The inputs have elements.
    pub(crate) fn new(scan: Scan<'a>, walk: Walk, device: &Capabilities) -> Result<Self> {
        let Scan { accumulator, output, .. } = scan;
        let inputs = Inputs::new(scan.inputs, accumulator)?;
        let input = inputs.joined();
        if let Some(output) = output.filter(|output| output.shape() != input.shape()) {
            let (expected, actual) = (input.shape().to_vec(), output.shape().to_vec());
            return Err(Error::ShapeMismatch { what: "the output", expected, actual });
        }
        if accumulator.ledger.is_some() || accumulator.positions || accumulator.results > 1 {
            return Err(Error::invalid(
                "scan",
                "its accumulator must have one result, and no ledger or positions",
            ));
        }
        let state_bytes = accumulator.shader.large_state_bytes()?;
        let has_teams = state_bytes <= MAX_STATE_BYTES && !accumulator.shader.has_large_state()?;
        let direction =
            if walk.direction.is_across() { Direction::Bands } else { Direction::Along };
        let (cost, passes) = input.program.cost();
        let passes = passes.saturating_add(accumulator.passes);
        let walk = walk.direction(direction).interleaved(false).team(if has_teams {
            walk.team
        } else {
            1
        });
        let walk = walk.bounded(device, (cost.saturating_add(accumulator.cost), passes));
        let walk = walk.within_loop_budget(Self::passes_of(input, accumulator));

        let operands = input.operands.iter().chain(output).map(|operand| (operand, 0));
        let time = Self::time_of(input, accumulator, Float64Slowness::of(device));
        let tiling = Tiling::in_order(ordered_space(&scan, input)?, operands, time, device)?;
        let totals_team = if has_teams && walk.group >= MIN_GROUP_FOR_TEAMS {
            1 << walk.group.ilog2()
        } else {
            1
        };
        let mut plan = Self { scan, inputs, walk, totals_team, state_bytes, time, tiling };
        // Each band is then a dispatch, which starts from the states that the one before it left.
        while plan.walk.one_pass
            && plan.is_across()
            && plan.arrange(&plan.tiling.tile).parts > 1
            && plan.tiling.halve_largest(|reduced| reduced)
        {}
        let max_parts =
            totals_team as usize * LOOP_BUDGET / (PASSES_PER_TOTAL + accumulator.passes as usize);
        while plan.arrange(&plan.tiling.tile).parts > max_parts.max(1)
            && plan.tiling.halve_largest(|reduced| reduced)
        {}
        while plan.scratch_bytes() > scratch_room(device)
            && (plan.tiling.halve_largest(|reduced| !reduced)
                || plan.tiling.halve_largest(|reduced| reduced))
        {}
        Ok(plan)
    }

    /// Of one element, which a team reads twice.
    fn passes_of(input: &Input, accumulator: &Accumulator) -> u32 {
        let own = input.program.cost().1.saturating_mul(2).saturating_add(accumulator.passes);
        own.saturating_add(PASSES_PER_ELEMENT)
    }

    fn time_of(input: &Input, accumulator: &Accumulator, slowness: Float64Slowness) -> u32 {
        let own = (SCANNING_COST.saturating_add(accumulator.cost), accumulator.passes);
        slowness
            .time_of(own, accumulator.needs_float64())
            .saturating_add(input.program.time(slowness).saturating_mul(2))
    }

    fn is_across(&self) -> bool {
        self.walk.direction == Direction::Bands
    }

    /// Along, the scan's axes are the columns and the line axes. Across, its axis is the first line axis.
    fn arrange(&self, tile: &Space) -> Arranged {
        let (mut space, kept) = (tile.clone(), tile.parts().0.len());
        space.axes[kept..].reverse();
        if self.is_across() {
            let unit = Axis {
                extent: 1,
                reduced: false,
                strides: tile.offsets.iter().map(|_| 0).collect(),
            };
            let along =
                if space.axes.len() > kept { space.axes.remove(kept) } else { unit.clone() };
            if kept == 0 {
                space.axes.push(unit);
            }
            space.axes.insert(1, along);
        }
        let (roles, lines) = (self.roles(&space), tile.counts().0);
        let (units, steps) = match self.is_across() {
            true => (
                count(&roles.lines[1..]) * self.walk.spans_of(roles.quads()),
                roles.lines[0].extent,
            ),
            false => (lines, count(roles.lines) * roles.quads()),
        };
        let (team, block) = (self.walk.team as usize, self.walk.block as usize);
        let run = (team * self.walk.run.min(steps)).next_multiple_of(team * block);
        Arranged { lines, units, steps, run, parts: steps.div_ceil(run), space }
    }

    fn roles<'s>(&self, space: &'s Space) -> Roles<'s> {
        let (outer, inner) =
            if self.is_across() { (&[][..], &space.axes[..]) } else { space.parts() };
        let (column, lines) = split_column(inner);
        Roles { space, outer, lines, column }
    }

    /// Whether a tile that is in these parts goes by way of their totals. A compaction counts them for its result.
    fn finds_totals(&self, parts: usize) -> bool {
        parts > 1 || self.scan.output.is_none()
    }

    fn scratch_bytes(&self) -> u64 {
        let Arranged { lines, parts, .. } = self.arrange(&self.tiling.tile);
        let slots = if self.finds_totals(parts) {
            1 + parts
        } else {
            self.tiling.splits_reduction().into()
        };
        // The messages of one pass take four words for each part, and as many besides.
        let bytes = if self.walk.one_pass { self.state_bytes.max(16) } else { self.state_bytes };
        (slots as u64).saturating_mul(lines as u64).saturating_mul(bytes.into())
    }
}

/// The lines in the memory order of the input, and then the scan's axes in the order that it takes them.
fn ordered_space(scan: &Scan<'_>, input: &Input) -> Result<Space> {
    let (shape, output) = (input.shape(), scan.output.map(Operand::layout));
    let across = Input { shape: scan.axes.reduce(shape, true).into(), ..input.clone() };
    let (mut space, _) = across.space(AxisSet::default(), output.as_slice());

    let extent = |(axis, &extent)| if scan.axes.contains(axis) { extent } else { 1 };
    let order = Layout::dense(&shape.iter().enumerate().map(extent).collect::<Vec<_>>())?;
    let layouts: Vec<_> =
        input.operands.iter().map(Operand::layout).chain(output).chain([&order]).collect();
    let along = Space::new(order.shape(), AxisSet::default(), &layouts, layouts.len() - 1);
    for mut axis in along.axes.into_iter().rev() {
        axis.strides.pop();
        if scan.reverse {
            axis.flip(&mut space.offsets);
        }
        space.axes.push(Axis { reduced: true, ..axis });
    }
    Ok(space)
}
