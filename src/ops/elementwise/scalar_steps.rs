//! Finds the steps of an expression that have the same value for every element, such as `cos(s)` in `x * cos(s)`.

use crate::launch::Input;
use crate::program::Node;

/// For each node of `input`, whether it reads only scalars, costs at least `min_cost` with all that it reads, and is
/// used by a step that differs from element to element. `None` if there is no such node.
pub(super) fn costly_scalar_steps(input: &Input, min_cost: u32) -> Option<Vec<bool>> {
    let nodes = &input.program.nodes;
    if input.program.steps() < 2 || input.program.cost().0 < min_cost {
        return None;
    }
    // The cost of each node that reads only scalars. A virtual array does not count, as its steps would be stored in its shape.
    let mut costs = Vec::<Option<u32>>::with_capacity(nodes.len());
    let mut is_hoisted = vec![false; nodes.len()];
    let is_scalar = |operand: u32| input.operands[operand as usize].layout.len() == 1;
    for node in nodes {
        let arguments = || node.arguments().iter().map(|&at| at as usize);
        let add_cost = |sum: u32, at: usize| Some(sum.saturating_add(costs[at]?));
        let cost = match *node {
            Node::Input { operand, .. } => is_scalar(operand).then_some(0),
            // A table is no scalar, and a step that reports a fault through one must stay with its element.
            _ if input.program.table_of(node).is_some() => None,
            _ => arguments().try_fold(node.cost().0, add_cost),
        };
        if cost.is_none() {
            for at in arguments() {
                is_hoisted[at] |= costs[at].is_some_and(|cost| cost >= min_cost);
            }
        }
        costs.push(cost);
    }
    is_hoisted.contains(&true).then_some(is_hoisted)
}
