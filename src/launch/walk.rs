//! The tunable shape of a kernel.

use crate::device::{Capabilities, Feature};
use crate::link::Tree;

/// The largest workgroup of a skeleton, which is the length of its array in shared memory.
pub(super) const MAX_GROUP: u32 = 256;
/// The loop passes that an invocation is planned to stay within. Mesa 22's lavapipe silently ends
/// all loops after 65535 passes of an invocation.
pub(super) const LOOP_BUDGET: usize = 28_000;
/// A long span soon uses up that budget. On a driver that has no such limit, streams get this many times as much.
const BUDGETS_OF_STREAMS: usize = 16;
/// The invocations that keep the largest GPUs busy, and the fewest steps that a run is shortened to for their sake.
const BUSY_GPU: usize = 1 << 17;
const MIN_SHORTENED_RUN: usize = 8;
/// Passes that a task may spend outside its steps: on its team's tree and on finishing four outputs.
const PASSES_PER_TASK: usize = 320;
/// The highest cost of an expression whose loads are unrolled. A costlier one hides the latency of
/// its loads by itself, and unrolling it would only lengthen its compilation.
const MAX_UNROLLED_COST: u32 = 24;

/// How a reduction's quads lie relative to the axes that it reduces. A quad is four neighbouring
/// elements, which are loaded together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// A quad is four elements of one output, and a step is one quad.
    Along,
    /// A quad is one element of each of four outputs, and a step is one such quad.
    Across,
    /// Every element of an output is the same, so one is read and its state is doubled.
    Repeat,
    /// Like [`Self::Across`], but made for a CPU: an invocation takes a [span](Walk::span) of quads, and
    /// has no team.
    Bands,
    /// Like [`Self::Bands`], with a long span whose states are kept in scratch. It reads a [block](Walk::block) of lines from
    /// left to right, which a CPU can fetch ahead of.
    Streams,
}

impl Direction {
    /// Whether a quad has one element of each of four outputs.
    pub(super) fn is_across(self) -> bool {
        self == Self::Across || self.has_spans()
    }

