//! Plans the launch of the reduction skeletons: how the work is tiled and shared out. The totals are
//! gathered by one of two plans, in [`parts`] or on a [`ledger`].

mod accumulator;
mod dispatch;
mod fold;
mod groups;
mod inputs;
mod ledger;
mod parts;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

pub use accumulator::Accumulator;
pub(crate) use groups::Groups;
pub(super) use inputs::Inputs;
pub use ledger::Ledger;

use super::builder::{Roles, count};
use super::map::{drop_repeats, split_column};
use super::strips::in_strips;
use super::tiling::{Tiling, scratch_room, work};
use super::{Commands, Direction, Input, Launcher, Operand, Walk};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::layout::{Axis, AxisSet, Layout, Shape, Space};
use crate::program::Float64Slowness;
use ledger::{HANDING_IN_TIME, LEDGER_COST, Ledgers, SETTLING_COST};
use parts::MAX_PARTS;
use smallvec::SmallVec;

/// With no more elements than this to an output, storing costs more than loading.
const STORE_BOUND_ELEMENTS: usize = 8;

/// What any accumulator is taken to cost for an element, and for an output, beyond what it states.
const ADDING_COST: u32 = 6;
const FINISHING_COST: u32 = 32;

/// What to reduce.
#[derive(Clone, Copy)]
pub(crate) struct Reduction<'a> {
    /// One for each of the accumulator's, all of one shape.
    pub(crate) inputs: &'a [Input],
    pub(crate) axes: AxisSet,
    pub(crate) skip_nan: bool,
    pub(crate) accumulator: &'a Accumulator,
    pub(crate) output: &'a Operand,
    /// A value for each output, with the reduced axes kept, that settling a ledger reads.
    pub(crate) per_output: Option<&'a Operand>,
}

/// What an output keeps in scratch.
#[derive(Clone, Copy)]
enum Totals {
    States { bytes: u32 },
    Ledgers(Ledgers),
}

pub(crate) struct ReductionPlan<'a> {
    reduction: Reduction<'a>,
    inputs: Inputs<'a>,
    walk: Walk,
    /// The row-major index of each element among those reduced with it, if that is wanted.
    positions: Option<Operand>,
    groups: Option<Groups>,
    /// The results of an output, and their distance.
    planes: (usize, isize),
    /// With [`Direction::Repeat`]: the elements of an output.
    repeats: usize,
    totals: Totals,
    slowness: Float64Slowness,
    /// Of disjoint outputs. They use the same scratch in turn.
    tilings: SmallVec<[Tiling; 1]>,
}

/// How a tile's work is shared out.
struct Shares {
    units: usize,
    steps: usize,
    /// The steps of a part.
    run: usize,
    parts: usize,
}

impl<'a> ReductionPlan<'a> {
    pub(crate) fn new(reduction: Reduction<'a>, walk: Walk, device: &Capabilities) -> Result<Self> {
        Self::of_groups(reduction, None, walk, device)
    }

