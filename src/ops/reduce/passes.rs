//! Reductions that an algorithm makes with accumulators of its own, on the walks that the scores would choose.

use super::{algorithms, grouped};
use crate::extend::{Accumulator, AxisSet, Call, Encoder, Indexing, Input, Operand, Options};
use crate::registry::Inputs;
use crate::{DType, Result};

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
            keys: call.keys().cloned().zip(options.selection.groups),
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
        let mut options = Options::over(self.axes);
        (options.keepdims, options.skip_nan) = (true, self.skip_nan);
        options.selection.weights = self.weights.as_ref().map(Input::dtype);
        options.selection.mask = self.mask.is_some();
        options.selection.groups = self.keys.as_ref().map(|&(_, groups)| groups);

        let centre = centre.map(|centre| self.spread(centre, encoder)).transpose()?;
        let all = [&self.x].into_iter().chain(&centre).chain(&self.weights).chain(&self.mask);
        let mut inputs = all
            .map(|input| input.clone().broadcast_to(self.x.shape()))
            .collect::<Result<Inputs>>()?;
        inputs.extend(self.keys.iter().map(|(keys, _)| keys.clone()));
        encoder.reduce_in_pass(inputs, &options, (accumulator, output), |encoder, call| {
            if self.keys.is_some() {
                return grouped::reduce_usually(call, accumulator, encoder);
            }
            let walk = if self.is_virtual() {
                algorithms::virtual_walk()
            } else {
                algorithms::usual_walk(call)
            };
            let (inputs, accumulator) = call.to_reduce(accumulator);
            encoder.reduce_into(&inputs, &options, &accumulator, walk, call.output())
        })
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
