//! Has a call report the indices and keys that are out of range, whatever its algorithm.
//!
//! A check is a few more steps of an input. Where the call computes all of that input,
//! they run in its own kernels; otherwise a kernel of their own runs first. Only a user's calls are checked: an algorithm uses
//! indices out of range on purpose.

use super::{Encoder, Reporting};
use crate::device::Buffer;
use crate::error::Result;
use crate::launch::{Input, Operand};
use crate::registry::{Bounded, Call, Kind, Options, Signature};

/// Which kernel runs a check.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checker {
    /// Any that computes the input.
    Call,
    /// One of its own.
    Apart,
}

impl Checker {
    /// For the `take`s among the inputs of a call into the outputs `given`.
    pub(crate) fn of_takes(signature: &Signature, options: &Options, given: &[Operand]) -> Self {
        let computes_each_element = match signature.kind() {
            // A pinned function must stay the last step.
            Kind::Function(_) => options.algorithm.is_none(),
            Kind::Map | Kind::Reduction => true,
            // These may skip elements, or compute the input on values that are no elements.
            Kind::Whole { .. } | Kind::General => false,
        };
        let has_no_output = options.selection.groups == Some(0);
        if computes_each_element && !has_no_output && !given.iter().any(Operand::is_image) {
            Self::Call
        } else {
            Self::Apart
        }
    }
}

