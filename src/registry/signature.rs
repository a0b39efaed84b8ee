//! What an operation takes and gives: its inputs, parameters, axes and results.

use super::{Call, Operation, Options, Order, Parameter};
use crate::error::{Error, Result};
use crate::launch::{Bound, Input};
use crate::layout::Axes;
use crate::program::Function;
use std::fmt;

/// The names of an operation's inputs and results, its parameters, and the axes that it takes. Calls
/// are checked against it, and it prints as a short table.
///
/// ```
/// use vkarray::extend::{Parameter, Signature};
///
/// let top_k = Signature::new(["x"])
///     .along_axis(-1)
///     .parameter(Parameter::integer("k").trying([1, 5]))
///     .parameter(Parameter::flag("smallest"))
///     .results(["values", "positions"]);
/// assert_eq!(top_k.result_names(), ["values", "positions"]);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Signature {
    /// The operation's own inputs, the required ones first. A caller can give them by position.
    pub(crate) inputs: Vec<&'static str>,
    /// How many of `inputs` every call has.
    pub(crate) required: usize,
    /// Optional inputs that say which elements of the others count, and how. They are given by name, and come last in a call.
    pub(crate) selectors: Vec<&'static str>,
    /// An optional input that has one value for each output, and not one for each element.
    pub(crate) per_output: Option<&'static str>,
    /// Whether the last input can be given any number of times.
    pub(crate) variadic: bool,
    /// Whether the operation's own inputs are broadcast to one shape.
    pub(crate) broadcasts: bool,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) results: Vec<&'static str>,
    pub(crate) axes: AxisUse,
    pub(crate) takes_keepdims: bool,
    pub(crate) takes_skip_nan: bool,
    /// Whether asking for a dtype casts the first input to it, before the operation is computed.
    pub(crate) converts_elements: bool,
    /// Whether each output element depends only on the input elements at its own position.
    pub(crate) is_elementwise: bool,
    /// The element function that the operation applies, such as `add`. A call of it has a single input: the
    /// expression whose last step applies the function to the caller's arguments.
    pub(crate) function: Option<&'static Function>,
    /// Whether the operation streams its inputs, as a reduction does: its algorithms read every element of
    /// every input through the library's loads, and each output has its own elements. Half floats are then
    /// passed on unrounded, and a broadcast input is not copied. A reference can also give one output without
    /// the others.
    pub(crate) streams: bool,
    pub(crate) hooks: Hooks,
    pub(crate) notes: Notes,
}

/// The axes that an operation takes, with the default for a call that names none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum AxisUse {
    /// The operation takes no axes.
    #[default]
    None,
    /// The operation takes exactly one axis, by default this one.
    One(isize),
    /// The operation takes any set of axes, by default these.
    Any(Axes),
}

/// Gives the input of indices or keys that is to be checked, if any, from the first input's shape and the
/// options.
type FindBounded = fn(&[usize], &Options) -> Option<Bounded>;

