//! A plan that has been built and checked, with its candidates and their times.

use super::Candidate;
use super::rig::Rig;
use super::search::Search;
use crate::array::Context;
use crate::device::Captured;
use crate::error::Error::{DeviceLost, MissingFeature, OutOfMemory, UnsuitableAlgorithm};
use crate::error::Result;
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
    pub(super) is_built_in: bool,
    pub(super) digest: u64,
}

/// One distinct plan in a race.
pub(super) struct Runner {
    /// The candidates that record it. They share its verdict and its runs.
    pub(super) twins: Vec<Twin>,
    pub(super) plan: Option<Plan>,
    /// The recorded commands, or what is wrong with them.
    pub(super) commands: Result<Captured, String>,
}

/// One of the candidates that record the same plan.
pub(super) struct Twin {
    pub(super) candidate: Candidate,
    digest: u64,
    pub(super) times: Times,
    /// Whether it seemed to beat the default, and was left out of the final.
    pub(super) is_provisional: bool,
}

#[derive(Default)]
pub(super) struct Times(pub(super) Vec<Duration>);

impl Rig<'_> {
    /// Builds a candidate and checks it, which also warms it up. If an earlier candidate has the same plan, this one
    /// joins its runner instead, unless it is a variant, which then changes nothing. Returns the position of the runner, or
    /// `None` for a variant that does not suit the call or the device.
    pub(super) fn enter(&mut self, entrant: &Entrant, variant: &Variant) -> Result<Option<usize>> {
        let captured = self.capture(&entrant.name, variant);
        if !variant.is_plain() && matches!(captured, Err(UnsuitableAlgorithm { .. })) {
            return Ok(None);
        }
        let plan =
            captured.as_ref().ok().map(|own| Plan::of(&own.commands, self.sample.operands()));
        let (operation, algorithm) = (self.sample.operation.clone(), entrant.name.clone());
        let candidate = Candidate { operation, algorithm, variant: variant.clone() };
        let twin = Twin {
            candidate,
            digest: entrant.digest,
            times: Times::default(),
            is_provisional: false,
        };
        if let Some(known) =
            self.runners.iter().position(|known| plan.is_some() && known.plan == plan)
        {
            self.runners[known].twins.extend(variant.is_plain().then_some(twin));
            return Ok(Some(known));
        }
        let commands = match captured.and_then(|own| Ok(self.check(&own)?.map_or(Ok(own), Err))) {
            Ok(verdict) => verdict,
            // These errors are not the candidate's fault.
            Err(error @ (OutOfMemory { .. } | DeviceLost | MissingFeature { .. })) => {
                return Err(error);
            }
            Err(error) => Err(error.to_string()),
        };
        self.runners.push(Runner { twins: vec![twin], plan, commands });
        Ok(Some(self.runners.len() - 1))
    }

    /// Enters the variants of `entrant` in the order of a [`Search`]. `time` is called after each, with its runner if
    /// that is new and right. It times the runner, and says whether to go on.
    pub(super) fn search(
        &mut self,
        entrant: &Entrant,
        mut time: impl FnMut(Option<&mut Runner>) -> Result<bool>,
    ) -> Result<()> {
        let mut search = Search::new(&entrant.variants);
        while let Some(position) = search.next() {
            let mut runner =
                self.enter(entrant, &entrant.variants[position])?.map(|at| &mut self.runners[at]);
            let is_new = |runner: &&mut Runner| runner.commands.is_ok() && runner.best().is_none();
            let goes_on = time(runner.as_deref_mut().filter(is_new))?;
            search.note(position, runner.and_then(|runner| runner.best()));
            if !goes_on {
                break;
            }
        }
        Ok(())
    }
}

impl Runner {
    pub(super) fn best(&self) -> Option<Duration> {
        self.twins.iter().filter_map(|twin| twin.times.best()).min()
    }
}

impl Twin {
    pub(super) fn timing(&self) -> Timing {
        Timing {
            algorithm: self.candidate.algorithm.clone(),
            variant: self.candidate.variant.clone(),
            time: self.times.median(),
            noise: self.times.noise(),
            is_default: false,
            is_provisional: self.is_provisional,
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

    /// Times one more run of `commands`, which is repeated if the earlier runs were short.
    pub(super) fn measure(&self, gpu: &Context, commands: &Captured) -> Result<Duration> {
        let wanted = self.best().map_or(1, |best| SHORTEST_RUN.div_duration_f64(best) as u32);
        let repeats = wanted.clamp(1, MAX_REPEATS);
        Ok(gpu.raw_device().time(commands, repeats)? / repeats)
    }
}
