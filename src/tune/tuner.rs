//! Checks and times the candidates of each call, within a budget.

use super::bench::Bench;
use super::calls::Sample;
use super::race::{FINALS, HEATS, Runner, race};
use super::{Calls, Profile};
use crate::array::Context;
use crate::conformance::{Limit, Progress};
use crate::device::Captured;
use crate::error::{Error, Result};
use crate::launch::Variant;
use crate::registry::{Call, Timing};
use std::ops::ControlFlow;
use std::time::Duration;

const DEFAULT_BUDGET: Duration = Duration::from_secs(100);
const DEFAULT_MEMORY: u64 = 512 << 20;

type Clock<'a> = Box<dyn FnMut(&Candidate, Duration) -> Duration + 'a>;

/// Makes a [`Profile`]. It works on buffers of its own, and changes nothing in the context.
#[must_use]
pub struct Tuner<'a> {
    gpu: &'a Context,
    limit: Limit<'a>,
    memory: u64,
    clock: Clock<'a>,
    progress: Progress,
    rejected: Vec<Rejection>,
}

/// An algorithm, or a variant of one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// Its operation.
    pub operation: String,
    /// Its name.
    pub algorithm: String,
    /// Its variant.
    pub variant: Variant,
}

/// A candidate that failed its check, and so was not timed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rejection {
    /// The candidate.
    pub candidate: Candidate,
    /// The call, and what was wrong.
    pub problem: String,
}

/// What tuning found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The timings of the classes that were finished.
    pub profile: Profile,
    /// The wrong candidates.
    pub rejected: Vec<Rejection>,
    /// The classes that were left out, for want of time, of memory, or of any right candidate.
    pub skipped: usize,
}

impl<'a> Tuner<'a> {
    /// With 100 s and 512 MiB to spend.
    pub fn new(gpu: &'a Context) -> Self {
        Self {
            gpu,
            limit: Limit::new(DEFAULT_BUDGET),
            memory: DEFAULT_MEMORY,
            clock: Box::new(|_, measured| measured),
            progress: Progress::default(),
            rejected: Vec::new(),
        }
    }

    /// Stops after this long. Only the pipeline or the run that is under way can overshoot it.
    pub fn budget(self, budget: Duration) -> Self {
        Self { limit: self.limit.budget(budget), ..self }
    }

    /// Skips the calls whose operands would take more than half of `bytes`. The rest is for the
    /// candidates' scratch.
    pub fn memory_budget(self, bytes: u64) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Calls `watcher` before each step. If it breaks, tuning ends with what is finished.
    pub fn progress(self, watcher: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { limit: self.limit.watcher(watcher), ..self }
    }

    /// Takes each time from `clock`, which is told the measured one.
    pub fn clock(self, clock: impl FnMut(&Candidate, Duration) -> Duration + 'a) -> Self {
        Self { clock: Box::new(clock), ..self }
    }

    /// Tunes the calls in order.
    ///
    /// # Errors
    /// The context has no queue, or the device failed.
    pub fn run(mut self, calls: &Calls) -> Result<Outcome> {
        let (mut profile, mut skipped) = (Profile::default(), calls.len());
        self.limit.start();
        for (done, sample) in calls.0.iter().enumerate() {
            self.progress = Progress { done, total: calls.len() };
            if self.must_stop() {
                break;
            }
            if 2 * sample.bytes() > self.memory.into() {
                continue;
            }
            match self.tune(sample) {
                Ok(Some(timings)) => {
                    profile.insert(self.gpu.device(), &sample.operation, &sample.class, &timings);
                    skipped -= 1;
                }
                Ok(None) | Err(Error::OutOfMemory { .. } | Error::TooLarge { .. }) => {}
                Err(error) => return Err(error),
            }
            self.gpu.sync()?;
            self.gpu.release_spare_memory();
        }
        Ok(Outcome { profile, rejected: self.rejected, skipped })
    }

    fn must_stop(&mut self) -> bool {
        self.limit.check(self.progress)
    }

