//! The conformance checks, run on every algorithm of a context.

use super::case::Case;
use super::coverage::Tally;
use super::examination::Examination;
use super::{Check, Failure, Limit, Progress, Report, USUAL_CASES, Verdict, trial};
use crate::array::Context;
use crate::device::lock;
use crate::error::Result;
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

/// The calls that are generated in search of one that shows an operation's usual algorithm.
const TRIES_FOR_THE_USUAL: usize = 20;

/// A check of every algorithm on the user's own device.
///
/// ```
/// use vkarray::{Context, conformance::Verification};
///
/// let gpu = Context::new()?;
/// let report = Verification::new().operation("neg").run(&gpu)?;
/// println!("{report}");
/// report.disable_failures(&gpu)?;
/// # Ok::<(), vkarray::Error>(())
/// ```
#[must_use]
pub struct Verification<'a> {
    limit: Limit<'a>,
    operations: Vec<String>,
    cases: usize,
    /// Whether an extension's algorithms also get the directed calls.
    is_thorough: bool,
    threads: usize,
}

impl Default for Verification<'_> {
    fn default() -> Self {
        Self {
            limit: Limit::new(Duration::MAX),
            operations: Vec::new(),
            cases: 2,
            is_thorough: true,
            threads: 1,
        }
    }
}

impl<'a> Verification<'a> {
    /// A verification of all operations, with two random calls for each algorithm. An extension's also get the directed calls of a [`Check`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks this operation in place of all. Call it again for more.
    pub fn operation(mut self, name: impl Into<String>) -> Self {
        self.operations.push(name.into());
        self
    }

    /// Sets the calls for each algorithm. Nearly each one builds a pipeline, and counts also for the
    /// algorithms that would record the same [plan](crate::Plan). As for a [`Check`], setting fewer than 50 leaves out the directed calls.
    pub fn cases(self, cases: usize) -> Self {
        Self { cases: cases.max(1), is_thorough: cases >= USUAL_CASES, ..self }
    }

    /// Checks this many algorithms at a time, as a driver builds each pipeline on one core. With the
    /// default of 1, all happens on the calling thread.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self }
    }

    /// Stops after this long. The operations take turns, so each gets a share.
    pub fn budget(self, budget: Duration) -> Self {
        Self { limit: self.limit.budget(budget), ..self }
    }

    /// Calls `watcher` before each algorithm. If it breaks, the run ends with what is finished.
    pub fn progress(self, watcher: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { limit: self.limit.watcher(watcher), ..self }
    }

    /// Runs the checks.
    ///
    /// # Errors
    /// An operation is unknown, or the device is lost.
    pub fn run(mut self, gpu: &Context) -> Result<Report> {
        self.limit.start();
        let (registry, mut all) = (gpu.registry(), Vec::new());
        let named = self.operations.iter().map(String::as_str).collect();
        for operation in if self.operations.is_empty() { registry.operations() } else { named } {
            let (mut algorithms, usual) = (registry.candidates(operation)?, usual(gpu, operation));
            algorithms.sort_by_key(|name| Some(name) != usual.as_ref());
            all.extend((0..).zip(algorithms).map(|(turn, name)| (turn, operation, name)));
        }
        // The operations take turns, so that a run which is stopped has seen something of each.
        all.sort_unstable();
        all.dedup();
        let credits: FxHashMap<_, Mutex<Credits>> =
            all.iter().map(|&(_, operation, _)| (operation, Mutex::default())).collect();
        let (outcomes, total, cases) = (vec![OnceLock::new(); all.len()], all.len(), self.cases);
        let is_thorough = self.is_thorough;
        let wanted = (0..total).take_while(|&done| !self.limit.check(Progress { done, total }));
        share_out(wanted, self.threads.min(total), |at| {
            let (_, operation, ref algorithm) = all[at];
            let seed = crc32fast::hash(format!("{operation}/{algorithm}").as_bytes()).into();
            // The library's own tests have made the directed calls of its algorithms, which would take hours here.
            let entry = registry.entry(operation).ok();
            let is_built_in = entry
                .and_then(|entry| Some(entry.slots[entry.find(algorithm)?.slot].is_built_in()));
            let check = Check {
                is_thorough: is_thorough && is_built_in == Some(false),
                ..Check::new(operation).cases(cases).seed(seed)
            };
            let credits = &mut lock(&credits[operation]);
            outcomes[at].get_or_init(|| verdict(gpu, check, algorithm, credits));
        });

        let (mut verdicts, mut left) = (Vec::new(), Vec::new());
        for ((_, operation, algorithm), outcome) in all.into_iter().zip(outcomes) {
            // A twin may have failed after an algorithm's own turn.
            let failure = lock(&credits[operation]).remove(&algorithm).and_then(Result::err);
            let operation = operation.to_owned();
            match failure.map(Verdict::Failed).or(outcome.into_inner()) {
                Some(verdict) => verdicts.push((operation, algorithm, verdict)),
                None => left.push((operation, algorithm)),
            }
        }
        gpu.raw_device().check_alive()?;
        Ok(Report { device: gpu.device().clone(), verdicts, left })
    }
}

