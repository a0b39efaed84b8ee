//! Flattens an [`Expr`] into a program, without recursion and with shared parts once.

use super::expr::{Step, Tree};
use super::{Context, Expr};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Input, Operand, Storage};
use crate::layout::Layout;
use crate::program::{MAX_ARITY, Node};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Far above any real expression, each few hundred steps of which take a kernel.
const MAX_STEPS: u64 = 1 << 20;

struct Lowering<'a> {
    expression: Input,
    /// The node of each tree that has been lowered, by its address.
    trees: FxHashMap<*const Tree, u32>,
    /// The node of each view, so that an array that is mentioned twice is read once.
    views: FxHashMap<(usize, &'a Layout), u32>,
    /// The nodes that compute something, so that `x.exp()` written twice is computed once.
    steps: FxHashMap<Node, u32>,
}

impl Expr {
    /// The expression for a call on `context`.
    pub(super) fn lower_on(&self, context: &Context) -> Result<Input> {
        let root = self.read_on(context)?;
        // The commonest call is on one array, which needs none of the tables below.
        if let Step::Operand(operand, version) = &root.step {
            return check_fresh(operand, *version).map(|()| operand.clone().into());
        }
        let mut lowering = Lowering::new(root);
        lowering.add(root)?;
        Ok(lowering.expression)
    }

    /// Several of one shape as one program, with the node of each.
    pub(super) fn lower_together(
        first: &Self,
        all: &[Self],
        context: &Context,
    ) -> Result<(Input, Vec<u32>)> {
        let (mut lowering, mut roots) = (Lowering::new(first.tree()?), Vec::new());
        for expr in all {
            let tree = expr.read_on(context)?;
            let node = lowering
                .trees
                .get(&(&raw const *tree))
                .copied()
                .map_or_else(|| lowering.add(tree), Ok)?;
            lowering.trees.insert(tree, node);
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
        Ok(tree)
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
    fn add(&mut self, root: &'a Tree) -> Result<u32> {
        let mut node = 0;
        let mut pending: SmallVec<[&Tree; 8]> = smallvec![root];
        while let Some(&tree) = pending.last() {
            let met = self.trees.len() + pending.len();
            Error::check_limit("an expression's number of steps", met as u128, MAX_STEPS)?;
            // A number is lowered by each node that uses it, in that node's dtype.
            let waiting = |argument: &&Tree| {
                !matches!(argument.step, Step::Number(_))
                    && !self.trees.contains_key(&(&raw const **argument))
            };
            let needed = if tree.origin.is_some() { &[] } else { &tree.arguments[..] };
            if let Some(argument) = needed.iter().map(AsRef::as_ref).find(waiting) {
                pending.push(argument);
                continue;
            }
            node = self.lower(tree)?;
            pending.pop();
            if !pending.is_empty() {
                self.trees.insert(tree, node);
            }
        }
        Ok(node)
    }

    fn lower(&mut self, tree: &'a Tree) -> Result<u32> {
        let node = match &tree.step {
            Step::Operand(operand, version) => return self.view(operand, *version),
            Step::Number(number) => {
                return Ok(self.number(Operand::number(number.fit(tree.dtype)?, tree.dtype)));
            }
            Step::Lowered(_) if tree.is_stale() => return Err(Error::StaleExpr),
            Step::Lowered(lowered) => {
                return Ok(self.expression.append(&lowered.input, lowered.input.last_node()));
            }
            Step::Cast => Node::Cast {
                argument: self
                    .argument(&tree.arguments[0], |n| Ok(Operand::number(n, tree.dtype)))?,
                dtype: tree.dtype,
            },
            &Step::Apply(function, compute) => {
                let mut arguments = [0; MAX_ARITY];
                for (position, argument) in tree.arguments.iter().enumerate() {
                    let adapt = |n| {
                        function
                            .adapt(n, position, compute)
                            .map(|(n, dtype): (_, DType)| Operand::number(n, dtype))
                    };
                    arguments[position] = self.argument(argument, adapt)?;
                }
                Node::Apply { function, arguments, compute }
            }
        };
        Ok(*self.steps.entry(node).or_insert_with(|| self.expression.program.push(node)))
    }

    fn argument(
        &mut self,
        tree: &Tree,
        adapt: impl FnOnce(crate::dtype::Scalar) -> Result<Operand>,
    ) -> Result<u32> {
        match tree.step {
            Step::Number(number) => Ok(self.number(adapt(number)?)),
            _ => Ok(self.trees[&(&raw const *tree)]),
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
