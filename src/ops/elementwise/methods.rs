//! The operators and the elementwise methods, of both [`Array`] and [`Expr`].

use super::comparing::{comparable, is_comparison};
use crate::array::{Array, Expr};
use crate::dtype::{DType, Scalar};
use crate::error::Error;
use crate::graph::Node;
use crate::ops::elementwise::functions::*;
use crate::program::{Function, MAX_ARITY};
use smallvec::SmallVec;
use std::ops;

impl Expr {
    /// `function` of `arguments`, for a function that has no method of its own.
    #[inline(never)]
    pub fn apply(function: &'static Function, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::of_function(function, arguments.into_iter().collect())
    }

    /// [`Self::apply`], compiled once for all sorts of lists.
    fn of_function(
        function: &'static Function,
        mut arguments: SmallVec<[Self; MAX_ARITY]>,
    ) -> Self {
        if let [left, right] = &mut arguments[..]
            && is_comparison(function)
        {
            [*left, *right] = comparable(left.clone(), right.clone());
        }
        // An amount that shifts all bits out need not fit the dtype.
        if let [_, amount] = &mut arguments[..]
            && [&SHL, &SHR].contains(&function)
            && matches!(amount.as_number(), Some(Scalar::Integer(..0 | 65..)))
        {
            *amount = 64.into();
        }
        Self::derived(arguments, |nodes| Node::apply(function, nodes))
    }
}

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
                Expr::from(self).converted(Some(dtype), None)
            }

            /// The elements' bits, read as another dtype of the same size. It has no derivative.
            ///
            /// ```
            /// let x = vkarray::Context::new()?.array(&[1.0f32], [])?;
            /// assert_eq!(x.bitcast(vkarray::DType::U32).item::<u32>()?, 0x3f80_0000);
            /// # Ok::<(), vkarray::Error>(())
            /// ```
            pub fn bitcast(&self, dtype: DType) -> Expr {
                Expr::by_recipe([self.into()], move |[x], _| x.bitcast(dtype))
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
    /// Whether both are non-zero. For their bits, see [`Self::bit_and`].
    and(other) AND;
    /// Whether either is non-zero. For their bits, see [`Self::bit_or`].
    or(other) OR;
    /// Whether exactly one is non-zero. For their bits, see [`Self::bit_xor`].
    xor(other) XOR;
    /// The bits that both integers have, as the operator `&`. Two bools give a bool.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[0x1234u16, 0xff00], [2])?;
    /// assert_eq!((&x >> 8).bit_and(0xf).to_vec::<u16>()?, [0x2, 0xf]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    bit_and(other) BIT_AND;
    /// The bits that either has, as the operator `|`.
    bit_or(other) BIT_OR;
    /// The bits that exactly one has, as the operator `^`.
    bit_xor(other) BIT_XOR;
    /// Each bit flipped.
    bit_not() BIT_NOT;
    /// Shifted left, as by the operator `<<`. A negative amount, or one of the width or more, gives 0.
    shl(amount) SHL;
    /// Shifted right, as by the operator `>>`, with the sign kept. An amount that is negative, or the width or more, gives 0, or -1 for a negative integer.
    shr(amount) SHR;
    /// The bits that are set, in the integer's own dtype.
    count_ones() COUNT_ONES;
    /// The bits above the highest that is set, in the integer's own dtype.
    leading_zeros() LEADING_ZEROS;
    /// `if_true` where this is non-zero, and `if_false` elsewhere.
    select(if_true, if_false) SELECT;
    /// Whether it is NaN.
    is_nan() IS_NAN;
    /// Whether it is neither infinite nor NaN.
    is_finite() IS_FINITE;
    /// Whether it is either infinity.
    is_inf() IS_INF;
    /// The magnitude, with the sign of `sign`.
    copysign(sign) COPYSIGN;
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
    /// `2^x`.
    exp2() EXP2;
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
    /// `log(e^x + e^other)`, with no overflow.
    logaddexp(other) LOGADDEXP;
    /// `sqrt(x² + other²)`, with no overflow.
    hypot(other) HYPOT;
    /// The sine, of radians.
    sin() SIN;
    /// The cosine, of radians.
    cos() COS;
    /// The tangent, of radians.
    tan() TAN;
    /// The inverse sine, from -π/2 to π/2.
    asin() ASIN;
    /// The inverse cosine, from 0 to π.
    acos() ACOS;
    /// The inverse tangent, from -π/2 to π/2.
    atan() ATAN;
    /// The angle of the point (`x`, `self`), from -π to π.
    atan2(x) ATAN2;
    /// The hyperbolic sine.
    sinh() SINH;
    /// The hyperbolic cosine.
    cosh() COSH;
    /// The inverse hyperbolic sine.
    asinh() ASINH;
    /// The inverse hyperbolic cosine.
    acosh() ACOSH;
    /// The inverse hyperbolic tangent.
    atanh() ATANH;
    /// The error function.
    erf() ERF;
    /// `1 - erf(x)`, accurate where that is small.
    erfc() ERFC;
    /// The hardware's own [`Self::exp`]: within 3 + 2|x| ulp, for |x| up to 87.
    approx_exp() APPROX_EXP;
    /// The hardware's own [`Self::log`] of a positive, normal number: within 3 ulp, or 2⁻²¹ from 0.5 to 2.
    approx_log() APPROX_LOG;
    /// The hardware's own [`Self::pow`] of a positive, normal number, by way of its logarithm.
    approx_pow(exponent) APPROX_POW;
    /// The hardware's own [`Self::sin`]: within 2⁻¹¹, from -π to π.
    approx_sin() APPROX_SIN;
    /// The hardware's own [`Self::cos`]: within 2⁻¹¹, from -π to π.
    approx_cos() APPROX_COS;
    /// The hardware's own [`Self::recip`]: within 2.5 ulp, if both the number and the result are normal.
    approx_recip() APPROX_RECIP;
    /// The hardware's own [`Self::rsqrt`] of a positive, normal number: within 2 ulp.
    approx_rsqrt() APPROX_RSQRT;
    /// The hardware's own [`Self::tanh`]: within 2⁻¹⁹, for anything but NaN.
    approx_tanh() APPROX_TANH;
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

on_both! {{
    /// The value that lies the share `weight` of the way from this to `end`. If their difference is finite, it is exactly this at 0 and exactly `end`
    /// at 1, and between equal values it is that value.
    ///
    /// ```
    /// let x = vkarray::Context::new()?.array(&[1.0f32, 3.0], [2])?;
    /// assert_eq!(x.lerp(5.0, 0.25).to_vec::<f32>()?, [2.0, 3.5]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn lerp(&self, end: impl Into<Expr>, weight: impl Into<Expr>) -> Expr {
        let (start, end, weight) = (Expr::from(self), end.into(), weight.into());
        // Each half starts from its own end. The weight takes the dtype of the product, also if it is a number.
        let (span, is_near) = (&end - &start, weight.less(0.5));
        is_near.select(&start + &span * &weight, end - (&span - &span * weight))
    }
}}

/// Implements the operators for `$type`. On the left, a number is an i64 or an f64: with one type of
/// each kind, the compiler can tell what `8 / &x` is.
macro_rules! operators {
    ($($type:ty),*) => {$(
        operators!(@binary $type: Add add ADD, Sub sub SUB, Mul mul MUL, Div div DIV, Rem rem REM);
        operators!(@binary $type: BitAnd bitand BIT_AND, BitOr bitor BIT_OR, BitXor bitxor BIT_XOR, Shl shl SHL, Shr shr SHR);

        impl ops::Neg for $type {
            type Output = Expr;

            fn neg(self) -> Expr {
                Expr::apply(&NEG, [self.into()])
            }
        }

        /// For bools only, since in Rust it would mean the bitwise complement of an integer, which is `bit_not`.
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
    let check = |dtype| Error::check_dtype("the operand of `!`", DType::Bool, dtype);
    truth.dtype().and_then(check).map_or_else(Expr::failed, |()| Expr::apply(&NOT, [truth]))
}
