//! A result that fits is right, however large or small the values on the way to it.

use crate::support::{Gpu, assert_conforms, assert_same, both_kinds, floats, gpu, sampled, seed};
use fastrand::Rng;
use vkarray::autodiff::{grad, jvp};
use vkarray::{Accuracy, Array, DType, Norm, Reduce, Result, Weighting};

const LEVELS: [Accuracy; 3] = [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact];
const EPSILON: f64 = f32::EPSILON as f64;

/// Within a few roundings of f32.
#[track_caller]
pub(super) fn assert_near(actual: Result<Array>, right: &[f64]) {
    let actual = floats(&actual.unwrap());
    let is_near = |(a, b): (&f64, &f64)| {
        a == b || (a - b).abs() <= 4.0 * EPSILON * b.abs() || (a.is_nan() && b.is_nan())
    };
    assert!(
        actual.len() == right.len() && actual.iter().zip(right).all(is_near),
        "{actual:?}, not {right:?}"
    );
}

#[test]
fn squares_may_overflow_or_vanish_on_the_way_to_a_deviation_or_a_norm() {
    let gpu = gpu();
    for (pair, deviation) in
        [([3e20f32, -4e20], 4.949_747_6e20), ([3e-20, -4e-20], 4.949_747_3e-20)]
    {
        let x = gpu.vector(&pair);
        for level in LEVELS {
            assert_near(x.std(Reduce::all().accuracy(level)), &[deviation]);
        }
        assert_near(x.summary(..).map(|summary| summary.std().clone()), &[deviation]);
        assert_near(x.partial(..).unwrap().std(), &[deviation]);
        assert_near(x.rms_norm(-1), &[0.848_528_1, -1.131_370_9]);
        assert_near(x.standardize(-1), &[1.0, -1.0]);
    }
}

#[test]
fn a_correlation_has_no_magnitude() {
    let gpu = gpu();
    for scale in [1e20f32, 1e-20] {
        let x = gpu.array(&[1.0f32, 1.0, 2.0, 3.0, 4.0, 2.0].map(|x| x * scale), [3, 2]).unwrap();
        let right = [1.0, 0.327_326_8, 0.327_326_8, 1.0];
        for level in [Accuracy::Fast, Accuracy::Exact] {
            assert_near(x.cor(Reduce::over(0).accuracy(level)), &right);
            assert_near(x.cor_with(&x, Reduce::over(0).accuracy(level)), &right);
        }
        assert_near(x.partial_cov(0).unwrap().cor(), &right);
    }
}

#[test]
fn a_long_product_does_not_drift() {
    let factors: Vec<_> = (0..1_000_000u64)
        .map(|i| (1.0 + ((7919 * i % 2001) as f64 - 1000.0) * 1e-7) as f32)
        .collect();
    // In f64, a million roundings come to far less than one of f32.
    let prefixes: Vec<_> = factors
        .iter()
        .scan(1.0, |product, &x| {
            *product *= f64::from(x);
            Some(*product)
        })
        .collect();
    assert!((prefixes[999_999] - 0.998_674_4).abs() < 1e-7);
    for gpu in both_kinds() {
        let x = gpu.vector(&factors);
        let all = [floats(&x.prod(..).unwrap()), floats(&x.cumprod(0).unwrap())].concat();
        for (actual, right) in all.iter().zip([&prefixes[999_999]].into_iter().chain(&prefixes)) {
            assert!((actual / right - 1.0).abs() <= 32.0 * EPSILON, "{actual}, not {right}");
        }
    }
    // The derivative of the last prefix by the first factor is the product of the others.
    let gpu = gpu();
    let last = grad(&gpu.vector(&factors), |x| x.cumprod(0)?.index(0, -1)).unwrap();
    assert_near(last.index(0, 0), &[prefixes[999_999] / prefixes[0]]);

    let repeated = gpu.splat(1.0 + EPSILON, [1 << 29], DType::F32).unwrap().prod(..).unwrap();
    let right = (EPSILON.ln_1p() * f64::from(1 << 29)).exp();
    assert!((floats(&repeated)[0] / right - 1.0).abs() <= 32.0 * EPSILON);
}

const LENGTH: usize = 300;

/// Rows at both ends of the range of `dtype`, and rows that cross all of it. Each result of theirs is a normal float.
fn extreme_rows(gpu: &Gpu, dtype: DType) -> Array {
    let (top, mut rng) =
        (if dtype == DType::F64 { 1023 } else { 127 }, Rng::with_seed(seed("extremes")));
    let (bottom, last) = (4 - top, LENGTH as i32 - 1);
    // Each gives the least mantissa and the exponent of an element.
    let rows: [&dyn Fn(i32) -> (f64, i32); 8] = [
        &|i| (if i % 3 == 0 { -1.9 } else { 1.0 }, top),
        &|_| (1.0, bottom),
        &|_| (1000.0, bottom + 3),
        &|_| (1000.0, top - 11),
        &|i| (1.0, bottom + (top - bottom) * i / last),
        &|i| (1.0, top - (top - bottom) * i / last),
        &|i| (1.0, if i == 200 { top } else { bottom }),
        &|i| (1.0, if i < 200 { -9999 } else { bottom + 20 }),
    ];
    let places = rows.iter().flat_map(|row| (0..=last).map(row));
    let values: Vec<_> =
        places.map(|(least, exponent)| (least + 0.9 * rng.f64()) * 2f64.powi(exponent)).collect();
    gpu.array(&values, [rows.len(), LENGTH]).unwrap().cast(dtype).eval().unwrap()
}

