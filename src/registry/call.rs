//! One request to compute something, as operations and algorithms see it.

use super::{Class, Entry, Guarantees, Kind, Options, Reason, Signature, Validator};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::launch::{Geometry, Input, Operand, Variant};
use smallvec::SmallVec;
use std::{cell::Cell, cell::OnceCell, fmt};

/// The inputs of a call as the dispatcher holds them. Those of an element function are one
/// expression, with the function applied.
pub(crate) type Inputs = SmallVec<[Input; 1]>;
pub(crate) type Outputs = SmallVec<[Operand; 1]>;

/// An operation with its inputs, its options and its outputs, on a device.
#[derive(Clone)]
pub struct Call<'a> {
    pub(crate) entry: &'a Entry,
    device: &'a Capabilities,
    pub(crate) inputs: Inputs,
    options: &'a Options,
    pub(crate) outputs: Outputs,
    pub(crate) scratch: Vec<Operand>,
    pub(crate) variant: Variant,
    derived: Derived,
}

/// What is worked out from the inputs when it is first asked for.
#[derive(Clone, Default)]
struct Derived {
    geometry: OnceCell<Geometry>,
    /// [`Call::input`], where that is not the first input.
    packed: OnceCell<Box<Input>>,
    /// [`Call::inputs`], where those are not as the dispatcher holds them.
    unpacked: OnceCell<Vec<Input>>,
    /// The last answer of [`Call::shared_guarantees`], and its key.
    guarantees: Cell<Option<(usize, Result<Guarantees, Reason>)>>,
}

impl<'a> Call<'a> {
    /// `given` has an output for each result, or none at all. The options are settled.
    pub(crate) fn new(
        entry: &'a Entry,
        device: &'a Capabilities,
        inputs: Inputs,
        options: &'a Options,
        given: &[Operand],
    ) -> Result<Self> {
        let (operation, signature) = (&*entry.operation, &entry.signature);
        options.check_mirrored_input(operation)?;
        let mut results = if signature.stores_inputs() {
            operation.results(&[Input::packed(&inputs)], options)?
        } else {
            operation.results(&inputs[..inputs.len() - options.selection.input_count()], options)?
        };
        if let Some((groups, axis)) = options.selection.groups.zip(options.axes.iter().next()) {
            results
                .iter_mut()
                .filter_map(|(shape, _)| shape.get_mut(axis))
                .for_each(|extent| *extent = groups);
        }
        if results.len() != signature.result_names().len() {
            let cause =
                format!("it gave {} results, and not those of its signature", results.len());
            return Err(Error::invalid(entry.name(), cause));
        }
        if !given.is_empty() {
            signature.check_output_count(entry.name(), given.len())?;
        }
        let mut outputs = Outputs::new();
        for (position, (shape, dtype)) in results.into_iter().enumerate() {
            let expected = options.dtype.filter(|_| position == 0).unwrap_or(dtype);
            let what =
                if given.len() > 1 { signature.result_names()[position] } else { "the output" };
            outputs.push(match given.get(position) {
                None => Operand::pending(&shape, expected)?,
                Some(given) if given.shape() != shape => {
                    let actual = given.shape().to_vec();
                    return Err(Error::ShapeMismatch { what, expected: shape, actual });
                }
                Some(given) if given.dtype != expected => {
                    return Err(Error::DTypeMismatch { what, expected, actual: given.dtype });
                }
                Some(given) => given.clone(),
            });
        }
        let (scratch, variant, derived) = Default::default();
        Ok(Self { entry, device, inputs, options, outputs, scratch, variant, derived })
    }

