//! Unevaluated elementwise expressions.

use super::reads::{Alias, Read};
use super::trace::{Origin, Watchers};
use super::{Array, Context};
use crate::device::Buffer;
use crate::dispatch::Explanation;
use crate::dtype::{DType, Element, Scalar};
use crate::error::{Error, Result};
use crate::launch::{Input, Operand};
use crate::layout::{Shape, broadcast};
use crate::ops::elementwise::functions::{SHL, SHR};
use crate::ops::elementwise::{comparable, is_comparison};
use crate::ops::random::Drawn;
use crate::program::{Function, MAX_ARITY, Term};
use crate::registry::{Autodiff, MAP, Options};
use smallvec::SmallVec;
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
#[derive(Clone)]
#[must_use = "an expression does nothing until it is evaluated or reduced"]
pub struct Expr(pub(crate) Result<Arc<Tree>, Arc<Error>>);

#[derive(Clone)]
pub(crate) struct Tree {
    pub(crate) step: Step,
    /// Those of an operand are what its origin made it from, and take no part in computing.
    pub(crate) arguments: SmallVec<[Arc<Tree>; MAX_ARITY]>,
    pub(crate) shape: Shape,
    pub(crate) dtype: DType,
    /// Whether it is a float that is made of integers and numbers alone. It is then computed in f64 for a use
    /// that wants f64, and otherwise in f32, which is its `dtype`.
    pub(crate) can_widen: bool,
    /// None if there is no array in it.
    pub(crate) context: Option<Context>,
    pub(crate) watchers: Watchers,
    pub(crate) origin: Option<Arc<Origin>>,
    /// Where the random numbers in it were fixed, if it has any.
    pub(crate) drawn: Option<Drawn>,
    /// For an operand, its array's. Any other step has the default, unless `stop_gradient` made it.
    pub(crate) alias: Alias,
}

#[derive(Clone)]
pub(crate) enum Step {
    /// With the version of its buffer when the expression was built, unless any version will do.
    Operand(Operand, Option<u64>),
    /// It takes its dtype from where it is used.
    Number(Scalar),
    Cast,
    /// With the dtype that it computes in.
    Apply(&'static Function, DType),
    /// Steps whose operands do not simply broadcast, such as those of a `take`.
    Lowered(Arc<Lowered>),
}

/// An expression that was lowered when it was built.
pub(crate) struct Lowered {
    pub(crate) input: Input,
    /// The input with its steps in f64, if the expression can widen.
    pub(crate) widened: Option<Input>,
    /// What it reads, each with the version of its buffer at that time.
    pub(crate) sources: Vec<(Operand, Option<u64>)>,
    pub(crate) reads: Vec<Read>,
}

impl Expr {
    /// `function` of `arguments`, for a function that has no method of its own.
    pub fn apply(function: &'static Function, arguments: impl IntoIterator<Item = Self>) -> Self {
        let mut arguments: SmallVec<[Self; MAX_ARITY]> = arguments.into_iter().collect();
        if let [left, right] = &mut arguments[..]
            && is_comparison(function)
        {
            [*left, *right] = comparable(left.clone(), right.clone());
        }
        // An amount that shifts all bits out need not fit the dtype.
        if let [_, amount] = &mut arguments[..]
            && [&SHL, &SHR].contains(&function)
            && matches!(amount.as_number(), Some(Scalar::Integer(..0 | 65..)))
        {
            *amount = 64.into();
        }
        let arguments: Result<SmallVec<_>, _> =
            arguments.into_iter().map(|argument| argument.0).collect();
        Self(arguments.and_then(|arguments| Ok(Arc::new(Tree::apply(function, arguments)?))))
    }

    /// The shape of the result.
    ///
    /// # Errors
    /// The first mistake in the expression.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(&self.tree()?.shape)
    }

    /// The dtype of the result.
    ///
    /// # Errors
    /// The first mistake in the expression.
    pub fn dtype(&self) -> Result<DType> {
        Ok(self.tree()?.dtype)
    }

    /// Computes the elements into a new array, which is virtual if every input is.
    ///
    /// # Errors
    /// The first mistake in the expression; an input that was written since it was built; or no room for the result.
    pub fn eval(&self) -> Result<Array> {
        let (context, options) =
            (self.context()?, Options { autodiff: self.mode(), ..Options::default() });
        let output =
            self.lower_on(context).and_then(|input| context.evaluate(input, &options, None));
        let output = output.map_err(|error| options.autodiff.blame("eval", error))?;
        Ok(Array::new(context, output).traced(std::slice::from_ref(self), || Origin::Copy))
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
        context.evaluate(input, &Options::default(), Some(output)).map(drop)
    }