#[test]
fn statistics_keep_their_bounds_at_both_ends_of_the_range() {
    for (position, gpu) in both_kinds().iter().enumerate() {
        for dtype in [DType::F32, DType::F64]
            .into_iter()
            .filter(|&dtype| dtype == DType::F32 || sampled(position))
        {
            let rows = extreme_rows(gpu, dtype);
            let of = |name, x: &Array, over: Reduce| {
                assert_conforms(&gpu.request(name).operand(x).reduce(over))
            };
            for name in ["std", "standardize", "rms_norm", "cor"] {
                of(name, &rows, Reduce::over(1));
            }
            of("std", &rows, Reduce::over(1).accuracy(Accuracy::Compensated));
            if dtype == DType::F32 {
                let columns = rows.transpose().copy().unwrap();
                of("std", &columns, Reduce::over(0));
                of("cov", &columns, Reduce::over(0));
                of("std", &columns, Reduce::over(0).by(gpu.indices([LENGTH]) % 7, 7));
            }
        }
    }
}

#[test]
fn weights_and_elements_may_lie_at_opposite_ends_of_the_range() {
    let gpu = gpu();
    let rows = extreme_rows(&gpu, DType::F32);
    for scale in [1e37, 1e-36, 1.0] {
        let weights = ((gpu.indices([LENGTH]) % 5).cast(DType::F32) * scale).eval().unwrap();
        let over = || Reduce::over(1).weights(&weights).weighting(Weighting::Reliability);
        for name in ["mean", "std", "cor", "cov"] {
            assert_conforms(&gpu.request(name).operand(&rows).reduce(over()));
        }
        assert_conforms(
            &gpu.request("std").operand(&rows).reduce(over().by(gpu.indices([LENGTH]) % 3, 3)),
        );
    }
    // An element of no weight sets no scale.
    let (x, weights) = (gpu.vector(&[3e38f32, 1e-30, 3e-30]), gpu.vector(&[0.0f32, 1.0, 1.0]));
    assert_near(x.mean(Reduce::all().weights(&weights)), &[2e-30]);
    assert_near(x.std(Reduce::all().weights(&weights).ddof(0)), &[1e-30]);
    assert_near(x.cor(Reduce::over(0).weights(&weights)), &[1.0]);
}

#[test]
fn eps_keeps_its_meaning_at_any_magnitude() {
    let gpu = gpu();
    let tiny = gpu.vector(&[1e-30f32, -1e-30]);
    assert_near(tiny.standardize(Norm::over(0).eps(1e-4)), &[1e-28, -1e-28]);
    assert_near(tiny.rms_norm(Norm::over(0).eps(3e-60)), &[0.5, -0.5]);
    assert_same(gpu.vector(&[3e38f32; 2]).standardize(Norm::over(0).eps(1e-5)), &[0.0; 2]);
}

#[test]
fn gradients_of_norms_scale_with_their_elements() {
    let gpu = gpu();
    let (x, worth) = (gpu.vector(&[1.0f32, 2.0, 7.0]), gpu.vector(&[1.0f32, -3.0, 0.5]));
    for norm in [Norm::over(0), Norm::over(0).skip_nan()] {
        let functions: [&dyn Fn(Array) -> Result<Array>; 2] =
            [&|x| x.standardize(norm.clone())?.dot(&worth, 0), &|x| {
                x.rms_norm(norm.clone())?.dot(&worth, 0)
            }];
        for function in functions {
            let ordinary = floats(&grad(&x, function).unwrap());
            for scale in [2f64.powi(100), 2f64.powi(-100)] {
                let slopes = grad(&(&x * scale).eval().unwrap(), function).unwrap();
                assert_near((slopes * scale).eval(), &ordinary);
            }
        }
    }
}

#[test]
fn a_norm_can_leave_nans_out() {
    let gpu = gpu();
    let (x, norm) = (gpu.vector(&[1.0, f32::NAN, 3.0, 5.0]), || Norm::over(0).skip_nan());
    assert_near(x.standardize(norm()), &[-1.224_744_9, f64::NAN, 0.0, 1.224_744_9]);
    let first = |x: Array, norm| x.standardize(norm)?.index(0, 0);
    let slopes = floats(&grad(&x, |x| first(x, norm())).unwrap());
    let without =
        floats(&grad(&gpu.vector(&[1.0f32, 3.0, 5.0]), |x| first(x, Norm::over(0))).unwrap());
    assert_eq!(slopes[1], 0.0);
    assert!(
        [0, 2, 3].iter().zip(without).all(|(&at, right)| (slopes[at] - right).abs() < 1e-6),
        "{slopes:?}"
    );
}

