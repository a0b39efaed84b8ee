//! Checks a derivative rule against finite differences of its operation's host reference.

use super::case::trial_parameters;
use super::{Failure, Problem, Valid, random_bytes};
use crate::array::{Array, Context, Expr, Reduce, Request};
use crate::autodiff::{jvp, vjp};
use crate::dispatch::Reporting;
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::Axes;
use crate::registry::{Options, Signature, TestCall, TestInput};
use fastrand::Rng;
use std::ops::Range;

const SHAPE: [usize; 2] = [4, 6];
/// Data and directions lie on a grid of this many steps per unit, so each displaced point is exact.
const GRID: i32 = 256;
/// In a sparse trial, one element in this many moves, and one result in this many is read.
const SPARSITY: usize = 3;

/// Generated calls through an operation's rule, in both modes. They are in f64 where the operation and
/// the device have it, and else in f32. Results near a kink are not judged.
#[derive(Clone, Debug)]
#[must_use]
pub struct RuleCheck {
    operation: String,
    cases: usize,
    seed: u64,
}

/// One call, in the dtype that it is differentiated in.
struct Trial<'a> {
    gpu: &'a Context,
    /// The call with its options and parameters, but no inputs yet.
    request: Request<'a>,
    dtype: DType,
    /// For each input, its value if it has no derivative; the others are the next of `variables`.
    constants: Vec<Option<Expr>>,
    variables: Vec<Variable>,

    /// Whether `select` leaves most elements out, so that the passes have to find which others take part.
    is_sparse: bool,
}

/// An input's elements, and the direction that they are moved in.
struct Variable {
    shape: Vec<usize>,
    values: Vec<f64>,
    direction: Vec<f64>,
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
        let failure = |call: &str, problem: Problem| Failure {
            check: format!("the rule of {} (seed {})", self.operation, self.seed),
            call: call.to_owned(),
            problem: problem.to_string(),
            refused: false,
        };
        // Some of the indices that are made up are out of range, which the rules must get right too.
        let _silence = Reporting::Off.enter();
        let (mut rng, mut compared) = (Rng::with_seed(self.seed), 0);
        for case in 0..self.cases {
            let trial = Trial::new(gpu, &self.operation, case, &mut rng)
                .map_err(|error| failure("any call", error.into()))?;
            let call = format!("case {case}, in {}", trial.dtype);
            compared += trial.judge_all(&mut rng).map_err(|problem| failure(&call, problem))?;
        }
        let nothing = || failure("every call", "no result was smooth and finite".into());
        (compared > 0).then_some(compared).ok_or_else(nothing)
    }
}

impl<'a> Trial<'a> {
    fn new(gpu: &'a Context, operation: &'a str, case: usize, rng: &mut Rng) -> Result<Self> {
        let registry = gpu.registry();
        let entry = registry.entry(operation)?;
        let (signature, axis) = (&entry.signature, case % 2);
        let skips_nan = case % 3 == 2 && signature.takes_skip_nan();
        let reduce = signature.default_axes().map(|_| {
            let reduce = Reduce::over(axis as isize).ddof(rng.u32(..3));
            let keepdims = rng.bool() && signature.takes_keepdims();
            Reduce { keepdims, skip_nan: skips_nan, ..reduce }
        });
        let options = Options {
            axes: Axes::from(axis as isize).resolve(SHAPE.len())?,
            parameters: trial_parameters(rng, signature),
            signature: Some(signature.clone()),
            ..Options::default()
        };
        let mut call = TestCall::new(drafts(signature, case), options, rng.u64(..));
        entry.operation.test_call(&mut call);

        let (mut constants, mut variables, is_sparse) = (Vec::new(), Vec::new(), case % 3 == 1);
        for (position, TestInput { shape, dtype, number, has_matrices, .. }) in
            call.inputs.iter().enumerate()
        {
            let (valid, len) =
                (entry.operation.valid_values(&call, position), shape.iter().product());
            if number.is_some() {
                constants.push(number.map(Expr::from));
            } else if !dtype.is_float() {
                let bytes = random_bytes(valid, *dtype, len, rng);
                constants.push(Some(gpu.array_from_bytes(&bytes, shape, *dtype)?.into()));
            } else {
                let mut values = on_grid(rng, len, grid_range(case, valid.as_ref()));
                if position == 0 && signature.notes.reduces && valid.is_none() && len > 8 {
                    values[7] = if skips_nan { f64::NAN } else { 0.0 };
                    values[8] = if case % 4 == 1 { 0.0 } else { values[8] };
                }
                if let (true, [.., rows, columns]) = (has_matrices, &shape[..]) {
                    // A heavy diagonal makes a matrix definite, and far from singular.
                    let diagonal = values
                        .iter_mut()
                        .enumerate()
                        .filter(|(at, _)| at / columns % rows == at % columns);
                    diagonal.for_each(|(_, entry)| *entry += 2.0 * *rows as f64 + 1.0);
                }
                let mut direction = on_grid(rng, len, -GRID..GRID);
                if is_sparse {
                    thin(&mut direction, rng);
                }
                constants.push(None);
                variables.push(Variable { shape: shape.clone(), values, direction });
            }
        }
        let mut request = gpu.request(operation);
        for (name, value) in call.options.parameters.iter() {
            request = request.parameter(name, value.clone());
        }
        let request = reduce.into_iter().fold(request, Request::reduce);
        let mut trial = Self { gpu, request, dtype: DType::F64, constants, variables, is_sparse };
        let wide = trial.inputs_at(0.0).and_then(|x| trial.request(&x).run_all());
        let stays_wide = wide.is_ok_and(|results| results.iter().any(|y| y.dtype() == DType::F64));
        if !stays_wide {
            trial.dtype = DType::F32;
        }
        Ok(trial)
    }

