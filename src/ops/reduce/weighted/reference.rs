//! Weighted statistics on the host, with the error that each level allows.

use super::arithmetic;
use crate::extend::{Call, Estimate, Options};
use crate::ops::common::float_output;
use crate::ops::reduce::Statistic::{self, Mean, Std, Sum};
use crate::ops::reduce::{DDOF, FAST_VARIANCE, Scaled, bounded, epsilon, sum_tolerance};
use crate::{Accuracy, DType, Scalar, Weighting};

/// By how much a variance's bound grows where ddof takes most of the weights' sum, which has been rounded by then.
pub(in crate::ops) fn freedom_error(weights: &[Scalar], options: &Options) -> f64 {
    let weights = || weights.iter().map(|weight| weight.to_f64());
    let total: f64 = weights().sum();
    let taken = match options.weighting() {
        Weighting::Frequency => total.recip(),
        Weighting::Reliability if DDOF.of(options) == 1 => return 1.0,
        Weighting::Reliability => weights().map(|weight| (weight / total).powi(2)).sum(),
    };
    (2.0 * (1.0 - f64::from(DDOF.of(options)) * taken)).abs().recip().max(1.0)
}

/// The reference for one output of a weighted statistic. `elements` are followed by their weights.
pub(in crate::ops) fn expect(
    statistic: Statistic,
    call: &Call<'_>,
    elements: &[Estimate],
) -> Estimate {
    let (options, (x, weights)) = (call.options(), elements.split_at(elements.len() / 2));
    let pairs = x.iter().zip(weights).map(|(x, w)| (x.value(), w.value()));
    let (x, weights): (Vec<_>, Vec<_>) =
        pairs.filter(|(x, _)| !(options.skip_nan && x.to_f64().is_nan())).unzip();
    let (real, pairs) = (arithmetic(statistic, call), || x.iter().zip(&weights));
    if !real.is_float() {
        let products = pairs().map(|(x, w)| x.to_integer().wrapping_mul(w.to_integer()));
        return Estimate::exact(Scalar::Integer(products.fold(0, i128::wrapping_add)).cast(real));
    }
    let products = || pairs().map(|(x, w)| x.to_f64() * w.to_f64());
    let total: f64 = weights.iter().map(|w| w.to_f64()).sum();
    let Some((scaled, by)) = Scaled::new(&x, None).zip(Scaled::new(&weights, None)) else {
        let sum: f64 = products().filter(|product| !product.is_finite()).sum();
        let mean = if statistic == Mean && total != 0.0 { sum / total } else { f64::NAN };
        return Estimate::exact(if statistic == Sum { sum } else { mean });
    };
    let is_exact = options.accuracy == Accuracy::Exact;
    let dtype = if is_exact { float_output(call) } else { DType::F64 };
    let [sum, mean, variance, deviation] =
        scaled.weighted(&by, (DDOF.of(options), options.weighting()), dtype);
    let terms = (sum, x.len(), products().map(f64::abs).sum());
    let of_sum = sum_tolerance(options.accuracy, epsilon(real), terms);
    let relative = FAST_VARIANCE * epsilon(real) * freedom_error(&weights, options);
    let (value, tolerance) = match statistic {
        Sum => (sum, of_sum),
        Mean => (mean, of_sum / total),
        Std => (deviation, deviation * relative),
        _ => (variance, variance * relative),
    };
    if is_exact {
        return Estimate::exact(value);
    }
    // Weights of both signs cancel, so that no bound holds.
    let may_cancel = statistic != Sum && weights.iter().any(|w| w.to_f64() < 0.0);
    if may_cancel { Estimate::within(value, f64::INFINITY) } else { bounded(value, tolerance) }
}
