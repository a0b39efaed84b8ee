//! The statistics on the host, with the error that each accuracy level allows. Sums are exact until
//! their one rounding to f64, and at `Exact` there is no tolerance.

use super::Statistic::{
    self, All, Any, Argmax, Argmin, CountNonzero, Max, Mean, MeanVar, Min, Prod, Std, Sum, Var,
};
use super::rational::Scaled;
use super::statistic::position_of_nothing;
use super::{DDOF, GIVEN_MEAN};
use crate::extend::{Call, Estimate, Operand};
use crate::{Accuracy, DType, Scalar};
use std::cmp::Ordering;

/// The bounds of the `Fast` level, in machine epsilons.
const FAST_SUM: f64 = 32.0;
const PRODUCT: f64 = 32.0;
pub(in crate::ops) const FAST_VARIANCE: f64 = 256.0;
/// The bound of a compensated variance, in units in the last place.
const COMPENSATED_VARIANCE: f64 = 4.0;

/// `a - b`, with no integer rounded beforehand.
fn difference(a: Scalar, b: Scalar) -> Scalar {
    // An integer is its nearest float, and what that misses it by.
    let parts = |x: Scalar| match x {
        Scalar::Integer(whole) => [whole as f64, (whole - whole as f64 as i128) as f64],
        other => [other.to_f64(), 0.0],
    };
    let ([a, a_rest], [b, b_rest]) = (parts(a), parts(b));
    Scalar::Float((a - b) + (a_rest - b_rest))
}

pub(super) fn expect(
    statistic: Statistic,
    call: &Call<'_>,
    elements: &[Estimate],
    position_of: impl Fn(usize) -> usize,
) -> Vec<Estimate> {
    let (mut dtype, options, given) =
        (call.input().dtype().arithmetic(), call.options(), call.named(GIVEN_MEAN));
    let (elements, mean) = elements.split_at(elements.len().saturating_sub(given.iter().len()));
    let (mut centre, mut elements) =
        (mean.first().map(Estimate::value), Vec::from_iter(elements.iter().map(Estimate::value)));
    // Below the exact level, the bound is that of the deviations from a given mean, once they are rounded.
    if let Some((mean, given)) = centre.zip(given).filter(|_| options.accuracy < Accuracy::Exact) {
        let real = Mean.result_dtype(dtype);
        (dtype, centre) = (real.promote(given.dtype()).unwrap_or(real), Some(0.into()));
        elements = elements.into_iter().map(|x| difference(x, mean).cast(dtype)).collect();
    }
    let counts = |&(_, x): &(usize, Scalar)| !(options.skip_nan && x.to_f64().is_nan());
    let (positions, values): (Vec<_>, Vec<_>) =
        elements.into_iter().enumerate().filter(counts).unzip();
    let data = Data { values: &values, dtype, accuracy: options.accuracy };
    if let Some(results) = data.exactly(statistic, call, centre) {
        return results.into_iter().map(Estimate::exact).collect();
    }
    let spread = |root| data.spread(DDOF.of(options), centre.is_some(), root);
    let nonzero = || values.iter().filter(|x| x.to_bool()).count();
    let side = if matches!(statistic, Min | Argmin) { Ordering::Less } else { Ordering::Greater };
    let of_none = if dtype.is_float() { f64::NAN.into() } else { far_end(statistic == Min, dtype) };
    let best = || data.first_extreme(side);
    vec![match statistic {
        Sum => data.sum(),
        Prod => data.product(),
        Mean => data.mean(),
        Var | Std => spread(statistic == Std),
        MeanVar => {
            let slack = FAST_SUM * epsilon(dtype) * data.magnitude() / values.len() as f64;
            return vec![bounded(data.mean().value().to_f64(), slack), spread(false)];
        }
        Min | Max => Estimate::exact(best().map_or(of_none, |at| values[at])),
        Argmin | Argmax => {
            let position = best().map(|at| position_of(positions[at]) as i64);
            Estimate::exact(position.unwrap_or(position_of_nothing(call)))
        }
        Any => Estimate::exact(nonzero() > 0),
        All => Estimate::exact(nonzero() == values.len()),
        CountNonzero => Estimate::exact(nonzero() as i64),
    }]
}

/// What `sum` gives for `values` of `dtype`, at the level of `call` and in its first output.
pub(in crate::ops) fn sum_of(values: &[Scalar], dtype: DType, call: &Call<'_>) -> Estimate {
    let (accuracy, dtype) = (call.options().accuracy, dtype.arithmetic());
    match Scaled::new(values, None).filter(|_| accuracy == Accuracy::Exact && dtype.is_float()) {
        Some(scaled) => Estimate::exact(scaled.sum_over(1, call.output().dtype())),
        None => Data { values, dtype, accuracy }.sum(),
    }
}

