//! Reductions with groups, masks and weights.

use crate::support::{
    assert_conforms, assert_same, both_kinds, floats, gpu, is_thorough, pinned, read, restricted,
    sampled, seed, traffic,
};
use fastrand::Rng;
use num_rational::BigRational;
use vkarray::DType::{F32, U32};
use vkarray::Weighting::Frequency;
use vkarray::autodiff::{grad, jvp};
use vkarray::{Accuracy, Array, Combine, DeviceKind, Error, Partial, Reduce, Result};

const NAN: f64 = f64::NAN;

#[test]
fn known_faults_what_is_left_out_never_matters_and_nothing_is_an_empty_reduction() {
    for gpu in both_kinds() {
        let (x, keys) =
            (gpu.vector(&[4.0, f32::NAN, 2.0, 8.0, f32::INFINITY]), gpu.vector(&[2, 0, 2, 0, -1]));
        let over = || Reduce::over(0).by(&keys, 3).mask(!x.is_nan());
        assert_same(x.mean(over()), &[8.0, NAN, 3.0]);
        assert_same(x.min(over()), &[8.0, NAN, 2.0]);
        assert_same(x.argmax(over()), &[3.0, i32::MIN.into(), 0.0]);
        assert_same(x.cast(vkarray::DType::I8).max(over()), &[8.0, -128.0, 4.0]);
        assert_same(x.median(Reduce::all().mask(x.less(9))), &[4.0]);
    }
}

#[test]
fn known_faults_no_add_to_one_index_is_lost() {
    let gpu = gpu();
    let (base, at) = (gpu.vector(&[0.0f32, -0.0, 0.0]), gpu.vector(&[0i8, -1].repeat(1500)));
    assert_same(base.scatter(0, &at, 1, Combine::Add), &[1500.0, -0.0, 1500.0]);
    assert_same(grad(&base, |x| x.take(0, &at).sum(..)), &[1500.0, 0.0, 1500.0]);
    let cancelling =
        gpu.request("scatter").operand(gpu.vector(&[3e7f32])).operand(gpu.vector(&[0, 0]));
    let cancelling = cancelling.operand(gpu.vector(&[0.25f32, -3e7])).parameter("combine", "add");
    assert_same(cancelling.reduce(Reduce::over(0).accuracy(Accuracy::Exact)).run(), &[0.25]);
}

fn rational(value: f32) -> BigRational {
    BigRational::from_float(value).unwrap()
}

/// No other f32 is nearer to `truth`.
#[track_caller]
fn assert_nearest(actual: f32, truth: &BigRational) {
    let (here, below, above) =
        (rational(actual), rational(actual.next_down()), rational(actual.next_up()));
    assert!(
        (&here + below..=&here + above).contains(&(truth + truth)),
        "{actual} is not the nearest"
    );
}

#[test]
fn known_faults_exact_groups_equal_big_rationals_in_any_order() {
    let (gpu, mut rng) = (gpu(), Rng::with_seed(seed("exact groups")));
    let mut row = |_| {
        let key = rng.u32(..5);
        let x =
            if key < 2 { 1e6 + rng.f32() } else { (rng.f32() - 0.5) * 2f32.powi(rng.i32(-40..40)) };
        (key, x, rng.f32() * 3.0)
    };
    let mut rows: Vec<_> = (0..400).map(&mut row).collect();
    for is_weighted in [false, true] {
        let mut results = Vec::new();
        for _ in 0..2 {
            rng.shuffle(&mut rows);
            let (keys, x, weights): (Vec<_>, Vec<_>, Vec<_>) = rows.iter().copied().collect();
            let (x, over) = (
                gpu.vector(&x),
                Reduce::over(0).by(gpu.vector(&keys), 5).accuracy(Accuracy::Exact),
            );
            let over = if is_weighted {
                over.weights(gpu.vector(&weights)).weighting(Frequency)
            } else {
                over
            };
            results
                .push(["sum", "mean", "var"].map(|name| read::<f32>(x.reduce(name, over.clone()))));
        }
        assert_eq!(results[0], results[1]);
        for group in 0..5 {
            let members = || rows.iter().filter(|row| row.0 == group);
            let term = |&(_, x, w): &(u32, f32, f32), power| {
                rational(if is_weighted { w } else { 1.0 }) * rational(x).pow(power)
            };
            let [count, sum, squares] =
                [0, 1, 2].map(|power| members().map(|row| term(row, power)).sum::<BigRational>());
            let variance = (squares - &sum * &sum / &count) / (&count - rational(1.0));
            for (actual, truth) in results[0].iter().zip([sum.clone(), sum / count, variance]) {
                assert_nearest(actual[group as usize], &truth);
            }
        }
    }
}

