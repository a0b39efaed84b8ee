//! Plans the launch of the skeletons that take elements in order: scans, and compaction.
//! `glsl/include/vkarray/internal/scan.glsl` explains their parts and their scratch.

mod compact;
mod record;

pub(crate) use compact::compact_digest;

use super::reduce::Inputs;
use super::roles::Roles;
use super::shares::Shares;
use super::tiling::{MAX_SCRATCH, Tiling, scratch_room};
use super::walk::LOOP_BUDGET;
use super::{Accumulator, Direction, Epilogue, Input, Operand, Walk};
use crate::device::{Capabilities, DeviceKind};
use crate::error::{Error, Result};
use crate::layout::{Axis, AxisSet, Layout, Space, count};
use crate::link::MAX_STATE_BYTES;
use crate::program::Float64Slowness;
use smallvec::smallvec;

/// What any accumulator is taken to cost for an element, which is added twice and finished.
const SCANNING_COST: u32 = 32;
/// The loop passes that a skeleton takes for an element, if the driver unrolls nothing.
const PASSES_PER_ELEMENT: u32 = 3;
/// The loop passes that scanning the total of one part takes.
const PASSES_PER_TOTAL: usize = 12;
/// From this workgroup size on, the walk is taken to be a GPU's, and a team scans the totals of a
/// line's parts.
const MIN_GROUP_FOR_TEAMS: u32 = 64;

/// The quads of a part, where invocations take the place of a team.
const LONE_RUN: usize = 32;

/// What to scan.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'a> {
    /// The inputs, one for each that the accumulator takes, all of one shape.
    pub(crate) inputs: &'a [Input],
    /// The axes to scan, whose elements are taken in row-major order. Only a compaction has more
    /// than one.
    pub(crate) axes: AxisSet,
    pub(crate) exclusive: bool,
    pub(crate) reverse: bool,
    pub(crate) skip_nan: bool,
    pub(crate) accumulator: &'a Accumulator,
    /// The output, which has the inputs' shape. A compaction has none.
    pub(crate) output: Option<&'a Operand>,
    /// The epilogue that `output` leads to, [in this kernel](Epilogue::in_kernel).
    pub(crate) epilogue: Option<&'a Epilogue>,
}

impl Scan<'_> {
    /// The operands that follow the inputs' in a space.
    fn later_operands(&self) -> impl Iterator<Item = &Operand> {
        self.output.into_iter().chain(self.epilogue.into_iter().flat_map(Epilogue::operands))
    }
}

/// A scan, with its walk brought within the limits of a device, and its space cut into tiles.
pub(crate) struct ScanPlan<'a> {
    scan: Scan<'a>,
    inputs: Inputs<'a>,
    walk: Walk,
    /// The team size of the dispatch that scans the totals of the parts.
    totals_team: u32,
    state_bytes: u32,
    /// The time that one element takes.
    time: u32,
    /// The loop passes of one element.
    passes: u32,
    /// The tiles. The reduced axes of their space are the scan's, slowest first.
    tiling: Tiling,
}

impl<'a> ScanPlan<'a> {
    /// Plans `scan`, whose inputs must not be empty.
    pub(crate) fn new(scan: Scan<'a>, walk: Walk, device: &Capabilities) -> Result<Self> {
        let Scan { accumulator, output, .. } = scan;
        let inputs = Inputs::new(scan.inputs, accumulator)?;
        let input = inputs.joined();
        if let Some(output) = output {
            Error::check_shape("the output", input.shape(), output.shape())?;
        }
        if accumulator.ledger.is_some() || accumulator.positions || accumulator.results > 1 {
            let cause = "its accumulator must have one result, and no ledger or positions";
            return Err(Error::invalid("scan", cause));
        }
        let state_bytes = accumulator.shader.large_state_bytes()?;
        let has_teams = state_bytes <= MAX_STATE_BYTES && !accumulator.shader.has_large_state()?;
        let direction = match walk.direction {
            Direction::Across => Direction::Bands,
            Direction::Repeat => Direction::Along,
            own => own,
        };
        let walk = walk.direction(direction).interleaved(false).team(if has_teams {
            walk.team
        } else {
            1
        });
        // A team has six more copies of `merge`, which take a GPU's driver many seconds to compile if that is long.
        let is_alone = walk.has_teams() && accumulator.is_costly_in_software(device);
        let walk = if is_alone { walk.team(1).steps(LONE_RUN) } else { walk };
        let (cost, input_passes) = input.program.cost();
        let passes = input_passes.saturating_add(accumulator.passes);
        let after = scan.epilogue.map_or(0, |epilogue| epilogue.input.program.cost().0);
        let cost = (cost.saturating_add(accumulator.cost).saturating_add(after), passes);
        let walk = walk.streaming_if(has_teams, cost).within_registers(accumulator, input, device);
        let walk = walk.bounded(device, cost);
        // A team computes each element twice: for the total of its block, and for its result.
        let passes = passes.saturating_add(input_passes).saturating_add(PASSES_PER_ELEMENT);
        let walk = walk.within_loop_budget(passes);
        let slowness = Float64Slowness::of(device);
        let after = scan.epilogue.map_or(0, |epilogue| epilogue.input.program.time(slowness));
        let computing = input.program.time(slowness).saturating_mul(2).saturating_add(after);
        let time = accumulator.adding_time(SCANNING_COST, slowness).saturating_add(computing);

        let operands =
            input.operands.iter().chain(scan.later_operands()).map(|operand| (operand, 0));
        let whole = ordered_space(&scan, input)?;
        let tiling = Tiling::whole(whole.clone(), true).fit(operands, time, device)?;
        let has_totals_team = has_teams && walk.group >= MIN_GROUP_FOR_TEAMS;
        let totals_team = if has_totals_team { 1 << walk.group.ilog2() } else { 1 };
        let mut plan = Self { scan, inputs, walk, totals_team, state_bytes, time, passes, tiling };

        // Lines that are scanned whole stay so, as parts would be read twice.
        if device.kind() != DeviceKind::Cpu
            && !walk.one_pass
            && let planned @ Shares { parts: 2.., .. } = plan.arrange(&whole).1
        {
            let invocations = |walk| plan.arrange_for(walk, &plan.tiling.tile).1.invocations(walk);
            plan.walk = walk.filling_tiles(planned.invocations(walk), invocations);
        }
        let passes_per_total = PASSES_PER_TOTAL + accumulator.passes as usize;
        let max_parts = match walk.one_pass && plan.is_across() {
            // Each band is then a dispatch, which starts from the states that the one before it left.
            true => 1,
            false => (totals_team as usize * LOOP_BUDGET / passes_per_total).max(1),
        };
        while plan.arrange(&plan.tiling.tile).1.parts > max_parts
            && plan.tiling.halve_largest(|reduced| reduced)
        {}
        let room = scratch_room(MAX_SCRATCH, device);
        while plan.scratch_bytes() > room && plan.tiling.halve_outputs_first() {}
        Ok(plan)
    }

