//! Plans the launch of the reduction skeletons: how the work is tiled and shared out.
//!
//! An output here is one element of the reduced array. Its total is gathered in one of two ways: teams reduce
//! its [`parts`] to states, which are then merged, or atomics add its elements to a [`ledger`]. `groups` does
//! either for a reduction by keys, and `ranges` for one over ranges.

mod accumulator;
mod dispatch;
mod fold;
mod groups;
mod inputs;
mod ledger;
mod parts;
#[cfg(test)]
mod properties;
mod ranges;

#[cfg(test)]
mod tests;

pub use accumulator::Accumulator;
pub(crate) use groups::{GROUPING_TEAM, Gathering, Groups};
pub(super) use inputs::Inputs;
pub use ledger::Ledger;
pub(crate) use ranges::{RangePlan, RangeTile, RangeWalks};

use super::builder::{ONE_RESULT, Planes};
use super::map::drop_repeats;
use super::roles::Roles;
use super::shares::Shares;
use super::strips::in_strips;
use super::tiling::{MAX_SCRATCH, Tiling, scratch_room, work};
use super::{Commands, Direction, Epilogue, Input, Launcher, Operand, Walk};
use crate::device::{Capabilities, DeviceKind};
use crate::error::{Error, Result};
use crate::layout::{Axis, AxisSet, Layout, Space, count};
use crate::program::Float64Slowness;
use dispatch::Recorder;
use ledger::{HANDING_IN_TIME, LEDGER_COST, Ledgers, SETTLING_COST};
use parts::MAX_PARTS;
use smallvec::SmallVec;

/// Up to this many elements for each output, storing the outputs costs more than loading the
/// elements.
const STORE_BOUND_ELEMENTS: usize = 8;

/// The cost of adding an element, beyond what the accumulator states. `program/time.rs` turns costs into
/// times.
const ADDING_COST: u32 = 6;
/// The least cost of finishing an output, which is turning its total into its results.
const FINISHING_COST: u32 = 32;
/// The longest line that an accumulator with a large state and no ledger may reduce. One invocation merges all its parts, within the drivers' limit on loop passes.
const MAX_IN_LARGE_STATE: usize = 1 << 12;

/// What to reduce.
#[derive(Clone, Copy)]
pub(crate) struct Reduction<'a> {
    /// The inputs, one for each that the accumulator takes, all of one shape.
    pub(crate) inputs: &'a [Input],
    /// The axes that are reduced.
    pub(crate) axes: AxisSet,
    pub(crate) skip_nan: bool,
    pub(crate) accumulator: &'a Accumulator,
    pub(crate) output: &'a Operand,
    /// A value for each output, such as a given mean, that the settling of a ledger reads. It has
    /// extent 1 on the reduced axes.
    pub(crate) per_output: Option<&'a Operand>,
    /// The epilogue that `output` leads to, [in this kernel](Epilogue::in_kernel). Both have extent 1 on the reduced axes.
    pub(crate) epilogue: Option<&'a Epilogue>,
}

/// The form in which an output's unfinished total is kept in scratch.
#[derive(Clone, Copy)]
enum Totals {
    /// States of the accumulator, each of this many bytes.
    States { bytes: u32 },
    /// One or more copies of a ledger.
    Ledgers(Ledgers),
}

/// A reduction, with its walk brought within the limits of a device, and its space cut into tiles.
pub(crate) struct ReductionPlan<'a> {
    reduction: Reduction<'a>,
    inputs: Inputs<'a>,
    walk: Walk,
    /// The row-major index of each element among those reduced with it, if that is wanted.
    positions: Option<Operand>,
    /// The range of groups that this plan reduces, if the call has keys.
    groups: Option<Groups>,
    /// How many values the accumulator gives for each output, such as 2 for a mean and a variance, and the
    /// stride from one to the next. Several lie along an extra last axis of the output.
    planes: Planes,
    /// The number of elements of each output. [`Direction::Repeat`] reads one of them, and counts
    /// it this many times.
    repeats: usize,
    totals: Totals,
    /// The most loop passes that computing and adding one element take. Some drivers limit the total of an
    /// invocation.
    passes: u32,
    /// The time of computing one element and adding it to a total, in simple operations.
    time: u32,
    /// The time of finishing one output, in simple operations.
    finishing_time: u64,
    /// The tilings of disjoint sets of outputs, which use the same scratch in turn. There are two only if
    /// `in_strips` cuts the columns into strips and leaves some over.
    tilings: SmallVec<[Tiling; 1]>,
}

