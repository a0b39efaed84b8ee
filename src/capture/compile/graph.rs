//! The program that the passes work on, and who reads and writes each of its buffers.

use crate::array::Context;
use crate::device::{Buffer, Capabilities};
use crate::dispatch::Key;
use crate::launch::{Accuracy, Launcher, Operand};
use crate::ops::fusing::{Stated, is_free_of_order};
use crate::registry::{Call, Order, Registry};
use crate::tape::{Fusion, Task, Work};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::cell::LazyCell;
use std::ops::Range;

/// Tasks in the order in which they run.
#[derive(Clone)]
pub(super) struct Graph<'a> {
    /// A task that is dropped or moved leaves a gap, so that the others keep their positions.
    pub(super) tasks: Vec<Option<Task>>,
    /// The ids of the buffers that nothing outside the program can see.
    pub(super) private: FxHashSet<usize>,
    pub(super) registry: &'a Registry,
    pub(super) launcher: &'a Launcher,
    /// The level of the context's calls that name none.
    accuracy: Accuracy,
    /// The last name that a number was given.
    pub(super) last_name: usize,
}

/// The positions of the tasks that use each buffer, as they were when a pass began. Two wraps of a host's buffer count as one.
pub(super) struct Uses(FxHashMap<u64, Use>);

#[derive(Default)]
struct Use {
    readers: SmallVec<[usize; 2]>,
    writers: SmallVec<[usize; 2]>,
    /// Whether a command binds the buffer. No other buffer can then take its place.
    is_bound: bool,
}

impl<'a> Graph<'a> {
    pub(super) fn new(
        tasks: Vec<Task>,
        private: FxHashSet<usize>,
        registry: &'a Registry,
        context: &'a Context,
    ) -> Self {
        let (launcher, accuracy) = (context.launcher(), context.accuracy());
        Self {
            tasks: tasks.into_iter().map(Some).collect(),
            private,
            registry,
            launcher,
            accuracy,
            last_name: 0,
        }
    }

    pub(super) fn device(&self) -> &'a Capabilities {
        self.launcher.device().capabilities()
    }

    /// Each task with its position.
    pub(super) fn each(&self) -> impl Iterator<Item = (usize, &Task)> {
        self.tasks.iter().enumerate().filter_map(|(at, task)| Some((at, task.as_ref()?)))
    }

    /// Names every number, so that its copies are known for the same.
    pub(super) fn name_numbers(&mut self) {
        self.tasks
            .iter_mut()
            .flatten()
            .flat_map(|task| &mut task.inputs)
            .for_each(|input| input.name_numbers(&mut self.last_name));
    }

    pub(super) fn is_private(&self, operand: &Operand) -> bool {
        operand.buffer().is_some_and(|buffer| self.private.contains(&buffer.id()))
    }

    /// Whether only the program sees the results of `task`.
    pub(super) fn has_private_results(&self, task: &Task) -> bool {
        task.are_new && task.outputs.iter().all(|output| self.is_private(output))
    }

    /// The operation and the arguments of `task`, if it is a call that the compiler may take apart.
    pub(super) fn stated<'t>(&self, task: &'t Task) -> Option<Stated<'t>>
    where
        'a: 't,
    {
        let Work::Call { entry, ref options, is_fixed: false, .. } = task.work else { return None };
        let stated = Stated { entry: self.registry.entry_at(entry), inputs: &task.inputs, options };
        (!self.must_keep_walk(task)).then_some(stated)
    }

    /// Whether `task` is a call whose bits must stay as they are, and could change with what its kernel reads or writes.
    pub(super) fn must_keep_walk(&self, task: &Task) -> bool {
        let Work::Call { entry, options, .. } = &task.work else { return false };
        self.accuracy.max(options.accuracy) == Accuracy::Exact
            && !is_free_of_order(self.registry.entry_at(*entry), options.accuracy)
    }

    /// The order that `task` is, if it is a call.
    pub(super) fn order(&self, task: &Task) -> Option<Order<'a>> {
        let Work::Call { entry, options, .. } = &task.work else { return None };
        let order = Order::new(
            self.registry.entry_at(*entry),
            task.inputs.clone(),
            (**options).clone(),
            &task.outputs,
        );
        Some(Order { is_settled: true, ..order })
    }

    pub(super) fn call(&self, task: &Task) -> Option<Call<'a>> {
        self.order(task)?.check(self.device()).ok()
    }

    pub(super) fn uses(&self) -> Uses {
        let mut uses =
            FxHashMap::<_, Use>::with_capacity_and_hasher(self.tasks.len(), Default::default());
        for (at, task) in self.each() {
            task.each_buffer(&mut |buffer, is_written| {
                let own = uses.entry(buffer.handle()).or_default();
                let list = if is_written { &mut own.writers } else { &mut own.readers };
                list.extend((list.last() != Some(&at)).then_some(at));
                own.is_bound |= task.command().is_some();
            });
        }
        Uses(uses)
    }

    /// Fuses tasks with new results that have equal keys, at the position of the first, for as long as `are_joinable` holds for them all
    /// and their inputs are the same there. Returns whether it fused any.
    pub(super) fn fuse_alike(
        &mut self,
        fusion: Fusion,
        key_of: impl Fn(&Self, &Task) -> Option<Key>,
        are_joinable: impl Fn(&Self, &[&Task]) -> bool,
    ) -> bool {
        let (uses, mut groups) = (LazyCell::new(|| self.uses()), Vec::<Vec<usize>>::new());
        // The latest group with each key.
        let mut latest = FxHashMap::<Key, usize>::default();
        for (at, task) in self.each().filter(|(_, task)| task.are_new) {
            let Some(key) = key_of(self, task) else { continue };
            let takes_it = |&group: &usize| {
                let members =
                    groups[group].iter().filter_map(|&member| self.tasks[member].as_ref());
                !uses.change_inputs(task, groups[group][0]..at)
                    && are_joinable(self, &Vec::from_iter(members.chain([task])))
            };
            match latest.get(&key).copied().filter(takes_it) {
                Some(group) => groups[group].push(at),
                None => {
                    latest.insert(key, groups.len());
                    groups.push(vec![at]);
                }
            }
        }
        groups.retain(|members| members.len() > 1);
        for members in &groups {
            let parts = members.iter().filter_map(|&member| self.tasks[member].take()).collect();
            self.tasks[members[0]] = Some(Task::fused(fusion, parts));
        }
        !groups.is_empty()
    }

    /// Has `task` use the buffer that `replacements` gives for an id, in place of the one with that id.
    pub(super) fn replace_buffers(task: &mut Task, replacements: &FxHashMap<usize, Buffer>) {
        task.each_operand(&mut |operand| {
            if let Some(other) = operand.buffer().and_then(|own| replacements.get(&own.id())) {
                operand.replace_buffer(other.clone());
            }
        });
    }
}

