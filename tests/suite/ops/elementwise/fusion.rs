//! What fusion saves, by the counters, and expressions too large for one kernel.

use crate::support::{Gpu, assert_conforms, both_kinds, floats, gpu, read, restricted};
use vkarray::{Array, Counters, DType, Expr, Reduce, Result, f16};

fn counted(gpu: &Gpu, work: impl FnOnce() -> Result<Array>) -> (Array, Counters) {
    let before = gpu.counters();
    (work().unwrap(), gpu.counters() - before)
}

#[test]
fn variance_about_a_given_mean_allocates_only_its_result() {
    for gpu in both_kinds() {
        // Each row and each column holds 0 to 999 once.
        let values: Vec<_> = (0..1_000_000).map(|i| ((i + i / 1000) % 1000) as f32).collect();
        let x = gpu.array(&values, [1000, 1000]).unwrap();
        for axis in 0..2 {
            let mean = gpu.full(499.5, [1000], DType::F32).unwrap();
            let (var, used) = counted(&gpu, || x.var(Reduce::over(axis).mean(&mean)));
            assert_eq!((used.allocations, used.allocated_bytes), (1, 4000));
            assert!(used.scratch_bytes <= 40_000, "{used:?}");
            assert!(floats(&var).iter().all(|v| (v / (1000.0 * 1001.0 / 12.0) - 1.0).abs() < 1e-6));
        }
    }
}

#[test]
fn the_mean_of_a_function_is_one_dispatch() {
    for gpu in both_kinds() {
        let x = gpu.full(std::f32::consts::PI, [10_000, 1000], DType::F32).unwrap();
        let (mean, used) = counted(&gpu, || x.sqrt().mean(1));
        assert_eq!(
            (used.dispatches, used.allocations, used.allocated_bytes, used.scratch_bytes),
            (1, 1, 40_000, 0)
        );
        assert!(floats(&mean).iter().all(|m| format!("{m:.5}") == "1.77245"));
    }
}

#[test]
fn mean_and_variance_together_take_one_pass() {
    let gpu = gpu();
    let x = gpu.array(&[1.0f32, 2.0, 6.0, 5.0, 5.0, f32::INFINITY], [2, 3]).unwrap();
    let before = gpu.counters();
    let (mean, var) = x.mean_var(1).unwrap();
    assert_eq!((gpu.counters() - before).dispatches, 1);
    assert_eq!(format!("{mean} {var}"), "[3, inf] [7, NaN]");
}

#[test]
fn a_thousand_scalars_build_one_pipeline() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0]);
    for k in 0..1000 {
        assert_eq!(read::<f32>((&x * k + 1).eval()), [k as f32 + 1.0, 2.0 * k as f32 + 1.0]);
    }
    assert_eq!(gpu.counters().pipelines, 1);
}

#[test]
fn a_shared_subexpression_is_computed_once() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 3.0]);
    // As a tree, this would have 2^60 nodes.
    let shared = (0..60).fold(Expr::from(&x), |y, _| &y + &y);
    let (sum, used) = counted(&gpu, || shared.sum(..));
    assert_eq!((floats(&sum), used.dispatches), (vec![2f64.powi(62)], 1));
    // Twenty of these would not fit in one kernel.
    let repeated = (0..19).fold(x.sin(), |y, _| y + x.sin());
    assert_eq!(counted(&gpu, || repeated.eval()).1.dispatches, 1);
}

/// 200 steps over 20 broadcast inputs, with shared parts.
fn large_expression(gpu: &Gpu, dtype: DType) -> Expr {
    let mut rng = fastrand::Rng::with_seed(9);
    let input = |i: usize| {
        let shape = [[6, 5], [6, 1], [1, 5]][i % 3];
        let values: Vec<_> =
            (0..shape[0] * shape[1]).map(|_| f16::from_f32(0.5 + rng.f32())).collect();
        Expr::from(gpu.array(&values, shape).unwrap().cast(dtype).eval().unwrap())
    };
    let mut values: Vec<_> = (0..20).map(input).collect();
    for step in 0..200 {
        let other = if step < 20 || step % 5 > 0 { step % 20 } else { rng.usize(..values.len()) };
        let (last, other) = (&values[values.len() - 1], &values[other]);
        values.push(
            [last + other, last * other, last - other, last.clamp(-9, 9)]
                [step % 4 * usize::from(step >= 20)]
            .clone(),
        );
    }
    values.pop().unwrap()
}

#[test]
fn cutting_a_large_expression_changes_no_result() {
    let (roomy, tight) = (gpu(), restricted(|r| r.max_bindings(4)));
    for dtype in [DType::F32, DType::F16] {
        let (whole, cut) = (large_expression(&roomy, dtype), large_expression(&tight, dtype));
        assert_conforms(&tight.request("map").operand(&cut));
        assert_conforms(&tight.request("var").operand(&cut).reduce(0));
        let (result, used) = counted(&tight, || cut.eval());
        assert!(used.dispatches > 10);
        assert!(floats(&result).iter().all(|x| x.is_finite()));
        assert_eq!(result.to_bytes().unwrap(), whole.eval().unwrap().to_bytes().unwrap());
    }
}

#[test]
fn a_very_deep_expression_needs_neither_stack_nor_memory() {
    let gpu = gpu();
    let deep = (0..100_000).fold(Expr::from(gpu.vector(&[0, 5])), |y, _| y + 1);
    let (result, used) = counted(&gpu, || deep.eval());
    assert_eq!(result.to_vec::<i32>().unwrap(), [100_000, 100_005]);
    assert!(used.device_allocations < 20 && used.pipelines <= 2, "{used:?}");
}
