//! Following long work, and ending it early.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// How far verifying or tuning has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The algorithms, or the classes of call, that are finished or skipped.
    pub done: usize,
    /// The number of algorithms, or of classes of call, in the whole run.
    pub total: usize,
}

type Watcher<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + 'a>;

/// A budget of time, and a caller who may cancel.
pub(crate) struct Limit<'a> {
    budget: Duration,
    watcher: Watcher<'a>,
    start: Instant,
    reached: bool,
}

impl<'a> Limit<'a> {
    pub(crate) fn new(budget: Duration) -> Self {
        let watcher = Box::new(|_: &Progress| ControlFlow::Continue(()));
        Self { budget, watcher, start: Instant::now(), reached: false }
    }

    pub(crate) fn budget(self, budget: Duration) -> Self {
        Self { budget, ..self }
    }

    pub(crate) fn watcher(self, watcher: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { watcher: Box::new(watcher), ..self }
    }

    pub(crate) fn start(&mut self) {
        self.start = Instant::now();
    }

    /// Tells the watcher, and says whether to stop. Once it has said so, it always does.
    pub(crate) fn check(&mut self, progress: Progress) -> bool {
        self.reached = self.reached
            || self.start.elapsed() >= self.budget
            || (self.watcher)(&progress).is_break();
        self.reached
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.budget.saturating_sub(self.start.elapsed())
    }

    pub(crate) fn is_reached(&self) -> bool {
        self.reached
    }
}
