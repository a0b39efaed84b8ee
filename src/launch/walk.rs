//! The tunable shape of a kernel.

use crate::device::Capabilities;

/// The size of the skeletons' shared array.
const MAX_GROUP: u32 = 256;
/// Mesa 22's lavapipe silently ends all loops after 65535 passes of an invocation.
pub(super) const LOOP_BUDGET: usize = 28_000;
/// Passes that a task may spend outside its steps: on its team's tree and on finishing four outputs.
const PASSES_PER_TASK: usize = 320;
/// A costlier expression hides the latency of its loads by itself, and unrolling it would only
/// lengthen its compilation.
const MAX_UNROLLED_COST: u32 = 24;

/// How a reduction's quads, four neighbours read together, lie to the axes that it reduces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// A quad is four elements of one output, and a step is one quad.
    Along,
    /// A quad is one element of each of four outputs, and a step is one such quad.
    Across,
    /// Every element of an output is the same, so one is read and its state is doubled.
    Repeat,
}

/// How a skeleton shares out its work. Every setting gives a right result on every device: values
/// are brought within the limits of the skeleton and the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Walk {
    pub(super) direction: Direction,
    pub(super) group: u32,
    pub(super) team: u32,
    pub(super) interleaved: bool,
    pub(super) block: u32,
    pub(super) run: usize,
    pub(super) rounds: usize,
    pub(super) scalar_loads: bool,
    pub(super) lockstep: bool,
}

impl Walk {
    /// Workgroups of `group` invocations, each with one task of its own.
    pub fn new(group: u32) -> Self {
        let direction = Direction::Along;
        Self {
            direction,
            group,
            team: 1,
            interleaved: false,
            block: 1,
            run: usize::MAX,
            rounds: 1,
            scalar_loads: false,
            lockstep: false,
        }
    }

    /// The direction of a reduction. The default is [`Direction::Along`].
    pub fn direction(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// The invocations that share a task of a reduction, and merge in shared memory at its end. It
    /// is rounded down to a power of two.
    pub fn team(self, team: u32) -> Self {
        Self { team, ..self }
    }

    /// Puts neighbouring invocations in different teams, for neighbouring outputs that are
    /// neighbours in memory.
    pub fn interleaved(self, interleaved: bool) -> Self {
        Self { interleaved, ..self }
    }

    /// Makes a workgroup that walks [`Direction::Across`] finish each block of lines before the next.
    pub fn lockstep(self, lockstep: bool) -> Self {
        Self { lockstep, ..self }
    }

    /// The quads that an invocation loads at a time: up to 8 across, else up to 4.
    pub fn block(self, block: u32) -> Self {
        Self { block, ..self }
    }

    /// The most steps that an invocation takes for one task. An output with more steps than its
    /// team takes is reduced in parts, which a second dispatch merges.
    pub fn steps(self, steps: usize) -> Self {
        Self { run: steps, ..self }
    }

    /// The tasks (of an elementwise kernel: the blocks) that an invocation takes one after another.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// Within all limits, for an expression of this (cost, loop passes).
    pub(super) fn bounded(mut self, device: &Capabilities, (cost, passes): (u32, u32)) -> Self {
        let group = self.group.clamp(1, MAX_GROUP.min(device.max_group_size()));
        self.team = 1 << self.team.clamp(1, group).ilog2();
        self.group = group / self.team * self.team;
        self.interleaved &= self.team > 1;
        let max_block = if self.direction == Direction::Across { 8 } else { 4 };
        self.block =
            if cost > MAX_UNROLLED_COST || passes > 0 { 1 } else { self.block.clamp(1, max_block) };
        self.within_loop_budget(passes)
    }

    /// With runs short enough for elements of this many loop passes.
    pub(super) fn within_loop_budget(self, passes: u32) -> Self {
        Self { run: self.run.min(LOOP_BUDGET / passes_per_step(passes)).max(1), ..self }
    }

    /// The walk of the dispatch that merges this one's parts. It has teams only if this one has.
    pub(super) fn for_merging(&self, outputs: usize, slots: usize) -> Self {
        let team = match slots {
            _ if self.team == 1 => 1,
            ..=8 => 1,
            _ if outputs < 4 => MAX_GROUP,
            9..=64 => 8,
            _ => 32,
        };
        let group = if team == 1 { self.group } else { MAX_GROUP };
        Self::new(group).team(team).interleaved(true).rounds(self.rounds)
    }

    /// The rounds to give an invocation whose tasks have `steps` steps each.
    pub(super) fn rounds_of(&self, steps: usize, passes: u32, reduces: bool) -> usize {
        let per_task = steps * passes_per_step(passes) + if reduces { PASSES_PER_TASK } else { 0 };
        self.rounds.min(LOOP_BUDGET / per_task.max(1)).max(1)
    }
}

/// As if the driver unrolled nothing.
fn passes_per_step(passes_per_element: u32) -> usize {
    6 + 4 * passes_per_element as usize
}