/// Code that a signature brings with it, so that the dispatcher needs to know nothing of what an input or a parameter means.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hooks {
    /// Functions that run when an order is checked. Each checks some of its arguments, and brings them into
    /// the form that algorithms see.
    pub(crate) settle: Vec<fn(&mut Order<'_>) -> Result<()>>,
    /// Changes the shape of each result that the operation has declared.
    pub(crate) reshape_result: Option<fn(&Order<'_>, &mut [usize])>,
    /// Finds the input whose integers must stay within a bound, from the first input's shape and the options.
    pub(crate) bounded: Option<FindBounded>,
    /// Gives the input at a position with the conditions, such as a mask, under which its elements count.
    /// Without this hook, all of them do.
    pub(crate) guard: Option<fn(&Call<'_>, usize) -> Result<Guarded>>,
    /// Gives a size that a call's time depends on, beside its outputs and the elements of each: the number of
    /// groups or of ranges. It is the third size of the call's [`Class`](super::Class) in a profile.
    pub(crate) third_size: Option<fn(&Call<'_>) -> usize>,
}

/// Facts about an operation that dispatching has little use for. They are mostly for `Request`,
/// differentiation, the conformance kit and the command-line tool.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    /// Whether the operation's kind is `Kind::Reduction`.
    pub(crate) reduces: bool,
    /// Whether the operation has the algorithms of a row map, which compute each element of its inputs about twice.
    pub(crate) maps_rows: bool,
    /// Whether the call's axis is one that the result adds to the first input.
    pub(crate) adds_axis: bool,
    /// Whether the call's axes are paired in order with the axes of an input, or with the values of a list. A call that names none
    /// works on the first ones.
    pub(crate) pairs_axes: bool,
    /// Whether the last result says how much of the others is filled.
    pub(crate) is_counted: bool,
    /// Whether the operation's own code handles selectors. `Operation::results` is then given them among the
    /// inputs, and the conformance kit tries them against the reference.
    pub(crate) knows_selection: bool,
    /// Whether the mask and the weights are vectors along the call's axis.
    pub(crate) selects_along_axis: bool,
    /// Whether the input `weights` is summed over the call's axes. A vector of weights that fits the one
    /// reduced axis is then laid along it, and not broadcast along the last axis.
    pub(crate) sums_weights: bool,
    /// Whether the result is divided by the sum of the weights. A vector of weights that fits both the
    /// reduced axis and the last is then laid along the reduced one, where it would otherwise be refused as
    /// ambiguous.
    pub(crate) averages: bool,
    /// Whether the conformance kit also tries floats whose squares overflow or vanish.
    pub(crate) takes_any_magnitude: bool,
    /// For each input and then each result, how many of its last axes a kernel sees. The others are batches. It is empty
    /// unless the operation was given a pattern of shapes.
    pub(crate) core_ranks: Vec<usize>,
    /// The parameters that are extents in that pattern. A kernel need not declare them, as it can ask for a slot's shape.
    pub(crate) sizing_parameters: Vec<&'static str>,
}

/// An input whose integers the dispatcher checks, whatever the algorithm.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounded {
    /// The input's position in the call.
    pub(crate) input: usize,
    pub(crate) bound: Bound,
}

/// An input, with the conditions under which its elements count. An index out of range is no error in an element that does not.
pub(crate) struct Guarded {
    pub(crate) input: Input,
    /// The conditions, each of which broadcasts to `input` and is zero where an element is left out.
    pub(crate) conditions: Vec<Input>,
    /// Whether only the elements that the call's own kernels compute count.
    pub(crate) is_partial: bool,
}

impl From<Input> for Guarded {
    fn from(input: Input) -> Self {
        Self { input, conditions: Vec::new(), is_partial: false }
    }
}

impl Signature {
    /// A signature with these inputs, no parameter, no axis, and one result.
    pub fn new(inputs: impl IntoIterator<Item = &'static str>) -> Self {
        let inputs: Vec<_> = inputs.into_iter().collect();
        Self { required: inputs.len(), inputs, results: vec!["result"], ..Self::default() }
    }

    /// Adds an input that a call may leave out. A caller gives it by its name, or by its position if all before it are given.
    /// It reaches only the algorithms that [declare](super::Guarantees::honours) it.
    pub fn optional_input(mut self, name: &'static str) -> Self {
        self.inputs.push(name);
        self
    }

    /// Lets the last input be given any number of times.
    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }

    /// Has all inputs broadcast to one shape.
    pub fn broadcast(self) -> Self {
        Self { broadcasts: true, ..self }
    }

    /// Adds a parameter: a [`Param`](super::Param), or a [`Parameter`] that is read by its name.
    pub fn parameter(mut self, parameter: impl Into<Parameter>) -> Self {
        self.parameters.push(parameter.into());
        self
    }

    /// Names the results, of which there is at least one.
    pub fn results(self, names: impl IntoIterator<Item = &'static str>) -> Self {
        Self { results: names.into_iter().collect(), ..self }
    }

    /// Takes exactly one axis of the first input.
    pub fn along_axis(self, default: isize) -> Self {
        Self { axes: AxisUse::One(default), ..self }
    }

    /// Takes exactly one axis of the result, which has one more than the first input.
    pub(crate) fn along_new_axis(mut self, default: isize) -> Self {
        self.notes.adds_axis = true;
        self.along_axis(default)
    }

    /// Takes any axes of the first input.
    pub fn over_axes(self, default: impl Into<Axes>) -> Self {
        Self { axes: AxisUse::Any(default.into()), ..self }
    }

    /// Takes axes of the first input in rising order. `settle` gives a call that names none the first ones.
    pub(crate) fn over_first_axes(mut self, settle: fn(&mut Order<'_>) -> Result<()>) -> Self {
        self.notes.pairs_axes = true;
        self.over_axes([]).settling(settle)
    }

    /// Takes [`Options::keepdims`].
    pub fn with_keepdims(self) -> Self {
        Self { takes_keepdims: true, ..self }
    }

    /// Takes [`Options::skip_nan`].
    pub fn with_skip_nan(self) -> Self {
        Self { takes_skip_nan: true, ..self }
    }

    /// Has the conformance kit also try floats so large or so small that their squares overflow or vanish.
    /// They are not so large that their sums overflow.
    pub fn at_any_magnitude(mut self) -> Self {
        self.notes.takes_any_magnitude = true;
        self
    }

    /// Has the dispatcher report indices or keys that are out of range. `find` says which input holds them,
    /// and what their range is.
    pub(crate) fn checking(mut self, find: FindBounded) -> Self {
        self.hooks.bounded = Some(find);
        self
    }

    /// Adds a function that checks and adjusts the arguments of each order, to [`Hooks::settle`].
    pub(crate) fn settling(mut self, settle: fn(&mut Order<'_>) -> Result<()>) -> Self {
        self.hooks.settle.push(settle);
        self
    }

    /// The inputs that can be given by position, the optional ones last.
    pub fn input_names(&self) -> &[&'static str] {
        &self.inputs
    }

    /// Whether a call can have an input of this name.
    pub fn takes_input(&self, name: &str) -> bool {
        self.inputs.contains(&name) || self.selectors.contains(&name)
    }

    /// How many inputs every call has.
    pub fn required_inputs(&self) -> usize {
        self.required
    }

    /// The parameters, in the order of their declaration.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The names of the results, in order.
    pub fn result_names(&self) -> &[&'static str] {
        &self.results
    }

    /// The axes of a call that names none, or `None` if the operation takes no axes.
    pub fn default_axes(&self) -> Option<Axes> {
        match &self.axes {
            AxisUse::None => None,
            AxisUse::One(axis) => Some((*axis).into()),
            AxisUse::Any(axes) => Some(axes.clone()),
        }
    }

    /// Whether the operation takes `keepdims`.
    pub fn takes_keepdims(&self) -> bool {
        self.takes_keepdims
    }

    /// Whether the operation takes `skip_nan`.
    pub fn takes_skip_nan(&self) -> bool {
        self.takes_skip_nan
    }

    /// Whether the last result is a count, which says how much of the other results is filled.
    pub fn is_counted(&self) -> bool {
        self.notes.is_counted
    }

    /// Whether asking for a dtype casts the first input to it, before the operation is computed.
    pub fn converts_elements(&self) -> bool {
        self.converts_elements
    }

    /// Whether the operation is an element function, or evaluates a whole expression. It then takes no axes and no options.
    pub fn is_elementwise(&self) -> bool {
        self.is_elementwise
    }

    /// The element function that the operation applies, if it is one.
    pub fn function(&self) -> Option<&'static Function> {
        self.function
    }

    pub(crate) fn find_parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name() == name)
    }

    /// The signature of `operation`, with what its kind adds.
    pub(super) fn of(operation: &dyn Operation) -> Result<Self> {
        let signature = (operation.kind().complete)(operation.signature());
        let Some(flaw) = signature.flaw() else { return Ok(signature) };
        Err(Error::invalid(operation.name(), format!("in its signature, {flaw}")))
    }

    /// The first mistake in this signature, as the end of an error message, or `None` if it has none.
    fn flaw(&self) -> Option<String> {
        for (position, parameter) in self.parameters.iter().enumerate() {
            let name = parameter.name();
            if self.parameters[..position].iter().any(|earlier| earlier.name() == name) {
                return Some(format!("`{name}` is declared twice"));
            }
            let mut own = parameter.default.iter().chain(&parameter.trials);
            if let Some(value) = own.find(|value| parameter.admit(value).is_none()) {
                return Some(format!("`{name}` takes {}, and not {value}", parameter.allowed()));
            }
        }
        if self.streams && self.required == 0 {
            return Some("an operation of its kind needs an input".to_owned());
        }
        self.results.is_empty().then(|| "there is no result".to_owned())
    }

    /// The inputs that can be given by position, such as `x, [weights]`.
    pub(super) fn usage(&self) -> String {
        let show = |(position, name): (usize, &&str)| {
            if position < self.required { (*name).to_owned() } else { format!("[{name}]") }
        };
        let names: Vec<_> = self.inputs.iter().enumerate().map(show).collect();
        names.join(", ") + if self.variadic { "..." } else { "" }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = if self.inputs.is_empty() { "none".to_owned() } else { self.usage() };
        writeln!(f, "inputs     {inputs}")?;
        if !self.selectors.is_empty() {
            writeln!(f, "by name    {}", self.selectors.join(", "))?;
        }
        match &self.axes {
            AxisUse::None => {}
            AxisUse::One(axis) => writeln!(f, "axes       one (default {axis})")?,
            AxisUse::Any(_) if self.notes.pairs_axes => {
                writeln!(f, "axes       any, in rising order (default the first ones)")?;
            }
            AxisUse::Any(axes) => writeln!(f, "axes       any (default {axes})")?,
        }
        let options =
            [self.takes_keepdims.then_some("keepdims"), self.takes_skip_nan.then_some("skip_nan")];
        let options: Vec<_> = options.into_iter().flatten().collect();
        if !options.is_empty() {
            writeln!(f, "options    {}", options.join(", "))?;
        }
        for parameter in &self.parameters {
            writeln!(f, "parameter  {parameter}")?;
        }
        write!(f, "results    {}", self.results.join(", "))
    }
}
