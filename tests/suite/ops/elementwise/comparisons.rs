//! Comparisons are exact, and so is all that rests on order, for subnormals too.

use crate::support::{Gpu, assert_same, gpu, read, restricted, thinned};
use std::cmp::Ordering;
use vkarray::DType::{self, BF16, Bool, F16, F32, F64, I8, I32, I64, U8, U32, U64};
use vkarray::{Array, Expr, Scalar};

/// Values at which some dtype runs out of digits or of range, with their neighbours.
fn edges() -> Vec<Scalar> {
    let powers = [0, 7, 8, 24, 31, 32, 53, 63, 64].map(|power| 1i128 << power);
    let integers = powers.into_iter().flat_map(|at| [at - 1, at, at + 1, -at, -at - 1]);
    let floats = [
        -0.0,
        0.5,
        -0.5,
        255.5,
        3e-41,
        1700000000.5,
        1e30,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    integers.map(Scalar::Integer).chain(floats.map(Scalar::Float)).collect()
}

/// The edges as `dtype` holds them.
fn column(gpu: &Gpu, dtype: DType) -> (Array, Vec<Scalar>) {
    let values: Vec<_> = edges().into_iter().map(|edge| edge.cast(dtype)).collect();
    let wide = match dtype.holder() {
        I64 => gpu.vector(&values.iter().map(|x| x.to_integer() as i64).collect::<Vec<_>>()),
        U64 => gpu.vector(&values.iter().map(|x| x.to_integer() as u64).collect::<Vec<_>>()),
        _ => gpu.vector(&values.iter().map(|x| x.to_f64()).collect::<Vec<_>>()),
    };
    (wide.cast(dtype).eval().unwrap(), values)
}

/// By the integer parts, which an i128 holds or saturates beyond any integer here, and then the rest.
fn order(a: Scalar, b: Scalar) -> Option<Ordering> {
    let rough = a.to_f64().partial_cmp(&b.to_f64())?;
    Some(rough.then(a.to_integer().cmp(&b.to_integer())))
}

/// All six comparisons, a bit for each.
fn compared(a: Expr, b: Expr) -> Vec<u8> {
    let all = [
        a.less(&b),
        a.less_equal(&b),
        a.equal(&b),
        a.not_equal(&b),
        a.greater_equal(&b),
        a.greater(&b),
    ];
    read(all.into_iter().reduce(|bits, bit| bits * 2 + bit).unwrap().eval())
}

fn expected(order: Option<Ordering>) -> u8 {
    match order {
        Some(Ordering::Less) => 0b110100,
        Some(Ordering::Equal) => 0b011010,
        Some(Ordering::Greater) => 0b000111,
        None => 0b000100,
    }
}

#[test]
fn any_two_dtypes_compare_exactly_with_no_f64_hardware() {
    let gpu = restricted(|r| r.without_float64());
    let always = [(I64, U64), (F64, I64), (U64, F32), (F64, F64), (F32, F32)];
    for pair @ (left, right) in itertools::iproduct!(DType::all(), DType::all()) {
        if always.contains(&pair) || thinned(10, pair) {
            let ((a, down), (b, across)) = (column(&gpu, left), column(&gpu, right));
            let found = compared(a.unsqueeze(1).unwrap().into(), b.into());
            for ((x, y), found) in itertools::iproduct!(down, across).zip(found) {
                assert_eq!(found, expected(order(x, y)), "{left} {x} with {right} {y}");
            }
        }
    }
}

#[test]
fn an_integer_array_compares_exactly_with_any_number() {
    let gpu = restricted(|r| r.without_float64());
    for dtype in [Bool, I8, U8, I32, U32, I64, U64] {
        if dtype == I64 || thinned(2, dtype) {
            let (array, values) = column(&gpu, dtype);
            for number in edges().into_iter().chain([2f64.powi(63), 7.000000001].map(Scalar::Float))
            {
                let right: Vec<_> = values.iter().map(|&x| expected(order(number, x))).collect();
                assert_eq!(
                    compared(number.into(), (&array).into()),
                    right,
                    "{number} with {dtype}"
                );
            }
        }
    }
    let times = gpu.vector(&[1_700_000_001i64, 1_700_000_050]);
    assert_eq!(read::<bool>(times.greater(1700000000.5).eval()), [true, true]);
    assert_eq!(read::<bool>(gpu.vector(&[0u8, 7, 255]).less(256).eval()), [true; 3]);
}

#[test]
fn a_number_is_rounded_to_a_float_dtype_only_within_its_range() {
    let gpu = gpu();
    for dtype in [F16, BF16, F32] {
        let x = gpu.vector(&[0.1, 0.3, f64::INFINITY]).cast(dtype).eval().unwrap();
        assert_eq!(read::<bool>(x.equal(0.1).eval()), [true, false, false], "{dtype}");
        assert_eq!(read::<bool>(x.greater(1e300).eval()), [false, false, true], "{dtype}");
    }
}

#[test]
fn order_and_rounding_see_subnormals() {
    let gpu = gpu();
    for (dtype, tiny) in [(F32, f64::from(3e-41f32)), (F64, 3e-320)] {
        let x = gpu.vector(&[0.0, tiny, -tiny]).cast(dtype).eval().unwrap();
        assert_same(x.sign().eval(), &[0.0, 1.0, -1.0]);
        assert_same(x.greater(0).eval(), &[0.0, 1.0, 0.0]);
        assert_same(x.floor().eval(), &[0.0, 0.0, -1.0]);
        assert_same(x.ceil().eval(), &[0.0, 1.0, -0.0]);
        assert_same(x.relu().eval(), &[0.0, tiny, 0.0]);
        assert_same(x.minimum(0).eval(), &[0.0, 0.0, -tiny]);
        assert_same(x.clamp(tiny, 1).eval(), &[tiny; 3]);
    }
}
