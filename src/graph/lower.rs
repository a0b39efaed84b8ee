//! Lowers a node to an [`Input`]: a straight-line program on operands, with shared steps once.
//!
//! A view or a `take` changes how every operand beneath it is read. So its arguments are lowered as programs of their own,
//! and what it makes of those is copied in. Nothing recurses, as a chain may be very long.

use super::{Node, Step, Take, View, node::terms};
use crate::device::{Capabilities, Device};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::{Input, Operand, Storage};
use crate::layout::Layout;
use crate::program::{Function, MAX_ARITY, Node as Instruction};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// The most steps of one expression. That is far above any real one, since every few hundred steps take a
/// kernel of their own.
const MAX_STEPS: u64 = 1 << 20;

/// The input that computes `root` in a call that is made on `device` now.
pub(crate) fn lower(root: &Node, device: &Device) -> Result<Input> {
    admit(root, device)?;
    // The commonest call is on one array, which needs none of the tables below.
    if let Some(operand) = &root.stored {
        return root.check_fresh().map(|()| operand.clone().into());
    }
    let mut program = Lowering::new(root);
    program.add(Use { node: root, is_wide: false }, device.capabilities())?;
    Ok(program.input)
}

/// One program for several `roots` of one shape, of which there is at least one, with the instruction that gives each.
pub(crate) fn lower_together(roots: &[&Node], device: &Device) -> Result<(Input, Vec<u32>)> {
    let (mut program, mut results) = (Lowering::new(roots[0]), Vec::new());
    for &node in roots {
        admit(node, device)?;
        let root = Use { node, is_wide: false };
        let known = program.done.get(&root.key()).copied();
        let result = known.map_or_else(|| program.add(root, device.capabilities()), Ok)?;
        program.done.insert(root.key(), result);
        results.push(result);
    }
    Ok((program.input, results))
}

/// Refuses `root` if a replay would repeat its random numbers, and otherwise notes that its arrays are read.
fn admit(root: &Node, device: &Device) -> Result<()> {
    if root.drawn.is_some_and(|drawn| drawn.would_repeat(device)) {
        return Err(Error::RepeatedDraw);
    }
    root.note_read();
    Ok(())
}

/// A node, as one of its uses needs it.
#[derive(Clone, Copy)]
struct Use<'a> {
    node: &'a Node,
    /// Whether this use wants the node in f64, and `Node::can_widen` allows that.
    is_wide: bool,
}

impl<'a> Use<'a> {
    /// What tells uses apart: the node's address, and whether it is wanted in f64.
    fn key(self) -> (*const Node, bool) {
        (self.node, self.is_wide)
    }

    /// Whether the arguments have to be lowered as programs of their own.
    fn has_separate_arguments(self) -> bool {
        self.node.stored.is_none()
            && matches!(
                self.node.step,
                Step::View(_) | Step::Take(_) | Step::Formula(..) | Step::Recipe(_)
            )
    }

    /// The dtype that the node's own step computes in. A function with no form for f64 stays in f32.
    fn compute(self) -> DType {
        let has_f64 = |function: &Function| function.symbol(DType::F64, None).is_ok();
        match self.node.step {
            Step::Apply(function, _) if self.is_wide && has_f64(function) => DType::F64,
            Step::Apply(_, compute) => compute,
            Step::View(_) | Step::Take(_) | Step::Formula(..) if self.is_wide => DType::F64,
            _ => self.node.dtype,
        }
    }

    /// The uses of the node's arguments. A stored node needs none.
    fn arguments(self) -> impl Iterator<Item = Self> {
        let (node, is_f64) = (self.node, self.compute() == DType::F64);
        let needed = if node.stored.is_some() { &[] } else { &node.arguments[..] };
        needed.iter().enumerate().map(move |(position, argument)| {
            let takes_f64 = match node.step {
                Step::Apply(function, dtype) => function.argument_dtype(position, dtype).is_float(),
                Step::Recipe(_) => false,
                _ => true,
            };
            Self { node: argument, is_wide: is_f64 && takes_f64 && argument.can_widen }
        })
    }
}

/// A number with the dtype that it is computed in.
type Typed = (Scalar, DType);

