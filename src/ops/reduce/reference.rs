//! The statistics on the host, with the error that each accuracy level allows. Sums are exact until
//! their one rounding to f64, and at `Exact` there is no tolerance.

use super::Statistic::{
    self, All, Any, Argmax, Argmin, CountNonzero, Max, Mean, MeanVar, Min, Prod, Std, Sum, Var,
};
use super::rational::Scaled;
use super::{DDOF, GIVEN_MEAN};
use crate::extend::{Call, Estimate, Operand};
use crate::ops::elementwise::reference::order;
use crate::{Accuracy, DType, Scalar};
use std::cmp::Ordering;

/// The bounds of the `Fast` level, in machine epsilons.
const FAST_SUM: f64 = 32.0;
const PRODUCT: f64 = 32.0;
pub(in crate::ops) const FAST_VARIANCE: f64 = 256.0;
/// In units in the last place.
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
    if options.accuracy == Accuracy::Exact
        && let Some(results) = exactly(statistic, call, &values, centre)
    {
        return results.into_iter().map(Estimate::exact).collect();
    }
    let data = Data { values: &values, dtype, epsilon: epsilon(dtype), accuracy: options.accuracy };
    let variance = || data.variance(DDOF.of(options), centre.is_some());
    let nonzero = || values.iter().filter(|x| x.to_bool()).count();

    let best = || {
        data.first_extreme(if matches!(statistic, Min | Argmin) {
            Ordering::Less
        } else {
            Ordering::Greater
        })
    };
    let results = match statistic {
        Sum => vec![data.sum()],
        Prod => vec![data.product()],
        Mean => vec![data.mean()],
        Var => vec![data.spread(variance(), false)],
        Std => vec![data.spread(variance(), true)],
        MeanVar => {
            let mean = data.mean().value().to_f64();
            let slack = FAST_SUM * data.epsilon * data.magnitude() / values.len() as f64;
            vec![Estimate::within(mean, slack), data.spread(variance(), false)]
        }
        Min | Max => {
            vec![Estimate::exact(best().map_or(of_none(statistic, dtype), |at| values[at]))]
        }
        Argmin | Argmax => {
            vec![Estimate::exact(
                best().map_or(super::statistic::position_of_nothing(call), |at| {
                    position_of(positions[at]) as i64
                }),
            )]
        }
        Any => vec![Estimate::exact(nonzero() > 0)],
        All => vec![Estimate::exact(nonzero() == values.len())],
        CountNonzero => vec![Estimate::exact(nonzero() as i64)],
    };
    results.into_iter().map(tighten).collect()
}

/// What `sum` gives for `values` of `dtype`, at the level of `call` and in its first output.
pub(in crate::ops) fn sum_of(values: &[Scalar], dtype: DType, call: &Call<'_>) -> Estimate {
    let (accuracy, dtype) = (call.options().accuracy, dtype.arithmetic());
    match Scaled::new(values, None).filter(|_| accuracy == Accuracy::Exact && dtype.is_float()) {
        Some(scaled) => Estimate::exact(scaled.sum_over(1, call.output().dtype())),
        None => tighten(Data { values, dtype, epsilon: epsilon(dtype), accuracy }.sum()),
    }
}

/// NaN and the infinities have no neighbourhood.
fn tighten(estimate: Estimate) -> Estimate {
    if estimate.value().to_f64().is_finite() { estimate } else { Estimate::exact(estimate.value()) }
}

/// The extreme of no elements.
fn of_none(statistic: Statistic, dtype: DType) -> Scalar {
    match statistic {
        _ if dtype.is_float() => f64::NAN.into(),
        _ if dtype == DType::Bool => (statistic == Min).into(),
        Min => Scalar::Float(f64::INFINITY).cast(dtype),
        _ => Scalar::Float(f64::NEG_INFINITY).cast(dtype),
    }
}

