//! `cov`, `cor` and `PartialCovariance`.

use crate::ops::reduce::exact::{F32, F64};
use crate::support::{
    Gpu, assert_same, both_kinds, floats, gpu, pinned, plan, restricted, sampled, seed,
};
use fastrand::Rng;
use num_bigint::BigInt;
use num_rational::BigRational;
use vkarray::Weighting::Frequency;
use vkarray::autodiff::{grad, jvp};
use vkarray::{Accuracy, Array, DType, Error, PartialCovariance, Reduce, Request, Result};

const NAN: f64 = f64::NAN;

fn call<'a>(gpu: &'a Gpu, operation: &'a str, operands: &[&Array]) -> Request<'a> {
    operands.iter().fold(gpu.request(operation), |request, &operand| request.operand(operand))
}

#[test]
fn known_faults() {
    let gpu = gpu();
    let offset = [
        gpu.vector(&[1e6f32 + 1.0, 1e6 + 2.0, 1e6 + 6.0]),
        gpu.vector(&[2e6f32 + 3.0, 2e6 + 1.0, 2e6 + 8.0]),
    ];
    let close = [gpu.vector(&[1.0f32, 3.0]), gpu.vector(&[5.0, 5f32.next_up()])];
    for algorithm in gpu.algorithms("cov").into_iter().filter(|name| sampled(name)) {
        let of = |operation, [x, y]: &[Array; 2]| {
            floats(&pinned(&call(&gpu, operation, &[x, y]), &algorithm).unwrap())[0]
        };
        assert!((of("cov", &offset) - 8.5).abs() < 2e-6, "{algorithm}");
        assert!((of("cor", &offset) - 0.891_042_1).abs() < 3e-7, "{algorithm}");
        assert_eq!(of("cor", &close), 1.0, "{algorithm}");
    }
}

/// Each column is an offset plus whole multiples of its last place, so integers give the truth.
#[test]
fn no_offset_spoils_the_bound() {
    const ROWS: usize = 20_011;
    let (gpu, mut rng) = (gpu(), Rng::with_seed(seed("offsets")));
    let steps: [Vec<i64>; 5] = [
        (0..ROWS).map(|_| rng.i64(0..1000)).collect(),
        (0..ROWS).map(|_| rng.i64(0..2)).collect(),
        // All but constant; with an outlier first; and constant.
        (0..ROWS).map(|row| i64::from(row == 777)).collect(),
        (0..ROWS).map(|row| if row == 0 { 1 << 20 } else { rng.i64(0..3) }).collect(),
        vec![3; ROWS],
    ];
    let x: Vec<_> = (0..5 * ROWS).map(|at| (13_371_337 + steps[at % 5][at / 5]) as f32).collect();
    let x = gpu.array(&x, [ROWS, 5]).unwrap();
    let truth = |i: usize, j: usize| {
        let (products, [a, b]) = (
            steps[i].iter().zip(&steps[j]).map(|(a, b)| a * b).sum::<i64>(),
            [i, j].map(|at| steps[at].iter().sum::<i64>()),
        );
        (ROWS as i64 * products - a * b) as f64 / (ROWS * (ROWS - 1)) as f64
    };
    for algorithm in gpu.algorithms("cov").into_iter().filter(|name| sampled(name)) {
        let [cov, cor] = ["cov", "cor"]
            .map(|operation| floats(&pinned(&call(&gpu, operation, &[&x]), &algorithm).unwrap()));
        for (i, j) in (0..25).map(|at| (at / 5, at % 5)) {
            let (scale, at, mirrored) = ((truth(i, i) * truth(j, j)).sqrt(), 5 * i + j, 5 * j + i);
            assert!(
                (cov[at] - truth(i, j)).abs() <= 256.0 * f64::from(f32::EPSILON) * scale,
                "{algorithm} at {i}, {j}"
            );
            assert_eq!((cov[at], cor[at].to_bits()), (cov[mirrored], cor[mirrored].to_bits()));
            assert!(
                if scale == 0.0 {
                    cor[at].is_nan()
                } else {
                    cor[at].abs() <= 1.0 && (i != j || cor[at] == 1.0)
                },
                "{algorithm} at {i}, {j}"
            );
        }
    }
}

