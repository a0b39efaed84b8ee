//! Joins expressions into one, in which each operand and each step is there once.

use super::{Input, Operand};
use crate::dtype::DType;
use crate::layout::{Layout, MAX_RANK};
use crate::program::{Function, Node, Program};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The nodes of a program whose values are wanted.
pub(crate) type Roots = SmallVec<[u32; 2]>;

/// An expression under construction.
pub(crate) struct Joiner {
    input: Input,
    steps: FxHashMap<Node, u32>,
    /// The node of each [named](Input::name_numbers) number, by its name, its dtype and its bits.
    numbers: FxHashMap<(usize, DType, u64), u32>,
    /// The position and the node of each operand that is no number.
    arrays: SmallVec<[(usize, u32); 8]>,
}

/// What a number says about the way in which an axis is read. Such a number is named by this and by the axis, so that equal ones are
/// merged. Two calls that each have the same `shift` then share its loads when they are fused.
#[derive(Clone, Copy)]
pub(super) enum Measure {
    Extent,
    Stride,
    Start,
}

impl Measure {
    /// The names that measures take.
    const NAMES: usize = 3 * MAX_RANK;

    pub(super) fn of(self, axis: usize, value: i64, dtype: DType) -> Operand {
        let number = Operand::number(value, dtype);
        number.with_layout(Layout::single().starting_at(1 + 3 * axis + self as usize))
    }
}

impl Input {
    /// Gives each number that has none a name of its own, counting on from `last`. A [`Joiner`] merges the copies of one number, and never
    /// numbers that only happen to be equal, since a new value would then need a new pipeline.
    ///
    /// A number has no place in a buffer, so the offset of its layout holds the name.
    pub(crate) fn name_numbers(&mut self, last: &mut usize) {
        let is_nameless =
            |own: &&mut Operand| own.as_number().is_some() && own.layout.offset() == 0;
        for number in self.operands.iter_mut().filter(is_nameless) {
            *last += 1;
            number.layout = number.layout.clone().starting_at(Measure::NAMES + *last);
        }
    }

    /// Undoes [`Self::name_numbers`].
    pub(crate) fn forget_names(&mut self) {
        for number in self.operands.iter_mut().filter(|own| own.as_number().is_some()) {
            number.layout = number.layout.clone().starting_at(0);
        }
    }
}

impl Joiner {
    /// An expression of `shape`, with no nodes yet.
    pub(crate) fn new(shape: &[usize]) -> Self {
        let (steps, numbers, arrays) = Default::default();
        Self { input: Input { shape: shape.into(), ..Input::empty() }, steps, numbers, arrays }
    }

    /// The node that reads `operand`.
    pub(crate) fn read(&mut self, operand: Operand) -> u32 {
        if let Some(value) = operand.as_number() {
            let key = (operand.layout.offset(), operand.dtype, value.to_bits(operand.dtype));
            return match key {
                (0, ..) => self.input.push_input(operand),
                _ => *self.numbers.entry(key).or_insert_with(|| self.input.push_input(operand)),
            };
        }
        let rank = self.input.shape.len();
        let is_it =
            |&&(at, _): &&(usize, u32)| self.input.operands[at].has_same_elements(&operand, rank);
        if let Some(&(_, node)) = self.arrays.iter().find(is_it) {
            return node;
        }
        self.arrays.push((self.input.operands.len(), self.input.program.nodes.len() as u32));
        self.input.push_input(operand)
    }

    /// The node that applies `function`.
    pub(crate) fn apply(
        &mut self,
        function: &'static Function,
        given: &[u32],
        compute: DType,
    ) -> u32 {
        self.step(self.input.program.applying(function, given, compute))
    }

    /// The node with the value that `node` would have after it was stored as `dtype`.
    pub(crate) fn stored_as(&mut self, node: u32, dtype: DType) -> u32 {
        let own = &self.input.program.nodes[node as usize];
        let is_as_stored = (own.dtype(), own.held_as()) == (dtype, dtype);
        if is_as_stored { node } else { self.step(Node::Cast { argument: node, dtype }) }
    }

    /// Copies in the steps that the `roots` of `program` need, and returns the copies of the roots. `read` gives the node for the
    /// operand at a position.
    pub(crate) fn copy(
        &mut self,
        program: &Program,
        roots: &[u32],
        mut read: impl FnMut(&mut Self, usize) -> u32,
    ) -> Roots {
        let mut landed = vec![0; program.nodes.len()];
        for at in program.reached_from(roots) {
            landed[at as usize] = match program.nodes[at as usize] {
                Node::Input { operand, .. } => read(self, operand as usize),
                step => self.step(step.renumbered(|old| landed[old as usize])),
            };
        }
        roots.iter().map(|&root| landed[root as usize]).collect()
    }

    /// [`Self::copy`] of `input` with its own operands.
    pub(crate) fn copy_roots(&mut self, input: &Input, roots: &[u32]) -> Roots {
        self.copy(&input.program, roots, |joiner, at| joiner.read(input.operands[at].clone()))
    }

    /// Copies in `input`, and returns the node of its elements.
    pub(crate) fn copy_whole(&mut self, input: &Input) -> u32 {
        self.copy_roots(input, &[input.last_node()])[0]
    }

    /// The expression whose `roots` are wanted. If there is only one, it becomes the last node.
    pub(crate) fn finish(self, roots: &mut [u32]) -> Input {
        match roots {
            [only] if *only != self.input.last_node() => {
                let mut trimmed = Self::new(&self.input.shape);
                *only = trimmed.copy_roots(&self.input, &[*only])[0];
                trimmed.input
            }
            _ => self.input,
        }
    }

    fn step(&mut self, node: Node) -> u32 {
        *self.steps.entry(node).or_insert_with(|| self.input.program.push(node))
    }
}

impl Operand {
    /// Whether both give the same elements, in an expression of this `rank`. Numbers never count as the same.
    pub(crate) fn has_same_elements(&self, other: &Self, rank: usize) -> bool {
        self.has_same_source(other) && self.layout.has_same_places(&other.layout, rank)
    }

    /// `operands`, which gave the elements of the view `whole`, as another `view` of that buffer sees them. See [`Layout::composed`].
    pub(crate) fn composed<'a>(
        operands: impl Iterator<Item = &'a Self> + Clone,
        whole: &Layout,
        view: &Layout,
    ) -> Option<Vec<Self>> {
        if view == whole {
            return Some(operands.cloned().collect());
        }
        let layouts = view.composed(whole, &Vec::from_iter(operands.clone().map(Self::layout)))?;
        Some(operands.zip(layouts).map(|(operand, layout)| operand.with_layout(layout)).collect())
    }
}
