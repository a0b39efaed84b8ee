//! Records a product in tiles.

use super::patches::Patches;
use super::plan::{self, Limits, Reach, Sizes, Tile};
use super::strategy::Strategy;
use super::sums::Terms;
use super::tuning::{
    CPU_INVOCATIONS, GPU_INVOCATIONS, MAX_UNROLLED_EPILOGUE, MAX_UNROLLED_STORES, STORING_WORK,
};
use crate::extend::{Call, Encoder, Input, Kernel, KernelShape, Launch, Operand, Options};
use crate::ops::common::{binding_room, is_cpu, number, ranges, span};
use crate::{Axes, DType, Error, MAX_RANK, Result};

/// A product of more pieces than this would run for hours.
const MAX_PIECES: u64 = 1 << 20;
/// The simple operations of loading an element.
const LOAD_WORK: usize = 6;
/// The simple operations of multiplying and adding 64-bit integers.
const INTEGER_WORK: usize = 16;

/// Products whose operands all have the same axes of batches, before their last two.
pub(in crate::ops) struct Product {
    /// The left factor: for each row of the result, a row along the inner axis.
    pub(super) left: Input,
    /// The right factor, transposed: for each column of the result, a row along the inner axis.
    pub(super) right: Input,
    pub(super) output: Operand,
    /// The dtype of the arithmetic: f32, f64, i64 or u64. With i32, each element of a factor is a word of four bytes, which are signed if it is.
    pub(super) dtype: DType,
    /// Whether what lies below the diagonal may be left out.
    pub(super) is_symmetric: bool,
    /// The right factors and the outputs of further products of the left factor, which the same dispatch is to compute.
    pub(super) others: Vec<(Input, Operand)>,
}

/// What all the launches of a product share.
struct Launches<'a, 'e> {
    encoder: &'a mut Encoder<'e>,
    kernel: Kernel,
    /// The dtype that the kernel reads the factors as.
    read_as: DType,
    /// If a factor stands for patches: those, and whether it is the left one.
    patches: Option<(&'a Patches, bool)>,
    tile: Tile,
    /// The simple operations of a multiplication, with its share of loading.
    work: usize,
    /// How many operations of f32 one in the product's dtype counts for.
    slowness: usize,
}

impl Product {
    /// The product of `left` and `right`, which has a row for each column of `output`.
    pub(in crate::ops) fn new([left, right]: [Input; 2], output: Operand, dtype: DType) -> Self {
        Self { left, right, output, dtype, is_symmetric: false, others: Vec::new() }
    }

    pub(super) fn sizes(&self) -> Sizes {
        let (batches, [rows, columns]) = last_two(self.output.shape());
        let (_, [_, inner]) = last_two(self.left.shape());
        Sizes { batch: batches.iter().product(), rows, columns, inner }
    }

    fn count(&self) -> usize {
        1 + self.others.len()
    }

    /// The product of the same `view` of both factors.
    fn viewed(&self, view: impl Fn(Input) -> Result<Input>) -> Result<Self> {
        let (left, right) = (view(self.left.clone())?, view(self.right.clone())?);
        Ok(Self { left, right, output: self.output.clone(), others: Vec::new(), ..*self })
    }

    /// This product; or if it has no room for one more axis, the product at each index of its shortest batch axis.
    fn with_spare_axis(self) -> Result<Vec<Self>> {
        let shape = self.output.shape();
        if shape.len() < MAX_RANK {
            return Ok(vec![self]);
        }
        let axis = (0..MAX_RANK - 2).min_by_key(|&axis| shape[axis]).unwrap_or(0);
        let at = |index| {
            let output = self.output.index(axis as isize, index)?;
            Ok(Self { output, ..self.viewed(|factor| factor.index(axis as isize, index))? })
        };
        span(0..shape[axis]).map(at).collect()
    }

    /// The product as sums of an expression.
    pub(super) fn terms(self) -> Result<Vec<Terms>> {
        let of_product = |product: Self| {
            let shape = [product.output.shape(), &[product.sizes().inner]].concat();
            let left = product.left.unsqueeze(-2)?.broadcast_to(&shape)?;
            let factors = [left, product.right.unsqueeze(-3)?.broadcast_to(&shape)?];
            Ok(Terms {
                factors,
                axes: Axes::from(-1).resolve(shape.len())?,
                output: product.output,
            })
        };
        self.with_spare_axis()?.into_iter().map(of_product).collect()
    }

    pub(super) fn record(
        self,
        strategy: Strategy,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        self.record_over(None, strategy, call, encoder)
    }