#[test]
fn observations_are_weighted_masked_or_skipped() {
    let gpu = gpu();
    let x = gpu.array(&[1.0, 2.0, f32::NAN, 0.0, 5.0, 0.0], [3, 2]).unwrap();
    let (often, kept) = (gpu.vector(&[3.0f32, 9.0, 1.0]), gpu.vector(&[true, false, true]));
    for level in [Accuracy::Fast, Accuracy::Exact] {
        let rows = || Reduce::over(0).accuracy(level);
        assert_same(x.cov(rows().skip_nan()), &[8.0, -4.0, -4.0, 2.0]);
        assert_same(
            x.transpose().cov(
                Reduce::over(1).accuracy(level).mask(&kept).weights(&often).weighting(Frequency),
            ),
            &[4.0, -2.0, -2.0, 1.0],
        );
        assert_same(x.cov(rows().skip_nan().ddof(2)), &[NAN; 4]);
        assert_same(x.slice(0, ..0).unwrap().cor(rows()), &[NAN; 4]);
        assert_same(x.slice(0, 1..).unwrap().cov(rows()), &[NAN, NAN, NAN, 0.0]);
    }
}

#[test]
fn a_vector_goes_with_either_axis_of_a_matrix() {
    let gpu = gpu();
    let (x, y) =
        (gpu.vector(&[1.0f32, 3.0]), gpu.array(&[0.0f32, 4.0, 9.0, 3e19], [2, 2]).unwrap());
    assert_same(x.cov_with(&y, 0).and_then(|both| both.slice(0, ..1)), &[9.0]);
    assert_same(x.cor_with(&y, Reduce::over(-1).weights(gpu.vector(&[2, 2]))), &[1.0, 1.0]);
}

#[test]
fn bad_shapes_are_typed_errors() {
    let gpu = gpu();
    let zeros = |shape: &[usize]| gpu.zeros(shape, DType::F32).unwrap();
    assert!(
        matches!(zeros(&[2, 3, 4]).cov(0), Err(Error::Incompatible { left, .. }) if left == [2, 3, 4])
    );
    assert!(
        matches!(zeros(&[5, 3]).cor_with(zeros(&[4]), 0), Err(Error::Incompatible { left, right, .. }) if left == [5, 3] && right == [4])
    );
    assert!(matches!(
        zeros(&[5, 3]).cov(Reduce::over(0).weights(zeros(&[3]))),
        Err(Error::Broadcast { .. })
    ));
    assert!(matches!(zeros(&[]).cov(0), Err(Error::AxisOutOfRange { .. })));
}

#[test]
fn exact_covariances_are_the_nearest_to_the_rationals() {
    let gpu = restricted(|r| r.without_float64());
    for format in [F32, F64] {
        let (mut rng, [side, count]) = (Rng::with_seed(seed(("pairs", format.0))), [10, 20]);
        let rows: Vec<_> = (0..side).map(|_| format.row(&mut rng, count)).collect();
        let weights: Vec<_> = (0..count).map(|_| rng.i32(-1..9)).collect();
        let x = format.upload(&gpu, &rows);
        let result = x
            .cov(
                Reduce::over(1)
                    .weights(gpu.vector(&weights).cast(DType::I8))
                    .accuracy(Accuracy::Exact),
            )
            .unwrap();
        let total: i32 = weights.iter().sum();
        // Times the sum of the weights, so that they are whole.
        let deviations = |row: &[u64]| {
            let sum: BigInt = row.iter().zip(&weights).map(|(&x, w)| format.units(x) * w).sum();
            row.iter().map(|&x| format.units(x) * total - &sum).collect::<Vec<_>>()
        };
        for (at, bits) in format.download(&result).into_iter().enumerate() {
            let (x, y) = (deviations(&rows[at / side]), deviations(&rows[at % side]));
            let truth = BigRational::new(
                (0..count).map(|at| &x[at] * &y[at] * weights[at]).sum(),
                format.one() * (total * total * (total - 1)),
            );
            assert!(format.is_nearest(bits, &truth, 1), "{} at {at}", format.0);
        }
    }
}

