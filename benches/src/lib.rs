//! What the benchmarks share.

use std::time::Instant;
use vkarray::{Context, Result};

/// The middle one of `values`, of which there must be some.
pub fn median<T: Copy + PartialOrd>(mut values: Vec<T>) -> T {
    let middle = values.len() / 2;
    *values
        .select_nth_unstable_by(middle, |a, b| {
            a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)
        })
        .1
}

/// The median time in microseconds that `run` takes for each of `jobs`. They take `turns`, so that they meet the same noise.
///
/// # Errors
/// The first of any run.
pub fn medians_in_turns<J>(
    turns: usize,
    jobs: &mut [J],
    run: impl Fn(&mut J) -> Result<()>,
) -> Result<Vec<f64>> {
    let mut times = vec![Vec::new(); jobs.len()];
    for _ in 0..turns {
        for (times, job) in times.iter_mut().zip(&mut *jobs) {
            let start = Instant::now();
            run(job)?;
            times.push(1e6 * start.elapsed().as_secs_f64());
        }
    }
    Ok(times.into_iter().map(median).collect())
}

/// [`medians_in_turns`] of pieces of `work` on one context, each waited for.
///
/// # Errors
/// The first of any piece.
pub fn median_times<const N: usize>(
    gpu: &Context,
    turns: usize,
    mut work: [&mut dyn FnMut() -> Result<()>; N],
) -> Result<[f64; N]> {
    let medians = medians_in_turns(turns, &mut work, |work| work().and_then(|()| gpu.sync()))?;
    Ok(std::array::from_fn(|at| medians[at]))
}
