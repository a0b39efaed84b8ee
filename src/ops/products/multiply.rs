//! Records a product in tiles.

use super::plan::{self, Limits, Reach, Sizes, Tile};
use super::strategy::Strategy;
use super::tuning::{CPU_INVOCATIONS, GPU_INVOCATIONS, MAX_RECOMPUTING_SIDE};
use crate::extend::{Call, Encoder, Input, Kernel, Launch, Operand, Options};
use crate::launch::KernelShape;
use crate::ops::common::{binding_room, is_cpu, number, span};
use crate::{Axes, DType, Error, MAX_RANK, Result};
use std::ops::Range;

/// A product of more pieces than this would run for hours.
const MAX_PIECES: u64 = 1 << 20;
/// The simple operations of loading an element.
const LOAD_WORK: usize = 6;
/// The simple operations of multiplying and adding 64-bit integers.
const INTEGER_WORK: usize = 16;

/// Products whose operands all have the same axes of batches, before their last two.
#[derive(Clone)]
pub(super) struct Product {
    /// A row for each row of the result, along the inner axis.
    pub(super) left: Input,
    /// A row for each of its columns.
    pub(super) right: Input,
    pub(super) output: Operand,
    /// That of the arithmetic: f32, f64, i64 or u64.
    pub(super) dtype: DType,
    /// Whether what lies below the diagonal may be left out.
    pub(super) is_symmetric: bool,
}

/// What all the launches of a product share.
struct Launches {
    kernel: Kernel,
    tile: Tile,
    dtype: DType,
    /// The simple operations of a multiplication, with its share of loading.
    work: usize,
    /// How many operations of f32 one of `dtype` counts for.
    slowness: usize,
}

impl Product {
    pub(super) fn sizes(&self) -> Sizes {
        let (batches, [rows, columns]) = last_two(self.output.shape());
        Sizes {
            batch: batches.iter().product(),
            rows,
            columns,
            inner: last_two(self.left.shape()).1[1],
        }
    }

    /// Itself; or if it has no room for one more axis, each index of its shortest axis of batches.
    pub(super) fn with_spare_axis(self) -> Result<Vec<Self>> {
        let shape = self.output.shape();
        if shape.len() < MAX_RANK {
            return Ok(vec![self]);
        }
        let axis = (0..MAX_RANK - 2).min_by_key(|&axis| shape[axis]).unwrap_or(0);
        let at = |index| {
            let axis = axis as isize;
            let (left, right) =
                (self.left.clone().index(axis, index)?, self.right.clone().index(axis, index)?);
            Ok(Self { left, right, output: self.output.index(axis, index)?, ..self })
        };
        span(0..shape[axis]).map(at).collect()
    }

    pub(super) fn record(
        mut self,
        strategy: Strategy,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let sizes = self.sizes();
        if sizes.inner == 0 {
            return encoder.map_into(number(0, self.dtype), &self.output);
        }
        let kernel = strategy.kernel(call, self.dtype)?;
        let group = kernel.group_size() as usize;
        // Neighbouring invocations take neighbouring columns, and too few would leave some idle.
        if strategy == Strategy::Tiles(KernelShape::Narrow)
            && sizes.columns < sizes.rows.min(4 * group)
        {
            self.output = self.output.permute(transposing(self.output.shape().len()))?;
            std::mem::swap(&mut self.left, &mut self.right);
        }
        let tile = strategy.tile(call, &self, group);
        let kernel = kernel
            .constant("ROW_QUADS", tile.quads[0] as u32)?
            .constant("COLUMN_QUADS", tile.quads[1] as u32)?;
        let loading =
            |factor: &Input, uses: usize| (LOAD_WORK + factor.work() as usize).div_ceil(uses);
        let slowness =
            if self.dtype == DType::F64 { call.device().float64_slowness() as usize } else { 1 };
        let own = match self.dtype {
            DType::F32 => 0,
            DType::F64 => slowness,
            _ => INTEGER_WORK,
        };
        let work =
            own + loading(&self.left, tile.extents()[1]) + loading(&self.right, tile.extents()[0]);
        let kernel = if strategy == Strategy::Tiles(KernelShape::Wide) {
            kernel
        } else {
            kernel.constant("STEPS", tile.depth as u32 / 4)?
        };
        let launches = Launches { kernel, tile, dtype: self.dtype, work, slowness };
        self.with_spare_axis()?
            .iter()
            .try_for_each(|product| product.in_blocks(&launches, call, encoder))
    }