    /// Records the product. If there are `patches`, the right factor is [their places](Patches::places).
    pub(in crate::ops) fn record_over(
        mut self,
        mut patches: Option<Patches>,
        strategy: Strategy,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let sizes = self.sizes();
        if sizes.inner == 0 {
            return encoder.map_into(number(0, self.dtype), &self.output);
        }
        let (mut kernel, mut read_as) = (strategy.kernel(call, self.dtype)?, self.dtype);
        if let Strategy::Cooperative(elements, _) = strategy {
            let bits = if elements == DType::F16 { DType::U16 } else { DType::U8 };
            for factor in
                [&mut self.left, patches.as_mut().map_or(&mut self.right, |own| &mut own.source)]
            {
                *factor = factor.clone().bitcast(bits)?;
            }
            // The sums of one part of the inner axis fit 31 bits.
            (read_as, self.dtype) =
                (DType::U32, if elements.is_float() { DType::F32 } else { DType::I32 });
        }
        let group = kernel.group_size() as usize;
        // Neighbouring invocations take neighbouring columns, and too few would leave some idle.
        let has_few_columns = sizes.columns < sizes.rows.min(4 * group);
        let is_turned = has_few_columns && strategy == Strategy::Tiles(KernelShape::Narrow);
        let lies_alike = |(right, _): &(Input, _)| lies_along(right) == lies_along(&self.right);
        if !self.others.is_empty()
            && (is_turned
                || self.output.shape().len() == MAX_RANK
                || !self.others.iter().all(lies_alike))
        {
            return Err(Error::invalid("matmul", "its factors do not lie alike"));
        }
        if is_turned {
            self.output = self.output.permute(transposing(self.output.shape().len()))?;
            std::mem::swap(&mut self.left, &mut self.right);
        }
        if read_as == DType::I32 {
            let [left, right] =
                [&self.left, &self.right].map(|factor| factor.dtype().is_signed_integer());
            kernel = kernel.constant("LEFT_IS_SIGNED", left)?.constant("RIGHT_IS_SIGNED", right)?;
        }
        let tile = strategy.tile(call, &self, group);
        let mut kernel = kernel
            .constant("PRODUCTS", self.count() as u32)?
            .constant("ROW_QUADS", tile.quads[0] as u32)?
            .constant("COLUMN_QUADS", tile.quads[1] as u32)?;
        if !matches!(strategy, Strategy::Tiles(KernelShape::Wide) | Strategy::Cooperative(..)) {
            kernel = kernel.constant("STEPS", tile.depth as u32 / 4)?;
            let stores = MAX_UNROLLED_STORES[usize::from(self.output.dtype().size() < 4)]
                / self.count().next_power_of_two();
            let mut outputs = self.others.iter().map(|(_, output)| output).chain([&self.output]);
            let is_long = |output: &Operand| {
                output
                    .whole_epilogue()
                    .is_some_and(|own| own.input.program.cost().0 > MAX_UNROLLED_EPILOGUE)
            };
            let stored_rows = if outputs.any(is_long) {
                1
            } else {
                4 * (stores / (16 * tile.quads[1])).clamp(1, tile.quads[0])
            };
            kernel = kernel.constant("STORED_ROWS", stored_rows as u32)?;
        }
        let of_f64 = call.device().float64_slowness() as usize;
        let (own, slowness) = match self.dtype {
            DType::F32 | DType::I32 => (0, 1),
            DType::F64 => (of_f64, of_f64),
            _ => (INTEGER_WORK, 1),
        };
        let loading = |factor: &Input, uses| (LOAD_WORK + factor.work() as usize).div_ceil(uses);
        let [down, across] = tile.extents();
        let mut work = own + loading(&self.left, across) + loading(&self.right, down);
        if let Some(patches) = &patches {
            kernel = patches.fitted(kernel)?.constant("PATCHES", u32::from(!is_turned))?;
            work += patches.work().div_ceil(if is_turned { across } else { down });
        }
        let patches = patches.as_ref().map(|own| (own, is_turned));
        let mut launches = Launches { encoder, kernel, read_as, patches, tile, work, slowness };
        self.with_spare_axis()?.iter().try_for_each(|whole| whole.in_blocks(call, &mut launches))
    }

