//! Flattens an [`Expr`] into a program, without recursion and with shared parts once.

use super::expr::{Step, Tree};
use super::{Context, Expr};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::{Input, Operand, Storage};
use crate::layout::Layout;
use crate::program::{MAX_ARITY, Node, Term};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Far above any real expression, each few hundred steps of which take a kernel.
const MAX_STEPS: u64 = 1 << 20;

/// A tree, as one of its uses needs it.
#[derive(Clone, Copy)]
struct Use<'a> {
    tree: &'a Tree,
    /// Whether it can widen, and is wanted as f64.
    is_wide: bool,
}

struct Lowering<'a> {
    expression: Input,
    /// The node of each use that has been lowered.
    trees: FxHashMap<(*const Tree, bool), u32>,
    /// The node of each view, so that an array that is mentioned twice is read once.
    views: FxHashMap<(usize, &'a Layout), u32>,
    /// The nodes that compute something, so that `x.exp()` written twice is computed once.
    steps: FxHashMap<Node, u32>,
}

impl Expr {
    /// The expression for a call on `context`.
    pub(crate) fn lower_on(&self, context: &Context) -> Result<Input> {
        let root = self.read_on(context)?;
        // The commonest call is on one array, which needs none of the tables below.
        if let Step::Operand(operand, version) = &root.step {
            return check_fresh(operand, *version).map(|()| operand.clone().into());
        }
        let mut lowering = Lowering::new(root);
        lowering.add(Use::plain(root))?;
        Ok(lowering.expression)
    }

    /// Several of one shape as one program, with the node of each.
    pub(crate) fn lower_together(
        first: &Self,
        all: &[Self],
        context: &Context,
    ) -> Result<(Input, Vec<u32>)> {
        let (mut lowering, mut roots) = (Lowering::new(first.tree()?), Vec::new());
        for expr in all {
            let root = Use::plain(expr.read_on(context)?);
            let node =
                lowering.trees.get(&root.key()).copied().map_or_else(|| lowering.add(root), Ok)?;
            lowering.trees.insert(root.key(), node);
            roots.push(node);
        }
        Ok((lowering.expression, roots))
    }

    /// Its tree, if a call on `context` may read it now.
    fn read_on(&self, context: &Context) -> Result<&Tree> {
        let tree = self.tree()?;
        if tree.context.as_ref().is_some_and(|own| own != context) {
            return Err(Error::MixedContexts);
        }
        if tree.drawn.is_some_and(|drawn| drawn.would_repeat(context)) {
            return Err(Error::RepeatedDraw);
        }
        self.note_read();
        Ok(tree)
    }
}

impl<'a> Use<'a> {
    fn plain(tree: &'a Tree) -> Self {
        Self { tree, is_wide: false }
    }

    fn key(self) -> (*const Tree, bool) {
        (self.tree, self.is_wide)
    }

    /// The dtype that its own step computes in. A function with no form for f64 stays in f32.
    fn compute(self) -> DType {
        match self.tree.step {
            Step::Apply(function, _)
                if self.is_wide && function.symbol(DType::F64, None).is_ok() =>
            {
                DType::F64
            }
            Step::Apply(_, compute) => compute,
            _ => self.tree.dtype,
        }
    }

    /// The uses of its arguments. Those of an array that is being differentiated take no part in computing.
    fn arguments(self) -> impl Iterator<Item = Self> {
        let (tree, is_f64) = (self.tree, self.compute() == DType::F64);
        let needed = if tree.origin.is_some() { &[] } else { &tree.arguments[..] };
        needed.iter().enumerate().map(move |(position, argument)| {
            let takes_f64 = match tree.step {
                Step::Apply(function, compute) => {
                    function.argument_dtype(position, compute).is_float()
                }
                _ => true,
            };
            Self { tree: argument, is_wide: is_f64 && takes_f64 && argument.can_widen }
        })
    }
}