impl<'a> ReductionPlan<'a> {
    /// Plans a reduction that has no groups.
    pub(crate) fn new(reduction: Reduction<'a>, walk: Walk, device: &Capabilities) -> Result<Self> {
        Self::of_groups(reduction, None, walk, device)
    }

    /// The plan's walk, totals and times, with no tiles yet.
    fn untiled(
        reduction: Reduction<'a>,
        groups: Option<Groups>,
        mut walk: Walk,
        device: &Capabilities,
    ) -> Result<Self> {
        let Reduction { axes, accumulator, .. } = reduction;
        let inputs = Inputs::new(reduction.inputs, accumulator)?;
        let shape = reduction.inputs[0].shape();
        let repeats = axes.count(shape);
        if repeats == 0 || walk.direction == Direction::Repeat {
            walk = walk.direction(Direction::Repeat).team(1);
        }
        let (cost, passes) = inputs.joined().program.cost();
        let cost = cost.saturating_add(accumulator.cost);
        // Streams keep their totals as states in scratch.
        let has_small_states =
            !accumulator.has_ledger() && !accumulator.shader.has_large_state()?;
        walk = walk.streaming_if(
            has_small_states && groups.is_none(),
            (cost, passes.saturating_add(accumulator.passes)),
        );
        if accumulator.shader.has_large_state()? {
            walk = walk.for_large_state();
        }
        // A walk across has a copy of the accumulator's code for each of up to 16 outputs. With f64 in software, those can
        // pass the stack that SwiftShader allows, and it then ends the process.
        if walk.direction.is_across()
            && device.quirks().slow_to_compile_long_kernels
            && accumulator.is_in_software(device)
        {
            walk.direction = Direction::Along;
        }
        walk = walk.within_registers(accumulator, inputs.joined(), device);
        let is_repeat = walk.direction == Direction::Repeat;
        let totals = match &accumulator.ledger {
            Some(_) if accumulator.positions && is_repeat && repeats > 1 => {
                let cause = "a ledger that reads positions cannot take repeats";
                return Err(Error::invalid("reduce", cause));
            }
            Some(ledger) => {
                let each = repeats / groups.as_ref().map_or(1, |groups| groups.of_all);
                Totals::Ledgers(Ledgers::new(accumulator, ledger, each, device)?)
            }
            None if groups.is_none()
                && repeats <= MAX_IN_LARGE_STATE
                && accumulator.shader.has_large_state()? =>
            {
                Totals::States { bytes: accumulator.shader.large_state_bytes()? }
            }
            None => Totals::States { bytes: accumulator.shader.state_bytes()? },
        };
        let (program, slowness) = (&inputs.joined().program, Float64Slowness::of(device));
        let least = if accumulator.has_ledger() { LEDGER_COST } else { ADDING_COST };
        let least = least + groups.as_ref().map_or(0, |groups| groups.gathering.cost());
        let walk = walk.bounded(device, (cost, passes));
        let passes = passes.saturating_add(accumulator.passes);
        let after = reduction.epilogue.map_or(0, |epilogue| epilogue.input.program.time(slowness));
        Ok(Self {
            passes,
            time: accumulator.adding_time(least, slowness).saturating_add(program.time(slowness)),
            finishing_time: finishing_time(accumulator, slowness) + u64::from(after),
            reduction,
            inputs,
            walk: walk.within_loop_budget(passes),
            positions: groups.as_ref().and_then(|groups| groups.positions.clone()),
            groups,
            planes: ONE_RESULT,
            repeats,
            totals,
            tilings: SmallVec::new(),
        })
    }

