//! Products computed as sums of an expression. Every `dot` is, and a `matmul` with a vector or above the `Fast` level.

use super::tuning::MAX_NEEDLESSLY_EXACT;
use crate::extend::functions::{ADD, MUL};
use crate::extend::{
    AlgorithmBuilder, AxisSet, Call, Encoder, Function, Guarantees, Input, Operand, Options, Score,
    Shader, Typing, Variant,
};
use crate::kinds::WEIGHTS;
use crate::link::{built_in, linked_digest};
use crate::ops::common::is_cpu;
use crate::ops::reduce::Statistic;
use crate::ops::skeleton::fusing;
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

/// Registers the sums of `terms` at each level. `score` is the score of the plain sum.
pub(super) fn register(
    registry: &mut Registry,
    operation: &str,
    terms: fn(&Call<'_>, &mut Encoder<'_>) -> Result<Vec<Terms>>,
    multiplications: fn(&Call<'_>) -> usize,
    score: fn(&Call<'_>) -> Score,
) -> Result<()> {
    let mut add = |level, builder: AlgorithmBuilder| {
        let sums = builder
            .guarantees_by(move |call| meeting(level, call).takes_epilogue())
            .variants_by(move |call| worth_timing(level, call));
        let sums = sums.record(move |call, encoder| {
            terms(call, encoder)?
                .into_iter()
                .try_for_each(|own| own.sum(level, arithmetic(call), encoder))
        });
        registry.add_algorithm(operation, sums)
    };
    let digest = linked_digest([&ERROR_F32]);
    let named = |name| AlgorithmBuilder::new(name).digest(digest).may_rehearse();
    let exact = named("exact-sums").suitability(move |call| {
        call.validate()
            .require(arithmetic(call).is_float(), "integers are exact without it")
            .require(may_be_exact(call, multiplications(call)), NEEDLESS)
            .score(Score::Terrible)
    });
    let compensated = named("compensated-sums").suitability(|call| {
        let are_floats = call.inputs().iter().all(|input| input.dtype().is_float());
        call.validate().require(are_floats, "a factor has integers").score(Score::Bad)
    });
    add(Accuracy::Exact, exact)?;
    add(Accuracy::Compensated, compensated)?;
    add(Accuracy::Fast, named("sums").suitability(move |call| Ok(score(call))))
}

/// What tuning should time of an algorithm of this `level`: nothing, if that is more accurate than the call asks, and so far slower.
pub(super) fn worth_timing(level: Accuracy, call: &Call<'_>) -> Vec<Variant> {
    if level > call.options().accuracy { Vec::new() } else { vec![Variant::default()] }
}

/// Whether `dtype` is f64 in software on a GPU. Its arithmetic then leaves no registers for a tile, and takes so long that a tile's
/// saving of loads is worth little.
pub(in crate::ops) fn tiles_would_spill(call: &Call<'_>, dtype: DType) -> bool {
    dtype == DType::F64 && !call.device().has_float64() && !is_cpu(call)
}

/// Whether an exact algorithm may take a call of this many `multiplications`: its level needs one, or it is small.
pub(in crate::ops) fn may_be_exact(call: &Call<'_>, multiplications: usize) -> bool {
    call.options().accuracy > Accuracy::Fast || multiplications <= MAX_NEEDLESSLY_EXACT
}

/// The dtype of the sum of the products of the two inputs.
pub(in crate::ops) fn result_dtype(operation: &str, inputs: &[Input]) -> Result<DType> {
    let (left, right) = (inputs[0].dtype(), inputs[1].dtype());
    let refusal = || Error::Promotion { operation: operation.to_owned(), left, right };
    Ok(Statistic::Sum.result_dtype(left.promote(right).ok_or_else(refusal)?))
}

/// The dtype that a call multiplies and adds in.
pub(in crate::ops) fn arithmetic(call: &Call<'_>) -> DType {
    result_dtype(call.operation(), call.inputs()).map_or(DType::I64, DType::arithmetic)
}

/// What an algorithm promises that meets `level` on floats. Integers never round.
pub(in crate::ops) fn meeting(level: Accuracy, call: &Call<'_>) -> Guarantees {
    fusing().accuracy(if arithmetic(call).is_float() { level } else { Accuracy::Exact })
}

impl Terms {
    /// The terms of a call of `dot`.
    pub(super) fn of_dot(call: &Call<'_>) -> Self {
        let factors = [0, 1].map(|input| call.inputs()[input].clone());
        Self { factors, axes: call.options().axes, output: call.output().clone() }
    }

    fn of(&self, function: &'static Function, dtype: DType) -> Result<Input> {
        Input::combined(function, self.factors.iter().map(|factor| factor.clone().cast(dtype)))
    }

    /// The sums as steps of an expression, if they are few and short enough, with the view of the output that has their shape.
    pub(super) fn as_steps(&self, call: &Call<'_>) -> Result<Option<(Input, Operand)>> {
        let Some(sums) = Statistic::Sum.as_steps(&self.of(&MUL, arithmetic(call))?, self.axes)?
        else {
            return Ok(None);
        };
        Ok(Some((sums.clone(), self.output.reshape(sums.shape())?)))
    }

    pub(super) fn sum(
        self,
        level: Accuracy,
        dtype: DType,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let mut options = Options::over(self.axes);
        options.keepdims = self.output.shape().len() == self.factors[0].shape().len();
        options.accuracy = level;
        let ([x, y], of) = (self.factors.clone(), |function| self.of(function, dtype));
        if level == Accuracy::Compensated {
            let products = encoder.call("vkarray::sum", of(&MUL)?, &options, None)?;
            options.accuracy = Accuracy::Fast;
            let errors = encoder.call("vkarray::sum", of(&PRODUCT_ERROR)?, &options, None)?;
            return encoder.map_into(Input::from(products).apply(&ADD, &[errors])?, &self.output);
        }
        options.dtype = Some(self.output.dtype());
        // A weighted sum multiplies exactly.
        let (terms, weights) =
            if level == Accuracy::Exact { (x, Some((WEIGHTS, y))) } else { (of(&MUL)?, None) };
        encoder
            .apply_named(
                "vkarray::sum",
                [terms],
                weights,
                &options,
                std::slice::from_ref(&self.output),
            )
            .map(drop)
    }
}

/// What rounding to `dtype` takes from the product of two floats.
fn product_error(x: &[Scalar], dtype: DType) -> Scalar {
    let (a, b) = (x[0].to_f64(), x[1].to_f64());
    let error = a.mul_add(b, -Scalar::Float(a * b).cast(dtype).to_f64());
    if error.is_finite() { error } else { 0.0 }.into()
}
