//! The errors of functions that ulps of the result do not express. The errors of the `approx_` functions are Vulkan's, which
//! promises nothing for special values. In f64 these are the ordinary functions.

use crate::ops::reduce::epsilon;
use crate::{DType, Scalar};
use std::f64::consts::{LN_2, PI};

const ULP: f64 = f32::EPSILON as f64;
/// The error of a logarithm near 1.
const NEAR_ONE: f64 = 4.0 * ULP;

/// A NaN that was computed may have either sign, so any result is allowed if it gives the sign.
pub(super) fn copysign(x: &[Scalar], _: DType) -> f64 {
    if x[1].to_f64().is_nan() { f64::INFINITY } else { 0.0 }
}

/// The logarithm, which is at most ln 2, may cancel a greater argument that is negative.
pub(super) fn logaddexp(x: &[Scalar], dtype: DType) -> f64 {
    let greater = x[0].to_f64().max(x[1].to_f64());
    if (-2.0..0.0).contains(&greater) { -2.0 * epsilon(dtype) * greater } else { 0.0 }
}

fn approximately(dtype: DType, is_defined: bool, error: f64) -> f64 {
    match dtype {
        DType::F64 => 0.0,
        _ if is_defined => error,
        _ => f64::INFINITY,
    }
}

fn is_normal(x: f64) -> bool {
    (x as f32).is_normal() && x > 0.0
}

pub(super) fn exp(x: &[Scalar], dtype: DType) -> f64 {
    let x = x[0].to_f64();
    approximately(dtype, x.abs() <= 87.0, 2.0 * x.abs() * ULP * x.exp())
}

pub(super) fn log(x: &[Scalar], dtype: DType) -> f64 {
    let x = x[0].to_f64();
    approximately(dtype, is_normal(x), if (0.5..=2.0).contains(&x) { NEAR_ONE } else { 0.0 })
}

/// Vulkan allows a power the error of exp2(y log2(x)).
pub(super) fn pow(x: &[Scalar], dtype: DType) -> f64 {
    let (base, exponent) = (x[0].to_f64(), x[1].to_f64());
    let power = (exponent * base.log2()).abs();
    let of_power = 3.5 * ULP * power
        + if (0.5..=2.0).contains(&base) { NEAR_ONE * exponent.abs() } else { 0.0 };
    let relative = (of_power * LN_2).exp_m1() + 2.0 * ULP * power;
    approximately(dtype, is_normal(base) && power <= 125.0, relative * base.powf(exponent))
}

pub(super) fn recip(x: &[Scalar], dtype: DType) -> f64 {
    let size = x[0].to_f64().abs();
    approximately(dtype, is_normal(size) && is_normal(size.recip()), 0.0)
}

pub(super) fn rsqrt(x: &[Scalar], dtype: DType) -> f64 {
    approximately(dtype, is_normal(x[0].to_f64()), 0.0)
}

pub(super) fn sine(x: &[Scalar], dtype: DType) -> f64 {
    approximately(dtype, x[0].to_f64().abs() <= PI, 2f64.powi(-11))
}

/// Vulkan allows a hyperbolic tangent the error of a quotient of sums of two exponentials, whose errors cancel as one comes to dwarf the other.
pub(super) fn tanh(x: &[Scalar], dtype: DType) -> f64 {
    approximately(dtype, !x[0].to_f64().is_nan(), 2f64.powi(-19))
}
