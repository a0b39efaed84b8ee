//! Results that other libraries have got wrong.

use super::{MODES, by_each};
use crate::support::{Gpu, assert_same, floats, gpu};
use vkarray::Interpolation::{Linear, Nearest};
use vkarray::{Array, DType, Error, Padding, Request};

const NAN: f32 = f32::NAN;
const INFINITY: f32 = f32::INFINITY;

#[track_caller]
fn assert_all_give(gpu: &Gpu, operation: &str, request: &Request<'_>, expected: &[f32]) {
    for (name, result) in by_each(gpu, operation, request) {
        assert_eq!(
            format!("{:?}", result.cast(DType::F32).to_vec::<f32>().unwrap()),
            format!("{expected:?}"),
            "{name}"
        );
    }
}

fn points(gpu: &Gpu, coordinates: &[f32]) -> Array {
    gpu.array(coordinates, [coordinates.len(), 1]).unwrap()
}

#[test]
fn a_border_is_folded_as_often_as_it_takes() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0, 4.0]);
    let expected: [[f32; 3]; 5] =
        [[0., 0., 0.], [1., 1., 1.], [2., 4., 2.], [1., 1., 2.], [4., 1., 2.]];
    for ((mode, padding), expected) in MODES.into_iter().zip(expected) {
        assert_eq!(x.shift([7], padding).to_vec::<f32>().unwrap(), expected);
        assert_all_give(
            &gpu,
            "shift",
            &gpu.request("shift").operand(&x).parameter("by", 7).parameter("mode", mode),
            &expected,
        );
    }
}

#[test]
fn an_axis_of_one_element_reflects() {
    let gpu = gpu();
    let request = gpu
        .request("filter")
        .operand(gpu.vector(&[5.0f32]))
        .operand(gpu.vector(&[1.0f32, 2.0, 4.0]));
    for (mode, _) in MODES {
        let expected = if mode == "constant" { 10.0 } else { 35.0 };
        assert_all_give(&gpu, "filter", &request.clone().parameter("mode", mode), &[expected]);
    }
}

#[test]
fn no_value_is_carried_past_its_window() {
    let gpu = gpu();
    let of =
        |x: &[f32]| gpu.request("filter").operand(gpu.vector(x)).operand(gpu.vector(&[1.0f32; 3]));
    assert_all_give(
        &gpu,
        "filter",
        &of(&[3.0, NAN, 3.0, 3.0, 3.0, 3.0]),
        &[NAN, NAN, NAN, 9.0, 9.0, 9.0],
    );
    assert_all_give(&gpu, "filter", &of(&[1e30, 1.0, 1.0, 1.0, 1.0]), &[2e30, 1e30, 3.0, 3.0, 3.0]);
}

#[test]
fn a_narrow_gaussian_changes_nothing() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 5.0, 2.0]);
    for sigma in [0.0, 1e-30] {
        assert_same(x.gaussian(sigma, Padding::Edge), &[1.0, 5.0, 2.0]);
    }
    for sigma in [-1.0, f64::NAN] {
        assert!(matches!(
            x.gaussian(sigma, Padding::Edge),
            Err(Error::InvalidParameter { name: "sigma", .. })
        ));
    }
}

#[test]
fn blurring_and_resizing_keep_a_flat_image() {
    let gpu = gpu();
    for (value, sigma, side) in [(3u8, 0.5, 5), (180, 3.0, 5), (180, 3.0, 70), (255, 1.0, 70)] {
        let (x, flat) = (
            gpu.full(value, [side, side], DType::U8).unwrap(),
            vec![f32::from(value); side * side],
        );
        for mode in ["edge", "symmetric"] {
            let request = gpu
                .request("gaussian")
                .operand(&x)
                .parameter("sigma", sigma)
                .parameter("mode", mode);
            assert_all_give(&gpu, "gaussian", &request, &flat);
        }
        assert_all_give(
            &gpu,
            "resize",
            &gpu.request("resize").operand(&x).parameter("shape", [1, 3]),
            &flat[..3],
        );
    }
}

