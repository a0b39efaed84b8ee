//! A checked call, as operations and algorithms see it.

use super::{
    Bounded, Class, Entry, Guarantees, Guarded, Options, Order, Reason, Signature, Validator, Value,
};
use crate::device::Capabilities;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Geometry, Input, Operand, Variant};
use smallvec::SmallVec;
use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::sync::LazyLock;

/// The inputs of a call as the dispatcher holds them. For an element function they are one
/// expression, with the function applied.
pub(crate) type Inputs = SmallVec<[Input; 1]>;
pub(crate) type Outputs = SmallVec<[Operand; 1]>;

/// An operation with its inputs, its options and its outputs, on a device.
#[derive(Clone)]
pub struct Call<'a> {
    pub(crate) entry: &'a Entry,
    device: &'a Capabilities,
    pub(crate) inputs: Inputs,
    options: Options,
    pub(crate) outputs: Outputs,
    pub(crate) scratch: Vec<Operand>,
    /// The dispatcher sets it before it runs any hook of an algorithm.
    pub(crate) variant: RefCell<Variant>,
    /// A mistake that the operation's reference has made, which it has no way to return.
    pub(crate) flaw_of_reference: OnceCell<Error>,
    derived: Derived,
}

/// What is worked out from the inputs when it is first asked for.
#[derive(Clone, Default)]
struct Derived {
    geometry: OnceCell<Geometry>,
    /// The arguments of an element function, taken out of the expression that applies it.
    arguments: OnceCell<Vec<Input>>,
    /// The answers of [`Call::shared_guarantees`], by their keys.
    guarantees: RefCell<Vec<(usize, Result<Guarantees, Reason>)>>,
}

impl<'a> Call<'a> {
    /// `order` has been checked, and has an output for each result.
    pub(super) fn new(order: Order<'a>, device: &'a Capabilities) -> Self {
        let Order { entry, inputs, options, outputs, .. } = order;
        let (scratch, variant, flaw_of_reference, derived) = Default::default();
        Self {
            entry,
            device,
            inputs,
            options,
            outputs,
            scratch,
            variant,
            flaw_of_reference,
            derived,
        }
    }

