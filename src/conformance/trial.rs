//! Runs one case on the device, and judges what comes back.

use super::case::{Case, Form, Leaf, Settings};
use super::coverage::{Trait, traits};
use super::data::{Data, Valid, poison, within};
use super::indices::{self, Strays};
use super::mismatch::{first_wrong, pattern};
use super::placing::Placed;
use super::{Check, Problem};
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

pub(super) enum Outcome {
    Passed,
    /// The operation gives the call no meaning.
    Invalid(String),
    /// The algorithm does not take the call, for this reason.
    Refused(String),
    /// The reference allows any result, so there is nothing to check.
    Vacuous,
    Failed(Fault),
}

/// What went wrong in a call.
pub(super) struct Fault {
    pub(super) problem: String,
    /// Where the wrong elements lie, if there are such.
    pub(super) pattern: Option<String>,
}

/// A case that the algorithm takes, as its operation has made it.
pub(super) struct Description {
    pub(super) text: String,
    /// The extents that the operation asked for.
    pub(super) extents: Vec<usize>,
}

/// One case, with its arrays on the device.
struct Trial<'a> {
    gpu: &'a Context,
    case: &'a Case,
    rng: Rng,
    inputs: Vec<Placed>,
    /// Empty if the call allocates its own results.
    outputs: Vec<Placed>,
    /// The error of a `take` in the first input, if that has an index out of range.
    fault_of_take: Option<Error>,
    /// The extents that the operation asked for.
    extents: Vec<usize>,
    /// What is true of the call, once that has been found valid.
    traits: Vec<Trait>,
}

pub(super) fn run(gpu: &Context, check: &Check, case: &Case) -> Outcome {
    run_for_coverage(gpu, check, case).0
}

/// [`run`], which also says what was true of the call, if it was valid.
pub(super) fn run_for_coverage(gpu: &Context, check: &Check, case: &Case) -> (Outcome, Vec<Trait>) {
    let mut trial = Trial::new(gpu, case);
    let outcome = match trial.set_up(check) {
        Ok(request) => trial.judge(&request).unwrap_or_else(|problem| outcome_of(gpu, &problem)),
        Err(Error::UnsuitableAlgorithm { reason, .. }) => Outcome::Refused(reason),
        Err(error) => Outcome::Invalid(error.to_string()),
    };
    (outcome, trial.traits)
}

fn outcome_of(gpu: &Context, problem: &Problem) -> Outcome {
    match problem.downcast_ref() {
        // An extension's function need not have a form for every dtype.
        Some(Error::UnsupportedDType { operation, cause, .. }) if !is_built_in(gpu, operation) => {
            Outcome::Refused(cause.clone())
        }
        _ => Outcome::Failed(Fault { problem: problem.to_string(), pattern: None }),
    }
}

/// The candidates for the case, if it is a valid call that the check's algorithm takes.
pub(super) fn explain(gpu: &Context, check: &Check, case: &Case) -> Option<Explanation> {
    let mut trial = Trial::new(gpu, case);
    let (request, views) = (trial.set_up(check).ok()?, trial.output_views());
    if views.is_empty() { request.explain().ok() } else { request.explain_all_into(&views).ok() }
}

/// The call that the case stands for, if it is valid and the check's algorithm takes it.
pub(super) fn describe(gpu: &Context, check: &Check, case: &Case) -> Option<Description> {
    let mut trial = Trial::new(gpu, case);
    let text = trial.set_up(check).ok()?.described(|call| Ok(call.to_string())).ok()?;
    Some(Description { text, extents: trial.extents })
}

/// The lengths at which the work of the algorithm's kernels changes, in this case.
pub(super) fn edges(gpu: &Context, check: &Check, case: &Case) -> Vec<usize> {
    let _silence = Reporting::Off.enter();
    Trial::new(gpu, case).set_up(check).and_then(|request| request.edges()).unwrap_or_default()
}

