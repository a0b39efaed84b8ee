//! Launches the reduction skeletons.
//!
//! If one team can take all of an output's elements, one dispatch finishes the job. Otherwise each
//! part leaves its state in a slot of scratch, and a second dispatch merges the slots. Where an
//! output's elements span several tiles, slot 0 carries the total from one tile to the next.

use super::map::{drop_repeats, split_column};
use super::table::{Roles, Table, count, divisor, words};
use super::tiling::{Tile, Tiling, work};
use super::{Accumulator, Commands, Direction, Expression, Launcher, Operand, Walk};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::fusion::{Recipe, States};
use crate::layout::{AxisSet, Layout, Shape, Space};
use smallvec::SmallVec;

/// More outputs than have room for their states in this are reduced in several tiles.
const MAX_SCRATCH_BYTES: u64 = 32 << 20;
/// One invocation may have to merge this many slots, within its budget of loop passes.
const MAX_PARTS: usize = 16_384;

/// What to reduce.
#[derive(Clone, Copy)]
pub(crate) struct Reduction<'a> {
    pub(crate) input: &'a Expression,
    pub(crate) axes: AxisSet,
    pub(crate) skip_nan: bool,
    pub(crate) accumulator: &'a Accumulator,
    pub(crate) output: &'a Operand,
}

pub(crate) struct ReductionPlan<'a> {
    reduction: Reduction<'a>,
    walk: Walk,
    /// The row-major index of each element among those reduced with it, if that is wanted.
    positions: Option<Operand>,
    /// The results of an output, and their distance.
    planes: (usize, isize),
    /// With [`Direction::Repeat`]: the elements of an output.
    repeats: usize,
    state_bytes: u64,
    /// None if there are no outputs.
    tiling: Option<Tiling>,
}

/// How a tile's work is shared out.
struct Shares {
    units: usize,
    steps: usize,
    /// The steps of a part.
    run: usize,
    parts: usize,
}

/// Where a dispatch delivers its states.
#[derive(Clone, Copy)]
enum Target<'a> {
    Output,
    Scratch { scratch: &'a Operand, first_slot: usize },
}

impl<'a> ReductionPlan<'a> {
    pub(crate) fn new(reduction: Reduction<'a>, walk: Walk, device: &Capabilities) -> Result<Self> {
        let Reduction { input, axes, accumulator, output, .. } = reduction;
        let repeats = axes.count(input.shape());
        let walk = if repeats == 0 { walk.direction(Direction::Repeat) } else { walk };
        let walk = if walk.direction == Direction::Repeat { walk.team(1) } else { walk };
        let mut plan = Self {
            reduction,
            walk: walk.bounded(device, input.program.cost()),
            positions: None,
            planes: (1, 0),
            repeats,
            state_bytes: accumulator.shader.state_bytes()?.into(),
            tiling: None,
        };
        let layout = plan.output_layout()?;
        if layout.is_empty() {
            return Ok(plan);
        }
        if accumulator.positions && walk.direction != Direction::Repeat {
            let extents = input.shape().iter().enumerate();
            let shape: Shape =
                extents.map(|(axis, &n)| if axes.contains(axis) { n } else { 1 }).collect();
            plan.positions = Some(Operand::indices(Layout::dense(&shape)?));
        }

        let more: SmallVec<[_; 2]> =
            [&layout].into_iter().chain(plan.positions.iter().map(Operand::layout)).collect();
        let (mut space, _) = input.space(axes, &more);
        if walk.direction == Direction::Repeat {
            plan.drop_reduced_axes(&mut space)?;
        }
        drop_repeats(&mut space, input.operands.len())?;
        let beyond = (plan.planes.0 - 1) * plan.planes.1.unsigned_abs();
        let operands = input.operands.iter().map(|operand| (operand, 0)).chain([(output, beyond)]);
        let operands = operands.chain(plan.positions.iter().map(|positions| (positions, 0)));
        let mut tiling = Tiling::new(space, operands, input.program.cost().0, device)?;

        while plan.shares(&tiling.tile).parts > MAX_PARTS && tiling.halve_largest(|reduced| reduced)
        {
        }
        let room = MAX_SCRATCH_BYTES.min(device.max_binding_range()).min(device.max_allocation());
        while plan.scratch_for(&tiling) > room
            && (tiling.halve_largest(|reduced| !reduced) || tiling.halve_largest(|reduced| reduced))
        {
        }
        drop(more);
        plan.tiling = Some(tiling);
        Ok(plan)
    }

