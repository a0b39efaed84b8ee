//! Checks and times the candidates of each call, within a budget.

use super::calls::Sample;
use super::losers::{Field, Losers};
use super::program::harmful_passes;
use super::rig::Rig;
use super::runner::{Entrant, Runner, Twin};
use super::{Calls, Profile};
use crate::array::Context;
use crate::capture::Passes;
use crate::conformance::{Limit, Progress};
use crate::device::Purpose;
use crate::error::{Error, Result};
use crate::launch::Variant;
use crate::registry::{Class, Timing};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

const DEFAULT_BUDGET: Duration = Duration::from_secs(100);
/// What a class is taken to need, until one is finished.
const USUAL_PACE: Duration = Duration::from_millis(500);
const DEFAULT_MEMORY: u64 = 512 << 20;
/// The rounds of a race that pick the algorithm whose variants are tried. A further round follows for each margin.
const HEATS: usize = 2;
/// The searches of one class may take the time that is left, divided by one more than the classes that are left. At most this many
/// count, since few classes have large families.
const CLASSES_SHARING: usize = 4;
/// After each round, a runner whose best time is above this multiple of the lead's is dropped.
const MARGINS: [f64; 5] = [3.0, 1.6, 1.3, 1.3, 1.2];
/// The most runners that meet the default in the final, and its rounds.
const FINALISTS: usize = 3;
const FINAL_ROUNDS: usize = 7;
/// The share of the default's time that a runner must seem to save, to reach the final. A profile asks for more.
const LEAST_PROMISE: f64 = 0.04;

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
    losers: Losers,
    /// When tuning began.
    start: Instant,
}

