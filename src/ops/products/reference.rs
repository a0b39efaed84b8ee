//! Products and covariances on the host, in big integers, with the error that each level allows.

use super::{covariance, sums};
use crate::extend::{AxisSet, Call, Estimate};
use crate::ops::reduce::weighted::freedom_error;
use crate::ops::reduce::{DDOF, FAST_VARIANCE, Scaled, epsilon, sum_tolerance};
use crate::{Accuracy, DType, Scalar};
use std::cell::OnceCell;

/// The error bounds of a correlation, in machine epsilons: at `Fast`, and from exact covariances.
const FAST_CORRELATION: f64 = 2.0 * FAST_VARIANCE;
const EXACT_CORRELATION: f64 = 2.0;

/// The multiplications that a sample of a result may take, and the fewest places that it has.
const SAMPLED_MULTIPLICATIONS: usize = 1 << 18;
const FEWEST_SAMPLED: usize = 3;

/// What `expect` gives at indices all over the result, the first and the last among them. Each element takes `inner`
/// multiplications.
pub(in crate::ops) fn sampled(
    call: &Call<'_>,
    inner: usize,
    expect: impl Fn(usize) -> Estimate,
) -> Vec<(usize, Estimate)> {
    // A large prime, which no extent is likely to share a factor with.
    const STRIDE: u64 = 2_654_435_761;
    let len = call.output().layout().len();
    let count = (SAMPLED_MULTIPLICATIONS / inner.max(1)).max(FEWEST_SAMPLED).min(len);
    let spread = (0..count as u64).map(|at| (at * STRIDE % len as u64) as usize);
    spread.chain(len.checked_sub(1)).map(|at| (at, expect(at))).collect()
}

/// The dtype that the reference rounds to. An exact result is rounded only once, straight to the dtype that it is `stored_as`.
fn rounding(call: &Call<'_>, stored_as: DType) -> DType {
    let is_exact = call.options().accuracy == Accuracy::Exact;
    Some(stored_as).filter(|dtype| dtype.is_float() && is_exact).unwrap_or(DType::F64)
}

pub(in crate::ops) fn sum_of_products(call: &Call<'_>, factors: [Vec<Scalar>; 2]) -> Estimate {
    sum_of_products_as(call, factors, call.output().dtype())
}

/// [`sum_of_products`] for a sum that is `stored_as` some dtype on its way to the output.
pub(in crate::ops) fn sum_of_products_as(
    call: &Call<'_>,
    [a, b]: [Vec<Scalar>; 2],
    stored_as: DType,
) -> Estimate {
    let (dtype, level, pairs) =
        (sums::arithmetic(call), call.options().accuracy, || a.iter().zip(&b));
    if !dtype.is_float() {
        let products = pairs().map(|(a, b)| a.to_integer().wrapping_mul(b.to_integer()));
        return Estimate::exact(Scalar::Integer(products.fold(0, i128::wrapping_add)).cast(dtype));
    }
    let products = || pairs().map(|(a, b)| a.to_f64() * b.to_f64());
    let Some((left, right)) = Scaled::new(&a, None).zip(Scaled::new(&b, None)) else {
        return Estimate::exact(products().filter(|product| !product.is_finite()).sum::<f64>());
    };
    let (sum, magnitude) =
        (left.dot(&right, rounding(call, stored_as)), products().map(f64::abs).sum());
    let of_sum = sum_tolerance(level, epsilon(dtype), (sum, a.len(), magnitude));
    let of_products = (a.len() as f64).sqrt() * epsilon(dtype) * magnitude;
    match level {
        Accuracy::Fast => Estimate::within(sum, of_sum + of_products),
        Accuracy::Compensated => Estimate::within(sum, of_sum),
        _ => Estimate::exact(sum),
    }
}

