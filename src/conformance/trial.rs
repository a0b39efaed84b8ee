//! Runs one case on the device, and judges what comes back.

use super::Check;
use super::case::{Case, Form, Leaf, Reduction};
use crate::array::{Array, Context, Expr, Reduce, Request};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::Accuracy;
use crate::layout::Slice;
use crate::ops::elementwise::functions;
use crate::program::Estimate;
use crate::registry::Kind;
use fastrand::Rng;

/// Elements after a view, and before a shifted one, that nothing may touch.
const GUARD: usize = 37;
/// As a float of any width it is finite and improbable, so it is not mistaken for a NaN result.
pub(crate) const POISON: u8 = 0x5b;

pub(super) enum Outcome {
    Passed,
    /// The call is invalid, or the algorithm does not take it.
    Refused(String),
    Failed(String),
}

/// A view, and all of the array behind it with the bytes that it started with.
struct Placed {
    view: Array,
    backing: Array,
    bytes: Vec<u8>,
}

struct Trial<'a> {
    gpu: &'a Context,
    case: &'a Case,
    rng: Rng,
    inputs: Vec<Placed>,
}

pub(super) fn run(gpu: &Context, check: &Check, case: &Case) -> Outcome {
    let mut trial = Trial { gpu, case, rng: Rng::with_seed(case.seed), inputs: Vec::new() };
    match trial.set_up(check) {
        Err(error) => Outcome::Refused(error.to_string()),
        Ok((request, output)) => match trial.judge(&request, output) {
            Ok(None) => Outcome::Passed,
            Ok(Some(problem)) => Outcome::Failed(problem),
            // An extension's function need not have a form for every dtype.
            Err(Error::UnsupportedDType { operation, cause, .. }) if !is_built_in(&operation) => {
                Outcome::Refused(cause)
            }
            Err(error) => Outcome::Failed(error.to_string()),
        },
    }
}

fn is_built_in(function: &str) -> bool {
    functions::ALL.iter().any(|built_in| built_in.name() == function)
}

impl<'a> Trial<'a> {
    /// The request at the highest level that the algorithm takes it at, and its output.
    fn set_up(&mut self, check: &'a Check) -> Result<(Request<'a>, Option<Placed>)> {
        let mut values =
            self.case.operands.iter().map(|leaf| self.operand(leaf)).collect::<Result<Vec<_>>>()?;
        let mut request = self.gpu.request(&check.operation).algorithm(check.algorithm_name());
        if let Kind::Function(_) | Kind::Whole { .. } =
            self.gpu.registry().operation(&check.operation)?.kind()
        {
            request = values.into_iter().fold(request, Request::operand);
        } else {
            let mut current = values[0].clone();
            for (function, others) in &self.case.steps {
                let arguments = [current].into_iter().chain(others.map(|at| values[at].clone()));
                current = Expr::apply(function, arguments.take(function.arity()));
                values.push(current.clone());
            }
            request = request.operand(&current);
            if let Some(reduction) = &self.case.reduction {
                let reduce = self.reduce(reduction, &current)?;
                let at = |level| request.clone().reduce(reduce.clone().accuracy(level));
                let taken = |request: &Request<'_>| {
                    request.explain().is_ok_and(|found| found.chosen().is_some())
                };
                request = [Accuracy::Exact, Accuracy::Compensated]
                    .map(at)
                    .into_iter()
                    .find(taken)
                    .unwrap_or_else(|| at(Accuracy::Fast));
            }
        }
        request.explain()?.into_choice()?;

