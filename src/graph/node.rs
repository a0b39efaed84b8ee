//! A node of the graph, and the rules that give it its shape and its dtype.

use super::{Alias, Drawn, View, Watchers};
use crate::device::{Buffer, Capabilities};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::{Indexing, Input, Operand, Outside};
use crate::layout::{Layout, Shape, broadcast, check_shape};
use crate::program::{Function, MAX_ARITY, Term};
use crate::registry::{Autodiff, Options};
use smallvec::SmallVec;
use std::sync::Arc;

pub(crate) type Arguments = SmallVec<[Arc<Node>; MAX_ARITY]>;
/// Builds a node's expression from its lowered arguments, for a device.
type Recipe = dyn Fn(Vec<Input>, &Capabilities) -> Result<Input> + Send + Sync;

/// Elements of one shape and dtype, and how they follow from those of the node's arguments.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) step: Step,
    pub(crate) arguments: Arguments,
    /// Where the elements are, if they have been computed. The step and the arguments then serve only differentiation.
    pub(crate) stored: Option<Operand>,
    /// The version that the stored buffer had when the node was made, or `None` if any version will do.
    pub(crate) version: Option<u64>,
    pub(crate) shape: Shape,
    pub(crate) dtype: DType,
    /// Whether the node is a float that is made of integers and numbers alone. It is then computed in f64 for a use
    /// that wants f64, and otherwise in f32, which is its `dtype`.
    pub(crate) can_widen: bool,
    /// The number of steps that are still to be computed, counting a shared one for each use, and stopping at
    /// 255.
    pub(crate) size: u8,
    /// The runs of differentiation whose inputs the node depends on.
    pub(crate) watchers: Watchers,
    /// Where the node's random numbers were fixed, if it has any.
    pub(crate) drawn: Option<Drawn>,
    /// What tells the node's array from others that share its storage but not its derivative. A stored node
    /// has its array's alias. Any other has the default, unless `stop_gradient` made it.
    pub(crate) alias: Alias,
}

