//! The compiler of captures.

mod chains;
mod control;
mod extensions;
mod networks;
mod patterns;
mod random;
mod rules;

use crate::support::floats;
use vkarray::{Array, Context, Counters, DType, Result, Sequence};

/// Small multiples of an eighth, so that sums and products of a few are exact.
fn data(gpu: &Context, shape: &[usize], seed: u64) -> Array {
    let mut rng = fastrand::Rng::with_seed(seed);
    let values: Vec<_> =
        (0..shape.iter().product()).map(|_| rng.i32(-16..=16) as f32 / 8.0).collect();
    gpu.array(&values, shape).unwrap()
}

fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64, what: impl std::fmt::Display) {
    let scale = expected.iter().filter(|x| x.is_finite()).fold(1.0f64, |most, x| most.max(x.abs()));
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (at, (a, b)) in actual.iter().zip(expected).enumerate() {
        assert!(
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= tolerance * scale,
            "{a} is not {b}, at {at} of {what}"
        );
    }
}

/// Captures `program` and runs it once. Gives its result, its sequence, and what both steps took.
fn run<T>(gpu: &Context, program: impl FnOnce() -> Result<T>) -> (T, Sequence, Counters) {
    let before = gpu.counters();
    let (result, mut sequence) = gpu.capture(program).unwrap();
    sequence.replay().unwrap();
    gpu.sync().unwrap();
    (result, sequence, gpu.counters() - before)
}

/// Checks that `program` gives compiled what it gives call by call, in this many dispatches. Returns what it took.
#[track_caller]
fn assert_runs_in(dispatches: u64, gpu: &Context, program: impl Fn() -> Result<Array>) -> Counters {
    let (result, sequence, took) = run(gpu, &program);
    let tolerance = if result.dtype() == DType::F16 { 2e-3 } else { 2e-6 };
    assert_close(&floats(&result), &floats(&program().unwrap()), tolerance, sequence.explain());
    assert_eq!(
        [took.dispatches, sequence.explain().dispatches() as u64],
        [dispatches; 2],
        "{}",
        sequence.explain()
    );
    took
}

/// Checks that `program` is one dispatch, which allocates only its result.
#[track_caller]
fn assert_one_kernel(gpu: &Context, program: impl Fn() -> Result<Array>) {
    let took = assert_runs_in(1, gpu, program);
    assert_eq!([took.allocations, took.scratch_bytes], [1, 0]);
}
