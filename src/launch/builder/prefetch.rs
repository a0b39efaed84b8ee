//! Chooses the operands that a kernel has a CPU fetch ahead, with `glsl/operand/prefetch.glsl`.
//!
//! That halves the time of a kernel that waits for memory, and adds a tenth or more to any other. The values here are from a Zen 5.

use super::DispatchBuilder;
use crate::launch::{Input, Storage};
use crate::layout::count;

/// A dispatch of fewer elements mostly finds them in a cache.
const MIN_ELEMENTS: usize = 1 << 21;
/// The arithmetic of a costlier expression takes longer than its memory.
const MAX_COST: u32 = 48;
/// An operand finds its elements in a cache, if another has read them at most this many elements earlier.
const TRAILING: usize = 1 << 16;
/// The shader relies on a binding of fewer bytes.
const BINDING_LIMIT: u64 = 1 << 31;

impl DispatchBuilder<'_> {
    /// Prefetches no further operand, if `input` keeps the kernel busy with arithmetic or with tables.
    pub(super) fn stop_prefetching_if_busy(&mut self, input: &Input) {
        let has_tables =
            || input.operands.iter().any(|own| matches!(own.storage, Storage::Table(..)));
        self.may_prefetch =
            self.may_prefetch && input.program.cost().0 <= MAX_COST && !has_tables();
    }

    /// Whether to prefetch the operand that was bound last, which is at `position` in the space.
    pub(super) fn prefetches(&self, position: usize) -> bool {
        let elements = count(&self.roles.space.axes);
        self.may_prefetch
            && elements >= MIN_ELEMENTS
            && self.roles.distinct(position) == elements
            && self.bindings.last().is_some_and(|own| own.size < BINDING_LIMIT)
            && self.launcher.capabilities().needs_prefetching()
    }

    /// Whether the operand at `position` reads what another of `input` has just read, as in a stencil. Those are the space's from `first` on.
    pub(super) fn trails(&self, first: usize, input: &Input, position: usize) -> bool {
        let (own, offsets) = (&input.operands[position - first], &self.roles.space.offsets);
        let ahead = offsets[position] + 1..=offsets[position] + TRAILING;
        (first..).zip(&input.operands).any(|(at, other)| {
            ahead.contains(&offsets[at]) && self.moves_alike((at, other), (position, own))
        })
    }
}