    /// The call as an order that can be given again, into new outputs.
    pub(crate) fn into_order(self) -> Order<'a> {
        Order { is_settled: true, ..Order::new(self.entry, self.inputs, self.options, &[]) }
    }

    /// The call as an order that can be given again, into the caller's outputs if it gave any.
    pub(crate) fn into_same_order(mut self) -> Order<'a> {
        let outputs =
            if self.has_output() { std::mem::take(&mut self.outputs) } else { Outputs::new() };
        Order { outputs, ..self.into_order() }
    }

    /// The operation's name: the shortest that reaches it.
    pub fn operation(&self) -> &str {
        self.entry.name()
    }

    /// The device that the call runs on.
    pub fn device(&self) -> &Capabilities {
        self.device
    }

    /// The inputs in the signature's order, without any weights, mask and keys. For an element function they are its
    /// arguments, each with its own shape.
    #[inline(never)]
    pub fn inputs(&self) -> &[Input] {
        match self.signature().function {
            Some(_) => self.derived.arguments.get_or_init(|| self.input().arguments()),
            None => self.options.without_selectors(&self.inputs),
        }
    }

    /// The first input. For an element function, it is the elements to store: the function applied to all inputs.
    #[inline]
    pub fn input(&self) -> &Input {
        #[cold]
        fn none() -> &'static Input {
            static NONE: LazyLock<Input> = LazyLock::new(Input::empty);
            &NONE
        }
        self.inputs.first().unwrap_or_else(|| none())
    }

    /// The optional input of this name, if the call has it.
    pub fn named(&self, input: &str) -> Option<&Input> {
        self.inputs.get(self.options.position(input)?)
    }

    /// The operands of [`Self::input`].
    pub fn operands(&self) -> &[Operand] {
        self.input().operands()
    }

    /// The settings and the parameters.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Where each result goes. Until preparation allocates an output, it is a dense layout with no buffer.
    pub fn outputs(&self) -> &[Operand] {
        &self.outputs
    }

    /// The first of [`Self::outputs`].
    pub fn output(&self) -> &Operand {
        &self.outputs[0]
    }

    /// Whether the outputs have their buffers: before preparation, whether the caller gave them.
    pub(crate) fn has_output(&self) -> bool {
        self.outputs.iter().all(Operand::is_destination)
    }

    /// The scratch and the temporaries that preparation asked for, in that order. Scratch is u32.
    pub fn scratch(&self) -> &[Operand] {
        &self.scratch
    }

    /// The variant of the algorithm that is being asked or run. The encoder applies it to the walk of
    /// [`map`](crate::extend::Encoder::map) and [`reduce`](crate::extend::Encoder::reduce); give it to a kernel with
    /// [`Kernel::varied`](crate::extend::Kernel::varied).
    pub fn variant(&self) -> Variant {
        self.variant.borrow().clone()
    }

    /// Lets algorithms that give the same answer, and the same `key`, work it out once.
    pub(crate) fn shared_guarantees(
        &self,
        key: usize,
        work_out: impl FnOnce() -> Result<Guarantees, Reason>,
    ) -> Result<Guarantees, Reason> {
        let answers = &self.derived.guarantees;
        if let Some(&(_, known)) = answers.borrow().iter().find(|(own, _)| *own == key) {
            return known;
        }
        let answer = work_out();
        answers.borrow_mut().push((key, answer));
        answer
    }

    /// How the first input lies in memory, relative to the call's axes.
    pub(crate) fn geometry(&self) -> Geometry {
        *self.derived.geometry.get_or_init(|| Geometry::new(self.input(), self.options.axes))
    }

    /// Starts a chain of checks that ends in a [`Suitability`](super::Suitability).
    pub fn validate(&self) -> Validator<'_> {
        Validator::new(self)
    }

    pub(crate) fn signature(&self) -> &'a Signature {
        &self.entry.signature
    }

    pub(crate) fn class(&self) -> Option<Class> {
        self.entry.operation.class(self)
    }

    /// The input whose indices or keys the dispatcher checks, if there is one.
    pub(crate) fn bounded(&self) -> Option<Bounded> {
        self.signature().hooks.bounded?(self.input().shape(), &self.options)
    }

    /// The input at `position`, with the conditions under which its elements count.
    pub(crate) fn guarded(&self, position: usize) -> Result<Guarded> {
        let unguarded = || self.inputs[position].clone().into();
        self.signature().hooks.guard.map_or_else(|| Ok(unguarded()), |guard| guard(self, position))
    }

    /// The operands of every input.
    pub(crate) fn all_operands(&self) -> impl Iterator<Item = &Operand> {
        self.inputs.iter().flat_map(Input::operands)
    }

    /// The parameters that are set, and that an algorithm has to declare.
    pub(crate) fn stated_parameters(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.options.parameters.iter().filter_map(|(name, value)| {
            let declared = self.signature().find_parameter(name)?;
            (!declared.is_implied).then_some((declared.name, value))
        })
    }

    /// Lets the inputs be changed, and forgets what was worked out from them.
    pub(crate) fn inputs_mut(&mut self) -> &mut Inputs {
        self.derived = Derived::default();
        &mut self.inputs
    }
}

impl Call<'_> {
    /// The dtypes and the shapes of the inputs, the axes and the parameters, and then the outputs so far.
    pub(crate) fn arguments(&self) -> String {
        let shown = |dtype: DType, shape: &[usize]| format!("{dtype} {shape:?}");
        let inputs = self.options.without_selectors(&self.inputs);
        let mut text =
            Vec::from_iter(inputs.iter().map(|input| shown(input.dtype(), input.shape())))
                .join(", ");
        if self.signature().default_axes().is_some() {
            text += &format!(" over axes {:?}", self.options.axes.iter().collect::<Vec<_>>());
        }
        text.extend(self.options.optional.iter().map(|given| format!(" with `{}`", given.name)));
        text.extend(self.options.parameters.iter().map(|(name, value)| format!(" {name}={value}")));
        for (position, output) in self.outputs.iter().enumerate() {
            text += if position == 0 { " -> " } else { ", " };
            text += &shown(output.dtype, output.shape());
        }
        text
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_inputs = !self.options.without_selectors(&self.inputs).is_empty();
        write!(
            f,
            "{}{}{}",
            self.operation(),
            if has_inputs { " of " } else { "" },
            self.arguments()
        )
    }
}
