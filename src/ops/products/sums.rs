//! Products as sums of an expression: all of `dot`, and of `matmul` those with a vector or at the higher levels.

use super::plan::Sizes;
use crate::extend::functions::{ADD, MUL};
use crate::extend::{
    Algorithm, Autodiff, AxisSet, Call, Encoder, Function, Guarantees, Input, Operand, Options,
    Score, Shader, Suitability, Typing,
};
use crate::kinds::WEIGHTS;
use crate::link::built_in;
use crate::ops::reduce::Statistic;
use crate::{Accuracy, DType, Error, Registry, Result, Scalar};

static ERROR_F32: Shader = built_in!("products/error_f32");
static ERROR_F64: Shader = built_in!("products/error_f64");
static ERROR_SHADERS: [&Shader; 2] = [&ERROR_F32, &ERROR_F64];
static PRODUCT_ERROR: Function =
    Function::new("product_error", 2, Typing::Float, &ERROR_SHADERS, product_error).costing(12);

pub(super) const NEEDLESS: &str =
    "it is far too slow for a large call that does not need its level";

/// Factors of one shape, whose products are summed over `axes` into `output`.
pub(super) struct Terms {
    pub(super) factors: [Input; 2],
    pub(super) axes: AxisSet,
    pub(super) output: Operand,
}

struct Sums {
    level: Accuracy,
    terms: fn(&Call<'_>) -> Result<Vec<Terms>>,
    sizes: fn(&Call<'_>) -> Sizes,
    /// At `Fast`.
    score: fn(&Call<'_>) -> Score,
}

pub(super) fn register(
    registry: &mut Registry,
    operation: &str,
    terms: fn(&Call<'_>) -> Result<Vec<Terms>>,
    sizes: fn(&Call<'_>) -> Sizes,
    score: fn(&Call<'_>) -> Score,
) -> Result<()> {
    [Accuracy::Exact, Accuracy::Compensated, Accuracy::Fast].into_iter().try_for_each(|level| {
        registry.add_algorithm(operation, Sums { level, terms, sizes, score })
    })
}

/// That of the sum of the products of the two inputs.
pub(super) fn result_dtype(operation: &str, inputs: &[Input]) -> Result<DType> {
    let (left, right) = (inputs[0].dtype(), inputs[1].dtype());
    let promoted = left.promote(right).ok_or_else(|| Error::Promotion {
        operation: operation.to_owned(),
        left,
        right,
    })?;
    Ok(Statistic::Sum.result_dtype(promoted))
}

pub(super) fn arithmetic(call: &Call<'_>) -> DType {
    result_dtype(call.operation(), call.inputs()).map_or(DType::I64, DType::arithmetic)
}

/// What an algorithm promises that meets `level` on floats. Integers never round.
pub(super) fn meeting(level: Accuracy, call: &Call<'_>) -> Guarantees {
    let level = if arithmetic(call).is_float() { level } else { Accuracy::Exact };
    Guarantees::default().accuracy(level).autodiff(Autodiff::Both).takes_expressions()
}

impl Algorithm for Sums {
    fn name(&self) -> &str {
        match self.level {
            Accuracy::Fast => "sums",
            Accuracy::Compensated => "compensated-sums",
            _ => "exact-sums",
        }
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        let checks = call.validate();
        match self.level {
            Accuracy::Fast => checks.score((self.score)(call)),
            Accuracy::Compensated => checks
                .require(
                    call.inputs().iter().all(|input| input.dtype().is_float()),
                    "a factor has integers",
                )
                .score(Score::Bad),
            _ => checks
                .require(arithmetic(call).is_float(), "integers are exact without it")
                .require(
                    call.options().accuracy > Accuracy::Fast || (self.sizes)(call).is_small(),
                    NEEDLESS,
                )
                .score(Score::Terrible),
        }
    }

    fn guarantees(&self, call: &Call<'_>) -> Guarantees {
        meeting(self.level, call)
    }

    fn digest(&self, _: &Call<'_>) -> u64 {
        ERROR_F32.digest()
    }

    fn may_rehearse(&self) -> bool {
        true
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        (self.terms)(call)?
            .into_iter()
            .try_for_each(|terms| terms.sum(self.level, arithmetic(call), encoder))
    }
}

impl Terms {
    fn sum(self, level: Accuracy, dtype: DType, encoder: &mut Encoder<'_>) -> Result<()> {
        let mut options = Options::over(self.axes);
        (options.keepdims, options.accuracy) =
            (self.output.shape().len() == self.factors[0].shape().len(), level);
        let of_factors = |function| {
            Input::combined(function, self.factors.clone().map(|factor| factor.cast(dtype)))
        };
        if level == Accuracy::Compensated {
            let products = encoder.call("vkarray::sum", of_factors(&MUL)?, &options, None)?;
            options.accuracy = Accuracy::Fast;
            let errors =
                encoder.call("vkarray::sum", of_factors(&PRODUCT_ERROR)?, &options, None)?;
            return encoder
                .map_into(Input::combined(&ADD, [products.into(), errors.into()])?, &self.output);
        }
        options.dtype = Some(self.output.dtype());
        // A weighted sum multiplies exactly.
        let [x, y] = self.factors.clone();
        let (terms, weights) = if level == Accuracy::Exact {
            (x, Some((WEIGHTS, y)))
        } else {
            (of_factors(&MUL)?, None)
        };
        encoder.apply_named("vkarray::sum", [terms], weights, &options, &[self.output]).map(drop)
    }
}

fn product_error(x: &[Scalar], dtype: DType) -> Scalar {
    let (a, b) = (x[0].to_f64(), x[1].to_f64());
    let error = a.mul_add(b, -Scalar::Float(a * b).cast(dtype).to_f64());
    if error.is_finite() { error } else { 0.0 }.into()
}
