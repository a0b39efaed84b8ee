//! The dtypes of results, and integer arithmetic.

use crate::support::{assert_same, gpu, read, restricted};
use vkarray::DType::{self, BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U64};
use vkarray::{Accuracy, Expr, Reduce};

#[test]
fn elementwise_results_follow_the_promotion_rules() {
    let gpu = gpu();
    let of = |dtype| gpu.ones([1], dtype).unwrap();
    let table: [(Expr, DType); 15] = [
        (of(U8) + of(I8), I16),
        (of(I64) * of(F16), F32),
        (of(I8) * of(F16), F16),
        (of(F16) - of(BF16), F32),
        (of(I8) + 1, I8),
        (of(I64) + 0.5, F32),
        (of(F16) * 0.1f64, F16),
        (of(I64) / of(I64), F32),
        (of(U8).sqrt(), F32),
        (of(I32).pow(2), I32),
        (of(Bool) + of(Bool), U8),
        (of(Bool).maximum(of(Bool)), Bool),
        (of(F32).less(1), Bool),
        (of(F32).select(of(I8), 3), I8),
        (of(I64).map(&vkarray::extend::functions::NOT), Bool),
    ];
    for (index, (expr, dtype)) in table.into_iter().enumerate() {
        assert_eq!(expr.eval().unwrap().dtype(), dtype, "row {index}");
    }
}

#[test]
fn the_dtype_of_a_reduction_is_known_without_the_device() {
    let gpu = restricted(|r| r.without_float64());
    let table = [
        ("sum", Bool, I64),
        ("sum", U8, U64),
        ("prod", I8, I64),
        ("sum", BF16, BF16),
        ("mean", U8, F64),
        ("var", I32, F64),
        ("std", F16, F16),
        ("max", Bool, Bool),
        ("argmin", F64, I64),
        ("any", F32, Bool),
        ("count_nonzero", U8, I64),
    ];
    for (operation, input, output) in table {
        let request = gpu.request(operation).operand(gpu.vector(&[1u8]).cast(input));
        assert_eq!(request.shape_and_dtype().unwrap().1, output, "{operation} of {input}");
    }
}

#[test]
fn the_mean_of_an_empty_axis_is_nan_of_the_right_dtype_and_reads_nothing_back() {
    let gpu = gpu();
    for dtype in DType::all() {
        let before = gpu.counters();
        let mean = gpu.zeros([2, 0], dtype).unwrap().mean(1).unwrap();
        assert_eq!(mean.dtype(), if dtype.is_float() { dtype } else { F64 });
        assert_eq!((gpu.counters() - before).downloaded_bytes, 0);
        assert_same(Ok(mean), &[f64::NAN; 2]);
    }
}

#[test]
fn integer_sums_and_means_are_exact_with_no_64_bit_hardware() {
    let gpu = restricted(|r| r.without_float64());
    assert_eq!(read::<f64>(gpu.vector(&[i64::MAX / 2; 4]).mean(..)), [4.611686018427388e18]);
    assert_eq!(read::<f64>(gpu.vector(&[i64::MIN; 5]).mean(..)), [i64::MIN as f64]);
    assert_eq!(read::<f64>(gpu.vector(&[u64::MAX, 0, 1]).mean(..)), [2f64.powi(64) / 3.0]);
    assert_eq!(read::<f64>(gpu.vector(&[-1i8, 0, 0]).mean(..)), [-1.0 / 3.0]);
    // Halfway between two f64s, and just past it.
    assert_eq!(read::<f64>(gpu.vector(&[(1i64 << 53) + 1; 3]).mean(..)), [2f64.powi(53)]);
    assert_eq!(
        read::<f64>(gpu.vector(&[(1i64 << 53) + 1, (1 << 53) + 2]).mean(..)),
        [2f64.powi(53) + 2.0]
    );
    assert_eq!(
        read::<f64>(gpu.splat(u64::MAX, [isize::MAX as usize], U64).unwrap().mean(..)),
        [2f64.powi(64)]
    );
    assert_eq!(read::<i64>(gpu.vector(&[i32::MAX; 3]).sum(..)), [3 * i64::from(i32::MAX)]);
    assert_eq!(read::<u64>(gpu.vector(&[u64::MAX, 2]).sum(..)), [1]);
}

