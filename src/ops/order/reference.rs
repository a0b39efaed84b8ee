//! The order of values on the host.

use super::keys::Keys;
use crate::Scalar;
use crate::extend::Estimate;
use std::cmp::Ordering;

/// The exact order of any two values. NaNs are equal, and above all else.
pub(crate) fn in_order(a: Scalar, b: Scalar) -> Ordering {
    let (x, y) = (a.to_f64(), b.to_f64());
    // Integers that round to the same f64 may still differ.
    let exactly = |order: Ordering| order.then_with(|| a.to_integer().cmp(&b.to_integer()));
    x.partial_cmp(&y).map_or_else(|| x.is_nan().cmp(&y.is_nan()), exactly)
}

/// The indices into `line`, which has positions in `elements`, as a stable sort leaves them.
pub(super) fn stable_order(keys: Keys, elements: &[Estimate], line: &[usize]) -> Vec<usize> {
    let is_masked = keys.bits < 8 * keys.dtype.size() as u32;
    let key = |&at: &usize| match elements[at].value() {
        value if is_masked => Scalar::Integer(value.to_integer() & i128::from(keys.mask())),
        value => value,
    };
    let line: Vec<_> = line.iter().map(key).collect();
    let mut order: Vec<_> = (0..line.len()).collect();
    order.sort_by(|&a, &b| {
        let (a, b) = (line[a], line[b]);
        let keeps_nan_last = keys.nan_last && (a.to_f64().is_nan() || b.to_f64().is_nan());
        if keys.descending && !keeps_nan_last { in_order(b, a) } else { in_order(a, b) }
    });
    order
}
