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
use std::slice;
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
    /// Runs `function` on watched copies of `inputs`, and gives its result and its graph.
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
        inputs
            .iter()
            .try_for_each(|input| input.context().raw_device().refuse_in_body("differentiation"))?;
        for (position, dtype) in inputs.iter().map(|input| input.dtype()).enumerate() {
            if !dtype.is_float() {
                let cause = format!("it is {dtype}; `cast` it to a float");
                return Err(Error::not_differentiable(&format!("input {position}"), cause));
            }
        }
        let watched: Vec<_> = inputs.iter().map(|input| input.watched_by(&run.0)).collect();
        let mut nodes: Vec<_> = watched.iter().map(node_of).collect::<Result<_>>()?;
        let originals = inputs.iter().map(|input| (input.operand.clone(), input.alias));
        let lookout = Lookout::over(originals);
        let returned = function(I::collect(watched))?.into();
        returned.note_read();
        let stored = returned.stored().map_err(|error| mode.blame("the result", error))?;
        let (context, result) = (stored.context().clone(), node_of(&stored)?);
        if !stored.dtype().is_float() {
            let cause = format!("it is {}, and not a float", stored.dtype());
            return Err(Error::not_differentiable("the result", cause));
        }

        let mut seen = nodes.iter().map(key).collect();
        let is_watched = |node: &Arc<Node>| node.watchers.contains(&run.0);
        nodes.extend(post_order(slice::from_ref(&result), &mut seen, is_watched).cloned());
        let positions = nodes.iter().map(key).zip(0..).collect();
        let graph = Self { context, mode, inputs: inputs.len(), nodes, result, positions };
        graph.check_used(&lookout)?;
        drop(run);
        Ok((stored.released(), graph))
    }

    /// Refuses an input with no path to the result, if the function read the array that was given for it.
    fn check_used(&self, lookout: &Lookout) -> Result<()> {
        let is_used = |input: usize| {
            let arguments = self.nodes[self.inputs..].iter().flat_map(|node| &node.arguments);
            arguments.chain([&self.result]).any(|tree| Arc::ptr_eq(tree, &self.nodes[input]))
        };
        let cause = "the result does not depend on it, but the function read the outer array that was given for it; \
                     use the function's own argument, or the outer array's `stop_gradient()` if a constant is meant";
        let unused = (0..self.inputs).find(|&input| lookout.has_seen(input) && !is_used(input));
        unused.map_or(Ok(()), |at| Err(Error::not_differentiable(&format!("input {at}"), cause)))
    }

    /// The position of `tree` among the nodes, or `None` if it is a constant.
    pub(super) fn position(&self, tree: &Arc<Node>) -> Option<usize> {
        self.positions.get(&key(tree)).copied()
    }

    /// The name of the operation that gave the result, for error messages.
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
        let mut seen = FxHashSet::default();
        let is_lazy_constant =
            |tree: &Arc<Node>| tree.stored.is_none() && self.position(tree).is_none();
        for node in &self.nodes[self.inputs..] {
            // A constant argument may be a whole expression, with a stale array deep inside.
            let users = post_order(&node.arguments, &mut seen, is_lazy_constant).chain([node]);
            if node.is_stale() || users.flat_map(|user| &user.arguments).any(|tree| tree.is_stale())
            {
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
        // A derivative is linear in the seeds, so a buffer that is not among `theirs` was made by this pass,
        // and needs no copy.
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

    /// Evaluates the derivative if its node is stored and its expression has grown long.
    pub(super) fn shortened(self, is_node_stored: bool) -> Result<Self> {
        let long = is_node_stored && self.steps > MAX_LAZY_STEPS;
        Ok(if long { Self { value: self.value.eval()?.into(), steps: 0 } } else { self })
    }

    /// Evaluates the derivative, and broadcasts it to the shape of `node`.
    pub(super) fn to_array(&self, node: &Node) -> Result<Array> {
        self.value.stored()?.broadcast_to(&node.shape)
    }
}

/// The ids of the buffers behind `arrays`.
pub(super) fn buffers(arrays: &[&Array]) -> FxHashSet<usize> {
    arrays.iter().filter_map(|array| Some(array.operand.buffer()?.id())).collect()
}

/// The array that `value` is, if evaluating it for `node` would only copy it.
fn as_result<'a>(value: &'a Expr, node: &Node) -> Option<&'a Operand> {
    // An array that an outer differentiation watches must keep its history.
    let operand = value.node().ok()?.stored.as_ref().filter(|_| value.mode() == Autodiff::None)?;
    let is_dense = operand.layout.is_contiguous() && operand.layout.offset() == 0;
    (is_dense && operand.shape() == &node.shape[..] && operand.dtype == node.dtype)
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
            Step::Formula(formula, _) => formula.operation,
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
            Step::Formula(_, ref options) => Some(Cow::Borrowed(options)),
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
            Step::Apply(..)
                | Step::Call(..)
                | Step::Formula(..)
                | Step::Take(_)
                | Step::View(View::Windows { .. })
        )
    }
}

/// Applies `view` to `array`, which is copied first if its strides cannot express the view.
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

pub(super) fn node_of(array: &Array) -> Result<Arc<Node>> {
    Expr::from(array).node().cloned()
}

/// The nodes that `roots` lead to through nodes that pass `includes`, each after its arguments. It skips the nodes
/// whose [`key`] is in `seen`, and adds the others. It does not recurse, as a long chain would overflow the stack.
pub(super) fn post_order<'a>(
    roots: &'a [Arc<Node>],
    seen: &mut FxHashSet<usize>,
    includes: impl Fn(&Arc<Node>) -> bool,
) -> std::vec::IntoIter<&'a Arc<Node>> {
    let (mut order, mut path, mut rest) = (Vec::new(), Vec::new(), roots.iter());
    loop {
        if let Some(node) = rest.find(|node| includes(node) && seen.insert(key(node))) {
            path.push((node, std::mem::replace(&mut rest, node.arguments.iter())));
        } else if let Some((node, siblings)) = path.pop() {
            order.push(node);
            rest = siblings;
        } else {
            return order.into_iter();
        }
    }
}

/// Identifies a node by its address, for as long as it is alive.
pub(super) fn key(tree: &Arc<Node>) -> usize {
    Arc::as_ptr(tree).addr()
}
