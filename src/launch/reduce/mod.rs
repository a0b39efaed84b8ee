//! Plans the launch of the reduction skeletons.
//!
//! If one team can take all of an output's elements, one dispatch finishes the job. Otherwise each
//! part leaves its state in a slot of scratch, and a second dispatch merges the slots. Where an
//! output's elements span several tiles, slot 0 carries the total from one tile to the next.

mod accumulator;
mod fold;
mod record;

pub use accumulator::Accumulator;
pub(crate) use accumulator::Ledger;

use super::builder::{Roles, count};
use super::map::{drop_repeats, split_column};
use super::strips::in_strips;
use super::tiling::Tiling;
use super::{Direction, Input, Operand, Walk};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::layout::{Axis, AxisSet, Layout, Shape, Space};
use smallvec::SmallVec;

/// More outputs than have room for their states in this are reduced in several tiles.
const MAX_SCRATCH_BYTES: u64 = 32 << 20;
/// One invocation may have to merge this many slots, within its budget of loop passes.
const MAX_PARTS: usize = 16_384;

/// Workgroups spread their atomics over up to this many ledgers per output, while those stay under a
/// hundredth of the input.
const MAX_COPIES: usize = 16;
/// An element that misses its window costs several atomics, and the data may be all such elements.
const LEDGER_COST: u32 = 60;

/// With no more elements than this to an output, storing costs more than loading.
const STORE_BOUND_ELEMENTS: usize = 8;

/// What to reduce.
#[derive(Clone, Copy)]
pub(crate) struct Reduction<'a> {
    pub(crate) input: &'a Input,
    pub(crate) axes: AxisSet,
    pub(crate) skip_nan: bool,
    pub(crate) accumulator: &'a Accumulator,
    pub(crate) output: &'a Operand,
    /// A value for each output, with the reduced axes kept, that settling a ledger reads.
    pub(crate) centre: Option<&'a Operand>,
}

impl Reduction<'_> {
    /// The cost and the loop passes of one element.
    fn cost(&self) -> (u32, u32) {
        let (cost, passes) = self.input.program.cost();
        let more = self.accumulator.ledger.map_or((0, 0), |ledger| (LEDGER_COST, ledger.passes));
        (cost.saturating_add(more.0), passes.saturating_add(more.1))
    }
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
    /// Of a state or of a ledger.
    state_bytes: u64,
    /// The ledgers of an output: a power of two.
    copies: usize,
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
        let Reduction { input, axes, accumulator, .. } = reduction;
        let repeats = axes.count(input.shape());
        let walk = if repeats == 0 { walk.direction(Direction::Repeat) } else { walk };
        let walk = if walk.direction == Direction::Repeat { walk.team(1) } else { walk };
        let (state_bytes, copies) = match accumulator.ledger {
            Some(ledger) => {
                (4 * ledger.words, (repeats / (100 * ledger.words as usize)).clamp(1, MAX_COPIES))
            }
            None => (accumulator.shader.state_bytes()?, 1),
        };
        let copies = copies.min(device.max_binding_range() as usize / state_bytes as usize).max(1);
        let mut plan = Self {
            reduction,
            walk: walk.bounded(device, input.program.cost()).within_loop_budget(reduction.cost().1),
            positions: None,
            planes: (1, 0),
            repeats,
            state_bytes: state_bytes.into(),
            copies: 1 << copies.ilog2(),
            tilings: SmallVec::new(),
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

        if let Some(centre) = reduction.centre.filter(|centre| centre.shape() != layout.shape()) {
            let (expected, actual) = (layout.shape().to_vec(), centre.shape().to_vec());
            return Err(Error::ShapeMismatch { what: "the given mean", expected, actual });
        }
        let more: SmallVec<[_; 2]> =
            [&layout].into_iter().chain(plan.extras().map(Operand::layout)).collect();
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

    fn scratch_bytes(&self) -> u64 {
        self.tilings.iter().map(|tiling| self.scratch_for(tiling)).max().unwrap_or(0)
    }

    /// The operands that follow the input's and the output in a space.
    fn extras(&self) -> impl Iterator<Item = &Operand> {
        self.positions.iter().chain(self.reduction.centre)
    }

    /// Where the output is large and is transposed to the input, takes the columns in its order.
    fn put_stores_first(&self, space: &mut Space) -> bool {
        let output = self.reduction.input.operands.len();
        let dense = |axis: &Axis| axis.strides[output].unsigned_abs() == 1 && axis.extent >= 4;
        let worth_it =
            self.walk.direction == Direction::Across && self.repeats <= STORE_BOUND_ELEMENTS;
        let found = space.parts().0.iter().position(dense).filter(|&at| worth_it && at > 0);
        found.inspect(|&at| space.axes[..=at].rotate_right(1)).is_some()
    }

    fn add_tiling(&mut self, space: Space, device: &Capabilities) -> Result<()> {
        let Reduction { input, accumulator, output, .. } = self.reduction;
        let beyond = (self.planes.0 - 1) * self.planes.1.unsigned_abs();
        let operands = input.operands.iter().map(|operand| (operand, 0)).chain([(output, beyond)]);
        let operands = operands.chain(self.extras().map(|extra| (extra, 0)));
        let mut tiling = Tiling::new(space, operands, self.reduction.cost().0, device)?;

        while accumulator.ledger.is_none()
            && self.shares(&tiling.tile).parts > MAX_PARTS
            && tiling.halve_largest(|reduced| reduced)
        {}
        let range = device.max_binding_range();
        Error::check_limit("a state's size in bytes", self.state_bytes.into(), range)?;
        let room = MAX_SCRATCH_BYTES.min(range).min(device.max_allocation());
        while self.scratch_for(&tiling) > room
            && (tiling.halve_largest(|reduced| !reduced) || tiling.halve_largest(|reduced| reduced))
        {
        }
        self.tilings.push(tiling);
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
        if self.reduction.accumulator.ledger.is_some() {
            return (tiling.tile.counts().0 * self.copies) as u64 * self.state_bytes;
        }
        // A smaller tile at an edge can round to more parts than a full one, but never above this.
        let steps = self.shares(&tiling.tile).steps;
        let parts = steps.div_ceil(self.walk.team as usize * self.walk.run);
        let spare = if self.folds(tiling) { fold::LINES } else { 0 };
        let slots = parts + spare + usize::from(tiling.splits_reduction());
        if slots == 1 { 0 } else { (slots * tiling.tile.counts().0) as u64 * self.state_bytes }
    }
}