/// What a node does with its arguments.
#[derive(Clone)]
pub(crate) enum Step {
    /// Nothing: the node is an operand that has no history.
    Leaf,
    /// A host number, which takes its dtype from where it is used.
    Number(Scalar),
    /// Converts the argument to the node's dtype, and broadcasts it to the node's shape.
    Cast,
    /// An element function, with the dtype that it computes in.
    Apply(&'static Function, DType),
    /// Element functions that are chosen only when the arguments have been lowered. It has no derivative.
    Recipe(Arc<Recipe>),
    View(View),
    /// The opposite of a view: that view of the node is the argument, and the rest is zero. Such a node is always stored.
    Embed(View),
    /// Takes elements of the first argument, at the indices that are the second.
    Take(Take),
    /// An operation that is steps of an expression, with the options of its call.
    Formula(&'static Formula, Arc<Options>),
    /// The result at this position of a call that is not elementwise. Such a node is always stored.
    Call(Arc<Called>, usize),
}

/// The settings of a `take`: how its indices are applied, along which axis, and what an index out of range
/// gives.
#[derive(Clone, Copy)]
pub(crate) struct Take {
    pub(crate) indexing: Indexing,
    pub(crate) axis: usize,
    pub(crate) outside: Outside,
}

/// An operation whose result is an expression of its inputs, such as `shift`.
pub(crate) struct Formula {
    /// The name of the operation, whose rule differentiates it.
    pub(crate) operation: &'static str,
    /// Checks the inputs, which may have no buffers yet, and gives the result's shape and dtype.
    pub(crate) result: fn(&[Input], &Options) -> Result<ShapeAndDType>,
    pub(crate) build: fn(&[Input], &Options, &Capabilities) -> Result<Input>,
}

/// What the results of one call share.
pub(crate) struct Called {
    pub(crate) operation: String,
    pub(crate) options: Options,
    /// Every result of the call, as a node without arguments. The nodes that have arguments hold this
    /// `Called`, so holding those would make a cycle.
    pub(crate) results: Vec<Arc<Node>>,
}

impl Node {
    pub(crate) fn new(step: Step, arguments: Arguments, shape: Shape, dtype: DType) -> Self {
        Self {
            can_widen: dtype == DType::F32 && step.can_widen(&arguments),
            size: arguments.iter().fold(1, |size, argument| size.saturating_add(argument.size)),
            watchers: Watchers::inherited(&arguments, dtype),
            drawn: Drawn::among(&arguments),
            alias: Alias::default(),
            stored: None,
            version: None,
            step,
            arguments,
            shape,
            dtype,
        }
    }

    /// A node for the elements of `operand` as they are now.
    pub(crate) fn leaf(operand: Operand, alias: Alias) -> Self {
        let (shape, dtype) = (operand.shape().into(), operand.dtype);
        let mut node = Self::new(Step::Leaf, Arguments::new(), shape, dtype);
        (node.size, node.alias, node.version) = (0, alias, operand.buffer().map(Buffer::version));
        node.stored = Some(operand);
        node
    }

    /// This stored node, with the `step` and the `arguments` that made it, for differentiation to follow.
    pub(crate) fn made_by(mut self, step: Step, arguments: Arguments) -> Self {
        self.watchers = Watchers::inherited(&arguments, self.dtype);
        (self.step, self.arguments) = (step, arguments);
        self
    }

    pub(crate) fn number(number: Scalar) -> Self {
        let dtype = match number {
            Scalar::Bool(_) => DType::Bool,
            Scalar::Integer(_) => DType::I64,
            Scalar::Float(_) => DType::F32,
        };
        Self::new(Step::Number(number), Arguments::new(), Shape::new(), dtype)
    }

    pub(crate) fn apply(function: &'static Function, mut arguments: Arguments) -> Result<Self> {
        let terms = terms(&arguments);
        let compute = function.compute_dtype(&terms)?;
        if let Some(dtype) = function.table_dtype() {
            let given = &mut arguments[function.element_arity()];
            if given.is_watched() {
                let cause = "a table has no derivative; use `stop_gradient`";
                return Err(Error::not_differentiable(function.name(), cause));
            }
            let table = given.stored.as_ref().and_then(Operand::to_table);
            let table = table.filter(|table| table.dtype == dtype);
            let table = table.ok_or_else(|| function.refusal_of_table(dtype))?;
            *given = Arc::new(given.with_operand(table));
        }
        let mut shape = Shape::new();
        for (position, argument) in arguments.iter().enumerate() {
            if let Step::Number(number) = argument.step {
                function.adapt(number, position, &terms, compute)?;
            }
            shape = broadcast(function.name(), &shape, &argument.shape)?;
        }
        let dtype = function.result_dtype(compute);
        Ok(Self::new(Step::Apply(function, compute), arguments, shape, dtype))
    }

    /// A view of the one argument. A view of a stored array is stored too, wherever strides can express it.
    pub(crate) fn view(view: View, arguments: Arguments) -> Result<Self> {
        let source = &arguments[0];
        if let Some(array) = source.array()
            && let Ok(layout) = view.of(&array.layout)
        {
            let (node, is_watched) =
                (source.with_operand(array.with_layout(layout)), source.is_watched());
            return Ok(if is_watched { node.made_by(Step::View(view), arguments) } else { node });
        }
        let shape = view.of(&Layout::dense(&source.shape)?)?.shape().into();
        let dtype = source.dtype;
        Ok(Self::new(Step::View(view), arguments, shape, dtype))
    }

    pub(crate) fn take(take: Take, arguments: Arguments) -> Result<Self> {
        let (dtype, indices) = (arguments[0].dtype, arguments[1].stand_in()?);
        let shape = take.indexing.shape(&arguments[0].shape, &indices, take.axis)?;
        if let Outside::Filled(Some(fill)) = take.outside {
            fill.fit(dtype)?;
        }
        Ok(Self::new(Step::Take(take), arguments, shape.into(), dtype))
    }

    pub(crate) fn formula(
        formula: &'static Formula,
        options: Options,
        arguments: Arguments,
    ) -> Result<Self> {
        let stand_ins = arguments.iter().map(|argument| argument.stand_in());
        let (shape, dtype) = (formula.result)(&stand_ins.collect::<Result<Vec<_>>>()?, &options)?;
        check_shape(&shape)?;
        Ok(Self::new(Step::Formula(formula, options.into()), arguments, shape.into(), dtype))
    }

    /// What `recipe` makes of the arguments. It is tried at once on stand-ins, to learn its shape and its dtype.
    pub(crate) fn by_recipe(
        recipe: Arc<Recipe>,
        arguments: Arguments,
        device: &Capabilities,
    ) -> Result<Self> {
        let stand_ins = arguments.iter().map(|argument| argument.stand_in());
        let tried = recipe(stand_ins.collect::<Result<_>>()?, device)?;
        Ok(Self::new(Step::Recipe(recipe), arguments, tried.shape().into(), tried.dtype()))
    }

    /// Whether the node is stored, and has been written since it was made.
    pub(crate) fn is_stale(&self) -> bool {
        self.stored.as_ref().is_some_and(|operand| operand.is_stale(self.version))
    }

    pub(crate) fn check_fresh(&self) -> Result<()> {
        if self.is_stale() { Err(Error::StaleExpr) } else { Ok(()) }
    }

    /// The node's elements, if they are stored in a buffer.
    pub(crate) fn array(&self) -> Option<&Operand> {
        self.stored.as_ref().filter(|operand| operand.buffer().is_some())
    }

    /// Whether the node depends on an input of a run of differentiation that has not ended.
    pub(crate) fn is_watched(&self) -> bool {
        self.watchers.mode() != Autodiff::None
    }

    /// The node as a function's rules for dtypes see it: a host number, or an array of its dtype.
    pub(crate) fn term(&self) -> Term {
        if let Step::Number(value) = self.step {
            Term::Number(value)
        } else {
            Term::Array(self.dtype)
        }
    }

    /// A leaf for another operand on this stored node's buffer, which is stale whenever this one's version is.
    fn with_operand(&self, operand: Operand) -> Self {
        let mut node = Self::leaf(operand, self.alias);
        node.version = self.version;
        node
    }

    /// An input with the node's shape and dtype, which has its elements only if they are stored.
    fn stand_in(&self) -> Result<Input> {
        let pending = || Operand::pending(&self.shape, self.dtype);
        self.stored.clone().map_or_else(pending, Ok).map(Input::from)
    }
}

/// The arguments of an element function, as its rules for dtypes see them.
pub(super) fn terms(arguments: &[Arc<Node>]) -> SmallVec<[Term; MAX_ARITY]> {
    arguments.iter().map(|argument| argument.term()).collect()
}

impl Step {
    /// Whether the step's f32 result comes from no array of floats.
    fn can_widen(&self, arguments: &[Arc<Node>]) -> bool {
        match self {
            Self::Number(_) => true,
            Self::View(_) | Self::Take(_) => arguments[0].can_widen,
            Self::Formula(..) => arguments.iter().all(|own| own.can_widen || !own.dtype.is_float()),
            Self::Apply(function, _) => {
                let has_no_floats = |(position, argument): (usize, &Arc<Node>)| {
                    !argument.dtype.is_float()
                        || argument.can_widen
                        || function.argument_dtype(position, DType::F32) == DType::Bool
                };
                function.can_widen()
                    && arguments[..function.element_arity()].iter().enumerate().all(has_no_floats)
            }
            _ => false,
        }
    }
}

/// Drops the arguments in a loop, because recursion would overflow the stack on a long chain.
impl Drop for Node {
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.arguments);
        while let Some(argument) = pending.pop() {
            if let Some(mut last_owner) = Arc::into_inner(argument) {
                pending.append(&mut last_owner.arguments);
            }
        }
    }
}

type ShapeAndDType = (Vec<usize>, DType);
