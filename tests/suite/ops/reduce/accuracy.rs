//! The bounds of the `Fast` level, on the data that breaks the textbook methods. The references are
//! f64 sums of f32 data, whose own error is a millionth of the bounds.

use crate::support::{floats, gpu, pinned, read, thinned};
use vkarray::DType;

const N: usize = 1 << 22;
const EPSILON: f64 = f32::EPSILON as f64;

/// The elements of an output in a long run, a long stride, a few rows, and short rows.
const ARRANGEMENTS: [([usize; 2], usize); 5] =
    [([1, N], 1), ([N / 2, 2], 0), ([N / 32, 32], 0), ([2, N / 2], 1), ([N / 64, 64], 1)];

fn check(name: &str, mut element: impl FnMut(usize) -> f32) {
    let gpu = gpu();
    let values: Vec<f32> = (0..N).map(&mut element).collect();
    let flat = gpu.vector(&values);
    for ([rows, columns], axis) in ARRANGEMENTS {
        let line = |output: usize| -> Vec<f64> {
            let (start, step, count) =
                if axis == 0 { (output, columns, rows) } else { (output * columns, 1, columns) };
            values[start..].iter().step_by(step).take(count).map(|&x| x.into()).collect()
        };
        let truths = |output| {
            let (line, n) = (line(output), if axis == 0 { rows } else { columns } as f64);
            let (sum, size) = (line.iter().sum::<f64>(), line.iter().map(|x| x.abs()).sum::<f64>());
            let shifted_mean = line.iter().map(|x| x - line[1]).sum::<f64>() / n;
            let var =
                line.iter().map(|x| (x - line[1] - shifted_mean).powi(2)).sum::<f64>() / (n - 1.0);
            [
                (sum, 32.0 * size),
                (sum / n, 32.0 * size / n),
                (var, 256.0 * var),
                (var.sqrt(), 256.0 * var.sqrt()),
            ]
        };
        let truths: Vec<_> = (0..if axis == 0 { columns } else { rows }).map(truths).collect();
        let x = flat.reshape([rows, columns]).unwrap();
        for (which, operation) in ["sum", "mean", "var", "std"].into_iter().enumerate() {
            let request = gpu.request(operation).operand(&x).reduce(axis as isize);
            // `mean` and `std` differ from `sum` and `var` only in their last step.
            let one_in = if ["sum", "var"].contains(&operation) { 2 } else { 8 };
            // `exact.rs` holds the exact ones to more than this.
            let wanted =
                |a: &&str| !a.starts_with("exact-") && thinned(one_in, (name, operation, a, rows));
            let explanation = request.explain().unwrap();
            for algorithm in explanation.distinct().map(|twins| twins[0]).filter(wanted) {
                let Some(result) = pinned(&request, algorithm) else { continue };
                for (actual, truth) in floats(&result).into_iter().zip(&truths) {
                    let (expected, bound) = truth[which];
                    assert!(
                        (actual - expected).abs() <= bound * EPSILON,
                        "{operation}/{algorithm} of {name} data, {rows} x {columns}: {actual}, not {expected}"
                    );
                }
            }
        }
    }
}

#[test]
fn biased_data() {
    check("biased", |_| 0.1);
}

#[test]
fn offset_data() {
    let mut rng = fastrand::Rng::with_seed(5);
    check("offset", |_| 1e4 + rng.f32());
}

#[test]
fn an_outlier_first() {
    let mut rng = fastrand::Rng::with_seed(6);
    check("outlier", |index| if index == 0 { 1e7 } else { rng.f32() });
}

#[test]
fn data_that_differs_only_in_its_last_digit() {
    check("nearly constant", |index| if index % 100_003 == 7 { 1e7 + 1.0 } else { 1e7 });
}

#[test]
fn the_mean_of_ones_is_exactly_one() {
    let gpu = gpu();
    let ones = gpu.ones([640, 64], DType::F32).unwrap();
    assert_eq!(read::<f32>(ones.mean(0)), [1.0; 64]);
    assert_eq!(read::<f32>(ones.mean(1)), [1.0; 640]);
    let line = ones.reshape([640 * 64]).unwrap();
    for n in 1..=2000 {
        assert_eq!(read::<f32>(line.slice(0, ..n).unwrap().mean(..)), [1.0], "n = {n}");
    }
}
