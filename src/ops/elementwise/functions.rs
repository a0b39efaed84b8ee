//! The built-in element functions. Each is also the operation of its name.

use super::allowances as allowed;
use super::reference::{
    self as host, binary, bitwise, compare, divmod, extreme, real, reals, unary,
};
use crate::DType;
use crate::extend::Typing::{Arithmetic, Bitwise, Float, Integer, Logic, Order, Predicate, Select};
use crate::extend::{Function, Shader};
use crate::link::built_in;
use std::cmp::Ordering;
use std::convert::identity;

static F32: Shader = built_in!("elementwise/f32");
static F64: Shader = built_in!("elementwise/f64");
static INTEGER: Shader = built_in!("elementwise/integer");
static BITS: Shader = built_in!("elementwise/bits");
pub(in crate::ops) static SHADERS: [&Shader; 4] = [&F32, &INTEGER, &BITS, &F64];

/// The loop passes of a float remainder: a long division of mantissas across the whole exponent range.
fn division_passes(dtype: DType) -> u32 {
    match dtype.arithmetic() {
        DType::F64 => 72,
        DType::F32 => 20,
        _ => 0,
    }
}

/// The loop passes of a power: an integer is squared once for each bit of its exponent.
fn power_passes(dtype: DType) -> u32 {
    if dtype.is_float() { 0 } else { 8 * dtype.size().max(4) as u32 }
}

macro_rules! functions {
    ($($constant:ident $name:literal $arity:literal $typing:ident, $reference:expr $(, $setting:ident $value:expr)*;)*) => {
        $(
            #[doc = concat!("`", $name, "`.")]
            pub static $constant: Function =
                Function::new($name, $arity, $typing, &SHADERS, $reference)$(.$setting($value))*;
        )*

        /// Every built-in element function.
        pub static ALL: &[&Function] = &[$(&$constant),*];
    };
}

