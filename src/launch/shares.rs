//! What reductions, scans and row maps have in common: teams of invocations that run an accumulator.
//! `glsl/include/vkarray/internal/team.glsl` is the other side.

use super::builder::{Tasks, divisor};
use super::{Accumulator, Walk};
use crate::link::KernelSpec;
use crate::program::Float64Slowness;

/// How a dispatch shares its work out among teams. A task is one part of one unit.
#[derive(Clone, Copy)]
pub(super) struct Shares {
    /// The outputs of the dispatch, or the lines of a scan. A slot of scratch has a state for each.
    pub(super) outputs: usize,
    /// The independent pieces of work: outputs for a walk along, and quads or spans of outputs for a walk across.
    pub(super) units: usize,
    /// The steps of each unit. A step loads one quad, or one state from scratch.
    pub(super) steps: usize,
    /// The most steps of one part.
    pub(super) run: usize,
    /// The parts of each unit.
    pub(super) parts: usize,
}

impl Shares {
    /// One task for each output, which takes all of its `steps`.
    pub(super) fn whole(outputs: usize, steps: usize) -> Self {
        Self { outputs, units: outputs, steps, run: steps, parts: 1 }
    }

    /// The parameters from `VKA_UNITS` to `VKA_ARGUMENT` in `walk.glsl`.
    pub(super) fn params(self, first_state: usize, argument: u32) -> [u32; 7] {
        let [units, multiplier] = divisor(self.units);
        let [steps, run, outputs] = [self.steps, self.run, self.outputs].map(|count| count as u32);
        [units, multiplier, steps, run, outputs, first_state as u32, argument]
    }

    /// The invocations that the tasks would take, if each team of `walk` took one.
    pub(super) fn invocations(self, walk: Walk) -> usize {
        self.units.saturating_mul(self.parts).saturating_mul(walk.team as usize)
    }

    /// The tasks of the dispatch, of which each team of `walk` takes `rounds`.
    pub(super) fn tasks(self, walk: Walk, rounds: usize) -> Tasks {
        Tasks {
            count: self.units * self.parts,
            per_round: (walk.group / walk.team) as usize,
            rounds,
        }
    }
}

impl Accumulator {
    /// The time of adding one element, in a skeleton that itself costs `skeleton` for each.
    pub(super) fn adding_time(&self, skeleton: u32, slowness: Float64Slowness) -> u32 {
        slowness.time_of((skeleton.saturating_add(self.cost), self.passes), self.needs_float64())
    }

    /// The time of finishing one output, which is taken to cost at least `least`.
    pub(super) fn finishing_time(&self, least: u32, slowness: Float64Slowness) -> u64 {
        slowness.time_of((self.finishing_cost.max(least), 0), self.needs_float64()).into()
    }

    /// The kernel that runs this accumulator in the skeleton `entry`, with no operands yet.
    pub(super) fn spec(&self, entry: &'static str, walk: Walk, skip_nan: bool) -> KernelSpec {
        let mut spec = KernelSpec::new(&self.shader, entry, walk.group);
        spec.constants.extend([("VKA_BLOCK", walk.block), ("VKA_TEAM", walk.team)]);
        spec.constants.push(("VKA_SKIP_NAN", skip_nan.into()));
        spec.constants.extend_from_slice(&self.constants);
        spec
    }
}
