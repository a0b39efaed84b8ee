//! The plan of a reduction over ranges, as `glsl/include/vkarray/internal/ranges.glsl` describes.
//!
//! Only the device knows the lengths, so the plan has room for all that the call's bound allows. A tile's scratch holds, in this order:
//!
//! | what | when |
//! |---|---|
//! | each output's ledger, or its total | with a ledger, or if the line is cut into tiles |
//! | each window's tail, each one's head, and the levels of a tree over the heads | with states |
//! | a pair of words that is set if any range is long | |
//! | each output's range; then the place after each, among the long ones | |

mod record;

use super::ledger::Ledgers;
use super::{Reduction, ReductionPlan, Totals};
use crate::device::Capabilities;
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::tiling::{Tile, Tiling, scratch_room};
use crate::launch::{Operand, Walk};
use crate::layout::{Axis, Layout, MAX_RANK, Space};
use std::ops::Range;

/// A long range takes at least this share of a window, which bounds the ranges in one.
const MOST_IN_WINDOW: usize = 16;
/// The children of a node in the tree over the heads, as in the shader.
const CHILDREN: usize = 32;
/// The most windows of a tile.
const MAX_WINDOWS: usize = 1 << 24;
/// Windows are made longer than their walk asks, to keep their number near this.
const USUAL_WINDOWS: usize = 1 << 17;
/// The most bytes of a tile's scratch. Each further tile takes some fifteen dispatches.
const MAX_SCRATCH: u64 = 128 << 20;
const PAIR_BYTES: usize = 8;

/// How the ranges of a call are shared out. A range is long if it is beyond the short walk's steps.
#[derive(Clone, Copy)]
pub(crate) struct RangeWalks {
    /// The walk of the short ranges. Without it, all are long.
    pub(crate) short: Option<Walk>,
    /// The walk of a window. Without it, the line is cut into tiles in which no range can be long.
    pub(crate) long: Option<Walk>,
    /// The most that the lengths of all ranges add up to.
    pub(crate) max_total: usize,
}

/// A reduction over ranges, cut into tiles.
pub(crate) struct RangePlan<'a> {
    /// The plan with the first of the walks. Its output is that of the first range.
    first: ReductionPlan<'a>,
    /// The plan with the walk of a window, if there is one.
    long: Option<ReductionPlan<'a>>,
    /// The least length of a long range.
    shortest_long: usize,
    /// The places of a window, which are a power of two.
    window: usize,
    max_total: usize,

    /// The outputs' shape, which has the number of ranges on the reduced axis.
    shape: &'a [usize],
    /// Its space has each axis of the outputs, the last first, and then the line's. Its last two operands count the columns and the outputs.
    tiling: Tiling,
}

/// Some outputs, and some columns of their lines.
pub(crate) struct RangeTile {
    tile: Tile,
    /// The outputs' indices on each axis.
    pub(crate) outputs: Vec<Range<usize>>,
    pub(crate) columns: Range<usize>,
    /// The space of the outputs alone, with its axes merged.
    kept: Space,
    /// The space that the walks take.
    walked: Space,
    layout: ScratchLayout,
}

/// Where the parts of a tile's scratch lie.
#[derive(Clone, Copy)]
struct ScratchLayout {
    outputs: usize,
    windows: usize,
    /// The levels of the tree above the heads.
    levels: usize,
    /// The index, among states, of the first window's tail.
    tails: usize,
    /// The index, among pairs, of the first range.
    ranges: usize,
}

impl ScratchLayout {
    fn bytes(self) -> u64 {
        (PAIR_BYTES * (self.ranges + 2 * self.outputs)) as u64
    }

    /// The number of nodes on each level of the tree, starting with the heads.
    fn nodes(self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.windows), |count| Some(count.div_ceil(CHILDREN)))
            .take(self.levels + 1)
    }
}

