//! Stages an expression that is too large for one kernel: stores some subexpressions first, and leaves the
//! rest. A part here is such a subexpression.

#[cfg(test)]
mod properties;

use crate::error::Result;
use crate::launch::{Input, Operand};
use crate::layout::broadcast;
use crate::program::{Function, Node, Room, cut};
use rustc_hash::FxHashMap;

/// Hands each cut-off part to `store`, in an order that they can run in, and returns the rest.
/// With `stores_result`, the caller stores the last node, so that is never a part.
pub(super) fn stage(
    uncut: Input,
    room: Room,
    stores_result: bool,
    runs_alone: impl Fn(&'static Function) -> bool,
    store: impl FnMut(Input) -> Result<Operand>,
) -> Result<Input> {
    let in_buffer = |operand: u32| uncut.operands[operand as usize].is_stored();
    let Some(mut stored) = cut(&uncut.program, room, in_buffer, runs_alone) else {
        return Ok(uncut);
    };
    stored[uncut.last_node() as usize] &= !stores_result;
    stage_at(&uncut, &stored, store)
}

/// [`stage`], with the cuts given: `stored` says for each node whether it ends a part.
pub(super) fn stage_at(
    uncut: &Input,
    stored: &[bool],
    mut store: impl FnMut(Input) -> Result<Operand>,
) -> Result<Input> {
    let nodes = &uncut.program.nodes;

    let mut uses = vec![0; nodes.len()];
    nodes.iter().flat_map(Node::arguments).for_each(|&at| uses[at as usize] += 1);
    let mut stages = Stages { uncut, uses, temporaries: FxHashMap::default() };
    for position in uncut
        .program
        .longest_first(&[uncut.last_node()])
        .into_iter()
        .filter(|&position| stored[position as usize])
    {
        let temporary = store(stages.part(position)?)?;
        stages.temporaries.insert(position, temporary);
    }
    Ok(Input { shape: uncut.shape.clone(), ..stages.part(uncut.last_node())? })
}

/// An expression whose parts are being stored one after another.
struct Stages<'a> {
    uncut: &'a Input,
    /// For each node, its uses by parts that are still to come.
    uses: Vec<u32>,
    /// The stored parts, by the node that each ends in. Each is dropped after its last use, so that its
    /// memory serves a later one.
    temporaries: FxHashMap<u32, Operand>,
}

impl Stages<'_> {
    /// The expression that ends in `root`, and starts from operands and temporaries.
    fn part(&mut self, root: u32) -> Result<Input> {
        let (nodes, operands) = (&self.uncut.program.nodes, &self.uncut.operands);
        let (mut members, mut next) = (vec![root], 0);
        while let Some(&at) = members.get(next) {
            if !self.temporaries.contains_key(&at) {
                for &argument in nodes[at as usize].arguments() {
                    self.uses[argument as usize] -= 1;
                    if !members.contains(&argument) {
                        members.push(argument);
                    }
                }
            }
            next += 1;
        }
        members.sort_unstable();

        let mut part = Input::empty();
        for &at in &members {
            let operand = match (self.temporaries.get(&at), nodes[at as usize]) {
                (Some(temporary), _) => temporary.clone(),
                (None, Node::Input { operand, .. }) => operands[operand as usize].clone(),
                (None, node) => {
                    let renumber = |old| members.partition_point(|&member| member < old) as u32;
                    part.program.push(node.renumbered(renumber));
                    continue;
                }
            };
            part.shape = broadcast("an expression", &part.shape, operand.shape())?;
            part.push_input(operand);
            if self.uses[at as usize] == 0 {
                self.temporaries.remove(&at);
            }
        }
        Ok(part)
    }
}