    /// Whether an invocation works alone, on a span of quads of each line.
    pub(super) fn has_spans(self) -> bool {
        matches!(self, Self::Bands | Self::Streams)
    }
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
    /// The quads that an invocation takes from each line, with [`Direction::Bands`].
    pub(super) span: u32,
    /// The most steps that an invocation takes for one task; see [`Self::steps`].
    pub(super) run: usize,
    pub(super) rounds: usize,
    /// Whether every element is loaded by itself. Only tuning sets this.
    pub(super) scalar_loads: bool,
    pub(super) one_pass: bool,
    pub(super) holds: bool,
    /// Whether the rounds of an invocation of a map are neighbouring quads.
    pub(super) in_runs: bool,
    pub(super) tree: Tree,
    /// The loop passes that an invocation may take.
    pub(super) loop_budget: usize,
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
            span: 1,
            run: usize::MAX,
            rounds: 1,
            scalar_loads: false,
            one_pass: false,
            holds: false,
            in_runs: false,
            tree: Tree::SharedMemory,
            loop_budget: LOOP_BUDGET,
        }
    }

    /// The direction of a reduction. The default is [`Direction::Along`].
    ///
    /// With [`Direction::Bands`], an elementwise kernel takes its span down a band of
    /// [`steps`](Self::steps) rows, and keeps a row that is broadcast in registers.
    pub fn direction(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// The invocations that share a task of a reduction, and merge in shared memory at its end. It
    /// is rounded down to a power of two.
    pub fn team(self, team: u32) -> Self {
        Self { team, ..self }
    }

    /// Has a team merge by shuffles, where its members share a subgroup and the device has
    /// [`Feature::SubgroupShuffle`]. The result has the same bits.
    pub(crate) fn shuffling(self, shuffling: bool) -> Self {
        Self { tree: if shuffling { Tree::Subgroups } else { Tree::SharedMemory }, ..self }
    }

    /// Whether teams have more than one invocation, and so merge their states in a tree.
    pub(crate) fn has_teams(self) -> bool {
        self.team > 1
    }

    /// Puts neighbouring invocations in different teams, for neighbouring outputs that are
    /// neighbours in memory.
    pub fn interleaved(self, interleaved: bool) -> Self {
        Self { interleaved, ..self }
    }

    /// Has a scan in parts read its elements once. Across, the parts are then dispatched in turn.
    ///
    /// In a walk along, the parts learn each other's totals within one dispatch. That takes a team
    /// of the whole workgroup, one block for each member, an accumulator that is
    /// restorable, and lines that fit a binding. Otherwise this
    /// changes nothing.
    pub(crate) fn in_one_pass(self, one_pass: bool) -> Self {
        Self { one_pass, ..self }
    }

    /// Has a [row map](super::RowMap) keep its row in registers, if each member has at most one block of it. Otherwise
    /// it reads the row again.
    pub(crate) fn holding(self, holds: bool) -> Self {
        Self { holds, ..self }
    }

    /// Has each invocation of a map take a run of this many neighbouring `quads`, and not take turns with the others.
    pub(crate) fn in_runs(self, quads: usize) -> Self {
        Self { in_runs: true, rounds: quads, ..self }
    }

    /// The quads that an invocation loads at a time: up to 8 across, up to 32 in streams, and up to 4 along.
    pub fn block(self, block: u32) -> Self {
        Self { block, ..self }
    }

    /// The quads that an invocation takes from each line of [`Direction::Bands`], up to 4; or of [`Direction::Streams`], up to 512.
    pub fn span(self, span: u32) -> Self {
        Self { span, ..self }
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

    /// This walk, within the limits of the skeletons and of `device`, for elements with this cost
    /// and these loop passes.
    pub(super) fn bounded(mut self, device: &Capabilities, (cost, passes): (u32, u32)) -> Self {
        let group = self.group.clamp(1, MAX_GROUP.min(device.max_group_size()));
        if !device.has(Feature::SubgroupShuffle) {
            self.tree = Tree::SharedMemory;
        }
        let max_team = if self.direction.has_spans() { 1 } else { group };
        self.team = 1 << self.team.clamp(1, max_team).ilog2();
        self.group = group / self.team * self.team;
        self.interleaved &= self.team > 1;
        let has_loop_limit = device.quirks().max_loop_passes.is_some();
        let (max_block, max_span) = match self.direction {
            Direction::Streams => (32, if has_loop_limit { 32 } else { 512 }),
            _ if !unrolls((cost, passes)) => (1, 1),
            Direction::Across => (8, 1),
            Direction::Bands => (1, 4),
            _ => (4, 1),
        };
        (self.block, self.span) = (self.block.clamp(1, max_block), self.span.clamp(1, max_span));
        if self.direction == Direction::Streams && !has_loop_limit {
            self.loop_budget = BUDGETS_OF_STREAMS * LOOP_BUDGET;
        }
        self.within_loop_budget(passes)
    }

    /// This walk, in bands in place of streams unless it `may_stream` elements with this cost and these loop passes.
    pub(super) fn streaming_if(self, may_stream: bool, cost: (u32, u32)) -> Self {
        let is_refused = self.direction == Direction::Streams && !(may_stream && unrolls(cost));
        if is_refused { self.direction(Direction::Bands) } else { self }
    }

    /// Whether the elements of a quad belong to one line.
    pub(crate) fn goes_along(self) -> bool {
        self.direction == Direction::Along
    }

    /// This walk for a state that is too large for shared memory: one invocation replaces each
    /// team, and takes all its steps. Adding to such a state is so much code that longer blocks are
    /// slower.
    pub(super) fn for_large_state(self) -> Self {
        let run = self.run.saturating_mul(self.team as usize);
        Self { team: 1, run, block: self.block.min(2), span: 1, ..self }
    }

    /// This walk, with runs so short that elements of this many loop passes stay within
    /// [`LOOP_BUDGET`].
    pub(super) fn within_loop_budget(self, passes: u32) -> Self {
        Self { run: self.run.min(self.loop_budget / self.passes_per_step(passes)).max(1), ..self }
    }

    /// This walk for a GPU, where a call that was to have `planned` invocations is cut into tiles. Its runs get shorter until a tile,
    /// which has `invocations` under a walk, keeps the device as busy as the whole call would have.
    pub(super) fn filling_tiles(
        mut self,
        planned: usize,
        invocations: impl Fn(Self) -> usize,
    ) -> Self {
        while invocations(self) < planned.min(BUSY_GPU) && self.run > MIN_SHORTENED_RUN {
            self.run = (self.run / 2).max(MIN_SHORTENED_RUN);
        }
        self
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
        Self {
            tree: self.tree,
            ..Self::new(group).team(team).interleaved(true).rounds(self.rounds)
        }
    }

    /// The span to use for a line of `quads`. It is 1 for a short line, where a longer span would
    /// leave most invocations idle.
    pub(super) fn span_for(&self, quads: usize) -> u32 {
        if quads > self.group as usize { self.span } else { 1 }
    }

    /// The number of tasks for a line of `quads`. With a span, that is rounded up to whole
    /// workgroups, since a workgroup takes its spans from one stretch of the line.
    pub(super) fn spans_of(&self, quads: usize) -> usize {
        let (group, span) = (self.group as usize, self.span_for(quads) as usize);
        if span == 1 { quads } else { quads.div_ceil(group * span) * group }
    }

    /// The rounds that keep an invocation within [`LOOP_BUDGET`], when a task has `steps` steps and
    /// an element takes `passes`. If it `reduces`, a task also ends with merging and finishing.
    pub(super) fn rounds_of(&self, steps: usize, passes: u32, reduces: bool) -> usize {
        let ending = if reduces && self.direction != Direction::Streams {
            PASSES_PER_TASK * self.span as usize
        } else {
            0
        };
        let per_task = steps * self.passes_per_step(passes) + ending;
        self.rounds.min(self.loop_budget / per_task.max(1)).max(1)
    }

    /// The loop passes of one step, if the driver unrolls nothing.
    fn passes_per_step(&self, passes_per_element: u32) -> usize {
        (6 + 4 * passes_per_element as usize) * self.span as usize
    }
}

/// Whether the loads of elements with this cost and these loop passes are unrolled.
fn unrolls((cost, passes): (u32, u32)) -> bool {
    cost <= MAX_UNROLLED_COST && passes == 0
}
