//! Products and covariances on the host, in big integers, with the error that each level allows.

use super::sums::arithmetic;
use crate::extend::{Call, Estimate};
use crate::ops::reduce::weighted::freedom_error;
use crate::ops::reduce::{DDOF, FAST_VARIANCE, Scaled, epsilon, sum_tolerance};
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
    let (options, is_exact) = (call.options(), call.options().accuracy == Accuracy::Exact);
    let ddof = (if normalises { 0 } else { DDOF.of(options) }, options.weighting());
    let is_unbounded = !is_exact && weights.iter().any(|weight| weight.to_f64() < 0.0);
    let unit = epsilon(real) * if normalises { 1.0 } else { freedom_error(weights, options) };
    let weights = Scaled::new(weights, None);
    let covariance = |x: &Option<Scaled>, y: &Option<Scaled>, dtype| match (x, y, &weights) {
        (Some(x), Some(y), Some(weights)) => x.covariance(y, weights, ddof, dtype),
        _ => f64::NAN,
    };
    // Each variable is brought near 1, where f64 holds its covariances, unless those are to be rounded only once.
    let measured = |values: &Vec<Scalar>| {
        let mut scaled = Scaled::new(values, None);
        let exponent =
            scaled.as_mut().filter(|_| normalises || !is_exact).map_or(0, Scaled::normalise);
        (covariance(&scaled, &scaled, DType::F64).sqrt(), exponent, scaled)
    };
    let known =
        variables.each_ref().map(|all| all.iter().map(|_| OnceCell::new()).collect::<Vec<_>>());
    let variable =
        |side: usize, at: usize| known[side][at].get_or_init(|| measured(&variables[side][at]));

    let of_pair = |(x_deviation, x_exponent, x): &(f64, i32, _),
                   (y_deviation, y_exponent, y): &(f64, i32, _)| {
        let scale = x_deviation * y_deviation;
        let (value, tolerance) = match (normalises, is_exact) {
            (false, true) => return Estimate::exact(covariance(x, y, rounding(call))),
            (false, false) => (covariance(x, y, DType::F64), FAST_VARIANCE * unit * scale),
            (true, false) => (covariance(x, y, DType::F64) / scale, FAST_CORRELATION * unit),
            // This division and these roots round too.
            (true, true) => (
                covariance(x, y, DType::F64) / scale,
                EXACT_CORRELATION * (epsilon(real) + f64::EPSILON),
            ),
        };
        let is_clear_of_zero = value.abs() > tolerance;
        let exponent = if normalises { 0 } else { x_exponent + y_exponent };
        match [value, tolerance].map(|part| libm::scalbn(part, exponent)) {
            [value, _] if is_unbounded => Estimate::within(value, f64::INFINITY),
            [value, _] if value.is_nan() || (value.is_infinite() && is_clear_of_zero) => {
                Estimate::exact(value)
            }
            [value, tolerance] => Estimate::within(value, tolerance),
        }
    };
    places
        .map(|at| of_pair(variable(0, at / known[1].len()), variable(1, at % known[1].len())))
        .collect()
}
