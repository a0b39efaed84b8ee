//! The operators and the elementwise methods, of both [`Array`] and [`Expr`].

use crate::array::{Array, Expr};
use crate::dtype::DType;
use crate::error::Error;
use crate::ops::elementwise::functions::*;
use crate::program::Function;
use std::ops;

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) $function:ident;)*) => {
        methods!(@on Array $($(#[$doc])* $name($($argument),*) $function;)*);
        methods!(@on Expr $($(#[$doc])* $name($($argument),*) $function;)*);
    };
    (@on $type:ident $($(#[$doc:meta])* $name:ident($($argument:ident),*) $function:ident;)*) => {
        /// Elementwise functions. Each builds an [`Expr`], and its arguments may be arrays,
        /// expressions or numbers.
        impl $type {
            /// Converts to `dtype`. Floats round to nearest. Integers wrap; a float is truncated and
            /// saturates, and NaN becomes 0. Anything but zero is `true`.
            pub fn cast(&self, dtype: DType) -> Expr {
                Expr::from(self).converted(dtype)
            }

            /// `function` of each element, for a function of one argument that has no method.
            pub fn map(&self, function: &'static Function) -> Expr {
                Expr::apply(function, [self.into()])
            }

            $(
                $(#[$doc])*
                pub fn $name(&self $(, $argument: impl Into<Expr>)*) -> Expr {
                    Expr::apply(&$function, [self.into() $(, $argument.into())*])
                }
            )*
        }
    };
}

methods! {
    /// Raised to `exponent`. A negative power of an integer truncates towards zero.
    pow(exponent) POW;
    /// The quotient rounded down, as Python's `//`. For integers, a zero divisor gives 0.
    floor_div(divisor) FLOOR_DIV;
    /// The lesser of the two, or NaN if either is.
    minimum(other) MINIMUM;
    /// The greater of the two, or NaN if either is.
    maximum(other) MAXIMUM;
    /// `minimum(maximum(self, low), high)`.
    clamp(low, high) CLAMP;
    /// `self == other`, as bool.
    equal(other) EQUAL;
    /// `self != other`, as bool.
    not_equal(other) NOT_EQUAL;
    /// `self < other`, as bool.
    less(other) LESS;
    /// `self <= other`, as bool.
    less_equal(other) LESS_EQUAL;
    /// `self > other`, as bool.
    greater(other) GREATER;
    /// `self >= other`, as bool.
    greater_equal(other) GREATER_EQUAL;
    /// Whether both are non-zero.
    and(other) AND;
    /// Whether either is non-zero.
    or(other) OR;
    /// Whether exactly one is non-zero.
    xor(other) XOR;
    /// `if_true` where this is non-zero, and `if_false` elsewhere.
    select(if_true, if_false) SELECT;
    /// Whether it is NaN.
    is_nan() IS_NAN;
    /// Whether it is neither infinite nor NaN.
    is_finite() IS_FINITE;
    /// The magnitude.
    abs() ABS;
    /// -1, 0 or 1, or NaN.
    sign() SIGN;
    /// `x * x`.
    square() SQUARE;
    /// `1 / x`.
    recip() RECIP;
    /// The square root.
    sqrt() SQRT;
    /// `1 / sqrt(x)`.
    rsqrt() RSQRT;
    /// The cube root.
    cbrt() CBRT;
    /// `e^x`.
    exp() EXP;
    /// `e^x - 1`, accurate near zero.
    expm1() EXPM1;
    /// The natural logarithm.
    log() LOG;
    /// `log(1 + x)`, accurate near zero.
    log1p() LOG1P;
    /// The logarithm to base 2.
    log2() LOG2;
    /// The logarithm to base 10.
    log10() LOG10;
    /// The sine, of radians.
    sin() SIN;
    /// The cosine, of radians.
    cos() COS;
    /// The hyperbolic tangent.
    tanh() TANH;
    /// `1 / (1 + e^-x)`.
    sigmoid() SIGMOID;
    /// `log(1 + e^x)`.
    softplus() SOFTPLUS;
    /// `maximum(x, 0)`.
    relu() RELU;
    /// `x Φ(x)`, with the exact normal distribution.
    gelu() GELU;
    /// `x sigmoid(x)`.
    silu() SILU;
    /// Rounded down.
    floor() FLOOR;
    /// Rounded up.
    ceil() CEIL;
    /// Rounded to the nearest integer, ties to even.
    round() ROUND;
    /// Rounded towards zero.
    trunc() TRUNC;
}

/// Implements the operators for `$type`. On the left, a number is an i64 or an f64: with one type of
/// each kind, the compiler can tell what `8 / &x` is.
macro_rules! operators {
    ($($type:ty),*) => {$(
        operators!(@binary $type: Add add ADD, Sub sub SUB, Mul mul MUL, Div div DIV, Rem rem REM);

        impl ops::Neg for $type {
            type Output = Expr;

            fn neg(self) -> Expr {
                Expr::apply(&NEG, [self.into()])
            }
        }

        /// For bools only, since in Rust it would mean the bitwise complement of an integer.
        impl ops::Not for $type {
            type Output = Expr;

            fn not(self) -> Expr {
                negation(self.into())
            }
        }
    )*};
    (@binary $type:ty: $($trait:ident $method:ident $function:ident),*) => {$(
        impl<Right: Into<Expr>> ops::$trait<Right> for $type {
            type Output = Expr;

            fn $method(self, right: Right) -> Expr {
                Expr::apply(&$function, [self.into(), right.into()])
            }
        }

        operators!(@number $type: $trait $method $function i64);
        operators!(@number $type: $trait $method $function f64);
    )*};
    (@number $type:ty: $trait:ident $method:ident $function:ident $number:ty) => {
        impl ops::$trait<$type> for $number {
            type Output = Expr;

            fn $method(self, right: $type) -> Expr {
                Expr::apply(&$function, [self.into(), right.into()])
            }
        }
    };
}

operators!(Array, &Array, Expr, &Expr);

fn negation(truth: Expr) -> Expr {
    match truth.dtype() {
        Ok(DType::Bool) | Err(_) => Expr::apply(&NOT, [truth]),
        Ok(actual) => Expr::failed(Error::DTypeMismatch {
            what: "the operand of `!`",
            expected: DType::Bool,
            actual,
        }),
    }
}
