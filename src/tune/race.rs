//! Candidates take turns, and clear losers drop out.

use super::Candidate;
use crate::device::Captured;
use crate::error::Result;
use crate::registry::Timing;
use std::time::Duration;

const ROUNDS: usize = 7;
/// After each round, a runner whose best time is above this multiple of the lead's is dropped.
const MARGINS: [f64; ROUNDS] = [3.0, 1.6, 1.3, 1.3, 1.2, 1.2, 1.2];
/// A shorter run is repeated, so that the clock's grain and the cost of starting matter less.
const SHORTEST_RUN: Duration = Duration::from_micros(300);
const MAX_REPEATS: u32 = 16;

pub(super) struct Runner {
    pub(super) candidate: Candidate,
    pub(super) digest: u64,
    /// None if it was wrong.
    pub(super) commands: Option<Captured>,
    pub(super) times: Vec<Duration>,
}

impl Runner {
    pub(super) fn timing(&self) -> Timing {
        let median = |mut times: Vec<Duration>| {
            times.sort_unstable();
            times.get(times.len().saturating_sub(1) / 2).copied()
        };
        let time = median(self.times.clone());
        let noise =
            median(self.times.iter().map(|run| run.abs_diff(time.unwrap_or_default())).collect());
        let Candidate { algorithm, variant, .. } = self.candidate.clone();
        Timing {
            algorithm,
            variant,
            time,
            noise: noise.unwrap_or_default(),
            is_default: false,
            digest: self.digest,
        }
    }

    fn best(&self) -> Option<Duration> {
        self.times.iter().min().copied()
    }
}

/// Runs `rounds` more rounds. The first runner is the default, which is never dropped, since each gain
/// is measured against it. `time` gives one run's time, from so many repeats, or `None` to stop.
pub(super) fn race(
    runners: &mut [Runner],
    rounds: usize,
    mut time: impl FnMut(&Candidate, &Captured, u32) -> Result<Option<Duration>>,
) -> Result<bool> {
    for _ in 0..rounds {
        let lead = runners.iter().filter_map(Runner::best).min().unwrap_or_default();
        for (position, runner) in runners.iter_mut().enumerate() {
            let Some(commands) = &runner.commands else { continue };
            let margin = MARGINS[runner.times.len().clamp(1, ROUNDS) - 1];
            if position > 0
                && runner
                    .best()
                    .is_some_and(|best| best.as_secs_f64() > lead.as_secs_f64() * margin)
            {
                continue;
            }
            let repeats =
                runner.best().map_or(1, |best| SHORTEST_RUN.div_duration_f64(best) as u32);
            let Some(elapsed) = time(&runner.candidate, commands, repeats.clamp(1, MAX_REPEATS))?
            else {
                return Ok(false);
            };
            runner.times.push(elapsed);
        }
    }
    Ok(true)
}

/// The rounds that pick the algorithms whose variants are tried, and those that follow.
pub(super) const HEATS: usize = 2;
pub(super) const FINALS: usize = ROUNDS;
