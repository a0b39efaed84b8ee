//! Unevaluated elementwise expressions.

use super::{Array, Context};
use crate::device::Capabilities;
use crate::dispatch::Explanation;
use crate::dtype::{DType, Element, Scalar};
use crate::error::{Error, Result};
use crate::graph::{Alias, Arguments, Node, Step, lower};
use crate::launch::{Input, Operand};
use crate::registry::Autodiff;
use std::borrow::Cow;
use std::sync::Arc;

/// An elementwise computation that has not run yet. Operators and functions build it, and
/// [`eval`](Self::eval) or a reduction runs all of it in one kernel.
///
/// Building never panics: a mistake travels in the expression, and comes out when it is run. Clones
/// are cheap, and a clone that is used twice is computed once.
///
/// ```
/// # fn main() -> vkarray::Result<()> {
/// let x = vkarray::Context::new()?.array(&[1.0f32, 4.0, 16.0], [3])?;
/// assert_eq!((8.0 / x.sqrt() + 1.0).eval()?.to_vec::<f32>()?, [9.0, 5.0, 3.0]);
/// assert_eq!(x.sqrt().sum(..)?.item::<f32>()?, 7.0);
/// # Ok(()) }
/// ```
#[must_use = "an expression does nothing until it is evaluated or reduced"]
pub struct Expr {
    pub(crate) node: Result<Arc<Node>, Arc<Error>>,
    /// The context of the arrays in the expression, if it has any.
    context: Option<Context>,
}

// A derived `clone` would be copied into each of its hundreds of callers.
impl Clone for Expr {
    #[inline(never)]
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), context: self.context.clone() }
    }
}

