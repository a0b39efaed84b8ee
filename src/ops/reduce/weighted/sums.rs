//! The passes over weighted elements that `glsl/reduce/weighted.glsl` makes. They hold at any magnitude.

use crate::extend::functions::{ADD, MUL, SELECT, SUB};
use crate::extend::{Accumulator, Encoder, Input, Operand, Shader};
use crate::link::built_in;
use crate::ops::common::{number, of};
use crate::ops::reduce::{Elements, of_floats};
use crate::{DType, Result};

static SHADERS: [Shader; 2] = [built_in!("reduce/weighted_f32"), built_in!("reduce/weighted_f64")];

/// The cost of an element: each of its terms is split into mantissa and exponent, and aligned with
/// its sum.
const COST: u32 = 12;
const FINISHING_COST: u32 = 96;

/// What a pass gives, as `WANTED` in the shader.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::ops) enum Wanted {
    /// The mean of the deviations from the centre, or of the elements if there is no centre.
    Mean,
    /// The variance, with the weights taken as counts.
    Variance,
    /// The root of [`Self::Variance`].
    Deviation,
    /// A power of two that brings the deviations near 1; their mean and variance once they are multiplied by it; a
    /// power of two that brings the sum of the weights near 1; and that sum times it.
    Scales,
    /// The part of the sum of the weights that a variance divides by, if they are reliabilities.
    FreeShare,
}

/// Weighted elements, in arithmetic of the dtype `real`.
pub(in crate::ops) struct Sums {
    pub(in crate::ops) elements: Elements,
    pub(in crate::ops) real: DType,
}

impl Sums {
    pub(super) fn accumulator(real: DType, wanted: Wanted, has_centre: bool) -> Accumulator {
        let accumulator = of_floats(&SHADERS, real, real);
        if has_centre { accumulator.and_input(real) } else { accumulator }
            .and_weights(real)
            .constant("WANTED", wanted as u32)
            .constant("HAS_CENTRE", has_centre)
            .results(if wanted == Wanted::Scales { 5 } else { 1 })
            .costing(COST)
            .finishing(FINISHING_COST)
    }

    /// One pass over the elements that gives what is `wanted`. The other arguments and the results
    /// are as for [`Elements::reduce`].
    pub(in crate::ops) fn pass(
        &self,
        (wanted, ddof): (Wanted, u32),
        centre: Option<&Input>,
        output: Option<&Operand>,
        encoder: &mut Encoder<'_>,
    ) -> Result<Vec<Input>> {
        let Elements { mask, keys, ranges, .. } = &self.elements;
        // The elements, the weights and the output always take one each.
        let optional =
            [centre.is_some(), mask.is_some(), keys.is_some() || ranges.is_some()].map(u32::from);
        if 3 + optional.iter().sum::<u32>() <= encoder.device().max_bindings() {
            let accumulator = Self::accumulator(self.real, wanted, centre.is_some());
            return self.elements.reduce(&accumulator.argument(ddof), centre, output, encoder);
        }
        let accumulator =
            Self::accumulator(self.real, wanted, false).constant("HALVED", centre.is_some());
        let elements = self.in_two_inputs(centre, encoder)?;
        elements.reduce(&accumulator.argument(ddof), None, output, encoder)
    }

    /// The elements and the weights alone, for a device with few bindings: any centre is subtracted,
    /// and whatever the mask leaves out is zero. The deviations are halved, so that none overflows.
    fn in_two_inputs(&self, centre: Option<&Input>, encoder: &Encoder<'_>) -> Result<Elements> {
        let mut elements = self.elements.clone();
        if let Some(centre) = centre {
            let half = |values: Input| of(&MUL, [&values.cast(self.real), &number(0.5, self.real)]);
            elements.x =
                of(&SUB, [&half(elements.x.clone())?, &half(elements.spread(centre, encoder)?)?])?;
        }
        if let Some(mask) = elements.mask.take() {
            for input in [&mut elements.x].into_iter().chain(&mut elements.weights) {
                *input = of(&SELECT, [&mask, input, &number(0, input.dtype())])?;
            }
        }
        Ok(elements)
    }

    /// The floats nearest the weighted means. A second pass takes out the error of the first, so
    /// that constant data has no deviations.
    pub(in crate::ops) fn centres(&self, encoder: &mut Encoder<'_>) -> Result<Input> {
        let rough = self.pass((Wanted::Mean, 0), None, None, encoder)?.swap_remove(0);
        let rest = self.pass((Wanted::Mean, 0), Some(&rough), None, encoder)?.swap_remove(0);
        Ok(encoder.dense_copy(of(&ADD, [&rough, &rest])?)?.into())
    }

    pub(in crate::ops) fn free_share(&self, ddof: u32, encoder: &mut Encoder<'_>) -> Result<Input> {
        Ok(self.pass((Wanted::FreeShare, ddof), None, None, encoder)?.swap_remove(0))
    }
}
