//! Launches the skeleton that reduces each row, and then maps it with the results.

use super::builder::{DispatchBuilder, Roles, count, divisor};
use super::map::split_column;
use super::reduce::Inputs;
use super::tiling::{Tiling, work};
use super::{Accumulator, Commands, Direction, Input, Launcher, Operand, Storage, Walk};
use crate::device::Capabilities;
use crate::error::Result;
use crate::layout::{Axis, AxisSet, Layout, Space};
use crate::link::{Access, KernelSpec, OperandKind, Root};
use crate::program::{Float64Slowness, Function, Node, Room, cut};
use smallvec::SmallVec;
use std::sync::Arc;

/// What any accumulator is taken to cost for an element, and for the results of a member, beyond what it states.
const ADDING_COST: u32 = 6;
const FINISHING_COST: u32 = 64;
/// A costlier element would take too long to compile for a whole block.
const MAX_HELD_COST: u32 = 100;

type Map = dyn Fn(&[Input]) -> Result<Input> + Send + Sync;

/// What to compute of each row: an accumulator's results, and from those an element for each of the row's.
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

    /// Its accumulator.
    pub fn accumulator(&self) -> &Accumulator {
        &self.accumulator
    }

    pub(crate) fn mapped(&self, results: &[Input]) -> Result<Input> {
        (self.map)(results)
    }
}

impl std::fmt::Debug for RowMap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RowMap").field("accumulator", &self.accumulator).finish_non_exhaustive()
    }
}

/// A [`RowMap`] in one kernel.
pub(crate) struct RowPlan<'a> {
    accumulator: &'a Accumulator,
    output: &'a Operand,
    /// The accumulator's inputs, and then the expression to store.
    input: Input,
    roots: SmallVec<[Root; 2]>,
    walk: Walk,
    holds: bool,
    skip_nan: bool,
    /// Of one element.
    passes: u32,
    /// Of one row.
    time: u32,
    /// It has only the axes that number the rows.
    tiling: Tiling,
    along: Vec<Axis>,
}

impl<'a> RowPlan<'a> {
    /// None if one kernel cannot take a whole row. The output has elements, and the shape of the inputs.
    pub(crate) fn new(
        rows: &'a RowMap,
        (axes, skip_nan): (AxisSet, bool),
        walk: Walk,
        output: &'a Operand,
        device: &Capabilities,
    ) -> Result<Option<Self>> {
        let accumulator = &rows.accumulator;
        let result = |number| {
            Operand {
                storage: Storage::RowResult(number),
                layout: Layout::single(),
                dtype: accumulator.result,
            }
            .into()
        };
        let mapped = rows
            .mapped(&(0..accumulator.results).map(result).collect::<Vec<_>>())?
            .broadcast_to(output.shape())?;
        let all = [&rows.inputs[..], &[mapped]].concat();
        let joined = Inputs::new(&all, &accumulator.clone().and_input(output.dtype))?;
        let (input, roots) = (joined.joined().clone(), joined.roots);
        let is_bound = |operand: u32| input.operands[operand as usize].is_stored();
        if accumulator.ledger.is_some()
            || accumulator.positions
            || accumulator.shader.has_large_state()?
            || cut(&input.program, Room::beside(1, device), is_bound, |_| false).is_some()
        {
            return Ok(None);
        }

        let (space, _) = input.space(axes, &[&output.layout]);
        let (kept, along) = space.parts();
        let (column, lines) = split_column(along);
        let steps = count(lines) * column.map_or(1, |axis| axis.extent.div_ceil(4));
        let (cost, passes) = input.program.cost();
        let (cost, passes) = (
            cost.saturating_add(accumulator.cost),
            (2 * passes).saturating_add(accumulator.passes).saturating_add(1),
        );
        let walk = walk.direction(Direction::Along).interleaved(false).shuffling(false);
        let unrolled = walk.bounded(device, (0, 0)).within_loop_budget(passes);
        let holds = walk.holds
            && cost <= MAX_HELD_COST
            && passes == 1
            && steps <= (unrolled.team * unrolled.block) as usize;
        let walk = if holds {
            unrolled
        } else {
            walk.bounded(device, (accumulator.cost, passes - 1)).within_loop_budget(passes)
        };

        let slowness = Float64Slowness::of(device);
        let own = |cost: u32, passes| {
            u64::from(slowness.time_of((cost, passes), accumulator.needs_float64()))
        };
        let each = own(ADDING_COST.saturating_add(accumulator.cost), accumulator.passes)
            + 2 * u64::from(input.program.time(slowness));
        let finishing =
            own(accumulator.finishing_cost.max(FINISHING_COST), 0) * u64::from(walk.team);
        let time = each.saturating_mul(count(along) as u64).saturating_add(finishing);
        let Some(time) = u32::try_from(time).ok().filter(|_| {
            time <= device.max_work() && steps.div_ceil(walk.team as usize) <= walk.run
        }) else {
            return Ok(None);
        };
        let reach = |position: usize| {
            along.iter().map(|axis| (axis.extent - 1) * axis.strides[position].unsigned_abs()).sum()
        };
        let operands = input
            .operands
            .iter()
            .chain([output])
            .enumerate()
            .map(|(position, operand)| (operand, reach(position)));
        let across = Space { axes: kept.iter().cloned().collect(), offsets: space.offsets.clone() };
        let Ok(tiling) = Tiling::new(across, operands, time, device) else { return Ok(None) };
        Ok(Some(Self {
            accumulator,
            output,
            input,
            roots,
            walk,
            holds,
            skip_nan,
            passes,
            time,
            tiling,
            along: along.to_vec(),
        }))
    }

