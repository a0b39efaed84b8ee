//! Streams a histogram.

use super::{Plan, Results, Stream, add_to_partial};
use crate::call::{Call, Given};
use crate::failure::Failure;
use vkarray::{Array, Bins, DType, Expr, PartialHistogram, Reduce, Scalar, SearchSide};

/// The counts and the edges. `weights_dtype` is what any weights are converted to.
pub(super) fn run(
    call: &Call<'_>,
    stream: &mut Stream<'_>,
    edges: Option<Array>,
    weights_dtype: Option<DType>,
    results: &Results,
) -> Result<Vec<Array>, Failure> {
    let (gpu, axes, count) = (call.gpu, stream.reduced_axes(), results[1].0[0] - 1);
    let elements = |x: &Array| call.operand(0, Given::Array(x.clone()));
    let bins = match (edges, call.options.parameter::<Vec<f64>>("range").as_deref()) {
        (Some(edges), _) => Bins::even(count).range_from(&edges),
        (_, Some(&[low, high])) => Bins::even(count).range(low, high),
        _ => {
            finite_range(stream, elements).map(|[low, high]| Bins::even(count).range(low, high))?
        }
    };
    let edges = elements(&gpu.zeros([0], stream.dtype())?).histogram(bins.clone())?.1;

    // A weighted bin has a ledger, and a plain one only a count.
    let lines = Plan::PARTIAL.gathered_lines * if stream.has_weights() { 1 } else { 64 } / count;
    let plan =
        Plan { whole_lines: lines, gathered_lines: lines, lists_come_last: true, ..Plan::PARTIAL };
    let has_weights = stream.has_weights();
    let mut all = stream.by_blocks(plan, &results[..1], |block| {
        if has_weights {
            let own = block.fold(|partial, chunk| {
                let weights = chunk
                    .companions
                    .get("weights")
                    .unwrap_or(&chunk.x)
                    .broadcast_to(chunk.x.shape())?;
                let weights =
                    weights.cast(weights_dtype.unwrap_or(weights.dtype())).eval()?.flatten()?;
                let (keys, groups) = bins_as_groups(&elements(&chunk.x), &edges, &axes)?;
                add_to_partial(partial, weights.into(), Reduce::over(0).by(keys, groups))
            })?;
            return Ok(vec![block.team.all_reduce(gpu, own)?.sum()?]);
        }
        let own = block.fold(|partial: Option<PartialHistogram>, chunk| match partial {
            Some(mut partial) => partial.add(elements(&chunk.x)).map(|()| partial),
            None => elements(&chunk.x).partial_histogram(bins.clone().over(axes.clone())),
        })?;
        Ok(vec![block.team.all_reduce(gpu, own)?.counts()])
    })?;
    all.push(edges);
    Ok(all)
}

/// The range of the finite elements, or 0 to 1 if there are none.
fn finite_range(
    stream: &mut Stream<'_>,
    elements: impl Fn(&Array) -> Expr,
) -> Result<[f64; 2], Failure> {
    let ends = stream.as_one_line(|block| {
        let own = block.fold(|before: Option<[f64; 2]>, chunk| {
            let x = as_counted(&elements(&chunk.x))?;
            let (low, high) = x.min_max(
                Reduce::all().mask(x.greater(f64::NEG_INFINITY) & x.less(f64::INFINITY)),
            )?;
            let own = enclosing([low.to_scalars()?[0], high.to_scalars()?[0]]);
            Ok(widened(before.unwrap_or([f64::NAN; 2]), own))
        })?;
        block.team.all_reduce_bytes("its range", to_bytes(own), |a, b| {
            to_bytes(widened(from_bytes(a), from_bytes(b)))
        })
    })?;
    Ok(Some(from_bytes(&ends)).filter(|[low, high]| low <= high).unwrap_or([0.0, 1.0]))
}

/// The elements in a dtype that holds them exactly, as a histogram compares them with its edges.
fn as_counted(x: &Expr) -> vkarray::Result<Expr> {
    Ok(x.cast(match x.dtype()? {
        DType::Bool => DType::U8,
        dtype => dtype.arithmetic(),
    }))
}

/// The narrowest range of f64 around both ends. The nearest f64 of a large integer could leave that integer out.
fn enclosing([low, high]: [Scalar; 2]) -> [f64; 2] {
    let excess = |end: Scalar| match end {
        Scalar::Integer(exact) => end.to_f64() as i128 - exact,
        _ => 0,
    };
    [
        if excess(low) > 0 { low.to_f64().next_down() } else { low.to_f64() },
        if excess(high) < 0 { high.to_f64().next_up() } else { high.to_f64() },
    ]
}

/// NaN stands for no element.
fn widened(ours: [f64; 2], theirs: [f64; 2]) -> [f64; 2] {
    let numbers = |at: usize| [ours[at], theirs[at]].into_iter().filter(|end| !end.is_nan());
    [numbers(0).min_by(f64::total_cmp), numbers(1).max_by(f64::total_cmp)]
        .map(|end| end.unwrap_or(f64::NAN))
}

fn to_bytes(ends: [f64; 2]) -> Vec<u8> {
    ends.map(f64::to_le_bytes).concat()
}

fn from_bytes(bytes: &[u8]) -> [f64; 2] {
    [0, 1]
        .map(|at| bytes.as_chunks().0.get(at).map_or(f64::NAN, |&bytes| f64::from_le_bytes(bytes)))
}

/// The group of each element, in row-major order, where each line has a group for each bin; and the number of groups.
fn bins_as_groups(x: &Expr, edges: &Array, axes: &[isize]) -> vkarray::Result<(Array, usize)> {
    let (gpu, bins, x) = (edges.context(), edges.len() - 1, as_counted(x)?);
    let extent = |(axis, &extent): (isize, &usize)| if axes.contains(&axis) { 1 } else { extent };
    let shape: Vec<_> = (0..).zip(x.shape()?).map(extent).collect();
    let groups = shape.iter().product::<usize>() * bins;
    let firsts = gpu.arange(0, groups as i64, bins as i64, DType::I64)?.reshape(shape)?;
    let bin = (edges.searchsorted(&x, SearchSide::Right) - 1).minimum(bins as i64 - 1);
    let is_inside = x.greater_equal(edges.index(0, 0)?) & x.less_equal(edges.index(0, -1)?);
    Ok((is_inside.select(firsts + bin, -1).eval()?.flatten()?, groups))
}