#[test]
fn fast_sums_have_the_same_bits_in_every_run() {
    let (gpu, mut rng) = (gpu(), Rng::with_seed(seed("runs")));
    let (len, runs) = if is_thorough() { (1 << 21, 30) } else { (1 << 16, 3) };
    let values: Vec<f32> = (0..len).map(|_| rng.f32()).collect();
    for groups in [1, 100, 1_000_000].into_iter().filter(|groups| sampled(groups)) {
        let keys: Vec<u32> = (0..len).map(|_| rng.u32(..groups)).collect();
        let (x, over) =
            (gpu.vector(&values), Reduce::over(0).by(gpu.vector(&keys), groups as usize));
        let first = read::<f32>(x.sum(over.clone()));
        assert!((1..runs).all(|_| read::<f32>(x.sum(over.clone())) == first));
        let mut sums = vec![0.0; groups as usize];
        keys.iter().zip(&values).for_each(|(&key, &x)| sums[key as usize] += f64::from(x));
        assert!(
            first
                .iter()
                .zip(sums)
                .all(|(&sum, truth)| (f64::from(sum) - truth).abs() <= 4e-6 * truth)
        );
    }
}

/// Groups of every length, so that they start and end anywhere in a part, a tile and a range of groups.
#[test]
fn every_algorithm_is_right_where_groups_span_parts() {
    let keys: Vec<u32> =
        (0..20_000u32).map(|at| if at % 3 == 0 { 7 } else { at.pow(2) / 9973 % 701 }).collect();
    let as_a_gpu = restricted(|r| r.kind(DeviceKind::DiscreteGpu));
    for gpu in [gpu(), restricted(|r| r.max_binding_range(8192)), as_a_gpu] {
        for groups in [9, 700] {
            let x = gpu.indices([keys.len()]).cast(U32);
            let over = Reduce::over(0).by(gpu.vector(&keys), groups).drop_out_of_range();
            let members =
                |group| (0..keys.len() as u64).filter(|&at| keys[at as usize] == group).sum();
            let expected: Vec<u64> = (0..groups as u32).map(members).collect();
            for algorithm in ["groups-masks", "groups-direct", "groups-sorted"]
                .into_iter()
                .filter(|name| sampled(name))
            {
                let sums = pinned(&gpu.request("sum").operand(&x).reduce(over.clone()), algorithm);
                assert!(
                    sums.is_none_or(|sums| sums.to_vec::<u64>().unwrap() == expected),
                    "{algorithm} of {groups}"
                );
            }
        }
    }
}

/// One group fills several teams' parts, and the others start and end anywhere among a team's members.
#[test]
fn a_gpu_s_teams_are_right_for_rows_and_for_columns() {
    let (gpu, mut rng) = (restricted(|r| r.kind(DeviceKind::DiscreteGpu)), Rng::with_seed(4));
    let keys: Vec<u32> =
        (0..9001).map(|at| if at % 2 == 0 { 5 } else { rng.u32(..30).pow(2) / 6 }).collect();
    for (lines, axis, groups) in [(2, 1, 3), (1, 1, 141), (3, 0, 20), (40, 0, 141)] {
        let values: Vec<f32> =
            (0..lines * keys.len()).map(|_| rng.f32() * 2f32.powi(rng.i32(-30..30))).collect();
        let x = gpu
            .array(&values, if axis == 0 { [keys.len(), lines] } else { [lines, keys.len()] })
            .unwrap();
        let over = Reduce::over(axis).by(gpu.vector(&keys), groups).drop_out_of_range();
        let ways = [
            ("argmax", "groups-direct"),
            ("var", "groups-direct"),
            ("var", "groups-sorted"),
            ("sum", "exact-groups-direct"),
        ];
        for (operation, algorithm) in ways.into_iter().filter(|way| sampled((way, lines))) {
            assert_conforms(
                &gpu.request(operation).operand(&x).reduce(over.clone()).algorithm(algorithm),
            );
        }
    }
}

#[test]
fn few_groups_are_read_once_and_many_take_scratch_in_proportion() {
    for kind in [DeviceKind::Cpu, DeviceKind::DiscreteGpu] {
        let gpu = restricted(|r| r.kind(kind));
        let (x, keys) = (gpu.zeros([1 << 23], F32).unwrap(), gpu.zeros([1 << 23], U32).unwrap());
        let mean = |groups| gpu.request("mean").operand(&x).by(&keys, groups);
        let moved = traffic(&mean(100), &x);
        assert!(
            (2.0..if kind == DeviceKind::Cpu { 2.3 } else { 2.1 }).contains(&moved),
            "{kind:?} moves {moved}"
        );
        assert!(crate::support::plan(&mean(1 << 22)).scratch_bytes() < 10 * (4 << 23));
    }
}

#[test]
fn constant_data_has_no_weighted_variance() {
    let gpu = gpu();
    let (x, weights) =
        (gpu.full(1e6 + 0.1, [999], F32).unwrap(), gpu.indices([999]).cast(F32) * 0.37);
    assert_same(x.var(Reduce::all().weights(weights).weighting(Frequency)), &[0.0]);
}

