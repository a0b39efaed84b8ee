//! Cuts a program with several results into kernels that each store several values.
//!
//! The steps are put in an order, and each kernel takes a run of them. It stores the results among those, and the steps that a
//! later kernel uses. So every step is computed once, however many results share it.

use super::{MAX_COST, MAX_LOOP_PASSES, Node, Program, Room, distinct, total_cost};
use rustc_hash::FxHashSet;

/// The most values that one kernel stores. A quad of each waits in registers until all are computed.
pub(crate) const MAX_STORES: usize = 16;

/// What one kernel does.
#[derive(Debug, Default)]
pub(crate) struct Segment {
    /// The steps that it computes.
    pub(crate) steps: Vec<u32>,
    /// The steps among those that a later kernel reads.
    pub(crate) kept: Vec<u32>,
    /// The results that it stores, as positions among the roots.
    pub(crate) results: Vec<usize>,
    /// The steps of earlier kernels that this one is the last to read.
    pub(crate) spent: Vec<u32>,
}

#[derive(Clone, Copy)]
enum Task {
    /// Computes the node at this position.
    Compute(u32),
    /// Stores the root with this number.
    Store(usize),
}

struct Schedule<'a> {
    program: &'a Program,
    roots: &'a [u32],
    tasks: Vec<Task>,
    /// For each node, the last of `tasks` that reads it.
    last_uses: Vec<usize>,
}

/// The kernels that store `roots`, in the order to run them. `room` has all of a kernel's bindings, which are at least four.
/// `in_buffer` tells which operands take one.
pub(crate) fn segments(
    program: &Program,
    roots: &[u32],
    room: Room,
    in_buffer: impl Fn(u32) -> bool,
) -> Vec<Segment> {
    let (schedule, mut segments, mut start) = (Schedule::new(program, roots), Vec::new(), 0);
    while start < schedule.tasks.len() {
        let end = schedule.best_end(start, room, &in_buffer);
        segments.push(schedule.segment(start, end));
        start = end;
    }
    segments
}

impl<'a> Schedule<'a> {
    /// The steps that the roots depend on, each followed by its stores.
    fn new(program: &'a Program, roots: &'a [u32]) -> Self {
        let is_step = |&at: &u32| !matches!(program.nodes[at as usize], Node::Input { .. });
        let (order, mut turns) = (program.longest_first(roots), vec![0; program.nodes.len()]);
        order.iter().enumerate().for_each(|(turn, &at)| turns[at as usize] = turn);
        let steps = order.into_iter().filter(is_step).map(|at| (at, Task::Compute(at)));
        let stores = roots.iter().enumerate().map(|(number, &at)| (at, Task::Store(number)));
        let mut placed: Vec<_> = steps.chain(stores).collect();
        placed.sort_by_key(|&(at, _)| turns[at as usize]);
        let tasks = placed.into_iter().map(|(_, task)| task).collect();
        let mut schedule = Self { program, roots, tasks, last_uses: vec![0; program.nodes.len()] };
        for number in 0..schedule.tasks.len() {
            for &read in schedule.reads(number) {
                schedule.last_uses[read as usize] = number;
            }
        }
        schedule
    }

    /// The nodes that the task with this `number` reads.
    fn reads(&self, number: usize) -> &'a [u32] {
        match self.tasks[number] {
            Task::Compute(at) => self.program.nodes[at as usize].arguments(),
            Task::Store(root) => std::slice::from_ref(&self.roots[root]),
        }
    }

    /// Where the kernel that begins with the task `start` ends: after the last task if it has room for that, and otherwise
    /// where it has done most for each value that it moves.
    fn best_end(&self, start: usize, room: Room, in_buffer: impl Fn(u32) -> bool) -> usize {
        let (mut computed, mut loaded) = (FxHashSet::default(), FxHashSet::default());
        let (mut cost, mut stores, mut results) = ((0, 0), 0, 0);
        let mut best = (0.0, start + 1);
        for number in start..self.tasks.len() {
            for read in distinct(self.reads(number)) {
                if computed.contains(&read) {
                    stores -= usize::from(self.last_uses[read as usize] == number);
                } else if !matches!(self.program.nodes[read as usize], Node::Input { operand, .. } if !in_buffer(operand))
                {
                    loaded.insert(read);
                }
            }
            stores += 1;
            match self.tasks[number] {
                Task::Compute(at) => {
                    computed.insert(at);
                    let own = room.cost_of(&self.program.nodes[at as usize]);
                    cost = total_cost([cost, own].into_iter());
                }
                Task::Store(_) => results += 1,
            }
            // One step alone is never cut, whatever it costs.
            let is_costly = computed.len() > 1 && (cost.0 > MAX_COST || cost.1 > MAX_LOOP_PASSES);
            if is_costly || results > MAX_STORES || loaded.len() + results > room.bindings {
                break;
            }
            let (end, moved) = (number + 1, loaded.len() + stores);
            if stores <= MAX_STORES && moved <= room.bindings {
                if end == self.tasks.len() {
                    return end;
                }
                // A kernel costs about as much as moving one more value.
                let gain = (end - start) as f64 / (moved + 1) as f64;
                if gain >= best.0 {
                    best = (gain, end);
                }
            }
        }
        best.1
    }

    fn segment(&self, start: usize, end: usize) -> Segment {
        let mut segment = Segment::default();
        for number in start..end {
            let is_spent = |&read: &u32| self.last_uses[read as usize] == number;
            let is_earlier = |read: &u32| !segment.steps.contains(read);
            segment.spent.extend(distinct(self.reads(number)).filter(is_spent).filter(is_earlier));
            match self.tasks[number] {
                Task::Compute(at) => segment.steps.push(at),
                Task::Store(root) => segment.results.push(root),
            }
        }
        let outlives = |&at: &u32| self.last_uses[at as usize] >= end;
        segment.kept = segment.steps.iter().copied().filter(outlives).collect();
        segment
    }
}
