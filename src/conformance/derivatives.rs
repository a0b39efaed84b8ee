//! Checks a derivative rule against finite differences of its operation's host reference.

use super::Failure;
use crate::array::{Array, Context, Reduce, Request};
use crate::autodiff::{jvp, vjp};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::registry::Kind;
use fastrand::Rng;

const SHAPE: [usize; 2] = [4, 6];
/// Data and directions lie on a grid of this many steps per unit, so each displaced point is exact.
const GRID: i32 = 256;

/// Generated calls through an operation's rule, in both modes. They are in f64 where the operation and
/// the device have it, and else in f32. Results near a kink are not judged.
#[derive(Clone, Debug)]
#[must_use]
pub struct RuleCheck {
    operation: String,
    cases: usize,
    seed: u64,
}

/// Operands as values, and a direction for each.
struct Trial<'a> {
    gpu: &'a Context,
    operation: &'a str,
    dtype: DType,
    operands: Vec<(Vec<usize>, Vec<f64>, Vec<f64>)>,
    /// With whether the second operand is a given mean.
    reduce: Option<(Reduce, bool)>,
}

impl RuleCheck {
    /// Checks the rule of the operation of this name.
    pub fn new(operation: &str) -> Self {
        Self { operation: operation.to_owned(), cases: 6, seed: 0 }
    }

    /// Sets the number of calls. The default is 6.
    pub fn cases(self, cases: usize) -> Self {
        Self { cases, ..self }
    }

    /// Generates other calls.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Returns how many derivatives were compared.
    ///
    /// # Errors
    /// A mode has no rule, disagrees with the differences, or disagrees with the other mode.
    pub fn run(&self, gpu: &Context) -> Result<usize, Failure> {
        let failure = |call: String, problem: String| Failure {
            check: format!("the rule of {} (seed {})", self.operation, self.seed),
            call,
            problem,
            refused: false,
        };
        let (mut rng, mut compared) = (Rng::with_seed(self.seed), 0);
        for case in 0..self.cases {
            let trial = Trial::new(gpu, &self.operation, case, &mut rng)
                .map_err(|error| failure("any call".to_owned(), error.to_string()))?;
            let verdict = trial.judge(&mut rng).unwrap_or_else(|error| Err(error.to_string()));
            compared += verdict
                .map_err(|problem| failure(format!("case {case}, in {}", trial.dtype), problem))?;
        }
        if compared > 0 {
            Ok(compared)
        } else {
            Err(failure("every call".to_owned(), "no result was smooth and finite".to_owned()))
        }
    }
}

impl<'a> Trial<'a> {
    fn new(gpu: &'a Context, operation: &'a str, case: usize, rng: &mut Rng) -> Result<Self> {
        let (mut shapes, mut reduce) = (vec![SHAPE.to_vec()], None);
        match gpu.registry().operation(operation)?.kind() {
            Kind::Function(function) => shapes.extend(
                [vec![SHAPE[1]], vec![SHAPE[0], 1]]
                    .into_iter()
                    .take(function.arity().saturating_sub(1)),
            ),
            Kind::Whole { arity } => shapes.resize(arity, SHAPE.to_vec()),
            Kind::Map => {}
            Kind::Reduction => {
                let (axis, about_mean) =
                    (case % 2, case % 6 >= 4 && matches!(operation, "var" | "std"));
                let options = Reduce::over(axis as isize).ddof(rng.u32(..3));
                let options = if rng.bool() { options.keepdims() } else { options };
                shapes.extend(about_mean.then(|| vec![SHAPE[1 - axis]]));
                reduce =
                    Some((if case % 3 == 2 { options.skip_nan() } else { options }, about_mean));
            }
        }
        // Half of the cases are positive, for the functions that need it.
        let lowest = if case.is_multiple_of(2) { GRID / 2 } else { -2 * GRID };
        let mut draw = |len, range: std::ops::Range<i32>| {
            (0..len)
                .map(|_| f64::from(rng.i32(range.clone())) / f64::from(GRID))
                .collect::<Vec<_>>()
        };
        let operand = |shape: Vec<usize>| {
            let len = shape.iter().product();
            (shape, draw(len, lowest..2 * GRID), draw(len, -GRID..GRID))
        };
        let mut operands: Vec<_> = shapes.into_iter().map(operand).collect();
        if let (Some(_), Some((_, values, _))) = (&reduce, operands.first_mut()) {
            values[7] = if case % 3 == 2 { f64::NAN } else { 0.0 };
            values[8] = if case % 4 == 1 { 0.0 } else { values[8] };
        }
        let mut trial = Self { gpu, operation, dtype: DType::F64, operands, reduce };
        let wide = trial.arrays(|value, _| value).and_then(|arrays| trial.request(&arrays).run());
        if !gpu.device().has_float64() || !wide.is_ok_and(|result| result.dtype() == DType::F64) {
            trial.dtype = DType::F32;
        }
        Ok(trial)
    }

