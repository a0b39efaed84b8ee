//! Runs one case on the device, and judges what comes back.

use super::Check;
use super::case::{Case, Form, Leaf, Settings};
use super::data::{Data, within};
use super::indices::{self, Strays};
use super::placing::Placed;
use crate::array::{Array, Context, Expr, Reduce, Request};
use crate::dispatch::{Explanation, Reporting};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Bound, Variant};
use crate::layout::Axes;
use crate::ops::elementwise::functions;
use crate::ops::order::in_order;
use crate::ops::reduce::Weighting;
use crate::program::Estimate;
use crate::registry::{Entry, Options, Signature, TestCall, TestInput};
use fastrand::Rng;
use std::ops::RangeInclusive;

/// As a float of any width it is finite and improbable, so it is not mistaken for a NaN result.
pub(crate) const POISON: u8 = 0x5b;

/// One case in this many gets its first input by a `take`.
const CASES_PER_TAKE: u8 = 8;

pub(super) enum Outcome {
    Passed,
    /// The call is invalid, or the algorithm does not take it.
    Refused(String),
    /// The reference allows any result, so there is nothing to check.
    Vacuous,
    Failed(String),
}

struct Trial<'a> {
    gpu: &'a Context,
    case: &'a Case,
    rng: Rng,
    inputs: Vec<Placed>,
    /// The error of a `take` in the first input, if that has an index out of range.
    fault_of_take: Option<Error>,
}

pub(super) fn run(gpu: &Context, check: &Check, case: &Case) -> Outcome {
    let mut trial = Trial::new(gpu, case);
    match trial.set_up(check) {
        Err(error) => Outcome::Refused(error.to_string()),
        Ok((request, outputs)) => match trial.judge(&request, &outputs) {
            Ok(outcome) => outcome,
            // An extension's function need not have a form for every dtype.
            Err(Error::UnsupportedDType { operation, cause, .. })
                if !is_built_in(gpu, &operation) =>
            {
                Outcome::Refused(cause)
            }
            Err(error) => Outcome::Failed(error.to_string()),
        },
    }
}

/// The candidates for the case, if it is a valid call that the check's algorithm takes.
pub(super) fn explain(gpu: &Context, check: &Check, case: &Case) -> Option<Explanation> {
    let mut trial = Trial::new(gpu, case);
    let (request, outputs) = trial.set_up(check).ok()?;
    let views: Vec<_> = outputs.iter().map(|output| &output.view).collect();
    if views.is_empty() { request.explain().ok() } else { request.explain_all_into(&views).ok() }
}

fn check_taken(request: &Request<'_>, outputs: Option<&[&Array]>) -> Result<()> {
    request.with_last_call(outputs, |encoder, call| encoder.check_taken(call))
}

/// Whether `name` is that of a built-in function, and no extension has taken it.
fn is_built_in(gpu: &Context, name: &str) -> bool {
    let registry = gpu.registry();
    let mut entries = functions::ALL.iter().filter_map(|function| registry.entry_of(function));
    entries.any(|entry| entry.name() == name)
}

impl<'a> Trial<'a> {
    fn new(gpu: &'a Context, case: &'a Case) -> Self {
        Self { gpu, case, rng: Rng::with_seed(case.seed), inputs: Vec::new(), fault_of_take: None }
    }

