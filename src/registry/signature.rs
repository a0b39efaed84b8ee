//! What an operation takes and gives: its inputs, parameters, axes and results.

use super::{FindBounded, INDEX, Kind, MIRRORED_INPUT, Operation, Parameter, Value};
use crate::error::{Error, Result};
use crate::launch::Input;
use crate::layout::{Axes, AxisSet};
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
#[derive(Clone, Debug)]
#[must_use]
pub struct Signature {
    inputs: Vec<&'static str>,
    required: usize,
    variadic: bool,
    broadcasts: bool,
    parameters: Vec<Parameter>,
    results: Vec<&'static str>,
    axes: AxisUse,
    /// Whether its axis is one that the result adds to the first input.
    adds_axis: bool,
    scans: bool,
    takes_index: bool,
    counted: bool,
    takes_keepdims: bool,
    takes_skip_nan: bool,
    /// Whether the operation itself knows of masks and groups. Any reduction takes them.
    knows_selection: bool,
    takes_weights: bool,
    /// Whether its result stays the same if all the weights of an output are scaled alike.
    averages: bool,
    weighs_by_second_input: bool,
    takes_any_magnitude: bool,
    selects_along_axis: bool,
    kind: Kind,
    mirrors_input: bool,
    pub(super) find_bounded: Option<FindBounded>,
}

/// The axes that an operation takes, with those of a call that names none.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AxisUse {
    None,
    One(isize),
    Any(Axes),
}

impl Signature {
    /// With these inputs, no parameter, no axis, and one result.
    pub fn new(inputs: impl IntoIterator<Item = &'static str>) -> Self {
        let inputs: Vec<_> = inputs.into_iter().collect();
        Self {
            required: inputs.len(),
            inputs,
            variadic: false,
            broadcasts: false,
            parameters: Vec::new(),
            results: vec!["result"],
            axes: AxisUse::None,
            adds_axis: false,
            scans: false,
            takes_index: false,
            counted: false,
            takes_keepdims: false,
            takes_skip_nan: false,
            knows_selection: false,
            takes_weights: false,
            averages: false,
            weighs_by_second_input: false,
            takes_any_magnitude: false,
            selects_along_axis: false,
            kind: Kind::General,
            mirrors_input: false,
            find_bounded: None,
        }
    }

    /// Adds a last input that a call may leave out. When it is given, it reaches only the algorithms
    /// that [declare](super::Guarantees::honours) it.
    pub fn optional_input(mut self, name: &'static str) -> Self {
        self.inputs.push(name);
        self
    }

