//! One run of a function, as the nodes between its inputs and its result.

use super::Inputs;
use crate::array::{Array, Context, Expr, Lookout, Origin, Step, Tree, Watcher};
use crate::error::{Error, Result};
use crate::launch::Operand;
use crate::registry::Autodiff;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// At an array that the function stored, a derivative of more steps than this is stored too. A shorter
/// one stays an expression, and fuses into each of its uses.
const MAX_LAZY_STEPS: usize = 6;

pub(super) struct Graph {
    pub(super) context: Context,
    pub(super) mode: Autodiff,
    /// The inputs, and then each node after its arguments.
    pub(super) nodes: Vec<Arc<Tree>>,
    pub(super) inputs: usize,
    pub(super) result: Arc<Tree>,
    positions: FxHashMap<usize, usize>,
}

/// A tangent or a cotangent, in its node's arithmetic dtype. It broadcasts to its node's shape.
#[derive(Clone)]
pub(super) struct Derivative {
    pub(super) value: Expr,
    /// The rules applied since it was last stored.
    pub(super) steps: usize,
}

impl Graph {
    pub(super) fn trace<I: Inputs, R: Into<Expr>>(
        inputs: I,
        mode: Autodiff,
        function: impl FnOnce(I::Arrays) -> Result<R>,
    ) -> Result<(Array, Self)> {
        /// Stops the watcher, however the function ends.
        struct Run(Arc<Watcher>);
        impl Drop for Run {
            fn drop(&mut self) {
                self.0.stop();
            }
        }
        let (run, inputs) = (Run(Watcher::start(mode)), inputs.list());
        if let Some((position, input)) =
            inputs.iter().enumerate().find(|(_, input)| !input.dtype().is_float())
        {
            return Err(Error::not_differentiable(
                &format!("input {position}"),
                format!("it is {}; `cast` it to a float", input.dtype()),
            ));
        }
        let watched: Vec<_> = inputs.iter().map(|input| input.watched_by(&run.0)).collect();
        let nodes = watched.iter().map(|input| root(&input.into())).collect::<Result<Vec<_>>>()?;
        let lookout = Lookout::over(&inputs);
        let returned = function(I::collect(watched))?.into();
        returned.note_read();
        let stored = returned.stored().map_err(|error| mode.blame("the result", error))?;
        let (context, result) = (stored.context().clone(), root(&Expr::from(&stored))?);
        let positions =
            nodes.iter().enumerate().map(|(position, node)| (key(node), position)).collect();
        let mut graph = Self { context, mode, inputs: nodes.len(), nodes, result, positions };
        if !stored.dtype().is_float() {
            return Err(Error::not_differentiable(
                "the result",
                format!("it is {}, and not a float", stored.dtype()),
            ));
        }
        graph.gather(&run.0);
        graph.check_used(&lookout)?;
        drop(run);
        Ok((stored.released(), graph))
    }

    /// Without recursion, as a chain may be long.
    fn gather(&mut self, watcher: &Arc<Watcher>) {
        let mut pending = vec![self.result.clone()];
        while let Some(tree) = pending.last().cloned() {
            let is_new = |tree: &&Arc<Tree>| {
                tree.watchers.contains(watcher) && self.position(tree).is_none()
            };
            if !is_new(&&tree) {
                pending.pop();
            } else if let Some(argument) = tree.arguments.iter().find(is_new) {
                pending.push(argument.clone());
            } else {
                self.positions.insert(key(&tree), self.nodes.len());
                self.nodes.push(tree);
            }
        }
    }

    /// Refuses an input with no path to the result, if the function read the array that was given for it.
    fn check_used(&self, lookout: &Lookout) -> Result<()> {
        let is_used = |input: usize| {
            let arguments = self.nodes[self.inputs..].iter().flat_map(|node| &node.arguments);
            arguments.chain([&self.result]).any(|tree| Arc::ptr_eq(tree, &self.nodes[input]))
        };
        let Some(input) =
            (0..self.inputs).find(|&input| lookout.has_seen(input) && !is_used(input))
        else {
            return Ok(());
        };
        Err(Error::not_differentiable(
            &format!("input {input}"),
            "the result does not depend on it, but the function read the outer array that was given for it; \
             use the function's own argument, or the outer array's `stop_gradient()` if a constant is meant",
        ))
    }

    /// None for a constant.
    pub(super) fn position(&self, tree: &Arc<Tree>) -> Option<usize> {
        self.positions.get(&key(tree)).copied()
    }

    pub(super) fn last_operation(&self) -> &str {
        let mut tree = &*self.result;
        while let (Some(Origin::Copy), [argument]) = (tree.origin.as_deref(), &tree.arguments[..]) {
            tree = argument;
        }
        operation(tree)
    }