    /// The variable inputs, moved by `distance` along their directions.
    fn inputs_at(&self, distance: f64) -> Result<Vec<Array>> {
        let moved = |Variable { shape, values, direction }: &Variable| {
            self.upload(values.iter().zip(direction).map(|(x, step)| x + distance * step), shape)
        };
        self.variables.iter().map(moved).collect()
    }

    fn upload(&self, values: impl Iterator<Item = f64>, shape: &[usize]) -> Result<Array> {
        let bytes = Vec::from_iter(values.flat_map(|x| Scalar::Float(x).to_bytes(self.dtype)));
        self.gpu.array_from_bytes(&bytes, shape, self.dtype)
    }

    /// The call, with `arrays` as its variable inputs.
    fn request(&self, arrays: &[Array]) -> Request<'a> {
        let mut variables = arrays.iter().map(Expr::from);
        let inputs = self
            .constants
            .iter()
            .filter_map(|constant| constant.clone().or_else(|| variables.next()));
        inputs.fold(self.request.clone(), Request::operand)
    }

    /// In a sparse trial, `x` as a constant wherever `seed` is zero.
    fn only_where(&self, seed: &Array, x: &Array) -> Result<Array> {
        if self.is_sparse { seed.select(x, x.stop_gradient()).eval() } else { Ok(x.clone()) }
    }

    /// In a sparse trial, `x` times a 1 that the passes cannot know to be finite. An element that they wrongly
    /// take to be left out then loses its derivative.
    fn sloped(&self, x: &Array) -> Result<Array> {
        if self.is_sparse { (x * self.gpu.splat(1, [], x.dtype())?).eval() } else { Ok(x.clone()) }
    }

    /// Judges every float result, and gives the number of derivatives compared.
    fn judge_all(&self, rng: &mut Rng) -> Result<usize, Problem> {
        let results = self.request(&self.inputs_at(0.0)?).shapes_and_dtypes()?;
        let positions = (0..results.len()).filter(|&position| results[position].1.is_float());
        positions.map(|position| self.judge(position, rng)).sum()
    }

    /// Compares the tangent of the result at `position` with finite differences, and the backward mode with the
    /// forward one. Gives the number of derivatives compared.
    fn judge(&self, position: usize, rng: &mut Rng) -> Result<usize, Problem> {
        let run = |inputs: &[Array]| -> Result<Array> {
            Ok(self.request(inputs).run_all()?.swap_remove(position))
        };
        let (step, tolerance) =
            if self.dtype == DType::F64 { (2f64.powi(-20), 1e-7) } else { (2f64.powi(-9), 2e-3) };
        let at = |steps: f64| -> Result<Vec<f64>> {
            let estimates = self.request(&self.inputs_at(steps * step)?).references()?;
            Ok(estimates[position].iter().map(|estimate| estimate.value().to_f64()).collect())
        };
        let [far_back, back, here, ahead, far_ahead] =
            [at(-2.0)?, at(-1.0)?, at(0.0)?, at(1.0)?, at(2.0)?];

        let inputs = self.inputs_at(0.0)?;
        let direction = |own: &Variable| self.upload(own.direction.iter().copied(), &own.shape);
        let tangents = self.variables.iter().map(direction).collect::<Result<Vec<_>>>()?;
        let (result, tangent) = jvp(&inputs[..], &tangents[..], |inputs| {
            let moved = inputs.iter().zip(&tangents).map(|(x, seed)| self.only_where(seed, x));
            self.sloped(&run(&moved.collect::<Result<Vec<_>>>()?)?)
        })?;
        let tangent = floats(&tangent)?;

        // Only the smooth results get a weight in the backward check.
        let mut weights = vec![0.0; here.len()];
        for at in 0..here.len() {
            let left = (3.0 * here[at] - 4.0 * back[at] + far_back[at]) / (2.0 * step);
            let right = (4.0 * ahead[at] - 3.0 * here[at] - far_ahead[at]) / (2.0 * step);
            let slope =
                (8.0 * (ahead[at] - back[at]) - (far_ahead[at] - far_back[at])) / (12.0 * step);
            let allowed = tolerance * (1.0 + slope.abs() + here[at].abs());
            let is_smooth = [left, right].iter().all(|side| is_within(side - slope, allowed / 2.0));
            if slope.is_finite() && is_smooth {
                let found = tangent[at];
                if !is_within(found - slope, allowed) {
                    let problem = format!("the tangent of element {at} is {found}");
                    return Err(format!("{problem}, and differences give {slope}").into());
                }
                weights[at] = f64::from(rng.i32(1..GRID)) / f64::from(GRID);
            }
        }
        let compared = weights.iter().filter(|&&weight| weight != 0.0).count();
        if self.is_sparse {
            thin(&mut weights, rng);
        }
        if !tangent.iter().all(|slope| slope.is_finite()) {
            return Ok(compared);
        }

        let cotangent = self.upload(weights.iter().copied(), result.shape())?;
        let cotangent = cotangent.cast(result.dtype()).eval()?;
        let (_, pullback) = vjp(&inputs[..], |inputs| {
            let sloped = inputs.iter().map(|x| self.sloped(x)).collect::<Result<Vec<_>>>()?;
            self.only_where(&cotangent, &run(&sloped)?)
        })?;
        let mut terms = Vec::new();
        for (gradient, own) in pullback.apply(&cotangent)?.iter().zip(&self.variables) {
            terms.extend(floats(gradient)?.iter().zip(&own.direction).map(|(g, step)| g * step));
        }
        let backward: f64 = terms.iter().sum();
        let forward: f64 = weights.iter().zip(&tangent).map(|(weight, slope)| weight * slope).sum();
        let magnitude: f64 = terms.iter().map(|term| term.abs()).sum();
        if !is_within(backward - forward, tolerance * (1.0 + magnitude)) {
            return Err(
                format!("a derivative is {forward} forward, and {backward} backward").into()
            );
        }
        Ok(compared)
    }
}

