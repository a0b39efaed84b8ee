//! Kinds of fault that users of other array libraries have reported, each with its right value.
//!
//! The faults of overflow at `Exact`, of gradients and of tuning are in `reduce/exact.rs`, `autodiff.rs` and `registry/tuning.rs`.

use crate::support::{Gpu, assert_same, gpu, pinned, read, restricted};
use vkarray::{Accuracy, Array, DType, Error, Reduce, f16};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn matrix(gpu: &Gpu, values: &[f32], rows: usize) -> Array {
    gpu.array(values, [rows, values.len() / rows]).unwrap()
}

#[test]
fn mean_does_not_scale_by_a_reciprocal() {
    let gpu = gpu();
    for n in [10, 41, 640, 1000] {
        let ones = gpu.ones([n, n], DType::F32).unwrap();
        (0..2).for_each(|axis| assert_same(ones.mean(axis), &vec![1.0; n]));
    }
}

#[test]
fn division_does_not_multiply_by_a_reciprocal() {
    let gpu = gpu();
    assert_same(
        (gpu.vector(&[21.0f32, 49.0, 41.0]) / gpu.vector(&[7.0f32, 7.0, 41.0])).eval(),
        &[3.0, 7.0, 1.0],
    );
    assert_same((gpu.vector(&[21.0f32, 49.0]) / 7.0).eval(), &[3.0, 7.0]);
}

#[test]
fn variance_does_not_cancel() {
    let gpu = gpu();
    let x = gpu.vector(&[30001.0f32, 30002.0, 30003.0]);
    assert_same(x.var(..), &[1.0]);
    assert_eq!(read::<f32>(x.var(Reduce::all().ddof(0))), [2.0 / 3.0]);
}

#[test]
fn compensation_is_not_optimised_away() {
    let gpu = gpu();
    let x = gpu.vector(&[33_554_432.0f32, 3.0, -33_554_432.0]);
    assert_same(x.sum(Reduce::all().accuracy(Accuracy::Compensated)), &[3.0]);
}

#[test]
fn an_integer_mean_does_not_wrap() {
    let gpu = gpu();
    assert_same(gpu.vector(&[1 << 30, (1 << 30) + 2, (1 << 30) + 4]).mean(..), &[1_073_741_826.0]);
    assert_same(gpu.vector(&[1i64 << 62; 3]).mean(..), &[2f64.powi(62)]);
}

#[test]
fn half_floats_are_not_narrowed_early() {
    let gpu = gpu();
    assert_same(gpu.full(1000, [100], DType::F16).unwrap().mean(..), &[1000.0]);
    assert_same(gpu.ones([3000], DType::F16).unwrap().sum(..), &[3000.0]);
    assert_eq!(
        read::<f16>((gpu.vector(&[f16::from_f32(1.0 / 1024.0)]) * 131_072).eval()),
        [f16::from_f32(128.0)]
    );
}

#[test]
fn nan_is_not_dropped() {
    let gpu = gpu();
    let x = gpu.vector(&[2.0, f32::NAN, 8.0]);
    assert_same(x.max(..), &[NAN]);
    assert_same(x.min(..), &[NAN]);
    assert_same(x.maximum(5).eval(), &[5.0, NAN, 8.0]);
}

#[test]
fn no_start_value_leaks() {
    let gpu = gpu();
    assert_same(gpu.vector(&[-7.0f32, -2.5, -4.0]).max(..), &[-2.5]);
    assert_same(gpu.vector(&[f32::NEG_INFINITY; 3]).max(..), &[-INF]);
    assert_same(gpu.vector(&[f32::NAN; 3]).max(..), &[NAN]);
}

#[test]
fn an_empty_axis() {
    let gpu = gpu();
    let x = gpu.zeros([3, 0], DType::F32).unwrap();
    assert_same(x.sum(1), &[0.0; 3]);
    assert_same(x.mean(1), &[NAN; 3]);
    assert!(matches!(x.max(1), Err(Error::EmptyReduction { .. })));
}

#[test]
fn no_degrees_of_freedom() {
    let gpu = gpu();
    assert_same(gpu.vector::<f32>(&[]).var(..), &[NAN]);
    assert_same(gpu.vector(&[4.0f32]).var(..), &[NAN]);
}

#[test]
fn an_axis_of_length_one() {
    let gpu = gpu();
    assert_eq!(read::<i64>(matrix(&gpu, &[4.0, 9.0, 6.0], 1).argmax(0)), [0, 0, 0]);
}

#[test]
fn no_fast_path_ignores_strides() {
    let gpu = gpu();
    assert_same(
        matrix(&gpu, &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0], 2).transpose().sum(-1),
        &[9.0, 18.0, 36.0],
    );
}

#[test]
fn a_view_at_an_unaligned_offset() {
    let gpu = gpu();
    assert_same(gpu.arange(1, 11, 1, DType::F32).unwrap().slice(0, 3..8).unwrap().sum(..), &[30.0]);
}

