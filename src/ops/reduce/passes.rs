//! Reductions that an algorithm makes with accumulators of its own, on the walks that the scores would choose.

use super::{algorithms, grouped};
use crate::extend::{Accumulator, AxisSet, Call, Encoder, Indexing, Input, Operand, Options};
use crate::kinds::{GROUPS, KEYS, MASK, WEIGHTS};
use crate::registry::{Inputs, OptionalInput, Order};
use crate::{DType, Result};
use smallvec::smallvec;

/// Some elements, with all that says how they are reduced.
#[derive(Clone)]
pub(in crate::ops) struct Elements {
    pub(in crate::ops) x: Input,
    pub(in crate::ops) axes: AxisSet,
    pub(in crate::ops) skip_nan: bool,
    /// These two broadcast to the elements.
    pub(in crate::ops) weights: Option<Input>,
    pub(in crate::ops) mask: Option<Input>,
    /// With the number of groups.
    pub(in crate::ops) keys: Option<(Input, usize)>,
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
        }
    }

    /// The accumulator's results, with the reduced axes kept; or none, if they go into `output`. It reads the
    /// elements, any `centre`, and any weights. A centre is shaped as a result is.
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
        for (name, selector) in
            [(WEIGHTS, self.weights.as_ref()), (MASK, self.mask.as_ref()), (KEYS, keys)]
        {
            let Some(selector) = selector else { continue };
            options.optional.push(OptionalInput {
                name,
                position: inputs.len(),
                is_selector: true,
            });
            inputs.push(if name == KEYS { selector.clone() } else { to_shape(selector)? });
        }
        if let Some((_, groups)) = self.keys {
            options = options.with(&GROUPS, groups);
        }
        // The walks are chosen for a call. Any reduction's would do, as only its shapes matter.
        let order = Order {
            is_settled: true,
            ..Order::new(encoder.registry.entry("vkarray::sum")?, inputs, options, &[])
        };
        let mut call = order.check(encoder.device())?;
        let planes = output.map_or_else(
            || encoder.planes(call.output().shape(), accumulator),
            |output| Ok(output.clone()),
        )?;
        call.outputs = smallvec![planes.clone()];
        if self.keys.is_some() {
            grouped::reduce_usually(&call, accumulator, encoder)?;
        } else {
            let walk = if self.is_virtual() {
                algorithms::virtual_walk()
            } else {
                algorithms::usual_walk(&call)
            };
            encoder.reduce(&call, accumulator, walk)?;
        }
        match accumulator.result_count() as isize {
            _ if output.is_some() => Ok(Vec::new()),
            1 => Ok(vec![planes.into()]),
            count => (0..count).map(|at| Ok(planes.index(-1, at)?.into())).collect(),
        }
    }

    /// Gives each element the value of its group, if there are groups.
    pub(super) fn spread(&self, values: &Input, encoder: &Encoder<'_>) -> Result<Input> {
        let Some(((keys, _), axis)) = self.keys.as_ref().zip(self.axes.iter().next()) else {
            return Ok(values.clone());
        };
        let keys = keys.clone().cast(DType::I64);
        values.clone().take(keys, (Indexing::Slices, axis), None, encoder.device())
    }

    fn is_virtual(&self) -> bool {
        let inputs = [&self.x].into_iter().chain(&self.weights).chain(&self.mask);
        inputs.flat_map(Input::operands).all(Operand::is_virtual)
    }
}