#[test]
fn integers_are_centred_before_they_are_rounded() {
    let gpu = gpu();
    let (steps, right) = ([1, 20, 50], [-1.123_698_3, -0.181_774_7, 1.305_473_1]);
    let all = [
        gpu.vector(&steps.map(|step| 1_700_000_000 + step)),
        gpu.vector(&steps.map(|step| 1_700_000_000 + i64::from(step))),
        gpu.vector(&steps.map(|step| -1_700_000_000_000_000_000 + i64::from(step))),
        gpu.vector(&steps.map(|step| u64::MAX - 50 + step as u64)),
    ];
    // Without f64, each of these takes seconds to compile.
    for (_, x) in all.into_iter().enumerate().filter(|&(at, _)| at < 2 || sampled(at)) {
        assert_eq!(x.standardize(0).unwrap().dtype(), DType::F32);
        assert_near(x.standardize(0), &right);
        assert_near(x.log_softmax(0).and_then(|all| all.slice(0, ..2)), &[-49.0, -30.0]);
    }
    let (x, scale) =
        (gpu.vector(&steps.map(|step| 1_700_000_000 + step)), gpu.ones([3], DType::F32).unwrap());
    assert_near(grad(&scale, |scale| x.standardize(Norm::over(0).scale(scale))?.sum(..)), &right);
}

#[test]
fn derivatives_centre_integers_before_they_round_them() {
    let gpu = gpu();
    let (x, ones) = (
        gpu.vector(&[1_700_000_001, 1_700_000_020, 1_700_000_051]),
        gpu.ones([3], DType::F32).unwrap(),
    );
    // The deviations are -23, -4 and 27, and the mean of their squares is 1274 / 3.
    assert_near(grad(&ones, |w| x.mean(Reduce::all().weights(w))), &[-23.0 / 3.0, -4.0 / 3.0, 9.0]);
    let by_weights = grad(&ones, |w| x.var(Reduce::all().weights(w).ddof(0)));
    assert_near(by_weights, &[529.0, 16.0, 729.0].map(|square| (square - 1274.0 / 3.0) / 3.0));
    assert_near(grad(&ones, |y| x.cov_with(y, 0)), &[-11.5, -2.0, 13.5]);
    assert_same(
        grad(&gpu.vector(&[1e8f32]), |by| (gpu.vector(&[1_699_999_999]) % by).sum(..)),
        &[-16.0],
    );
}

#[test]
fn integers_that_scale_or_shift_a_norm_keep_their_digits() {
    let gpu = gpu();
    let signs = gpu.vector(&[1.0f32, -1.0]);
    assert_same(
        signs.cast(DType::F16).standardize(Norm::over(0).scale(gpu.vector(&[100_000; 2]))),
        &[1e5, -1e5],
    );
    let norm = Norm::over(0).scale(-1.7e9).shift(gpu.vector(&[1_700_000_001, -1_700_000_020]));
    assert_same(signs.rms_norm(norm), &[1.0, -20.0]);
}

#[test]
fn derivatives_of_a_deviation_fit_where_their_squares_do_not() {
    let gpu = gpu();
    let (x, step) = (gpu.vector(&[1.0f32, 2.0, 4.0]), gpu.vector(&[1.0f32, 3.0, 2.0]));
    let all = |scale: f64| {
        let [x, step] = [&x, &step].map(|values| (values * scale).eval().unwrap());
        let by_weights =
            grad(&gpu.ones([3], DType::F32)?, |w| x.std(Reduce::all().weights(w).ddof(0)))?;
        let slopes = [
            jvp(&x, &step, |x| x.std(Reduce::all().keepdims()))?.1,
            grad(&x, |x| (x.std(..)? * scale).eval())?,
            by_weights,
        ];
        (gpu.concat(0, slopes)? / scale).eval()
    };
    for scale in [2f64.powi(70), 2f64.powi(-80)] {
        assert_near(all(scale), &floats(&all(1.0).unwrap()));
    }
}

/// Neighbouring invocations then make different numbers of tries.
#[test]
fn neighbouring_rows_may_each_need_another_scale() {
    let scales = [1.0, 1e30, 0.0, 1e-30, 1.0, 1e15];
    for gpu in both_kinds() {
        for length in [3, 8, 100] {
            let x = ((gpu.indices([6, length]) % 7).cast(DType::F32)
                * gpu.array(&scales.map(|scale: f64| scale as f32), [6, 1]).unwrap())
            .eval()
            .unwrap();
            for name in ["mean", "std", "rms_norm"] {
                assert_conforms(&gpu.request(name).operand(&x).reduce(1));
            }
        }
    }
}