    /// Refuses if any array that went into the result has been written since, naming what used it.
    pub(super) fn check_fresh(&self) -> Result<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        for node in &self.nodes[self.inputs..] {
            // Its constant arguments may be whole expressions.
            let mut pending: Vec<_> = node.arguments.iter().collect();
            let mut stale = node.is_stale();
            while let Some(tree) = pending.pop() {
                stale |= tree.is_stale();
                if tree.origin.is_none() && self.position(tree).is_none() && seen.insert(key(tree))
                {
                    pending.extend(&tree.arguments);
                }
            }
            if stale {
                return Err(self.mode.blame(operation(node), Error::StaleExpr));
            }
        }
        Ok(())
    }

    /// A derivative as the user gets it: dense, new, and with its node's shape and dtype.
    /// `theirs` has the buffers of the seeds, and of what the user has got already.
    pub(super) fn deliver(
        &self,
        derivative: Option<&Derivative>,
        node: &Tree,
        theirs: &mut FxHashSet<usize>,
    ) -> Result<Array> {
        let Some(Derivative { value, .. }) = derivative else {
            return self.context.zeros(&node.shape, node.dtype);
        };
        // It is linear in the seeds, so an array that is no view of one was made by this pass.
        let is_new =
            |made: &&Operand| made.buffer().is_some_and(|buffer| theirs.insert(buffer.id()));
        if let Some(made) = as_result(value, node).filter(is_new) {
            return Ok(Array::new(&self.context, made.clone()));
        }
        let result = value.stretched(&node.shape).cast(node.dtype).eval()?;
        if result.layout().is_virtual() { result.copy() } else { Ok(result) }
    }
}

impl Derivative {
    pub(super) fn seed(what: &'static str, given: &Array, node: &Tree) -> Result<Self> {
        if given.shape() != &node.shape[..] {
            return Err(Error::ShapeMismatch {
                what,
                expected: node.shape.to_vec(),
                actual: given.shape().to_vec(),
            });
        }
        if given.dtype() != node.dtype {
            return Err(Error::DTypeMismatch { what, expected: node.dtype, actual: given.dtype() });
        }
        Ok(Self { value: arithmetic(given.into(), node), steps: 0 })
    }

    pub(super) fn add_to(self, total: &mut Option<Self>) {
        *total = Some(match total.take() {
            Some(other) => Self {
                value: other.value + self.value,
                steps: self.steps.saturating_add(other.steps),
            },
            None => self,
        });
    }

    /// Stored, if its node is and it has grown long.
    pub(super) fn shortened(self, is_node_stored: bool) -> Result<Self> {
        let long = is_node_stored && self.steps > MAX_LAZY_STEPS;
        Ok(if long { Self { value: self.value.eval()?.into(), steps: 0 } } else { self })
    }

    /// With the full shape of `node`.
    pub(super) fn to_array(&self, node: &Tree) -> Result<Array> {
        self.value.stored()?.broadcast_to(&node.shape)
    }
}

pub(super) fn buffers(arrays: &[&Array]) -> FxHashSet<usize> {
    arrays.iter().filter_map(|array| Some(array.operand.buffer()?.id())).collect()
}

/// The array that `value` is, if evaluating it for `node` would only copy it.
fn as_result<'a>(value: &'a Expr, node: &Tree) -> Option<&'a Operand> {
    let Step::Operand(operand, _) = &value.tree().ok()?.step else { return None };
    let is_plain = value.mode() == Autodiff::None;
    let is_dense = operand.layout.is_contiguous() && operand.layout.offset() == 0;
    (is_plain && is_dense && operand.shape() == &node.shape[..] && operand.dtype == node.dtype)
        .then_some(operand)
}

/// `value` in the dtype that the derivatives of `node` have.
pub(super) fn arithmetic(value: Expr, node: &Tree) -> Expr {
    let dtype = node.dtype.arithmetic();
    if value.dtype() == Ok(dtype) { value } else { value.cast(dtype) }
}

/// What errors call a node.
pub(super) fn operation(tree: &Tree) -> &str {
    match (&tree.step, tree.origin.as_deref()) {
        (Step::Apply(function, _), _) => function.name(),
        (Step::Cast, _) => "cast",
        (_, Some(Origin::Call(call, _))) => &call.operation,
        (_, Some(Origin::Copy)) => "eval",
        (_, Some(_)) => "a view",
        (_, None) => "an array",
    }
}

/// The array with another shape, copied if need be.
pub(crate) fn reshaped(array: &Array, shape: &[usize]) -> Result<Array> {
    array.reshape(shape).or_else(|_| array.copy()?.reshape(shape))
}

/// Zeros of `shape`, with `part` in that slice of them.
pub(super) fn padded(
    part: &Array,
    shape: &[usize],
    axis: isize,
    slice: crate::layout::Slice,
) -> Result<Array> {
    let whole = part.context().zeros(shape, part.dtype())?;
    let window = whole.slice(axis, slice)?;
    let part = reshaped(part, window.shape())?;
    window.assign(part.stop_gradient())?;
    Ok(whole.traced(&[part.into()], || Origin::Pad(axis, slice)))
}

fn root(expr: &Expr) -> Result<Arc<Tree>> {
    expr.0.clone().map_err(Arc::unwrap_or_clone)
}

pub(super) fn key(tree: &Arc<Tree>) -> usize {
    Arc::as_ptr(tree).addr()
}