    /// Plans a reduction that may be grouped. With `groups`, `reduction.output` is the view of the output
    /// that belongs to the group `groups.first`, and the reduced axis must have elements.
    pub(crate) fn of_groups(
        reduction: Reduction<'a>,
        groups: Option<Groups>,
        walk: Walk,
        device: &Capabilities,
    ) -> Result<Self> {
        let mut plan = Self::untiled(reduction, groups, walk, device)?;
        let (Reduction { axes, accumulator, .. }, shape) = (reduction, reduction.inputs[0].shape());
        let is_repeat = plan.walk.direction == Direction::Repeat;
        let layout = plan.output_layout()?;
        if layout.is_empty() {
            return Ok(plan);
        }
        if accumulator.positions && !is_repeat && plan.positions.is_none() {
            plan.positions = Some(Operand::counting(axes.line_shape(shape))?);
        }
        if let Some(per_output) = reduction.per_output {
            Error::check_shape("the given mean", layout.shape(), per_output.shape())?;
        }
        let more: SmallVec<[_; 2]> =
            [&layout].into_iter().chain(plan.extras().map(Operand::layout)).collect();
        let (mut space, _) = plan.inputs.joined().space(axes, &more);
        if is_repeat {
            plan.drop_reduced_axes(&mut space)?;
        }
        drop_repeats(&mut space, plan.output_position())?;
        drop(more);
        if device.kind() == DeviceKind::Cpu && plan.walk.block > 1 && plan.may_go_in_step(&space) {
            // Such a walk is bound by its arithmetic, and a longer block is closed less often.
            let cost = plan.inputs.joined().program.cost().0.saturating_add(accumulator.cost);
            plan.walk = plan.walk.block(u32::MAX).bounded(device, (cost, plan.passes));
        }
        if plan.put_stores_first(&mut space) {
            in_strips(space).try_for_each(|space| plan.add_tiling(space, device))?;
        } else {
            plan.add_tiling(space, device)?;
        }
        Ok(plan)
    }

    /// Allocates the scratch, and appends the commands for every tile.
    pub(crate) fn record(&self, launcher: &Launcher, commands: &mut Commands) -> Result<()> {
        self.record_in(&mut None, launcher, commands)
    }

    /// [`Self::record`] in the scratch that an `earlier` plan of the call has left, if that is large enough. It leaves its own there.
    pub(crate) fn record_in(
        &self,
        earlier: &mut Option<Operand>,
        launcher: &Launcher,
        commands: &mut Commands,
    ) -> Result<()> {
        let bytes = self.tilings.iter().map(|tiling| self.scratch_for(tiling)).max().unwrap_or(0);
        let words = bytes.div_ceil(4) as usize;
        if words > earlier.as_ref().map_or(0, |scratch| scratch.layout.len()) {
            *earlier = Some(launcher.scratch(bytes)?);
        }
        let scratch = earlier
            .as_ref()
            .filter(|_| words > 0)
            .map(|all| all.slice(0, ..words as isize))
            .transpose()?;
        let output = self.output_position();
        let own = self.groups.iter().flat_map(|groups| [groups.count as u32, groups.first as u32]);
        let mut recorder = Recorder { plan: self, launcher, scratch, commands, own: own.collect() };
        for tiling in &self.tilings {
            for tile in tiling.tiles()? {
                let grouped = self.groups.as_ref().map(|all| all.as_axis_of(&tile.space, output));
                let outputs = grouped.as_ref().unwrap_or(&tile.space);
                match (self.totals, &self.groups) {
                    (Totals::Ledgers(ledgers), _) => {
                        recorder.on_ledgers(&tile, outputs, ledgers)?
                    }
                    (_, Some(groups)) => recorder.in_groups(&tile, outputs, groups.gathering)?,
                    (_, None) => recorder.in_parts(tiling, &tile)?,
                }
            }
        }
        Ok(())
    }

    /// The simple operations of the dispatch that walks `space`, without those of finishing its outputs. They include
    /// what each invocation does however short its line: adding to a ledger, or taking its part in a team that groups elements.
    fn walking_work(&self, space: &Space) -> u64 {
        let handing_in = self.reduction.accumulator.ledger.as_ref().map_or(0, |_| HANDING_IN_TIME);
        let invocations = (space.counts().0 as u64).saturating_mul(self.walk.team.into());
        let is_grouping = self.groups.is_some() && self.walk.has_teams();
        let own = handing_in + if is_grouping { groups::GROUPING_TIME } else { 0 };
        work(space, self.time).saturating_add(invocations.saturating_mul(own))
    }

