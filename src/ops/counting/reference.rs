//! A histogram's edges and bins on the host.

use super::edges::{edge_dtype, given_edges};
use super::histogram::{GIVEN_EDGES, RANGE};
use crate::extend::{Call, Estimate};
use crate::ops::order::in_order;
use crate::ops::reduce::Scaled;
use crate::{DType, Scalar};
use std::cmp::Ordering;

/// The bin of `x`, which is negative or past the last if it has none.
pub(super) fn expect_bin(x: Scalar, edges: &[Scalar]) -> i128 {
    let is_last = edges.last().is_some_and(|last| x.exact_order(*last) == Some(Ordering::Equal));
    let below = edges.partition_point(|edge| edge.exact_order(x).is_some_and(Ordering::is_le));
    below as i128 - 1 - i128::from(is_last)
}

pub(super) fn expect_edges(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Scalar> {
    let bins = call.outputs()[1].layout().len() - 1;
    let dtype = edge_dtype(call.inputs(), call.options(), bins);
    if let Some(at) = given_edges(call.inputs(), call.options(), bins) {
        return inputs[at].iter().map(|edge| edge.value().cast(dtype)).collect();
    }
    let given = call.options().position(GIVEN_EDGES).map(|at| &inputs[at]);
    let finite = || inputs[0].iter().map(Estimate::value).filter(|x| x.to_f64().is_finite());
    let rising = |a: &Scalar, b: &Scalar| in_order(*a, *b);
    let (least, greatest) = (finite().min_by(rising), finite().max_by(rising));
    let [low, high] = match (given, RANGE.of(call.options())) {
        (Some(ends), _) => [ends[0].value(), ends[1].value()],
        (None, Some(range)) => [range[0].into(), range[1].into()],
        _ => [least.unwrap_or(0.into()), greatest.unwrap_or(1.into())],
    };
    let ends = [reachable(low, Ordering::Greater, dtype), reachable(high, Ordering::Less, dtype)];
    let edges = even_edges(ends, bins as i64, dtype).unwrap_or(vec![f64::NAN; bins + 1]);
    edges.into_iter().map(|edge| Scalar::Float(edge).cast(dtype)).collect()
}

/// An end within the range of `dtype`. An integer is never rounded to the side `inward` of itself.
fn reachable(end: Scalar, inward: Ordering, dtype: DType) -> f64 {
    let (nearest, largest) =
        (end.to_f64(), if dtype == DType::F32 { f32::MAX.into() } else { f64::MAX });
    match Scalar::exact_order(nearest.into(), end) {
        Some(Ordering::Less) if inward.is_lt() => nearest.next_up(),
        Some(Ordering::Greater) if inward.is_gt() => nearest.next_down(),
        _ if nearest.is_finite() => nearest.clamp(-largest, largest),
        _ => nearest,
    }
}

/// The edges of `bins` even bins, in `dtype`. `None` if the range is reversed or not finite.
fn even_edges([low, high]: [f64; 2], bins: i64, dtype: DType) -> Option<Vec<f64>> {
    let is_point = low == high;
    let ends = Scaled::new(&[low.into(), if is_point { 1.0 } else { high }.into()], None)
        .filter(|_| low <= high)?;
    // Twice the edge `at` of `all`, times `all`, is this combination of the ends.
    let factors =
        |at, all| if is_point { [2 * all, 2 * at - all] } else { [2 * (all - at), 2 * at] };
    let edge = |at| ends.combination(factors(at, bins), 2 * bins as u64, dtype);

    let (digits, lowest) = dtype.float_format();
    let binade = libm::ilogb(edge(0).abs().max(edge(bins).abs())).max(lowest);
    let in_units = |end, unit: i32| ends.in_units(factors(end, 1), i64::from(unit) + 1);
    let last_digit = binade + 1 - digits;
    if in_units(1, last_digit)[0] - in_units(0, last_digit)[1] >= bins {
        return Some((0..=bins).map(edge).collect());
    }
    let (unit, largest) = (last_digit + i32::from(binade < 1 - lowest), (1 << digits) - 1);
    let needed = in_units(1, unit)[1] - in_units(0, unit)[0];
    let stride = (needed + bins - 1) / bins;
    let start = (in_units(0, unit)[0] - (stride * bins - needed) / 2)
        .clamp(-largest, largest - stride * bins);
    Some((0..=bins).map(|at| libm::scalbn((start + stride * at) as f64, unit)).collect())
}