fn floats(array: &Array) -> Result<Vec<f64>> {
    Ok(array.to_scalars()?.into_iter().map(Scalar::to_f64).collect())
}

/// The inputs of a call, before its operation adjusts them. Where inputs may broadcast, some are smaller.
fn drafts(signature: &Signature, case: usize) -> Vec<TestInput> {
    let with_optional = case % 6 >= 4;
    let count =
        if with_optional { signature.input_names().len() } else { signature.required_inputs() };
    let draft = |position| {
        let shape: &[usize] = match position {
            1 if signature.per_output.is_some() => &[SHAPE[1 - case % 2]],
            1 if signature.is_elementwise || (signature.broadcasts && case % 4 >= 2) => &[SHAPE[1]],
            2 if signature.is_elementwise => &[SHAPE[0], 1],
            _ => &SHAPE,
        };
        TestInput::array(shape, DType::F32)
    };
    (0..count).map(draft).collect()
}

/// The points of the grid to draw values from: near zero, and well inside those that are `valid`.
fn grid_range(case: usize, valid: Option<&Valid>) -> Range<i32> {
    let Some(valid) = valid else {
        // Half of the cases are positive, for the functions that need it.
        return if case.is_multiple_of(2) { GRID / 2 } else { -2 * GRID }..2 * GRID;
    };
    let point = |value: f64| (value.clamp(-1e4, 1e4) * f64::from(GRID)) as i32;
    let (least, most) = (point(*valid.start()) + GRID / 16, point(*valid.end()) - GRID / 16);
    let low = least.max(most.min(2 * GRID) - 4 * GRID);
    low..most.clamp(low + 1, low + 4 * GRID)
}

fn on_grid(rng: &mut Rng, len: usize, points: Range<i32>) -> Vec<f64> {
    (0..len).map(|_| f64::from(rng.i32(points.clone())) / f64::from(GRID)).collect()
}

/// Zeroes all but about one in [`SPARSITY`] of `values`.
fn thin(values: &mut [f64], rng: &mut Rng) {
    values.iter_mut().filter(|_| rng.usize(..SPARSITY) > 0).for_each(|value| *value = 0.0);
}

/// Whether `error` is at most `allowed` in magnitude, which a NaN never is.
fn is_within(error: f64, allowed: f64) -> bool {
    error.abs() <= allowed
}
