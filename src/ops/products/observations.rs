//! The inputs of a covariance, as matrices with a row for each variable.

use crate::extend::functions::{AND, EQUAL, SELECT};
use crate::extend::{Encoder, Input};
use crate::ops::common::{along_axis, number};
use crate::ops::reduce::{Addends, Statistic};
use crate::{DType, Error, Result};

#[derive(Clone)]
pub(crate) struct Observations {
    pub(crate) x: Input,
    /// Without it, the covariances are those among the variables of x.
    pub(crate) y: Option<Input>,
    /// These two are vectors along the observations.
    pub(crate) weights: Option<Input>,
    pub(crate) mask: Option<Input>,
}

/// The number of observations, and that of the variables of x and of y unless that is a vector.
pub(crate) fn extents(
    operation: &str,
    inputs: &[Input],
    axis: usize,
) -> Result<(usize, [Option<usize>; 2])> {
    let (x, y) = (inputs[0].shape(), inputs.get(1).unwrap_or(&inputs[0]).shape());
    let refusal = |cause| Error::Incompatible {
        operation: operation.to_owned(),
        left: x.to_vec(),
        right: y.to_vec(),
        cause,
    };
    let of = |shape: &[usize]| match *shape {
        [count] => Ok((count, None)),
        [_, _] if axis < 2 => Ok((shape[axis], Some(shape[1 - axis]))),
        _ => Err(refusal("each must be a vector, or a matrix of observations and variables")),
    };
    let ((count, across), (other_count, other_across)) = (of(x)?, of(y)?);
    if count != other_count {
        return Err(refusal("their numbers of observations differ"));
    }
    Ok((count, [across, other_across]))
}

/// As for a variance.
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

    pub(crate) fn second(&self) -> &Input {
        self.y.as_ref().unwrap_or(&self.x)
    }

    /// With each observation that has a NaN masked out.
    pub(crate) fn without_nans(mut self, encoder: &mut Encoder<'_>) -> Result<Self> {
        for input in [&self.x].into_iter().chain(&self.y).filter(|input| input.dtype().is_float()) {
            let are_numbers = Input::combined(&EQUAL, [input.clone(), input.clone()])?;
            let is_whole =
                Input::from(encoder.call("vkarray::all", are_numbers, &along_axis(0, 2)?, None)?);
            self.mask = Some(match self.mask {
                Some(mask) => encoder.dense_copy(Input::combined(&AND, [mask, is_whole])?)?.into(),
                None => is_whole,
            });
        }
        Ok(self)
    }

    /// `values`, whose last axis is that of the observations, with zeros for those that are masked out.
    pub(super) fn masked(&self, values: Input) -> Result<Input> {
        let (Some(mask), zero) = (&self.mask, number(0, values.dtype())) else { return Ok(values) };
        Input::combined(&SELECT, [mask.clone(), values, zero])
    }
}
