//! Chains of calls on tiny matrices.

use super::{assert_one_kernel, assert_runs_in, data};
use crate::support::gpu;
use vkarray::{Array, DType, Result, Svd};

fn transposed(batch: &Array) -> Result<Array> {
    batch.permute([0, 2, 1])
}

#[test]
fn a_chain_on_one_batch_is_one_kernel() {
    let gpu = gpu();
    let a = (data(&gpu, &[500, 3, 3], 1) + gpu.eye(3, DType::F32).unwrap() * 7).eval().unwrap();
    assert_one_kernel(&gpu, || {
        (0..3).try_fold(a.clone(), |r, _| ((&r + transposed(&r.inv()?)?) * 0.5).eval())
    });
    assert_one_kernel(&gpu, || {
        let Svd { u, vh, .. } = a.svd()?;
        u.matmul(vh)
    });
    assert_one_kernel(&gpu, || a.matmul(transposed(&a)?)?.cholesky()?.det()?.sqrt().eval());
}

#[test]
fn a_read_across_matrices_ends_a_chain() {
    let gpu = gpu();
    let a = (data(&gpu, &[500, 2, 2], 2) + gpu.eye(2, DType::F32).unwrap() * 5).eval().unwrap();
    assert_runs_in(2, &gpu, || {
        let inverse = a.inv()?;
        inverse.flip(0)?.solve(&inverse)
    });
}

#[test]
fn a_chain_does_not_overwrite_a_matrix_that_its_whole_batch_shares() {
    let gpu = gpu();
    let (a, b) = ((gpu.eye(3, DType::F32).unwrap() * 2).eval().unwrap(), data(&gpu, &[3, 3, 1], 3));
    let ((), _, took) = super::run(&gpu, || a.assign(a.solve(&b)?.index(2, 0)? * 2));
    assert_eq!((a.to_vec::<f32>(), took.dispatches), (b.to_vec(), 2));
}