    /// With `groups`, the output is that of the first of them, and the axis has elements.
    pub(crate) fn of_groups(
        reduction: Reduction<'a>,
        groups: Option<Groups>,
        walk: Walk,
        device: &Capabilities,
    ) -> Result<Self> {
        let Reduction { axes, accumulator, .. } = reduction;
        let inputs = Inputs::new(reduction.inputs, accumulator)?;
        let shape = reduction.inputs[0].shape();
        let repeats = axes.count(shape);
        let walk = if repeats == 0 { walk.direction(Direction::Repeat) } else { walk };
        let walk = if walk.direction == Direction::Repeat { walk.team(1) } else { walk };
        let walk =
            if accumulator.shader.has_large_state()? { walk.for_large_state() } else { walk };
        // A walk across has four copies of the accumulator's code.
        let is_too_large = accumulator.fills_a_kernel(device);
        let walk = if is_too_large && walk.direction.is_across() {
            walk.direction(Direction::Along)
        } else {
            walk
        };
        let totals = match accumulator.ledger {
            Some(_)
                if accumulator.positions && walk.direction == Direction::Repeat && repeats > 1 =>
            {
                return Err(Error::invalid(
                    "reduce",
                    "a ledger that reads positions cannot take repeats",
                ));
            }
            Some(ledger) => {
                let each = repeats / groups.as_ref().map_or(1, |groups| groups.of_all);
                Totals::Ledgers(Ledgers::new(accumulator, ledger, each, device)?)
            }
            None => Totals::States { bytes: accumulator.shader.state_bytes()? },
        };
        let (cost, passes) = inputs.joined().program.cost();
        let mut plan = Self {
            slowness: Float64Slowness::of(device),
            reduction,
            inputs,
            walk: walk.bounded(device, (cost.saturating_add(accumulator.cost), passes)),
            positions: groups.as_ref().and_then(|groups| groups.positions.clone()),
            groups,
            planes: (1, 0),
            repeats,
            totals,
            tilings: SmallVec::new(),
        };
        plan.walk = plan.walk.within_loop_budget(plan.loop_passes());
        let layout = plan.output_layout()?;
        if layout.is_empty() {
            return Ok(plan);
        }
        if accumulator.positions && walk.direction != Direction::Repeat && plan.positions.is_none()
        {
            let extents = shape.iter().enumerate();
            let shape: Shape =
                extents.map(|(axis, &n)| if axes.contains(axis) { n } else { 1 }).collect();
            plan.positions = Some(Operand::indices(Layout::dense(&shape)?));
        }

        if let Some(per_output) =
            reduction.per_output.filter(|per_output| per_output.shape() != layout.shape())
        {
            let (expected, actual) = (layout.shape().to_vec(), per_output.shape().to_vec());
            return Err(Error::ShapeMismatch { what: "the given mean", expected, actual });
        }
        let more: SmallVec<[_; 2]> =
            [&layout].into_iter().chain(plan.extras().map(Operand::layout)).collect();
        let input = plan.inputs.joined();
        let (mut space, _) = input.space(axes, &more);
        if walk.direction == Direction::Repeat {
            plan.drop_reduced_axes(&mut space)?;
        }
        drop_repeats(&mut space, input.operands.len())?;
        drop(more);
        if plan.put_stores_first(&mut space) {
            in_strips(space).try_for_each(|space| plan.add_tiling(space, device))?;
        } else {
            plan.add_tiling(space, device)?;
        }
        Ok(plan)
    }

    pub(crate) fn record(&self, launcher: &Launcher, commands: &mut Commands) -> Result<()> {
        let bytes = self.tilings.iter().map(|tiling| self.scratch_for(tiling)).max().unwrap_or(0);
        let scratch = (bytes > 0).then(|| launcher.scratch(bytes)).transpose()?;
        for tiling in &self.tilings {
            match (self.totals, &scratch) {
                (_, Some(scratch)) if self.groups.is_some() => {
                    self.record_groups(launcher, tiling, scratch, commands)?
                }
                (Totals::Ledgers(ledgers), Some(scratch)) => {
                    self.record_on_ledgers(launcher, tiling, ledgers, scratch, commands)?;
                }
                _ => self.record_in_parts(launcher, tiling, scratch.as_ref(), commands)?,
            }
        }
        Ok(())
    }

    /// Of one element.
    fn loop_passes(&self) -> u32 {
        self.inputs.joined().program.cost().1.saturating_add(self.reduction.accumulator.passes)
    }

    /// Of one element.
    fn time(&self) -> u32 {
        let accumulator = self.reduction.accumulator;
        let least = if accumulator.ledger.is_some() { LEDGER_COST } else { ADDING_COST };
        let adding = (least.saturating_add(accumulator.cost), accumulator.passes);
        let computing = self.inputs.joined().program.time(self.slowness);
        self.slowness.time_of(adding, accumulator.needs_float64()).saturating_add(computing)
    }

    /// Of the dispatch that walks `space`, without finishing its outputs.
    fn walking_work(&self, space: &Space) -> u64 {
        let handing_in = self.reduction.accumulator.ledger.map_or(0, |_| HANDING_IN_TIME);
        let invocations = (space.counts().0 as u64).saturating_mul(self.walk.team.into());
        work(space, self.time()).saturating_add(invocations.saturating_mul(handing_in))
    }

    /// Of all the outputs of `space`.
    fn finishing_work(&self, space: &Space) -> u64 {
        // A team waits while its leader finishes a state.
        let invocations = if let Totals::States { .. } = self.totals { self.walk.team } else { 1 };
        let time = finishing_time(self.reduction.accumulator, self.slowness);
        (space.counts().0 as u64).saturating_mul(time * u64::from(invocations))
    }

    /// The outputs of each line.
    fn group_count(&self) -> usize {
        self.groups.as_ref().map_or(1, |groups| groups.count)
    }