    fn in_blocks(
        &self,
        launches: &Launches,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (sizes, tile, device) = (self.sizes(), launches.tile, call.device());
        let limits = Limits {
            multiplications: usize::try_from(device.max_work() / launches.work as u64)
                .unwrap_or(usize::MAX),
            invocations: (device.max_groups() as usize)
                .saturating_mul(launches.kernel.group_size() as usize)
                .min(i32::MAX as usize),
            scratch: binding_room(device, self.dtype),
            wanted_invocations: if is_cpu(call) { CPU_INVOCATIONS } else { GPU_INVOCATIONS },
        };
        let piece @ [rows, columns, part] = plan::piece(sizes, tile, &self.reaches(call)?, limits);
        let parts = sizes.inner.div_ceil(part);
        let lines =
            [sizes.batch, sizes.rows.div_ceil(rows), sizes.columns.div_ceil(columns), parts];
        let per_dispatch = (limits.multiplications / tile.multiplications(piece))
            .min(sizes.batch.saturating_mul(parts));
        let lines = lines.into_iter().fold(1u128, |all, count| all.saturating_mul(count as u128));
        Error::check_limit(
            "a number of dispatches",
            lines / per_dispatch.max(1) as u128,
            MAX_PIECES,
        )?;

        let shape = [parts, sizes.batch, tile.shares, rows * columns];
        let scratch =
            (parts * tile.shares > 1).then(|| encoder.temporary(shape, self.dtype)).transpose()?;
        for rows in ranges(sizes.rows, rows) {
            for columns in ranges(sizes.columns, columns) {
                let block = Self {
                    left: self.left.clone().slice(-2, span(rows.clone()))?,
                    right: self.right.clone().slice(-2, span(columns.clone()))?,
                    output: self
                        .output
                        .slice(-2, span(rows.clone()))?
                        .slice(-1, span(columns.clone()))?,
                    is_symmetric: self.is_symmetric && rows.start == columns.start,
                    ..*self
                };
                match &scratch {
                    _ if self.is_symmetric && rows.start >= columns.end => {
                        encoder.map_into(number(0, self.dtype), &block.output)?
                    }
                    Some(scratch) => block.in_parts(launches, part, scratch, encoder)?,
                    None => block.launch(launches, &block.output, encoder)?,
                }
            }
        }
        Ok(())
    }

    /// The parts of full length are a new first axis of batches. Any shorter one follows by itself.
    fn in_parts(
        &self,
        launches: &Launches,
        part: usize,
        scratch: &Operand,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (Sizes { batch, rows, columns, inner }, shares) = (self.sizes(), launches.tile.shares);
        let (batches, rank) = (last_two(self.output.shape()).0, self.output.shape().len() as isize);
        let (whole, parts) = (inner / part, inner.div_ceil(part));
        let scratch = scratch
            .reshape([scratch.layout().len()])?
            .slice(0, span(0..parts * batch * shares * rows * columns))?;
        let products = scratch.reshape([&[parts], batches, &[shares * rows, columns]].concat())?;

        let parts_first: Vec<_> = [rank - 1].into_iter().chain(0..rank - 1).chain([rank]).collect();
        let in_parts =
            |factor: &Input| factor.clone().windows(-1, part, part)?.permute(&parts_first);
        let all =
            Self { left: in_parts(&self.left)?, right: in_parts(&self.right)?, ..self.clone() };
        all.launch(launches, &products.slice(0, span(0..whole))?, encoder)?;
        if whole < parts {
            let rest = |factor: &Input| factor.clone().slice(-1, span(whole * part..inner));
            let last = Self { left: rest(&self.left)?, right: rest(&self.right)?, ..self.clone() };
            last.launch(launches, &products.index(0, -1)?, encoder)?;
        }

        let terms = scratch.reshape([parts, batch, shares, rows, columns])?;
        let sums = encoder.apply(
            "vkarray::sum",
            [terms],
            &Options::over(Axes::from([0, 2]).resolve(5)?),
            &[],
        )?;
        encoder.map_into(sums[0].reshape(self.output.shape())?.into(), &self.output)
    }

