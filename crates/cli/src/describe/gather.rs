//! Finds what `describe` shows, in as few passes as its quartiles take, and two at least.

use super::edges::{self, BINS};
use crate::failure::Failure;
use crate::stream::{Block, Plan, Quantiles, Stream, add_to_partial};
use vkarray::DType::{self, F32, F64, U64};
use vkarray::{Array, Expr, Reduce, Scalar};

const QUARTILES: [f64; 3] = [0.25, 0.5, 0.75];

/// The statistics of the finite elements of one line, and the numbers of the others.
#[derive(Clone)]
pub(super) struct Row {
    pub(super) count: u64,
    pub(super) nans: u64,
    pub(super) infinities: u64,
    /// The mean, the standard deviation, the least, the quartiles and the greatest.
    pub(super) statistics: [Scalar; 7],
    /// The counts between the edges of [`edges::shown`].
    pub(super) bins: [u64; BINS],
}

pub(super) fn rows(
    stream: &mut Stream<'_>,
    shape: &[usize],
    lines: usize,
) -> Result<Vec<Row>, Failure> {
    if shape.contains(&0) {
        let statistics = [f64::NAN.into(); 7];
        return Ok(vec![
            Row { count: 0, nans: 0, infinities: 0, statistics, bins: [0; BINS] };
            lines
        ]);
    }
    let (held, axes) = (held_as(stream.dtype()), stream.reduced_axes());
    let real = if held == F32 { F32 } else { F64 };
    let list = |len, dtype| (vec![len, lines], dtype);
    let results = [
        list(1, U64),
        list(1, U64),
        list(1, real),
        list(1, real),
        list(1, held),
        list(QUARTILES.len(), real),
        list(1, held),
        list(BINS - 1, U64),
    ];
    let plan = Plan {
        whole_lines: Plan::PARTIAL.gathered_lines,
        ..Plan::quantiles(QUARTILES.len(), held.size().max(2))
    };
    let results = stream.by_blocks(plan, &results, |block| describe(block, &axes, held))?;
    let columns = results.iter().map(Array::to_scalars).collect::<Result<Vec<_>, _>>()?;
    let length = (shape.iter().product::<usize>() / lines) as u64;
    let row = |line: usize| {
        let value = |result: usize, at: usize| columns[result][at * lines + line];
        let whole = |result, at| value(result, at).to_integer() as u64;
        let (count, nans) = (whole(0, 0), whole(1, 0));
        let statistics = [(2, 0), (3, 0), (4, 0), (5, 0), (5, 1), (5, 2), (6, 0)]
            .map(|(result, at)| if count > 0 { value(result, at) } else { f64::NAN.into() });
        let from = |edge: usize| {
            if edge == 0 {
                count
            } else if edge < BINS {
                whole(7, edge - 1)
            } else {
                0
            }
        };
        let only_bin =
            (statistics[2] == statistics[6]).then(|| edges::bin_of_constant(statistics[2], held));
        let bins = std::array::from_fn(|bin| {
            if let Some(only_bin) = only_bin {
                count * u64::from(bin == only_bin)
            } else {
                from(bin).saturating_sub(from(bin + 1))
            }
        });
        Row { count, nans, infinities: length.saturating_sub(count + nans), statistics, bins }
    };
    Ok((0..lines).map(row).collect())
}

/// Half floats would round their statistics coarsely.
pub(super) fn held_as(dtype: DType) -> DType {
    match dtype {
        DType::Bool => DType::U8,
        _ if dtype.is_float() => dtype.arithmetic(),
        _ => dtype,
    }
}

/// The count, the NaNs, the mean, the standard deviation, the least, the quartiles, the greatest, and the elements from each
/// inner edge on.
fn describe(block: &mut Block<'_, '_>, axes: &[isize], held: DType) -> Result<Vec<Array>, Failure> {
    let (gpu, over) = (block.gpu(), Reduce::over(axes).keepdims());
    let numbers = Reduce::over(axes).skip_nan();
    let mut quartiles = Quantiles::new(block, QUARTILES.into(), numbers.clone());
    let mut nans = None;
    let own = block.fold(|partial, chunk| {
        let x = finite(&chunk.x, held)?;
        add(&mut nans, chunk.x.not_equal(&chunk.x).count_nonzero(over.clone())?)?;
        quartiles.add(x.clone(), Reduce::all())?;
        add_to_partial(partial, x, numbers.clone().keepdims())
    })?;
    quartiles.end_pass(block)?;
    let all = block.team.all_reduce(gpu, own)?;

    let (min, max, mut above) = (all.min()?, all.max()?, None);
    let edges = inner_edges(&min, &max)?;
    block.pass(|chunk| {
        let x = finite(&chunk.x, held)?;
        let from = |edge| x.greater_equal(edge).count_nonzero(over.clone())?.flatten();
        add(&mut above, gpu.stack(0, edges.iter().map(from).collect::<Result<Vec<_>, _>>()?)?)?;
        quartiles.add(x, Reduce::all())
    })?;
    quartiles.end_pass(block)?;
    let quartiles =
        quartiles.finish(block, |chunk| Ok((finite(&chunk.x, held)?, Reduce::all())))?;

    let total = |what, own: Option<Array>| {
        block.team.add_up(what, own.map_or_else(|| gpu.zeros([0], U64), Ok)?)
    };
    Ok(vec![
        all.count()?,
        total("NaNs", nans)?,
        all.mean()?,
        all.std()?,
        min,
        quartiles,
        max,
        total("bins", above)?,
    ])
}

/// With NaN in place of the infinities.
fn finite(x: &Array, held: DType) -> vkarray::Result<Expr> {
    let x = x.cast(held);
    if !held.is_float() {
        return Ok(x);
    }
    Ok((x.greater(f64::NEG_INFINITY) & x.less(f64::INFINITY)).select(&x, f64::NAN).eval()?.into())
}

fn add(total: &mut Option<Array>, counts: Array) -> vkarray::Result<()> {
    *total = Some(total.iter().fold(counts.cast(U64), |sum, before| sum + before).eval()?);
    Ok(())
}

/// The threshold of each inner edge, with the shape and the dtype of the extremes.
fn inner_edges(min: &Array, max: &Array) -> vkarray::Result<Vec<Array>> {
    let (gpu, dtype, shape) = (min.context(), min.dtype(), min.shape());
    let ends = min.to_scalars()?.into_iter().zip(max.to_scalars()?);
    let lines: Vec<_> = ends.map(|(low, high)| edges::thresholds(low, high, dtype)).collect();
    let upload = |at: usize| {
        let own = lines.iter().map(|line| line[at]);
        match dtype {
            F32 => gpu.array(&Vec::from_iter(own.map(|edge| edge.to_f64() as f32)), shape),
            F64 => gpu.array(&Vec::from_iter(own.map(Scalar::to_f64)), shape),
            _ => gpu
                .array(&Vec::from_iter(own.map(|edge| edge.to_integer() as u64)), shape)?
                .cast(dtype)
                .eval(),
        }
    };
    (1..BINS).map(upload).collect()
}