        let (shape, dtype) = request.shape_and_dtype()?;
        let poison = |_: &mut Rng, _, _| Scalar::from_bytes(&[POISON; 8][..dtype.size()], dtype);
        let output =
            self.case.output.map(|form| self.place(&shape, dtype, form, poison)).transpose()?;
        if let Some(output) = &output {
            request.explain_into(&output.view)?.into_choice()?;
        }
        Ok((request, output))
    }

    fn reduce(&mut self, reduction: &Reduction, elements: &Expr) -> Result<Reduce> {
        let mut reduce = Reduce::over(&reduction.axes[..]).ddof(reduction.ddof);
        reduce = reduction.dtype.into_iter().fold(reduce, Reduce::dtype);
        reduce = if reduction.keepdims { reduce.keepdims() } else { reduce };
        reduce = if reduction.skip_nan { reduce.skip_nan() } else { reduce };
        if reduction.given_mean {
            let kept = elements
                .shape()?
                .iter()
                .zip(0..)
                .filter(|(_, axis)| !reduction.axes.contains(axis));
            let shape: Vec<_> = kept.map(|(&extent, _)| extent).collect();
            let mean = match self.case.operands[0].form {
                Form::Virtual => self.gpu.splat(self.rng.f32(), shape, DType::F32)?,
                _ => {
                    self.place(&shape, DType::F32, Form::Strided, |rng, _, _| rng.f32().into())?
                        .view
                }
            };
            reduce = reduce.mean(&mean);
        }
        Ok(reduce)
    }

    fn operand(&mut self, &Leaf { dtype, form, data }: &Leaf) -> Result<Expr> {
        let element = |rng: &mut Rng, index, count| data.element(rng, dtype, index, count);
        let shape = match form {
            Form::Number => return Ok(element(&mut self.rng, 1, 1).into()),
            Form::Virtual => {
                return Ok(self
                    .gpu
                    .splat(element(&mut self.rng, 1, 1), &self.case.shape, dtype)?
                    .into());
            }
            Form::Single => Vec::new(),
            Form::Broadcast => self
                .case
                .shape
                .iter()
                .map(|&extent| if self.rng.bool() { extent } else { 1 })
                .collect(),
            _ => self.case.shape.clone(),
        };
        let placed = self.place(&shape, dtype, form, element)?;
        let view = if form == Form::Broadcast {
            placed.view.broadcast_to(&self.case.shape)?
        } else {
            placed.view.clone()
        };
        self.inputs.push(placed);
        Ok(view.into())
    }

    /// A view of this form, in an array that `element(rng, index, count)` fills, gaps included.
    fn place(
        &mut self,
        shape: &[usize],
        dtype: DType,
        form: Form,
        element: impl Fn(&mut Rng, usize, usize) -> Scalar,
    ) -> Result<Placed> {
        let rng = &mut self.rng;
        let (mut order, mut steps) =
            ((0..shape.len()).collect::<Vec<_>>(), vec![1isize; shape.len()]);
        if form == Form::Strided {
            rng.shuffle(&mut order);
            steps.iter_mut().take(3).for_each(|step| *step = [1, 1, -1, 2, -2, 3][rng.usize(..6)]);
            rng.shuffle(&mut steps);
        }
        let stored: Vec<_> =
            order.iter().map(|&axis| shape[axis] * steps[axis].unsigned_abs()).collect();
        let before = if form == Form::Dense { 0 } else { GUARD + rng.usize(..4) };
        let len: usize = stored.iter().product();
        let count = before + len + GUARD;
        let bytes: Vec<_> = (0..count)
            .flat_map(|at| element(rng, at.wrapping_sub(before), len).to_bytes(dtype))
            .collect();

        let backing = self.gpu.array_from_bytes(&bytes, [count], dtype)?;
        let undo: Vec<_> = (0..shape.len())
            .filter_map(|axis| Some(order.iter().position(|&a| a == axis)? as isize))
            .collect();
        let view = backing
            .slice(0, before as isize..(before + len) as isize)?
            .reshape(stored)?
            .permute(undo)?;
        let view = (0..)
            .zip(steps)
            .try_fold(view, |view, (axis, step)| view.slice(axis, Slice::from(..).step(step)))?;
        Ok(Placed { view, backing, bytes })
    }

    /// What is wrong, if anything.
    fn judge(&self, request: &Request<'_>, output: Option<Placed>) -> Result<Option<String>> {
        let expected = request.reference()?;
        let (dtype, actual) = match output {
            None => request.run().and_then(|result| Ok((result.dtype(), result.to_scalars()?)))?,
            Some(Placed { view, backing, bytes }) => {
                request.run_into(&view)?;
                let (mut after, size) = (backing.to_bytes()?, view.dtype().size());
                let mut actual = Vec::new();
                for place in view.layout().places() {
                    let element = place * size..(place + 1) * size;
                    actual.push(Scalar::from_bytes(&after[element.clone()], view.dtype()));
                    after[element.clone()].copy_from_slice(&bytes[element]);
                }
                if let Some(byte) = after.iter().zip(&bytes).position(|(a, b)| a != b) {
                    return Ok(Some(format!(
                        "it wrote outside its output, at element {} of the buffer",
                        byte / size
                    )));
                }
                (view.dtype(), actual)
            }
        };
        for input in &self.inputs {
            if input.backing.to_bytes()? != input.bytes {
                return Ok(Some("it changed an input".to_owned()));
            }
        }
        Ok(compare(&actual, &expected, dtype))
    }
}

fn compare(actual: &[Scalar], expected: &[Estimate], dtype: DType) -> Option<String> {
    if actual.len() != expected.len() {
        return Some(format!(
            "it has {} elements, and the reference {}",
            actual.len(),
            expected.len()
        ));
    }
    let index = actual
        .iter()
        .zip(expected)
        .position(|(&actual, expected)| !expected.admits(actual, dtype))?;
    let (value, tolerance) = (expected[index].value(), expected[index].tolerance());
    Some(format!(
        "element {index} is {}, and should be within {tolerance:e} of {value}",
        actual[index]
    ))
}