    /// The simple operations of finishing all the outputs of `space`.
    fn finishing_work(&self, space: &Space) -> u64 {
        // One invocation of a team finishes the state, and the others wait, so the time counts for them all. Ledgers and groups
        // are finished by a dispatch of their own.
        let is_in_walk = matches!(self.totals, Totals::States { .. }) && self.groups.is_none();
        let invocations = if is_in_walk { self.walk.team } else { 1 };

        (space.counts().0 as u64).saturating_mul(self.finishing_time * u64::from(invocations))
    }

    /// Whether each invocation reduces one short row of outputs by itself, and some operand is the same for them all. If they also have one
    /// part, they take its lines in step.
    fn may_go_in_step(&self, space: &Space) -> bool {
        let (roles, operands) = (self.roles(space), &self.inputs.joined().operands);
        let is_shared = |at: usize| {
            operands[at].is_stored()
                && roles.moves(roles.lines, at)
                && !roles.moves(roles.outer, at)
        };
        (self.walk.direction, self.walk.team, roles.quads()) == (Direction::Across, 1, 1)
            && !(roles.outer.is_empty() || self.reduction.accumulator.has_ledger())
            && (0..operands.len()).any(is_shared)
    }

    /// The output's position among the operands of a space. It follows the operands of the inputs.
    fn output_position(&self) -> usize {
        self.inputs.joined().operands.len()
    }

    /// The number of outputs of each line: 1, or one for each group.
    fn group_count(&self) -> usize {
        self.groups.as_ref().map_or(1, |groups| groups.count)
    }

    /// The operands that follow the inputs' and the output in a space: the positions, those of the epilogue, and the value
    /// for each output.
    fn extras(&self) -> impl Iterator<Item = &Operand> {
        let of_epilogue = self.reduction.epilogue.into_iter().flat_map(Epilogue::operands);
        self.positions.iter().chain(of_epilogue).chain(self.reduction.per_output)
    }

    /// If each output has so few elements that the stores dominate, and the output is transposed to the
    /// input, moves the output's contiguous axis to the front of `space`. Quads then lie along it, so that
    /// the stores are contiguous. Returns whether it did.
    fn put_stores_first(&self, space: &mut Space) -> bool {
        let output = self.output_position();
        let dense = |axis: &Axis| axis.strides[output].unsigned_abs() == 1 && axis.extent >= 4;
        let worth_it = self.walk.direction.is_across() && self.repeats <= STORE_BOUND_ELEMENTS;
        let found = space.parts().0.iter().position(dense).filter(|&at| worth_it && at > 0);
        let Some(at) = found else { return false };
        space.axes[..=at].rotate_right(1);
        true
    }

    /// Cuts `space` into tiles, and adds them to the plan. A tile must fit the device's bindings, its time
    /// for a dispatch and the scratch. Without a ledger, it may have at most `MAX_PARTS` parts for an output.
    fn add_tiling(&mut self, space: Space, device: &Capabilities) -> Result<()> {
        let (input, output) = (self.inputs.joined(), self.reduction.output);
        let (results, stride) = self.planes;
        let group_stride = self.groups.as_ref().map_or(0, |groups| groups.stride.unsigned_abs());
        let beyond =
            (results - 1) * stride.unsigned_abs() + (self.group_count() - 1) * group_stride;
        let operands = input.operands.iter().map(|operand| (operand, 0)).chain([(output, beyond)]);
        let operands = operands.chain(self.extras().map(|extra| (extra, 0)));
        let planned = self.shares(&space).invocations(self.walk);
        let mut tiling = Tiling::whole(space, false).fit(operands, self.time, device)?;
        self.shrink(&mut tiling, device);
        if device.kind() != DeviceKind::Cpu && self.tilings.is_empty() {
            let invocations = |walk| self.shares_under(walk, &tiling.tile).invocations(walk);
            self.walk = self.walk.filling_tiles(planned, invocations);
            self.shrink(&mut tiling, device);
        }
        self.tilings.push(tiling);
        Ok(())
    }

    /// Halves the tiles until their parts, their scratch and their work are within the limits.
    fn shrink(&self, tiling: &mut Tiling, device: &Capabilities) {
        while !self.reduction.accumulator.has_ledger()
            && self.shares(&tiling.tile).parts > MAX_PARTS
            && tiling.halve_largest(|reduced| reduced)
        {}
        let wanted = if self.groups.is_some() { groups::MAX_GROUPED_SCRATCH } else { MAX_SCRATCH };
        let room = scratch_room(wanted, device);
        let work = |tile: &Space| {
            self.walking_work(tile)
                .saturating_add(self.finishing_work(tile).saturating_mul(self.group_count() as u64))
        };
        while (self.scratch_for(tiling) > room || work(&tiling.tile) > device.max_work())
            && tiling.halve_outputs_first()
        {}
    }