/// That of the arithmetic on elements of `real`, which is not a half float.
pub(in crate::ops) fn epsilon(real: DType) -> f64 {
    if real == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// For a `sum` of `count` floats, whose sizes add up to `magnitude`.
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

/// None for the statistics that never round.
fn exactly(
    statistic: Statistic,
    call: &Call<'_>,
    values: &[Scalar],
    centre: Option<Scalar>,
) -> Option<Vec<f64>> {
    let dtype = call
        .outputs()
        .iter()
        .map(Operand::dtype)
        .find(|dtype| dtype.is_float())
        .unwrap_or(DType::F64);
    let scaled = Scaled::new(values, centre);
    let unbounded = || values.iter().map(|x| x.to_f64()).filter(|x| !x.is_finite()).sum();
    let total =
        |divisor| scaled.as_ref().map_or_else(unbounded, |scaled| scaled.sum_over(divisor, dtype));
    let spread = |root| match (&scaled, centre) {
        (Some(scaled), _) => scaled.spread(DDOF.of(call.options()), root, dtype),
        (None, Some(centre)) => {
            f64::INFINITY * values.iter().map(|x| (x.to_f64() - centre.to_f64()).abs()).sum::<f64>()
        }
        (None, None) => f64::NAN,
    };
    match statistic {
        Sum if call.input().dtype().is_float() => Some(vec![total(1)]),
        Mean => Some(vec![total(values.len())]),
        Var | Std => Some(vec![spread(statistic == Std)]),
        MeanVar => Some(vec![total(values.len()), spread(false)]),
        _ => None,
    }
}

struct Data<'a> {
    values: &'a [Scalar],
    dtype: DType,
    epsilon: f64,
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
        Estimate::exact(Scalar::Integer(value).cast(if self.dtype.is_signed_integer() {
            DType::I64
        } else {
            DType::U64
        }))
    }

    fn sum(&self) -> Estimate {
        if !self.dtype.is_float() {
            return self.wrapped(self.integers().sum());
        }
        let sum = exact_sum(self.floats());
        let terms = (sum, self.values.len(), self.magnitude());
        Estimate::within(sum, sum_tolerance(self.accuracy, self.epsilon, terms))
    }

    fn mean(&self) -> Estimate {
        let n = self.values.len() as u128;
        if self.dtype.is_float() || n == 0 {
            let sum = self.sum();
            return Estimate::within(sum.value().to_f64() / n as f64, sum.tolerance() / n as f64);
        }
        // A quotient of many more digits than f64 has, with a last one for any remainder.
        let sum: i128 = self.integers().sum();
        let shift = sum.unsigned_abs().leading_zeros().min(127);
        let scaled = sum.unsigned_abs() << shift;
        let quotient = ((scaled / n) | u128::from(!scaled.is_multiple_of(n))) as f64;
        Estimate::exact(libm::scalbn(quotient, -(shift as i32)) * sum.signum() as f64)
    }

    /// The variance of the elements over a power of two, at which no square leaves f64; and the exponent of that power.
    fn variance(&self, ddof: u32, about_zero: bool) -> (f64, i32) {
        let n = self.values.len() as f64;
        let mut deviations: Vec<f64> = match self.values.first() {
            // Integers are brought close to zero before they are rounded.
            Some(first) if !self.dtype.is_float() && !about_zero => {
                self.integers().map(|x| (x - first.to_integer()) as f64).collect()
            }
            _ => self.floats().collect(),
        };
        let exponent = exponent_of(&deviations);
        deviations.iter_mut().for_each(|x| *x = libm::scalbn(*x, -exponent));
        // The second pass takes out what rounding the first mean left.
        for _ in 0..if about_zero { 0 } else { 2 } {
            let mean = exact_sum(deviations.iter().copied()) / n;
            deviations.iter_mut().for_each(|x| *x -= mean);
        }
        (exact_sum(deviations.iter().map(|x| x * x)) / (n - f64::from(ddof)).max(0.0), exponent)
    }

    /// A variance or its root, with the error that the level allows.
    fn spread(&self, (variance, exponent): (f64, i32), root: bool) -> Estimate {
        let value = if root {
            libm::scalbn(variance.sqrt(), exponent)
        } else {
            libm::scalbn(variance, 2 * exponent)
        };
        let binade = if value > 0.0 { libm::scalbn(1.0, libm::ilogb(value)) } else { 0.0 };
        let bound = match self.accuracy {
            Accuracy::Fast => FAST_VARIANCE * value * self.epsilon,
            _ => COMPENSATED_VARIANCE * binade * self.epsilon,
        };
        Estimate::within(value, bound + flushed(value, self.dtype))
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
            if order(self.values[at], self.values[best]) == Some(beyond) { at } else { best }
        };
        self.floats().position(f64::is_nan).or_else(|| (0..self.values.len()).reduce(better))
    }
}

/// A driver may flush a result of `real` that is subnormal.
fn flushed(value: f64, real: DType) -> f64 {
    let least_normal = libm::scalbn(1.0, real.float_format().1);
    if value.abs() < least_normal { value.abs() } else { 0.0 }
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
        let lost = if rounded.is_normal() {
            mantissa.mul_add(factor, -rounded) + *error * factor
        } else {
            0.0
        };
        let more;
        (*mantissa, more) = libm::frexp(rounded);
        (*error, *exponent) = (libm::scalbn(lost, -more), exponent.saturating_add(power + more));
        let product =
            libm::scalbn(if rounded.is_normal() { *mantissa + *error } else { rounded }, *exponent);
        // A subnormal product is rounded more coarsely, or is flushed.
        let underflow = if rounded == 0.0 { 0.0 } else { libm::scalbn(1.0, real.float_format().1) };
        Some(tighten(Estimate::within(
            product,
            PRODUCT * epsilon(real) * product.abs() + underflow,
        )))
    })
}

/// Keeps the running total as a list of floats that do not overlap (Shewchuk's expansions).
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