    pub(crate) fn record(&self, launcher: &Launcher, commands: &mut Commands) -> Result<()> {
        let Self { accumulator, input, walk, .. } = self;
        for tile in self.tiling.tiles()? {
            let (work, mut space) = (work(&tile.space, self.time), tile.space);
            space.axes.extend(self.along.iter().cloned());
            let ((outer, _), (column, lines)) = (space.parts(), split_column(&self.along));
            let roles = Roles { space: &space, outer, lines, column };
            let (rows, steps) = (count(outer), count(lines) * roles.quads());

            let mut spec = KernelSpec::new(accumulator.shader, "vka_rows", walk.group);
            spec.tree = (walk.team > 1).then_some(walk.tree);
            spec.constants.extend([
                ("VKA_BLOCK", walk.block),
                ("VKA_TEAM", walk.team),
                ("VKA_RESULTS", accumulator.results),
                ("VKA_ARGUMENTS", accumulator.arguments.len() as u32),
                ("VKA_ONE_PART", 1),
                ("VKA_MAPPED_INPUT", accumulator.inputs.len() as u32),
                ("VKA_HOLDS", self.holds.into()),
                ("VKA_SKIP_NAN", self.skip_nan.into()),
            ]);
            spec.constants.extend_from_slice(&accumulator.constants);
            let [units, magic] = divisor(rows);
            let own =
                [units, magic, steps as u32, steps as u32, rows as u32, 0, accumulator.argument];
            let mut builder =
                DispatchBuilder::new(launcher, spec, roles, &[&own, &accumulator.arguments]);
            builder.scalar_loads = walk.scalar_loads;
            builder.read_roots(0, input, self.roots.clone())?;
            for operand in self.reduced_operands().filter(|_| self.holds) {
                let reading = &mut builder.spec.operands.inputs[operand];
                reading.is_held =
                    matches!(reading.kind, OperandKind::Buffer(access) if access != Access::Fixed);
            }
            builder.write(
                (self.output, input.operands.len()),
                &[lines, outer].concat(),
                self.output.dtype,
                (1, 0),
            )?;
            let rounds = walk.rounds_of(steps.div_ceil(walk.team as usize), self.passes, true);
            builder.dispatch((rows, (walk.group / walk.team) as usize, rounds), work, commands)?;
        }
        Ok(())
    }

    /// The positions of those that the accumulator reads.
    fn reduced_operands(&self) -> impl Iterator<Item = usize> {
        let program = &self.input.program;
        let nodes = self.roots[..self.accumulator.inputs.len()]
            .iter()
            .flat_map(|root| program.reached_from(root.node));
        nodes.filter_map(|node| {
            if let Node::Input { operand, .. } = program.nodes[node as usize] {
                Some(operand as usize)
            } else {
                None
            }
        })
    }
}