    /// The request at the highest level that the algorithm takes it at, and any outputs.
    fn set_up(&mut self, check: &'a Check) -> Result<(Request<'a>, Vec<Placed>)> {
        let registry = self.gpu.registry();
        let entry = registry.entry(&check.operation)?;
        let mut call = self.draft(entry)?;
        let drafts = call.inputs.clone();
        entry.operation.test_call(&mut call);

        let first_shape = call.inputs.first().map_or(&[][..], |first| &first.shape);
        let bounded =
            entry.signature.hooks.bounded.and_then(|find| find(first_shape, &call.options));
        let mut inputs = Vec::new();
        for (position, leaves) in self.case.inputs().take(call.inputs.len()).enumerate() {
            let (wanted, valid) =
                (&call.inputs[position], entry.operation.valid_values(&call, position));
            // The steps of an expression would change the dtype and the values.
            let is_free = valid.is_none() && wanted.dtype == drafts[position].dtype;
            inputs.push(match wanted.number {
                Some(number) => number.into(),
                None if wanted.is_sorted => self.sorted(leaves[0], wanted)?,
                None if is_free && position == 0 => {
                    let elements = self.expression(leaves, &wanted.shape)?;
                    if entry.signature.function.is_none() {
                        self.perhaps_taken(elements)?
                    } else {
                        elements
                    }
                }
                None if is_free && *wanted == drafts[position] => {
                    self.operand(leaves[0], &wanted.shape, None)?
                }
                None => {
                    let leaf = Leaf { dtype: wanted.dtype, ..leaves[0].shaped() };
                    match bounded.filter(|bounded| bounded.input == position) {
                        Some(bounded) => self.indices(leaf, &wanted.shape, bounded.bound)?,
                        None => self.operand(leaf, &wanted.shape, valid.as_ref())?,
                    }
                }
            });
        }
        let mut request = self.gpu.request(&check.operation);
        if let Some(name) = &check.algorithm {
            // A name with no level in it would otherwise reach the more accurate variants too.
            request =
                request.algorithm(name).variant(Variant::default().with_level(Accuracy::Fast));
        }
        let (signature, mut rng) =
            (&entry.signature, Rng::with_seed(self.case.seed.rotate_left(32)));
        for (position, input) in inputs.iter().enumerate() {
            // Any optional input but the last may be left out, and so they go by name.
            if position < signature.required || signature.variadic {
                request = request.operand(input);
            } else if position + 1 == inputs.len() || rng.bool() {
                request = request.input(signature.inputs[position], input);
            }
        }
        for (name, value) in call.options.parameters.iter() {
            request = request.parameter(name, value.clone());
        }
        if let Some(settings) = &self.case.settings {
            let mut reduce = self.reduce(settings, inputs.first())?;
            if let Some(first) = inputs.first() {
                reduce = self.selecting(reduce, settings, first.shape()?, &entry.signature)?;
            }
            let at = |level| request.clone().reduce(reduce.clone().accuracy(level));
            let is_taken = |request: &Request<'_>| check_taken(request, None).is_ok();
            let stricter = [Accuracy::Exact, Accuracy::Compensated].map(at);
            request = stricter
                .into_iter()
                .filter(|_| check.algorithm.is_some())
                .find(is_taken)
                .unwrap_or_else(|| at(Accuracy::Fast));
        }
        check_taken(&request, None)?;

        let Some(form) = self.case.output else { return Ok((request, Vec::new())) };
        let mut outputs = Vec::new();
        for (shape, dtype) in request.shapes_and_dtypes()? {
            let poison = Scalar::from_bytes(&[POISON; 8][..dtype.size()], dtype);
            outputs
                .push(Placed::new(self.gpu, &mut self.rng, &shape, dtype, form, |_, _, _| poison)?);
        }
        let views: Vec<_> = outputs.iter().map(|output| &output.view).collect();
        check_taken(&request, Some(&views))?;
        Ok((request, outputs))
    }

    /// The call as it was generated, for the operation to make valid.
    fn draft(&self, entry: &Entry) -> Result<TestCall> {
        let Case { shape, settings, parameters, seed, .. } = self.case;
        let axes = settings.as_ref().and_then(|settings| settings.axes.as_deref());
        let options = Options {
            axes: Axes::from(axes.unwrap_or_default()).resolve(shape.len())?,
            parameters: parameters.clone(),
            signature: Some(entry.signature.clone()),
            ..Options::default()
        };
        let inputs = self.case.inputs().map(|leaves| TestInput::array(shape, leaves[0].dtype));
        Ok(TestCall::new(inputs.collect(), options, *seed))
    }

    fn reduce(&mut self, settings: &Settings, elements: Option<&Expr>) -> Result<Reduce> {
        let mut reduce = settings.axes.as_deref().map_or_else(Reduce::all, Reduce::over);
        reduce = settings.dtype.into_iter().fold(reduce.ddof(settings.ddof), Reduce::dtype);
        reduce = if settings.keepdims { reduce.keepdims() } else { reduce };
        reduce = if settings.skip_nan { reduce.skip_nan() } else { reduce };
        if let (true, Some(axes), Some(elements)) = (settings.given_mean, &settings.axes, elements)
        {
            let kept = elements.shape()?.iter().zip(0..).filter(|(_, axis)| !axes.contains(axis));
            let shape: Vec<_> = kept.map(|(&extent, _)| extent).collect();
            let (gpu, rng) = (self.gpu, &mut self.rng);
            let mean = if self.case.operands[0].form == Form::Virtual {
                gpu.splat(rng.f32(), shape, DType::F32)?
            } else {
                let element = |rng: &mut Rng, _, _| rng.f32().into();
                Placed::new(gpu, rng, &shape, DType::F32, Form::Strided, element)?.view
            };
            reduce = reduce.mean(&mean);
        }
        Ok(reduce)
    }

