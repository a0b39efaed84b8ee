//! The time that code takes on a GPU, in simple operations. It bounds the work of a dispatch, and
//! `scripts/amd_budget.py` holds it to what a real compiler makes.

use super::{Node, Program};
use crate::device::{Capabilities, SOFTWARE_FLOAT64_SLOWNESS};

/// The time of one unit of the cost that a function or a kernel states.
const COST_TIME: u32 = 2;
/// The time of one pass of a loop that a function or a kernel states.
const PASS_TIME: u32 = 16;
/// The time of a conversion between a float and another dtype where one has 64 bits, which is done
/// on the bits.
const WIDE_CAST_TIME: u32 = 32;

/// How many times as long f64 arithmetic takes as that of f32.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Float64Slowness(u32);

impl Float64Slowness {
    /// The slowness of f64 in software, which no device exceeds. It is for when the device is not
    /// known.
    pub(crate) const WORST: Self = Self(SOFTWARE_FLOAT64_SLOWNESS);

    pub(crate) fn of(device: &Capabilities) -> Self {
        Self(device.float64_slowness())
    }

    /// The time of code with this cost and these loop passes.
    pub(crate) fn time_of(self, (cost, passes): (u32, u32), is_float64: bool) -> u32 {
        let time = cost.saturating_mul(COST_TIME).saturating_add(passes.saturating_mul(PASS_TIME));
        time.saturating_mul(if is_float64 { self.0 } else { 1 })
    }
}

impl Program {
    /// The time of one element.
    pub(crate) fn time(&self, slowness: Float64Slowness) -> u32 {
        self.nodes.iter().map(|node| self.time_of(node, slowness)).fold(0, u32::saturating_add)
    }

    /// The time of `node`, with that of converting its arguments.
    pub(crate) fn time_of(&self, node: &Node, slowness: Float64Slowness) -> u32 {
        let (own, wanted) = match *node {
            Node::Input { .. } | Node::Bitcast { .. } => return 0,
            Node::Cast { dtype, .. } => (1, dtype),
            Node::Apply { compute, .. } => {
                let is_float64 = node.computes_in_f64();
                let words = if is_float64 { 1 } else { compute.size().div_ceil(4) as u32 };
                (slowness.time_of(node.cost(), is_float64).saturating_mul(words), compute)
            }
        };
        let dtypes = node.arguments().iter().map(|&at| self.nodes[at as usize].dtype());
        let wide_casts = dtypes.filter(|&from| {
            from != wanted
                && (from.is_float() || wanted.is_float())
                && from.size().max(wanted.size()) == 8
        });
        own.saturating_add(wide_casts.count() as u32 * WIDE_CAST_TIME)
    }
}