#[test]
fn in_place_with_overlap() {
    let gpu = gpu();
    let a = matrix(&gpu, &[1.0, 10.0, 100.0, 1000.0], 2);
    a.add_in_place(a.transpose()).unwrap();
    assert_same(Ok(a), &[2.0, 110.0, 110.0, 2000.0]);
    let b = gpu.vector(&[1.0f32, 2.0, 4.0, 8.0]);
    b.slice(0, 1..).unwrap().add_in_place(b.slice(0, ..3).unwrap()).unwrap();
    assert_same(Ok(b), &[1.0, 3.0, 6.0, 12.0]);
}

#[test]
fn more_workgroups_than_a_dispatch_has() {
    // The second device needs several dispatches for this length, whatever the kernel's shape.
    for gpu in [gpu(), restricted(|r| r.max_groups(50))] {
        let ones = read::<f32>((gpu.zeros([65535 * 256 + 1], DType::F32).unwrap() + 1.0).eval());
        assert!(ones.iter().all(|&x| x == 1.0));
    }
}

#[test]
fn no_early_return_before_a_barrier() {
    let gpu = gpu();
    let x = gpu.arange(1, 16, 1, DType::F32).unwrap().reshape([3, 5]).unwrap();
    let request = gpu.request("sum").operand(x).reduce(1);
    let results = gpu.algorithms("sum").into_iter().filter_map(|name| pinned(&request, &name));
    assert!(results.map(|sums| assert_same(Ok(sums), &[15.0, 40.0, 65.0])).count() > 10);
}

#[test]
fn awkward_lengths() {
    let gpu = gpu();
    for (n, sum) in [(1, 1.0), (7, 28.0), (33, 561.0), (257, 33153.0), (1031, 531_996.0)] {
        assert_same(gpu.arange(1, n + 1, 1, DType::F32).unwrap().sum(..), &[sum]);
    }
}

#[test]
fn no_driver_cuts_a_long_loop() {
    let gpu = gpu();
    let x = gpu.vector(&(0..100_000).map(|i| (i % 7) as f32).collect::<Vec<_>>());
    let request = gpu.request("sum").operand(&x);
    let results = gpu.algorithms("sum").into_iter().filter_map(|name| pinned(&request, &name));
    assert!(results.map(|sum| assert_same(Ok(sum), &[299_995.0])).count() > 10);
    // Each element now loops for as long as any function can.
    let far = gpu.full(u64::MAX - 1, [100_000], DType::U64).unwrap();
    assert_eq!(read::<u64>((&far % 3).sum(..)), [200_000]);
    assert!(read::<u64>((&far % 3).eval()).iter().all(|&x| x == 2));
}

#[test]
fn a_position_past_two_to_the_31() {
    let gpu = gpu();
    match gpu.zeros([(1 << 31) + 8], DType::U8) {
        Err(error) => assert!(matches!(error, Error::TooLarge { .. }), "{error}"),
        Ok(x) => {
            x.index(0, (1 << 31) + 5).unwrap().assign(1).unwrap();
            assert_eq!(read::<i64>(x.argmax(..)), [2_147_483_653]);
        }
    }
}

#[test]
fn a_scalar_on_the_left() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 4.0, 16.0]);
    assert_same((8.0 / &x).eval(), &[8.0, 2.0, 0.5]);
    assert_same((8 - &x).eval(), &[7.0, 4.0, -8.0]);
}

#[test]
fn a_scalar_is_not_forced_into_the_arrays_type() {
    let gpu = gpu();
    assert_eq!(read::<f32>((gpu.vector(&[3u8, 200]) / 4.0).eval()), [0.75, 50.0]);
    assert_eq!(read::<i32>((gpu.vector(&[0]) + 16_777_217).eval()), [16_777_217]);
}

#[test]
fn functions_have_their_whole_domain() {
    let gpu = gpu();
    assert_same(
        gpu.vector(&[-3.0f32]).pow(gpu.vector(&[2.0f32, 3.0, 0.5, 0.0])).eval(),
        &[9.0, -27.0, NAN, 1.0],
    );
    assert_eq!(read::<f32>(gpu.vector(&[50.0f32, -100.0, 1e-5]).tanh().eval()), [1.0, -1.0, 1e-5]);
}

#[test]
fn dependent_dispatches_are_ordered() {
    let gpu = gpu();
    let x = gpu.vector(&[0.0f32, 10.0]);
    (0..5).for_each(|_| x.add_in_place(1).unwrap());
    assert_eq!(gpu.counters().submissions, 0);
    assert_same(Ok(x), &[5.0, 15.0]);
}

