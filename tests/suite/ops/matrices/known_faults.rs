//! What other libraries got wrong about small matrices.

use super::by_each_algorithm;
use super::residuals::{check_eigh, check_svd};
use crate::support::{floats, gpu, read};
use vkarray::Array;

#[track_caller]
fn assert_near(actual: &Array, expected: &[f64]) {
    let actual = floats(actual);
    let is_near = |(a, b): (&f64, &f64)| {
        (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-6 * if *b == 0.0 { 1.0 } else { b.abs() }
    };
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_near),
        "{actual:?} is not {expected:?}"
    );
}

#[test]
fn the_size_of_the_determinant_does_not_decide_what_is_singular() {
    let gpu = gpu();
    for scale in [2f32.powi(-60), 2f32.powi(60)] {
        let a = gpu
            .array(
                &[2.0, 1.0, 0.0, 1.0, 2.0, 1.0, 0.0, 1.0, 2.0].map(|own: f32| own * scale),
                [3, 3],
            )
            .unwrap();
        let inverse = [3.0, -2.0, 1.0, -2.0, 4.0, -2.0, 1.0, -2.0, 3.0]
            .map(|own| own / (4.0 * f64::from(scale)));
        by_each_algorithm("inv", &[&a])
            .iter()
            .for_each(|results| assert_near(&results[0], &inverse));
    }
}

#[test]
fn rows_may_differ_in_scale_by_more_than_a_float_holds() {
    let gpu = gpu();
    let (large, small) = (2f32.powi(70), 2f32.powi(-70));
    let a = gpu
        .array(
            &[large, 2.0 * large, 3.0 * small, small, 2f32.powi(122), 0.0, 0.0, 2f32.powi(-121)],
            [2, 2, 2],
        )
        .unwrap();
    let (first, b) = (a.index(0, 0).unwrap(), gpu.vector(&[3.0 * large, 4.0 * small]));
    let [large, small] = [large, small].map(f64::from);
    let inverses = [
        -0.2 * small,
        0.4 * large,
        0.6 * small,
        -0.2 * large,
        2f64.powi(-122),
        0.0,
        0.0,
        2f64.powi(121),
    ];
    for (operation, operands, expected) in [
        ("det", &[&a][..], &[-5.0, 2.0][..]),
        ("inv", &[&a], &inverses),
        ("solve", &[&first, &b], &[1.0, 1.0]),
    ] {
        by_each_algorithm(operation, operands)
            .iter()
            .for_each(|results| assert_near(&results[0], expected));
    }
}

#[test]
fn a_failed_cholesky_does_not_look_like_a_result() {
    let gpu = gpu();
    let a = gpu
        .array(&[4.0f32, 2.0, 2.0, 10.0, 1.0, 3.0, 3.0, 1.0, 4.0, 2.0, 2.0, 1.0], [3, 2, 2])
        .unwrap();
    let expected = [&[2.0, 0.0, 1.0, 3.0][..], &[f64::NAN; 8]].concat();
    by_each_algorithm("cholesky", &[&a])
        .iter()
        .for_each(|results| assert_near(&results[0], &expected));
}

#[test]
fn repeated_eigenvalues_have_orthonormal_vectors() {
    let gpu = gpu();
    let entries = [
        [7.0f32, 0.0, 0.0, 0.0, 3.0, 0.0, 0.0, 0.0, 3.0],
        [3.0, 1.0, 1.0, 1.0, 3.0, 1.0, 1.0, 1.0, 3.0],
        [0.0; 9],
    ];
    let a = gpu.array(entries.as_flattened(), [3, 3, 3]).unwrap();
    for results in by_each_algorithm("eigh", &[&a]) {
        assert_near(&results[0], &[3.0, 3.0, 7.0, 2.0, 2.0, 5.0, 0.0, 0.0, 0.0]);
        check_eigh(&a, &results);
    }
}

#[test]
fn singular_values_may_be_equal_or_zero_and_no_entry_is_squared() {
    let gpu = gpu();
    let scaled = |scale: f32| {
        (
            vec![3.0 * scale, 0.0, 4.0 * scale, 5.0 * scale],
            [45f64, 5.0].map(|own| own.sqrt() * f64::from(scale)).to_vec(),
        )
    };
    for (entries, values) in [
        (vec![0.0f32, -3.0, 3.0, 0.0], vec![3.0, 3.0]),
        (vec![2.0, 0.0, 0.0, 0.0, -5.0, 0.0, 0.0, 0.0, 3.0], vec![5.0, 3.0, 2.0]),
        (vec![3.0, 3.0, 4.0, 4.0], vec![50f64.sqrt(), 0.0]),
        scaled(2f32.powi(-80)),
        scaled(2f32.powi(80)),
        (vec![1.0, 1.0, 0.0, 2f32.powi(-14)], vec![std::f64::consts::SQRT_2, 4.315_837e-5]),
    ] {
        let a = gpu.array(&entries, [1, values.len(), values.len()]).unwrap();
        for results in by_each_algorithm("svd", &[&a]) {
            assert_near(&results[1], &values);
            check_svd(&a, &results);
        }
    }
}

#[test]
fn an_iteration_ends_on_any_data() {
    let gpu = gpu();
    let diagonal = |first| [first, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
    let a = gpu
        .array([diagonal(f32::INFINITY), [f32::NAN; 9], diagonal(1.0)].as_flattened(), [3, 3, 3])
        .unwrap();
    for (operation, values) in [("eigh", 0), ("svd", 1)] {
        for results in by_each_algorithm(operation, &[&a]) {
            assert_near(&results[values], &[&[f64::NAN; 6][..], &[1.0; 3]].concat());
            assert!(
                results.iter().all(|own| floats(&own.slice(0, ..2).unwrap())
                    .iter()
                    .all(|entry| entry.is_nan()))
            );
        }
    }
}

#[test]
fn the_axis_of_a_cross_product_is_not_guessed_from_its_length() {
    let gpu = gpu();
    let a = gpu.array(&[1, 2, 3, 4, 5, 6, 7, 8, 10], [3, 3]).unwrap();
    let up = gpu.array([[0, 0, 1]; 3].as_flattened(), [3, 3]).unwrap();
    assert_eq!(read::<i32>(a.cross(&up).eval()), [2, -1, 0, 5, -4, 0, 8, -7, 0]);
}
