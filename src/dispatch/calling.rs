//! Calls of one operation by another's algorithm, checked against its signature.

use super::Encoder;
use super::storing::is_neither_number_nor_array;
use crate::error::{Error, Result};
use crate::launch::{Input, Operand};
use crate::layout::{Shape, broadcast};
use crate::registry::{AxisUse, Entry, Inputs, Kind, Options, Outputs};
use smallvec::smallvec;
use std::borrow::Cow;

impl Encoder<'_> {
    /// Calls any operation through the dispatcher, and returns an output for each result. They go
    /// into `outputs`, unless that is empty. The inputs of the options' [selection](Options::selection) come last.
    ///
    /// # Errors
    /// The inputs, parameters or outputs are not those of its signature, or the operation's own.
    pub fn apply(
        &mut self,
        operation: &str,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
        options: &Options,
        outputs: &[Operand],
    ) -> Result<Vec<Operand>> {
        let entry = self.registry.entry(operation)?;
        let mut inputs: Inputs = inputs.into_iter().map(Into::into).collect();
        let declared = inputs.len().checked_sub(options.selection.input_count());
        let declared = declared.ok_or_else(|| {
            Error::invalid(entry.name(), "the inputs of its selection are missing")
        })?;
        entry.signature.check_input_count(entry.name(), declared)?;
        if let Kind::Function(function) = entry.signature.kind() {
            inputs = smallvec![Input::combined(function, inputs)?];
        }
        Ok(self.call_checked(entry, inputs, options, outputs)?.into_vec())
    }

    /// [`Self::apply`] for an operation of one result, with `input` as [`Call::input`] gives it. So
    /// for an element function, it already has the function applied, by [`Input::apply`].
    ///
    /// [`Call::input`]: crate::extend::Call::input
    ///
    /// # Errors
    /// `input` does not end in that function, or as for [`Self::apply`].
    pub fn call(
        &mut self,
        operation: &str,
        input: Input,
        options: &Options,
        output: Option<&Operand>,
    ) -> Result<Operand> {
        let entry = self.registry.entry(operation)?;
        let (name, signature) = (entry.name(), &entry.signature);
        signature.check_output_count(name, 1)?;
        if options.selection.input_count() > 0 {
            return Err(Error::invalid(
                name,
                "a call with a selection goes through `Encoder::apply`",
            ));
        }
        let inputs = if let Kind::Function(function) = signature.kind() {
            if input.last_function() != Some(function) {
                let found = input.last_function().map_or("no function", |last| last.name());
                let cause = format!(
                    "its input must end in `{name}`, and ends in {found}; `Encoder::apply` takes plain inputs"
                );
                return Err(Error::invalid(name, cause));
            }
            smallvec![input]
        } else {
            let inputs: Inputs = input.unpacked().collect();
            signature.check_input_count(name, inputs.len())?;
            inputs
        };
        let given = output.map(std::slice::from_ref).unwrap_or_default();
        Ok(self.call_checked(entry, inputs, options, given)?.swap_remove(0))
    }

    fn call_checked(
        &mut self,
        entry: &Entry,
        mut inputs: Inputs,
        options: &Options,
        given: &[Operand],
    ) -> Result<Outputs> {
        if given.iter().any(|output| output.buffer().is_none()) {
            return Err(Error::NotWritable);
        }
        let (signature, mut options) = (&entry.signature, Cow::Borrowed(options));
        if !options.is_settled_for(signature) {
            options = Cow::Owned(options.into_owned().settled(entry.name(), signature)?);
        }
        let selectors: Inputs =
            inputs.drain(inputs.len() - options.selection.input_count()..).collect();
        if options.selection.groups.is_some() {
            options.to_mut().keepdims = true;
        }
        if signature.mirrors_input() && inputs.len() == 2 {
            let second = inputs.swap_remove(1);
            let (dtype, shape) = (second.dtype(), options.axes.reduce(inputs[0].shape(), true));
            let stored = self.store(second, dtype, options.autodiff)?;
            let is_dropped = stored.shape() == options.axes.reduce(inputs[0].shape(), false);
            let stored = if is_dropped { stored.reshape(shape)? } else { stored };
            options = Cow::Owned(options.into_owned().with_mirrored_input(stored));
        }
        entry.align(&mut inputs)?;
        entry.check_axes(&inputs, &options)?;
        inputs.extend(selectors);
        options.align_selection(entry.name(), signature, &mut inputs)?;
        if signature.stores_inputs() {
            for input in inputs.iter_mut().filter(|input| is_neither_number_nor_array(input)) {
                *input = self.store(input.clone(), input.dtype(), options.autodiff)?.into();
            }
        }
        self.run(entry, inputs, &options, given)
    }
}

impl Entry {
    /// Broadcasts the inputs if the operation asks for that. A general operation's half floats are
    /// rounded, so that its algorithms see the same elements whether they are stored or not.
    pub(crate) fn align(&self, inputs: &mut [Input]) -> Result<()> {
        if self.signature.broadcasts() && inputs.len() > 1 {
            let widen = |shape: Shape, input: &Input| broadcast(self.name(), &shape, input.shape());
            let shape = inputs.iter().try_fold(Shape::new(), widen)?;
            for input in inputs.iter_mut() {
                input.shape.clone_from(&shape);
            }
        }
        if !self.signature.has_separate_outputs() {
            inputs.iter_mut().for_each(Input::round_to_its_dtype);
        }
        Ok(())
    }

    /// Refuses axes that the first input does not have, and more or fewer than the operation takes.
    pub(crate) fn check_axes(&self, inputs: &[Input], options: &Options) -> Result<()> {
        let rank = self.signature.axis_count(inputs);
        match (self.signature.axis_use(), options.axes.iter().count()) {
            (AxisUse::None, _) => return Ok(()),
            (AxisUse::One(_), count) if count != 1 => {
                let cause = format!("it takes one axis, and was given {count}");
                return Err(Error::invalid(self.name(), cause));
            }
            _ => {}
        }
        match options.axes.iter().find(|&axis| axis >= rank) {
            Some(axis) => Err(Error::AxisOutOfRange { axis: axis as isize, rank }),
            None => Ok(()),
        }
    }
}
