//! Memory grows no faster than the job. `VKARRAY_TEST_SCALE` makes the jobs longer.

use crate::support::{Gpu, gpu, read, scale};
use vkarray::DType::F32;
use vkarray::{Array, Expr, Result, autodiff::grad};

const MIB: u64 = 1 << 20;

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

#[test]
fn the_gradient_of_an_unevaluated_chain_takes_few_pipelines_and_linear_work() {
    let gpu = gpu();
    let (x, p) = (gpu.ones([1024], F32).unwrap(), gpu.ones([], F32).unwrap());
    let run = |links: usize| {
        let (before, start) = (gpu.counters(), std::time::Instant::now());
        let chain = |p: Array| (0..links).fold(Expr::from(&x), |x, _| x * &p + 2.0).mean(..);
        // At p = 1, the slope is the sum of the values before each link.
        assert_eq!(read::<f32>(grad(&p, chain)), [(links * links) as f32]);
        let since = gpu.counters() - before;
        println!("{links} links: {:?}, {since:?}", start.elapsed());
        since
    };
    let (short, long) = (run(100 * scale()), run(1000 * scale()));
    assert!(short.pipelines.max(long.pipelines) <= 20);
    assert!(long.dispatches <= 11 * short.dispatches);
    assert!(long.allocated_bytes <= 11 * short.allocated_bytes);
}

#[test]
fn a_capture_reuses_memory_as_ordinary_calls_do() {
    let steps = 200 * scale();
    type Calls<'a> = &'a dyn Fn() -> Result<Array>;
    let held_by = |run: &dyn Fn(&Gpu, Calls<'_>) -> Result<Array>| {
        let gpu = gpu();
        let x = gpu.ones([1_000_000], F32).unwrap();
        let calls = || (0..steps).try_fold(x.clone(), |h, _| (h + &x).eval());
        measured(&gpu, run(&gpu, &calls))
    };
    let plain = held_by(&|_, calls| calls());
    let warmed = held_by(&|gpu, calls| gpu.warm_up(calls).and_then(|()| calls()));
    let captured = held_by(&|gpu, calls| {
        let (result, mut sequence) = gpu.capture(calls)?;
        sequence.replay().and_then(|()| sequence.replay()).map(|()| result)
    });
    println!("{plain:?}, warmed up {warmed:?}, captured {captured:?}");
    assert_eq!([plain.0, warmed.0, captured.0], [steps as f32 + 1.0; 3]);
    assert!(warmed.1.max(captured.1) <= 2 * plain.1);
}

#[test]
fn a_capture_never_reuses_what_is_held_or_was_handed_out() {
    let gpu = gpu();
    let x = gpu.ones([64], F32).unwrap();
    let calls = || {
        let (handed_out, kept) = ((&x * 2.0).eval()?.raw().buffer, (&x * 3.0).eval()? * 1.0);
        for _ in 0..50 {
            let later = gpu.array(&[7.0f32; 64], [64])?;
            assert_ne!((later + 1.0).eval()?.raw().buffer, handed_out);
        }
        kept.sum(..)
    };
    let (sum, mut sequence) = gpu.capture(calls).unwrap();
    sequence.replay().unwrap();
    assert_eq!(sum.item(), Ok(192.0f32));
}
