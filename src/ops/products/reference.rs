//! Products and covariances on the host, in big integers, with the error that each level allows.

use super::sums::arithmetic;
use crate::extend::{Call, Estimate};
use crate::ops::reduce::{FAST_VARIANCE, Scaled, epsilon, sum_tolerance};
use crate::{Accuracy, DType, Scalar};
use std::cell::OnceCell;

/// The bounds of a correlation, in machine epsilons: at `Fast`, and from exact covariances.
const FAST_CORRELATION: f64 = 2.0 * FAST_VARIANCE;
const EXACT_CORRELATION: f64 = 2.0;

/// The multiplications that a sample of a result may take, and the fewest places that it has.
const SAMPLED_MULTIPLICATIONS: usize = 1 << 18;
const FEWEST_SAMPLED: usize = 3;

/// Places all over a result each of whose elements takes `inner` multiplications, the first and the last among them.
pub(super) fn sample(call: &Call<'_>, inner: usize) -> Vec<usize> {
    // A large prime, which no extent is likely to share a factor with.
    const STRIDE: u64 = 2_654_435_761;
    let len = call.output().layout().len();
    let count = (SAMPLED_MULTIPLICATIONS / inner.max(1)).max(FEWEST_SAMPLED).min(len);
    (0..count as u64)
        .map(|at| (at * STRIDE % len as u64) as usize)
        .chain(len.checked_sub(1))
        .collect()
}

/// An exact result is rounded straight to the output's dtype.
fn rounding(call: &Call<'_>) -> DType {
    let is_exact = call.options().accuracy == Accuracy::Exact;
    Some(call.output().dtype()).filter(|dtype| dtype.is_float() && is_exact).unwrap_or(DType::F64)
}

pub(super) fn sum_of_products(call: &Call<'_>, [a, b]: [Vec<Scalar>; 2]) -> Estimate {
    let (dtype, level, pairs) = (arithmetic(call), call.options().accuracy, || a.iter().zip(&b));
    if !dtype.is_float() {
        let products = pairs().map(|(a, b)| a.to_integer().wrapping_mul(b.to_integer()));
        return Estimate::exact(Scalar::Integer(products.fold(0, i128::wrapping_add)).cast(dtype));
    }
    let products = || pairs().map(|(a, b)| a.to_f64() * b.to_f64());
    let Some((left, right)) = Scaled::new(&a, None).zip(Scaled::new(&b, None)) else {
        return Estimate::exact(products().filter(|product| !product.is_finite()).sum::<f64>());
    };
    let (sum, magnitude) = (left.dot(&right, rounding(call)), products().map(f64::abs).sum());
    let of_sum = sum_tolerance(level, epsilon(dtype), (sum, a.len(), magnitude));
    match level {
        Accuracy::Fast => {
            Estimate::within(sum, of_sum + (a.len() as f64).sqrt() * epsilon(dtype) * magnitude)
        }
        Accuracy::Compensated => Estimate::within(sum, of_sum),
        _ => Estimate::exact(sum),
    }
}

/// At these places of the result, from the variables of x and of y, which hold the observations that count. `real` is the dtype of the arithmetic.
pub(super) fn covariances(
    call: &Call<'_>,
    variables: [Vec<Vec<Scalar>>; 2],
    weights: &[Scalar],
    (real, normalises): (DType, bool),
    places: impl Iterator<Item = usize>,
) -> Vec<Estimate> {
    let (ddof, is_exact) = (call.options().ddof, call.options().accuracy == Accuracy::Exact);
    let total: f64 = weights.iter().map(|weight| weight.to_f64()).sum();
    let is_unbounded = !is_exact && weights.iter().any(|weight| weight.to_f64() < 0.0);
    let weights = Scaled::new(weights, None);
    let covariance = |x: &Option<Scaled>, y: &Option<Scaled>, dtype| match (x, y, &weights) {
        (Some(x), Some(y), Some(weights)) => x.covariance(y, weights, ddof, dtype),
        _ => f64::NAN,
    };
    let with_deviation = |values: &Vec<Scalar>| {
        let scaled = Scaled::new(values, None);
        (covariance(&scaled, &scaled, DType::F64).sqrt(), scaled)
    };
    let known =
        variables.each_ref().map(|all| all.iter().map(|_| OnceCell::new()).collect::<Vec<_>>());
    let variable = |side: usize, at: usize| {
        known[side][at].get_or_init(|| with_deviation(&variables[side][at]))
    };
    // The sum of the weights is rounded before ddof is taken from it.
    let unit = epsilon(real) * (total / (2.0 * (total - f64::from(ddof)))).abs().max(1.0);
    let of_pair = |(x_deviation, x): &(f64, _), (y_deviation, y): &(f64, _)| {
        let scale = x_deviation * y_deviation;
        let (value, tolerance) = match (normalises, is_exact) {
            (false, false) => (covariance(x, y, DType::F64), FAST_VARIANCE * unit * scale),
            (false, true) => (covariance(x, y, rounding(call)), 0.0),
            (true, false) => (covariance(x, y, DType::F64) / scale, FAST_CORRELATION * unit),
            // This division and these roots round too.
            (true, true) => (
                covariance(x, y, DType::F64) / scale,
                EXACT_CORRELATION * (epsilon(real) + f64::EPSILON),
            ),
        };
        match () {
            () if is_unbounded => Estimate::within(value, f64::INFINITY),
            () if value.is_finite() => Estimate::within(value, tolerance),
            () => Estimate::exact(value),
        }
    };
    places
        .map(|at| of_pair(variable(0, at / known[1].len()), variable(1, at % known[1].len())))
        .collect()
}
