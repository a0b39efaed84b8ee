//! Launches the skeleton that reduces each row, and then maps it with the results.

use super::builder::{DispatchBuilder, ONE_RESULT};
use super::reduce::Inputs;
use super::roles::Roles;
use super::shares::Shares;
use super::tiling::{Tiling, work};
use super::{Accumulator, Commands, Direction, Epilogue, Input, Launcher, Operand, Walk};
use crate::device::Capabilities;
use crate::error::Result;
use crate::layout::{Axis, AxisSet, count};
use crate::link::Root;
use crate::program::{Float64Slowness, Function, Node};
use smallvec::SmallVec;
use std::sync::Arc;

/// The cost of adding an element, beyond what the accumulator states.
const ADDING_COST: u32 = 6;
/// The least cost of finishing a row's results, which each member of its team does.
const FINISHING_COST: u32 = 64;
/// The highest cost of an element at which a row is held in registers. That unrolls a whole block,
/// which would take too long to compile for a costlier one.
const MAX_HELD_COST: u32 = 100;

/// Makes the expression to store, from an input for each of the accumulator's results.
type Map = dyn Fn(&[Input]) -> Result<Input> + Send + Sync;

/// A reduction of each row, and then a map of the row's elements that uses its results, as in a
/// softmax.
#[derive(Clone)]
#[must_use]
pub struct RowMap {
    pub(crate) accumulator: Accumulator,
    pub(crate) inputs: Vec<Input>,
    map: Arc<Map>,
}

impl RowMap {
    /// `accumulator` reduces `inputs`, which have one shape. `map` gets an input for each of its results, and gives
    /// the expression to store. It may only combine those by element functions.
    pub fn new(
        accumulator: Accumulator,
        inputs: impl IntoIterator<Item = Input>,
        map: impl Fn(&[Input]) -> Result<Input> + Send + Sync + 'static,
    ) -> Self {
        Self { accumulator, inputs: inputs.into_iter().collect(), map: Arc::new(map) }
    }

    /// Stores `function` of each element of `x`, and of the accumulator's results in their order.
    pub fn of(accumulator: Accumulator, x: Input, function: &'static Function) -> Self {
        Self::new(accumulator, [x.clone()], move |results| {
            Input::combined(function, [&x].into_iter().chain(results).cloned())
        })
    }

    /// The accumulator that reduces each row.
    pub fn accumulator(&self) -> &Accumulator {
        &self.accumulator
    }

    /// This row map, with an `epilogue` of one output after its map.
    pub(crate) fn followed_by(&self, epilogue: Epilogue) -> Self {
        let map = self.map.clone();
        let both = move |results: &[Input]| epilogue.of(&[map(results)?]);
        Self::new(self.accumulator.clone(), self.inputs.clone(), both)
    }

    /// The expression to store, given the accumulator's `results`.
    pub(crate) fn mapped(&self, results: &[Input]) -> Result<Input> {
        (self.map)(results)
    }
}

impl std::fmt::Debug for RowMap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RowMap").field("accumulator", &self.accumulator).finish_non_exhaustive()
    }
}

/// The plan that runs a [`RowMap`] in one kernel, where a team takes a whole row.
pub(crate) struct RowPlan<'a> {
    accumulator: &'a Accumulator,
    output: &'a Operand,
    /// One expression, with a root for each of the accumulator's inputs and a last root for what is
    /// stored.
    input: Input,
    roots: SmallVec<[Root; 2]>,
    /// The walk, which [holds](Walk::holding) only if the row does stay in registers.
    walk: Walk,
    skip_nan: bool,
    /// The loop passes of one element.
    passes: u32,
    /// The time of one row.
    time: u32,
    /// The tiles. Their space has only the axes that number the rows, as a row is never split.
    tiling: Tiling,
    /// The axes along a row, fastest first.
    along: Vec<Axis>,
}