/// A program that is being built, with the nodes that are still to be lowered into it.
struct Lowering<'a> {
    input: Input,
    /// The uses that wait for their arguments. The last is the next to be lowered.
    pending: SmallVec<[Use<'a>; 8]>,
    /// The separate programs that have been made so far for the arguments of that last use.
    parts: Vec<Input>,
    /// The instruction of each use that has been lowered.
    done: FxHashMap<(*const Node, bool), u32>,
    /// The instruction that reads each view of a buffer, so that an array that is mentioned twice is read once.
    reads: FxHashMap<(usize, &'a Layout), u32>,
    /// The instructions that compute something, so that `x.exp()` written twice is computed once.
    computed: FxHashMap<Instruction, u32>,
}

/// Why [`Lowering::advance`] stopped.
enum Pause<'a> {
    /// The program needs a separate program for this argument.
    Needs(Use<'a>),
    /// The program has lowered its root, to this instruction.
    Finished(u32),
}

impl<'a> Lowering<'a> {
    /// An empty program with the shape of `root`.
    fn new(root: &Node) -> Self {
        let (pending, parts, done, reads, computed) = Default::default();
        let input = Input { shape: root.shape.clone(), ..Input::empty() };
        Self { input, pending, parts, done, reads, computed }
    }

    /// Adds `root` to the program, and returns its instruction.
    fn add(&mut self, root: Use<'a>, device: &Capabilities) -> Result<u32> {
        self.pending.push(root);
        let mut inner = Vec::<(Use<'a>, Self)>::new();
        loop {
            match inner.last_mut().map_or(&mut *self, |(_, program)| program).advance(device)? {
                Pause::Needs(argument) => {
                    let program = Self { pending: smallvec![argument], ..Self::new(argument.node) };
                    inner.push((argument, program));
                }
                Pause::Finished(result) => {
                    let Some((argument, Self { mut input, .. })) = inner.pop() else {
                        return Ok(result);
                    };
                    if argument.is_wide && input.dtype() != DType::F64 {
                        input = input.cast(DType::F64);
                    }
                    inner.last_mut().map_or(&mut *self, |(_, program)| program).parts.push(input);
                }
            }
        }
    }

    /// Lowers pending uses until the root is done, or until an argument needs a program of its own.
    fn advance(&mut self, device: &Capabilities) -> Result<Pause<'a>> {
        let mut result = 0;
        while let Some(&next) = self.pending.last() {
            let met = self.done.len().max(self.input.program.nodes.len()) + self.pending.len();
            Error::check_limit("an expression's number of steps", met as u128, MAX_STEPS)?;
            // A number is lowered by each node that uses it, in that node's dtype.
            let is_waiting = |argument: &Use<'_>| {
                !matches!(argument.node.step, Step::Number(_))
                    && !self.done.contains_key(&argument.key())
            };
            if next.has_separate_arguments() {
                if let Some(argument) = next.arguments().nth(self.parts.len()) {
                    return Ok(Pause::Needs(argument));
                }
            } else if let Some(argument) = next.arguments().find(is_waiting) {
                self.pending.push(argument);
                continue;
            }
            result = self.instruction(next, device)?;
            self.pending.pop();
            if !self.pending.is_empty() {
                self.done.insert(next.key(), result);
            }
        }
        Ok(Pause::Finished(result))
    }

    /// Lowers one use, whose arguments have been lowered.
    fn instruction(&mut self, own: Use<'a>, device: &Capabilities) -> Result<u32> {
        let (node, compute) = (own.node, own.compute());
        if let Some(operand) = &node.stored {
            return node.check_fresh().map(|()| self.read(operand));
        }
        let instruction = match node.step {
            Step::Number(number) => {
                let dtype = if own.is_wide { DType::F64 } else { node.dtype };
                return Ok(self.input.push_input(Operand::number(number.fit(dtype)?, dtype)));
            }
            Step::Cast => {
                let source = own.arguments().next().unwrap_or(own);
                let argument = self.argument(source, |number| Ok((number, node.dtype)))?;
                // A call of one function has to end in that function.
                if source.is_wide && source.compute() == node.dtype {
                    return Ok(argument);
                }
                Instruction::Cast { argument, dtype: node.dtype }
            }
            Step::Apply(function, _) => {
                let terms = terms(&node.arguments);
                let mut arguments = SmallVec::<[u32; MAX_ARITY]>::new();
                for (position, argument) in own.arguments().enumerate() {
                    let adapt = |number| function.adapt(number, position, &terms, compute);
                    arguments.push(self.argument(argument, adapt)?);
                }
                self.input.program.applying(function, &arguments, compute)
            }
            ref step => {
                let mut parts = std::mem::take(&mut self.parts);
                if own.is_wide && parts[0].dtype() != DType::F64 {
                    // Integers that are interpolated give a float of the width that is wanted.
                    parts[0] = parts[0].clone().cast(DType::F64);
                }
                let made = of_parts(step, parts, device)?;
                return Ok(self.input.append(&made, made.last_node()));
            }
        };
        let push = || self.input.program.push(instruction);
        Ok(*self.computed.entry(instruction).or_insert_with(push))
    }

    /// The instruction of an argument. A number gets a new one, in the dtype that `adapt` gives it. Equal
    /// numbers are not merged: the program would then depend on their values, and new values could need a new
    /// pipeline.
    fn argument(&mut self, used: Use<'_>, adapt: impl Fn(Scalar) -> Result<Typed>) -> Result<u32> {
        let Step::Number(number) = used.node.step else { return Ok(self.done[&used.key()]) };
        let (number, dtype) = adapt(number)?;
        Ok(self.input.push_input(Operand::number(number, dtype)))
    }

    /// The instruction that reads `operand`. A view of a buffer gets only one, however often it is read.
    fn read(&mut self, operand: &'a Operand) -> u32 {
        let mut push = || self.input.push_input(operand.clone());
        let Storage::Buffer(buffer) = &operand.storage else { return push() };
        *self.reads.entry((buffer.id(), &operand.layout)).or_insert_with(push)
    }
}

/// What `step` makes of `parts`, which are the separate programs of its arguments.
fn of_parts(step: &Step, mut parts: Vec<Input>, device: &Capabilities) -> Result<Input> {
    match step {
        Step::View(View::Reshape(shape)) => parts.remove(0).reshaped(shape, device),
        Step::View(view) => parts.remove(0).viewed(|layout| view.of(layout)),
        &Step::Take(Take { indexing, axis, outside }) => {
            parts.remove(0).gather(parts.remove(0), (indexing, axis), outside, device)
        }
        Step::Formula(formula, options) => (formula.build)(&parts, options, device),
        Step::Recipe(recipe) => recipe(parts, device),
        _ => Err(Error::invalid("eval", "a result that should be stored is not")),
    }
}
