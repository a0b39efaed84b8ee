//! `concat` and `stack`.

use crate::extend::{Call, Encoder, Estimate, Input, Operand, Signature, TestCall};
use crate::ops::common::{around, axis, moving, resized};
use crate::ops::definition::{Definition, Results};
use crate::{Error, Registry, Result};

/// Fewer parts than this take a map each, which is tuned and which other calls have built already.
const FEWEST_AT_ONCE: usize = 3;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let arrays = || Signature::new(["arrays"]).variadic();
    for (name, is_stack) in [("concat", false), ("stack", true)] {
        let signature = if is_stack { arrays().along_new_axis(0) } else { arrays().along_axis(0) };
        let results = move |inputs: &[_], options: &_| results(name, inputs, axis(options));
        let definition = Definition::new(name, signature, results, references);
        let test_call = if is_stack { definition.test_call } else { vary_extents };
        // Its maps are tuned in classes of their own.
        registry.add_operation(Definition { test_call, class: |_| None, ..definition })?;
        let by_parts = moving("by-parts").record(move |call, encoder| {
            let axis = axis(call.options());
            encoder.join(parts(is_stack, call.inputs(), axis)?, axis, call.output())
        });
        registry.add_algorithm(name, by_parts)?;
    }
    Ok(())
}

/// The inputs, each with the axis that they are joined along, which a stack has to add.
fn parts(is_stack: bool, inputs: &[Input], axis: usize) -> Result<Vec<Input>> {
    let part = |input: Input| if is_stack { input.unsqueeze(axis as isize) } else { Ok(input) };
    inputs.iter().cloned().map(part).collect()
}

/// The view of `output` that each of `parts` goes to.
fn places(parts: &[Input], axis: usize, output: &Operand) -> Result<Vec<Operand>> {
    let (mut places, mut rest) = (Vec::new(), output.slice(axis as isize, ..)?);
    for part in parts {
        let extent = part.shape().get(axis).map_or(0, |&extent| extent as isize);
        places.push(rest.slice(axis as isize, ..extent)?);
        rest = rest.slice(axis as isize, extent..)?;
    }
    if rest.shape()[axis] > 0 {
        return Err(Error::invalid("join", "the parts do not fill the output"));
    }
    Ok(places)
}

/// Each part of a call of `stack` or of `concat`, with its place.
pub(in crate::ops) fn placed(call: &Call<'_>, is_stack: bool) -> Result<Vec<(Input, Operand)>> {
    let axis = axis(call.options());
    let parts = parts(is_stack, call.inputs(), axis)?;
    let places = places(&parts, axis, call.output())?;
    Ok(parts.into_iter().zip(places).collect())
}

fn results(name: &str, inputs: &[Input], axis: usize) -> Results {
    let (first, is_stack) = (inputs[0].shape(), name == "stack");
    let (mut extent, mut dtype) = (0usize, inputs[0].dtype());
    for input in inputs {
        let shape = input.shape();
        let own = if is_stack { None } else { shape.get(axis).copied() };
        if shape != own.map_or_else(|| first.to_vec(), |own| resized(first, axis, own)) {
            let cause = format!("shapes {first:?} and {shape:?} do not join along axis {axis}");
            return Err(Error::invalid(name, cause));
        }
        extent = extent.saturating_add(own.unwrap_or(1));
        dtype = dtype.promote(input.dtype()).ok_or_else(|| {
            let cause = format!("no dtype holds both it and {dtype}; `cast` one");
            Error::unsupported(name, input.dtype(), cause)
        })?;
    }
    Ok(vec![(resized(parts(is_stack, &inputs[..1], axis)?[0].shape(), axis, extent), dtype)])
}

/// Gives the later inputs of a test call of `concat` other extents along its axis.
fn vary_extents(call: &mut TestCall) {
    let (shape, axis) = (call.shape(0).to_vec(), axis(call.options()));
    for input in (1..call.input_count()).filter(|_| axis < shape.len()) {
        let extent = call.pick(0..shape[axis] + 2);
        call.set_shape(input, resized(&shape, axis, extent));
    }
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let [outer, ..] = around(call.output().shape(), axis(call.options()));
    let mut result = Vec::new();
    for row in (0..outer).take(call.output().layout().len()) {
        for input in inputs {
            result.extend(&input[row * (input.len() / outer)..][..input.len() / outer]);
        }
    }
    vec![result]
}

impl Encoder<'_> {
    /// Computes `parts` into `output`, one after another along `axis`.
    pub(in crate::ops) fn join(
        &mut self,
        parts: impl IntoIterator<Item = Input>,
        axis: usize,
        output: &Operand,
    ) -> Result<()> {
        let parts = Vec::from_iter(parts);
        let places = places(&parts, axis, output)?;
        if !self.joined_at_once(&parts, &places)? {
            parts
                .into_iter()
                .zip(&places)
                .try_for_each(|(part, place)| self.map_into(part, place))?;
        }
        self.note_filled(output);
        Ok(())
    }

    /// Stores each part in its place by one kernel, if they have one shape and that has room for them. Parts that
    /// interleave then share their cache lines. Returns whether it did.
    fn joined_at_once(&mut self, parts: &[Input], places: &[Operand]) -> Result<bool> {
        let is_alike = |part: &Input| part.shape() == places[0].shape();
        if !(FEWEST_AT_ONCE..=self.device().max_bindings() as usize).contains(&parts.len())
            || !parts.iter().all(is_alike)
        {
            return Ok(false);
        }
        let mut all = Input { shape: places[0].shape().into(), ..Input::empty() };
        let roots: Vec<_> = parts.iter().map(|part| all.append(part, part.last_node())).collect();
        let plan = self.plan_together(&all, &roots);
        if plan.len() == 1 {
            self.map_together((&all, &roots), &plan, places, false)?;
        }
        Ok(plan.len() == 1)
    }
}
