//! One run of a function, as the nodes between its inputs and its result.

use super::Inputs;
use crate::array::{Array, Context, Expr};
use crate::error::{Error, Result};
use crate::graph::{Lookout, Node, Step, Take, View, Watcher};
use crate::launch::{Indexing, Operand};
use crate::layout::Axes;
use crate::registry::{Autodiff, Options};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::sync::Arc;

/// At an array that the function stored, a derivative of more steps than this is stored too. A shorter
/// one stays an expression, and fuses into each of its uses.
const MAX_LAZY_STEPS: usize = 6;

pub(super) struct Graph {
    pub(super) context: Context,
    pub(super) mode: Autodiff,
    /// The inputs, and then each node after its arguments.
    pub(super) nodes: Vec<Arc<Node>>,
    pub(super) inputs: usize,
    pub(super) result: Arc<Node>,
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
        let nodes = watched
            .iter()
            .map(|input| Expr::from(input).node().cloned())
            .collect::<Result<Vec<_>>>()?;
        let lookout =
            Lookout::over(inputs.iter().map(|input| (input.operand.clone(), input.alias)));
        let returned = function(I::collect(watched))?.into();
        returned.note_read();
        let stored = returned.stored().map_err(|error| mode.blame("the result", error))?;
        let (context, result) = (stored.context().clone(), Expr::from(&stored).node()?.clone());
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
            let is_new = |tree: &&Arc<Node>| {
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
    pub(super) fn position(&self, tree: &Arc<Node>) -> Option<usize> {
        self.positions.get(&key(tree)).copied()
    }

    pub(super) fn last_operation(&self) -> &str {
        let mut tree = &*self.result;
        while let (Step::Cast, Some(_), [argument]) =
            (&tree.step, &tree.stored, &tree.arguments[..])
        {
            tree = argument;
        }
        tree.operation()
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
                if tree.stored.is_none() && self.position(tree).is_none() && seen.insert(key(tree))
                {
                    pending.extend(&tree.arguments);
                }
            }
            if stale {
                return Err(self.mode.blame(node.operation(), Error::StaleExpr));
            }
        }
        Ok(())
    }

    /// A derivative as the user gets it: dense, new, and with its node's shape and dtype.
    /// `theirs` has the buffers of the seeds, and of what the user has got already.
    pub(super) fn deliver(
        &self,
        derivative: Option<&Derivative>,
        node: &Node,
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
    pub(super) fn seed(what: &'static str, given: &Array, node: &Node) -> Result<Self> {
        Error::check_shape(what, &node.shape, given.shape())?;
        Error::check_dtype(what, node.dtype, given.dtype())?;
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
    pub(super) fn to_array(&self, node: &Node) -> Result<Array> {
        self.value.stored()?.broadcast_to(&node.shape)
    }
}

pub(super) fn buffers(arrays: &[&Array]) -> FxHashSet<usize> {
    arrays.iter().filter_map(|array| Some(array.operand.buffer()?.id())).collect()
}

/// The array that `value` is, if evaluating it for `node` would only copy it.
fn as_result<'a>(value: &'a Expr, node: &Node) -> Option<&'a Operand> {
    let operand = value.node().ok()?.stored.as_ref()?;
    let is_plain = value.mode() == Autodiff::None;
    let is_dense = operand.layout.is_contiguous() && operand.layout.offset() == 0;
    (is_plain && is_dense && operand.shape() == &node.shape[..] && operand.dtype == node.dtype)
        .then_some(operand)
}

/// `value` in the dtype that the derivatives of `node` have.
pub(super) fn arithmetic(value: Expr, node: &Node) -> Expr {
    let dtype = node.dtype.arithmetic();
    if value.dtype() == Ok(dtype) { value } else { value.cast(dtype) }
}

impl From<Array> for Derivative {
    fn from(stored: Array) -> Self {
        Self { value: stored.into(), steps: 0 }
    }
}

impl Node {
    /// The name of the operation whose rule differentiates the node, or else what errors call the node.
    pub(super) fn operation(&self) -> &str {
        match &self.step {
            Step::Apply(function, _) => function.name(),
            Step::Call(call, _) => &call.operation,
            Step::Take(Take { indexing: Indexing::Slices, .. }) => "vkarray::take",
            Step::Take(_) => "vkarray::take_along_axis",
            Step::View(View::Windows { .. }) => "vkarray::windows",
            Step::Cast if self.stored.is_some() => "eval",
            Step::Cast => "cast",
            Step::View(_) | Step::Embed(_) => "a view",
            _ => "an array",
        }
    }

    /// The options of the call that the node is, or that would give the same elements. An element function has none.
    pub(super) fn options(&self) -> Option<Cow<'_, Options>> {
        let along = |axis: isize| {
            Axes::from(axis).resolve(self.arguments[0].shape.len()).ok().map(Options::over)
        };
        match self.step {
            Step::Call(ref call, _) => Some(Cow::Borrowed(&call.options)),
            Step::Take(Take { axis, .. }) => along(axis as isize).map(Cow::Owned),
            Step::View(View::Windows { axis, size, step }) => Some(Cow::Owned(
                along(axis)?.with_parameter("size", size).with_parameter("step", step),
            )),
            _ => None,
        }
    }

    /// Whether a rule in the registry differentiates the node. The passes handle the other steps themselves.
    pub(super) fn has_rule(&self) -> bool {
        matches!(
            self.step,
            Step::Apply(..) | Step::Call(..) | Step::Take(_) | Step::View(View::Windows { .. })
        )
    }
}

/// That view of the array, which is copied first if its strides cannot express the view.
pub(super) fn viewed(array: &Array, view: View) -> Result<Array> {
    array.view(view.clone()).or_else(|_| array.copy()?.view(view))
}

/// The array with another shape, copied if need be.
pub(crate) fn reshaped(array: &Array, shape: &[usize]) -> Result<Array> {
    viewed(array, View::Reshape(shape.into()))
}

/// Zeros of `shape`, with `part` in that view of them.
pub(super) fn embedded(part: &Array, shape: &[usize], view: &View) -> Result<Array> {
    let whole = part.context().zeros(shape, part.dtype())?;
    let window = whole.view(view.clone())?;
    let part = reshaped(part, window.shape())?;
    window.assign(part.stop_gradient())?;
    Ok(whole.traced(&[part.into()], || Step::Embed(view.clone())))
}

pub(super) fn key(tree: &Arc<Node>) -> usize {
    Arc::as_ptr(tree).addr()
}
