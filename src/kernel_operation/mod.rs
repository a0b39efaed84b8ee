//! Makes an operation of a linked kernel and a reference on the host.

mod pattern;
mod point;

pub use point::Point;

use crate::dispatch::{NamedLaunch, parameter_of};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Input, Kernel};
use crate::layout::Axes;
use crate::link::{DeclaredParameter, KernelForm};
use crate::program::Estimate;
use crate::registry::{
    Algorithm, AlgorithmBuilder, Call, Class, Family, Operation, Options, Parameter, Registry,
    Signature, TestCall, Value,
};
use pattern::Pattern;
use point::Scene;
use std::ops::RangeInclusive;

/// Tuning checks this many elements of a larger result, since a reference may take long for each.
const SAMPLED_ELEMENTS: usize = 2048;

type Reference = dyn Fn(&Point<'_>) -> Estimate + Send + Sync;

/// An operation that is a [linked kernel](Kernel::linked) with a name and a reference. It can be called by that name,
/// checked by the kit, tuned, and run by the command.
///
/// Its inputs, parameters and results are those that the kernel declares, and each result has its slot's dtype. Unless it is given
/// [`shapes`](Self::shapes), the inputs are broadcast to one shape, which the results have too, and a call can name the axes
/// of the grid or of the lines.
#[must_use]
pub struct KernelOperation {
    name: String,
    kernel: Kernel,
    reference: Box<Reference>,
    shapes: Option<String>,
    parameters: Vec<Parameter>,
    valid_values: Vec<(String, RangeInclusive<f64>)>,
    algorithm: AlgorithmBuilder,
    family: Option<Family>,
}

/// A [`KernelOperation`] whose parts have been found to agree.
struct Registered {
    name: String,
    kernel: Kernel,
    reference: Box<Reference>,
    pattern: Option<Pattern>,
    signature: Signature,
    /// For each input, the values that may be made up for it, if not all will do.
    valid_values: Vec<Option<RangeInclusive<f64>>>,
}

impl KernelOperation {
    /// The operation `name`, whose one algorithm, `kernel`, launches `kernel`. `reference` computes one element of a result on the host.
    pub fn new(
        name: impl Into<String>,
        kernel: Kernel,
        reference: impl Fn(&Point<'_>) -> Estimate + Send + Sync + 'static,
    ) -> Self {
        let (shapes, parameters, valid_values, family) = Default::default();
        let (reference, algorithm) = (Box::new(reference), AlgorithmBuilder::new("kernel"));
        Self {
            name: name.into(),
            kernel,
            reference,
            shapes,
            parameters,
            valid_values,
            algorithm,
            family,
        }
    }

    /// States the last axes of each input and result, as NumPy does for a generalised function: `(m,k),(k,n)->(m,n)` for a product, or
    /// `(n)->()` for a statistic of each row. An extent is a name, a number, or the name of an integer parameter. That of a result can also
    /// be like `n+1`, `n-2`, `n*2` or `n/2`, which rounds up. Any axes in front
    /// are batches, which are broadcast.
    pub fn shapes(self, pattern: impl Into<String>) -> Self {
        Self { shapes: Some(pattern.into()), ..self }
    }

    /// Gives one of the kernel's parameters a default, a range or values to try; or adds one for the [`shapes`](Self::shapes). Otherwise a
    /// parameter takes whatever its GLSL type holds, and must be given unless it is a flag.
    pub fn parameter(mut self, parameter: impl Into<Parameter>) -> Self {
        self.parameters.push(parameter.into());
        self
    }

    /// Has the kit and the tuner make up only these values for an input, such as indices or lengths.
    pub fn valid_values(mut self, input: impl Into<String>, values: RangeInclusive<f64>) -> Self {
        self.valid_values.push((input.into(), values));
        self
    }

    /// Has the kernel come in a variant for each combination of these values of its constants.
    pub fn family(self, family: Family) -> Self {
        Self { family: Some(family), ..self }
    }

    /// Has the kernel be launched by this algorithm, for another name, a predicate, or a higher level than `Fast`. Its hooks
    /// must be [pure](Registry::add_pure).
    pub fn algorithm(self, algorithm: AlgorithmBuilder) -> Self {
        Self { algorithm, ..self }
    }

    /// Adds the operation and its algorithm.
    ///
    /// # Errors
    /// The name is taken; or the kernel has no input or no output; or the shapes, a parameter or the family do not fit it.
    pub fn register(self, registry: &mut Registry) -> Result<()> {
        let (operation, algorithm) = self.finish()?;
        let name = operation.name.clone();
        registry.add_operation(operation)?;
        registry.add_pure(|registry| registry.add_algorithm(&name, algorithm))
    }

    /// Puts the operation and its algorithm in the place of those that were registered under their names, as after reloading a shader.
    /// Give it all its settings again. Other algorithms stay, with their own code. If the code has changed, a profile's timings of it no longer count.
    ///
    /// # Errors
    /// There are none of those names, or as for [`Self::register`].
    pub fn replace(self, registry: &mut Registry) -> Result<()> {
        let (operation, algorithm) = self.finish()?;
        let name = operation.name.clone();
        registry.algorithm(&name, algorithm.name())?;
        registry.replace_operation(operation)?;
        registry.add_pure(|registry| registry.replace_algorithm(&name, algorithm))
    }

    fn finish(self) -> Result<(Registered, impl Algorithm)> {
        NamedLaunch::check_kernel(&self.kernel)?;
        let (names, refuse) =
            (&self.kernel.declared.names, |cause| Error::invalid(&self.name, cause));
        let pattern = self
            .shapes
            .as_deref()
            .map(|text| Pattern::parse(text, &self.kernel, &self.parameters))
            .transpose()
            .map_err(refuse)?;
        let signature = self.signature(pattern.as_ref()).map_err(refuse)?;
        if let Some((name, _)) =
            self.valid_values.iter().find(|(name, _)| !signature.takes_input(name))
        {
            return Err(refuse(format!(
                "it has no input `{name}`; its inputs are {:?}",
                signature.input_names()
            )));
        }
        let valid_for = |input: &str| {
            self.valid_values
                .iter()
                .rfind(|(name, _)| name == input)
                .map(|(_, valid)| valid.clone())
        };
        let valid_values = names.inputs().map(|slot| valid_for(slot.name)).collect();
        let Self { name, kernel, reference, mut algorithm, family, .. } = self;
        if let Some(family) = family {
            algorithm = algorithm.variants(family.variants()?);
        }
        let algorithm = algorithm.launching(kernel.clone())?;
        Ok((Registered { name, kernel, reference, pattern, signature, valid_values }, algorithm))
    }

    fn signature(&self, pattern: Option<&Pattern>) -> Result<Signature, String> {
        let names = &self.kernel.declared.names;
        let mut signature = Signature::new(names.inputs().map(|slot| slot.name))
            .results(names.outputs().map(|slot| slot.name));
        signature = match (pattern, self.kernel.declared.form) {
            (Some(pattern), _) => pattern.noted_in(signature),
            _ if signature.required == 0 => {
                return Err(
                    "its kernel has no input to take a shape from; give it `shapes`".to_owned()
                );
            }
            (None, KernelForm::Grid(rank)) => signature.broadcast().over_axes(Axes::last(rank)),
            (None, _) => signature.broadcast().along_axis(-1),
        };
        for declared in &names.parameters {
            let given = self.parameters.iter().rfind(|own| own.name() == declared.name);
            signature = signature.parameter(with_trials(
                given.cloned().unwrap_or_else(|| parameter_of(declared)),
                declared,
            ));
        }
        for parameter in self
            .parameters
            .iter()
            .filter(|own| names.parameters.iter().all(|declared| declared.name != own.name()))
        {
            let name = parameter.name();
            if !signature.notes.sizing_parameters.contains(&name) {
                return Err(format!(
                    "neither its kernel nor its shapes have the parameter `{name}`"
                ));
            }
            signature = signature.parameter(with_trials(
                parameter.clone(),
                &DeclaredParameter { name, dtype: DType::U32, count: 1 },
            ));
        }
        Ok(signature)
    }
}

/// `parameter`, with values for the kit to try if it has none: a few ordinary ones, and the ends of a short range.
fn with_trials(parameter: Parameter, declared: &DeclaredParameter) -> Parameter {
    const SHORT: f64 = 4096.0;
    if !parameter.trials.is_empty() {
        return parameter;
    }
    let usual = if declared.dtype.is_float() {
        [0.25, 2.0, -1.5, 0.0].map(Value::from)
    } else {
        [3, 1, -2, 0].map(Value::from)
    };
    let ends = parameter.range.filter(|[low, high]| high.to_f64() - low.to_f64() <= SHORT);
    let ends = ends.into_iter().flat_map(|[low, high]| [high, low]).map(Value::from);
    let mut items = Vec::new();
    for item in usual.into_iter().chain(ends).filter_map(|item| parameter.admit(&item)) {
        items.extend((!items.contains(&item)).then_some(item));
    }
    // The components of a vector differ, so that a kernel which swaps them is found out.
    let vector = |first| {
        Value::List(items.iter().cycle().skip(first).take(declared.count).cloned().collect())
    };
    let trials: Vec<_> = (0..items.len())
        .map(|at| if declared.count > 1 { vector(at) } else { items[at].clone() })
        .collect();
    parameter.trying(trials)
}

impl Operation for Registered {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (dtypes, wanted) =
            (self.kernel.declared.names.outputs().map(|slot| slot.dtype), self.kernel.axis_count());
        let shapes = match (&self.pattern, options.axes.iter().count()) {
            (Some(pattern), _) => pattern.results(&self.name, inputs, options)?,
            (None, given) if given == wanted => {
                vec![inputs[0].shape().to_vec(); self.signature.results.len()]
            }
            (None, given) => {
                return Err(Error::invalid(
                    &self.name,
                    format!("its grid takes {wanted} of the axes, and was given {given}"),
                ));
            }
        };
        Ok(shapes.into_iter().zip(dtypes).collect())
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let scene = Scene::new(call, &self.kernel, inputs);
        let result = |output: usize| {
            (0..call.outputs()[output].layout().len())
                .map(|at| (self.reference)(&scene.point(output, at)))
                .collect()
        };
        (0..call.outputs().len()).map(result).collect()
    }

    fn some_references(
        &self,
        call: &Call<'_>,
        inputs: &[Vec<Estimate>],
    ) -> Option<Vec<(usize, Estimate)>> {
        let [output] = call.outputs() else { return None };
        let len = Some(output.layout().len()).filter(|&len| len > SAMPLED_ELEMENTS)?;
        // Multiples of the golden ratio fall evenly, and in step with no row or tile.
        let spread = (0..SAMPLED_ELEMENTS as u64).map(|step| {
            ((u128::from(step.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * len as u128) >> 64) as usize
        });
        let (chosen, scene) = (
            std::collections::BTreeSet::from_iter(spread.chain([len - 1])),
            Scene::new(call, &self.kernel, inputs),
        );
        Some(chosen.into_iter().map(|at| (at, (self.reference)(&scene.point(0, at)))).collect())
    }

    fn test_call(&self, call: &mut TestCall) {
        // A parameter that is an extent gets the kit's lengths too, or no output would reach a second workgroup.
        let is_extent =
            |own: &&Parameter| self.signature.notes.sizing_parameters.contains(&own.name());
        for parameter in self.signature.parameters().iter().filter(is_extent) {
            let extent = call.extent(call.options().parameter(parameter.name()).unwrap_or(1));
            if let Some(value) = parameter.admit(&(extent as u64).into()) {
                call.set_parameter(parameter.name(), value);
            }
        }
        if let Some(pattern) = &self.pattern {
            pattern.make_valid(call);
        }
    }

    fn valid_values(&self, _: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        self.valid_values.get(input)?.clone()
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let (shape, axes) = (call.output().shape(), call.options().axes);
        let (batches, extents) = match &self.pattern {
            Some(pattern) => pattern.sizes(call)?,
            None => (
                axes.reduce(shape, false).iter().product(),
                axes.iter().map(|axis| shape[axis]).collect(),
            ),
        };
        // A class has three sizes, so any further ones count with the first.
        let (outer, last_two) =
            extents.split_at(extents.len().saturating_sub(2).max(1).min(extents.len()));
        let size = |at: usize| last_two.get(at).copied().unwrap_or(1);
        let first = outer.iter().copied().fold(1, usize::saturating_mul);
        Some(Class::of(call)?.sized(first, size(0), size(1)).batched(batches))
    }
}

impl std::fmt::Debug for KernelOperation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "KernelOperation({})", self.name)
    }
}
