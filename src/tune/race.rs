//! Candidates take turns, and clear losers drop out.

use super::runner::{Runner, Twin};
use crate::device::Captured;
use crate::error::Result;

const ROUNDS: usize = 7;
/// After each round, a runner whose best time is above this multiple of the lead's is dropped.
const MARGINS: [f64; ROUNDS] = [3.0, 1.6, 1.3, 1.3, 1.2, 1.2, 1.2];

/// Runs `rounds` more rounds. The first runner is the default, which is never dropped, since each gain
/// is measured against it. `time` runs a runner once and notes its time, or says to stop.
pub(super) fn race(
    runners: &mut [Runner],
    rounds: usize,
    mut time: impl FnMut(&Captured, &mut [Twin]) -> Result<bool>,
) -> Result<bool> {
    for _ in 0..rounds {
        let lead = runners.iter().filter_map(Runner::best).min().unwrap_or_default();
        for (position, runner) in runners.iter_mut().enumerate() {
            let margin = MARGINS[runner.twins[0].times.0.len().clamp(1, ROUNDS) - 1];
            let is_dropped = position > 0
                && runner.best().is_some_and(|best| best.div_duration_f64(lead) > margin);
            if let Ok(commands) = &runner.commands
                && !is_dropped
                && !time(commands, &mut runner.twins)?
            {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// The rounds that pick the algorithms whose variants are tried, and those that follow.
pub(super) const HEATS: usize = 2;
pub(super) const FINALS: usize = ROUNDS;