impl<'a> RowPlan<'a> {
    /// Plans the row map, or gives `None` if one kernel cannot take a whole row. `output` has the
    /// shape of the inputs, and is not empty.
    pub(crate) fn new(
        rows: &'a RowMap,
        (axes, skip_nan): (AxisSet, bool),
        walk: Walk,
        output: &'a Operand,
        device: &Capabilities,
    ) -> Result<Option<Self>> {
        let accumulator = &rows.accumulator;
        let result = |number| Operand::result(number, accumulator.result).into();
        let results: Vec<_> = (0..accumulator.results).map(result).collect();
        let all =
            [&rows.inputs[..], &[rows.mapped(&results)?.broadcast_to(output.shape())?]].concat();
        let joined = Inputs::new(&all, &accumulator.clone().and_input(output.dtype))?;
        let (input, roots) = (joined.joined().clone(), joined.roots);
        let is_plain = accumulator.ledger.is_none() && !accumulator.positions;
        if !is_plain || accumulator.shader.has_large_state()? || !input.fits_beside(1, device) {
            return Ok(None);
        }

        let (mut space, _) = input.space(axes, &[&output.layout]);
        let steps = Roles::along(&space).quads_of_all_lines();
        let along: Vec<_> = space.axes.drain(space.parts().0.len()..).collect();
        let (cost, passes) = input.program.cost();
        // The expression is computed twice, and the loop over a row takes one pass more.
        let passes = (2 * passes).saturating_add(accumulator.passes).saturating_add(1);
        let walk = walk.direction(Direction::Along).interleaved(false).shuffling(false);
        let walk = walk.within_registers(accumulator, &input, device);
        let unrolled = walk.bounded(device, (0, 0));
        let holds = walk.holds
            && cost.saturating_add(accumulator.cost) <= MAX_HELD_COST
            && passes == 1
            && steps <= (unrolled.team * unrolled.block) as usize;
        let walk =
            if holds { unrolled } else { walk.bounded(device, (accumulator.cost, passes - 1)) };
        let walk = walk.holding(holds).within_loop_budget(passes);

        let slowness = Float64Slowness::of(device);
        let each = u64::from(accumulator.adding_time(ADDING_COST, slowness))
            + 2 * u64::from(input.program.time(slowness));
        let finishing = accumulator.finishing_time(FINISHING_COST, slowness) * u64::from(walk.team);
        let time = each.saturating_mul(count(&along) as u64).saturating_add(finishing);
        let fits = time <= device.max_work() && steps.div_ceil(walk.team as usize) <= walk.run;
        let Some(time) = u32::try_from(time).ok().filter(|_| fits) else { return Ok(None) };
        let reaches = (0..).map(|position| along.iter().map(|axis| axis.reach(position)).sum());
        let operands = input.operands.iter().chain([output]).zip(reaches);
        let Ok(tiling) = Tiling::whole(space, false).fit(operands, time, device) else {
            return Ok(None);
        };
        let plan =
            Self { accumulator, output, input, roots, walk, skip_nan, passes, time, tiling, along };
        Ok(Some(plan))
    }

    /// Appends a dispatch for each tile.
    pub(crate) fn record(&self, launcher: &Launcher, commands: &mut Commands) -> Result<()> {
        let Self { accumulator, output, ref input, walk, .. } = *self;
        for tile in self.tiling.tiles()? {
            let (work, mut space) = (work(&tile.space, self.time), tile.space);
            space.axes.extend(self.along.iter().cloned());
            let roles = Roles::along(&space);
            let shares = Shares::whole(count(roles.outer), roles.quads_of_all_lines());

            let is_one_quad = shares.steps == 1 && walk.holds && !walk.has_teams();
            let few_columns = if is_one_quad { roles.columns() % 4 } else { 0 };

            let mut spec = accumulator.spec("vka_rows", walk, self.skip_nan);
            spec.tree = walk.has_teams().then_some(walk.tree);
            spec.constants.extend([
                ("VKA_RESULTS", accumulator.results),
                ("VKA_ARGUMENTS", accumulator.arguments.len() as u32),
                ("VKA_ONE_PART", 1),
                ("VKA_MAPPED_INPUT", accumulator.inputs.len() as u32),
                ("VKA_HOLDS", walk.holds.into()),
                ("VKA_FEW_COLUMNS", few_columns as u32),
            ]);
            let own = [&shares.params(0, accumulator.argument)[..], &accumulator.arguments];
            let mut builder = DispatchBuilder::new(launcher, spec, roles, &own);
            builder.load_as(walk);
            builder.holds_quads = walk.holds;
            builder.read(0, input, &self.roots)?;
            // The operands that the accumulator reads stay in registers for the map.
            let reduced = &self.roots[..if walk.holds { accumulator.inputs.len() } else { 0 }];
            for node in reduced.iter().flat_map(|root| input.program.reached_from(&[root.node])) {
                if let Node::Input { operand, .. } = input.program.nodes[node as usize] {
                    let reading = &mut builder.spec.operands.inputs[operand as usize];
                    reading.is_held = reading.kind.can_be_held();
                }
            }
            let axes = [roles.lines, roles.outer].concat();
            builder.write((output, input.operands.len()), &axes, output.dtype, ONE_RESULT)?;
            let rounds =
                walk.rounds_of(shares.steps.div_ceil(walk.team as usize), self.passes, true);
            builder.dispatch(shares.tasks(walk, rounds), work, commands)?;
        }
        Ok(())
    }
}