impl Uses {
    fn of(&self, buffer: &Buffer) -> Option<&Use> {
        self.0.get(&buffer.handle())
    }

    fn of_results(&self, task: &Task) -> impl Iterator<Item = &Use> {
        task.outputs.iter().filter_map(|output| self.of(output.buffer()?))
    }

    /// Whether the results of `task` are new, and never change.
    pub(super) fn are_constant(&self, task: &Task) -> bool {
        task.are_new && self.of_results(task).all(|own| own.writers.len() == 1)
    }

    /// Whether a command binds `buffer`.
    pub(super) fn is_bound(&self, buffer: &Buffer) -> bool {
        self.of(buffer).is_some_and(|own| own.is_bound)
    }

    /// The positions of the tasks that read the results of `task`, or `None` if they are more than `most`.
    pub(super) fn readers(&self, task: &Task, most: usize) -> Option<SmallVec<[usize; 2]>> {
        let mut readers = SmallVec::<[usize; 2]>::new();
        for own in self.of_results(task) {
            readers.extend(own.readers.iter().copied().take(most + 1));
        }
        readers.sort_unstable();
        readers.dedup();
        (readers.len() <= most).then_some(readers)
    }

    /// The position of the last task that uses `buffer`.
    pub(super) fn last(&self, buffer: &Buffer) -> Option<usize> {
        self.of(buffer).and_then(|own| own.readers.last().max(own.writers.last()).copied())
    }

    /// Whether a task at one of these `positions` writes what `task` reads.
    pub(super) fn change_inputs(&self, task: &Task, positions: Range<usize>) -> bool {
        self.any(task, |own, is_written| !is_written && meets(&own.writers, &positions))
    }

    /// Whether a task at one of these `positions` uses what `task` writes.
    pub(super) fn need_outputs(&self, task: &Task, positions: Range<usize>) -> bool {
        self.any(task, |own, is_written| {
            is_written && (meets(&own.writers, &positions) || meets(&own.readers, &positions))
        })
    }

    fn any(&self, task: &Task, holds: impl Fn(&Use, bool) -> bool) -> bool {
        let mut found = false;
        task.each_buffer(&mut |buffer, is_written| {
            found |= self.of(buffer).is_some_and(|own| holds(own, is_written))
        });
        found
    }
}

/// Whether one of the rising `positions` is in `range`.
fn meets(positions: &[usize], range: &Range<usize>) -> bool {
    positions
        .get(positions.partition_point(|&at| at < range.start))
        .is_some_and(|&at| at < range.end)
}