/// Hands each job to the next thread that is free. `jobs` is advanced on the calling thread, one job ahead at
/// most, so that a budget stops the run in time.
fn share_out(jobs: impl Iterator<Item = usize>, threads: usize, work: impl Fn(usize) + Sync) {
    if threads <= 1 {
        return jobs.for_each(work);
    }
    let (sender, receiver) = mpsc::sync_channel(0);
    // If every thread ends, the receiver goes with them, and sending fails.
    let (receiver, work) = (Arc::new(Mutex::new(receiver)), &work);
    std::thread::scope(move |scope| {
        for receiver in std::iter::repeat_n(receiver, threads) {
            scope.spawn(move || std::iter::from_fn(|| lock(&receiver).recv().ok()).for_each(work));
        }
        jobs.map_while(|job| sender.send(job).ok()).for_each(drop);
    });
}

/// Runs `check` on one algorithm, less as many calls as its twins have passed for it.
fn verdict(gpu: &Context, check: Check, algorithm: &str, credits: &mut Credits) -> Verdict {
    let cases = check.cases;
    let credited = match credits.get(algorithm) {
        Some(Err(failure)) => return Verdict::Failed(failure.clone()),
        Some(&Ok(passed)) if passed >= cases && !check.is_thorough => {
            return Verdict::Passed(passed);
        }
        Some(&Ok(passed)) => passed,
        None => 0,
    };
    let check =
        Check { cases: cases.saturating_sub(credited).max(1), ..check.algorithm(algorithm) };
    let (mut also_wrong, mut tally) = (Vec::new(), Tally::default());
    let outcome = Examination::run(gpu, &check, &mut tally, &mut |case, has_passed| {
        // On a call with no work, all plans are equal, and passing shows nothing of the others.
        let Some(explanation) = trial::explain(gpu, &check, case) else { return };
        let has_work = explanation.plan().is_some_and(|plan| plan.bytes_moved() > 0);
        let twins = explanation.distinct().find(|twins| has_work && twins.contains(&algorithm));
        for twin in twins.into_iter().flatten().map(str::to_owned) {
            if !has_passed {
                also_wrong.push(twin);
            } else if let Ok(passed) = credits.entry(twin).or_insert(Ok(0)) {
                *passed += 1;
            }
        }
    });
    match outcome {
        Ok(()) => Verdict::Passed(credited + tally.calls),
        Err(failure) if failure.refused && credited > 0 => Verdict::Passed(credited),
        Err(failure) if failure.refused => Verdict::Unchecked,
        Err(failure) => {
            credits.extend(also_wrong.into_iter().map(|twin| (twin, Err(failure.clone()))));
            Verdict::Failed(failure)
        }
    }
}

/// For each of an operation's algorithms: the calls that it or a twin has passed, or a failure of either.
type Credits = FxHashMap<String, Result<usize, Failure>>;

/// The algorithm that the dispatcher chooses for some call with arrays, which matters most.
fn usual(gpu: &Context, operation: &str) -> Option<String> {
    let (registry, check, mut rng) = (gpu.registry(), Check::new(operation), Rng::with_seed(0));
    let signature = registry.signature(operation).ok()?;
    let cases = std::iter::from_fn(|| Case::generate(&mut rng, signature, &check));
    let mut ordinary = cases.filter(Case::has_only_arrays).take(TRIES_FOR_THE_USUAL);
    ordinary.find_map(|case| trial::explain(gpu, &check, &case)?.into_choice().ok())
}

impl fmt::Debug for Verification<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Verification").field("operations", &self.operations).finish_non_exhaustive()
    }
}
