mod expressions;
mod filters;
mod known_faults;
mod mistakes;

use crate::support::{Gpu, pinned};
use vkarray::{Array, Padding, Request};

const MODES: [(&str, Padding); 5] = [
    ("constant", Padding::Constant(vkarray::Scalar::Integer(0))),
    ("edge", Padding::Edge),
    ("reflect", Padding::Reflect),
    ("symmetric", Padding::Symmetric),
    ("wrap", Padding::Wrap),
];

/// Small whole numbers in no order, so that sums of their products are exact.
pub(super) fn jumbled(gpu: &vkarray::Context, shape: &[usize]) -> Array {
    let mut rng = fastrand::Rng::with_seed(shape.iter().sum::<usize>() as u64);
    let values = Vec::from_iter((0..shape.iter().product()).map(|_| rng.i8(-9..10) as f32));
    gpu.array(&values, shape).unwrap()
}

/// The result of each algorithm of `operation` that takes `request`, with that algorithm's name.
fn by_each(gpu: &Gpu, operation: &str, request: &Request<'_>) -> Vec<(String, Array)> {
    let run = |name: String| pinned(request, &name).map(|result| (name, result));
    let all = Vec::from_iter(gpu.algorithms(operation).into_iter().filter_map(run));
    assert!(!all.is_empty());
    all
}

#[test]
fn the_kernel_of_a_filter_of_nothing_has_a_gradient_of_zeros() {
    let gpu = crate::support::gpu();
    let (x, kernel) = (gpu.vector::<f32>(&[]), gpu.vector(&[1.0f32, 2.0, 3.0]));
    let slopes = vkarray::autodiff::grad(&kernel, |kernel| {
        x.filter(kernel, vkarray::Padding::Edge)?.sum(..)
    });
    crate::support::assert_same(slopes, &[0.0; 3]);
}