    /// Lets the last input be given any number of times.
    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }

    /// Has all inputs broadcast to one shape, as those of a reduction are.
    pub fn broadcast(self) -> Self {
        Self { broadcasts: true, ..self }
    }

    /// Adds a parameter.
    pub fn parameter(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter);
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
    pub fn along_new_axis(self, default: isize) -> Self {
        Self { adds_axis: true, ..self.along_axis(default) }
    }

    /// Makes it that of a scan. It takes one axis, by default the last, and the flags `exclusive` and
    /// `reverse`. A dtype that the call asks for converts the first input, as it does for a reduction.
    pub fn scanning(self) -> Self {
        let flagged =
            self.parameter(Parameter::flag("exclusive")).parameter(Parameter::flag("reverse"));
        Self { scans: true, ..flagged.along_axis(-1) }
    }

    /// Adds the parameter `index`, which [`Options::index_dtype`](super::Options::index_dtype) reads. It is
    /// u32 by itself in a call whose output for `counts`, or else whose last, is.
    pub fn with_index_dtype(self) -> Self {
        let index = Parameter::word(INDEX, &["i64", "u32"]).default("i64");
        Self { takes_index: true, ..self.parameter(index) }
    }

    /// Adds a last result, `count`, [with](Self::with_index_dtype) its `index`. It says how much of the other results
    /// is filled, along the call's axis or else their first.
    pub fn counted(mut self) -> Self {
        self.results.push("count");
        Self { counted: true, ..self.with_index_dtype() }
    }

    /// Takes any axes of the first input.
    pub fn over_axes(self, default: impl Into<Axes>) -> Self {
        Self { axes: AxisUse::Any(default.into()), ..self }
    }

    /// Takes [`Options::keepdims`](super::Options::keepdims), as a reduction does.
    pub fn with_keepdims(self) -> Self {
        Self { takes_keepdims: true, ..self }
    }

    /// Takes [`Options::skip_nan`](super::Options::skip_nan), as a reduction does.
    pub fn with_skip_nan(self) -> Self {
        Self { takes_skip_nan: true, ..self }
    }

    /// Takes a [mask](super::Call::mask). A reduction takes a mask and groups anyway, and by this has the conformance
    /// kit try them: its [reference](Operation::reference_among) is then ready for no elements, and for gaps.
    pub fn with_mask(self) -> Self {
        Self { knows_selection: true, ..self }
    }

    /// Takes [weights](super::Call::weights), and a [mask](Self::with_mask).
    pub fn with_weights(self) -> Self {
        Self { takes_weights: true, ..self.with_mask() }
    }

    /// Says that it divides by its weights, so that a vector of them is meant for the reduced axis.
    pub(crate) fn averaging(self) -> Self {
        Self { averages: true, ..self }
    }

    pub(crate) fn averages(&self) -> bool {
        self.averages
    }

    /// Says that its second input has weights, which are summed over the call's axes.
    pub(crate) fn weighing_by_second_input(self) -> Self {
        Self { weighs_by_second_input: true, ..self }
    }

    pub(crate) fn weighs_by_second_input(&self) -> bool {
        self.weighs_by_second_input
    }

    /// Has the conformance kit also try floats whose squares overflow or vanish. Their sums do not overflow.
    pub fn at_any_magnitude(self) -> Self {
        Self { takes_any_magnitude: true, ..self }
    }

    pub(crate) fn takes_any_magnitude(&self) -> bool {
        self.takes_any_magnitude
    }

    /// Has its mask and its weights be vectors along the call's one axis, in place of the first input's shape. That
    /// axis is then one of the input that has the most, so a vector can come before a matrix.
    pub fn selecting_along_axis(self) -> Self {
        Self { selects_along_axis: true, ..self }
    }

    /// Has the dispatcher report the indices or keys that `find` says are out of range.
    pub(crate) fn checking(self, find: FindBounded) -> Self {
        Self { find_bounded: Some(find), ..self }
    }

    /// What the mask and the weights are broadcast to, for a first input of `shape`.
    pub(crate) fn selector_shape(&self, shape: &[usize], axes: AxisSet) -> Vec<usize> {
        if self.selects_along_axis { vec![axes.count(shape)] } else { shape.to_vec() }
    }

    /// Whether it takes a mask.
    pub fn takes_mask(&self) -> bool {
        self.knows_selection || self.reduces()
    }

    /// Whether it takes groups.
    pub fn takes_groups(&self) -> bool {
        self.reduces()
    }

    /// Whether it takes weights.
    pub fn takes_weights(&self) -> bool {
        self.takes_weights
    }

    pub(crate) fn knows_selection(&self) -> bool {
        self.knows_selection
    }

    /// The inputs in order, the optional ones last.
    pub fn input_names(&self) -> &[&'static str] {
        &self.inputs
    }

    /// How many inputs every call has.
    pub fn required_inputs(&self) -> usize {
        self.required
    }

    /// The parameters.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The results in order.
    pub fn result_names(&self) -> &[&'static str] {
        &self.results
    }

    /// The axes of a call that names none, or `None` if it takes no axes.
    pub fn default_axes(&self) -> Option<Axes> {
        match &self.axes {
            AxisUse::None => None,
            AxisUse::One(axis) => Some((*axis).into()),
            AxisUse::Any(axes) => Some(axes.clone()),
        }
    }

    /// Whether it takes `keepdims`.
    pub fn takes_keepdims(&self) -> bool {
        self.takes_keepdims
    }

    /// Whether it takes `skip_nan`.
    pub fn takes_skip_nan(&self) -> bool {
        self.takes_skip_nan
    }

    /// Whether its last result is a [count](Self::counted).
    pub fn is_counted(&self) -> bool {
        self.counted
    }

    /// Whether a dtype that a call asks for converts its first input.
    pub fn converts_elements(&self) -> bool {
        self.reduces() || self.scans
    }

    pub(crate) fn takes_index(&self) -> bool {
        self.takes_index
    }

    /// The shape that a call's axes belong to.
    pub(crate) fn leading_shape<'a>(&self, inputs: &'a [Input]) -> &'a [usize] {
        let candidates = inputs.iter().take(if self.selects_along_axis { usize::MAX } else { 1 });
        candidates.rev().map(Input::shape).max_by_key(|shape| shape.len()).unwrap_or_default()
    }

    /// How many axes a call of these inputs may name.
    pub(crate) fn axis_count(&self, inputs: &[Input]) -> usize {
        self.leading_shape(inputs).len() + usize::from(self.adds_axis)
    }

    /// That of an operation which declares none.
    pub(super) fn of_kind(kind: Kind) -> Self {
        let count = match kind {
            Kind::Function(function) => function.arity(),
            Kind::Whole { arity } => arity,
            _ => 1,
        };
        let names = ["x", "y", "z", "w"].into_iter().chain(std::iter::repeat("operand"));
        Self::new(names.take(count))
    }

    /// What `operation` declares, checked, and with what follows from its kind.
    pub(super) fn of(operation: &dyn Operation) -> Result<Self> {
        let mut signature = Self { kind: operation.kind(), ..operation.signature() };
        if let Some(flaw) = signature.flaw() {
            return Err(Error::invalid(operation.name(), format!("in its signature, {flaw}")));
        }
        if signature.reduces() {
            if signature.axes == AxisUse::None {
                signature = signature.over_axes(..);
            }
            signature = signature.broadcast().with_keepdims().with_skip_nan();
            if operation.takes_mean() && signature.inputs.len() == 1 {
                signature = signature.optional_input(MIRRORED_INPUT);
                signature.mirrors_input = true;
            }
        }
        Ok(signature)
    }

    fn flaw(&self) -> Option<String> {
        for (position, parameter) in self.parameters.iter().enumerate() {
            let name = parameter.name();
            if self.parameters[..position].iter().any(|earlier| earlier.name() == name) {
                return Some(format!("`{name}` is declared twice"));
            }
            if parameter.contradicts_its_field() {
                return Some(format!("`{name}` must have the default of its field in `Options`"));
            }
            let mut own = parameter.default_value().into_iter().chain(parameter.trials());
            if let Some(value) = own.find(|value| parameter.admit(value).is_none()) {
                return Some(format!("`{name}` takes {}, and not {value}", parameter.allowed()));
            }
        }
        let is_plain = self.parameters.is_empty()
            && self.results.len() == 1
            && self.inputs.len() == Self::of_kind(self.kind).inputs.len();
        let flaw = match self.kind {
            _ if self.results.is_empty() => "there is no result",
            Kind::Reduction if self.required == 0 => "a reduction needs an input",
            Kind::Function(_) | Kind::Map if !is_plain => {
                "an elementwise operation takes no parameter, and no further input or result"
            }
            _ => return None,
        };
        Some(flaw.to_owned())
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    pub(crate) fn is_elementwise(&self) -> bool {
        matches!(self.kind, Kind::Function(_) | Kind::Map)
    }

    pub(crate) fn reduces(&self) -> bool {
        self.kind == Kind::Reduction
    }

    /// Whether its reference can give one output without the others.
    pub(crate) fn has_separate_outputs(&self) -> bool {
        self.is_elementwise() || self.reduces()
    }

    /// Whether the operation itself, and not only some algorithms, sees its inputs stored.
    pub(crate) fn stores_inputs(&self) -> bool {
        matches!(self.kind, Kind::Whole { .. })
    }

    /// Whether its algorithms may be given the steps of an expression, beside the operation's own.
    pub(crate) fn fuses_inputs(&self) -> bool {
        !self.stores_inputs() && !matches!(self.kind, Kind::Function(_))
    }

    pub(crate) fn broadcasts(&self) -> bool {
        self.broadcasts
    }

    pub(crate) fn is_variadic(&self) -> bool {
        self.variadic
    }

    /// Whether its second input travels in [`Options`](super::Options).
    pub(crate) fn mirrors_input(&self) -> bool {
        self.mirrors_input
    }

    pub(crate) fn axis_use(&self) -> &AxisUse {
        &self.axes
    }

    pub(super) fn find_parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name() == name)
    }

    /// The optional inputs that a call with `count` inputs has.
    pub(super) fn optional_inputs_among(&self, count: usize) -> &[&'static str] {
        self.inputs.get(self.required..count.min(self.inputs.len())).unwrap_or_default()
    }

    pub(crate) fn check_input_count(&self, operation: &str, given: usize) -> Result<()> {
        if given >= self.required && (given <= self.inputs.len() || self.variadic) {
            return Ok(());
        }
        let count = match (self.required, self.inputs.len()) {
            (least, _) if self.variadic => format!("{least} or more operands"),
            (least, most) if least < most => format!("{least} to {most} operands"),
            (only, _) => counted(only, "operand"),
        };
        let cause = format!("it takes {count} ({}), and was given {given}", self.usage());
        Err(Error::invalid(operation, cause))
    }

    pub(crate) fn check_output_count(&self, operation: &str, given: usize) -> Result<()> {
        if given == self.results.len() {
            return Ok(());
        }
        let (count, names) = (counted(self.results.len(), "result"), self.results.join(", "));
        let cause = format!("it has {count} ({names}), and was asked for {given}");
        Err(Error::invalid(operation, cause))
    }

    /// The `given` values in their parameters' own types, and in the order of their declaration.
    pub(super) fn admit_parameters(
        &self,
        operation: &str,
        given: &[(String, Value)],
    ) -> Result<Vec<(&Parameter, Value)>> {
        if let Some((name, _)) = given.iter().find(|(name, _)| self.find_parameter(name).is_none())
        {
            return Err(Error::UnknownParameter {
                operation: operation.to_owned(),
                name: name.clone(),
                known: self.parameters.iter().map(|known| known.name().to_owned()).collect(),
            });
        }
        let mut admitted = Vec::new();
        for parameter in &self.parameters {
            let refuse = |given| parameter.refusal(operation, given);
            match given.iter().find(|(name, _)| name == parameter.name()) {
                Some((_, value)) => {
                    let own = parameter.admit(value).ok_or_else(|| refuse(format!("`{value}`")))?;
                    admitted.push((parameter, own));
                }
                None if parameter.is_required() => return Err(refuse("nothing".to_owned())),
                None => {}
            }
        }
        Ok(admitted)
    }

    /// The inputs, such as `x, [weights]`.
    fn usage(&self) -> String {
        let show = |(position, name): (usize, &&str)| {
            if position < self.required { (*name).to_owned() } else { format!("[{name}]") }
        };
        let names: Vec<_> = self.inputs.iter().enumerate().map(show).collect();
        names.join(", ") + if self.variadic { "..." } else { "" }
    }
}