    /// No element is left out, unless the operation knows of selections.
    fn selecting(
        &mut self,
        mut reduce: Reduce,
        settings: &Settings,
        shape: &[usize],
        signature: &Signature,
    ) -> Result<Reduce> {
        let axes = Axes::from(settings.axes.as_deref().unwrap_or_default()).resolve(shape.len())?;
        let (selected, has_gaps) =
            (&signature.selector_shape(shape, axes), signature.notes.knows_selection);
        let leaf = |rng: &mut Rng, dtype| {
            let form = [Form::Dense, Form::Shifted, Form::Strided, Form::Broadcast][rng.usize(..4)];
            Leaf { dtype, form, data: Data::Uniform, computed: rng.bool() }
        };
        if let Some(dtype) = settings.selection.weights {
            let leaf = leaf(&mut self.rng, dtype);
            // The parameter, if the case has it, comes before this kind.
            reduce = reduce
                .weights(self.operand(leaf, selected, Some(&(0.0..=4.0)))?)
                .weighting(Weighting::Frequency);
        }
        if settings.selection.mask {
            let leaf = leaf(&mut self.rng, DType::Bool);
            reduce = reduce.mask(self.operand(leaf, selected, None)?);
        }
        if let Some(groups) = settings.selection.groups {
            let axis =
                settings.axes.iter().flatten().next().and_then(|&axis| shape.get(axis as usize));
            let dtype = [DType::I32, DType::U32, DType::I64][self.rng.usize(..3)];
            let (leaf, shape) = (leaf(&mut self.rng, dtype), [axis.copied().unwrap_or(0)]);
            let keys = if has_gaps {
                self.indices(leaf, &shape, Bound::Keys(groups))?
            } else {
                self.operand(leaf, &shape, Some(&(0.0..=groups as f64 - 1.0)))?
            };
            reduce = reduce.by(keys, groups);
            if self.rng.u8(..4) == 0 {
                reduce = reduce.drop_out_of_range();
            }
        }
        Ok(reduce)
    }

    /// The first input: the case's steps, on these operands.
    fn expression(&mut self, leaves: &[Leaf], shape: &[usize]) -> Result<Expr> {
        let operand = |&leaf| self.operand(leaf, shape, None);
        let mut values = leaves.iter().map(operand).collect::<Result<Vec<_>>>()?;
        let mut current = values[0].clone();
        for (function, others) in &self.case.steps {
            let arguments = [current].into_iter().chain(others.map(|at| values[at].clone()));
            current = Expr::apply(function, arguments.take(function.arity()));
            values.push(current.clone());
        }
        Ok(current)
    }

    /// Now and then, the same elements by way of a `take`, which may have an index out of range.
    fn perhaps_taken(&mut self, elements: Expr) -> Result<Expr> {
        // It has numbers of its own, so that the rest of the case does not depend on it.
        let (mut rng, shape) = (Rng::with_seed(!self.case.seed), elements.shape()?);
        if shape.is_empty() || shape.contains(&0) || rng.u8(..CASES_PER_TAKE) != 0 {
            return Ok(elements);
        }
        let axis = rng.usize(..shape.len());
        let bound = Bound::Indices(shape[axis]);
        // A mask or keys might leave the stray out.
        let selection = self.case.settings.as_ref().map(|settings| settings.selection);
        let selects = selection.is_some_and(|own| own.mask || own.groups.is_some());
        let stray = (rng.bool() && !selects).then(|| rng.usize(..shape[axis]));
        let index = |rng: &mut Rng, at, count| match at {
            _ if at >= count || Some(at) == stray => indices::outside(bound, DType::I32, rng),
            _ => Scalar::Integer(at as i128 - if rng.bool() { count as i128 } else { 0 }),
        };
        let placed =
            Placed::new(self.gpu, &mut rng, &[shape[axis]], DType::I32, Form::Dense, index)?;
        self.fault_of_take = stray.map(|_| bound.error("take"));
        Ok(elements.take(axis as isize, placed.view))
    }

    /// Indices or keys, of which some may be outside `bound`. All that lie around them in memory are.
    fn indices(&mut self, leaf: Leaf, shape: &[usize], bound: Bound) -> Result<Expr> {
        let strays = Strays::draw(&mut self.rng);
        self.filled(leaf, shape, |rng, index, count| {
            let is_stray = match leaf.form {
                Form::Virtual => strays != Strays::None,
                _ => index >= count || strays.has(index, count, rng),
            };
            if is_stray {
                return indices::outside(bound, leaf.dtype, rng);
            }
            indices::inside(
                bound,
                leaf.data.element(rng, leaf.dtype, index, count),
                leaf.dtype,
                rng,
            )
        })
    }