/// An algorithm, or a variant of one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// The name of the algorithm's operation.
    pub operation: String,
    /// The algorithm's name.
    pub algorithm: String,
    /// The values that the algorithm runs with.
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
    /// A tuner with 100 s and 512 MiB to spend.
    pub fn new(gpu: &'a Context) -> Self {
        Self {
            gpu,
            limit: Limit::new(DEFAULT_BUDGET),
            memory: DEFAULT_MEMORY,
            clock: Box::new(|_, measured| measured),
            progress: Progress::default(),
            rejected: Vec::new(),
            losers: Losers::default(),
            start: Instant::now(),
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
        self.limit.start();
        self.tune_each(calls)
    }

    /// Tunes the calls that `program` makes as a whole, as a [capture](Context::capture) would run them. First it finds the fusions that slow
    /// this program down, and then it tunes the kernels that are left. `program` is captured several times, and must make the same calls each time.
    ///
    /// What is timed reads the program's own arrays, and writes copies. To a [clock](Self::clock), the whole program is the operation `capture`,
    /// with an algorithm such as `without epilogues`.
    ///
    /// # Errors
    /// `program` cannot be [captured](Context::capture), the context has no queue, or the device failed.
    pub fn run_program<T>(mut self, mut program: impl FnMut() -> Result<T>) -> Result<Outcome> {
        self.limit.start();
        let Self { gpu, clock, limit, .. } = &mut self;
        let timed = |without: &[String], measured| {
            let (operation, algorithm) =
                ("capture".to_owned(), format!("without {}", without.join(", ")));
            clock(&Candidate { operation, algorithm, variant: Variant::default() }, measured)
        };
        let found = harmful_passes(gpu, &mut program, timed, || limit.check(Progress::default()))?;
        let without = Passes::Without(found.as_ref().map_or(&[], |(_, names)| names));
        let (_, calls) = Calls::watch(self.gpu, || {
            self.gpu.compile(Purpose::WarmingUp, without, program).map(drop)
        })?;
        let mut outcome = self.tune_each(&calls)?;
        match found {
            Some((fingerprint, names)) => {
                outcome.profile.insert_program(self.gpu.device(), fingerprint, names)
            }
            None => outcome.skipped += 1,
        }
        Ok(outcome)
    }

    fn tune_each(&mut self, calls: &Calls) -> Result<Outcome> {
        let (mut profile, mut skipped) = (Profile::default(), calls.len());
        self.start = Instant::now();
        for (done, (class, sample)) in calls.0.iter().enumerate() {
            self.progress = Progress { done, total: calls.len() };
            if self.must_stop() {
                break;
            }
            if 2 * sample.bytes() > self.memory.into() {
                continue;
            }
            match self.tune(class, sample) {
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
        Ok(Outcome { profile, rejected: std::mem::take(&mut self.rejected), skipped })
    }

    /// Whether the budget has little to spare for the classes that are left, at the pace so far.
    fn is_hurried(&self) -> bool {
        let Progress { done, total } = self.progress;
        let pace = if done == 0 { USUAL_PACE } else { self.start.elapsed() / done as u32 };
        total - done > 1 && self.limit.time_left() / (total - done) as u32 <= 2 * pace
    }

    fn must_stop(&mut self) -> bool {
        self.limit.check(self.progress)
    }

    /// The timings of a call's candidates, or `None` if tuning was cut short.
    fn tune(&mut self, class: &Class, sample: &Sample) -> Result<Option<Vec<Timing>>> {
        let mut rig = Rig::new(self.gpu, sample.clone())?;
        let first_algorithm =
            self.gpu.registry().algorithms(&sample.operation)?.first().map(|&name| name.to_owned());
        let field = (first_algorithm.unwrap_or_default(), class.traits.regime);
        let finished = self.compete(&mut rig, &field);
        self.losers.note(&field, &rig.runners);
        rig.runners.iter().for_each(|runner| self.note_if_wrong(runner, sample));
        let twins = rig.runners.iter().flat_map(|runner| &runner.twins).enumerate();
        let timings = twins.map(|(rank, twin)| Timing { is_default: rank == 0, ..twin.timing() });
        Ok(finished?.then(|| timings.collect()))
    }

    /// Races the algorithms, searches among variants, races all those together, and confirms the winners. Says whether it finished.
    fn compete(&mut self, rig: &mut Rig<'_>, field: &Field) -> Result<bool> {
        let (gpu, entrants, is_hurried) = (self.gpu, rig.entrants()?, self.is_hurried());
        let memory_before = gpu.memory_used().saturating_sub(rig.sample.bytes() as u64);
        let max_memory = self.memory;
        let has_room = || gpu.memory_used().saturating_sub(memory_before) < max_memory;
        for (rank, entrant) in entrants.iter().enumerate() {
            // An algorithm with no variants says that it is not worth timing.
            let mut sits_out =
                || is_hurried && entrant.is_built_in && self.losers.sits_out(field, &entrant.name);
            if rank == 0 || !(entrant.variants.is_empty() || sits_out()) {
                if !has_room() || self.must_stop() {
                    return Ok(false);
                }
                rig.enter(entrant, &Variant::default())?;
            }
        }
        // If all are wrong, the fault is in the call's own functions, and says nothing of its class.
        if rig.runners.iter().all(|runner| runner.commands.is_err()) {
            return Ok(false);
        }
        self.race(&mut rig.runners, HEATS)?;

        let timings = rig.runners.iter().flat_map(|runner| &runner.twins).map(Twin::timing);
        let leader = timings.filter(|own| own.time.is_some()).min_by_key(|own| own.time);
        let leader = leader.map(|timing| timing.algorithm);
        // A built-in walk's variants change its time too little to make a loser win. An extension's may, however bad its default.
        // The leader's are tried only while the budget has room for all classes, since another class is likely to gain more.
        let is_searched = |entrant: &&Entrant| {
            (!is_hurried && Some(&entrant.name) == leader.as_ref()) || !entrant.is_built_in
        };
        let searched: Vec<_> = entrants
            .iter()
            .filter(is_searched)
            .filter(|entrant| entrant.variants.iter().any(|own| !own.is_plain()))
            .collect();
        let shares =
            (1 + (self.progress.total - self.progress.done).min(CLASSES_SHARING)) * searched.len();
        let share = self.limit.time_left() / shares.max(1) as u32;
        for entrant in searched {
            let start = Instant::now();
            if !has_room() || self.must_stop() {
                break;
            }
            rig.search(entrant, |runner| {
                if let Some(runner) = runner {
                    (0..HEATS).try_for_each(|_| self.time(runner))?;
                }
                Ok(start.elapsed() < share && has_room() && !self.must_stop())
            })?;
        }
        self.race(&mut rig.runners, MARGINS.len())?;
        self.confirm(&mut rig.runners)?;
        Ok(!self.limit.is_reached())
    }

    /// Holds the final: the fastest of those that seem to beat the default meet it in fresh runs, which replace their times. The
    /// fastest of many is often only the luckiest, and one that dropped out may have had a single run. Only a finalist can win.
    fn confirm(&mut self, runners: &mut [Runner]) -> Result<()> {
        // If the default is wrong, the next by score takes its place.
        let Some(default) = runners.iter().position(|runner| runner.commands.is_ok()) else {
            return Ok(());
        };
        let usual = runners[default].twins[0].timing();
        let seems_faster = |twin: &Twin| twin.timing().saves(&usual, LEAST_PROMISE);
        let fastest =
            |runner: &Runner| runner.twins.iter().filter_map(|twin| twin.times.median()).min();
        let mut promising: Vec<_> = (default + 1..runners.len())
            .filter(|&at| runners[at].twins.iter().any(seems_faster))
            .collect();
        promising.sort_by_key(|&at| fastest(&runners[at]));
        // The fastest plain algorithm has a place, since other classes can rely on that more than on its variants.
        let plain =
            promising.iter().copied().find(|&at| runners[at].twins[0].candidate.variant.is_plain());
        let others = promising.into_iter().filter(|&at| Some(at) != plain);
        let mut finalists: Vec<_> = plain.into_iter().chain(others).take(FINALISTS).collect();
        let (Some(before), false) = (usual.time, finalists.is_empty()) else { return Ok(()) };
        finalists.push(default);
        for round in 0..FINAL_ROUNDS {
            for &at in &finalists {
                if self.must_stop() {
                    return Ok(());
                }
                self.time(&mut runners[at])?;
                // The earlier times have set how often that run was repeated, and are of no more use.
                for twin in runners[at].twins.iter_mut().filter(|_| round == 0) {
                    twin.times.0.drain(..twin.times.0.len() - 1);
                }
            }
        }
        // The device may have changed its pace since the heats, so the others keep their ratios to the default.
        let pace =
            runners[default].twins[0].times.median().unwrap_or(before).div_duration_f64(before);
        let others = runners.iter_mut().enumerate().filter(|(at, _)| !finalists.contains(at));
        for twin in others.flat_map(|(_, runner)| &mut runner.twins) {
            twin.is_provisional = twin.times.median().is_some_and(|time| time < before);
            for time in &mut twin.times.0 {
                *time = Duration::try_from_secs_f64(time.as_secs_f64() * pace).unwrap_or(*time);
            }
        }
        Ok(())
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

    /// Times the runners in turn for `rounds` more rounds, in which clear losers drop out. The first runner is the
    /// default, which is never dropped, since each gain is measured against it.
    fn race(&mut self, runners: &mut [Runner], rounds: usize) -> Result<()> {
        for _ in 0..rounds {
            let lead = runners.iter().filter_map(Runner::best).min().unwrap_or_default();
            for (position, runner) in runners.iter_mut().enumerate() {
                let margin = MARGINS[runner.twins[0].times.0.len().clamp(1, MARGINS.len()) - 1];
                let is_slow =
                    runner.best().is_some_and(|best| best.div_duration_f64(lead) > margin);
                if runner.commands.is_ok() && (position == 0 || !is_slow) && !self.must_stop() {
                    self.time(runner)?;
                }
            }
        }
        Ok(())
    }

    /// Times one more run of a runner that is right.
    fn time(&mut self, runner: &mut Runner) -> Result<()> {
        let Ok(commands) = &runner.commands else { return Ok(()) };
        let measured = runner.twins[0].times.measure(self.gpu, commands)?;
        for twin in &mut runner.twins {
            twin.times.0.push((self.clock)(&twin.candidate, measured));
        }
        Ok(())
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