#[test]
fn derivatives_through_all_three_options_agree_with_differences() {
    let gpu = gpu();
    let upload = |values: &[f64]| gpu.vector(values);
    let (x, weights) =
        ([1.0, 4.0, NAN, -2.0, 7.0, 3.0, 5.0, 0.5], [1.0, 2.0, 1.0, 1.5, 3.0, 2.5, 1.0, 2.0]);
    let (keys, mask) =
        (gpu.vector(&[0, 1, 0, 0, -1, 1, 1, 0]), gpu.vector(&[1, 1, 0, 1, 1, 1, 1, 1]));
    let (worth, steps) = (
        upload(&[1.0, -3.0, 2.0]).slice(0, ..2).unwrap(),
        [0.5, -1.0, 1.0, 0.25, 1.0, 2.0, -0.75, 1.5],
    );
    for name in
        ["sum", "mean", "var", "std", "max", "prod"].into_iter().filter(|name| sampled(name))
    {
        let total = |[x, weights]: [Array; 2]| -> Result<Array> {
            let over = Reduce::over(0).by(&keys, 2).mask(&mask);
            (x.reduce(
                name,
                if ["max", "prod"].contains(&name) {
                    over
                } else {
                    over.weights(weights).weighting(Frequency)
                },
            )? * &worth)
                .sum(..)
        };
        let moved = |by: f64| {
            [x, weights].map(|values| {
                upload(&Vec::from_iter(
                    values.iter().zip(steps).map(|(value, step)| value + by * step),
                ))
            })
        };
        let at = |by| floats(&total(moved(by)).unwrap())[0];
        let (slope, [x, weights], steps) =
            ((at(0.01) - at(-0.01)) / 0.02, moved(0.0), upload(&steps));
        let forward = floats(&jvp([&x, &weights], [&steps, &steps], total).unwrap().1)[0];
        let [of_x, of_weights] = grad([&x, &weights], total).unwrap();
        let backward = floats(&((&of_x + of_weights) * &steps).sum(..).unwrap())[0];
        assert!(
            [forward, backward].iter().all(|found| (found - slope).abs() < 2e-3 * slope.abs()),
            "{name}: {forward}, {backward}, {slope}"
        );
        assert_eq!([floats(&of_x)[2], floats(&of_x)[4]], [0.0; 2]);
    }
}

/// Of [1, 5, 2, 9] by the keys [0, 0, 1, 1] in three groups, with the i32 weights [3, 1, 2, 2].
const VERSION_2: &[u8] = include_bytes!("../../../samples/partial-v2.bin");

#[test]
fn partials_take_groups_and_weights_and_a_stored_one_opens() {
    let gpu = gpu();
    let over = |weights: [i32; 2]| {
        Reduce::over(0).by(gpu.vector(&[0, 1]), 3).weights(gpu.vector(&weights))
    };
    let mut partial = gpu.vector(&[5.0f32, 2.0]).partial(over([1, 2])).unwrap();
    partial.add_with(gpu.vector(&[1.0f32, 9.0]), over([3, 2])).unwrap();
    assert!(matches!(partial.add(gpu.vector(&[1.0f32])), Err(Error::InvalidArgument { .. })));
    for partial in [partial, Partial::from_bytes(&gpu, VERSION_2).unwrap()] {
        assert_same(partial.mean(), &[2.0, 5.5, NAN]);
        assert_same(partial.var(), &[4.0, f64::from(49.0f32 / 3.0), NAN]);
        assert_same(partial.min(), &[1.0, 2.0, NAN]);
        assert_same(partial.max(), &[5.0, 9.0, NAN]);
    }
    let mut plain = gpu.vector(&[3.0f32]).partial(0).unwrap();
    plain.add(gpu.vector(&[f32::NAN])).unwrap();
    assert_same(plain.max(), &[NAN]);
}

#[test]
fn bad_input_gets_a_typed_error() {
    let gpu = gpu();
    let (x, keys) = (gpu.zeros([4, 2], F32).unwrap(), gpu.zeros([4], U32).unwrap());
    assert!(matches!(
        x.sum(Reduce::over(0).by(keys.cast(F32), 2)),
        Err(Error::UnsupportedDType { .. })
    ));
    assert!(matches!(x.sum(Reduce::over(1).by(&keys, 2)), Err(Error::ShapeMismatch { .. })));
    assert!(matches!(x.sum(Reduce::all().by(&keys, 2)), Err(Error::InvalidArgument { .. })));
    assert!(matches!(x.median(Reduce::over(0).by(&keys, 2)), Err(Error::InvalidArgument { .. })));
    assert!(matches!(x.max(Reduce::all().weights(&x)), Err(Error::InvalidArgument { .. })));
    assert!(matches!(x.sum(Reduce::all().mask(&keys)), Err(Error::Broadcast { .. })));
    for groups in [4_000_000_000, usize::MAX] {
        assert!(matches!(x.sum(Reduce::over(0).by(&keys, groups)), Err(Error::TooLarge { .. })));
    }
}