    /// Evaluates it, and reads the elements back as [`Array::to_vec`] does.
    ///
    /// # Errors
    /// Those of both.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.eval()?.to_vec()
    }

    /// The same for [`Array::item`].
    ///
    /// # Errors
    /// Those of both.
    pub fn item<T: Element>(&self) -> Result<T> {
        self.eval()?.item()
    }

    /// Says which algorithm [`Self::eval`] would use, and why. Nothing runs.
    ///
    /// # Errors
    /// The first mistake in the expression.
    pub fn explain(&self) -> Result<Explanation> {
        self.context()?.request(MAP).operand(self).explain()
    }

    pub(crate) fn operand(context: &Context, operand: Operand) -> Self {
        Self(Ok(Arc::new(Tree::operand(context, operand))))
    }

    /// The elements of `array` as they are when the call is queued, so that it is never stale.
    pub(crate) fn current(array: &Array) -> Self {
        let mut tree = Tree::of(array);
        if let Step::Operand(_, version) = &mut tree.step {
            *version = None;
        }
        Self(Ok(Arc::new(tree)))
    }

    /// What `build` makes of `sources`, none of which is being differentiated. A float result has the elements of the first.
    pub(crate) fn lowered<const N: usize>(
        sources: [&Self; N],
        build: impl Fn([Input; N], &Context) -> Result<Input>,
    ) -> Result<Self> {
        let context = Self::context_of(sources)?;
        let trees = sources.iter().filter_map(|source| source.0.as_ref().ok());
        let (drawn, reads) = (Drawn::among(trees.clone()), Read::all(trees.map(AsRef::as_ref)));
        let mut inputs = sources.map(|_| Input::empty());
        for (input, source) in inputs.iter_mut().zip(sources) {
            *input = source.lower_on(context)?;
        }
        let versioned =
            |operand: &Operand| (operand.clone(), operand.buffer().map(Buffer::version));
        let read = inputs.iter().flat_map(Input::operands).map(versioned).collect();
        let mut widened = None;
        if sources[0].can_widen() {
            let mut inputs = inputs.clone();
            inputs[0] = sources[0].cast(DType::F64).lower_on(context)?;
            widened = build(inputs, context).ok().filter(|input| input.dtype() == DType::F64);
        }
        let input = build(inputs, context)?;
        let (shape, dtype) = (input.shape.clone(), input.dtype());
        let step = Step::Lowered(Arc::new(Lowered { input, widened, sources: read, reads }));
        let mut tree = Tree::new(step, SmallVec::new(), shape, dtype, Some(context.clone()));
        tree.drawn = drawn;
        Ok(Self(Ok(Arc::new(tree))))
    }

    /// That of the first of `sources` that is more than a number.
    pub(crate) fn context_of<const N: usize>(sources: [&Self; N]) -> Result<&Context> {
        let has_array = |source: &&Self| source.tree().map_or(true, |tree| tree.context.is_some());
        sources.into_iter().find(has_array).unwrap_or(sources[0]).context()
    }

    pub(crate) fn failed(error: Error) -> Self {
        Self(Err(Arc::new(error)))
    }

    pub(crate) fn converted(self, dtype: DType) -> Self {
        Self(self.0.map(|tree| {
            let (shape, context) = (tree.shape.clone(), tree.context.clone());
            Arc::new(Tree::new(Step::Cast, [tree].into_iter().collect(), shape, dtype, context))
        }))
    }

    pub(crate) fn can_widen(&self) -> bool {
        self.0.as_ref().is_ok_and(|tree| tree.can_widen)
    }

    /// The expression as it is used beside an array of `dtype`, or written to one.
    pub(crate) fn meeting(&self, dtype: DType) -> Cow<'_, Self> {
        let widens = dtype == DType::F64 && self.can_widen();
        if widens { Cow::Owned(self.cast(dtype)) } else { Cow::Borrowed(self) }
    }

    pub(crate) fn as_number(&self) -> Option<Scalar> {
        match self.0.as_deref().ok()?.term() {
            Term::Number(number) => Some(number),
            Term::Array(_) => None,
        }
    }

    /// Whether the two are clones of one expression.
    pub(crate) fn is(&self, other: &Self) -> bool {
        matches!((&self.0, &other.0), (Ok(ours), Ok(theirs)) if Arc::ptr_eq(ours, theirs))
    }

    pub(crate) fn tree(&self) -> Result<&Tree> {
        self.0.as_deref().map_err(|error| Error::clone(error))
    }

    pub(crate) fn context(&self) -> Result<&Context> {
        let numbers_only =
            || Error::invalid("eval", "the expression has no array, and so no device");
        self.tree()?.context.as_ref().ok_or_else(numbers_only)
    }
}

impl Tree {
    fn new(
        step: Step,
        arguments: SmallVec<[Arc<Self>; MAX_ARITY]>,
        shape: Shape,
        dtype: DType,
        context: Option<Context>,
    ) -> Self {
        let watchers = Watchers::inherited(&arguments, dtype);
        let (drawn, alias) = (Drawn::among(&arguments), Alias::default());
        let can_widen = dtype == DType::F32 && step.can_widen(&arguments);
        let origin = None;
        Self { step, arguments, shape, dtype, can_widen, context, watchers, origin, drawn, alias }
    }

