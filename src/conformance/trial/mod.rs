//! Runs one case on the device, and judges what comes back.

mod operands;

use super::case::{Case, Leaf};
use super::coverage::{Trait, traits};
use super::data::poison;
use super::indices::{self};
use super::mismatch::{first_wrong, pattern};
use super::placing::Placed;
use super::{Check, Problem};
use crate::array::{Array, Context, Request};
use crate::dispatch::{Explanation, Reporting};
use crate::dtype::Scalar;
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Variant};
use crate::layout::Axes;
use crate::ops::elementwise::functions;
use crate::program::Estimate;
use crate::registry::{Entry, Options, TestCall, TestInput};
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
        Err(error @ Error::AlgorithmFailed { .. }) => outcome_of(gpu, &error.into()),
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