impl<'a> Lowering<'a> {
    /// Of the shape of `root`, with no node yet.
    fn new(root: &Tree) -> Self {
        let (trees, views, steps) = Default::default();
        Self {
            expression: Input { shape: root.shape.clone(), ..Input::empty() },
            trees,
            views,
            steps,
        }
    }

    /// Returns the node of `root`.
    fn add(&mut self, root: Use<'a>) -> Result<u32> {
        let mut node = 0;
        let mut pending: SmallVec<[Use<'a>; 8]> = smallvec![root];
        while let Some(&next) = pending.last() {
            let met = self.trees.len() + pending.len();
            Error::check_limit("an expression's number of steps", met as u128, MAX_STEPS)?;
            // A number is lowered by each node that uses it, in that node's dtype.
            let waiting = |argument: &Use<'_>| {
                !matches!(argument.tree.step, Step::Number(_))
                    && !self.trees.contains_key(&argument.key())
            };
            if let Some(argument) = next.arguments().find(waiting) {
                pending.push(argument);
                continue;
            }
            node = self.lower(next)?;
            pending.pop();
            if !pending.is_empty() {
                self.trees.insert(next.key(), node);
            }
        }
        Ok(node)
    }

    fn lower(&mut self, own: Use<'a>) -> Result<u32> {
        let (tree, compute) = (own.tree, own.compute());
        let mut arguments = SmallVec::<[u32; MAX_ARITY]>::new();
        let node = match &tree.step {
            Step::Operand(operand, version) => return self.view(operand, *version),
            Step::Number(number) => {
                return Ok(self.number(Operand::number(number.fit(tree.dtype)?, tree.dtype)));
            }
            Step::Lowered(_) if tree.is_stale() => return Err(Error::StaleExpr),
            Step::Lowered(lowered) => {
                let input =
                    lowered.widened.as_ref().filter(|_| own.is_wide).unwrap_or(&lowered.input);
                return Ok(self.expression.append(input, input.last_node()));
            }
            Step::Cast => {
                let source = own.arguments().next().unwrap_or(own);
                let argument = self.argument(source, |number| Ok((number, tree.dtype)))?;
                // A call of one function has to end in that function.
                if source.is_wide && source.compute() == tree.dtype {
                    return Ok(argument);
                }
                Node::Cast { argument, dtype: tree.dtype }
            }
            &Step::Apply(function, _) => {
                let terms: SmallVec<[Term; MAX_ARITY]> =
                    tree.arguments.iter().map(|argument| argument.term()).collect();
                for (position, argument) in own.arguments().enumerate() {
                    let adapt = |number| function.adapt(number, position, &terms, compute);
                    arguments.push(self.argument(argument, adapt)?);
                }
                self.expression.program.applying(function, &arguments, compute)
            }
        };
        Ok(*self.steps.entry(node).or_insert_with(|| self.expression.program.push(node)))
    }

    fn argument(
        &mut self,
        argument: Use<'_>,
        adapt: impl FnOnce(Scalar) -> Result<(Scalar, DType)>,
    ) -> Result<u32> {
        match argument.tree.step {
            Step::Number(number) => {
                let (number, dtype) = adapt(number)?;
                Ok(self.number(Operand::number(number, dtype)))
            }
            _ => Ok(self.trees[&argument.key()]),
        }
    }

    /// Equal numbers are not merged: then which of them are equal would decide the pipeline.
    fn number(&mut self, number: Operand) -> u32 {
        self.expression.push_input(number)
    }

    fn view(&mut self, operand: &'a Operand, version: Option<u64>) -> Result<u32> {
        check_fresh(operand, version)?;
        let mut push = || self.expression.push_input(operand.clone());
        Ok(match &operand.storage {
            Storage::Buffer(buffer) => {
                *self.views.entry((buffer.id(), &operand.layout)).or_insert_with(push)
            }
            _ => push(),
        })
    }
}

fn check_fresh(operand: &Operand, version: Option<u64>) -> Result<()> {
    if operand.is_stale(version) { Err(Error::StaleExpr) } else { Ok(()) }
}
