//! The tuned values of the elementwise kernels.

use crate::extend::Walk;
use crate::ops::kernel_shape::KernelShape;

const WIDE_GROUP: u32 = 256;
/// Quads in flight per invocation.
const WIDE_BLOCK: u32 = 2;

/// One vector of a CPU with AVX2.
const NARROW_GROUP: u32 = 8;
const NARROW_BLOCK: u32 = 1;
/// Starting a workgroup costs a CPU driver as much as dozens of quads.
const NARROW_MAX_ROUNDS: usize = 2048;
/// Enough workgroups to keep a CPU's cores evenly busy.
const NARROW_GROUPS: usize = 64;
const NARROW_MIN_ROUNDS: usize = 64;

pub(super) fn walk(shape: KernelShape, elements: usize) -> Walk {
    match shape {
        KernelShape::Wide => Walk::new(WIDE_GROUP).block(WIDE_BLOCK),
        KernelShape::Narrow => {
            let rounds = elements / (4 * (NARROW_GROUP * NARROW_BLOCK) as usize * NARROW_GROUPS);
            Walk::new(NARROW_GROUP)
                .block(NARROW_BLOCK)
                .rounds(rounds.clamp(NARROW_MIN_ROUNDS, NARROW_MAX_ROUNDS))
        }
    }
}
