//! Medians and quantiles: known values, NumPy's methods, and what selection reads.

use crate::support::{assert_same, both_kinds, gpu, pinned, plan, read, restricted, traffic};
use vkarray::DType::{F32, U32};
use vkarray::autodiff::grad;
use vkarray::{Array, Error, Quantile, QuantileMethod, Reduce, Result};

const NAN: f64 = f64::NAN;

/// By every algorithm, with each element repeated so often that all take the call.
fn check_median(x: &Array, reduce: Reduce, expected: f64) {
    let gpu = x.context();
    assert_same(x.median(reduce.clone()), &[expected]);
    let request =
        gpu.request("median").operand(x.broadcast_to([40, x.len()]).unwrap()).reduce(reduce);
    for algorithm in ["selection-narrow", "selection-wide"] {
        assert_same(Ok(pinned(&request, algorithm).unwrap()), &[expected]);
    }
}

#[test]
fn known_faults_a_median_keeps_nan_and_does_not_overflow() {
    let gpu = gpu();
    let x = gpu.vector(&[7.0, f32::NAN, 1.0, 4.0, 2.0]);
    check_median(&x, Reduce::all(), NAN);
    check_median(&x, Reduce::all().skip_nan(), 3.0);
    check_median(&gpu.vector(&[3e38f32, 3e38]), Reduce::all(), 3e38f32.into());
    assert_same(gpu.vector(&[-90i8, 110]).quantile([0.25, 0.5], ..), &[-40.0, 10.0]);
    assert_same(gpu.vector(&[-3e9f32, 7.0]).quantile(1.0, ..), &[7.0]);
    assert_same(gpu.zeros([2, 0], F32).unwrap().median(1), &[NAN, NAN]);
}

#[test]
fn known_faults_a_median_needs_no_wide_hardware() {
    let gpu = restricted(|r| r.without_float64());
    check_median(&gpu.vector(&[i64::MAX, -3, i64::MIN, 1 << 40]), Reduce::all(), 549_755_813_886.5);
    check_median(&gpu.vector(&[f64::MAX, 1.5e308, -1.0, 0.5e308]), Reduce::all(), 1e308);
    assert_same(gpu.vector(&[5e-324, 1.5e-323]).median(..), &[1e-323]);
}

/// From NumPy 2, for the squares of 1 to 10.
#[test]
fn every_method_gives_what_numpy_does() {
    const QS: [f64; 7] = [0.0, 0.1, 0.25, 0.35, 0.5, 0.97, 1.0];
    #[rustfmt::skip]
    let table: [(QuantileMethod, [f64; 7]); 13] = [
        (QuantileMethod::Linear, [1.0, 3.7, 10.75, 17.35, 30.5, 94.87, 100.0]),
        (QuantileMethod::Lower, [1.0, 1.0, 9.0, 16.0, 25.0, 81.0, 100.0]),
        (QuantileMethod::Higher, [1.0, 4.0, 16.0, 25.0, 36.0, 100.0, 100.0]),
        (QuantileMethod::Midpoint, [1.0, 2.5, 12.5, 20.5, 30.5, 90.5, 100.0]),
        (QuantileMethod::Nearest, [1.0, 4.0, 9.0, 16.0, 25.0, 100.0, 100.0]),
        (QuantileMethod::InvertedCdf, [1.0, 1.0, 9.0, 16.0, 25.0, 100.0, 100.0]),
        (QuantileMethod::AveragedInvertedCdf, [1.0, 2.5, 9.0, 16.0, 30.5, 100.0, 100.0]),
        (QuantileMethod::ClosestObservation, [1.0, 1.0, 4.0, 16.0, 25.0, 100.0, 100.0]),
        (QuantileMethod::InterpolatedInvertedCdf, [1.0, 1.0, 6.5, 12.5, 25.0, 94.29999999999998, 100.0]),
        (QuantileMethod::Hazen, [1.0, 2.5, 9.0, 16.0, 30.5, 100.0, 100.0]),
        (QuantileMethod::Weibull, [1.0, 1.3, 7.75, 14.95, 30.5, 100.0, 100.0]),
        (QuantileMethod::MedianUnbiased, [1.0, 2.1, 8.583333333333332, 15.65, 30.5, 100.0, 100.0]),
        (QuantileMethod::NormalUnbiased, [1.0, 2.2, 8.6875, 15.7375, 30.5, 100.0, 100.0]),
    ];
    let x = gpu().vector(&[49, 1, 100, 16, 4, 81, 9, 64, 36, 25]);
    for (method, expected) in table {
        let actual = read::<f64>(x.quantile(Quantile::at(QS).method(method), ..));
        assert!(
            actual.iter().zip(expected).all(|(a, e)| (a - e).abs() <= 1e-14 * e),
            "{method:?} gives {actual:?}"
        );
    }
}

#[test]
fn a_rank_past_2_to_the_24_is_exact() {
    // The elements are their own ranks, and are never stored.
    let (gpu, last) = (restricted(|r| r.kind(vkarray::DeviceKind::Cpu)), (1 << 24) + 6);
    let q = f64::from(last - 3) / f64::from(last);
    let found = gpu
        .indices([last as usize + 1])
        .cast(U32)
        .quantile(Quantile::at(q).method(QuantileMethod::Nearest), ..);
    assert_same(found, &[f64::from(last - 3)]);
}

#[test]
fn selection_reads_four_times_for_all_quartiles_and_copies_nothing() {
    for gpu in both_kinds() {
        let x = gpu.zeros([1 << 24], F32).unwrap();
        for request in
            [gpu.request("median"), gpu.request("quantile").parameter("q", [0.25, 0.5, 0.75])]
        {
            let request = request.operand(&x);
            assert!((4.0..4.01).contains(&traffic(&request, &x)));
            assert!(plan(&request).scratch_bytes() < (4 << 24) / 100);
        }
    }
}

#[test]
fn equal_neighbours_share_a_gradient() {
    let x = gpu().vector(&[1.0f32, 5.0, 5.0, f32::NAN, 9.0, 0.0]);
    assert_same(
        grad(&x, |x| x.quantile(0.375, Reduce::all().skip_nan())),
        &[0.5, 0.25, 0.25, 0.0, 0.0, 0.0],
    );
}

#[test]
fn bad_input_gets_a_typed_error() {
    let gpu = gpu();
    let x = gpu.zeros([3], F32).unwrap();
    let is_refused = |result: Result<Array>| matches!(result, Err(Error::InvalidParameter { .. }));
    assert!([-0.1, 1.1, NAN].into_iter().all(|q| is_refused(x.quantile([0.5, q], ..))));
    assert!(is_refused(
        gpu.request("quantile").operand(&x).parameter("q", 0.5).parameter("method", "best").run()
    ));
    assert!(matches!(gpu.indices([1 << 32]).median(..), Err(Error::TooLarge { .. })));
}