#[test]
fn a_gradient_does_not_use_the_rounded_mean() {
    let gpu = gpu();
    let x = gpu.vector(&[1e6f32, 1e6 + 0.0625, 1e6 + 0.0625]);
    let slopes = read::<f32>(vkarray::autodiff::grad(&x, |x| x.var(..)));
    for (slope, right) in
        slopes.into_iter().zip([-2.0, 1.0, 1.0].map(|thirds| thirds * 0.0625 / 3.0))
    {
        assert!((slope / right - 1.0f32).abs() < 1e-6, "{slope} is not {right}");
    }
}

#[test]
fn arange_takes_mixed_bounds_and_a_span_that_overflows() {
    let gpu = gpu();
    let [start, end, step]: [vkarray::Scalar; 3] = [0.into(), 2.5.into(), 1.into()];
    assert_same(gpu.arange(start, end, step, DType::I32), &[0.0, 1.0, 2.0]);
    let big = 2f64.powi(126);
    assert_same(gpu.arange(-3.0 * big, 3.0 * big, 2.0 * big, DType::F32), &[-3.0 * big, -big, big]);
    assert_same(gpu.arange(1.0, 2.0, 1e300, DType::F32), &[1.0]);
}

#[test]
fn an_integer_exponent_keeps_its_parity_and_all_its_digits() {
    let gpu = gpu();
    let x = gpu.vector(&[-1.0f32, -0.0, -2.0]);
    let right = [-1.0, -0.0, -INF];
    assert_same(x.pow(gpu.vector(&[16_777_217])).eval(), &right);
    assert_same(x.pow(16_777_217).eval(), &right);
    assert_same(x.pow(gpu.vector(&[u64::MAX])).eval(), &right);
    assert_same(x.pow(-16_777_217).eval(), &[-1.0, -INF, -0.0]);
    // Rounding the exponent would move this by 17 ulp.
    let (base, exponent) = (1.0 + f32::EPSILON, (1 << 29) + 31);
    let power = read::<f32>(gpu.vector(&[base]).pow(exponent).eval())[0];
    let right = f64::from(base).powf(exponent.into()) as f32;
    assert!(power.to_bits().abs_diff(right.to_bits()) <= 2, "{power} is not {right}");
    assert_same(x.cast(DType::F64).pow(gpu.vector(&[i64::MAX])).eval(), &[-1.0, -0.0, -INF]);
}

#[test]
fn nan_is_skipped_before_it_is_converted() {
    let gpu = gpu();
    let x = gpu.vector(&[2.5f32, f32::NAN, 4.5]);
    let over = Reduce::all().skip_nan().dtype(DType::I32);
    for (name, right) in [("min", 2), ("sum", 6), ("prod", 8), ("mean", 3), ("var", 2)] {
        assert_eq!(read::<i32>(x.reduce(name, over.clone())), [right], "{name}");
    }
    assert_eq!(read::<i64>(x.argmin(over.clone())), [0]);
    assert_eq!(read::<bool>(x.all(over.clone())), [true]);
    assert_eq!(read::<i64>(x.count_nonzero(over.clone().dtype(DType::Bool))), [2]);
    let mut partial = x.partial(over).unwrap();
    partial.add(&x).unwrap();
    assert_eq!(read::<i32>(partial.mean()), [3]);
}

#[test]
fn what_select_leaves_out_never_reaches_a_gradient() {
    use vkarray::autodiff::grad;
    let gpu = gpu();
    let x = gpu.vector(&[4.0f32, 0.0, -1.0]);
    let root = |x: Array| x.greater(0).select(x.sqrt().eval()? * 8.0, 0).sum(..);
    assert_same(grad(&x, root), &[2.0, 0.0, 0.0]);
    assert_same(grad(&x, |x| grad(&x, root)?.sum(..)), &[-0.25, 0.0, 0.0]);

    let (data, weight) = (gpu.vector(&[3.0, f32::NAN, f32::INFINITY]), gpu.vector(&[2.0f32]));
    let loss = |weight: Array| data.is_finite().select((weight * &data).square(), 0).sum(..);
    assert_same(grad(&weight, loss), &[36.0]);

    let rows = matrix(&gpu, &[1.0, 3.0, 1.0, f32::NAN], 2);
    let spread = |rows: Array| gpu.vector(&[true, false]).select(rows.var(1)?, 0).sum(..);
    assert_same(grad(&rows, spread), &[-2.0, 2.0, 0.0, 0.0]);
}

#[test]
fn arithmetic_keeps_subnormals_where_the_device_says_so() {
    let gpu = gpu();
    let doubled = read::<f32>((gpu.vector(&[3e-41f32]) * 2.0).eval())[0];
    assert!(
        doubled == 2.0 * 3e-41 || (doubled == 0.0 && !gpu.device().keeps_subnormals(DType::F32))
    );
}

#[test]
fn a_variance_with_no_freedom_is_nan_where_the_compiler_can_tell_that_all_is_zero() {
    let x = gpu().vector(&[1u64, 2]);
    assert_same(x.not_equal(&x).var(Reduce::over([0; 0]).ddof(2)), &[f64::NAN; 2]);
}