    /// `target` has a matrix for each share, one below another.
    fn launch(
        &self,
        launches: &Launches,
        target: &Operand,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (Sizes { rows, columns, inner, .. }, &Launches { tile, dtype, .. }) =
            (self.sizes(), launches);
        let rank = target.shape().len();
        let mut kernel =
            launches.kernel.clone().constant("RAGGED", !inner.is_multiple_of(tile.depth))?;
        let mut launch = Launch::along(Axes::from([-2, -1]).resolve(rank)?);
        for (factor, constant) in [(&self.left, "LEFT_ALONG"), (&self.right, "RIGHT_ALONG")] {
            let along = lies_along(factor);
            kernel = kernel.constant(constant, along)?;
            launch = launch.read_rows(
                if along { factor.clone() } else { factor.clone().permute(transposing(rank))? },
                dtype,
            );
        }
        // The launcher counts by the elements of the longest line, and in units of two operations of the dtype.
        let longest = (rows.max(columns) * inner).max(tile.shares * rows * columns);
        let unit = 2 * launches.slowness;
        let cost = tile
            .multiplications([rows, columns, inner])
            .saturating_mul(launches.work)
            .div_ceil(unit * longest);
        let beyond_diagonal = if self.is_symmetric { 0 } else { rows };
        let params = [
            rows,
            columns,
            inner,
            tile.counts(rows, columns)[1],
            tile.sum_length(inner) / 4,
            beyond_diagonal,
            tile.shares,
        ];
        let launch = launch
            .write(target, dtype)
            .invocations_per_line(tile.invocations(rows, columns) as u32);
        encoder.launch(
            &kernel.costing(cost.try_into().unwrap_or(u32::MAX)),
            launch.params(&params.map(|word| word as u32)),
        )
    }

    fn reaches(&self, call: &Call<'_>) -> Result<Vec<Reach>> {
        let room = |operand: &Operand| match operand.is_stored() {
            true => binding_room(call.device(), operand.dtype()),
            false => i32::MAX as usize,
        };
        let [down, across] = strides(&self.output, self.output.shape())?;
        let mut reaches = vec![Reach { strides: [down, across, 0], room: room(&self.output) }];
        for (side, factor) in [&self.left, &self.right].into_iter().enumerate() {
            for operand in factor.operands() {
                let ([across, along], mut all) = (strides(operand, factor.shape())?, [0; 3]);
                (all[side], all[2]) = (across, along);
                reaches.push(Reach { strides: all, room: room(operand) });
            }
        }
        Ok(reaches)
    }
}

/// `factor` as it is, or stored if computing it for each tile of the other side would cost more.
pub(super) fn cheap_to_read(
    encoder: &mut Encoder<'_>,
    factor: &Input,
    other_side: usize,
) -> Result<Input> {
    let is_dear =
        factor.loop_passes() > 0 || (factor.work() > 0 && other_side > MAX_RECOMPUTING_SIDE);
    Ok(if is_dear { encoder.dense_copy(factor.clone())?.into() } else { factor.clone() })
}

/// Whether the neighbours in memory of its first matrix lie along the inner axis.
pub(super) fn lies_along(factor: &Input) -> bool {
    let all = factor.operands().iter().filter_map(|operand| strides(operand, factor.shape()).ok());
    let leader =
        all.rev().max_by_key(|strides| strides.iter().filter(|&&stride| stride > 0).count());
    leader.is_some_and(|[across, along]| along > 0 && (across == 0 || along <= across))
}

/// Those of the last two axes of `shape`, or 0 where it does not move.
fn strides(operand: &Operand, shape: &[usize]) -> Result<[usize; 2]> {
    let (view, rank) = (operand.broadcast_to(shape)?, shape.len());
    Ok([rank - 2, rank - 1]
        .map(|axis| if shape[axis] > 1 { view.layout().strides()[axis].unsigned_abs() } else { 0 }))
}

/// The order of axes that swaps the last two.
pub(super) fn transposing(rank: usize) -> Vec<isize> {
    span(0..rank - 2).chain([-1, -2]).collect()
}

fn last_two(shape: &[usize]) -> (&[usize], [usize; 2]) {
    shape.split_last_chunk().map_or((&[], [1; 2]), |(before, &last)| (before, last))
}

fn ranges(total: usize, each: usize) -> impl Iterator<Item = Range<usize>> {
    (0..total).step_by(each).map(move |start| start..total.min(start + each))
}