impl Parameter {
    /// The error of a call of `operation` that has `given` for this parameter.
    pub(super) fn refusal(&self, operation: &str, given: String) -> Error {
        let (operation, allowed) = (operation.to_owned(), self.allowed());
        Error::InvalidParameter { operation, name: self.name(), allowed, given }
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = if self.inputs.is_empty() { "none".to_owned() } else { self.usage() };
        writeln!(f, "inputs     {inputs}")?;
        match &self.axes {
            AxisUse::None => {}
            AxisUse::One(axis) => writeln!(f, "axes       one (default {axis})")?,
            AxisUse::Any(axes) => writeln!(f, "axes       any (default {axes})")?,
        }
        let options = [
            (self.takes_keepdims, "keepdims"),
            (self.takes_skip_nan, "skip_nan"),
            (self.takes_mask(), "mask"),
            (self.takes_groups(), "by"),
            (self.takes_weights, "weights"),
        ];
        let options: Vec<_> = options.iter().filter(|(taken, _)| *taken).map(|o| o.1).collect();
        if !options.is_empty() {
            writeln!(f, "options    {}", options.join(", "))?;
        }
        for parameter in &self.parameters {
            writeln!(f, "parameter  {parameter}")?;
        }
        write!(f, "results    {}", self.results.join(", "))
    }
}
