//! Reductions that an algorithm makes with accumulators of its own, on the walks that the scores would choose.

use super::algorithms::{usual_walk, virtual_walk};
use super::each_result;
use super::grouped::Grouping;
use super::ranged::Ranging;
use crate::extend::{Accumulator, AxisSet, Call, Encoder, Indexing, Input, Operand, Options};
use crate::kinds::{END, GROUPS, KEYS, MASK, MAX_TOTAL, START, WEIGHTS};
use crate::ops::skeleton::Way;
use crate::registry::{Inputs, OptionalInput, Order};
use crate::{DType, Result};
use smallvec::smallvec;

/// Some elements, with all that says how they are reduced.
#[derive(Clone)]
pub(in crate::ops) struct Elements {
    pub(in crate::ops) x: Input,
    pub(in crate::ops) axes: AxisSet,
    pub(in crate::ops) skip_nan: bool,
    /// The weights, which broadcast to the elements, as the mask does.
    pub(in crate::ops) weights: Option<Input>,
    pub(in crate::ops) mask: Option<Input>,
    /// The keys, and the number of groups.
    pub(in crate::ops) keys: Option<(Input, usize)>,
    /// The starts and the ends of the ranges, and the bound on their total length. With those, there can be no centre.
    pub(in crate::ops) ranges: Option<([Input; 2], usize)>,
}

impl Elements {
    pub(super) fn of(call: &Call<'_>) -> Self {
        let options = call.options();
        Self {
            x: call.input().clone(),
            axes: options.axes,
            skip_nan: options.skip_nan,
            weights: call.weights().cloned(),
            mask: call.mask().cloned(),
            keys: call.keys().cloned().zip(options.groups()),
            ranges: call.ranges().map(|own| own.map(Input::clone)).zip(options.max_total()),
        }
    }

    /// Reduces the elements with `accumulator`, which reads them, any `centre` and any weights. A
    /// centre has the shape of a result. Returns the results with the reduced axes kept, or nothing
    /// if they go into `output`.
    pub(in crate::ops) fn reduce(
        &self,
        accumulator: &Accumulator,
        centre: Option<&Input>,
        output: Option<&Operand>,
        encoder: &mut Encoder<'_>,
    ) -> Result<Vec<Input>> {
        let mut options =
            Options { keepdims: true, skip_nan: self.skip_nan, ..Options::over(self.axes) };
        let to_shape = |input: &Input| input.clone().broadcast_to(self.x.shape());
        let mut inputs: Inputs = smallvec![self.x.clone()];
        if let Some(centre) = centre {
            inputs.push(to_shape(&self.spread(centre, encoder)?)?);
        }
        let keys = self.keys.as_ref().map(|(keys, _)| keys);
        let (weights, mask) = (self.weights.as_ref(), self.mask.as_ref());
        let [start, end] = [0, 1].map(|at| self.ranges.as_ref().map(|(ranges, _)| &ranges[at]));
        for (name, selector) in
            [(WEIGHTS, weights), (MASK, mask), (KEYS, keys), (START, start), (END, end)]
        {
            let (Some(selector), position) = (selector, inputs.len()) else { continue };
            options.optional.push(OptionalInput { name, position, is_selector: true });
            inputs.push(if [WEIGHTS, MASK].contains(&name) {
                to_shape(selector)?
            } else {
                selector.clone()
            });
        }
        if let Some((_, groups)) = self.keys {
            options = options.with(&GROUPS, groups);
        }
        if let Some((_, max_total)) = self.ranges {
            options = options.with(&MAX_TOTAL, max_total);
        }
        // The walks are chosen for a call. Any reduction's would do, as only its shapes matter.
        let order = Order::new(encoder.registry.entry("vkarray::sum")?, inputs, options, &[]);
        let mut call = Order { is_settled: true, ..order }.check(encoder.device())?;
        let planes = match output {
            Some(output) => output.clone(),
            None => encoder.planes(call.output().shape(), accumulator)?,
        };
        call.outputs = smallvec![planes.clone()];
        if let Some((_, groups)) = self.keys {
            Grouping::usual(&call, accumulator, groups).record(
                &call,
                accumulator.clone(),
                encoder,
            )?;
        } else if self.ranges.is_some() {
            Ranging::usual(&call).record(&call, accumulator.clone(), encoder)?;
        } else {
            let read = [&self.x].into_iter().chain(weights).chain(mask);
            let is_virtual = read.flat_map(Input::operands).all(Operand::is_virtual);
            let walk = if is_virtual { virtual_walk() } else { usual_walk(&call) };
            encoder.reduce(&call, accumulator, walk)?;
        }
        let results =
            if output.is_some() { Vec::new() } else { each_result(&planes, accumulator)? };
        Ok(results.into_iter().map(Input::from).collect())
    }

    /// Gives each element the value of its group, if there are groups.
    pub(super) fn spread(&self, values: &Input, encoder: &Encoder<'_>) -> Result<Input> {
        let Some(((keys, _), axis)) = self.keys.as_ref().zip(self.axes.iter().next()) else {
            return Ok(values.clone());
        };
        let keys = keys.clone().cast(DType::I64);
        values.clone().take(keys, (Indexing::Slices, axis), None, encoder.device())
    }
}
