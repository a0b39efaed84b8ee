//! The built-in element functions. Each is also the operation of its name.

use super::reference::{self as host, binary, compare, divmod, extreme, real, unary};
use crate::DType;
use crate::extend::Typing::{Arithmetic, Float, Logic, Order, Predicate, Select};
use crate::extend::{Function, Shader};
use crate::link::built_in;
use std::cmp::Ordering;
use std::convert::identity;

static F32: Shader = built_in!("elementwise/f32");
static F64: Shader = built_in!("elementwise/f64");
static INTEGER: Shader = built_in!("elementwise/integer");
static SHADERS: [&Shader; 3] = [&F32, &INTEGER, &F64];

/// The long division of mantissas across the whole exponent range.
fn division_passes(dtype: DType) -> u32 {
    match dtype.arithmetic() {
        DType::F64 => 72,
        DType::F32 => 20,
        _ => 0,
    }
}

/// An integer is squared for each bit of its exponent.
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

        /// All of them.
        pub static ALL: &[&Function] = &[$(&$constant),*];
    };
}

functions! {
    ADD "add" 2 Arithmetic, |x, _| binary(x, |a, b| a + b, i128::wrapping_add), signed_zeros true;
    SUB "sub" 2 Arithmetic, |x, _| binary(x, |a, b| a - b, i128::wrapping_sub), signed_zeros true;
    MUL "mul" 2 Arithmetic, |x, _| binary(x, |a, b| a * b, i128::wrapping_mul), signed_zeros true;
    DIV "div" 2 Float, |x, _| (x[0].to_f64() / x[1].to_f64()).into(), costing 10, signed_zeros true;
    POW "pow" 2 Arithmetic, |x, _| host::pow(x), within_ulps 2.0, costing 60, looping_in power_passes, keeping_integer 1;
    FLOOR_DIV "floor_div" 2 Arithmetic, |x, t| divmod(x, t).0, costing 40, looping_in division_passes;
    REM "rem" 2 Arithmetic, |x, t| divmod(x, t).1, costing 30, looping_in division_passes;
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

    AND "and" 2 Logic, |x, _| (x[0].to_bool() && x[1].to_bool()).into();
    OR "or" 2 Logic, |x, _| (x[0].to_bool() || x[1].to_bool()).into();
    XOR "xor" 2 Logic, |x, _| (x[0].to_bool() != x[1].to_bool()).into();
    NOT "not" 1 Logic, |x, _| (!x[0].to_bool()).into();
    SELECT "select" 3 Select, |x, _| if x[0].to_bool() { x[1] } else { x[2] }, on_bits true, signed_zeros true;

    NEG "neg" 1 Arithmetic, |x, _| unary(x, |x| -x, |x| -x), signed_zeros true;
    ABS "abs" 1 Arithmetic, |x, _| unary(x, f64::abs, i128::abs), signed_zeros true;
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
    EXPM1 "expm1" 1 Float, |x, _| real(x, f64::exp_m1), within_ulps 4.0, costing 16;
    LOG "log" 1 Float, |x, _| real(x, f64::ln), within_ulps 2.0, costing 16;
    LOG1P "log1p" 1 Float, |x, _| real(x, f64::ln_1p), within_ulps 2.0, costing 20;
    LOG2 "log2" 1 Float, |x, _| real(x, f64::log2), within_ulps 2.0, costing 44;
    LOG10 "log10" 1 Float, |x, _| real(x, f64::log10), within_ulps 2.0, costing 44;
    SIN "sin" 1 Float, |x, _| real(x, f64::sin), within_ulps 2.0, costing 44;
    COS "cos" 1 Float, |x, _| real(x, f64::cos), within_ulps 2.0, costing 44;
    TANH "tanh" 1 Float, |x, _| real(x, f64::tanh), within_ulps 4.0, costing 24;
    SIGMOID "sigmoid" 1 Float, |x, _| real(x, host::sigmoid), within_ulps 4.0, costing 20;
    SOFTPLUS "softplus" 1 Float, |x, _| real(x, host::softplus), within_ulps 4.0, costing 34;
    SILU "silu" 1 Float, |x, _| real(x, host::silu), within_ulps 6.0, costing 28;
    GELU "gelu" 1 Float, |x, _| real(x, host::gelu), within_ulps 10.0, costing 36;
}
