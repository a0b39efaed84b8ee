//! Has a call report the indices and keys that are out of range, whatever its algorithm.
//!
//! A check is a few more steps of an input. Where the call computes all of that input,
//! they run in its own kernels; otherwise a kernel of their own runs first. Only a user's calls are checked: an algorithm uses
//! indices out of range on purpose.

use super::{Encoder, Reporting};
use crate::device::Buffer;
use crate::error::Result;
use crate::launch::{Input, Operand};
use crate::registry::{Bounded, Call, Guarded};

/// Which kernel runs a check.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checker {
    /// Any kernel of the call that computes the input.
    Call,
    /// A kernel that does nothing else, and runs first.
    Apart,
}

impl Checker {
    /// The kernel that checks the `take`s among a call's inputs.
    pub(super) fn of_takes(call: &Call<'_>) -> Self {
        let signature = call.signature();
        // A pinned function must stay the last step, and an operation that does not stream may skip elements.
        let can_carry = signature.streams
            && (signature.function.is_none() || call.options().algorithm.is_none());
        let is_computed = |output: &Operand| !output.layout.is_empty() && !output.is_image();
        if can_carry && call.outputs().iter().all(is_computed) { Self::Call } else { Self::Apart }
    }
}

impl Encoder<'_> {
    /// Checks the `take`s among the call's inputs. An element that does not count reports nothing.
    pub(crate) fn check_takes(&mut self, call: &mut Call<'_>, checker: Checker) -> Result<()> {
        let has_takes = call.inputs.iter().any(Input::has_marks);
        let Some(word) = self.fault_word_if(has_takes)? else { return Ok(()) };
        let marked = (0..call.inputs.len()).filter(|&at| call.inputs[at].has_marks());
        let guarded = marked.map(|at| Ok((at, call.guarded(at)?))).collect::<Result<Vec<_>>>()?;
        for (at, Guarded { input: mut checked, conditions, is_partial }) in guarded {
            let (input, value) = (&mut call.inputs_mut()[at], checked.last_node());
            let faults = self.push_faults(&mut checked);
            input.remove_marks();
            let Some(fault) = faults[value as usize] else { continue };
            let fault = checked.push_fault_under(conditions, fault);
            if (checker == Checker::Call || is_partial) && checked.shape() == input.shape() {
                checked.push_report(value, fault, &word);
                *input = checked;
            } else {
                self.report_apart(&checked, fault, &word)?;
            }
        }
        Ok(())
    }

    /// Checks the `take`s of an input that a kernel may read any part of, by a kernel that does nothing else.
    pub(crate) fn check_apart(&mut self, input: &mut Input) -> Result<()> {
        let Some(word) = self.fault_word_if(input.has_marks())? else { return Ok(()) };
        let (mut checked, value) = (input.clone(), input.last_node());
        let faults = self.push_faults(&mut checked);
        input.remove_marks();
        faults[value as usize].map_or(Ok(()), |fault| self.report_apart(&checked, fault, &word))
    }

    /// Makes each of the `roots` of `input` report the faults of its `take`s.
    pub(crate) fn check_roots(&mut self, input: &mut Input, roots: &mut [u32]) -> Result<()> {
        let Some(word) = self.fault_word_if(input.has_marks())? else { return Ok(()) };
        let faults = self.push_faults(input);
        for root in roots {
            if let Some(fault) = faults[*root as usize] {
                *root = input.push_report(*root, fault, &word);
            }
        }
        Ok(())
    }

    /// Replaces the marks of `input` by steps that give this device's codes. Returns the fault that reaches each node.
    fn push_faults(&self, input: &mut Input) -> Vec<Option<u32>> {
        input.push_faults(|error| self.launcher.device().fault_code(error))
    }

    /// Checks the call's own indices or keys. Its algorithm has been chosen, so that a check changes no choice.
    pub(crate) fn check_bounds(&mut self, call: &mut Call<'_>) -> Result<()> {
        let Some(Bounded { input, bound }) = call.bounded() else { return Ok(()) };
        let Some(word) = self.fault_word_if(true)? else { return Ok(()) };
        let code = self.launcher.device().fault_code(bound.error(call.operation()));

        let Guarded { input: mut checked, conditions, .. } = call.guarded(input)?;
        let value = checked.last_node();
        let fault = checked.push_fault_outside(value, bound, code);
        let fault = checked.push_fault_under(conditions, fault);

        // The check needs a kernel of its own in two cases. With no elements, the algorithm may not run. And
        // if a condition has more axes than the indices, the checked input no longer has their shape.
        let outputs = call.outputs().iter().map(Operand::shape);
        let mut shapes = call.inputs.iter().map(Input::shape).chain(outputs);
        let is_empty = shapes.any(|shape| shape.contains(&0));
        if is_empty || checked.shape() != call.inputs[input].shape() {
            return self.report_apart(&checked, fault, &word);
        }
        checked.push_report(value, fault, &word);
        self.fit(std::slice::from_mut(&mut checked), 1)?;
        call.inputs_mut()[input] = checked;
        Ok(())
    }

    /// Reports the node `fault` of `checked` by a kernel that does nothing else.
    pub(crate) fn report_apart(
        &mut self,
        checked: &Input,
        fault: u32,
        word: &Buffer,
    ) -> Result<()> {
        if checked.shape().contains(&0) || self.is_explaining {
            return Ok(());
        }
        let mut report = [checked.only_report(fault, word)];
        self.nested(|encoder| encoder.fit(&mut report, 0))?;
        self.launcher.visit(&report[0], &mut self.commands)
    }

    /// The fault word, which is the `u32` that kernels store a fault in. `None` if there is nothing to check,
    /// if checks are off, or if an algorithm made the call.
    fn fault_word_if(&self, is_needed: bool) -> Result<Option<Buffer>> {
        if is_needed && self.depth == 0 { self.fault_word() } else { Ok(None) }
    }

    /// The fault word, unless checks are off.
    pub(crate) fn fault_word(&self) -> Result<Option<Buffer>> {
        match Reporting::current() {
            Reporting::Off => Ok(None),
            _ if self.is_explaining || self.launcher.is_rehearsing() => {
                self.launcher.device().imagine(4).map(Some)
            }
            Reporting::ToContext => self.launcher.device().fault_word().map(Some),
            #[cfg(feature = "conformance")]
            Reporting::Into(word) => Ok(Some(word)),
        }
    }
}
