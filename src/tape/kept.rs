//! Keeps schedules, so that a program which is recorded afresh in every frame is compiled once.

use super::Schedule;
use crate::device::lock;
use crate::dispatch::Key;
use crate::registry::Registry;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

/// The most schedules that are kept, and the most commands or calls of them all.
const MAX_SCHEDULES: usize = 32;
const MAX_COMMANDS: usize = 8192;

/// The schedules of a context, with the one that was used longest ago first.
#[derive(Default)]
pub(crate) struct Schedules(Mutex<VecDeque<Kept>>);

struct Kept {
    /// The registry that the schedule was made with. While this reference lives, no other registry can have its address.
    registry: Weak<Registry>,
    key: Key,
    schedule: Arc<Schedule>,
}

impl Schedules {
    /// A program of more calls than this is compiled each time.
    pub(crate) const MAX_CALLS: usize = MAX_COMMANDS / 2;

    /// The schedule of the program with this `key`, if it is kept. Its calls are then logged as if they had been dispatched.
    pub(crate) fn find(&self, key: &Key, registry: &Arc<Registry>) -> Option<Arc<Schedule>> {
        let schedule = {
            let mut all = lock(&self.0);
            let at = all.iter().rposition(|kept| {
                kept.registry.as_ptr() == Arc::as_ptr(registry) && kept.key == *key
            })?;
            all.make_contiguous()[at..].rotate_left(1);
            all.back()?.schedule.clone()
        };
        for (call, algorithm) in schedule.log.iter().flatten() {
            tracing::debug!(%call, algorithm, "dispatching");
        }
        Some(schedule)
    }

    /// Keeps `schedule`, if it can serve another capture.
    pub(crate) fn keep(&self, key: Key, registry: &Arc<Registry>, schedule: &Arc<Schedule>) {
        if schedule.log.is_none() || schedule.steps.len() > MAX_COMMANDS {
            return;
        }
        let mut all = lock(&self.0);
        all.push_back(Kept { registry: Arc::downgrade(registry), key, schedule: schedule.clone() });
        while all.len() > MAX_SCHEDULES
            || all
                .iter()
                .map(|kept| kept.schedule.steps.len().max(kept.schedule.account.calls.len()))
                .sum::<usize>()
                > MAX_COMMANDS
        {
            all.pop_front();
        }
    }

    /// Drops all schedules, and with them their hold on pipelines.
    pub(crate) fn clear(&self) {
        lock(&self.0).clear();
    }
}
