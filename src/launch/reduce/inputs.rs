//! Joins the inputs of a reduction into one program. Each input has a root there: the node that gives its
//! elements.

use crate::error::{Error, Result};
use crate::launch::{Accumulator, Input};
use crate::link::Root;
use crate::program::Node;
use smallvec::SmallVec;

/// The inputs of an accumulator, as one expression. An array or a step that several share is there
/// once.
pub(in crate::launch) struct Inputs<'a> {
    /// The first input, which is the whole expression if there is no other.
    first: &'a Input,
    /// All the inputs as one, if there are several. A single input is only borrowed.
    joined: Option<Box<Input>>,
    /// The node of each input in [`Self::joined`], with the dtype that the accumulator takes it in.
    pub(in crate::launch) roots: SmallVec<[Root; 2]>,
}

impl<'a> Inputs<'a> {
    /// Joins `inputs`. It is an error if their shapes differ, or if `accumulator` takes another number of
    /// them.
    pub(in crate::launch) fn new(inputs: &'a [Input], accumulator: &Accumulator) -> Result<Self> {
        let dtypes = &accumulator.inputs;
        let (wanted, given) = (dtypes.len(), inputs.len());
        if given != wanted {
            let cause = format!("its accumulator takes {wanted} inputs, and was given {given}");
            return Err(Error::invalid("reduce", cause));
        }
        let first = &inputs[0];
        if inputs.len() == 1 {
            let roots = first.root(dtypes[0]).into_iter().collect();
            return Ok(Self { first, joined: None, roots });
        }
        let mut joined = Box::new(Input { shape: first.shape.clone(), ..Input::empty() });
        let mut roots = SmallVec::new();
        for (input, &dtype) in inputs.iter().zip(dtypes) {
            Error::check_shape("an input of the reduction", first.shape(), input.shape())?;
            roots.push(Root { node: absorb(&mut joined, input), dtype });
        }
        Ok(Self { first, joined: Some(joined), roots })
    }

    /// The first input alone. Its operands have the same positions as in [`Self::joined`], so a `Space` that
    /// was made for all the inputs also has the strides of this one.
    pub(in crate::launch) fn only_first(&self) -> Input {
        let mut first = self.joined().clone();
        first.program.nodes.truncate(self.roots[0].node as usize + 1);
        first.operands.truncate(first.program.nodes.len() - first.program.steps());
        first
    }

    /// The expression that has the operands and the steps of all the inputs.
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
                let known = joined
                    .operands
                    .iter()
                    .position(|other| operand.buffer().is_some() && operand.is_same_view(other));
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