impl<'a> RangePlan<'a> {
    /// Plans a reduction whose line is not empty. `reduction.output` is that of the first range, and the next range's lies `stride` further on. `shape` is
    /// that of all outputs, and `typical` the length that a range is expected to have.
    pub(crate) fn new(
        reduction: Reduction<'a>,
        (shape, stride): (&'a [usize], isize),
        walks: RangeWalks,
        typical: usize,
        device: &Capabilities,
    ) -> Result<Self> {
        let plan = |walk| {
            let mut plan = ReductionPlan::untiled(reduction, None, walk, device)?;
            if let Some(ledger) = &reduction.accumulator.ledger {
                plan.totals =
                    Totals::Ledgers(Ledgers::new(reduction.accumulator, ledger, typical, device)?);
            }
            if reduction.accumulator.positions {
                plan.positions = Some(Operand::counting(
                    reduction.axes.line_shape(reduction.inputs[0].shape()),
                )?);
            }
            plan.output_layout().map(|layout| (plan, layout))
        };
        let reach =
            |plan: &ReductionPlan<'_>| plan.walk.run.saturating_mul(4 * plan.walk.team as usize);
        let (first, output) = plan(walks.short.or(walks.long).unwrap_or(Walk::new(1)))?;
        // Half of the loop passes are kept for finding the ranges of a window, and for finishing them.
        let long =
            walks.long.map(|walk| plan(walk.steps(usize::MAX))).transpose()?.map(|(plan, _)| plan);
        let window = long.as_ref().zip(walks.long).map_or(MOST_IN_WINDOW, |(plan, asked)| {
            let wanted = (4 * asked.run * asked.team as usize).max(walks.max_total / USUAL_WINDOWS);
            1 << wanted.min(reach(plan) / 2).max(MOST_IN_WINDOW).ilog2()
        });
        let shortest_long = walks.short.map_or(0, |_| reach(&first) + 1);

        let (line, axis) = (reduction.inputs[0].shape(), reduction.axes.first());
        let counters =
            [Operand::counting(reduction.axes.line_shape(line))?, Operand::counting(shape)?];
        let space = whole_space(&first, (&output, stride), &counters, axis);
        let beyond = (first.planes.0 - 1) * first.planes.1.unsigned_abs();
        let operands = first
            .inputs
            .joined()
            .operands
            .iter()
            .map(|operand| (operand, 0))
            .chain([(reduction.output, beyond)]);
        let tiling = Tiling::whole(space, false)
            .fit_bindings(operands.chain(counters.iter().map(|own| (own, 0))), device)?;

        let mut plan =
            Self { first, long, shortest_long, window, max_total: walks.max_total, shape, tiling };
        while plan.long.is_none()
            && plan.tiling.tile.counts().1 >= shortest_long
            && plan.tiling.halve_largest(|reduced| reduced)
        {}
        while !plan.fits(device) && plan.tiling.halve_outputs_first() {}
        Ok(plan)
    }

    /// Whether a tile's scratch and windows are within their limits, and it leaves an outer axis free for the line.
    fn fits(&self, device: &Capabilities) -> bool {
        let (tile, layout) = (&self.tiling.tile, self.layout_of(&self.tiling.tile));
        let settling = (layout.outputs as u64).saturating_mul(self.first.finishing_time);
        layout.windows <= MAX_WINDOWS
            && layout.bytes() <= scratch_room(MAX_SCRATCH, device)
            && settling <= device.max_work()
            && tile.parts().0.iter().filter(|axis| axis.extent > 1).count() < MAX_RANK
    }

    fn layout_of(&self, tile: &Space) -> ScratchLayout {
        let (outputs, columns) = tile.counts();
        let (mut windows, mut levels) = (0, 0);
        if self.long.is_some() && columns >= self.shortest_long {
            let total = self.max_total.min(outputs.saturating_mul(columns));
            let padded = outputs.min(total.checked_div(self.shortest_long).unwrap_or(outputs));
            let padding = self.fewest_places().saturating_sub(self.shortest_long);
            windows = total
                .saturating_add(padded.saturating_mul(padding))
                .div_ceil(self.window)
                .clamp(1, MAX_WINDOWS + 1);
            levels = (columns / self.window / 2).max(1).ilog(CHILDREN) as usize;
        }
        let tails = if self.tiling.splits_reduction() { outputs } else { 0 };
        let layout = ScratchLayout { outputs, windows, levels, tails, ranges: 0 };
        let bytes = match self.first.totals {
            Totals::States { bytes } => {
                (tails + windows + layout.nodes().sum::<usize>()) * bytes as usize
            }
            Totals::Ledgers(ledgers) => 4 * ledgers.words_for(outputs),
        };
        // The ranges start on a whole quad.
        ScratchLayout { ranges: (bytes.div_ceil(PAIR_BYTES) + 1).next_multiple_of(4), ..layout }
    }

    /// The least length of a long range, which is 0 if all are long.
    pub(crate) fn shortest_long(&self) -> usize {
        self.shortest_long
    }

    /// The fewest places that a long range takes.
    pub(crate) fn fewest_places(&self) -> usize {
        self.window / MOST_IN_WINDOW
    }

    /// The bytes of scratch that any tile needs.
    pub(crate) fn scratch_bytes(&self) -> u64 {
        self.layout_of(&self.tiling.tile).bytes()
    }

    /// Whether there is only one tile.
    pub(crate) fn is_whole(&self) -> bool {
        !self.tiling.splits_reduction() && !self.tiling.splits_outputs()
    }

    pub(crate) fn tiles(&self) -> Result<impl Iterator<Item = RangeTile> + '_> {
        Ok(self.tiling.tiles()?.map(|tile| {
            let (space, (kept, line)) = (&tile.space, tile.space.parts());
            let (first_column, mut rest) =
                (space.offsets[space.offsets.len() - 2], space.offsets[space.offsets.len() - 1]);
            let mut outputs = Vec::new();
            for (axis, &extent) in kept.iter().zip(self.shape.iter().rev()) {
                outputs.insert(0, rest % extent..rest % extent + axis.extent);
                rest /= extent;
            }
            // The count of the outputs would keep the axes of a tile from merging.
            let own = |axis: &Axis| Axis {
                strides: axis.strides[..axis.strides.len() - 1].into(),
                ..*axis
            };
            let mut merged = Space {
                axes: kept.iter().filter(|axis| axis.extent > 1).map(own).collect(),
                offsets: space.offsets.clone(),
            };
            merged.axes.dedup_by(|slow, fast| fast.absorb(slow));
            let mut walked = merged.clone();
            walked.axes.extend([
                Axis { reduced: false, ..own(&line[0]) },
                Axis { extent: 1, ..own(&line[0]) },
            ]);
            let (columns, layout) =
                (first_column..first_column + line[0].extent, self.layout_of(space));
            RangeTile { tile, outputs, columns, kept: merged, walked, layout }
        }))
    }
}

