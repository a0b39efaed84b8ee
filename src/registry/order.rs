//! A call as its caller states it, and the checks that make it a [`Call`].

use super::{AxisUse, Call, Entry, Inputs, Named, OptionalInput, Options, Outputs, Signature};
use crate::device::Capabilities;
use crate::error::{Error, Result};
use crate::launch::{Input, Operand};
use crate::layout::{Shape, broadcast};
use smallvec::SmallVec;

/// The one value that the dispatcher takes. Methods, requests, algorithms, the kit and the tuner all build it.
pub(crate) struct Order<'a> {
    pub(crate) entry: &'a Entry,
    /// In the order that [`Entry::bind`] gives.
    pub(crate) inputs: Inputs,
    pub(crate) options: Options,
    /// One for each result, or none if the call is to allocate them.
    pub(crate) outputs: Outputs,
    /// Whether the inputs and the parameters have the form that algorithms see, as they come from a call that was checked.
    pub(crate) is_settled: bool,
}

impl Entry {
    /// Appends the `named` inputs to those that were given by position, in the order of the signature. Notes in `options`
    /// which optional ones there are. An input is an expression or an [`Input`], whichever the caller has.
    pub(crate) fn bind<A: smallvec::Array>(
        &self,
        inputs: &mut SmallVec<A>,
        mut named: Named<A::Item>,
        options: &mut Options,
    ) -> Result<()> {
        let (signature, by_position) = (&self.signature, inputs.len());
        if by_position > signature.inputs.len() && !signature.variadic {
            return Err(self.wrong_input_count(by_position));
        }
        options.optional.clear();
        for (place, &name) in signature.inputs.iter().chain(&signature.selectors).enumerate() {
            let is_selector = place >= signature.inputs.len();
            let position = if place < by_position && !is_selector {
                place
            } else if let Some(input) = named.remove(name) {
                inputs.push(input);
                inputs.len() - 1
            } else if place < signature.required {
                return Err(self.wrong_input_count(inputs.len()));
            } else {
                continue;
            };
            if place >= signature.required {
                options.optional.push(OptionalInput { name, position, is_selector });
            }
        }
        let Some((name, _)) = named.iter().next() else { return Ok(()) };
        let cause = if signature.takes_input(name) {
            format!("`{name}` is given both by position and by name")
        } else {
            let known = [&signature.inputs[..], &signature.selectors].concat();
            format!("it takes no `{name}`; its inputs are: {}", known.join(", "))
        };
        Err(self.invalid(cause))
    }

    fn wrong_input_count(&self, given: usize) -> Error {
        let count = match (self.signature.required, self.signature.inputs.len()) {
            (least, _) if self.signature.variadic => format!("{least} or more operands"),
            (least, most) if least < most => format!("{least} to {most} operands"),
            (only, _) => counted(only, "operand"),
        };
        let usage = self.signature.usage();
        self.invalid(format!("it takes {count} ({usage}), and was given {given}"))
    }

    pub(crate) fn check_output_count(&self, given: usize) -> Result<()> {
        let results = &self.signature.results;
        if given == results.len() {
            return Ok(());
        }
        let (count, names) = (counted(results.len(), "result"), results.join(", "));
        Err(self.invalid(format!("it has {count} ({names}), and was asked for {given}")))
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The shapes of a call's own inputs, in order.
pub(crate) trait Shapes<'s>: Iterator<Item = &'s [usize]> {}
impl<'s, I: Iterator<Item = &'s [usize]>> Shapes<'s> for I {}

impl Signature {
    /// The shape that a call's axes belong to, among the shapes of its own inputs.
    pub(crate) fn leading_shape<'s>(&self, mut shapes: impl Shapes<'s>) -> &'s [usize] {
        let first = shapes.next().unwrap_or_default();
        let others = shapes.filter(|_| self.broadcasts || self.notes.selects_along_axis);
        others.fold(first, |longest, next| if next.len() > longest.len() { next } else { longest })
    }

    /// How many axes a call may name, if its own inputs have these shapes.
    pub(crate) fn axis_count<'s>(&self, shapes: impl Shapes<'s>) -> usize {
        self.leading_shape(shapes).len() + usize::from(self.notes.adds_axis)
    }
}

impl<'a> Order<'a> {
    /// An order whose results go into the `given` outputs, or into new ones if there are none.
    pub(crate) fn new(
        entry: &'a Entry,
        inputs: Inputs,
        options: Options,
        given: &[Operand],
    ) -> Self {
        Self { entry, inputs, options, outputs: given.into(), is_settled: false }
    }

    /// The inputs without the selectors.
    pub(crate) fn own_inputs(&self) -> &[Input] {
        self.options.without_selectors(&self.inputs)
    }