    fn arrays(&self, element: impl Fn(f64, f64) -> f64) -> Result<Vec<Array>> {
        let array = |(shape, values, direction): &(Vec<usize>, Vec<f64>, Vec<f64>)| {
            self.upload(
                values.iter().zip(direction).map(|(&value, &step)| element(value, step)),
                shape,
            )
        };
        self.operands.iter().map(array).collect()
    }

    fn upload(&self, values: impl Iterator<Item = f64>, shape: &[usize]) -> Result<Array> {
        let bytes: Vec<_> =
            values.flat_map(|value| Scalar::Float(value).to_bytes(self.dtype)).collect();
        self.gpu.array_from_bytes(&bytes, shape, self.dtype)
    }

    fn request(&self, arrays: &[Array]) -> Request<'a> {
        let request = self.gpu.request(self.operation);
        match (&self.reduce, arrays) {
            (Some((reduce, true)), [x, mean]) => {
                request.operand(x).reduce(reduce.clone().mean(mean))
            }
            (Some((reduce, _)), [x]) => request.operand(x).reduce(reduce.clone()),
            _ => arrays.iter().fold(request, Request::operand),
        }
    }

    /// The number of derivatives compared, or what is wrong.
    fn judge(&self, rng: &mut Rng) -> Result<Result<usize, String>> {
        let (step, tolerance) =
            if self.dtype == DType::F64 { (2f64.powi(-20), 1e-7) } else { (2f64.powi(-9), 2e-3) };
        let at = |distance: f64| {
            let estimates = self
                .request(&self.arrays(|value, direction| value + distance * direction)?)
                .reference()?;
            Ok::<Vec<_>, Error>(
                estimates.iter().map(|estimate| estimate.value().to_f64()).collect(),
            )
        };
        let [far_back, back, here, ahead, far_ahead] =
            [at(-2.0 * step)?, at(-step)?, at(0.0)?, at(step)?, at(2.0 * step)?];
        let (inputs, tangents) =
            (self.arrays(|value, _| value)?, self.arrays(|_, direction| direction)?);
        let floats = |array: &Array| {
            Ok::<Vec<_>, Error>(array.to_scalars()?.into_iter().map(Scalar::to_f64).collect())
        };
        let (result, tangent) =
            jvp(&inputs[..], &tangents[..], |inputs| self.request(&inputs).run())?;
        let tangent = floats(&tangent)?;

        // Only the smooth results get a weight in the backward check.
        let mut weights = vec![0.0; here.len()];
        for at in 0..here.len() {
            let left = (3.0 * here[at] - 4.0 * back[at] + far_back[at]) / (2.0 * step);
            let right = (4.0 * ahead[at] - 3.0 * here[at] - far_ahead[at]) / (2.0 * step);
            let slope =
                (8.0 * (ahead[at] - back[at]) - (far_ahead[at] - far_back[at])) / (12.0 * step);
            let allowed = tolerance * (1.0 + slope.abs() + here[at].abs());
            if slope.is_finite()
                && [left, right].iter().all(|side| (side - slope).abs() <= allowed / 2.0)
            {
                if !is_within(tangent[at] - slope, allowed) {
                    return Ok(Err(format!(
                        "the tangent of element {at} is {}, and differences give {slope}",
                        tangent[at]
                    )));
                }
                weights[at] = f64::from(rng.i32(1..GRID)) / f64::from(GRID);
            }
        }
        let compared = weights.iter().filter(|&&weight| weight != 0.0).count();
        if tangent.iter().all(|slope| slope.is_finite()) {
            let cotangent = self
                .upload(weights.iter().copied(), result.shape())?
                .cast(result.dtype())
                .eval()?;
            let gradients =
                vjp(&inputs[..], |inputs| self.request(&inputs).run())?.1.apply(&cotangent)?;
            let mut terms = Vec::new();
            for (gradient, (_, _, direction)) in gradients.iter().zip(&self.operands) {
                terms.extend(
                    floats(gradient)?.into_iter().zip(direction).map(|(slope, step)| slope * step),
                );
            }
            let (backward, forward) = (
                terms.iter().sum::<f64>(),
                weights.iter().zip(&tangent).map(|(w, t)| w * t).sum::<f64>(),
            );
            if !is_within(
                backward - forward,
                tolerance * (1.0 + terms.iter().map(|term| term.abs()).sum::<f64>()),
            ) {
                return Ok(Err(format!(
                    "a derivative is {forward} forward, and {backward} backward"
                )));
            }
        }
        Ok(Ok(compared))
    }
}

/// False for NaN.
fn is_within(error: f64, allowed: f64) -> bool {
    error.abs() <= allowed
}
