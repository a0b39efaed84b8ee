//! Chooses where to cut a program that one kernel cannot hold.

#[cfg(test)]
mod properties;
mod segments;

pub(crate) use segments::{MAX_STORES, Segment, segments};

use super::nodes::total_cost;
use super::{Function, Node, Program};
use crate::device::Capabilities;
use smallvec::SmallVec;

/// The highest cost of one kernel's expression. Larger kernels take drivers seconds to compile, and
/// spill their registers.
const MAX_COST: u32 = 400;
/// The most loop passes for one element. That leaves an invocation room for several quads under the
/// drivers' limit on loop passes.
const MAX_LOOP_PASSES: u32 = 1000;

/// What one kernel has room for, beside the limits that all devices share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// The number of buffers that the kernel can read.
    pub(crate) bindings: usize,
    /// The factor on the stated cost of a step in f64, which is much more code when it is done in
    /// software.
    pub(crate) float64_size: u32,
}

impl Room {
    /// The room on `device` of a kernel that needs `others` bindings for other things, such as its
    /// outputs.
    pub(crate) fn beside(others: usize, device: &Capabilities) -> Self {
        // With f64 in software, time goes to arithmetic and not to memory. So storing a step costs
        // little, and compiling it costs much.
        let float64_size =
            match (device.has_float64(), device.quirks().slow_to_compile_long_kernels) {
                (true, _) => 1,
                (false, false) => 4,
                (false, true) => 16,
            };
        Self { bindings: (device.max_bindings() as usize).saturating_sub(others), float64_size }
    }

    /// The cost and the loop passes of `node`, as they count against this room.
    fn cost_of(self, node: &Node) -> (u32, u32) {
        let (cost, passes) = node.cost();
        (cost.saturating_mul(if node.computes_in_f64() { self.float64_size } else { 1 }), passes)
    }
}

/// What a kernel has to hold if it computes some node, with all that is fused into that node.
struct Load {
    /// The nodes that the kernel reads from buffers.
    bindings: SmallVec<[u32; 4]>,
    /// The cost and the loop passes of the steps that it computes.
    cost: (u32, u32),
}

/// For each node, whether to store it in a temporary so that every kernel fits `room`. It is `None`
/// if the program fits as it is.
///
/// `in_buffer` tells which operands take a binding. A function for which `runs_alone` holds gets a
/// kernel to itself.
pub(crate) fn cut(
    program: &Program,
    room: Room,
    in_buffer: impl Fn(u32) -> bool,
    runs_alone: impl Fn(&'static Function) -> bool,
) -> Option<Vec<bool>> {
    let (nodes, max_bindings) = (&program.nodes, room.bindings);
    let binds = |node: &Node| matches!(*node, Node::Input { operand, .. } if in_buffer(operand));
    let alone = |node: &Node| matches!(node, Node::Apply { function, .. } if runs_alone(function));
    let fits = |bindings, (cost, passes)| {
        bindings <= max_bindings && cost <= MAX_COST && passes <= MAX_LOOP_PASSES
    };
    let whole_cost = total_cost(nodes.iter().map(|node| room.cost_of(node)));
    if fits(nodes.iter().filter(|node| binds(node)).count(), whole_cost) && !nodes.iter().any(alone)
    {
        return None;
    }

    // A step with several users is stored, so it is computed once. What remains is trees, whose
    // loads simply add up.
    let computed = |at: u32| !matches!(nodes[at as usize], Node::Input { .. });
    let mut stored: Vec<bool> = nodes.iter().map(alone).collect();
    let mut users = vec![0u32; nodes.len()];
    for node in nodes {
        for at in distinct(node.arguments()).filter(|&at| computed(at)) {
            users[at as usize] += 1;
            stored[at as usize] |= alone(node) || users[at as usize] > 1;
        }
    }

    let mut loads = Vec::<Load>::with_capacity(nodes.len());
    for (position, node) in (0..).zip(nodes) {
        let load = loop {
            let bindings = binds(node).then_some(position).into_iter().collect();
            let mut load = Load { bindings, cost: room.cost_of(node) };
            for at in distinct(node.arguments()) {
                if stored[at as usize] { load.bind(at) } else { load.absorb(&loads[at as usize]) }
            }
            let inlined =
                distinct(node.arguments()).filter(|&at| computed(at) && !stored[at as usize]);
            let crowded = load.bindings.len() > max_bindings;
            let weight = |load: &Load| (if crowded { load.bindings.len() } else { 0 }, load.cost.0);
            match inlined.max_by_key(|&at| weight(&loads[at as usize])) {
                Some(heaviest) if !fits(load.bindings.len(), load.cost) => {
                    stored[heaviest as usize] = true;
                }
                _ => break load,
            }
        };
        loads.push(load);
    }
    Some(stored)
}

impl Load {
    fn bind(&mut self, node: u32) {
        if !self.bindings.contains(&node) {
            self.bindings.push(node);
        }
    }

    fn absorb(&mut self, other: &Self) {
        other.bindings.iter().for_each(|&node| self.bind(node));
        self.cost = total_cost([self.cost, other.cost].into_iter());
    }
}

/// Each of `arguments` once, as in `x * x`.
fn distinct(arguments: &[u32]) -> impl Iterator<Item = u32> + '_ {
    (0..arguments.len()).filter(|&i| !arguments[..i].contains(&arguments[i])).map(|i| arguments[i])
}