#[test]
fn a_reduction_converts_to_its_dtype_first() {
    let gpu = gpu();
    let x = gpu.array(&[1, 2, 3, 4, 6, 300], [2, 3]).unwrap();
    assert_eq!(read::<f32>(x.mean(Reduce::over(0).dtype(F32))), [2.5, 4.0, 151.5]);
    assert_eq!(read::<u8>(x.sum(Reduce::over(1).dtype(U8))), [6, 54]);
    assert_eq!(read::<i64>(x.argmax(Reduce::all().dtype(U8))), [5]);
    assert_eq!(read::<i32>(gpu.vector(&[1.9f32, 2.9]).sum(Reduce::all().dtype(I32))), [3]);
}

#[test]
fn integer_arithmetic_wraps_and_divides_as_python_does() {
    let gpu = gpu();
    assert_eq!(read::<f32>(((gpu.vector(&[200u8]) + 100) / 2).eval()), [22.0]);
    assert_eq!(read::<i8>(gpu.vector(&[i8::MIN]).abs().eval()), [i8::MIN]);
    let (a, b) = (gpu.vector(&[7, -7, 7, -7, 5, i32::MIN]), gpu.vector(&[2, 2, -2, -2, 0, -1]));
    for dtype in [I32, I64] {
        let wrapped = if dtype == I32 { -2_147_483_648.0 } else { 2_147_483_648.0 };
        assert_same(a.cast(dtype).floor_div(&b).eval(), &[3.0, -4.0, -4.0, 3.0, 0.0, wrapped]);
        assert_same((a.cast(dtype) % &b).eval(), &[1.0, 1.0, -1.0, -1.0, 0.0, 0.0]);
    }
    assert_eq!(
        read::<i32>(gpu.vector(&[2, -1, -1, 3]).pow(gpu.vector(&[-1, -3, -2, 21])).eval()),
        [0, -1, 1, 3i32.wrapping_pow(21)]
    );
}

#[test]
fn skipping_nan_leaves_it_out_of_the_values_and_the_count() {
    let gpu = gpu();
    let nan = f32::NAN;
    let x = gpu.array(&[nan, 2.0, nan, 6.0, nan, nan, nan, nan], [2, 4]).unwrap();
    let skip = || Reduce::over(1).skip_nan();
    assert_same(x.sum(skip()), &[8.0, 0.0]);
    assert_same(x.prod(skip()), &[12.0, 1.0]);
    assert_same(x.mean(skip()), &[4.0, f64::NAN]);
    assert_same(x.var(skip()), &[8.0, f64::NAN]);
    assert_same(x.min(skip()), &[2.0, f64::NAN]);
    assert_same(x.argmax(skip()), &[3.0, i32::MIN.into()]);
    assert_same(x.argmax(1), &[0.0, 0.0]);
    assert_same(x.count_nonzero(skip()), &[2.0, 0.0]);
}

#[test]
fn an_infinity_is_not_skipped_as_a_nan_at_any_level() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0, f32::INFINITY, 2.0]);
    for level in [Accuracy::Fast, Accuracy::Compensated] {
        assert_same(x.var(Reduce::all().skip_nan().accuracy(level)), &[f64::NAN]);
        assert_same(x.sum(Reduce::all().skip_nan().accuracy(level)), &[f64::INFINITY]);
    }
}

#[test]
fn the_variance_of_64_bit_integers_keeps_their_last_digits() {
    let gpu = gpu();
    let x = gpu.vector(&[(1i64 << 62) - 1, 1 << 62, (1 << 62) + 1]);
    let about = |dtype| Reduce::all().mean(&gpu.full(1i64 << 62, [], dtype).unwrap());
    for reduce in [Reduce::all(), about(I64), about(U64), about(F64)] {
        assert_same(x.var(reduce), &[1.0]);
    }
}