impl Encoder<'_> {
    /// Checks the `take`s in `inputs`, which end with those of the selection in `options`. An element that the mask or a key
    /// leaves out reports nothing, as a kernel need not compute it.
    pub(crate) fn check_takes(
        &mut self,
        inputs: &mut [Input],
        options: &Options,
        checker: Checker,
    ) -> Result<()> {
        match self.fault_word_if(inputs.iter().any(Input::has_marks))? {
            Some(word) => self.add_checks(inputs, options, checker, &word),
            None => Ok(()),
        }
    }

    /// Changes `inputs` as [`Self::check_takes`] would, for a call that is only explained.
    pub(crate) fn imagine_checks(
        &mut self,
        inputs: &mut [Input],
        options: &Options,
        checker: Checker,
    ) -> Result<()> {
        if checker == Checker::Apart || Reporting::is_off() || !inputs.iter().any(Input::has_marks)
        {
            return Ok(());
        }
        self.add_checks(inputs, options, checker, &self.launcher.device().imagine(4)?)
    }

    fn add_checks(
        &mut self,
        inputs: &mut [Input],
        options: &Options,
        checker: Checker,
        word: &Buffer,
    ) -> Result<()> {
        // Each with the position of the input that it comes from. It guards the inputs before that.
        let mut guards = Vec::new();
        if let Some(at) = options.selection.mask_position(inputs.len()) {
            guards.push((at, inputs[at].clone()));
        }
        if let Some(groups) = options.selection.groups {
            guards.push((inputs.len() - 1, spread_keys(inputs, options)?.within_groups(groups)));
        }
        guards.iter_mut().for_each(|(_, guard)| guard.remove_marks());

        let device = self.launcher.device();
        let keys_at = options.selection.groups.map(|_| inputs.len() - 1);
        for at in 0..inputs.len() {
            if !inputs[at].has_marks() {
                continue;
            }
            // Under a mask, a key counts wherever one of its elements does.
            let are_masked_keys = Some(at) == keys_at && options.selection.mask;
            let mut checked =
                if are_masked_keys { spread_keys(inputs, options)? } else { inputs[at].clone() };
            let (input, value) = (&mut inputs[at], checked.last_node());
            let faults = checked.push_faults(|error| device.fault_code(error));
            input.remove_marks();
            let Some(mut fault) = faults[value as usize] else { continue };
            for (_, guard) in
                guards.iter().filter(|&&(own, _)| at < own || (are_masked_keys && at != own))
            {
                if let Some(guard) = laid_over(guard, checked.shape(), options) {
                    fault = checked.push_fault_under(&guard, fault);
                }
            }
            if checker == Checker::Call && checked.shape() == input.shape() {
                checked.push_report(value, fault, word);
                *input = checked;
            } else {
                self.report_apart(&checked, fault, word)?;
            }
        }
        Ok(())
    }

    /// Makes each of the `roots` of `input` report the faults of its `take`s.
    pub(crate) fn check_roots(&mut self, input: &mut Input, roots: &mut [u32]) -> Result<()> {
        let Some(word) = self.fault_word_if(input.has_marks())? else { return Ok(()) };
        let faults = input.push_faults(|error| self.launcher.device().fault_code(error));
        for root in roots {
            if let Some(fault) = faults[*root as usize] {
                *root = input.push_report(*root, fault, &word);
            }
        }
        Ok(())
    }

    /// Checks the call's own indices or keys. Its algorithm has been chosen, so that a check changes no choice.
    pub(crate) fn check_bounds(&mut self, call: &mut Call<'_>) -> Result<()> {
        let Some(Bounded { input, bound }) = call.bounded() else { return Ok(()) };
        let Some(word) = self.fault_word_if(true)? else { return Ok(()) };
        let code = self.launcher.device().fault_code(bound.error(call.operation()));

        let mut checked = call.inputs[input].clone();
        let mask = call.mask().cloned();
        if mask.is_some() {
            checked = spread_keys(&call.inputs, call.options())?;
        }
        let value = checked.last_node();
        let mut fault = checked.push_fault_outside(value, bound, code);
        if let Some(mask) = &mask {
            fault = checked.push_fault_under(mask, fault);
        }

        // With no elements the algorithm may not run, and under a mask of more axes a key has many faults.
        let outputs = call.outputs().iter().map(Operand::shape);
        let is_empty =
            call.inputs.iter().map(Input::shape).chain(outputs).any(|shape| shape.contains(&0));
        if is_empty || checked.shape() != call.inputs[input].shape() {
            return self.report_apart(&checked, fault, &word);
        }
        checked.push_report(value, fault, &word);
        self.fit(std::slice::from_mut(&mut checked), 1)?;
        call.inputs_mut()[input] = checked;
        Ok(())
    }

    /// Reports the node `fault` of `checked` by a kernel that does nothing else.
    fn report_apart(&mut self, checked: &Input, fault: u32, word: &Buffer) -> Result<()> {
        if checked.shape().contains(&0) {
            return Ok(());
        }
        let mut report = [checked.only_report(fault, word)];
        self.nested(|encoder| encoder.fit(&mut report, 0))?;
        self.launcher.visit(&report[0], &mut self.commands)
    }

    /// The word to report in, if there is something to check and this call is to be checked.
    fn fault_word_if(&self, is_needed: bool) -> Result<Option<Buffer>> {
        if !is_needed || self.depth > 0 {
            return Ok(None);
        }
        match Reporting::current() {
            Reporting::ToContext => self.launcher.device().fault_word().map(Some),
            Reporting::Off => Ok(None),
            #[cfg(feature = "conformance")]
            Reporting::Into(word) => Ok(Some(word)),
        }
    }
}

/// The key of each element of the first of `inputs`, the last of which has the keys.
fn spread_keys(inputs: &[Input], options: &Options) -> Result<Input> {
    along_axis(inputs[inputs.len() - 1].clone(), inputs[0].shape(), options)
}

/// `guard` in `shape`, if it has that already or is a vector along the call's axis.
fn laid_over(guard: &Input, shape: &[usize], options: &Options) -> Option<Input> {
    match guard.shape() {
        own if own == shape => Some(guard.clone()),
        [_] => along_axis(guard.clone(), shape, options).ok(),
        _ => None,
    }
}

fn along_axis(vector: Input, shape: &[usize], options: &Options) -> Result<Input> {
    let axis = options.axes.iter().next().unwrap_or(0);
    (axis + 1..shape.len()).try_fold(vector, |vector, _| vector.unsqueeze(-1))?.broadcast_to(shape)
}
