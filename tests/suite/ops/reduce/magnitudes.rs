//! Means and variances of finite data whose sums or squares overflow.

use crate::support::{Gpu, both_kinds, floats, sampled};
use vkarray::{Accuracy, Array, DType, Reduce};

const LEVELS: [Accuracy; 3] = [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact];
const MAX: f64 = f32::MAX as f64;

/// Rows of 1000 elements, each with its true mean and variance.
fn rows() -> Vec<(Vec<f64>, f64, f64)> {
    let row = |element: &dyn Fn(usize) -> f64| (0..1000).map(element).collect::<Vec<_>>();
    vec![
        (row(&|i| if i == 0 { 5e18 } else { 0.0 }), 5e15, 2.5e34),
        (row(&|i| if i == 0 { 0.0 } else { 5e18 }), 4.995e18, 2.5e34),
        (row(&|_| 1e37), 1e37, 0.0),
        (row(&|_| -MAX), -MAX, 0.0),
        (row(&|i| if i < 750 { MAX } else { -MAX }), MAX / 2.0, f64::INFINITY),
        (row(&|i| if i % 4 == 0 { MAX } else { -MAX }), -MAX / 2.0, f64::INFINITY),
        (row(&|i| if i % 2 == 0 { 1e-15 } else { 3e-15 }), 2e-15, 1e-30 / 0.999),
    ]
}

fn assert_near(what: &str, actual: &Array, right: impl Iterator<Item = f64>) {
    for (actual, right) in floats(actual).into_iter().zip(right) {
        assert!(
            actual == right || (actual / right - 1.0).abs() < 3e-5,
            "{what}: {actual}, not {right}"
        );
    }
}

fn check(gpu: &Gpu, x: &Array, over: Reduce) {
    let what = format!("{over:?} on a {}", gpu.device().kind());
    let (means, variances) = x.mean_var(over.clone()).unwrap();
    for means in [means, x.mean(over.clone()).unwrap()] {
        assert_near(&what, &means, rows().into_iter().map(|row| row.1));
    }
    for variances in [variances, x.var(over).unwrap()] {
        assert_near(&what, &variances, rows().into_iter().map(|row| row.2));
    }
}

#[test]
fn finite_data_never_gives_nan_and_constant_data_has_no_variance() {
    let values: Vec<_> = rows().into_iter().flat_map(|row| row.0).map(|x| x as f32).collect();
    for (position, gpu) in both_kinds().iter().enumerate() {
        let x = gpu.array(&values, [rows().len(), 1000]).unwrap();
        for level in LEVELS {
            check(gpu, &x, Reduce::over(1).accuracy(level));
            if sampled((position, level)) {
                let columns = x.transpose().copy().unwrap();
                check(gpu, &columns, Reduce::over(0).accuracy(level).skip_nan());
            }
        }
    }
}

#[test]
fn infinite_data_still_has_no_variance() {
    let gpu = crate::support::gpu();
    let x = gpu.array(&[f32::INFINITY, 1.0, 2.0, f32::INFINITY, f32::INFINITY, f32::NAN], [2, 3]);
    for level in LEVELS {
        let variances = x.as_ref().unwrap().var(Reduce::over(1).accuracy(level).skip_nan());
        assert!(floats(&variances.unwrap()).into_iter().all(f64::is_nan), "{level}");
    }
}

#[test]
fn a_constant_has_no_variance_at_any_count() {
    let gpu = crate::support::gpu();
    let dtypes = [(DType::F32, 1.7e37), (DType::F64, 1.3e307)];
    for (dtype, value) in dtypes {
        let x = gpu.splat(value, [(1 << 50) + 12_345_678_901], dtype).unwrap();
        for algorithm in ["virtual", "two-pass", "exact-virtual"] {
            let variance = gpu.request("var").operand(&x).algorithm(algorithm).run().unwrap();
            assert_eq!(floats(&variance), [0.0], "{algorithm} of {dtype}");
        }
    }
}
