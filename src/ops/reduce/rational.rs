//! The true statistics on the host, rounded once: the reference of the `Exact` level.

use crate::{DType, Scalar, Weighting};
use num_bigint::{BigInt, BigUint, Sign};

/// The ddof of a variance, and what its weights stand for.
type Ddof = (u32, Weighting);

/// Finite values as integers, each worth 2^`exponent`.
pub(in crate::ops) struct Scaled {
    values: Vec<BigInt>,
    centre: Option<BigInt>,
    exponent: i64,
}

impl Scaled {
    /// Scales `values` and any `centre` to integers. Gives `None` if one is infinite or NaN.
    pub(in crate::ops) fn new(values: &[Scalar], centre: Option<Scalar>) -> Option<Self> {
        let parts = |value: &Scalar| match *value {
            Scalar::Float(value) if !value.is_finite() => None,
            Scalar::Float(value) => {
                let (fraction, exponent) = libm::frexp(value);
                Some((libm::scalbn(fraction, 53) as i128, i64::from(exponent) - 53))
            }
            other => Some((other.to_integer(), 0)),
        };
        let parts: Vec<_> = values.iter().chain(&centre).map(parts).collect::<Option<_>>()?;
        let exponent = parts.iter().map(|part| part.1).min().unwrap_or(0);
        let scale = |(digits, own): (i128, i64)| BigInt::from(digits) << (own - exponent);
        let mut values: Vec<_> = parts.into_iter().map(scale).collect();
        Some(Self { centre: centre.and_then(|_| values.pop()), values, exponent })
    }

    pub(super) fn sum_over(&self, divisor: usize, dtype: DType) -> f64 {
        self.quotient(self.values.iter().sum(), divisor, dtype)
    }

    /// The sum of no values, and then that up to each one.
    pub(in crate::ops) fn running_sums(&self, dtype: DType) -> Vec<f64> {
        let mut values = self.values.iter();
        let sums = std::iter::successors(Some(BigInt::ZERO), |sum| Some(sum + values.next()?));
        sums.map(|sum| self.quotient(sum, 1u32, dtype)).collect()
    }

    /// The sum of the first two values, each times its factor, over `divisor`.
    pub(in crate::ops) fn combination(&self, factors: [i64; 2], divisor: u64, dtype: DType) -> f64 {
        self.quotient(&self.values[0] * factors[0] + &self.values[1] * factors[1], divisor, dtype)
    }

    /// Python's `divmod` of the first value by the second, which is not 0.
    pub(in crate::ops) fn divided_with_remainder(&self, dtype: DType) -> [f64; 2] {
        let (dividend, divisor) = (&self.values[0], &self.values[1]);
        let rest = (dividend % divisor + divisor) % divisor;
        let whole = ratio(&(dividend - &rest), divisor, 0, dtype);
        [whole, self.quotient(rest, 1u32, dtype)]
    }

    /// The floor and the ceiling of the sum of the first two values, each times its factor, in units of 2^`unit`.
    pub(in crate::ops) fn in_units(&self, factors: [i64; 2], unit: i64) -> [i64; 2] {
        let sum = (&self.values[0] * factors[0] + &self.values[1] * factors[1])
            << (self.exponent - unit).max(0);
        let dropped = (unit - self.exponent).max(0);
        [&sum >> dropped, -(-&sum >> dropped)].map(|whole| i64::try_from(whole).unwrap_or(0))
    }

    /// Divides the values by the power of two that brings the largest near 1, and gives its exponent.
    pub(in crate::ops) fn normalise(&mut self) -> i32 {
        let bits = self.values.iter().map(BigInt::bits).max().unwrap_or(0) as i64;
        (std::mem::replace(&mut self.exponent, -bits) + bits) as i32
    }

    /// The sum, the mean, the variance and its root under `weights`.
    pub(super) fn weighted(&self, weights: &Self, ddof: Ddof, dtype: DType) -> [f64; 4] {
        let (total, sum) = (weights.values.iter().sum::<BigInt>(), self.products(weights));
        let [deviations, divisor] = self.comoment(self, weights, ddof);
        let mean = (total != BigInt::ZERO).then(|| ratio(&sum, &total, self.exponent, dtype));
        let has_spread = total > BigInt::ZERO && deviations >= BigInt::ZERO;
        let (deviations, divisor) = (deviations.magnitude(), divisor.magnitude());
        let spread = |root| rounded(deviations, divisor, 2 * self.exponent, root, dtype);
        let [variance, root] = if has_spread { [false, true].map(spread) } else { [f64::NAN; 2] };
        [self.dot(weights, dtype), mean.unwrap_or(f64::NAN), variance, root]
    }

    /// The sum of the products with the values of `other`.
    pub(in crate::ops) fn dot(&self, other: &Self, dtype: DType) -> f64 {
        ratio(&self.products(other), &1.into(), self.exponent + other.exponent, dtype)
    }