#[test]
fn a_coordinate_never_overflows() {
    let gpu = gpu();
    let x = gpu.vector(&[10, 20, 40]);
    for dtype in [DType::F32, DType::F64] {
        let at = |coordinates: &[f32]| points(&gpu, coordinates).cast(dtype);
        let far = at(&[3e9, 1e30, -3e9, NAN, INFINITY, -INFINITY]);
        assert_same(
            x.sample(&far, Linear, Padding::Edge).eval(),
            &[40.0, 40.0, 10.0, f64::NAN, 40.0, 10.0],
        );
        assert_same(x.sample(&far, Nearest, -1).eval(), &[-1.0; 6]);
        // Even powers of two leave 1 when they are divided by 3, and odd ones 2.
        let powers = at(&[
            2f32.powi(32),
            -2f32.powi(32),
            2f32.powi(127),
            2f32.powi(64),
            -2f32.powi(95),
            INFINITY,
        ]);
        assert_same(
            x.sample(powers, Linear, Padding::Wrap).eval(),
            &[20.0, 40.0, 40.0, 20.0, 20.0, f64::NAN],
        );
    }
    let whole = gpu.array(&[i64::MAX, i64::MIN, -1], [3, 1]).unwrap();
    assert_same(x.sample(&whole, Nearest, Padding::Wrap).eval(), &[20.0, 20.0, 40.0]);
    assert_same(x.sample(&whole, Nearest, Padding::Edge).eval(), &[40.0, 10.0, 10.0]);
}

#[test]
fn every_f32_coordinate_repeats_exactly() {
    let (gpu, mut rng) = (gpu(), fastrand::Rng::with_seed(4));
    let coordinates = Vec::from_iter(
        (0..4000).map(|_| f32::from_bits(rng.u32(..)).floor()).filter(|own| own.is_finite()),
    );
    for extent in [1, 7, 1000, (1 << 24) + 1, (1 << 30) - 1, 1 << 30] {
        for (padding, period) in [(Padding::Wrap, extent), (Padding::Symmetric, 2 * extent)] {
            let phases =
                coordinates.iter().map(|&own| f64::from(own).rem_euclid(period as f64).abs());
            let expected =
                Vec::from_iter(phases.map(|phase| phase.min((2 * extent - 1) as f64 - phase)));
            assert_same(
                gpu.indices([extent]).sample(points(&gpu, &coordinates), Nearest, padding).eval(),
                &expected,
            );
        }
    }
}

#[test]
fn the_border_applies_to_each_neighbour() {
    let gpu = gpu();
    let request = gpu
        .request("sample")
        .operand(gpu.vector(&[10, 20, 40]))
        .operand(points(&gpu, &[-0.25, 2.5]));
    let expected = [[32.5, 70.0], [10.0, 40.0], [12.5, 30.0], [10.0, 40.0], [17.5, 25.0]];
    for ((mode, _), expected) in MODES.into_iter().zip(expected) {
        assert_all_give(
            &gpu,
            "sample",
            &request.clone().parameter("mode", mode).parameter("value", 100),
            &expected,
        );
    }
}

#[test]
fn a_neighbour_of_no_weight_spreads_nothing() {
    let gpu = gpu();
    let x = gpu.vector(&[NAN, 7.0, INFINITY]);
    assert_same(x.sample(points(&gpu, &[1.0]), Linear, Padding::Edge).eval(), &[7.0]);
    assert_all_give(
        &gpu,
        "resize",
        &gpu.request("resize").operand(&x).parameter("shape", 3),
        &[NAN, 7.0, INFINITY],
    );
    let tripled = [NAN, NAN, NAN, NAN, 7.0, INFINITY, INFINITY, INFINITY, INFINITY];
    assert_all_give(
        &gpu,
        "resize",
        &gpu.request("resize").operand(&x).parameter("shape", 9),
        &tripled,
    );
}

#[test]
fn resizing_aligns_the_centres_of_pixels() {
    let gpu = gpu();
    assert_same(gpu.indices([6]).resize([3], Nearest), &[1.0, 3.0, 5.0]);
    let request = gpu.request("resize").operand(gpu.vector(&[8, 16])).parameter("shape", 4);
    assert_all_give(&gpu, "resize", &request, &[8.0, 10.0, 14.0, 16.0]);
}

#[test]
fn one_axis_may_grow_while_another_shrinks() {
    let gpu = gpu();
    let request = gpu
        .request("resize")
        .operand(gpu.array(&[3, 6, 12], [1, 3]).unwrap())
        .parameter("method", "area");
    for (shape, expected) in [([2, 1], &[7.0, 7.0][..]), ([2, 2], &[4.0, 10.0, 4.0, 10.0])] {
        for (name, result) in by_each(&gpu, "resize", &request.clone().parameter("shape", shape)) {
            // A third is no float, so a weight is rounded.
            let is_near = |(own, expected): (&f64, &f64)| {
                (own / expected - 1.0).abs() <= 2.0 * f64::from(f32::EPSILON)
            };
            assert!(
                result.shape() == shape && floats(&result).iter().zip(expected).all(is_near),
                "{name}: {result}"
            );
        }
    }
}
