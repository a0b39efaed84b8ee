//! Every candidate, pinned in turn, on every subset of axes. The data is small integers, so the
//! expected values come from integer arithmetic.

use crate::support::{floats, gpu, is_thorough, pinned, sampled};
use vkarray::Reduce;

/// Around the thresholds of quads (4), short rows and few outputs (16, 64), groups (256) and long
/// axes and parts (1024, 2048).
const SHAPES: &[&[usize]] = &[
    &[],
    &[1],
    &[3],
    &[4],
    &[5],
    &[255],
    &[257],
    &[2047],
    &[2048],
    &[70_001],
    &[15, 16],
    &[17, 17],
    &[64, 65],
    &[1023, 3],
    &[1024, 16],
    &[1025, 17],
    &[2049, 20],
    &[3, 20_001],
    &[5, 16, 33],
    &[3, 4, 5, 17],
];

/// `bands` and `streams` take only wide matrices. These lie around their spans (32, 64), their blocks (16), and the folding
/// (512) and the parts (2048) of `bands`.
const WIDE_SHAPES: &[&[usize]] = &[
    &[2, 33],
    &[15, 64],
    &[16, 65],
    &[17, 96],
    &[511, 37],
    &[513, 37],
    &[2047, 36],
    &[2049, 130],
    &[3, 20_001],
    &[5, 16, 33],
];

/// For each output: the count, the sum and the sum of squares.
fn moments(values: &[i64], shape: &[usize], subset: usize) -> Vec<[i64; 3]> {
    let kept = |axis: &usize| subset >> axis & 1 == 0;
    let mut totals = vec![[0; 3]; (0..shape.len()).filter(kept).map(|axis| shape[axis]).product()];
    for (index, &x) in values.iter().enumerate() {
        let coordinate =
            |axis: usize| index / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        let total = &mut totals
            [(0..shape.len()).filter(kept).fold(0, |at, axis| at * shape[axis] + coordinate(axis))];
        *total = [total[0] + 1, total[1] + x, total[2] + x * x];
    }
    totals
}

/// An algorithm gets one in this many of the shapes, or none. The shapes tell walks apart, and all
/// accumulators share those, so plain `sum` gets half of them and the rest get a few.
fn spacing(operation: &str, algorithm: &str) -> Option<usize> {
    let is_plain = !algorithm.starts_with("exact-") && !algorithm.starts_with("compensated-");
    match (operation, is_plain) {
        // `groups.rs` has these.
        _ if algorithm.contains("groups-")
            || algorithm.contains("ranges-")
            || algorithm == "weighted-sums" =>
        {
            None
        }
        _ if is_thorough() => Some(1),
        ("sum", true) => Some(2),
        ("var", true) => Some(4),
        // `mean` and `std` differ from `sum` and `var` only in their last step.
        ("sum", false) | (_, true) => Some(10),
        (_, false) => None,
    }
}

fn check(operation: &str, is_right: impl Fn(f64, [i64; 3]) -> bool) {
    let (gpu, mut rng) = (gpu(), fastrand::Rng::with_seed(4));
    // Twins cost little here, as they get the same calls and so the same pipelines.
    for algorithm in gpu.algorithms(operation).iter().filter(|name| sampled((operation, name))) {
        let Some(every) = spacing(operation, algorithm) else { continue };
        let (shapes, mut taken) = (
            if algorithm.ends_with("bands") || algorithm.ends_with("streams") {
                WIDE_SHAPES
            } else {
                SHAPES
            },
            0,
        );
        for &shape in shapes.iter().skip(every / 2).step_by(every) {
            let len = shape.iter().product();
            let (values, x): (Vec<i64>, _) = if algorithm.ends_with("virtual") {
                (vec![3; len], gpu.splat(3, shape, vkarray::DType::F32))
            } else {
                let values: Vec<_> = (0..len).map(|_| rng.i64(-9..20)).collect();
                let x = gpu.array(&values.iter().map(|&v| v as f32).collect::<Vec<_>>(), shape);
                (values, x)
            };
            for subset in 0..1 << shape.len() {
                let axes: Vec<_> =
                    (0..shape.len() as isize).filter(|axis| subset >> axis & 1 == 1).collect();
                let mut expected = moments(&values, shape, subset);
                let mut reduce = Reduce::over(axes).ddof(0);
                // These take only a given mean. About zero, it is as if the sum were zero.
                if algorithm.starts_with("compensated") && ["var", "std"].contains(&operation) {
                    let kept = gpu
                        .request("sum")
                        .operand(x.as_ref().unwrap())
                        .reduce(reduce.clone())
                        .shape_and_dtype()
                        .unwrap()
                        .0;
                    let zeros = gpu.splat(0, kept, vkarray::DType::F32).unwrap();
                    reduce = reduce.mean(&zeros);
                    expected.iter_mut().for_each(|totals| totals[1] = 0);
                }
                let request = gpu.request(operation).operand(x.as_ref().unwrap()).reduce(reduce);
                let Some(result) = pinned(&request, algorithm) else { continue };
                let actual = floats(&result);
                assert_eq!(actual.len(), expected.len());
                let wrong = actual
                    .iter()
                    .zip(&expected)
                    .find(|&(&actual, &totals)| !is_right(actual, totals));
                assert_eq!(
                    wrong, None,
                    "{operation}/{algorithm} of {shape:?} over the axes {subset:04b}"
                );
                taken += 1;
            }
        }
        assert!(
            taken >= (shapes.len() / every).div_ceil(2),
            "{operation}/{algorithm} took only {taken} calls"
        );
    }
}

fn variance([n, sum, squares]: [i64; 3]) -> f64 {
    (n * squares - sum * sum) as f64 / (n * n) as f64
}

fn is_close(actual: f64, expected: f64) -> bool {
    (actual - expected).abs() <= 256.0 * f64::from(f32::EPSILON) * expected
}

#[test]
fn sum_is_exact() {
    check("sum", |actual, [_, sum, _]| actual == sum as f64);
}

#[test]
fn mean_is_correctly_rounded() {
    check("mean", |actual, [n, sum, _]| actual == f64::from(sum as f32 / n as f32));
}

#[test]
fn var_is_within_its_bound() {
    check("var", |actual, totals| is_close(actual, variance(totals)));
}

#[test]
fn std_is_within_its_bound() {
    check("std", |actual, totals| is_close(actual, variance(totals).sqrt()));
}
