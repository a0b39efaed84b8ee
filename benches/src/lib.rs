//! What the benchmarks share.

use std::time::Instant;
use vkarray::{Context, Result};

/// The median time of each piece of `work` in microseconds, waited for. They take `turns`, so that they meet the same noise.
///
/// # Errors
/// The first of any piece.
pub fn median_times<const N: usize>(
    gpu: &Context,
    turns: usize,
    mut work: [&mut dyn FnMut() -> Result<()>; N],
) -> Result<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..turns {
        for (times, work) in times.iter_mut().zip(&mut work) {
            let start = Instant::now();
            work().and_then(|()| gpu.sync())?;
            times.push(1e6 * start.elapsed().as_secs_f64());
        }
    }
    Ok(times.map(|mut own| *own.select_nth_unstable_by(turns / 2, f64::total_cmp).1))
}
