//! A plan that has been built and checked, with its candidates and their times.

use super::Candidate;
use super::rig::Rig;
use crate::device::Captured;
use crate::error::{Error, Result};
use crate::launch::{Plan, Variant};
use crate::registry::Timing;
use std::time::Duration;

/// A shorter run is repeated, so that the clock's grain and the cost of starting matter less.
const SHORTEST_RUN: Duration = Duration::from_micros(300);
const MAX_REPEATS: u32 = 16;

/// An algorithm that suits a call.
pub(super) struct Entrant {
    pub(super) name: String,
    pub(super) variants: Vec<Variant>,
    pub(super) digest: u64,
}

/// One distinct plan.
pub(super) struct Runner {
    /// The candidates that record it. They share its verdict and its runs.
    pub(super) twins: Vec<Twin>,
    pub(super) plan: Option<Plan>,
    /// Or what is wrong with it.
    pub(super) commands: Result<Captured, String>,
}

pub(super) struct Twin {
    pub(super) candidate: Candidate,
    digest: u64,
    pub(super) times: Times,
}

#[derive(Default)]
pub(super) struct Times(pub(super) Vec<Duration>);

impl Runner {
    /// Builds a candidate and checks it, which also warms it up. The twin of one of `runners` joins
    /// that instead. A variant that changes nothing is dropped.
    pub(super) fn enter(
        runners: &mut Vec<Self>,
        rig: &Rig<'_>,
        entrant: &Entrant,
        variant: Variant,
    ) -> Result<()> {
        let captured = rig.capture(&entrant.name, variant);
        let plan = captured.as_ref().ok().map(|commands| rig.plan(commands));
        let (operation, algorithm) = (rig.operation().to_owned(), entrant.name.clone());
        let candidate = Candidate { operation, algorithm, variant };
        let twin = Twin { candidate, digest: entrant.digest, times: Times::default() };
        if let Some(known) = runners.iter_mut().find(|known| plan.is_some() && known.plan == plan) {
            known.twins.extend((variant == Variant::default()).then_some(twin));
            return Ok(());
        }
        let checked = captured.and_then(|own| Ok(rig.check(&own)?.map_or(Ok(own), Err)));
        let commands = match checked {
            Err(
                error @ (Error::OutOfMemory { .. }
                | Error::DeviceLost
                | Error::MissingFeature { .. }),
            ) => return Err(error),
            Err(error) => Err(error.to_string()),
            Ok(verdict) => verdict,
        };
        runners.push(Self { twins: vec![twin], plan, commands });
        Ok(())
    }

    pub(super) fn best(&self) -> Option<Duration> {
        self.twins.iter().filter_map(|twin| twin.times.best()).min()
    }
}

impl Twin {
    pub(super) fn timing(&self) -> Timing {
        Timing {
            algorithm: self.candidate.algorithm.clone(),
            variant: self.candidate.variant,
            time: self.times.median(),
            noise: self.times.noise(),
            is_default: false,
            digest: self.digest,
        }
    }
}

impl Times {
    pub(super) fn best(&self) -> Option<Duration> {
        self.0.iter().min().copied()
    }

    pub(super) fn median(&self) -> Option<Duration> {
        let mut sorted = self.0.clone();
        sorted.sort_unstable();
        sorted.get(sorted.len().saturating_sub(1) / 2).copied()
    }

    /// The median distance from the median.
    pub(super) fn noise(&self) -> Duration {
        let median = self.median().unwrap_or_default();
        Self(self.0.iter().map(|run| run.abs_diff(median)).collect()).median().unwrap_or_default()
    }

    /// How often to repeat the commands in the next run.
    pub(super) fn repeats(&self) -> u32 {
        let wanted = self.best().map_or(1, |best| SHORTEST_RUN.div_duration_f64(best) as u32);
        wanted.clamp(1, MAX_REPEATS)
    }
}