    /// Checks the output's shape, and sets `planes`. Returns the output's layout with the input's
    /// rank, and without the axis of its results.
    fn output_layout(&mut self) -> Result<Layout> {
        let Reduction { inputs, axes, accumulator, output, epilogue, .. } = self.reduction;
        let results =
            (accumulator.results > 1 && epilogue.is_none()).then_some(accumulator.results as usize);
        let shape = |keepdims| axes.reduced_extents(inputs[0].shape(), keepdims).chain(results);
        let fits = |keepdims| shape(keepdims).eq(output.shape().iter().copied());
        if !fits(true) && !fits(false) {
            let (expected, actual) = (shape(false).collect(), output.shape().to_vec());
            return Err(Error::ShapeMismatch { what: "the output", expected, actual });
        }
        let mut layout = output.layout.clone();
        if let Some(results) = results {
            self.planes = (results, layout.strides()[layout.rank() - 1]);
            layout = layout.index(-1, 0)?;
        }
        Ok(if fits(true) { layout } else { layout.with_axes(axes) })
    }

    /// Removes the reduced axes for [`Direction::Repeat`]. It is an error if an operand moves along
    /// one.
    fn drop_reduced_axes(&self, space: &mut Space) -> Result<()> {
        let inputs = self.output_position();
        if self.repeats == 0 {
            // Nothing is read, and the strides of an empty input lead nowhere.
            space.axes.iter_mut().for_each(|axis| axis.strides[..inputs].fill(0));
        }
        if space.parts().1.iter().any(|axis| axis.strides.iter().any(|&stride| stride != 0)) {
            return Err(Error::invalid("reduce", "the elements of an output do not repeat"));
        }
        space.axes.retain(|axis| !axis.reduced);
        Ok(())
    }

    /// Which axes of `space` the skeleton takes as its outer axes, its lines and its columns, in the walk's
    /// direction.
    fn roles<'s>(&self, space: &'s Space) -> Roles<'s> {
        if self.walk.direction.is_across() { Roles::across(space) } else { Roles::along(space) }
    }

    /// How the walk shares out the elements of `space`. A unit is what one team reduces: an output for a walk
    /// along, and a quad or a span of outputs for a walk across. Its parts are made about equally long.
    fn shares(&self, space: &Space) -> Shares {
        self.shares_under(self.walk, space)
    }

    /// The shares of `space` under a `walk` that differs from the plan's in its runs.
    fn shares_under(&self, walk: Walk, space: &Space) -> Shares {
        let roles = self.roles(space);
        let (units, steps) = match walk.direction.is_across() {
            true => (count(roles.outer) * walk.spans_of(roles.quads()), count(roles.lines)),
            false => (count(roles.outer), roles.quads_of_all_lines()),
        };
        let team = walk.team as usize;
        let even = steps.div_ceil(steps.div_ceil(team * walk.run));
        let run = even.next_multiple_of(team * walk.block as usize);
        Shares { outputs: space.counts().0, units, steps, run, parts: steps.div_ceil(run) }
    }

    /// The bytes of scratch that any tile of `tiling` needs.
    fn scratch_for(&self, tiling: &Tiling) -> u64 {
        let outputs = tiling.tile.counts().0 * self.group_count();
        let (count, bytes) = match (self.totals, &self.groups) {
            (Totals::States { bytes }, Some(groups)) => {
                (self.states_of_groups(tiling, groups), bytes)
            }
            (Totals::States { bytes }, None) => (self.states_in_scratch(tiling), bytes),
            (Totals::Ledgers(ledgers), _) => (ledgers.words_for(outputs), 4),
        };
        (count as u64).saturating_mul(bytes.into())
    }
}

/// The time of finishing one output, or of settling its ledger.
fn finishing_time(accumulator: &Accumulator, slowness: Float64Slowness) -> u64 {
    let settling =
        accumulator.ledger.as_ref().map(|ledger| ledger.words.saturating_mul(SETTLING_COST));
    accumulator.finishing_time(settling.unwrap_or(FINISHING_COST), slowness)
}