    fn in_blocks(&self, call: &Call<'_>, launches: &mut Launches<'_, '_>) -> Result<()> {
        let (mut sizes, tile, device) = (self.sizes(), launches.tile, call.device());
        sizes.batch = sizes.batch.saturating_mul(self.count());
        let group = launches.kernel.group_size() as usize;
        let multiplications = device.max_work() / launches.work as u64;
        let limits = Limits {
            multiplications: multiplications.try_into().unwrap_or(usize::MAX),
            invocations: group.saturating_mul(device.max_groups() as usize).min(i32::MAX as usize),
            scratch: binding_room(device, self.dtype),
            wanted_invocations: if is_cpu(call) { CPU_INVOCATIONS } else { GPU_INVOCATIONS },
            wanted_in_each: if is_cpu(call) { 1 } else { GPU_INVOCATIONS },
        };
        let piece @ [rows, columns, part] = plan::piece(sizes, tile, &self.reaches(call)?, limits);
        // A last part of one element would need pipelines of its own, which a warm-up of a range of sizes would seldom find.
        let shorter = (tile.depth..=part).rev().step_by(tile.depth);
        let part = shorter.take(4).find(|part| sizes.inner % part != 1).unwrap_or(part);
        let parts = sizes.inner.div_ceil(part);
        let lines =
            [sizes.batch, sizes.rows.div_ceil(rows), sizes.columns.div_ceil(columns), parts];
        let per_dispatch = (limits.multiplications / tile.multiplications(piece))
            .min(sizes.batch.saturating_mul(parts));
        let lines = lines.into_iter().fold(1u128, |all, count| all.saturating_mul(count as u128));
        let dispatches = lines / per_dispatch.max(1) as u128;
        Error::check_limit("a number of dispatches", dispatches, MAX_PIECES)?;

        if !self.others.is_empty() {
            let is_whole = (rows >= sizes.rows && columns >= sizes.columns)
                && parts * tile.shares == 1
                && dispatches == 1;
            let refusal = || Err(Error::invalid("matmul", "each product takes several dispatches"));
            return if is_whole { self.launch(&self.output, launches) } else { refusal() };
        }

        let shape = [parts, sizes.batch, tile.shares, rows * columns];
        let has_scratch = parts * tile.shares > 1;
        let scratch =
            has_scratch.then(|| launches.encoder.temporary(shape, self.dtype)).transpose()?;
        for rows in ranges(sizes.rows, rows).map(span) {
            for columns in ranges(sizes.columns, columns).map(span) {
                let output = self.output.slice(-2, rows.clone())?.slice(-1, columns.clone())?;
                if self.is_symmetric && rows.start >= columns.end {
                    launches.encoder.map_into(number(0, self.dtype), &output)?;
                    continue;
                }
                let is_symmetric = self.is_symmetric && rows.start == columns.start;
                let left = self.left.clone().slice(-2, rows.clone())?;
                let right = self.right.clone().slice(-2, columns)?;
                let block = Self { left, right, output, is_symmetric, others: Vec::new(), ..*self };
                match &scratch {
                    Some(scratch) => block.in_parts(part, scratch, launches)?,
                    None => block.launch(&block.output, launches)?,
                }
            }
        }
        Ok(())
    }

    /// Multiplies each `part` of the inner axis into `scratch`, and sums those. The parts of full length are a new
    /// first batch axis of one launch. A shorter last part has a launch of its own.
    fn in_parts(
        &self,
        part: usize,
        scratch: &Operand,
        launches: &mut Launches<'_, '_>,
    ) -> Result<()> {
        let (Sizes { batch, rows, columns, inner }, shares) = (self.sizes(), launches.tile.shares);
        let (batches, rank) = (last_two(self.output.shape()).0, self.output.shape().len() as isize);
        let (whole, parts) = (inner / part, inner.div_ceil(part));
        let used = span(0..parts * batch * shares * rows * columns);
        let scratch = scratch.reshape([scratch.layout().len()])?.slice(0, used)?;
        let products = scratch.reshape([&[parts], batches, &[shares * rows, columns]].concat())?;

        let parts_first: Vec<_> = [rank - 1].into_iter().chain(0..rank - 1).chain([rank]).collect();
        let all = self.viewed(|factor| factor.windows(-1, part, part)?.permute(&parts_first))?;
        all.launch(&products.slice(0, span(0..whole))?, launches)?;
        if whole < parts {
            let last = self.viewed(|factor| factor.slice(-1, span(whole * part..inner)))?;
            last.launch(&products.index(0, -1)?, launches)?;
        }

        let terms = scratch.reshape([parts, batch, shares, rows, columns])?;
        let mut options = Options::over(Axes::from([0, 2]).resolve(5)?);
        options.dtype = Some(self.output.dtype());
        // The batch axes of a view may not join into one.
        let direct =
            self.output.reshape([batch, rows, columns]).ok().filter(|view| view.epilogue().is_ok());
        let sums =
            launches.encoder.call("vkarray::sum", terms.into(), &options, direct.as_ref())?;
        match direct {
            Some(_) => Ok(()),
            None => {
                launches.encoder.map_into(sums.reshape(self.output.shape())?.into(), &self.output)
            }
        }
    }