/// The variants that the algorithm offers for the case, and whether it is built in.
pub(super) fn variants(gpu: &Context, check: &Check, case: &Case) -> Result<(Vec<Variant>, bool)> {
    Trial::new(gpu, case).set_up(check)?.with_last_call(None, |encoder, call| {
        let candidate = encoder.chosen(call)?;
        Ok((
            call.ask(candidate, |algorithm| algorithm.variants(call))?,
            call.entry.slots[candidate.slot].is_built_in(),
        ))
    })
}

fn check_taken(request: &Request<'_>, outputs: Option<&[&Array]>) -> Result<()> {
    request.with_last_call(outputs, |encoder, call| encoder.chosen(call).map(drop))
}

/// Whether `name` is that of a built-in function, and no extension has taken it.
fn is_built_in(gpu: &Context, name: &str) -> bool {
    let registry = gpu.registry();
    let mut entries = functions::ALL.iter().filter_map(|function| registry.entry_of(function));
    entries.any(|entry| entry.name() == name)
}

impl<'a> Trial<'a> {
    fn new(gpu: &'a Context, case: &'a Case) -> Self {
        let rng = Rng::with_seed(case.seed);
        Self {
            gpu,
            case,
            rng,
            inputs: Vec::new(),
            outputs: Vec::new(),
            fault_of_take: None,
            extents: Vec::new(),
            traits: Vec::new(),
        }
    }

    fn output_views(&self) -> Vec<&Array> {
        self.outputs.iter().map(|output| &output.view).collect()
    }

