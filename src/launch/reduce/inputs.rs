//! Joins the inputs of a reduction into one program with a root for each.

use crate::error::{Error, Result};
use crate::launch::{Accumulator, Input, Operand};
use crate::link::Root;
use crate::program::Node;
use smallvec::SmallVec;

pub(in crate::launch) struct Inputs<'a> {
    first: &'a Input,
    /// All of them, if there are several.
    joined: Option<Box<Input>>,
    pub(in crate::launch) roots: SmallVec<[Root; 2]>,
}

impl<'a> Inputs<'a> {
    pub(in crate::launch) fn new(inputs: &'a [Input], accumulator: &Accumulator) -> Result<Self> {
        let dtypes = &accumulator.inputs;
        if inputs.len() != dtypes.len() {
            let cause = format!(
                "its accumulator takes {} inputs, and was given {}",
                dtypes.len(),
                inputs.len()
            );
            return Err(Error::invalid("reduce", cause));
        }
        let first = &inputs[0];
        if inputs.len() == 1 {
            let roots = [Root::last_of(&first.program, dtypes[0])].into_iter().collect();
            return Ok(Self { first, joined: None, roots });
        }
        let mut joined = Box::new(Input { shape: first.shape.clone(), ..Input::empty() });
        let mut roots = SmallVec::new();
        for (input, &dtype) in inputs.iter().zip(dtypes) {
            if input.shape() != first.shape() {
                let (expected, actual) = (first.shape().to_vec(), input.shape().to_vec());
                return Err(Error::ShapeMismatch {
                    what: "an input of the reduction",
                    expected,
                    actual,
                });
            }
            roots.push(Root { node: absorb(&mut joined, input), dtype });
        }
        Ok(Self { first, joined: Some(joined), roots })
    }

    /// What the first input is of [`Self::joined`], whose first operands it has.
    pub(in crate::launch) fn only_first(&self) -> Input {
        let mut first = self.joined().clone();
        first.program.nodes.truncate(self.roots[0].node as usize + 1);
        first.operands.truncate(first.program.nodes.len() - first.program.steps());
        first
    }

    /// The operands, the program and the shape of them all.
    pub(in crate::launch) fn joined(&self) -> &Input {
        self.joined.as_deref().unwrap_or(self.first)
    }
}

/// Adds to `joined` the operands and the nodes of `input` that it lacks. Returns the position there
/// of the input's result.
fn absorb(joined: &mut Input, input: &Input) -> u32 {
    let mut positions = Vec::with_capacity(input.program.nodes.len());
    for &node in &input.program.nodes {
        let node = match node {
            Node::Input { operand, dtype } => {
                let operand = &input.operands[operand as usize];
                let known = joined.operands.iter().position(|other| is_same_view(operand, other));
                let position = known.unwrap_or(joined.operands.len());
                if known.is_none() {
                    joined.operands.push(operand.clone());
                }
                Node::Input { operand: position as u32, dtype }
            }
            _ => node.renumbered(|old| positions[old as usize]),
        };
        positions.push(joined.program.find_or_push(node));
    }
    positions.pop().unwrap_or_default()
}

fn is_same_view(a: &Operand, b: &Operand) -> bool {
    a.buffer().zip(b.buffer()).is_some_and(|(a, b)| a.id() == b.id())
        && (a.dtype, &a.layout, a.footprint()) == (b.dtype, &b.layout, b.footprint())
}