    /// Launches the kernel once. `target` has a matrix for each share, one below another.
    fn launch(&self, target: &Operand, launches: &mut Launches<'_, '_>) -> Result<()> {
        let (Sizes { rows, columns, inner, .. }, tile) = (self.sizes(), launches.tile);
        let is_ragged = !inner.is_multiple_of(tile.depth);
        let kernel = launches
            .kernel
            .clone()
            .constant("RAGGED", is_ragged)?
            .constant("LEFT_ALONG", lies_along(&self.left))?
            .constant("RIGHT_ALONG", lies_along(&self.right))?;
        let read = |launch: Launch, factor: &Input, is_left: bool| {
            if launches.patches.is_some_and(|(_, side)| side == is_left) {
                return Ok(launch.read(factor.clone(), DType::U64));
            }
            let in_memory_order =
                if lies_along(factor) { factor.clone() } else { transposed(factor.clone())? };
            Ok::<_, Error>(launch.read_rows(in_memory_order, launches.read_as))
        };
        let mut launch = read(
            Launch::along(Axes::from([-2, -1]).resolve(target.shape().len())?),
            &self.left,
            true,
        )?;
        for (right, output) in [(&self.right, target)]
            .into_iter()
            .chain(self.others.iter().map(|(right, output)| (right, output)))
        {
            launch = read(launch, right, false)?.write_rows(output, self.dtype);
        }
        // The launcher wants the cost of one element of the longest line, in units of two operations of the dtype.
        let longest = (rows.max(columns) * inner).max(tile.shares * rows * columns);
        let work = tile
            .multiplications([rows, columns, inner])
            .saturating_mul(launches.work * self.count());
        let cost = work.div_ceil(2 * launches.slowness * longest).try_into().unwrap_or(u32::MAX);
        let beyond_diagonal = if self.is_symmetric { 0 } else { rows };
        let (tiles_across, sum_quads) = (tile.counts(rows, columns)[1], tile.sum_length(inner) / 4);
        let mut params = [rows, inner, tiles_across, sum_quads, beyond_diagonal, tile.shares]
            .map(|word| word as u32)
            .to_vec();
        if let Some((patches, _)) = launches.patches {
            launch = launch.read_flat(patches.source.clone(), launches.read_as);
            params.extend(&patches.params);
        }
        let launch = launch
            .invocations_per_line((tile.invocations(rows, columns) * self.count()) as u32)
            .params(&params);
        launches.encoder.launch(&kernel.costing(cost), launch)
    }

    /// How far each array of the product reaches in memory, for the planner.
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

/// The factor `x` as it is, or stored if computing each element this many `times` would cost more.
pub(in crate::ops) fn cheap_to_read(
    x: &Input,
    times: usize,
    encoder: &mut Encoder<'_>,
) -> Result<Input> {
    let needless = (x.work() as usize).saturating_mul(times.saturating_sub(1));
    let is_costly = x.loop_passes() > 0 || needless > STORING_WORK;
    Ok(if is_costly { encoder.dense_copy(x.clone())?.into() } else { x.clone() })
}

/// Whether neighbours in memory lie along the inner axis, in the first matrix among the operands of `factor`.
pub(super) fn lies_along(factor: &Input) -> bool {
    let all = factor.operands().iter().filter_map(|operand| strides(operand, factor.shape()).ok());
    let leader =
        all.rev().max_by_key(|strides| strides.iter().filter(|&&stride| stride > 0).count());
    leader.is_some_and(|[across, along]| along > 0 && (across == 0 || along <= across))
}

/// The strides of `operand` along the last two axes of `shape`; 0 for an axis that it does not move along.
fn strides(operand: &Operand, shape: &[usize]) -> Result<[usize; 2]> {
    let (view, rank) = (operand.broadcast_to(shape)?, shape.len());
    Ok([rank - 2, rank - 1]
        .map(|axis| if shape[axis] > 1 { view.layout().strides()[axis].unsigned_abs() } else { 0 }))
}

/// The order of axes that swaps the last two.
pub(in crate::ops) fn transposing(rank: usize) -> Vec<isize> {
    span(0..rank - 2).chain([-1, -2]).collect()
}

/// `matrices` with their last two axes swapped.
pub(super) fn transposed(matrices: Input) -> Result<Input> {
    let order = transposing(matrices.shape().len());
    matrices.permute(order)
}

/// The batch axes of `shape`, and its last two extents. A vector has no batch axes, and 1 for both extents.
pub(super) fn last_two(shape: &[usize]) -> (&[usize], [usize; 2]) {
    shape.split_last_chunk().map_or((&[], [1; 2]), |(before, &last)| (before, last))
}