impl RangeTile {
    /// Whether this is the first tile of its outputs.
    pub(crate) fn is_first(&self) -> bool {
        self.tile.first
    }

    fn is_whole_line(&self) -> bool {
        self.tile.first && self.tile.last
    }

    pub(crate) fn may_have_long(&self) -> bool {
        self.layout.windows > 0
    }

    /// The three parts at the end of `scratch`, as vectors of u64: whether any range is long, the ranges, and the places after them.
    pub(crate) fn pairs(&self, scratch: &Operand) -> Result<[Operand; 3]> {
        let ScratchLayout { ranges, outputs, .. } = self.layout;
        let part = |first, len| {
            Layout::dense(&[len]).map(|own| Operand {
                dtype: DType::U64,
                ..scratch.with_layout(own.starting_at(first))
            })
        };
        Ok([part(ranges - 1, 1)?, part(ranges, outputs)?, part(ranges + outputs, outputs)?])
    }
}

/// The space that [`RangePlan::tiling`] cuts. The outputs of one line lie `stride` apart, along the `axis` on which the elements of that line do.
fn whole_space(
    plan: &ReductionPlan<'_>,
    (output, stride): (&Layout, isize),
    [columns, outputs]: &[Operand; 2],
    axis: usize,
) -> Space {
    let (inputs, shape) = (&plan.inputs.joined().operands, outputs.shape());
    let layouts =
        || inputs.iter().map(Operand::layout).chain([output, columns.layout(), outputs.layout()]);
    let strides = |at: usize| layouts().map(move |layout| layout.broadcast_stride(at, shape.len()));
    let mut axes =
        smallvec::SmallVec::<[Axis; 2]>::from_iter((0..shape.len()).rev().map(|at| Axis {
            extent: shape[at],
            reduced: false,
            strides: strides(at).collect(),
        }));
    let mut line = Axis { extent: plan.repeats, reduced: true, strides: strides(axis).collect() };
    let ranges = &mut axes[shape.len() - 1 - axis];
    ranges.strides[..inputs.len() + 2].fill(0);
    (ranges.strides[inputs.len()], line.strides[inputs.len()], line.strides[inputs.len() + 2]) =
        (stride, 0, 0);
    axes.push(line);
    Space { axes, offsets: layouts().map(Layout::offset).collect() }
}