impl Expr {
    /// The shape of the result.
    ///
    /// # Errors
    /// The first mistake in the expression.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(&self.node()?.shape)
    }

    /// The dtype of the result.
    ///
    /// # Errors
    /// The first mistake in the expression.
    pub fn dtype(&self) -> Result<DType> {
        Ok(self.node()?.dtype)
    }

    /// Computes the elements into a new array, which is virtual if every input is.
    ///
    /// # Errors
    /// The first mistake in the expression; an input that was written since it was built; or no room for the result.
    pub fn eval(&self) -> Result<Array> {
        let (context, mode) = (self.context()?, self.mode());
        let output = self.lower_on(context).and_then(|input| context.evaluate(input, mode, None));
        let output = output.map_err(|error| mode.blame("eval", error))?;
        Ok(Array::new(context, output).traced(std::slice::from_ref(self), || Step::Cast))
    }

    /// Computes the elements into `output`, which has exactly the result's shape and dtype.
    ///
    /// # Errors
    /// The output differs or cannot be written, or as for [`Self::eval`].
    pub fn eval_into(&self, output: &Array) -> Result<()> {
        let context = output.context();
        self.refuse_watched("eval_into")?;
        let input = self.meeting(output.dtype()).lower_on(context)?;
        let output = output.as_output(context)?;
        context.evaluate(input, Autodiff::None, Some(output)).map(drop)
    }

    /// Evaluates the expression, and reads the elements back as [`Array::to_vec`] does.
    ///
    /// # Errors
    /// The errors of evaluating and of reading.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.eval()?.to_vec()
    }

    /// Evaluates the expression, and reads its one element back as [`Array::item`] does.
    ///
    /// # Errors
    /// The errors of evaluating and of reading.
    pub fn item<T: Element>(&self) -> Result<T> {
        self.eval()?.item()
    }

    /// Says which algorithm [`Self::eval`] would use, and why. Nothing runs.
    ///
    /// # Errors
    /// The first mistake in the expression.
    pub fn explain(&self) -> Result<Explanation> {
        let context = self.context()?;
        context.request(context.registry().evaluator().name()).operand(self).explain()
    }

    pub(crate) fn new(context: &Context, node: impl Into<Arc<Node>>) -> Self {
        Self { node: Ok(node.into()), context: Some(context.clone()) }
    }

    pub(crate) fn operand(context: &Context, operand: Operand) -> Self {
        Self::new(context, Node::leaf(operand, Alias::default()))
    }

    /// The elements of `array` as they are when the call is queued, so that the expression is never stale.
    pub(crate) fn current(array: &Array) -> Self {
        Self::new(&array.context, array.leaf()).altered(|node| node.version = None)
    }

    #[inline(never)]
    pub(crate) fn failed(error: Error) -> Self {
        Self { node: Err(Arc::new(error)), context: None }
    }

    /// The node that `build` makes of the nodes of `arguments`. The first mistake in those, or its own, travels in the result.
    pub(crate) fn derived(
        arguments: impl IntoIterator<Item = Self>,
        build: impl FnOnce(Arguments) -> Result<Node>,
    ) -> Self {
        let (mut nodes, mut context) = (Arguments::new(), None);
        for argument in arguments {
            let Ok(node) = argument.node else { return argument };
            nodes.push(node);
            if context.is_none() {
                context = argument.context;
            } else if argument.context.is_some() && argument.context != context {
                return Self::failed(Error::MixedContexts);
            }
        }
        Self { node: build(nodes).map(Arc::new).map_err(Arc::new), context }
    }

    /// What `recipe` makes of the inputs that `arguments` are lowered to. It is a constant to differentiation.
    pub(crate) fn by_recipe<const N: usize>(
        arguments: [Self; N],
        recipe: impl Fn([Input; N], &Capabilities) -> Result<Input> + Send + Sync + 'static,
    ) -> Self {
        // The first argument that has a mistake or a context decides.
        let is_telling = |argument: &&Self| argument.node.is_err() || argument.context.is_some();
        let context = arguments.iter().find(is_telling).unwrap_or(&arguments[0]).context().cloned();
        let recipe = Arc::new(move |inputs: Vec<Input>, device: &Capabilities| {
            recipe(std::array::from_fn(|at| inputs[at].clone()), device)
        });
        let constants = arguments.iter().map(Self::stop_gradient);
        Self::derived(constants, |nodes| Node::by_recipe(recipe, nodes, context?.device()))
    }

    /// Converts to `dtype`, and repeats the elements to fill `shape`. The caller knows that they broadcast to it.
    pub(crate) fn converted(self, dtype: Option<DType>, shape: Option<&[usize]>) -> Self {
        Self::derived([self], |nodes| {
            let shape = shape.unwrap_or(&nodes[0].shape).into();
            let dtype = dtype.unwrap_or(nodes[0].dtype);
            Ok(Node::new(Step::Cast, nodes, shape, dtype))
        })
    }

    /// Repeats the elements to fill `shape`. The caller knows that they broadcast to it.
    pub(crate) fn stretched(&self, shape: &[usize]) -> Self {
        let is_filled = self.shape().is_ok_and(|own| own == shape);
        if is_filled { self.clone() } else { self.clone().converted(None, Some(shape)) }
    }

    pub(crate) fn altered(mut self, change: impl FnOnce(&mut Node)) -> Self {
        if let Ok(node) = &mut self.node {
            change(Arc::make_mut(node));
        }
        self
    }

    pub(crate) fn can_widen(&self) -> bool {
        self.node.as_ref().is_ok_and(|node| node.can_widen)
    }

    /// The expression as it is used beside an array of `dtype`, or written to one.
    pub(crate) fn meeting(&self, dtype: DType) -> Cow<'_, Self> {
        let widened = || Cow::Owned(self.clone().converted(Some(dtype), None));
        if dtype == DType::F64 && self.can_widen() { widened() } else { Cow::Borrowed(self) }
    }

    pub(crate) fn as_number(&self) -> Option<Scalar> {
        if let Step::Number(number) = self.node.as_ref().ok()?.step { Some(number) } else { None }
    }

    /// Whether the two are clones of one expression.
    pub(crate) fn is(&self, other: &Self) -> bool {
        matches!((&self.node, &other.node), (Ok(ours), Ok(theirs)) if Arc::ptr_eq(ours, theirs))
    }

    #[inline(never)]
    pub(crate) fn node(&self) -> Result<&Arc<Node>> {
        self.node.as_ref().map_err(|error| Error::clone(error))
    }

    /// The node, if a call on `context` may read it.
    pub(crate) fn node_on(&self, context: &Context) -> Result<&Node> {
        let node = self.node()?;
        let is_foreign = self.context.as_ref().is_some_and(|own| own != context);
        if is_foreign { Err(Error::MixedContexts) } else { Ok(node) }
    }

    /// The input that computes the expression in a call on `context`.
    pub(crate) fn lower_on(&self, context: &Context) -> Result<Input> {
        lower(self.node_on(context)?, context.raw_device())
    }

    #[inline(never)]
    pub(crate) fn context(&self) -> Result<&Context> {
        self.node()?;
        let cause = "the expression has no array, and so no device";
        self.context.as_ref().ok_or_else(|| Error::invalid("eval", cause))
    }
}

impl From<Scalar> for Expr {
    #[inline(never)]
    fn from(number: Scalar) -> Self {
        Self { node: Ok(Arc::new(Node::number(number))), context: None }
    }
}

impl<T: Element> From<T> for Expr {
    fn from(number: T) -> Self {
        Into::<Scalar>::into(number).into()
    }
}

impl From<usize> for Expr {
    fn from(number: usize) -> Self {
        (number as u64).into()
    }
}

/// A number of any type, to stand on the left of an operator: `number(dt) - &x`. An f64 or an i64 can stand there as it is.
pub fn number(value: impl Into<Expr>) -> Expr {
    value.into()
}

impl From<&Array> for Expr {
    #[inline(never)]
    fn from(array: &Array) -> Self {
        let node = array.live_trace().cloned().unwrap_or_else(|| Arc::new(array.leaf()));
        Self::new(&array.context, node)
    }
}

impl From<Array> for Expr {
    #[inline(never)]
    fn from(array: Array) -> Self {
        let trace = array.live_trace().cloned();
        let node = trace.unwrap_or_else(|| Arc::new(Node::leaf(array.operand, array.alias)));
        Self { node: Ok(node), context: Some(array.context) }
    }
}

impl From<&Self> for Expr {
    #[inline(never)]
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.node {
            Ok(node) => write!(f, "Expr({} {:?})", node.dtype, node.shape),
            Err(error) => write!(f, "Expr({error})"),
        }
    }
}