#[test]
fn no_centred_copy_is_stored() {
    for gpu in both_kinds() {
        let x = gpu.zeros([262_144, 64], DType::F32).unwrap();
        let request = call(&gpu, "cov", &[&x]);
        for request in [
            request.clone(),
            request.reduce(
                Reduce::over(0).skip_nan().weights(x.index(1, 0).unwrap()).weighting(Frequency),
            ),
        ] {
            let scratch = plan(&request).scratch_bytes();
            assert!(scratch <= 4 * x.len() as u64 / 10, "{scratch} bytes");
        }
    }
}

#[test]
fn weights_have_derivatives_and_masked_rows_get_none() {
    let gpu = gpu();
    let x = gpu.array(&[1.0f32, 2.0, f32::NAN, 0.0, 5.0, 1.0, 2.0, 4.0], [4, 2]).unwrap();
    let (values, direction) = ([2.0f32, 1.0, 1.0, 1.5], [1.0f32, 7.0, -2.0, 0.5]);
    let kept = gpu.vector(&[true, false, true, true]);
    for operation in ["cov", "cor"] {
        let request = |x: &Array, weights: &Array| {
            call(&gpu, operation, &[x])
                .reduce(Reduce::over(0).mask(&kept).weights(weights).weighting(Frequency))
        };
        let at = |by: f32| {
            let moved: Vec<_> =
                values.iter().zip(direction).map(|(value, step)| value + by * step).collect();
            request(&x, &gpu.vector(&moved))
                .reference()
                .unwrap()
                .iter()
                .map(|estimate| estimate.value().to_f64())
                .sum::<f64>()
        };
        let (slope, weights) =
            ((at(1.0 / 1024.0) - at(-1.0 / 1024.0)) * 512.0, gpu.vector(&values));
        let total = |weights: Array| -> Result<Array> { request(&x, &weights).run()?.sum(..) };
        let forward = floats(&jvp(&weights, &gpu.vector(&direction), total).unwrap().1)[0];
        let backward: f64 = floats(&grad(&weights, total).unwrap())
            .iter()
            .zip(direction)
            .map(|(share, step)| share * f64::from(step))
            .sum();
        assert!(
            (forward - slope).abs() < 1e-4 && (backward - slope).abs() < 1e-4,
            "{operation}: {forward}, {backward}, {slope}"
        );
        let by_x = floats(&grad(&x, |x| request(&x, &weights).run()?.sum(..)).unwrap());
        assert!(by_x[2..4] == [0.0; 2] && by_x.iter().all(|share| share.is_finite()));
    }
}

#[test]
fn partial_covariances_merge_to_the_same_bytes_and_old_ones_open() {
    let gpu = gpu();
    let (x, often) = (
        gpu.array(&[1.0, 2.0, f32::NAN, 0.0, 5.0, 0.0], [3, 2]).unwrap(),
        gpu.vector(&[3.0f32, 9.0, 1.0]),
    );
    let options = |weights: Array| Reduce::over(0).skip_nan().weights(weights).weighting(Frequency);
    let whole = x.partial_cov(options(often.clone())).unwrap();
    let mut pieces =
        x.slice(0, 2..).unwrap().partial_cov(options(often.slice(0, 2..).unwrap())).unwrap();
    pieces.add_with(x.slice(0, ..2).unwrap(), options(often.slice(0, ..2).unwrap())).unwrap();
    let stored = include_bytes!("../../../samples/partial-covariance-v1.bin");

    let mut opened = PartialCovariance::from_bytes(&gpu, stored).unwrap();
    assert!(
        [whole, pieces].iter().all(|own| own.to_bytes().unwrap() == opened.to_bytes().unwrap())
    );
    assert!(matches!(opened.add(&x), Err(Error::InvalidArgument { .. })));
    assert!(matches!(
        opened.add_with(x.slice(1, ..1).unwrap(), options(often)),
        Err(Error::ShapeMismatch { .. })
    ));
    assert_same(opened.cov(), &[4.0, -2.0, -2.0, 1.0]);
    assert_same(opened.cor(), &[1.0, -1.0, -1.0, 1.0]);
    assert!(matches!(
        PartialCovariance::from_bytes(&gpu, &stored[..stored.len() - 1]),
        Err(Error::InvalidData { .. })
    ));
}