    pub(crate) fn scratch_bytes(&self) -> u64 {
        self.tiling.as_ref().map_or(0, |tiling| self.scratch_for(tiling))
    }

    pub(crate) fn record(
        &self,
        launcher: &Launcher,
        scratch: Option<&Operand>,
        commands: &mut Commands,
    ) -> Result<()> {
        let Some(tiling) = &self.tiling else { return Ok(()) };
        let scratch =
            scratch.filter(|scratch| scratch.layout.len() as u64 * 4 >= self.scratch_bytes());
        for tile in tiling.tiles()? {
            let shares = self.shares(&tile.space);
            if tile.first && tile.last && shares.parts == 1 {
                self.walk_tile(launcher, &tile, &shares, Target::Output, commands)?;
                continue;
            }
            let scratch =
                scratch.ok_or_else(|| Error::invalid("reduce", "its scratch was not prepared"))?;
            let first_slot = usize::from(!tile.first);
            self.walk_tile(
                launcher,
                &tile,
                &shares,
                Target::Scratch { scratch, first_slot },
                commands,
            )?;
            if tile.last || first_slot + shares.parts > 1 {
                self.merge_slots(launcher, &tile, scratch, first_slot + shares.parts, commands)?;
            }
        }
        Ok(())
    }

    /// The output's layout with the input's rank, and without the axis of its results.
    fn output_layout(&mut self) -> Result<Layout> {
        let Reduction { input, axes, accumulator, output, .. } = self.reduction;
        let results = (accumulator.results > 1).then_some(accumulator.results as usize);
        let shape = |keepdims| axes.reduced_extents(input.shape(), keepdims).chain(results);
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
        let inputs = self.reduction.input.operands.len();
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
            Direction::Across => (split_column(kept), reduced),
            _ => ((reduced.first(), kept), split_column(reduced).1),
        };
        Roles { space, outer, lines, column }
    }

    fn shares(&self, space: &Space) -> Shares {
        let roles = self.roles(space);
        let (units, steps) = match self.walk.direction {
            Direction::Across => (count(roles.outer) * roles.quads(), count(roles.lines)),
            _ => (count(roles.outer), count(roles.lines) * roles.quads()),
        };
        let team = self.walk.team as usize;
        let even = steps.div_ceil(steps.div_ceil(team * self.walk.run));
        let run = even.next_multiple_of(team * self.walk.block as usize);
        Shares { units, steps, run, parts: steps.div_ceil(run) }
    }

    fn scratch_for(&self, tiling: &Tiling) -> u64 {
        // A smaller tile at an edge can round to more parts than a full one, but never above this.
        let steps = self.shares(&tiling.tile).steps;
        let parts = steps.div_ceil(self.walk.team as usize * self.walk.run);
        let slots = parts + usize::from(tiling.splits_reduction());
        if slots == 1 { 0 } else { (slots * tiling.tile.counts().0) as u64 * self.state_bytes }
    }

    fn walk_tile(
        &self,
        launcher: &Launcher,
        tile: &Tile,
        shares: &Shares,
        target: Target<'_>,
        commands: &mut Commands,
    ) -> Result<()> {
        let Reduction { input, accumulator, .. } = self.reduction;
        let ([steps, run], entry) = match self.walk.direction {
            Direction::Along => ([shares.steps as u32, shares.run as u32], "vka_along"),
            Direction::Across => ([shares.steps as u32, shares.run as u32], "vka_across"),
            Direction::Repeat => (words(self.repeats as u64), "vka_repeat"),
        };
        let roles = self.roles(&tile.space);
        let mut table = self.table(
            launcher,
            entry,
            self.walk,
            roles,
            [shares.units as u32, steps, run],
            target,
        )?;
        if self.repeats > 0 {
            table.read(input, accumulator.input)?;
        }
        if let Some(positions) = &self.positions {
            table.recipe.position = Some(table.input(positions, input.operands.len() + 1)?);
        }
        self.deliver(&mut table, roles, target)?;

        let (cost, passes) = input.program.cost();
        let team = self.walk.team as usize;
        let rounds = match self.walk.direction {
            Direction::Repeat => 1,
            _ => self.walk.rounds_of(shares.run / team, passes, true),
        };
        let tasks = (shares.units * shares.parts, self.walk.group as usize / team, rounds);
        table.dispatch(tasks, work(&tile.space, cost), commands)
    }

    fn merge_slots(
        &self,
        launcher: &Launcher,
        tile: &Tile,
        scratch: &Operand,
        slots: usize,
        commands: &mut Commands,
    ) -> Result<()> {
        let outputs = tile.space.counts().0;
        let walk = self.walk.for_merging(outputs, slots).bounded(launcher.capabilities(), (0, 0));
        let roles =
            Roles { space: &tile.space, outer: tile.space.parts().0, lines: &[], column: None };
        let target =
            if tile.last { Target::Output } else { Target::Scratch { scratch, first_slot: 0 } };
        let mut table = self.table(
            launcher,
            "vka_merge",
            walk,
            roles,
            [outputs, slots, slots].map(|n| n as u32),
            target,
        )?;
        if tile.last {
            self.bind_scratch(&mut table, scratch, States::Read)?;
        }
        self.deliver(&mut table, roles, target)?;
        let tasks = (outputs, (walk.group / walk.team) as usize, walk.rounds_of(slots, 0, true));
        table.dispatch(tasks, (outputs * slots) as u64, commands)
    }

    fn table<'t>(
        &self,
        launcher: &'t Launcher,
        entry: &'static str,
        walk: Walk,
        roles: Roles<'t>,
        [units, steps, run]: [u32; 3],
        target: Target<'_>,
    ) -> Result<Table<'t>> {
        let accumulator = self.reduction.accumulator;
        let mut recipe = Recipe::new(accumulator.shader, entry, walk.group);
        recipe.merges_teams = walk.team > 1;
        recipe.constants.extend([
            ("VKA_BLOCK", walk.block),
            ("VKA_TEAM", walk.team),
            ("VKA_INTERLEAVED", walk.interleaved.into()),
            ("VKA_FINISHES", matches!(target, Target::Output).into()),
            ("VKA_RESULTS", accumulator.results),
            ("VKA_SKIP_NAN", self.reduction.skip_nan.into()),
        ]);
        // The skeleton's own constants must not be overridden.
        recipe
            .constants
            .extend(accumulator.constants.iter().copied().filter(|c| !c.0.starts_with("VKA_")));
        let first_slot =
            if let Target::Scratch { first_slot, .. } = target { first_slot } else { 0 };
        let ([units, magic], outputs) = (divisor(units as usize), roles.space.counts().0 as u32);
        let own = [units, magic, steps, run, outputs, first_slot as u32, accumulator.argument];
        let mut table = Table::new(launcher, recipe, roles, &own);
        if let Target::Scratch { scratch, .. } = target {
            self.bind_scratch(&mut table, scratch, States::Written)?;
        }
        Ok(table)
    }

    fn bind_scratch(&self, table: &mut Table<'_>, scratch: &Operand, states: States) -> Result<()> {
        let words = self.scratch_bytes() as usize / 4;
        table.bindings.push(scratch.bind(0..words, 1, states == States::Written)?.0);
        table.recipe.states = states;
        Ok(())
    }

    fn deliver(&self, table: &mut Table<'_>, roles: Roles<'_>, target: Target<'_>) -> Result<()> {
        let Reduction { input, accumulator, output, .. } = self.reduction;
        match target {
            Target::Output => table.write(
                (output, input.operands.len()),
                roles.outer,
                accumulator.result,
                self.planes,
            ),
            Target::Scratch { .. } => Ok(()),
        }
    }
}