    /// The operands that follow the input's and the output in a space.
    fn extras(&self) -> impl Iterator<Item = &Operand> {
        self.positions.iter().chain(self.reduction.per_output)
    }

    /// Where the output is large and is transposed to the input, takes the columns in its order.
    fn put_stores_first(&self, space: &mut Space) -> bool {
        let output = self.inputs.joined().operands.len();
        let dense = |axis: &Axis| axis.strides[output].unsigned_abs() == 1 && axis.extent >= 4;
        let worth_it = self.walk.direction.is_across() && self.repeats <= STORE_BOUND_ELEMENTS;
        let found = space.parts().0.iter().position(dense).filter(|&at| worth_it && at > 0);
        found.inspect(|&at| space.axes[..=at].rotate_right(1)).is_some()
    }

    fn add_tiling(&mut self, space: Space, device: &Capabilities) -> Result<()> {
        let Reduction { accumulator, output, .. } = self.reduction;
        let input = self.inputs.joined();
        let beyond = (self.planes.0 - 1) * self.planes.1.unsigned_abs()
            + self.groups.as_ref().map_or(0, Groups::reach);
        let operands = input.operands.iter().map(|operand| (operand, 0)).chain([(output, beyond)]);
        let operands = operands.chain(self.extras().map(|extra| (extra, 0)));
        let mut tiling = Tiling::new(space, operands, self.time(), device)?;

        while accumulator.ledger.is_none()
            && self.shares(&tiling.tile).parts > MAX_PARTS
            && tiling.halve_largest(|reduced| reduced)
        {}
        let room = if self.groups.is_some() { groups::room(device) } else { scratch_room(device) };
        let work = |tile: &Space| {
            self.walking_work(tile)
                .saturating_add(self.finishing_work(tile).saturating_mul(self.group_count() as u64))
        };
        while (self.scratch_for(&tiling) > room || work(&tiling.tile) > device.max_work())
            && (tiling.halve_largest(|reduced| !reduced) || tiling.halve_largest(|reduced| reduced))
        {
        }
        self.tilings.push(tiling);
        Ok(())
    }

    /// The output's layout with the input's rank, and without the axis of its results.
    fn output_layout(&mut self) -> Result<Layout> {
        let Reduction { inputs, axes, accumulator, output, .. } = self.reduction;
        let results = (accumulator.results > 1).then_some(accumulator.results as usize);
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

    fn drop_reduced_axes(&self, space: &mut Space) -> Result<()> {
        let inputs = self.inputs.joined().operands.len();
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

    fn roles<'s>(&self, space: &'s Space) -> Roles<'s> {
        let (kept, reduced) = space.parts();
        let ((column, outer), lines) = match self.walk.direction {
            Direction::Across | Direction::Bands => (split_column(kept), reduced),
            _ => ((reduced.first(), kept), split_column(reduced).1),
        };
        Roles { space, outer, lines, column }
    }

    fn shares(&self, space: &Space) -> Shares {
        let roles = self.roles(space);
        let (units, steps) = match self.walk.direction {
            Direction::Across | Direction::Bands => {
                let spans = self.walk.spans_of(roles.quads());
                (count(roles.outer) * spans, count(roles.lines))
            }
            _ => (count(roles.outer), count(roles.lines) * roles.quads()),
        };
        let team = self.walk.team as usize;
        let even = steps.div_ceil(steps.div_ceil(team * self.walk.run));
        let run = even.next_multiple_of(team * self.walk.block as usize);
        Shares { units, steps, run, parts: steps.div_ceil(run) }
    }

    fn scratch_for(&self, tiling: &Tiling) -> u64 {
        match self.totals {
            Totals::States { bytes } if self.groups.is_some() => {
                self.states_of_groups(tiling) as u64 * u64::from(bytes)
            }
            Totals::States { bytes } => self.states_in_scratch(tiling) as u64 * u64::from(bytes),
            Totals::Ledgers(ledgers) => {
                (ledgers.words_for(tiling.tile.counts().0 * self.group_count()) as u64)
                    .saturating_mul(4)
            }
        }
    }
}

/// Of one output.
fn finishing_time(accumulator: &Accumulator, slowness: Float64Slowness) -> u64 {
    let least = accumulator
        .ledger
        .map_or(FINISHING_COST, |ledger| ledger.words.saturating_mul(SETTLING_COST));
    slowness.time_of((accumulator.finishing_cost.max(least), 0), accumulator.needs_float64()).into()
}