    /// Whether a quad has one element of each of four neighbouring lines.
    fn is_across(&self) -> bool {
        self.walk.direction.has_spans()
    }

    /// Puts the axes of `tile` in the order that the skeleton wants, and shares out its work. For a
    /// walk along, the scan's axes become the columns and the line axes. For a walk across, its one
    /// axis becomes the first line axis.
    fn arrange(&self, tile: &Space) -> (Space, Shares) {
        self.arrange_for(self.walk, tile)
    }

    /// [`Self::arrange`] under a `walk` that differs from the plan's in its runs.
    fn arrange_for(&self, walk: Walk, tile: &Space) -> (Space, Shares) {
        let (mut space, kept) = (tile.clone(), tile.parts().0.len());
        space.axes[kept..].reverse();
        if self.is_across() {
            let unit =
                Axis { extent: 1, reduced: false, strides: smallvec![0; tile.offsets.len()] };
            let along =
                if space.axes.len() > kept { space.axes.remove(kept) } else { unit.clone() };
            if kept == 0 {
                space.axes.push(unit);
            }
            space.axes.insert(1, along);
        }
        let (roles, outputs) = (self.roles(&space), tile.counts().0);
        let spans = walk.spans_of(roles.quads());
        let (units, steps) = match self.is_across() {
            true => (count(&roles.lines[1..]) * spans, roles.lines[0].extent),
            false => (outputs, roles.quads_of_all_lines()),
        };
        let (team, block) = (walk.team as usize, walk.block as usize);
        let run = (team * walk.run.min(steps)).next_multiple_of(team * block);
        (space, Shares { outputs, units, steps, run, parts: steps.div_ceil(run) })
    }

    /// The roles of the axes of a space that [`Self::arrange`] has made.
    fn roles<'s>(&self, space: &'s Space) -> Roles<'s> {
        if self.is_across() { Roles::new(space, &[], &space.axes) } else { Roles::along(space) }
    }

    /// Whether a tile of this many `parts` first finds the total of each. A compaction always does,
    /// as it needs the count for its result.
    fn finds_totals(&self, parts: usize) -> bool {
        parts > 1 || self.scan.output.is_none()
    }

    /// The bytes of scratch that any tile needs: a slot for the carry between tiles, and one for
    /// each part.
    fn scratch_bytes(&self) -> u64 {
        let (_, Shares { outputs: lines, parts, .. }) = self.arrange(&self.tiling.tile);
        let slots = if self.finds_totals(parts) {
            1 + parts
        } else {
            (self.tiling.splits_reduction() || self.walk.direction == Direction::Streams).into()
        };
        // A scan in one pass uses scratch for its messages: four words for each part, and four more
        // for its counter.
        let bytes = if self.walk.one_pass { self.state_bytes.max(16) } else { self.state_bytes };
        (slots as u64).saturating_mul(lines as u64).saturating_mul(bytes.into())
    }
}

/// The space of a scan: its lines in the memory order of the input, and then its own axes, slowest
/// first. Those are flipped if it runs in reverse.
fn ordered_space(scan: &Scan<'_>, input: &Input) -> Result<Space> {
    let (shape, output) =
        (input.shape(), Vec::from_iter(scan.later_operands().map(Operand::layout)));
    let across = Input { shape: scan.axes.reduce(shape, true).into(), ..input.clone() };
    let (mut space, _) = across.space(AxisSet::default(), output.as_slice());

    let order = Layout::dense(&scan.axes.line_shape(shape))?;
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