    /// Checks the arguments against the signature, and asks the operation for its results. Nothing is allocated or recorded.
    pub(crate) fn check(mut self, device: &'a Capabilities) -> Result<Call<'a>> {
        let signature = &self.entry.signature;
        if !self.outputs.is_empty() {
            self.entry.check_output_count(self.outputs.len())?;
        }
        if !self.is_settled {
            self.admit_parameters()?;
            self.align_inputs()?;
            self.check_axes()?;
            signature.hooks.settle.iter().try_for_each(|settle| settle(&mut self))?;
            let default = |name: &str| signature.find_parameter(name)?.default_value();
            self.options.parameters.0.retain(|(name, value)| default(name) != Some(value));
            self.options.signature = Some(signature.clone());
        }
        self.outputs = self.checked_outputs()?;
        Ok(Call::new(self, device))
    }

    /// Converts each value to its parameter's own type, and puts them in the order of their declaration.
    fn admit_parameters(&mut self) -> Result<()> {
        let (signature, operation) = (&self.entry.signature, || self.entry.name().to_owned());
        let mut given = std::mem::take(&mut self.options.parameters);
        let is_unknown = |name: &&str| signature.find_parameter(name).is_none();
        if let Some(name) = given.iter().map(|(name, _)| name).find(is_unknown).map(str::to_owned) {
            let known = signature.parameters.iter().map(|known| known.name.to_owned()).collect();
            return Err(Error::UnknownParameter { operation: operation(), name, known });
        }
        for parameter in &signature.parameters {
            let name = parameter.name;
            let refuse = |given| {
                let allowed = parameter.allowed();
                Error::InvalidParameter { operation: operation(), name, allowed, given }
            };
            if let Some(value) = given.remove(name) {
                let own = parameter.admit(&value).ok_or_else(|| refuse(format!("`{value}`")))?;
                self.options.parameters.set(name, own);
            } else if parameter.is_required() {
                return Err(refuse("nothing".to_owned()));
            }
        }
        Ok(())
    }

    /// Broadcasts the inputs if the signature asks for that. Half floats are rounded where an algorithm might store them, so
    /// that all algorithms see the same elements.
    fn align_inputs(&mut self) -> Result<()> {
        let (entry, own) = (self.entry, self.own_inputs().len());
        let inputs = &mut self.inputs[..own];
        if entry.signature.broadcasts && own > 1 {
            let widen = |all: Shape, input: &Input| broadcast(entry.name(), &all, input.shape());
            let shape = inputs.iter().try_fold(Shape::new(), widen)?;
            for input in inputs.iter_mut() {
                input.shape.clone_from(&shape);
            }
        }
        if !entry.signature.streams {
            inputs.iter_mut().for_each(Input::round_to_its_dtype);
        }
        Ok(())
    }

    /// Refuses axes that the inputs do not have, and more or fewer than the operation takes.
    fn check_axes(&self) -> Result<()> {
        let (signature, axes) = (&self.entry.signature, self.options.axes);
        let count = axes.iter().count();
        if matches!(signature.axes, AxisUse::One(_)) && count != 1 {
            return Err(self.entry.invalid(format!("it takes one axis, and was given {count}")));
        }
        if signature.axes == AxisUse::None {
            return Ok(());
        }
        let rank = signature.axis_count(self.own_inputs().iter().map(Input::shape));
        let stray = axes.iter().find(|&axis| axis >= rank);
        stray.map_or(Ok(()), |axis| Err(Error::AxisOutOfRange { axis: axis as isize, rank }))
    }

    /// The caller's outputs, if they have the results' shapes and dtypes. With none given, dense layouts that have no buffer yet.
    fn checked_outputs(&self) -> Result<Outputs> {
        let (entry, signature, options) = (self.entry, &self.entry.signature, &self.options);
        let seen = if signature.notes.knows_selection { &self.inputs } else { self.own_inputs() };
        let results = entry.operation.results(seen, options)?;
        if results.len() != signature.results.len() {
            let cause =
                format!("it gave {} results, and not those of its signature", results.len());
            return Err(entry.invalid(cause));
        }
        let mut outputs = Outputs::new();
        for (position, (mut shape, dtype)) in results.into_iter().enumerate() {
            if let Some(reshape) = signature.hooks.reshape_result {
                reshape(self, &mut shape);
            }
            let expected = options.dtype.filter(|_| position == 0).unwrap_or(dtype);
            let has_several = self.outputs.len() > 1;
            let what = if has_several { signature.results[position] } else { "the output" };
            let given = self.outputs.get(position);
            if let Some(given) = given {
                Error::check_shape(what, &shape, given.shape())?;
                Error::check_dtype(what, expected, given.dtype)?;
            }
            outputs.push(given.cloned().map_or_else(|| Operand::pending(&shape, expected), Ok)?);
        }
        Ok(outputs)
    }
}