    /// The elements of `array`, with no history.
    pub(crate) fn of(array: &Array) -> Self {
        Self::operand(&array.context, array.operand.clone()).under(array.alias)
    }

    fn under(mut self, alias: Alias) -> Self {
        self.alias = alias;
        self
    }

    fn operand(context: &Context, operand: Operand) -> Self {
        let (shape, dtype, version) =
            (operand.shape().into(), operand.dtype, operand.buffer().map(Buffer::version));
        Self::new(
            Step::Operand(operand, version),
            SmallVec::new(),
            shape,
            dtype,
            Some(context.clone()),
        )
    }

    fn apply(
        function: &'static Function,
        mut arguments: SmallVec<[Arc<Self>; MAX_ARITY]>,
    ) -> Result<Self> {
        let terms: SmallVec<[_; MAX_ARITY]> =
            arguments.iter().map(|argument| argument.term()).collect();
        let compute = function.compute_dtype(&terms)?;
        if let Some(dtype) = function.table_dtype() {
            let table = &mut arguments[function.element_arity()];
            if table.watchers.mode() != Autodiff::None {
                return Err(Error::not_differentiable(
                    function.name(),
                    "a table has no derivative; use `stop_gradient`",
                ));
            }
            let refusal = || function.refusal_of_table(dtype);
            *table = Arc::new(
                table.to_table().filter(|table| table.dtype == dtype).ok_or_else(refusal)?,
            );
        }
        let (mut shape, mut context) = (Shape::new(), None);
        for (position, argument) in arguments.iter().enumerate() {
            if let Step::Number(number) = argument.step {
                function.adapt(number, position, &terms, compute)?;
            }
            shape = broadcast(function.name(), &shape, &argument.shape)?;
            if argument.context.as_ref().is_some_and(|own| context.get_or_insert(own) != &own) {
                return Err(Error::MixedContexts);
            }
        }
        let (dtype, context) = (function.result_dtype(compute), context.cloned());
        Ok(Self::new(Step::Apply(function, compute), arguments, shape, dtype, context))
    }

    /// Whether an array that its own step reads has been written since it was built.
    pub(crate) fn is_stale(&self) -> bool {
        match &self.step {
            Step::Operand(operand, version) => operand.is_stale(*version),
            Step::Lowered(lowered) => {
                lowered.sources.iter().any(|(operand, version)| operand.is_stale(*version))
            }
            _ => false,
        }
    }

    fn to_table(&self) -> Option<Self> {
        let Step::Operand(operand, version) = &self.step else { return None };
        let (step, context) = (Step::Operand(operand.to_table()?, *version), self.context.clone());
        Some(Self::new(step, SmallVec::new(), Shape::new(), self.dtype, context).under(self.alias))
    }

    pub(crate) fn term(&self) -> Term {
        if let Step::Number(number) = self.step {
            Term::Number(number)
        } else {
            Term::Array(self.dtype)
        }
    }
}

impl Step {
    /// Whether its f32 result comes from no array of floats.
    fn can_widen(&self, arguments: &[Arc<Tree>]) -> bool {
        match self {
            Self::Operand(..) | Self::Cast => false,
            Self::Number(_) => true,
            Self::Lowered(lowered) => lowered.widened.is_some(),
            Self::Apply(function, _) => {
                let has_no_floats = |(position, argument): (usize, &Arc<Tree>)| {
                    !argument.dtype.is_float()
                        || argument.can_widen
                        || function.argument_dtype(position, DType::F32) == DType::Bool
                };
                function.can_widen()
                    && arguments[..function.element_arity()].iter().enumerate().all(has_no_floats)
            }
        }
    }
}

/// A recursive drop would overflow the stack on a long chain.
impl Drop for Tree {
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.arguments);
        while let Some(argument) = pending.pop() {
            if let Some(mut last_owner) = Arc::into_inner(argument) {
                pending.append(&mut last_owner.arguments);
            }
        }
    }
}

impl From<Scalar> for Expr {
    fn from(number: Scalar) -> Self {
        let dtype = match number {
            Scalar::Bool(_) => DType::Bool,
            Scalar::Integer(_) => DType::I64,
            Scalar::Float(_) => DType::F32,
        };
        Self(Ok(Arc::new(Tree::new(
            Step::Number(number),
            SmallVec::new(),
            Shape::new(),
            dtype,
            None,
        ))))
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
    fn from(array: &Array) -> Self {
        match array.live_trace() {
            Some(trace) => Self(Ok(trace.clone())),
            None => Self(Ok(Arc::new(Tree::of(array)))),
        }
    }
}

impl From<Array> for Expr {
    fn from(array: Array) -> Self {
        if array.trace.is_some() {
            Self::from(&array)
        } else {
            Self(Ok(Arc::new(Tree::operand(&array.context, array.operand).under(array.alias))))
        }
    }
}

impl From<&Self> for Expr {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Ok(tree) => write!(f, "Expr({} {:?})", tree.dtype, tree.shape),
            Err(error) => write!(f, "Expr({error})"),
        }
    }
}
