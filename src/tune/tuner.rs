//! Checks and times the candidates of each call, within a budget.

use super::calls::Sample;
use super::race::{FINALS, HEATS, race};
use super::rig::Rig;
use super::runner::{Entrant, Runner, Twin};
use super::{Calls, Profile};
use crate::array::Context;
use crate::conformance::{Limit, Progress};
use crate::error::{Error, Result};
use crate::launch::Variant;
use crate::registry::Timing;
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
        for (done, (class, sample)) in calls.0.iter().enumerate() {
            self.progress = Progress { done, total: calls.len() };
            if self.must_stop() {
                break;
            }
            if 2 * sample.bytes() > self.memory.into() {
                continue;
            }
            match self.tune(sample) {
                Ok(Some(timings)) => {
                    profile.insert(self.gpu.device(), &sample.operation, class, &timings);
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
        let (rig, mut runners) = (Rig::new(self.gpu, sample)?, Vec::new());
        let finished = self.compete(&rig, sample, &mut runners);
        runners.iter().for_each(|runner| self.note_if_wrong(runner, sample));
        let mut timings: Vec<_> =
            runners.iter().flat_map(|one| &one.twins).map(Twin::timing).collect();
        timings.iter_mut().take(1).for_each(|timing| timing.is_default = true);
        Ok(finished?.then_some(timings))
    }

    /// Races the algorithms, and then the leader's variants with them. Says whether it finished.
    fn compete(
        &mut self,
        rig: &Rig<'_>,
        sample: &Sample,
        runners: &mut Vec<Runner>,
    ) -> Result<bool> {
        let entrants = rig.entrants()?;
        let memory_before = self.gpu.memory_used().saturating_sub(sample.bytes() as u64);
        let enter = |tuner: &mut Self, runners: &mut Vec<Runner>, entrant: &Entrant, variant| {
            let has_room = tuner.gpu.memory_used().saturating_sub(memory_before) < tuner.memory;
            let may = has_room && !tuner.must_stop();
            if may {
                Runner::enter(runners, rig, entrant, variant).map(|()| true)
            } else {
                Ok(false)
            }
        };
        for (rank, entrant) in entrants.iter().enumerate() {
            let is_worth_timing = rank == 0 || !entrant.variants.is_empty();
            if is_worth_timing && !enter(self, runners, entrant, Variant::default())? {
                return Ok(false);
            }
        }
        // If all are wrong, the fault is in the call's own functions, and says nothing of its class.
        if runners.iter().all(|runner| runner.commands.is_err()) {
            return Ok(false);
        }
        self.race(runners, HEATS)?;
        let timed = (runners.iter().flat_map(|one| &one.twins))
            .filter_map(|twin| Some((twin.times.median()?, &twin.candidate)));
        let leader = timed.min_by_key(|&(time, _)| time).map(|(_, own)| own.algorithm.clone());
        for entrant in entrants.iter().filter(|entrant| Some(&entrant.name) == leader.as_ref()) {
            for &variant in entrant.variants.iter().filter(|&&own| own != Variant::default()) {
                enter(self, runners, entrant, variant)?;
            }
        }
        Ok(self.race(runners, FINALS)? && !self.limit.is_reached())
    }

    fn note_if_wrong(&mut self, runner: &Runner, sample: &Sample) {
        let Err(problem) = &runner.commands else { return };
        let inputs = sample.inputs.iter().map(|x| format!("{} {:?}", x.dtype(), x.shape()));
        let problem = format!("on {}: {problem}", inputs.collect::<Vec<_>>().join(", "));
        for candidate in runner.twins.iter().map(|twin| twin.candidate.clone()) {
            tracing::warn!(?candidate, problem, "a candidate is wrong");
            self.rejected.push(Rejection { candidate, problem: problem.clone() });
        }
    }

    fn race(&mut self, runners: &mut [Runner], rounds: usize) -> Result<bool> {
        race(runners, rounds, |commands, twins| {
            if self.must_stop() {
                return Ok(false);
            }
            let repeats = twins[0].times.repeats();
            let measured = self.gpu.raw_device().time(commands, repeats)? / repeats;
            for twin in twins {
                twin.times.0.push((self.clock)(&twin.candidate, measured));
            }
            Ok(true)
        })
    }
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
