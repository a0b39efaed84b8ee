//! Weights mean what the caller says, and lie along the axis that they are meant for.

use super::magnitudes::assert_near;
use crate::support::{assert_same, floats, gpu, restricted};
use vkarray::Weighting::{Frequency, Reliability};
use vkarray::autodiff::{grad, jvp};
use vkarray::{Accuracy, Array, Bins, Error, Partial, PartialCovariance, Reduce, Result};

const LEVELS: [Accuracy; 3] = [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact];
const TRUST: [f32; 4] = [0.125, 0.125, 0.25, 0.5];
const ROWS: [f32; 8] = [1.0, 3.0, 2.0, 1.0, 4.0, 5.0, 8.0, 6.0];
/// `numpy.cov(ROWS, aweights=TRUST, rowvar=False)`
const COVARIANCES: [f64; 4] = [247.5 / 21.0, 131.0 / 21.0, 131.0 / 21.0, 94.0 / 21.0];

#[track_caller]
fn assert_names<T: std::fmt::Debug>(result: Result<T>, words: &[&str]) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::InvalidArgument { .. }), "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[track_caller]
fn assert_asks(result: Result<Array>) {
    assert_names(result, &["weighting", "frequency", "reliability"]);
}

#[test]
fn a_variance_with_float_weights_asks_for_their_kind() {
    let gpu = gpu();
    let cases = [
        (
            gpu.vector(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0]),
            gpu.vector(&[0.1f32; 10]),
            55.0 / 6.0,
        ),
        (gpu.vector(&[1.0f32, 2.0, 4.0, 8.0]), gpu.vector(&TRUST), 165.0 / 14.0),
    ];
    for (x, weights, variance) in cases {
        for level in LEVELS {
            let over = || Reduce::over(0).weights(&weights).accuracy(level);
            [x.var(over()), x.std(over()), x.cov(over())].into_iter().for_each(assert_asks);
            assert_near(x.var(over().weighting(Reliability)), &[variance]);
            assert_near(x.std(over().weighting(Reliability)), &[variance.sqrt()]);
        }
        let by_name = gpu.request("var").operand(&x).weights(&weights);
        assert_near(by_name.parameter("weighting", "reliability").run(), &[variance]);
    }
}

#[test]
fn counts_need_no_word_and_ddof_0_needs_no_kind() {
    let gpu = gpu();
    let (x, floats, integers) =
        (gpu.vector(&[1.0f32, 5.0]), gpu.vector(&[3.0f32, 1.0]), gpu.vector(&[3, 1]));
    assert_same(x.var(Reduce::all().weights(&integers)), &[4.0]);
    assert_same(x.var(Reduce::all().weights(&floats).weighting(Frequency)), &[4.0]);
    assert_same(x.var(Reduce::all().weights(&floats).ddof(0)), &[3.0]);
    assert_same(x.var(Reduce::all().weights(&integers).weighting(Reliability)), &[8.0]);
    assert_same(x.var(Reduce::all().weighting(Reliability)), &[8.0]);
}

#[test]
fn one_reliability_may_dwarf_the_rest() {
    let gpu = gpu();
    // For two elements, the weights cancel.
    let over = Reduce::all().weights(gpu.vector(&[1.0f32, 1e-9])).weighting(Reliability);
    assert_near(gpu.vector(&[1.0f32, 5.0]).var(over), &[8.0]);
}

#[test]
fn a_correlation_depends_on_no_divisor() {
    let gpu = gpu();
    let (x, weights) = (gpu.array(&ROWS, [4, 2]).unwrap(), gpu.vector(&TRUST));
    for level in [Accuracy::Fast, Accuracy::Exact] {
        let over = || Reduce::over(0).weights(&weights).accuracy(level);
        for over in [over(), over().ddof(7), over().weighting(Reliability)] {
            assert_near(x.cor(over), &[1.0, 0.858_854_8, 0.858_854_8, 1.0]);
        }
        assert_near(x.cov(over().weighting(Reliability)), &COVARIANCES);
    }
}

#[test]
fn a_vector_of_weights_lies_along_the_reduced_axis() {
    let gpu = gpu();
    let (square, weights) =
        (gpu.array(&[1.0f32, 2.0, 10.0, 20.0], [2, 2]).unwrap(), gpu.vector(&[3.0f32, 1.0]));
    let down = || Reduce::over(0).weights(&weights);
    assert_same(square.mean(down()), &[3.25, 6.5]);
    assert_same(square.var(down().ddof(0)), &[15.1875, 60.75]);
    assert_same(square.mean(Reduce::over(1).weights(&weights)), &[1.25, 12.5]);
    assert_same(
        grad(&weights, |weights| square.mean(Reduce::over(0).weights(weights))?.sum(..)),
        &[-1.6875, 5.0625],
    );

    assert_names(square.sum(down()), &["unsqueeze"]);
    assert_same(square.sum(Reduce::over(0).weights(weights.unsqueeze(1).unwrap())), &[13.0, 26.0]);
    assert_same(square.sum(Reduce::over(0).weights(weights.unsqueeze(0).unwrap())), &[33.0, 22.0]);
    let partial = square.partial(down()).unwrap();
    assert_same(partial.mean(), &[3.25, 6.5]);
    assert_names(partial.sum(), &["unsqueeze"]);

    let wide = gpu.array(&[1.0f32, 2.0, 3.0, 10.0, 20.0, 30.0], [2, 3]).unwrap();
    assert_same(wide.sum(down()), &[13.0, 26.0, 39.0]);
    assert_same(wide.transpose().sum(down()), &[18.0, 60.0]);

    let bins = || Bins::even(2).range(0.0, 20.0).over(0).weights(&weights);
    assert_same(wide.histogram(bins()).map(|both| both.0), &[3.0, 1.0, 3.0, 1.0, 3.0, 0.0]);
    assert_names(square.histogram(bins()), &["unsqueeze"]);
}

