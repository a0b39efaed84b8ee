//! The functions on the host, where Rust's own operators do not already say it. Floats are computed
//! in f64 and integers in i128; the caller rounds or wraps.

use crate::ops::reduce::Scaled;
use crate::{DType, Scalar};
use std::cmp::Ordering;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

pub(super) fn real(x: &[Scalar], function: fn(f64) -> f64) -> Scalar {
    function(x[0].to_f64()).into()
}

pub(super) fn reals(x: &[Scalar], function: fn(f64, f64) -> f64) -> Scalar {
    function(x[0].to_f64(), x[1].to_f64()).into()
}

pub(super) fn bitwise(x: &[Scalar], function: fn(i128, i128) -> i128) -> Scalar {
    Scalar::Integer(function(x[0].to_integer(), x[1].to_integer()))
}

pub(super) fn complement(x: Scalar) -> Scalar {
    if let Scalar::Bool(truth) = x { (!truth).into() } else { Scalar::Integer(!x.to_integer()) }
}

/// An amount outside any dtype's width shifts all its bits out.
pub(super) fn shift(amount: i128) -> i128 {
    if (0..64).contains(&amount) { amount } else { 64 }
}

/// The bits of an element of `dtype`, followed by zeros.
pub(super) fn at_the_top(x: Scalar, dtype: DType) -> u64 {
    (x.to_integer() as u64) << (64 - 8 * dtype.size())
}

pub(super) fn unary(x: &[Scalar], float: fn(f64) -> f64, integer: fn(i128) -> i128) -> Scalar {
    match x[0] {
        Scalar::Float(x) => float(x).into(),
        other => Scalar::Integer(integer(other.to_integer())),
    }
}

/// A function of two numbers of one type.
type Binary<T> = fn(T, T) -> T;

pub(super) fn binary(x: &[Scalar], float: Binary<f64>, integer: Binary<i128>) -> Scalar {
    match x[0] {
        Scalar::Float(a) => float(a, x[1].to_f64()).into(),
        other => Scalar::Integer(integer(other.to_integer(), x[1].to_integer())),
    }
}

/// The arguments as exact numbers, if one is an integer and the other a finite float.
fn mixed(x: &[Scalar]) -> Option<Scaled> {
    let is_float = |at: usize| matches!(x[at], Scalar::Float(_));
    if is_float(0) == is_float(1) { None } else { Scaled::new(x, None) }
}

/// The sum of two numbers, or their difference. An integer that meets a float is not rounded first.
pub(super) fn sum(x: &[Scalar], subtracts: bool, dtype: DType) -> Scalar {
    let sign = if subtracts { -1 } else { 1 };
    if !dtype.is_float() {
        return Scalar::Integer(x[0].to_integer() + x[1].to_integer() * i128::from(sign));
    }
    let mixed = mixed(x).filter(|_| x.iter().any(|x| x.to_bool()));
    let exact = mixed.map(|x| x.combination([1, sign.into()], 1, dtype));
    exact.unwrap_or(x[0].to_f64() + x[1].to_f64() * f64::from(sign)).into()
}

pub(super) fn compare(x: &[Scalar], holds: fn(Ordering) -> bool) -> Scalar {
    x[0].exact_order(x[1]).is_some_and(holds).into()
}

/// `a` if it is on the `wanted` side of `b`, else `b`; NaN if either is.
pub(in crate::ops) fn extreme(a: Scalar, b: Scalar, wanted: Ordering) -> Scalar {
    a.exact_order(b).map_or(f64::NAN.into(), |side| if side == wanted { a } else { b })
}

pub(super) fn pow(x: &[Scalar]) -> Scalar {
    let [Scalar::Float(base), Scalar::Integer(exponent)] = *x else {
        return binary(x, f64::powf, integer_pow);
    };
    // In two parts that f64 holds exactly. The second has the parity.
    let rest = if exponent.unsigned_abs() > 1 << 53 { exponent % 4096 } else { 0 };
    (base.powf((exponent - rest) as f64) * base.powf(rest as f64)).into()
}

fn integer_pow(base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    (0..64).rev().fold(1, |power: i128, bit| {
        power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
    })
}

/// Python's `divmod`, with NumPy's results for a zero divisor. Floats are rounded to `dtype` at each
/// step, as NumPy does it.
pub(super) fn divmod(x: &[Scalar], dtype: DType) -> (Scalar, Scalar) {
    if !dtype.is_float() {
        let (a, b) = (x[0].to_integer(), x[1].to_integer());
        let quotient = if b == 0 { 0 } else { (a * b.signum()).div_euclid(b.abs()) };
        let rest = if b == 0 { 0 } else { a - quotient * b };
        return (Scalar::Integer(quotient), Scalar::Integer(rest));
    }
    let (a, b) = (x[0].to_f64(), x[1].to_f64());
    let round = |value: f64| Scalar::Float(value).cast(dtype).to_f64();
    if b == 0.0 {
        return ((a / b).into(), f64::NAN.into());
    }
    if let Some([quotient, rest]) = mixed(x).map(|x| x.divided_with_remainder(dtype)) {
        return (quotient.copysign(a / b).into(), rest.copysign(b).into());
    }
    let mut rest = a % b;
    let mut quotient = round(round(a - rest) / b);
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        (rest, quotient) = (rest + b, round(quotient - 1.0));
    }
    let whole = quotient.floor() + f64::from(quotient - quotient.floor() > 0.5);
    (whole.copysign(a / b).into(), rest.copysign(b).into())
}

pub(super) fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

pub(super) fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

pub(super) fn logaddexp(a: f64, b: f64) -> f64 {
    let (greater, lesser) = if a < b { (b, a) } else { (a, b) };
    let difference = lesser - greater;
    if !difference.is_finite() {
        return if lesser.is_nan() { lesser } else { greater + 0.0 };
    }
    // exp magnifies the rounding of the difference, so that is put back to first order.
    let share = difference - lesser;
    let dropped = (lesser - (difference - share)) - (greater + share);
    greater + (difference.exp() + difference.exp() * dropped).ln_1p()
}

pub(super) fn sigmoid(x: f64) -> f64 {
    let decay = (-x.abs()).exp();
    (if x < 0.0 { decay } else { 1.0 }) / (1.0 + decay)
}

pub(super) fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

pub(super) fn silu(x: f64) -> f64 {
    match x {
        ..-2000.0 => -0.0,
        // In two factors, as exp(x) alone is subnormal here.
        ..-700.0 => x * (x / 2.0).exp() * (x / 2.0).exp(),
        _ => x * sigmoid(x),
    }
}

pub(super) fn gelu(x: f64) -> f64 {
    if x.abs() > 40.0 {
        return if x > 0.0 { x } else { -0.0 };
    }
    // erfc magnifies the rounding of its argument by x^2, so that is taken out to first order.
    const DROPPED_FROM_ROOT_HALF: f64 = -4.833646656726457e-17;
    let z = -x * FRAC_1_SQRT_2;
    let dropped = (-x).mul_add(FRAC_1_SQRT_2, -z) - x * DROPPED_FROM_ROOT_HALF;
    0.5 * x * (libm::erfc(z) - dropped * FRAC_2_SQRT_PI * (-z * z).exp())
}
