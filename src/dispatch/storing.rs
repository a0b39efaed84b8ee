//! Stores the inputs that an operation, an algorithm or a kernel cannot take as they are.

use super::Encoder;
use super::staging::{stage, stage_at};
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::{Input, Operand};
use crate::program::Room;
use crate::registry::{Autodiff, Signature};

/// Whether `input` has to be stored for an algorithm that takes no expressions.
pub(super) fn must_store(signature: &Signature, input: &Input) -> bool {
    let stored = || input.as_operand().filter(|_| !input.is_computed());
    !signature.is_elementwise
        && stored().is_none_or(|operand| !signature.streams && operand.layout.has_repeats())
}

/// The dtype to store `input` in. An operation that streams its inputs takes half floats as they were computed, unrounded.
pub(super) fn stored_dtype(signature: &Signature, input: &Input) -> DType {
    if signature.streams { input.dtype().arithmetic() } else { input.dtype() }
}

impl Encoder<'_> {
    /// Stores the elements of `input` in a new row-major array of `dtype`.
    pub(crate) fn store(&mut self, input: Input, dtype: DType, mode: Autodiff) -> Result<Operand> {
        let output = self.allocate(input.shape(), dtype)?;
        let order = self.registry.evaluation(input, Some(dtype), mode, Some(&output));
        self.filling(std::slice::from_ref(&output), |encoder| encoder.enter(order))?;
        self.commit_unseen()?;
        Ok(output)
    }

    /// Stores the elements of `input` as a kernel would compute them, so that a half float is not rounded.
    pub(crate) fn store_unrounded(&mut self, input: Input) -> Result<Operand> {
        let dtype = input.dtype().arithmetic();
        self.store(input, dtype, Autodiff::None)
    }

    /// Stores part of an expression, in the precision of its arithmetic. The result may stay virtual.
    pub(super) fn store_part(&mut self, part: Input, mode: Autodiff) -> Result<Operand> {
        let dtype = part.dtype().arithmetic();
        if self.is_explaining {
            return Operand::pending(part.shape(), dtype);
        }
        let mut stored = self.enter(self.registry.evaluation(part, Some(dtype), mode, None))?;
        self.commit_unseen()?;
        Ok(stored.swap_remove(0))
    }

    /// Stores the nodes of `input` for which `stored` holds, and returns the expression that is left.
    pub(crate) fn store_steps(&mut self, input: &Input, stored: &[bool]) -> Result<Input> {
        stage_at(input, stored, |part| self.store_part(part, Autodiff::None))
    }

    /// Cuts and stores as much of `inputs` as it takes for one kernel to bind them beside `others`.
    /// If they are too many even as arrays, launching the kernel says so.
    pub(crate) fn fit(&mut self, inputs: &mut [Input], others: usize) -> Result<()> {
        let limit = self.device().max_bindings() as usize;
        for input in inputs.iter_mut() {
            let uncut = std::mem::replace(input, Input::empty());
            let room = Room::beside(1, self.device());
            let store = |part| self.store_part(part, Autodiff::None);
            *input = stage(uncut, room, false, |_| false, store)?;
        }
        while inputs.iter().map(Input::bindings).sum::<usize>() + others > limit {
            let crowded = inputs.iter_mut().filter(|input| input.bindings() > 1);
            let Some(input) = crowded.max_by_key(|input| input.bindings()) else { break };
            *input = self.store_part(input.clone(), Autodiff::None)?.into();
        }
        Ok(())
    }

    /// Queues the commands of a user's call so far. They write only temporaries, so a later failure does no harm, and the
    /// memory of earlier temporaries can be reused.
    pub(crate) fn commit_unseen(&mut self) -> Result<()> {
        if self.depth == 0 && !self.holds_commands { self.commit() } else { Ok(()) }
    }
}
