//! The edges of a description's histogram. They rise strictly, and are even from the least element to the greatest
//! wherever the dtype has enough numbers for that.

use std::array::from_fn;
use vkarray::{DType, Scalar};

/// As in NumPy's histograms.
pub(super) const BINS: usize = 10;
/// Below this, f64 tells tenths apart, so the edges of integers can be floats.
const MAX_WITH_FRACTIONS: u128 = 1 << 48;

/// The edges for elements of `dtype` from `low` to `high`. They are NaN if those are.
pub(super) fn shown(low: Scalar, high: Scalar, dtype: DType) -> [Scalar; BINS + 1] {
    match (low, high) {
        (Scalar::Integer(low), Scalar::Integer(high)) if is_large(low, high) => {
            whole(low, high, dtype).map(Scalar::Integer)
        }
        _ => real(low.to_f64(), high.to_f64(), dtype == DType::F32).map(Scalar::Float),
    }
}

/// For each edge, the least number of `dtype` that is not below it. For equal ends, only [`shown`] is of use.
pub(super) fn thresholds(low: Scalar, high: Scalar, dtype: DType) -> [Scalar; BINS + 1] {
    if dtype.is_float() {
        return shown(low, high, dtype);
    }
    whole(low.to_integer(), high.to_integer(), dtype).map(Scalar::Integer)
}

/// The bin of elements that all equal `value`.
pub(super) fn bin_of_constant(value: Scalar, dtype: DType) -> usize {
    let is_reached = |edge: &&Scalar| match **edge {
        Scalar::Integer(edge) => edge <= value.to_integer(),
        edge => edge.to_f64() <= value.to_f64(),
    };
    shown(value, value, dtype)[1..BINS].iter().filter(is_reached).count()
}

fn is_large(low: i128, high: i128) -> bool {
    low.unsigned_abs().max(high.unsigned_abs()) >= MAX_WITH_FRACTIONS
}

/// The first integer at or above each edge.
fn whole(low: i128, high: i128, dtype: DType) -> [i128; BINS + 1] {
    let width = (high - low).max(0) as u128;
    if is_large(low, high) && width < BINS as u128 {
        let largest = if dtype == DType::U64 { u64::MAX.into() } else { i64::MAX.into() };
        return spread([low, high], [i64::MIN.into(), largest]);
    }
    from_fn(|at| low + (width * at as u128).div_ceil(BINS as u128) as i128)
}

fn real(low: f64, high: f64, is_f32: bool) -> [f64; BINS + 1] {
    let margin = if low == high { 0.5 } else { 0.0 };
    let (first, last) = (low - margin, high + margin);
    let scale = if (last - first).is_finite() { 1.0 } else { 2.0 };
    let step = (last / scale - first / scale) / BINS as f64;
    let even = from_fn(|at| {
        let edge = if at == BINS { last } else { (first / scale + step * at as f64) * scale };
        if is_f32 { f64::from(edge as f32) } else { edge }
    });
    if low.is_nan() || even.is_sorted_by(|a, b| a < b) {
        return even;
    }
    // Multiples of twice the gap between the floats here stay floats in the next binade. The top binade has no next.
    let size = low.abs().max(high.abs());
    let (gap, largest) = if is_f32 {
        let size = (size as f32).min(f32::MAX.next_down());
        (f64::from(size.next_up() - size), f64::from(f32::MAX))
    } else {
        let size = size.min(f64::MAX.next_down());
        (size.next_up() - size, f64::MAX)
    };
    let unit = if size > largest / 2.0 { gap } else { 2.0 * gap };
    let most = (largest / unit) as i128;
    let ends = [(low / unit).floor() as i128, (high / unit).ceil() as i128];
    spread(ends, [-most, most]).map(|edge| edge as f64 * unit)
}

/// Evenly spaced integers around a range, and within the limits.
fn spread([low, high]: [i128; 2], [least, most]: [i128; 2]) -> [i128; BINS + 1] {
    let bins = BINS as i128;
    let stride = ((high - low + bins - 1) / bins).max(1);
    let start = (low - (stride * bins - (high - low)) / 2).clamp(least, most - stride * bins);
    from_fn(|at| start + stride * at as i128)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_rise_around_any_crowded_range() {
        let floats = |low: f64, high: f64, dtype| (Scalar::Float(low), Scalar::Float(high), dtype);
        let integers = |low, high, dtype| (Scalar::Integer(low), Scalar::Integer(high), dtype);
        for (low, high, dtype) in [
            floats(3e9, 3e9, DType::F32),
            floats(16_777_215.0, 16_777_216.0, DType::F32),
            floats(f32::MAX.into(), f32::MAX.into(), DType::F32),
            floats(f64::MIN, f64::MIN.next_up(), DType::F64),
            floats(0.0, 5e-324, DType::F64),
            integers(u64::MAX.into(), u64::MAX.into(), DType::U64),
            integers(i64::MIN.into(), (i64::MIN + 3).into(), DType::I64),
        ] {
            let key = |x: Scalar| (x.to_f64(), x.to_integer());
            let edges = shown(low, high, dtype);
            assert!(edges.is_sorted_by(|&a, &b| key(a) < key(b)), "{edges:?}");
            assert!(key(edges[0]) <= key(low) && key(high) <= key(edges[BINS]), "{edges:?}");
            assert!(edges.iter().all(|&edge| edge.cast(dtype) == edge), "{edges:?}");
        }
    }
}
