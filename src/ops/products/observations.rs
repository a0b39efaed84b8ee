//! The inputs of a covariance, as matrices with a row for each variable.

use crate::extend::functions::{AND, EQUAL, SELECT};
use crate::extend::{Encoder, Input};
use crate::ops::common::{along_axis, number};
use crate::ops::reduce::{Addends, Statistic};
use crate::{DType, Result};

#[derive(Clone)]
pub(crate) struct Observations {
    pub(crate) x: Input,
    /// The second set of variables. With none, the covariances are those among the variables of x.
    pub(crate) y: Option<Input>,
    /// A vector with the weight of each observation.
    pub(crate) weights: Option<Input>,
    /// A vector that says which observations count.
    pub(crate) mask: Option<Input>,
}

/// The dtype of a covariance, which follows the rule of a variance.
pub(crate) fn result_dtype(x: DType, y: DType, weights: Option<DType>) -> DType {
    let both = Addends::new(x, Some(y)).common_dtype();
    Statistic::Var.result_dtype(Addends::new(both, weights).common_dtype())
}

impl Observations {
    /// `inputs` are x and any y, with the observations along `axis`.
    pub(crate) fn new(
        inputs: &[Input],
        axis: usize,
        weights: Option<&Input>,
        mask: Option<&Input>,
    ) -> Result<Self> {
        let in_rows = |input: &Input| match input.shape().len() {
            1 => input.clone().unsqueeze(0),
            _ => input.clone().permute([1 - axis as isize, axis as isize]),
        };
        let (x, y) = (in_rows(&inputs[0])?, inputs.get(1).map(in_rows).transpose()?);
        Ok(Self { x, y, weights: weights.cloned(), mask: mask.cloned() })
    }

    /// The variables of y, or those of x again.
    pub(crate) fn second(&self) -> &Input {
        self.y.as_ref().unwrap_or(&self.x)
    }

    /// The number of observations that the mask keeps, as `dtype`.
    pub(super) fn count(&self, dtype: DType, encoder: &mut Encoder<'_>) -> Result<Input> {
        let all = self.x.shape()[1];
        let Some(mask) = self.mask.clone() else { return Ok(number(all as u64, dtype)) };
        let (mask, options) = (mask.broadcast_to(&[all])?, along_axis(0, 1)?);
        Ok(Input::from(encoder.call("vkarray::count_nonzero", mask, &options, None)?).cast(dtype))
    }

    /// Masks out each observation that has a NaN.
    pub(crate) fn without_nans(mut self, encoder: &mut Encoder<'_>) -> Result<Self> {
        for input in [&self.x].into_iter().chain(&self.y).filter(|input| input.dtype().is_float()) {
            let are_numbers = Input::combined(&EQUAL, [input.clone(), input.clone()])?;
            let is_whole = encoder.call("vkarray::all", are_numbers, &along_axis(0, 2)?, None)?;
            self.mask = Some(Input::from(match self.mask {
                Some(mask) => encoder.dense_copy(mask.apply(&AND, &[is_whole])?)?,
                None => is_whole,
            }));
        }
        Ok(self)
    }

    /// `values`, whose last axis is that of the observations, with zeros for those that are masked out.
    pub(super) fn masked(&self, values: Input) -> Result<Input> {
        let (Some(mask), zero) = (&self.mask, number(0, values.dtype())) else { return Ok(values) };
        Input::combined(&SELECT, [mask.clone(), values, zero])
    }
}