    /// None if it was cut short.
    fn tune(&mut self, sample: &Sample) -> Result<Option<Vec<Timing>>> {
        let (bench, algorithms) = (Bench::new(self.gpu, sample)?, self.suitable(sample)?);
        let (mut runners, memory_before) =
            (Vec::new(), self.gpu.memory_used().saturating_sub(sample.bytes() as u64));
        let enter = |tuner: &mut Self, runners: &mut Vec<Runner>, algorithm: &Entrant, variant| {
            let has_room = tuner.gpu.memory_used().saturating_sub(memory_before) < tuner.memory;
            if has_room && !tuner.must_stop() {
                runners.push(tuner.runner(&bench, sample, algorithm, variant)?);
            }
            Ok::<_, Error>(())
        };
        for algorithm in &algorithms {
            enter(self, &mut runners, algorithm, Variant::default())?;
        }
        // If all are wrong, the fault is in the call's own functions, and says nothing of its class.
        if runners.len() < algorithms.len()
            || runners.iter().all(|runner| runner.commands.is_none())
        {
            return Ok(None);
        }
        self.race(&mut runners, HEATS)?;
        let leader = runners
            .iter()
            .map(Runner::timing)
            .filter(|timing| timing.time.is_some())
            .min_by_key(|timing| timing.time);
        for algorithm in algorithms
            .iter()
            .filter(|a| leader.as_ref().is_some_and(|leader| leader.algorithm == a.name))
        {
            for &variant in
                algorithm.variants.iter().filter(|&&variant| variant != Variant::default())
            {
                enter(self, &mut runners, algorithm, variant)?;
            }
        }
        let finished = self.race(&mut runners, FINALS)? && !self.limit.is_reached();
        let timing = |(position, runner): (usize, &Runner)| Timing {
            is_default: position == 0,
            ..runner.timing()
        };
        Ok(finished.then(|| runners.iter().enumerate().map(timing).collect()))
    }

    /// The algorithms to time, with the one that the scores choose first.
    fn suitable(&self, sample: &Sample) -> Result<Vec<Entrant>> {
        let Sample { operation, inputs, options, outputs, .. } = sample;
        let registry = self.gpu.registry();
        let entry = registry.entry(operation)?;
        self.gpu.encode_with(&registry, |encoder| {
            let explanation = encoder.explain(entry, inputs.clone(), options, outputs)?;
            let mut scored: Vec<_> = explanation
                .candidates()
                .filter_map(|(name, score)| Some((score.ok()?, name)))
                .collect();
            scored.sort_by_key(|&(score, _)| score);
            let call = Call::new(entry, self.gpu.device(), inputs.clone(), options, &[])?;
            let mut entrants = Vec::new();
            for (_, name) in scored.into_iter().rev() {
                let (variants, digest) = registry.tunable(&call, name)?;
                if entrants.is_empty() || !variants.is_empty() {
                    entrants.push(Entrant { name: name.to_owned(), variants, digest });
                }
            }
            Ok(entrants)
        })
    }

    /// Builds a candidate and checks it, which also warms it up.
    fn runner(
        &mut self,
        bench: &Bench<'_>,
        sample: &Sample,
        algorithm: &Entrant,
        variant: Variant,
    ) -> Result<Runner> {
        let candidate = Candidate {
            operation: sample.operation.clone(),
            algorithm: algorithm.name.clone(),
            variant,
        };
        let checked = bench
            .capture(&algorithm.name, variant)
            .and_then(|commands| Ok(bench.check(&commands)?.map_or(Ok(commands), Err)));
        let verdict = match checked {
            Err(
                error @ (Error::OutOfMemory { .. }
                | Error::DeviceLost
                | Error::MissingFeature { .. }),
            ) => return Err(error),
            Err(error) => Err(error.to_string()),
            Ok(verdict) => verdict,
        };
        if let Err(problem) = &verdict {
            let inputs = sample.inputs.iter().map(|x| format!("{} {:?}", x.dtype(), x.shape()));
            let problem = format!("on {}: {problem}", inputs.collect::<Vec<_>>().join(", "));
            tracing::warn!(?candidate, problem, "a candidate is wrong");
            self.rejected.push(Rejection { candidate: candidate.clone(), problem });
        }
        Ok(Runner {
            candidate,
            digest: algorithm.digest,
            commands: verdict.ok(),
            times: Vec::new(),
        })
    }

    fn race(&mut self, runners: &mut [Runner], rounds: usize) -> Result<bool> {
        race(runners, rounds, |candidate: &Candidate, commands: &Captured, repeats| {
            if self.must_stop() {
                return Ok(None);
            }
            let measured = self.gpu.raw_device().time(commands, repeats)? / repeats;
            Ok(Some((self.clock)(candidate, measured)))
        })
    }
}

struct Entrant {
    name: String,
    variants: Vec<Variant>,
    digest: u64,
}

impl std::fmt::Display for Rejection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Candidate { operation, algorithm, variant } = &self.candidate;
        write!(f, "{operation}/{algorithm}{variant} is wrong {}", self.problem)
    }
}

impl std::fmt::Debug for Tuner<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tuner").field("gpu", self.gpu).finish_non_exhaustive()
    }
}