/// The function that gives the covariance, or if it `normalises` the correlation, at a row-major index of the result.
pub(super) fn covariances(
    call: &Call<'_>,
    inputs: &[Vec<Estimate>],
    normalises: bool,
) -> impl Fn(usize) -> Estimate {
    let (options, declared) = (call.options(), call.inputs().len());
    let variables = [0, declared - 1].map(|input| {
        let shape = call.inputs()[input].shape();
        // A vector is one variable, whichever axis the call names.
        let axes = if shape.len() == 1 { AxisSet::all(1) } else { options.axes };
        let values = |line: Vec<usize>| line.iter().map(|&at| inputs[input][at].value()).collect();
        axes.lines(shape).into_iter().map(values).collect::<Vec<Vec<Scalar>>>()
    });
    let counts = |&at: &usize| {
        let has_nan = || variables.iter().flatten().any(|values| values[at].to_f64().is_nan());
        call.mask().is_none_or(|_| inputs[inputs.len() - 1][at].value().to_bool())
            && !(options.skip_nan && has_nan())
    };
    let kept: Vec<_> = (0..covariance::sizes(call).inner).filter(counts).collect();
    let weight = |&at: &usize| call.weights().map_or(1.into(), |_| inputs[declared][at].value());
    let weights: Vec<_> = kept.iter().map(weight).collect();
    // A variable is measured only when it is first needed, as a sample of the result needs few.
    let unmeasured =
        |values: Vec<_>| (kept.iter().map(|&at| values[at]).collect(), OnceCell::new());
    let [down, across]: [Vec<(Vec<Scalar>, _)>; 2] =
        variables.map(|all| all.into_iter().map(unmeasured).collect());

    let (real, is_exact) = (covariance::arithmetic(call), options.accuracy == Accuracy::Exact);
    let ddof = (if normalises { 0 } else { DDOF.of(options) }, options.weighting());
    let is_unbounded = !is_exact && weights.iter().any(|weight| weight.to_f64() < 0.0);
    let unit = epsilon(real) * if normalises { 1.0 } else { freedom_error(&weights, options) };
    let weights = Scaled::new(&weights, None);
    let covariance = move |x: &Option<Scaled>, y: &Option<Scaled>, dtype| match (x, y, &weights) {
        (Some(x), Some(y), Some(weights)) => x.covariance(y, weights, ddof, dtype),
        _ => f64::NAN,
    };
    move |at| {
        // Each variable is brought near 1, where f64 holds its covariances, unless those are to be rounded only once.
        let measured = |values: &[Scalar]| {
            let mut scaled = Scaled::new(values, None);
            let exponent =
                scaled.as_mut().filter(|_| normalises || !is_exact).map_or(0, Scaled::normalise);
            (covariance(&scaled, &scaled, DType::F64).sqrt(), exponent, scaled)
        };
        let pair = [&down[at / across.len()], &across[at % across.len()]];
        let [(x_deviation, x_exponent, x), (y_deviation, y_exponent, y)] =
            pair.map(|(values, known)| known.get_or_init(|| measured(values)));
        if is_exact && !normalises {
            return Estimate::exact(covariance(x, y, rounding(call, call.output().dtype())));
        }
        let (unscaled, scale) = (covariance(x, y, DType::F64), x_deviation * y_deviation);
        let (value, tolerance) = match (normalises, is_exact) {
            (false, _) => (unscaled, FAST_VARIANCE * unit * scale),
            (true, false) => (unscaled / scale, FAST_CORRELATION * unit),
            // This division and these roots round too.
            (true, true) => (unscaled / scale, EXACT_CORRELATION * (epsilon(real) + f64::EPSILON)),
        };
        let is_clear_of_zero = value.abs() > tolerance;
        let exponent = if normalises { 0 } else { x_exponent + y_exponent };
        let [value, tolerance] = [value, tolerance].map(|part| libm::scalbn(part, exponent));
        if !is_unbounded && (value.is_nan() || (value.is_infinite() && is_clear_of_zero)) {
            return Estimate::exact(value);
        }
        Estimate::within(value, if is_unbounded { f64::INFINITY } else { tolerance })
    }
}
