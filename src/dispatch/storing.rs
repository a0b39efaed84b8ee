//! Stores the inputs that an operation, an algorithm or a kernel cannot take as they are.

use super::Encoder;
use super::staging::stage;
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::{Input, Operand};
use crate::layout::Layout;
use crate::program::Room;
use crate::registry::{Autodiff, Options, Signature};

/// Whether `input` is stored for an algorithm that takes no expressions.
pub(crate) fn must_store(signature: &Signature, input: &Input) -> bool {
    if signature.is_elementwise() || signature.stores_inputs() {
        return false;
    }
    let stored = input.as_operand().filter(|_| !input.is_computed());
    stored.is_none_or(|operand| !signature.reduces() && operand.layout.has_repeats())
}

/// A reduction takes half floats as they were computed.
pub(crate) fn stored_dtype(signature: &Signature, input: &Input) -> DType {
    if signature.reduces() { input.dtype().arithmetic() } else { input.dtype() }
}

/// Whether `input` is stored for an operation that sees its inputs so.
pub(crate) fn is_neither_number_nor_array(input: &Input) -> bool {
    let is_array = |operand: &Operand| !input.is_computed() && !operand.layout.has_repeats();
    input.as_number().is_none() && !input.as_operand().is_some_and(is_array)
}

impl Encoder<'_> {
    /// The elements of `input` in a new row-major array of `dtype`.
    pub(crate) fn store(&mut self, input: Input, dtype: DType, mode: Autodiff) -> Result<Operand> {
        let output = self.launcher.allocate(Layout::dense(input.shape())?, dtype)?;
        let options = Options { dtype: Some(dtype), autodiff: mode, ..Options::default() };
        let outputs = std::slice::from_ref(&output);
        self.filling(outputs, |encoder| encoder.evaluate(input, &options, Some(&output)))?;
        self.commit_unseen()?;
        Ok(output)
    }

    /// Stores part of an expression, in the precision of its arithmetic. It may stay virtual.
    pub(crate) fn store_part(&mut self, part: Input, mode: Autodiff) -> Result<Operand> {
        let dtype = Some(part.dtype().arithmetic());
        let options = Options { dtype, autodiff: mode, ..Options::default() };
        let stored = self.evaluate(part, &options, None)?;
        self.commit_unseen()?;
        Ok(stored)
    }

    /// Cuts and stores as much of `inputs` as it takes for one kernel to bind them beside `others`.
    /// If they are too many even as arrays, launching the kernel says so.
    pub(crate) fn fit(&mut self, inputs: &mut [Input], others: usize) -> Result<()> {
        let limit = self.device().max_bindings() as usize;
        for input in inputs.iter_mut() {
            let uncut = std::mem::replace(input, Input::empty()).unpacked_first();
            let room = Room::beside(1, self.device());
            let store = |part| self.store_part(part, Autodiff::None);
            *input = stage(uncut, room, false, |_| false, store)?;
        }
        while inputs.iter().map(Input::bindings).sum::<usize>() + others > limit {
            let crowded = inputs.iter_mut().filter(|input| input.bindings() > 1);
            let Some(input) = crowded.max_by_key(|input| input.bindings()) else { break };
            let stored = self.store_part(input.clone(), Autodiff::None)?;
            *input = stored.into();
        }
        Ok(())
    }

    /// No caller sees a temporary, so it can go ahead, and the memory of earlier ones be reused.
    fn commit_unseen(&mut self) -> Result<()> {
        if self.depth == 0 { self.commit() } else { Ok(()) }
    }
}