/// `value` within `tolerance`; or exactly, if it is NaN or infinite and so has no neighbourhood.
pub(in crate::ops) fn bounded(value: f64, tolerance: f64) -> Estimate {
    if value.is_finite() { Estimate::within(value, tolerance) } else { Estimate::exact(value) }
}

/// The least element of none if `is_least`, and else the greatest: the far end of `dtype`.
pub(in crate::ops) fn far_end(is_least: bool, dtype: DType) -> Scalar {
    let far = Scalar::Float(if is_least { f64::INFINITY } else { f64::NEG_INFINITY });
    if dtype == DType::Bool { is_least.into() } else { far.cast(dtype) }
}

/// The machine epsilon of `real`, which is f32 or f64.
pub(in crate::ops) fn epsilon(real: DType) -> f64 {
    if real == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// The error that the level allows a `sum` of `count` floats, whose absolute values add up to
/// `magnitude`.
pub(in crate::ops) fn sum_tolerance(
    accuracy: Accuracy,
    epsilon: f64,
    (sum, count, magnitude): (f64, usize, f64),
) -> f64 {
    match accuracy {
        Accuracy::Fast => FAST_SUM * epsilon * magnitude,
        _ => epsilon * sum.abs() + count as f64 * epsilon * epsilon * magnitude,
    }
}

/// The elements that count for one output.
struct Data<'a> {
    values: &'a [Scalar],
    dtype: DType,
    accuracy: Accuracy,
}

impl Data<'_> {
    fn floats(&self) -> impl Iterator<Item = f64> + Clone + '_ {
        self.values.iter().map(|x| x.to_f64())
    }

    fn integers(&self) -> impl Iterator<Item = i128> + '_ {
        self.values.iter().map(|x| x.to_integer())
    }

    fn magnitude(&self) -> f64 {
        self.floats().map(f64::abs).sum()
    }

    fn wrapped(&self, value: i128) -> Estimate {
        let wide = if self.dtype.is_signed_integer() { DType::I64 } else { DType::U64 };
        Estimate::exact(Scalar::Integer(value).cast(wide))
    }

    /// The results with no tolerance, or `None` below the `Exact` level and for a statistic that never rounds.
    fn exactly(&self, of: Statistic, call: &Call<'_>, centre: Option<Scalar>) -> Option<Vec<f64>> {
        if self.accuracy < Accuracy::Exact {
            return None;
        }
        let mut outputs = call.outputs().iter().map(Operand::dtype);
        let dtype = outputs.find(|dtype| dtype.is_float()).unwrap_or(DType::F64);
        let (scaled, count) = (Scaled::new(self.values, centre), self.values.len());
        let unbounded = || self.floats().filter(|x| !x.is_finite()).sum();
        let total = |over| scaled.as_ref().map_or_else(unbounded, |all| all.sum_over(over, dtype));
        let distance = |from: f64| self.floats().map(|x| (x - from).abs()).sum::<f64>();
        let spread = |root| match &scaled {
            Some(scaled) => scaled.spread(DDOF.of(call.options()), root, dtype),
            None => centre.map_or(f64::NAN, |centre| f64::INFINITY * distance(centre.to_f64())),
        };
        match of {
            Sum if call.input().dtype().is_float() => Some(vec![total(1)]),
            Mean => Some(vec![total(count)]),
            Var | Std => Some(vec![spread(of == Std)]),
            MeanVar => Some(vec![total(count), spread(false)]),
            _ => None,
        }
    }

    fn sum(&self) -> Estimate {
        if !self.dtype.is_float() {
            return self.wrapped(self.integers().sum());
        }
        let sum = exact_sum(self.floats());
        let terms = (sum, self.values.len(), self.magnitude());
        bounded(sum, sum_tolerance(self.accuracy, epsilon(self.dtype), terms))
    }

    fn mean(&self) -> Estimate {
        let n = self.values.len() as u128;
        if self.dtype.is_float() || n == 0 {
            let sum = self.sum();
            return bounded(sum.value().to_f64() / n as f64, sum.tolerance() / n as f64);
        }
        // A quotient of many more digits than f64 has, with a last one for any remainder.
        let sum: i128 = self.integers().sum();
        let shift = sum.unsigned_abs().leading_zeros().min(127);
        let scaled = sum.unsigned_abs() << shift;
        let quotient = ((scaled / n) | u128::from(!scaled.is_multiple_of(n))) as f64;
        Estimate::exact(libm::scalbn(quotient, -(shift as i32)) * sum.signum() as f64)
    }

    /// The variance or its `root`, with the error that the level allows.
    fn spread(&self, ddof: u32, about_zero: bool, root: bool) -> Estimate {
        let values: Vec<f64> = match self.values.first() {
            // Integers are brought close to zero before they are rounded.
            Some(first) if !self.dtype.is_float() && !about_zero => {
                self.integers().map(|x| (x - first.to_integer()) as f64).collect()
            }
            _ => self.floats().collect(),
        };
        // At this scale, no square that matters leaves f64.
        let exponent = exponent_of(&values);
        let squares = exact_sum(centred(&values, exponent, !about_zero).iter().map(|x| x * x));
        let variance = squares / (values.len() as f64 - f64::from(ddof)).max(0.0);
        let (scaled, power) = if root { (variance.sqrt(), 1) } else { (variance, 2) };
        let value = libm::scalbn(scaled, power * exponent);
        let binade = if value > 0.0 { libm::scalbn(1.0, libm::ilogb(value)) } else { 0.0 };
        let bound = match self.accuracy {
            Accuracy::Fast => FAST_VARIANCE * value,
            _ => COMPENSATED_VARIANCE * binade,
        };
        // A driver may flush a subnormal result.
        let flushed = if value.abs() < least_normal(self.dtype) { value.abs() } else { 0.0 };
        bounded(value, bound * epsilon(self.dtype) + flushed)
    }

    fn product(&self) -> Estimate {
        if !self.dtype.is_float() {
            return self.wrapped(self.integers().fold(1, i128::wrapping_mul));
        }
        running_products(self.floats(), self.dtype).last().unwrap_or(Estimate::exact(1.0))
    }

    /// The position of the first NaN, or else of the first element that none is `beyond`.
    fn first_extreme(&self, beyond: Ordering) -> Option<usize> {
        let better = |best: usize, at: usize| {
            if self.values[at].exact_order(self.values[best]) == Some(beyond) { at } else { best }
        };
        self.floats().position(f64::is_nan).or_else(|| (0..self.values.len()).reduce(better))
    }
}

