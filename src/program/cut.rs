//! Chooses where to cut a program that one kernel cannot hold.

#[cfg(test)]
mod properties;

use super::nodes::total_cost;
use super::{Function, Node, Program};
use crate::device::Capabilities;
use smallvec::SmallVec;

/// Larger kernels take drivers seconds to compile, and spill their registers.
const MAX_COST: u32 = 400;
/// Leaves an invocation room for several quads under the drivers' limit on loop passes.
const MAX_LOOP_PASSES: u32 = 1000;

/// What one kernel has room for, beside the limits that all devices share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// The buffers that it can read.
    pub(crate) bindings: usize,
    /// How many times its stated cost a step of f64 counts.
    pub(crate) float64_size: u32,
}

impl Room {
    /// The room on `device` of a kernel that binds `others` buffers for other ends.
    pub(crate) fn beside(others: usize, device: &Capabilities) -> Self {
        // f64 in software is bound by arithmetic, so storing a step costs little beside compiling it.
        let float64_size =
            match (device.has_float64(), device.quirks().slow_to_compile_long_kernels) {
                (true, _) => 1,
                (false, false) => 4,
                (false, true) => 16,
            };
        Self { bindings: (device.max_bindings() as usize).saturating_sub(others), float64_size }
    }

    fn cost_of(self, node: &Node) -> (u32, u32) {
        let (cost, passes) = node.cost();
        (cost.saturating_mul(if node.computes_in_f64() { self.float64_size } else { 1 }), passes)
    }
}

/// What a kernel that ends in some node has to hold.
#[derive(Clone, Default)]
struct Load {
    /// The nodes that it reads from buffers.
    bindings: SmallVec<[u32; 4]>,
    cost: u32,
    passes: u32,
}

/// For each node, whether it is stored in a temporary; `None` if the program fits as it is.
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
    if fits(
        nodes.iter().filter(|node| binds(node)).count(),
        total_cost(nodes.iter().map(|node| room.cost_of(node))),
    ) && !nodes.iter().any(alone)
    {
        return None;
    }

    // Storing what is shared computes it once, and leaves trees, whose loads simply add up.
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
            let (cost, passes) = room.cost_of(node);
            let mut load = Load {
                bindings: binds(node).then_some(position).into_iter().collect(),
                cost,
                passes,
            };
            for at in distinct(node.arguments()) {
                if stored[at as usize] { load.bind(at) } else { load.absorb(&loads[at as usize]) }
            }
            let inlined =
                distinct(node.arguments()).filter(|&at| computed(at) && !stored[at as usize]);
            let crowded = load.bindings.len() > max_bindings;
            let weight = |load: &Load| (if crowded { load.bindings.len() } else { 0 }, load.cost);
            match inlined.max_by_key(|&at| weight(&loads[at as usize])) {
                Some(heaviest) if !fits(load.bindings.len(), (load.cost, load.passes)) => {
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
        self.cost = self.cost.saturating_add(other.cost);
        self.passes = self.passes.saturating_add(other.passes);
    }
}

fn distinct(arguments: &[u32]) -> impl Iterator<Item = u32> + '_ {
    (0..arguments.len()).filter(|&i| !arguments[..i].contains(&arguments[i])).map(|i| arguments[i])
}
