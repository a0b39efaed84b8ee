//! Products and covariances on the host, in big integers, with the error that each level allows.

use super::sums::arithmetic;
use crate::extend::{Call, Estimate};
use crate::ops::reduce::{FAST_VARIANCE, Scaled, epsilon, sum_tolerance};
use crate::{Accuracy, DType, Scalar};

/// The bounds of a correlation, in machine epsilons: at `Fast`, and from exact covariances.
const FAST_CORRELATION: f64 = 2.0 * FAST_VARIANCE;
const EXACT_CORRELATION: f64 = 2.0;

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

/// For each variable of x and each of y, which hold the observations that count. `real` is the dtype of the arithmetic.
pub(super) fn covariances(
    call: &Call<'_>,
    variables: [Vec<Vec<Scalar>>; 2],
    weights: &[Scalar],
    (real, normalises): (DType, bool),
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
    let [first, second] = variables.map(|all| all.iter().map(with_deviation).collect::<Vec<_>>());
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
    first.iter().flat_map(|x| second.iter().map(|y| of_pair(x, y))).collect()
}
