//! Finds what `describe` shows, in as few passes as its quartiles take, and two at least.

use crate::failure::Failure;
use crate::stream::{Block, Plan, Quantiles, Stream, add_to_partial};
use vkarray::DType::{self, F32, F64, U64};
use vkarray::{Array, Expr, Reduce, Scalar};

/// As in NumPy's histograms.
pub(super) const BINS: usize = 10;
const QUARTILES: [f64; 3] = [0.25, 0.5, 0.75];

/// The statistics of the finite elements of one line, and the numbers of the others.
#[derive(Clone)]
pub(super) struct Row {
    pub(super) count: u64,
    pub(super) nans: u64,
    pub(super) infinities: u64,
    /// The mean, the standard deviation, the least, the quartiles and the greatest.
    pub(super) statistics: [Scalar; 7],
    /// Of equal width, from the least to the greatest.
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
        let is_constant = statistics[2] == statistics[6];
        let bins = std::array::from_fn(|bin| {
            if is_constant {
                count * u64::from(bin == BINS / 2)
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

/// Each has the shape and the dtype of the extremes. That of integers is the first at or above the true edge.
fn inner_edges(min: &Array, max: &Array) -> vkarray::Result<Vec<Array>> {
    let (gpu, dtype, shape) = (min.context(), min.dtype(), min.shape());
    let ends: Vec<_> = min.to_scalars()?.into_iter().zip(max.to_scalars()?).collect();
    let upload = |at: usize| {
        let floats = || ends.iter().map(|&(low, high)| edge(low.to_f64(), high.to_f64(), at));
        let integer = |(low, high): &(Scalar, Scalar)| {
            let width = (high.to_integer() - low.to_integer()).max(0) as u128;
            (low.to_integer() + (width * at as u128).div_ceil(BINS as u128) as i128) as u64
        };
        match dtype {
            F32 => gpu.array(&floats().map(|edge| edge as f32).collect::<Vec<_>>(), shape),
            F64 => gpu.array(&floats().collect::<Vec<_>>(), shape),
            _ => {
                gpu.array(&ends.iter().map(integer).collect::<Vec<_>>(), shape)?.cast(dtype).eval()
            }
        }
    };
    (1..BINS).map(upload).collect()
}

/// The one that has `at` bins below it.
pub(super) fn edge(low: f64, high: f64, at: usize) -> f64 {
    let scale = if (high - low).is_finite() { 1.0 } else { 2.0 };
    let step = (high / scale - low / scale) / BINS as f64;
    if at == BINS { high } else { (low / scale + step * at as f64) * scale }
}