    fn operand(
        &mut self,
        leaf: Leaf,
        shape: &[usize],
        valid: Option<&RangeInclusive<f64>>,
    ) -> Result<Expr> {
        self.filled(leaf, shape, |rng, index, count| {
            let value = leaf.data.element(rng, leaf.dtype, index, count);
            valid.map_or(value, |valid| within(valid, value, leaf.dtype, rng))
        })
    }

    /// An operand in the leaf's form, whose memory `element(rng, index, count)` fills.
    fn filled(
        &mut self,
        Leaf { dtype, form, computed, .. }: Leaf,
        shape: &[usize],
        element: impl Fn(&mut Rng, usize, usize) -> Scalar,
    ) -> Result<Expr> {
        let (gpu, rng) = (self.gpu, &mut self.rng);
        let stored_shape = match form {
            Form::Number => return Ok(element(rng, 1, 1).into()),
            Form::Virtual => return Ok(gpu.splat(element(rng, 1, 1), shape, dtype)?.into()),
            Form::Single => Vec::new(),
            Form::Broadcast => {
                shape.iter().map(|&extent| if rng.bool() { extent } else { 1 }).collect()
            }
            _ => shape.to_vec(),
        };
        let placed = Placed::new(gpu, rng, &stored_shape, dtype, form, element)?;
        let view = match form {
            Form::Broadcast => placed.view.broadcast_to(shape)?,
            _ => placed.view.clone(),
        };
        self.inputs.push(placed);
        Ok(if computed { view.cast(dtype) } else { view.into() })
    }

    fn sorted(&mut self, leaf: Leaf, TestInput { shape, dtype, .. }: &TestInput) -> Result<Expr> {
        let len = shape.iter().product();
        // Edges far from crowded elements would put them all in one bin.
        let data = match self.case.operands[0].data {
            near @ Data::Near(_) => near,
            _ => leaf.data,
        };
        let mut elements: Vec<_> =
            (0..len).map(|at| data.element(&mut self.rng, *dtype, at, len)).collect();
        elements.sort_by(|&a, &b| in_order(a, b));
        let element = |_: &mut Rng, at: usize, _| elements.get(at).copied().unwrap_or(0.into());
        let form = if leaf.form == Form::Dense { Form::Dense } else { Form::Shifted };
        let placed = Placed::new(self.gpu, &mut self.rng, shape, *dtype, form, element)?;
        let view = placed.view.clone();
        self.inputs.push(placed);
        Ok(if leaf.computed { view.cast(*dtype) } else { view.into() })
    }

    fn judge(&self, request: &Request<'_>, outputs: &[Placed]) -> Result<Outcome> {
        let expected = request.references()?;
        let mut tolerances = expected.iter().flatten().map(Estimate::tolerance).peekable();
        if tolerances.peek().is_some() && tolerances.all(|tolerance| tolerance == f64::INFINITY) {
            return Ok(Outcome::Vacuous);
        }
        // Other threads may be using the context, so this call has a word of its own.
        let faults = self.gpu.raw_device().own_fault_word()?;
        let due: Vec<_> =
            request.expected_fault()?.into_iter().chain(self.fault_of_take.clone()).collect();
        let _reporting = Reporting::Into(faults.buffer().clone()).enter();
        let mut results = Vec::new();
        if outputs.is_empty() {
            for result in request.run_all()? {
                results.push((result.to_scalars()?, result.dtype()));
            }
        } else {
            request.run_all_into(&outputs.iter().map(|output| &output.view).collect::<Vec<_>>())?;
            for output in outputs {
                match output.read_back()? {
                    Ok(elements) => results.push((elements, output.view.dtype())),
                    Err(place) => {
                        let problem = format!(
                            "it wrote outside its output, at element {place} of the buffer"
                        );
                        return Ok(Outcome::Failed(problem));
                    }
                }
            }
        }
        // Reading a result with no elements waits for nothing.
        self.gpu.flush()?.wait()?;
        if let Some(problem) = indices::judge(faults.take().err(), &due) {
            return Ok(Outcome::Failed(problem));
        }
        for input in &self.inputs {
            if !input.is_unchanged()? {
                return Ok(Outcome::Failed("it changed an input".to_owned()));
            }
        }
        for (position, ((actual, dtype), expected)) in results.iter().zip(&expected).enumerate() {
            if let Some(problem) = compare(actual, expected, *dtype) {
                let place = (results.len() > 1).then(|| format!("in result {position}, "));
                return Ok(Outcome::Failed(place.unwrap_or_default() + &problem));
            }
        }
        Ok(Outcome::Passed)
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
