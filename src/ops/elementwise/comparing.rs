//! Makes comparisons exact, where converting both sides to one dtype would round or refuse one.

use crate::array::Expr;
use crate::dtype::DType::{self, F32, F64, I64, U64};
use crate::dtype::Scalar;
use crate::ops::elementwise::functions::*;
use crate::ops::elementwise::order;
use crate::program::Function;

pub(crate) fn is_comparison(function: &Function) -> bool {
    [&EQUAL, &NOT_EQUAL, &LESS, &LESS_EQUAL, &GREATER, &GREATER_EQUAL].contains(&function)
}

/// Two sides that are in the same order as `left` and `right`, and that one dtype holds.
pub(crate) fn comparable(left: Expr, right: Expr) -> [Expr; 2] {
    let (Ok(left_dtype), Ok(right_dtype)) = (left.dtype(), right.dtype()) else {
        return [left, right];
    };

    match (left.as_number(), right.as_number()) {
        (None, None) if promotes_exactly(left_dtype, right_dtype) => [left, right],
        (None, None) => by_order((left, left_dtype), (right, right_dtype)),
        (None, Some(number)) => with_number(left, left_dtype, number),
        (Some(number), None) => mirrored(with_number(right, right_dtype, number)),
        // Numbers alone are f32 or i64, as in arithmetic.
        (Some(_), Some(_)) => [left, right],
    }
}

fn mirrored([right, left]: [Expr; 2]) -> [Expr; 2] {
    [left, right]
}

fn promotes_exactly(a: DType, b: DType) -> bool {
    // A float has more digits than half of its bits.
    let holds = |float: DType, integer: DType| 2 * integer.size() <= float.arithmetic().size();
    match (a.is_float(), b.is_float()) {
        (true, false) => holds(a, b),
        (false, true) => holds(b, a),
        _ => a.promote(b).is_some(),
    }
}

fn with_number(elements: Expr, dtype: DType, number: Scalar) -> [Expr; 2] {
    if dtype.is_float() {
        // Within the dtype's range, the number stands for the nearest element.
        let nearest = number.cast(dtype);
        let overflows = number.to_f64().is_finite() && !nearest.to_f64().is_finite();
        let widened = || [elements.cast(F64), number.into()];
        return if overflows { widened() } else { [elements, nearest.into()] };
    }
    if let Ok(fitting) = number.fit(dtype) {
        return [elements, fitting.into()];
    }
    let as_f32 = number.cast(F32);
    if promotes_exactly(dtype, F32) && as_f32.to_f64() == number.to_f64() {
        return [elements, as_f32.into()];
    }
    // An integer that gets here is out of range, and doubling keeps rounding from bringing it back.
    let real = number.to_f64() * if let Scalar::Float(_) = number { 1.0 } else { 2.0 };
    by_order((elements, dtype), (real.into(), F64))
}

/// One side is an integer, and the other a float or an integer of the other signedness.
fn by_order((left, left_dtype): (Expr, DType), (right, right_dtype): (Expr, DType)) -> [Expr; 2] {
    let function = match (left_dtype.holder(), right_dtype.holder()) {
        (I64, U64) => &order::I64_TO_U64,
        (I64, _) => &order::I64_TO_F64,
        (U64, F32 | F64) => &order::U64_TO_F64,
        _ => return mirrored(by_order((right, right_dtype), (left, left_dtype))),
    };
    [Expr::apply(function, [left, right]), 0.into()]
}