/// The least normal value of the float dtype `real`. A driver may flush anything smaller to zero.
pub(in crate::ops) fn least_normal(real: DType) -> f64 {
    libm::scalbn(1.0, real.float_format().1)
}

/// `values` divided by 2^`exponent`, less their mean if `subtracts_mean`.
pub(in crate::ops) fn centred(values: &[f64], exponent: i32, subtracts_mean: bool) -> Vec<f64> {
    let mut values: Vec<_> = values.iter().map(|&x| libm::scalbn(x, -exponent)).collect();
    // The second pass takes out what rounding the first mean left.
    for _ in 0..if subtracts_mean { 2 } else { 0 } {
        let mean = exact_sum(values.iter().copied()) / values.len() as f64;
        values.iter_mut().for_each(|x| *x -= mean);
    }
    values
}

/// The exponent of the largest of the finite `values`, or 0 if all are zero.
pub(in crate::ops) fn exponent_of(values: &[f64]) -> i32 {
    let sizes = values.iter().filter(|x| x.is_finite()).map(|x| x.abs());
    libm::frexp(sizes.fold(0.0, f64::max)).1
}

/// The product up to each of the `factors`, in arithmetic of `real`. The mantissa keeps its rounding error beside it.
pub(in crate::ops) fn running_products(
    factors: impl Iterator<Item = f64>,
    real: DType,
) -> impl Iterator<Item = Estimate> {
    factors.scan((1.0f64, 0.0f64, 0i32), move |(mantissa, error, exponent), x| {
        let (factor, power) = libm::frexp(x);
        let rounded = *mantissa * factor;
        let lost = mantissa.mul_add(factor, -rounded) + *error * factor;
        let lost = if rounded.is_normal() { lost } else { 0.0 };
        let more;
        (*mantissa, more) = libm::frexp(rounded);
        (*error, *exponent) = (libm::scalbn(lost, -more), exponent.saturating_add(power + more));
        let product =
            libm::scalbn(if rounded.is_normal() { *mantissa + *error } else { rounded }, *exponent);
        // A subnormal product is rounded more coarsely, or is flushed.
        let underflow = if rounded == 0.0 { 0.0 } else { least_normal(real) };
        Some(bounded(product, PRODUCT * epsilon(real) * product.abs() + underflow))
    })
}

/// The sum of `values` with no error before the end. The running total is a list of floats that do
/// not overlap (Shewchuk's expansions).
pub(in crate::ops) fn exact_sum(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let plain: f64 = values.clone().sum();
    if !plain.is_finite() {
        return plain;
    }
    let mut parts = Vec::<f64>::new();
    for mut carry in values {
        parts.retain_mut(|part| {
            let sum = carry + *part;
            let share = sum - carry;
            *part = (carry - (sum - share)) + (*part - share);
            carry = sum;
            *part != 0.0
        });
        parts.push(carry);
    }
    parts.iter().sum::<f64>() + 0.0
}