    /// The operation's name: the shortest that reaches it.
    pub fn operation(&self) -> &str {
        self.entry.name()
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Capabilities {
        self.device
    }

    /// The inputs in the caller's order, repeats included. Those of an element function are its
    /// arguments, each with its own shape.
    pub fn inputs(&self) -> &[Input] {
        match (self.signature().kind(), self.options.mirrored_input()) {
            (Kind::Function(_), _) => {
                self.derived.unpacked.get_or_init(|| self.input().arguments())
            }
            (_, Some(mirrored)) => self.derived.unpacked.get_or_init(|| {
                self.declared_inputs().iter().cloned().chain([mirrored.clone().into()]).collect()
            }),
            _ => self.declared_inputs(),
        }
    }

    /// Those that the dispatcher holds, but for the selection's.
    pub(crate) fn declared_inputs(&self) -> &[Input] {
        &self.inputs[..self.inputs.len() - self.options.selection.input_count()]
    }

    /// The first input. For an element function, it is the elements to store: the function applied
    /// to all inputs. For a [`Kind::Whole`], it has all inputs as its operands.
    #[inline]
    pub fn input(&self) -> &Input {
        match self.inputs.first() {
            Some(first) if !self.signature().stores_inputs() => first,
            _ => self.derived.packed.get_or_init(|| Box::new(Input::packed(&self.inputs))),
        }
    }

    /// The operands of [`Self::input`].
    pub fn operands(&self) -> &[Operand] {
        self.input().operands()
    }

    /// The settings and the parameters.
    pub fn options(&self) -> &Options {
        self.options
    }

    /// Where each result goes. Until preparation allocates one, it is a dense layout with no buffer.
    pub fn outputs(&self) -> &[Operand] {
        &self.outputs
    }

    /// The first of [`Self::outputs`].
    pub fn output(&self) -> &Operand {
        &self.outputs[0]
    }

    /// Whether the outputs have their buffers: before preparation, whether the caller gave them.
    pub fn has_output(&self) -> bool {
        self.outputs.iter().all(|output| output.buffer().is_some())
    }

    /// The scratch that preparation asked for, in that order, as u32.
    pub fn scratch(&self) -> &[Operand] {
        &self.scratch
    }

    /// The variant that a profile or a pin chose. The encoder applies it to the walk of
    /// [`map`](crate::extend::Encoder::map) and [`reduce`](crate::extend::Encoder::reduce).
    pub fn variant(&self) -> Variant {
        self.variant
    }

    /// Lets a run of algorithms that give the same answer, and the same `key`, work it out once.
    /// The address of something that they share makes a key that no other algorithm has.
    ///
    /// # Errors
    /// That of `work_out`.
    pub fn shared_guarantees(
        &self,
        key: usize,
        work_out: impl FnOnce() -> Result<Guarantees, Reason>,
    ) -> Result<Guarantees, Reason> {
        match self.derived.guarantees.get() {
            Some((known, answer)) if known == key => answer,
            _ => {
                let answer = work_out();
                self.derived.guarantees.set(Some((key, answer)));
                answer
            }
        }
    }

    /// How the first input lies in memory, relative to the call's axes.
    pub fn geometry(&self) -> Geometry {
        *self.derived.geometry.get_or_init(|| Geometry::new(self.elements(), self.options.axes))
    }

    /// Starts a chain of checks that ends in a [`Suitability`](super::Suitability).
    pub fn validate(&self) -> Validator<'_> {
        Validator::new(self)
    }

    /// What a skeleton walks: [`Self::input`], without the operands that are only packed with it.
    pub(crate) fn elements(&self) -> &Input {
        self.inputs.first().unwrap_or_else(|| self.input())
    }

    pub(crate) fn signature(&self) -> &'a Signature {
        &self.entry.signature
    }

    pub(crate) fn class(&self) -> Option<Class> {
        self.entry.operation.class(self)
    }

    /// The operands of every input.
    pub(crate) fn all_operands(&self) -> impl Iterator<Item = &Operand> {
        self.inputs.iter().flat_map(Input::operands)
    }

    /// The names of the optional inputs that it has.
    pub(crate) fn optional_inputs(&self) -> &'a [&'static str] {
        self.signature().optional_inputs_among(self.declared_inputs().len())
    }

    /// What an algorithm must have declared: the optional inputs and the parameters that are set.
    pub(crate) fn extras(&self) -> impl Iterator<Item = &'static str> {
        let declared = |(name, _)| Some(self.signature().find_parameter(name)?.name());
        self.optional_inputs().iter().copied().chain(self.options.parameters().filter_map(declared))
    }

    /// The inputs, to be changed.
    pub(crate) fn inputs_mut(&mut self) -> &mut Inputs {
        self.derived = Derived::default();
        &mut self.inputs
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.operation())?;
        for (position, input) in self.declared_inputs().iter().enumerate() {
            let before = if position == 0 { " of" } else { "," };
            write!(f, "{before} {} {:?}", input.dtype(), input.shape())?;
        }
        if self.signature().default_axes().is_some() {
            write!(f, " over axes {:?}", self.options.axes.iter().collect::<Vec<_>>())?;
        }
        self.options.selection.names().try_for_each(|name| write!(f, " with `{name}`"))?;
        for (name, value) in self.options.parameters() {
            write!(f, " {name}={value}")?;
        }
        for (position, output) in self.outputs.iter().enumerate() {
            let before = if position == 0 { " ->" } else { "," };
            write!(f, "{before} {} {:?}", output.dtype, output.shape())?;
        }
        Ok(())
    }
}
