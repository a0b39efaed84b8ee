//! Small matrices, and the lengths and cross products of vectors.

mod known_faults;
pub(crate) mod residuals;

use crate::support::{assert_all_conform, assert_same, floats, gpu, plan, read};
use vkarray::autodiff::grad;
use vkarray::{Array, DType, Error, Request};

/// `operation` on `a` by each algorithm that takes it. Every result of each is given.
fn by_each_algorithm(operation: &str, a: &[&Array]) -> Vec<Vec<Array>> {
    let request =
        a.iter().fold(a[0].context().request(operation), |request, &own| request.operand(own));
    let takes = |name: &&str| {
        let is_native = a[0].dtype() != DType::F64 || a[0].context().device().has_float64();
        *name == "workgroup"
            || (is_native && a[0].shape().iter().rev().take(2).all(|&side| side <= 4))
    };
    ["registers", "workgroup"]
        .into_iter()
        .filter(takes)
        .map(|name| Request::clone(&request).algorithm(name).run_all().unwrap())
        .collect()
}

#[test]
fn a_shape_that_does_not_fit_is_refused_by_name() {
    let gpu = gpu();
    let ones = |shape: &[usize]| gpu.ones(shape, DType::F32).unwrap();
    let (oblong, large) = (ones(&[2, 3]), ones(&[65, 65]));
    for refused in [
        oblong.det(),
        oblong.inv(),
        oblong.cholesky(),
        oblong.eigh().map(|own| own.0),
        oblong.solve(ones(&[2])),
    ] {
        assert!(refused.unwrap_err().to_string().contains("square"));
    }
    for refused in [
        large.det(),
        large.inv(),
        large.svd().map(|own| own.s),
        ones(&[2, 65]).svd().map(|own| own.s),
    ] {
        assert!(matches!(refused, Err(Error::TooLarge { .. })), "{refused:?}");
    }
    for refused in [
        ones(&[3]).det(),
        ones(&[3, 3]).solve(ones(&[2])),
        ones(&[2, 3, 3]).solve(ones(&[2, 3])),
        ones(&[3, 2]).cross(ones(&[3, 2])).eval(),
    ] {
        assert!(refused.is_err());
    }
}

#[test]
fn a_right_side_is_a_vector_only_if_it_has_one_axis() {
    let gpu = gpu();
    let a = gpu.array(&[2.0f32, 0.0, 0.0, 4.0, 0.0, 1.0, 8.0, 0.0], [2, 2, 2]).unwrap();
    let b = gpu.array(&[8.0f32, 16.0, 24.0, 32.0], [2, 2]).unwrap();
    assert_same(a.solve(&b), &[4.0, 8.0, 6.0, 8.0, 3.0, 4.0, 8.0, 16.0]);
    assert_same(a.solve(b.index(0, 0).unwrap()), &[4.0, 4.0, 2.0, 8.0]);
}

#[test]
fn a_singular_matrix_spoils_only_itself() {
    let gpu = gpu();
    let a = gpu.array(&[1.0f32, 2.0, 2.0, 4.0, 0.0, 2.0, 4.0, 0.0], [2, 2, 2]).unwrap();
    for results in by_each_algorithm("inv", &[&a]) {
        assert_same(results[0].slice(0, ..1), &[f64::NAN; 4]);
        assert_eq!(floats(&results[0])[4..], [0.0, 0.25, 0.5, 0.0]);
    }
    for results in by_each_algorithm("det", &[&a]) {
        assert_eq!(floats(&results[0]), [0.0, -8.0]);
    }
}

#[test]
fn no_matrices_and_matrices_of_nothing() {
    let gpu = gpu();
    assert_eq!(gpu.ones([0, 3, 3], DType::F32).unwrap().inv().unwrap().shape(), [0, 3, 3]);
    assert_same(gpu.ones([2, 0, 0], DType::F32).unwrap().det(), &[1.0, 1.0]);
}

#[test]
fn a_length_is_right_whenever_it_fits() {
    let gpu = gpu();
    for scale in [2f32.powi(-100), 1.0, 2f32.powi(100)] {
        let x = gpu.array(&[3.0 * scale, 4.0 * scale, 0.0, 0.0], [2, 2]).unwrap();
        assert_eq!(read::<f32>(x.norm(-1)), [5.0 * scale, 0.0]);
        assert_eq!(read::<f32>(x.normalize(-1)), [0.6, 0.8, 0.0, 0.0]);
    }
}

#[test]
fn a_batch_of_tiny_products_takes_registers() {
    let gpu = gpu();
    let a = (gpu.arange(0, 9000, 1, DType::F32).unwrap() % 7)
        .eval()
        .unwrap()
        .reshape([1000, 3, 3])
        .unwrap();
    let request = gpu.request("matmul").operand(&a).operand(a.permute([0, 2, 1]).unwrap());
    assert_eq!(request.explain().unwrap().chosen(), Some("tiny"));
    assert_eq!(plan(&request).scratch_bytes(), 0);
    assert_all_conform(&gpu, "matmul", &request);
}

#[test]
fn the_gradient_of_a_determinant_is_the_matrix_of_cofactors() {
    let gpu = gpu();
    let a = gpu.array(&[4.0f32, 2.0, 2.0, 2.0], [2, 2]).unwrap();
    assert_same(grad(&a, |a| a.det()), &[2.0, -2.0, -2.0, 4.0]);
}