#[test]
fn partial_statistics_ask_only_when_a_variance_is_taken() {
    let gpu = gpu();
    let (x, weights) = (gpu.array(&ROWS, [4, 2]).unwrap(), gpu.array(&TRUST, [4, 1]).unwrap());
    let part = |rows: std::ops::Range<isize>| {
        let over = Reduce::over(0).weights(weights.slice(0, rows.clone()).unwrap());
        x.slice(0, rows).unwrap().partial(over).unwrap()
    };
    let (mut all, rest) = (part(0..1), part(1..4));
    let bytes = Partial::merge_bytes(&all.to_bytes().unwrap(), &rest.to_bytes().unwrap()).unwrap();
    all.merge(&rest).unwrap();
    let stored = include_bytes!("../../../samples/partial-v3.bin");
    assert!(all.to_bytes().unwrap() == stored && bytes == stored);

    let all = Partial::from_bytes(&gpu, stored).unwrap();
    assert_same(all.mean(), &[5.375, 4.75]);
    assert_asks(all.var());
    let (trusted, counted) =
        (all.with_weighting(Reliability).unwrap(), all.with_weighting(Frequency).unwrap());
    assert_near(trusted.var(), &[COVARIANCES[0], COVARIANCES[3]]);
    assert_names(counted.with_weighting(Reliability), &["frequency", "reliability"]);
    assert_names(trusted.clone().merge(&counted), &["frequency", "reliability"]);
    let as_counts = Reduce::all().weights(&weights).weighting(Frequency);
    assert_names(trusted.clone().add_with(&x, as_counts), &["frequency", "reliability"]);

    // Statistics whose kind is open take that of those which they meet. Twice the weights add up to 2.
    let mut twice = all.clone();
    twice.merge(&counted).unwrap();
    assert_same(twice.var(), &[15.468_75, 5.875]);
    assert_eq!(
        Partial::merge_bytes(stored, &counted.to_bytes().unwrap()).unwrap(),
        twice.to_bytes().unwrap()
    );
}

#[test]
fn partial_covariances_ask_likewise() {
    let gpu = gpu();
    let (x, weights) = (gpu.array(&ROWS, [4, 2]).unwrap(), gpu.vector(&TRUST));
    let over =
        |rows: std::ops::Range<isize>| Reduce::over(0).weights(weights.slice(0, rows).unwrap());
    let mut all = x.slice(0, 0..3).unwrap().partial_cov(over(0..3)).unwrap();
    all.add_with(x.slice(0, 3..4).unwrap(), over(3..4)).unwrap();
    let stored = include_bytes!("../../../samples/partial-covariance-v2.bin");
    assert!(all.to_bytes().unwrap() == stored);

    let all = PartialCovariance::from_bytes(&gpu, stored).unwrap();
    assert_near(all.cor(), &[1.0, 0.858_854_8, 0.858_854_8, 1.0]);
    assert_asks(all.cov());
    assert_near(all.with_weighting(Reliability).unwrap().cov(), &COVARIANCES);
    let counted = all.with_weighting(Frequency).unwrap();
    let mut twice = all.clone();
    twice.merge(&counted).unwrap();
    assert_same(twice.cov(), &[15.468_75, 8.1875, 8.1875, 5.875]);
    assert_eq!(
        PartialCovariance::merge_bytes(&counted.to_bytes().unwrap(), stored).unwrap(),
        twice.to_bytes().unwrap()
    );
}

#[test]
fn derivatives_by_reliabilities_agree_with_differences() {
    let gpu = gpu();
    let (x, direction) = (gpu.array(&ROWS, [4, 2]).unwrap(), [1.0f32, -0.5, 2.0, 0.25]);
    for name in ["var", "cov"] {
        let request = |weights: &Array| {
            gpu.request(name)
                .operand(&x)
                .reduce(Reduce::over(0).weights(weights).weighting(Reliability))
        };
        let at = |by: f32| {
            let moved: Vec<_> =
                TRUST.iter().zip(direction).map(|(weight, step)| weight + by * step).collect();
            request(&gpu.vector(&moved))
                .reference()
                .unwrap()
                .iter()
                .map(|estimate| estimate.value().to_f64())
                .sum::<f64>()
        };
        let (slope, weights, steps) = (
            (at(1.0 / 4096.0) - at(-1.0 / 4096.0)) * 2048.0,
            gpu.vector(&TRUST),
            gpu.vector(&direction),
        );
        let total = |weights: Array| request(&weights).run()?.sum(..);
        for found in [
            jvp(&weights, &steps, total).unwrap().1,
            grad(&weights, total).unwrap().dot(&steps, 0).unwrap(),
        ] {
            assert!((floats(&found)[0] / slope - 1.0).abs() < 1e-4, "{name}: {found}, not {slope}");
        }
    }
}

#[test]
fn four_bindings_are_enough_for_weights_with_a_mask_and_groups() {
    let gpu = restricted(|r| r.max_bindings(4));
    let x = gpu.vector(&[3e38, f32::NAN, -3e38, 1.0, -3e38, 5.0, -3e38]);
    let over = Reduce::over(0)
        .weights(gpu.vector(&[1, 1, 3, 3, 3, 1, 3]))
        .mask(x.equal(&x).eval().unwrap());
    for groups in [2, 2000] {
        let over = over.clone().by(gpu.vector(&[0, 0, 0, 1, 0, 1, 0]), groups);
        assert_near(x.std(over).and_then(|all| all.slice(0, ..2)), &[6e38 * 0.1f64.sqrt(), 2.0]);
    }
    assert_near(x.cor(over), &[1.0]);
}