    /// Makes the case's arrays, and gives its request at the highest level that the algorithm takes it at.
    fn set_up(&mut self, check: &'a Check) -> Result<Request<'a>> {
        let registry = self.gpu.registry();
        let entry = registry.entry(&check.operation)?;
        let (signature, mut call) = (&entry.signature, self.draft(entry)?);
        let drafts = call.inputs.clone();
        call.extents.clone_from(&self.case.extents);
        entry.operation.test_call(&mut call);
        self.extents.clone_from(&call.extents);

        let first_shape = call.inputs.first().map_or(&[][..], |first| &first.shape);
        let bounded = signature.hooks.bounded.and_then(|find| find(first_shape, &call.options));
        let mut inputs = Vec::new();
        for (position, leaves) in self.case.inputs().take(call.inputs.len()).enumerate() {
            let wanted = &call.inputs[position];
            let valid = entry.operation.valid_values(&call, position);
            // The steps of an expression would change the dtype and the values.
            let is_free = valid.is_none() && wanted.dtype == drafts[position].dtype;
            inputs.push(match wanted.number {
                Some(number) => number.into(),
                None if wanted.is_sorted => self.sorted(leaves[0], wanted)?,
                None if wanted.has_matrices => {
                    let entries =
                        super::matrices::batch(&mut self.rng, &wanted.shape, wanted.dtype);
                    self.holding(
                        leaves[0],
                        wanted,
                        &Vec::from_iter(entries.into_iter().map(Scalar::Float)),
                    )?
                }
                None if is_free && position == 0 => {
                    let elements = self.expression(leaves, &wanted.shape)?;
                    self.perhaps_taken(elements)?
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
                request.algorithm(name).variant(check.variant.clone().with_level(Accuracy::Fast));
        }
        let mut rng = Rng::with_seed(self.case.seed.rotate_left(32));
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
            let reduce = self.reduce(settings, inputs.first(), signature)?;
            let at = |level| request.clone().reduce(reduce.clone().accuracy(level));
            let is_taken =
                |own: &Request<'_>| check.algorithm.is_some() && check_taken(own, None).is_ok();
            let stricter = [Accuracy::Exact, Accuracy::Compensated].map(at);
            request = stricter.into_iter().find(is_taken).unwrap_or_else(|| at(Accuracy::Fast));
        }
        self.traits = request.described(|call| Ok(traits(&call, self.case, &check.variant)))?;
        check_taken(&request, None)?;

        let Some(form) = self.case.output else { return Ok(request) };
        for (shape, dtype) in request.shapes_and_dtypes()? {
            let element = |_: &mut Rng, _, _| poison(dtype);
            self.outputs.push(Placed::new(self.gpu, &mut self.rng, &shape, dtype, form, element)?);
        }
        check_taken(&request, Some(&self.output_views()))?;
        Ok(request)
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

    /// The options of the call, with any given mean, weights, mask, keys and ranges for its `elements`.
    fn reduce(
        &mut self,
        settings: &Settings,
        elements: Option<&Expr>,
        signature: &Signature,
    ) -> Result<Reduce> {
        let Settings { keepdims, skip_nan, dtype, ddof, .. } = *settings;
        let over = settings.axes.as_deref().map_or_else(Reduce::all, Reduce::over);
        let mut reduce = Reduce { keepdims, skip_nan, dtype, ..over.ddof(ddof) };
        let Some(shape) = elements.map(Expr::shape).transpose()? else { return Ok(reduce) };
        let axes = Axes::from(settings.axes.as_deref().unwrap_or_default()).resolve(shape.len())?;
        if settings.given_mean && settings.axes.is_some() {
            let (gpu, rng, shape) = (self.gpu, &mut self.rng, axes.reduce(shape, false));
            let mean = if self.case.operands[0].form == Form::Virtual {
                gpu.splat(rng.f32(), shape, DType::F32)?
            } else {
                let element = |rng: &mut Rng, _, _| rng.f32().into();
                Placed::new(gpu, rng, &shape, DType::F32, Form::Strided, element)?.view
            };
            reduce = reduce.mean(&mean);
        }

        let selected = &signature.selector_shape(shape, axes);
        let leaf = |rng: &mut Rng, dtype| {
            let form = [Form::Dense, Form::Shifted, Form::Strided, Form::Broadcast][rng.usize(..4)];
            Leaf { dtype, form, data: Data::Uniform, computed: rng.bool() }
        };
        if let Some(dtype) = settings.selection.weights {
            let leaf = leaf(&mut self.rng, dtype);
            let weights = self.operand(leaf, selected, Some(&(0.0..=4.0)))?;
            // If the case has the `weighting` parameter, that overrides this.
            reduce = reduce.weights(weights).weighting(Weighting::Frequency);
        }
        if settings.selection.mask {
            let leaf = leaf(&mut self.rng, DType::Bool);
            reduce = reduce.mask(self.operand(leaf, selected, None)?);
        }
        if let Some(groups) = settings.selection.groups {
            let extent = axes.iter().next().map_or(0, |axis| shape[axis]);
            let dtype = [DType::I32, DType::U32, DType::I64][self.rng.usize(..3)];
            let (leaf, shape) = (leaf(&mut self.rng, dtype), [extent]);
            // Only a reference that knows of selections can leave out elements whose keys are out of range.
            let keys = if signature.notes.knows_selection {
                self.indices(leaf, &shape, Bound::Keys(groups))?
            } else {
                self.operand(leaf, &shape, Some(&(0.0..=groups as f64 - 1.0)))?
            };
            reduce = reduce.by(keys, groups);
            if self.rng.u8(..4) == 0 {
                reduce = reduce.drop_out_of_range();
            }
        }
        if let Some((count, axis)) = settings.selection.ranges.zip(axes.iter().next()) {
            let are_whole = !signature.notes.knows_selection;
            reduce = super::ranges::within(
                self.gpu,
                &mut self.rng,
                reduce,
                (shape, axis),
                count,
                are_whole,
            )?;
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

    /// If the case says so, passes `elements` through a `take` that keeps them all, or that has an index out of range.
    fn perhaps_taken(&mut self, elements: Expr) -> Result<Expr> {
        // This has a generator of its own, so that the rest of the case does not depend on it.
        let (mut rng, shape) = (Rng::with_seed(self.case.seed.rotate_left(16)), elements.shape()?);
        if shape.is_empty() || shape.contains(&0) || !self.case.is_taken {
            return Ok(elements);
        }
        let axis = rng.usize(..shape.len());
        let bound = Bound::Indices(shape[axis]);
        // A mask, keys or ranges might leave the stray out.
        let selection = self.case.settings.as_ref().map(|settings| settings.selection);
        let selects = selection.is_some_and(|own| own.mask || own.entries().is_some());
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

    /// Makes indices or keys, of which some may be outside `bound`. The memory around them is always outside it, so
    /// that a kernel which reads too far reports a false error.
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
            let value = leaf.data.element(rng, leaf.dtype, index, count);
            indices::inside(bound, value, leaf.dtype, rng)
        })
    }

    fn operand(&mut self, leaf: Leaf, shape: &[usize], valid: Option<&Valid>) -> Result<Expr> {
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

    fn sorted(
        &mut self,
        leaf: Leaf,
        wanted @ TestInput { shape, dtype, .. }: &TestInput,
    ) -> Result<Expr> {
        let len = shape.iter().product();
        // Edges far from crowded elements would put them all in one bin.
        let data = match self.case.operands[0].data {
            near @ Data::Near(_) => near,
            _ => leaf.data,
        };
        let mut elements: Vec<_> =
            (0..len).map(|at| data.element(&mut self.rng, *dtype, at, len)).collect();
        elements.sort_by(|&a, &b| in_order(a, b));
        self.holding(leaf, wanted, &elements)
    }

    /// The `wanted` input with these `elements`, in one of the forms that keep their order.
    fn holding(
        &mut self,
        leaf: Leaf,
        TestInput { shape, dtype, .. }: &TestInput,
        elements: &[Scalar],
    ) -> Result<Expr> {
        let element = |_: &mut Rng, at: usize, _| elements.get(at).copied().unwrap_or(0.into());
        let form = if leaf.form == Form::Dense { Form::Dense } else { Form::Shifted };
        self.filled(Leaf { dtype: *dtype, form, ..leaf }, shape, element)
    }

    /// Runs the call, and compares all that it does with the reference.
    fn judge(&self, request: &Request<'_>) -> Result<Outcome, Problem> {
        let expected = request.references()?;
        let mut tolerances = expected.iter().flatten().map(Estimate::tolerance).peekable();
        if tolerances.peek().is_some() && tolerances.all(|tolerance| tolerance == f64::INFINITY) {
            return Ok(Outcome::Vacuous);
        }

        // Other threads may be using the context, so this call reports faults in a word of its own.
        let faults = self.gpu.raw_device().own_fault_word()?;
        let due =
            Vec::from_iter(request.expected_fault()?.into_iter().chain(self.fault_of_take.clone()));
        let _reporting = Reporting::Into(faults.buffer.clone()).enter();
        let mut results = Vec::new();
        if self.outputs.is_empty() {
            for result in request.run_all()? {
                results.push((result.to_scalars()?, result));
            }
        } else {
            request.run_all_into(&self.output_views())?;
            for output in &self.outputs {
                results.push((output.read_back()?, output.view.clone()));
            }
        }
        // Reading an empty result does not wait for the device, and the faults are known only once it is done.
        self.gpu.flush()?.wait()?;
        indices::judge(faults.take().err(), &due)?;
        for input in &self.inputs {
            if !input.is_unchanged()? {
                return Err("it changed an input".into());
            }
        }
        for (position, ((actual, array), expected)) in results.iter().zip(&expected).enumerate() {
            let result =
                if results.len() > 1 { format!("in result {position}, ") } else { String::new() };
            let (shape, dtype) = (array.shape(), array.dtype());
            if actual.len() != expected.len() {
                return Err(format!(
                    "{result}it has {} elements, and the reference {}",
                    actual.len(),
                    expected.len()
                )
                .into());
            }
            if let Some(problem) = first_wrong(actual, expected.iter().enumerate(), shape, dtype) {
                let pattern = Some(pattern(actual, expected, shape, dtype));
                return Ok(Outcome::Failed(Fault { problem: result + &problem, pattern }));
            }
        }
        Ok(Outcome::Passed)
    }
}
