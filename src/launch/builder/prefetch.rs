//! Chooses the operands that a kernel has a CPU fetch ahead, with `glsl/operand/prefetch.glsl`.
//!
//! That halves the time of a kernel that waits for memory, and adds a tenth or more to any other. The values here are from a Zen 5.

use super::DispatchBuilder;
use crate::launch::{Input, Storage};
use crate::layout::count;
use crate::link::Reading;

/// An operand of which fewer elements are read is mostly found in a cache.
const MIN_ELEMENTS: usize = 1 << 21;
/// The arithmetic of a costlier expression takes longer than its memory.
const MAX_COST: u32 = 48;
/// An operand finds its elements in a cache, if another has read them at most this many elements earlier.
const TRAILING: usize = 1 << 16;
/// The shader relies on a binding of fewer bytes.
const BINDING_LIMIT: u64 = 1 << 31;

impl DispatchBuilder<'_> {
    /// Prefetches no further operand, if `input` keeps the kernel busy: with arithmetic, or with tables of which it has no `quad_reads`.
    pub(super) fn stop_prefetching_if_busy(&mut self, input: &Input, quad_reads: &[u32]) {
        let is_scattered = quad_reads.is_empty()
            && input.operands.iter().any(|own| matches!(own.storage, Storage::Table(..)));
        self.may_prefetch &= input.program.cost().0 <= MAX_COST && !is_scattered;
    }

    /// Whether to prefetch the operand of `input` that was bound last, with this `reading`. The space has those operands from `first` on, and that one at `position`.
    pub(super) fn prefetches_input(
        &self,
        (first, input): (usize, &Input),
        position: usize,
        reading: &Reading,
    ) -> bool {
        let (own, offsets) = (&input.operands[position - first], &self.roles.space.offsets);
        if let Storage::Table(_, entries) = &own.storage {
            return reading.image.is_none()
                && self.prefetches(entries.len().min(count(&self.roles.space.axes)));
        }
        // Of the neighbours in a stencil, only the one furthest on waits for memory.
        let ahead =
            offsets[position].saturating_add(1)..=offsets[position].saturating_add(TRAILING);
        let leads = |(at, other): (usize, _)| {
            ahead.contains(&offsets[at]) && self.moves_alike((at, other), (position, own))
        };
        reading.loads_whole_quads()
            && self.prefetches_stream(position)
            && !(first..).zip(&input.operands).any(leads)
    }

    /// Whether to prefetch the operand that was bound last, which is at `position` in the space. One that is broadcast stays in a cache.
    pub(super) fn prefetches_stream(&self, position: usize) -> bool {
        let elements = count(&self.roles.space.axes);
        self.prefetches(elements) && self.roles.distinct(position) == elements
    }

    /// Whether to prefetch the operand that was bound last, if this many of its `elements` are used once each.
    fn prefetches(&self, elements: usize) -> bool {
        self.may_prefetch
            && elements >= MIN_ELEMENTS
            && self.bindings.last().is_some_and(|own| own.size < BINDING_LIMIT)
            && self.launcher.capabilities().needs_prefetching()
    }
}
