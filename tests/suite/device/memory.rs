//! Memory grows no faster than the job. `VKARRAY_TEST_SCALE` makes the jobs longer.

use crate::support::{Gpu, gpu, read};
use vkarray::DType::F32;
use vkarray::{Array, Expr, Result, autodiff::grad};

const MIB: u64 = 1 << 20;

fn scale() -> usize {
    std::env::var("VKARRAY_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// The result's first element, and the MiB that the context then holds.
fn measured(gpu: &Gpu, result: Result<Array>) -> (f32, u64) {
    let flat = result.and_then(|result| result.reshape([result.len()]));
    let first = read::<f32>(flat.and_then(|flat| flat.slice(0, ..1)))[0];
    (first, gpu.memory_used() / MIB)
}

#[test]
fn the_gradient_of_a_loop_over_rows_is_linear_in_them() {
    let (gpu, rows) = (gpu(), 800 * scale());
    let x = gpu.ones([rows, 1024], F32).unwrap();
    let before = gpu.counters();
    let slopes = grad(&x, |x| {
        let step = |h: Array, row| (h * 0.5 + x.index(0, row as isize)?).eval();
        (0..rows).try_fold(gpu.zeros([1024], F32)?, step)?.sum(..)
    })
    .unwrap();
    let last_rows = slopes.slice(0, -3..).and_then(|last| last.index(1, 0));
    assert_eq!(read::<f32>(last_rows), [0.25, 0.5, 1.0]);
    let (held, made) = (gpu.memory_used() / MIB, (gpu.counters() - before).allocated_bytes / MIB);
    println!("{rows} rows: {held} MiB held, {made} MiB made");
    assert!(held.max(made) < 32 * scale() as u64, "{held} MiB held, {made} MiB made");
}

#[test]
fn a_long_sum_takes_the_same_memory_whichever_side_it_grows_on() {
    let run = |add: fn(Expr, Expr) -> Expr| {
        let gpu = gpu();
        let x = gpu.ones([1 << 18], F32).unwrap();
        let term = || {
            let s = &x - 1.0;
            &s * s.exp() + 1.0
        };
        measured(&gpu, (0..200 * scale()).fold((&x).into(), |total, _| add(total, term())).eval())
    };
    let (left, right) = (run(|total, term| total + term), run(|total, term| term + total));
    println!("{left:?} and {right:?}");
    assert_eq!((left.0, right), (1.0 + 200.0 * scale() as f32, left));
    assert!(left.1 < 48, "{} MiB", left.1);
}

#[test]
fn spare_memory_stays_within_the_most_that_was_live() {
    let (gpu, largest) = (gpu(), 80 * scale().min(3) as u64);
    for mib in (8..=largest).step_by(8) {
        gpu.zeros([(mib * MIB / 4) as usize], F32).and_then(|_| gpu.sync()).unwrap();
    }
    println!("{largest} MiB live, {} MiB held", gpu.memory_used() / MIB);
    assert!(gpu.memory_used() <= 2 * largest * MIB, "{}", gpu.memory_used());
}
