//! The calls that an algorithm makes of other operations. Each builds an order, and passes it to `Encoder::enter`.

use super::Encoder;
use crate::error::{Error, Result};
use crate::launch::{Input, Operand};
use crate::registry::{Autodiff, Inputs, Named, Options, Order};
use smallvec::smallvec;

impl Encoder<'_> {
    /// Calls any operation through the dispatcher, with `inputs` by position, and returns an output for each result. The
    /// results go into `outputs`, unless that is empty.
    ///
    /// # Errors
    /// The inputs, parameters or outputs are not those of the operation's signature, or the operation refuses them.
    pub fn apply(
        &mut self,
        operation: &str,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
        options: &Options,
        outputs: &[Operand],
    ) -> Result<Vec<Operand>> {
        self.apply_named(operation, inputs, [], options, outputs)
    }

    /// [`Self::apply`] with further inputs by name, such as `mask`.
    ///
    /// # Errors
    /// As for [`Self::apply`].
    pub fn apply_named(
        &mut self,
        operation: &str,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
        named: impl IntoIterator<Item = (&'static str, Input)>,
        options: &Options,
        outputs: &[Operand],
    ) -> Result<Vec<Operand>> {
        let inputs = inputs.into_iter().map(Into::into).collect();
        let named = Named(named.into_iter().map(|(name, input)| (name.into(), input)).collect());
        self.apply_listed(operation, (inputs, named), options, outputs)
    }

    /// [`Self::apply_named`], compiled once for all sorts of lists.
    fn apply_listed(
        &mut self,
        operation: &str,
        (mut inputs, named): (Inputs, Named<Input>),
        options: &Options,
        outputs: &[Operand],
    ) -> Result<Vec<Operand>> {
        let (entry, mut options) = (self.registry.entry(operation)?, options.clone());
        entry.bind(&mut inputs, named, &mut options)?;
        if let Some(function) = entry.signature.function {
            inputs = smallvec![Input::combined(function, inputs)?];
        }
        outputs.iter().try_for_each(check_writable)?;
        Ok(self.enter(Order::new(entry, inputs, options, outputs))?.into_vec())
    }

    /// [`Self::apply`] for an operation of one input and one result, with `input` as [`Call::input`] gives it. So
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
        let outputs = output.map_or(&[][..], std::slice::from_ref);
        entry.check_output_count(1)?;
        let Some(function) = entry.signature.function else {
            return Ok(self.apply(operation, [input], options, outputs)?.swap_remove(0));
        };
        if input.last_function() != Some(function) {
            let found = input.last_function().map_or("no function", |last| last.name());
            let cause = format!("its input must end in `{}`, and ends in {found}", entry.name());
            return Err(entry.invalid(cause + "; `Encoder::apply` takes plain inputs"));
        }
        outputs.iter().try_for_each(check_writable)?;
        let options = Options { optional: Vec::new(), ..options.clone() };
        Ok(self.enter(Order::new(entry, smallvec![input], options, outputs))?.swap_remove(0))
    }

    /// Computes any `input` into any `output`, broadcast to its shape and converted to its dtype.
    /// The dispatcher chooses how.
    ///
    /// # Errors
    /// The input does not broadcast to the output, or that cannot be written.
    pub fn map_into(&mut self, input: Input, output: &Operand) -> Result<()> {
        check_writable(output)?;
        let input = input.broadcast_to(output.shape())?;
        if let Some(epilogue) = output.epilogue()? {
            self.note_filled(output);
            return self.map_into(epilogue.of(&[input])?, &epilogue.outputs[0]);
        }
        let order =
            self.registry.evaluation(input, Some(output.dtype), Autodiff::None, Some(output));
        self.nested(|encoder| encoder.enter(order)).map(drop)
    }
}

fn check_writable(output: &Operand) -> Result<()> {
    output.is_destination().then_some(()).ok_or(Error::NotWritable)
}