functions! {
    ADD "add" 2 Arithmetic, |x, t| host::sum(x, false, t), mixing_exactly true, signed_zeros true;
    SUB "sub" 2 Arithmetic, |x, t| host::sum(x, true, t), mixing_exactly true, signed_zeros true;
    MUL "mul" 2 Arithmetic, |x, _| binary(x, |a, b| a * b, i128::wrapping_mul), signed_zeros true;
    DIV "div" 2 Float, |x, _| (x[0].to_f64() / x[1].to_f64()).into(), costing 10, signed_zeros true;
    POW "pow" 2 Arithmetic, |x, _| host::pow(x), within_ulps 2.0, costing 60, looping_in power_passes, keeping_integer 1;
    FLOOR_DIV "floor_div" 2 Arithmetic, |x, t| divmod(x, t).0, costing 40, looping_in division_passes, mixing_exactly true;
    REM "rem" 2 Arithmetic, |x, t| divmod(x, t).1, costing 30, looping_in division_passes, mixing_exactly true;
    MINIMUM "minimum" 2 Order, |x, _| extreme(x[0], x[1], Ordering::Less), costing 2, on_bits true;
    MAXIMUM "maximum" 2 Order, |x, _| extreme(x[0], x[1], Ordering::Greater), costing 2, on_bits true;
    CLAMP "clamp" 3 Order, |x, _| extreme(extreme(x[0], x[1], Ordering::Greater), x[2], Ordering::Less), costing 4, on_bits true;

    EQUAL "equal" 2 Predicate, |x, _| compare(x, Ordering::is_eq), on_bits true;
    NOT_EQUAL "not_equal" 2 Predicate, |x, _| (!compare(x, Ordering::is_eq).to_bool()).into(), on_bits true;
    LESS "less" 2 Predicate, |x, _| compare(x, Ordering::is_lt), on_bits true;
    LESS_EQUAL "less_equal" 2 Predicate, |x, _| compare(x, Ordering::is_le), on_bits true;
    GREATER "greater" 2 Predicate, |x, _| compare(x, Ordering::is_gt), on_bits true;
    GREATER_EQUAL "greater_equal" 2 Predicate, |x, _| compare(x, Ordering::is_ge), on_bits true;
    IS_NAN "is_nan" 1 Predicate, |x, _| x[0].to_f64().is_nan().into();
    IS_FINITE "is_finite" 1 Predicate, |x, _| x[0].to_f64().is_finite().into();
    IS_INF "is_inf" 1 Predicate, |x, _| x[0].to_f64().is_infinite().into();

    AND "and" 2 Logic, |x, _| (x[0].to_bool() && x[1].to_bool()).into();
    OR "or" 2 Logic, |x, _| (x[0].to_bool() || x[1].to_bool()).into();
    XOR "xor" 2 Logic, |x, _| (x[0].to_bool() != x[1].to_bool()).into();
    NOT "not" 1 Logic, |x, _| (!x[0].to_bool()).into();
    SELECT "select" 3 Select, |x, _| if x[0].to_bool() { x[1] } else { x[2] }, choosing true, on_bits true, signed_zeros true;

    BIT_AND "bit_and" 2 Bitwise, |x, _| bitwise(x, |a, b| a & b);
    BIT_OR "bit_or" 2 Bitwise, |x, _| bitwise(x, |a, b| a | b);
    BIT_XOR "bit_xor" 2 Bitwise, |x, _| bitwise(x, |a, b| a ^ b);
    BIT_NOT "bit_not" 1 Bitwise, |x, _| host::complement(x[0]);
    SHL "shl" 2 Integer, |x, _| bitwise(x, |a, by| a << host::shift(by)), costing 3;
    SHR "shr" 2 Integer, |x, _| bitwise(x, |a, by| a >> host::shift(by)), costing 3;
    COUNT_ONES "count_ones" 1 Integer, |x, t| host::at_the_top(x[0], t).count_ones().into(), costing 2;
    LEADING_ZEROS "leading_zeros" 1 Integer, |x, t| host::at_the_top(x[0], t).leading_zeros().min(8 * t.size() as u32).into(), costing 3;

    NEG "neg" 1 Arithmetic, |x, _| unary(x, |x| -x, |x| -x), signed_zeros true;
    ABS "abs" 1 Arithmetic, |x, _| unary(x, f64::abs, i128::abs), signed_zeros true;
    COPYSIGN "copysign" 2 Float, |x, _| reals(x, f64::copysign), allowing allowed::copysign, signed_zeros true;
    SIGN "sign" 1 Arithmetic, |x, _| unary(x, host::sign, i128::signum), costing 2;
    SQUARE "square" 1 Arithmetic, |x, _| unary(x, |x| x * x, |x| x.wrapping_mul(x)), signed_zeros true;
    RELU "relu" 1 Arithmetic, |x, _| unary(x, |x| if x <= 0.0 { 0.0 } else { x }, |x| x.max(0));
    FLOOR "floor" 1 Order, |x, _| unary(x, f64::floor, identity), costing 2, signed_zeros true;
    CEIL "ceil" 1 Order, |x, _| unary(x, f64::ceil, identity), costing 2, signed_zeros true;
    ROUND "round" 1 Order, |x, _| unary(x, f64::round_ties_even, identity), costing 3, signed_zeros true;
    TRUNC "trunc" 1 Order, |x, _| unary(x, f64::trunc, identity), costing 2, signed_zeros true;

    RECIP "recip" 1 Float, |x, _| real(x, f64::recip), costing 10, signed_zeros true;
    SQRT "sqrt" 1 Float, |x, _| real(x, f64::sqrt), costing 10, signed_zeros true;
    RSQRT "rsqrt" 1 Float, |x, _| real(x, |x| x.sqrt().recip()), within_ulps 2.0, costing 20;
    CBRT "cbrt" 1 Float, |x, _| real(x, libm::cbrt), within_ulps 2.0, costing 50;
    EXP "exp" 1 Float, |x, _| real(x, f64::exp), within_ulps 2.0, costing 12;
    EXP2 "exp2" 1 Float, |x, _| real(x, f64::exp2), within_ulps 2.0, costing 24;
    EXPM1 "expm1" 1 Float, |x, _| real(x, f64::exp_m1), within_ulps 4.0, costing 16;
    LOG "log" 1 Float, |x, _| real(x, f64::ln), within_ulps 2.0, costing 16;
    LOG1P "log1p" 1 Float, |x, _| real(x, f64::ln_1p), within_ulps 2.0, costing 20;
    LOG2 "log2" 1 Float, |x, _| real(x, f64::log2), within_ulps 2.0, costing 44;
    LOG10 "log10" 1 Float, |x, _| real(x, f64::log10), within_ulps 2.0, costing 44;
    LOGADDEXP "logaddexp" 2 Float, |x, _| reals(x, host::logaddexp), within_ulps 4.0, allowing allowed::logaddexp, costing 40;
    HYPOT "hypot" 2 Float, |x, _| reals(x, f64::hypot), within_ulps 2.0, costing 16;
    SIN "sin" 1 Float, |x, _| real(x, f64::sin), within_ulps 2.0, costing 44;
    COS "cos" 1 Float, |x, _| real(x, f64::cos), within_ulps 2.0, costing 44;
    TAN "tan" 1 Float, |x, _| real(x, f64::tan), within_ulps 4.0, costing 54;
    ASIN "asin" 1 Float, |x, _| real(x, f64::asin), within_ulps 4.0, costing 36;
    ACOS "acos" 1 Float, |x, _| real(x, f64::acos), within_ulps 4.0, costing 36;
    ATAN "atan" 1 Float, |x, _| real(x, f64::atan), within_ulps 4.0, costing 26;
    ATAN2 "atan2" 2 Float, |x, _| reals(x, f64::atan2), within_ulps 4.0, costing 28;
    SINH "sinh" 1 Float, |x, _| real(x, f64::sinh), within_ulps 4.0, costing 30;
    COSH "cosh" 1 Float, |x, _| real(x, f64::cosh), within_ulps 4.0, costing 24;
    ASINH "asinh" 1 Float, |x, _| real(x, libm::asinh), within_ulps 4.0, costing 44;
    ACOSH "acosh" 1 Float, |x, _| real(x, host::acosh), within_ulps 4.0, costing 36;
    ATANH "atanh" 1 Float, |x, _| real(x, libm::atanh), within_ulps 4.0, costing 36;
    ERF "erf" 1 Float, |x, _| real(x, libm::erf), within_ulps 4.0, costing 44;
    ERFC "erfc" 1 Float, |x, _| real(x, libm::erfc), within_ulps 8.0, costing 44;
    TANH "tanh" 1 Float, |x, _| real(x, f64::tanh), within_ulps 4.0, costing 24;
    SIGMOID "sigmoid" 1 Float, |x, _| real(x, host::sigmoid), within_ulps 4.0, costing 20;
    SOFTPLUS "softplus" 1 Float, |x, _| real(x, host::softplus), within_ulps 4.0, costing 34;
    SILU "silu" 1 Float, |x, _| real(x, host::silu), within_ulps 6.0, costing 28;
    GELU "gelu" 1 Float, |x, _| real(x, host::gelu), within_ulps 10.0, costing 36;

    APPROX_EXP "approx_exp" 1 Float, |x, _| real(x, f64::exp), within_ulps 3.0, allowing allowed::exp, costing 12;
    APPROX_LOG "approx_log" 1 Float, |x, _| real(x, f64::ln), within_ulps 3.0, allowing allowed::log, costing 16;
    APPROX_POW "approx_pow" 2 Float, |x, _| reals(x, f64::powf), within_ulps 3.0, allowing allowed::pow, costing 24;
    APPROX_SIN "approx_sin" 1 Float, |x, _| real(x, f64::sin), within_ulps 2.0, allowing allowed::sine, costing 24;
    APPROX_COS "approx_cos" 1 Float, |x, _| real(x, f64::cos), within_ulps 2.0, allowing allowed::sine, costing 24;
    APPROX_RECIP "approx_recip" 1 Float, |x, _| real(x, f64::recip), within_ulps 2.5, allowing allowed::recip, costing 4, costing_in_float64 10;
    APPROX_RSQRT "approx_rsqrt" 1 Float, |x, _| real(x, |x| x.sqrt().recip()), within_ulps 2.0, allowing allowed::rsqrt, costing 6, costing_in_float64 20;
    APPROX_TANH "approx_tanh" 1 Float, |x, _| real(x, f64::tanh), within_ulps 4.0, allowing allowed::tanh, costing 24;
}