    fn products(&self, other: &Self) -> BigInt {
        self.values.iter().zip(&other.values).map(|(a, b)| a * b).sum()
    }

    /// The covariance with `other` under `weights`, or NaN if `ddof` leaves nothing to divide by.
    pub(in crate::ops) fn covariance(
        &self,
        other: &Self,
        weights: &Self,
        ddof: Ddof,
        dtype: DType,
    ) -> f64 {
        let [deviations, divisor] = self.comoment(other, weights, ddof);
        if divisor == BigInt::ZERO {
            return f64::NAN;
        }
        ratio(&deviations, &divisor, self.exponent + other.exponent, dtype)
    }

    /// The covariance with `other` under `weights`, as a numerator and a denominator.
    fn comoment(&self, other: &Self, weights: &Self, ddof: Ddof) -> [BigInt; 2] {
        let [mut total, mut first, mut second, mut products] = [BigInt::ZERO; 4];
        for ((x, y), w) in self.values.iter().zip(&other.values).zip(&weights.values) {
            let weighted = w * x;
            products += &weighted * y;
            first += weighted;
            second += w * y;
            total += w;
        }
        let (divisor, up) = weights.divisor(&total, ddof);
        [(&total * products - first * second) << up, divisor]
    }

    /// For these weights, which add up to `total`: `total` times the divisor of a variance, or 0 if
    /// either is not positive. The second value is the shift that brings the numerator to the same
    /// unit.
    fn divisor(&self, total: &BigInt, (ddof, weighting): Ddof) -> (BigInt, i64) {
        let total = total.max(&BigInt::ZERO).clone();
        let (up, down) = (self.exponent.max(0), (-self.exponent).max(0));
        let (divisor, up) = match weighting {
            Weighting::Frequency => (((&total << up) - (BigInt::from(ddof) << down)) * total, up),
            Weighting::Reliability => {
                (total.pow(2) - self.values.iter().map(|w| w.pow(2)).sum::<BigInt>() * ddof, 0)
            }
        };
        (divisor.max(BigInt::ZERO), up)
    }

    /// The point that lies a fraction of the way from the first value to the second.
    pub(in crate::ops) fn between(&self, [part, whole]: &[BigInt; 2], dtype: DType) -> f64 {
        let sum = &self.values[0] * (whole - part) + &self.values[1] * part;
        self.quotient(sum, whole.clone(), dtype)
    }

    fn quotient(&self, sum: BigInt, divisor: impl Into<BigInt>, dtype: DType) -> f64 {
        ratio(&sum, &divisor.into(), self.exponent, dtype)
    }

    /// The variance, or its `root`, about the centre if there is one.
    pub(super) fn spread(&self, ddof: u32, root: bool, dtype: DType) -> f64 {
        let count = self.values.len();
        // Deviations from the mean are whole when they are scaled by the count.
        let (scale, centre) = match &self.centre {
            Some(centre) => (1, centre.clone()),
            None => (count, self.values.iter().sum()),
        };
        let squares = self.values.iter().map(|x| (x * scale - &centre).magnitude().pow(2)).sum();
        let divisor = BigUint::from(scale).pow(2) * count.saturating_sub(ddof as usize);
        rounded(&squares, &divisor, 2 * self.exponent, root, dtype)
    }
}

/// `dividend / divisor * 2^exponent`, rounded once to `dtype`.
fn ratio(dividend: &BigInt, divisor: &BigInt, exponent: i64, dtype: DType) -> f64 {
    let size = rounded(dividend.magnitude(), divisor.magnitude(), exponent, false, dtype);
    if dividend.sign() * divisor.sign() == Sign::Minus { -size } else { size }
}

/// `dividend / divisor * 2^exponent`, or its `root`, rounded once to `dtype`. A root needs an even exponent.
fn rounded(dividend: &BigUint, divisor: &BigUint, exponent: i64, root: bool, dtype: DType) -> f64 {
    if *dividend == BigUint::ZERO || *divisor == BigUint::ZERO {
        return f64::from(*dividend != BigUint::ZERO) / f64::from(*divisor != BigUint::ZERO);
    }
    let extra = 2 * (divisor.bits() + 64);
    let (dividend, exponent) = (dividend << extra, exponent - extra as i64);
    let quotient = &dividend / divisor;
    let (floor, exponent) =
        if root { (quotient.sqrt(), exponent / 2) } else { (quotient, exponent) };
    let inexact = floor.pow(1 + u32::from(root)) * divisor != dividend;

    let (digits, lowest) = dtype.float_format();
    let last = (exponent + floor.bits() as i64).max(i64::from(lowest) + 1) - i64::from(digits);
    let dropped = (last - exponent) as u64;
    let beyond_half = inexact || floor.trailing_zeros() < Some(dropped - 1);
    let up = floor.bit(dropped - 1) && (beyond_half || floor.bit(dropped));
    let kept = (floor >> dropped).iter_u64_digits().next().unwrap_or(0) + u64::from(up);
    libm::scalbn(kept as f64, last as i32)
}
