//! The kit, run on every algorithm of a context.

use super::{Check, Failure, Limit, Progress};
use crate::array::Context;
use crate::error::Result;
use std::fmt;
use std::ops::ControlFlow;
use std::time::Duration;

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
}

/// What became of one algorithm.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// It got this many calls right.
    Passed(usize),
    /// It takes none of the generated calls on this device.
    Unchecked,
    /// It got one wrong.
    Failed(Failure),
}

/// The verdicts, with what a bug report needs to know of the device. It prints as Markdown.
#[derive(Clone, Debug)]
#[must_use = "a wrong algorithm is in the report, and is not an error"]
pub struct Report {
    setting: String,
    /// With those that a stopped run did not reach.
    algorithms: usize,
    verdicts: Vec<(String, String, Verdict)>,
}

impl Default for Verification<'_> {
    fn default() -> Self {
        Self { limit: Limit::new(Duration::MAX), operations: Vec::new(), cases: 2 }
    }
}

impl<'a> Verification<'a> {
    /// Of all operations, with two calls for each algorithm.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks this operation in place of all. Call it again for more.
    pub fn operation(mut self, name: impl Into<String>) -> Self {
        self.operations.push(name.into());
        self
    }

    /// Sets the calls for each algorithm. Nearly each one builds a pipeline.
    pub fn cases(self, cases: usize) -> Self {
        Self { cases: cases.max(1), ..self }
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
            let last_first = registry.algorithms(operation)?.into_iter().rev();
            all.extend(
                last_first.enumerate().map(|(turn, algorithm)| (turn, operation, algorithm)),
            );
        }
        // The operations take turns, so that a run which is stopped has seen something of each.
        all.sort_unstable();
        let verdict = |(_, &(_, operation, algorithm)): (usize, &(usize, &str, &str))| {
            let seed = crc32fast::hash(format!("{operation}/{algorithm}").as_bytes());
            let verdict = match Check::new(operation)
                .algorithm(algorithm)
                .cases(self.cases)
                .seed(seed.into())
                .run(gpu)
            {
                Ok(cases) => Verdict::Passed(cases),
                Err(failure) if failure.refused => Verdict::Unchecked,
                Err(failure) => Verdict::Failed(failure),
            };
            (operation.to_owned(), algorithm.to_owned(), verdict)
        };
        let wanted = all
            .iter()
            .enumerate()
            .take_while(|&(done, _)| !self.limit.check(Progress { done, total: all.len() }));
        let setting = format!(
            "vkarray {} on {} {}\n\n```text\n{:?}\n```",
            env!("CARGO_PKG_VERSION"),
            std::env::consts::OS,
            std::env::consts::ARCH,
            gpu.device(),
        );
        let verdicts = wanted.map(verdict).collect();
        gpu.raw_device().check_alive()?;
        Ok(Report { setting, algorithms: all.len(), verdicts })
    }
}

impl Report {
    /// Each operation and algorithm, with its verdict.
    pub fn verdicts(&self) -> impl Iterator<Item = (&str, &str, &Verdict)> {
        self.verdicts
            .iter()
            .map(|(operation, algorithm, verdict)| (&**operation, &**algorithm, verdict))
    }

    /// The same, of those that failed.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str, &Failure)> {
        self.verdicts().filter_map(|(operation, algorithm, verdict)| match verdict {
            Verdict::Failed(failure) => Some((operation, algorithm, failure)),
            _ => None,
        })
    }

    /// Makes each algorithm that failed refuse every call on `gpu`.
    ///
    /// # Errors
    /// `gpu` does not have one of them.
    pub fn disable_failures(&self, gpu: &Context) -> Result<()> {
        gpu.configure(|registry| {
            self.failures().try_for_each(|(operation, algorithm, _)| {
                registry.set_enabled(operation, algorithm, false)
            })
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unchecked =
            self.verdicts().filter(|(.., verdict)| matches!(verdict, Verdict::Unchecked));
        let unchecked: Vec<_> =
            unchecked.map(|(operation, algorithm, _)| format!("{operation}/{algorithm}")).collect();
        let failed = self.failures().count();
        writeln!(f, "{}\n", self.setting)?;
        write!(
            f,
            "{} algorithms passed, and {failed} failed.",
            self.verdicts.len() - failed - unchecked.len()
        )?;
        if self.verdicts.len() < self.algorithms {
            write!(
                f,
                " The run was stopped with {} to go.",
                self.algorithms - self.verdicts.len()
            )?;
        }
        if !unchecked.is_empty() {
            write!(f, " These took no generated call: {}.", unchecked.join(", "))?;
        }
        self.failures().try_for_each(|(.., failure)| write!(f, "\n\n- {failure}"))
    }
}

impl fmt::Debug for Verification<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Verification").field("operations", &self.operations).finish_non_exhaustive()
    }
}
