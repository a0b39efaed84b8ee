//! Times a piece of work, and counts what it takes.

use std::error::Error;
use std::time::{Duration, Instant};
use vkarray::Context;

pub(crate) type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MIN_TURNS: usize = 3;
const MAX_TURNS: usize = 9;
/// No further turn starts after this long.
const PATIENCE: Duration = Duration::from_millis(30);

/// What one run of some work takes.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// The least of several runs, until the device has finished.
    pub(crate) seconds: f64,
    pub(crate) dispatches: u64,
    /// The bytes of results, temporaries and scratch.
    pub(crate) bytes: u64,
}

impl Cost {
    /// The cost of `work`, once a first run has built its pipelines.
    pub(crate) fn of<T>(gpu: &Context, work: impl Fn() -> Result<T>) -> Result<Self> {
        let before = gpu.counters();
        work()?;
        gpu.sync()?;
        let (counted, start, mut seconds) = (gpu.counters() - before, Instant::now(), f64::MAX);
        for _ in (0..MAX_TURNS).take_while(|&turn| turn < MIN_TURNS || start.elapsed() < PATIENCE) {
            let (turn, _result) = (Instant::now(), work()?);
            gpu.sync()?;
            seconds = seconds.min(turn.elapsed().as_secs_f64());
        }
        let bytes = counted.allocated_bytes + counted.scratch_bytes;
        Ok(Self { seconds, dispatches: counted.dispatches, bytes })
    }
}
