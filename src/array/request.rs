//! Calling an operation by its name.

use super::trace::Called;
use super::{Array, Context, Expr, Origin, Reduce};
use crate::dispatch::{Encoder, Explanation, is_neither_number_nor_array, time_to_choose};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::{Accuracy, Input, Operand, Variant};
use crate::ops::reduce::ambiguous_weights;
use crate::registry::{Autodiff, Call, Entry, Inputs, Kind, Options, Outputs, Signature, Value};
use smallvec::{SmallVec, smallvec};
use std::borrow::Cow;
use std::time::Duration;

/// A call of any registered operation, which can be run or explained.
///
/// ```
/// # use vkarray::{Context, DType};
/// # fn main() -> vkarray::Result<()> {
/// let gpu = Context::new()?;
/// let x = gpu.ones([100, 64], DType::F32)?;
/// let request = gpu.request("sum").operand(&x).reduce(0);
/// println!("{}", request.explain()?);
/// let sums = request.algorithm("strided-narrow").run()?;
/// assert_eq!(sums.to_vec::<f32>()?, [100.0; 64]);
///
/// let y = gpu.array(&[1.0f32, 3.0], [2])?;
/// assert_eq!(gpu.request("var").operand(&y).parameter("ddof", 0).run()?.item::<f32>()?, 1.0);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Request<'a> {
    pub(crate) context: &'a Context,
    pub(crate) operation: &'a str,
    pub(crate) operands: SmallVec<[Expr; 3]>,
    pub(crate) reduce: Option<Reduce>,
    pub(crate) parameters: Vec<(String, Value)>,
    algorithm: Option<String>,
    variant: Variant,
    /// Whether an elementwise result goes to an f64 output.
    pub(crate) writes_f64: bool,
}

/// Whether what must be stored before the operation sees it is computed, or only imagined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storing {
    Real,
    Imagined,
}

impl Context {
    /// Starts a call of the operation of this name.
    pub fn request<'a>(&'a self, operation: &'a str) -> Request<'a> {
        Request {
            context: self,
            operation,
            operands: SmallVec::new(),
            reduce: None,
            parameters: Vec::new(),
            algorithm: None,
            variant: Variant::default(),
            writes_f64: false,
        }
    }
}

impl Request<'_> {
    /// Adds the next input: an array, an expression or a number.
    pub fn operand(mut self, operand: impl Into<Expr>) -> Self {
        self.operands.push(operand.into());
        self
    }

    /// Sets the axes and the options that go with them. The default is the operation's: all axes,
    /// for a reduction.
    pub fn reduce(self, reduce: impl Into<Reduce>) -> Self {
        Self { reduce: Some(reduce.into()), ..self }
    }

    /// Sets the one axis to work along, and keeps the other options.
    pub fn axis(mut self, axis: isize) -> Self {
        self.reduce.get_or_insert_default().axes = axis.into();
        self
    }

    /// Asks for this level, in place of the context's, and keeps the other options.
    pub fn accuracy(mut self, accuracy: Accuracy) -> Self {
        let reduce = self.reduce.take().unwrap_or_else(|| {
            let axes = self
                .context
                .registry()
                .signature(self.operation)
                .ok()
                .and_then(Signature::default_axes);
            Reduce::over(axes.unwrap_or_default())
        });
        self.reduce(reduce.accuracy(accuracy))
    }

    /// Sets the [groups](Reduce::by), and keeps the other options.
    pub fn by(mut self, keys: impl Into<Expr>, groups: usize) -> Self {
        self.reduce.get_or_insert_default().by = Some((keys.into(), groups));
        self
    }

    /// Sets the [mask](Reduce::mask), and keeps the other options.
    pub fn mask(mut self, mask: impl Into<Expr>) -> Self {
        self.reduce.get_or_insert_default().mask = Some(mask.into());
        self
    }

    /// Sets the [weights](Reduce::weights), and keeps the other options.
    ///
    /// ```
    /// # let gpu = vkarray::Context::new()?;
    /// let (x, often) = (gpu.array(&[1.0f32, 10.0], [2])?, gpu.array(&[3u8, 2], [2])?);
    /// assert_eq!(gpu.request("sum").operand(&x).weights(&often).run()?.item::<f32>()?, 23.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn weights(mut self, weights: impl Into<Expr>) -> Self {
        self.reduce.get_or_insert_default().weights = Some(weights.into());
        self
    }

    /// Sets one of the parameters that the operation's [`Signature`](crate::extend::Signature) has.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        let name = name.into();
        self.parameters.retain(|(other, _)| *other != name);
        self.parameters.push((name, value.into()));
        self
    }

    /// Pins the algorithm for this call.
    pub fn algorithm(self, name: impl Into<String>) -> Self {
        Self { algorithm: Some(name.into()), ..self }
    }

    /// Sets the variant of the pinned algorithm.
    pub fn variant(self, variant: Variant) -> Self {
        Self { variant, ..self }
    }

    /// Measures how long the dispatcher takes to choose, predicates included. Nothing runs.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub fn time_to_choose(&self) -> Result<Duration> {
        self.described(Storing::Imagined, time_to_choose)
    }

    /// Runs the call of an operation with one result, into a new array.
    ///
    /// # Errors
    /// The operation or the algorithm is unknown, no algorithm suits the call, the operation has
    /// several results, or it refuses its operands or parameters.
    pub fn run(&self) -> Result<Array> {
        let result = self.run_for(Some(1))?.swap_remove(0);
        match &self.reduce {
            Some(Reduce { spreads_groups: true, by: Some((keys, _)), axes, .. }) => {
                let axis = axes.resolve(result.rank())?.iter().next().unwrap_or(0);
                result.take_or(axis as isize, keys.cast(DType::I64), 0).eval()
            }
            _ => Ok(result),
        }
    }

    /// Runs the call, into a new array for each result.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub fn run_all(&self) -> Result<Vec<Array>> {
        Ok(self.run_for(None)?.into_vec())
    }

    /// Runs the call of an operation with two results.
    pub(crate) fn run_pair(&self) -> Result<(Array, Array)> {
        let mut results = self.run_for(Some(2))?;
        let second = results.swap_remove(1);
        Ok((results.swap_remove(0), second))
    }

    /// Runs the call into `output`, which has exactly the result's shape and dtype.
    ///
    /// # Errors
    /// The output differs or cannot be written, or as for [`Self::run`].
    pub fn run_into(&self, output: &Array) -> Result<()> {
        self.run_all_into(&[output])
    }

    /// [`Self::run_into`] with an output for each result. If they overlap, the later is written last.
    ///
    /// # Errors
    /// Also if there are more or fewer outputs than results.
    pub fn run_all_into(&self, outputs: &[&Array]) -> Result<()> {
        let registry = self.context.registry();
        let entry = registry.entry(self.operation)?;
        self.sources().try_for_each(|source| source.refuse_watched(entry.name()))?;
        let given = self.outputs(entry, outputs)?;
        let (inputs, options) = self.adapted(entry, &given).lower(entry, Storing::Real)?;
        self.context.call((&registry, entry), inputs, &options, &given).map(drop)
    }

    /// Lists every candidate with its score or its reason to refuse, and names the one that would
    /// run. Nothing runs.
    ///
    /// # Errors
    /// The operation is unknown, or refuses its operands or parameters.
    pub fn explain(&self) -> Result<Explanation> {
        self.explanation(None)
    }

    /// [`Self::explain`] for [`Self::run_into`].
    ///
    /// # Errors
    /// Also if the output differs or cannot be written.
    pub fn explain_into(&self, output: &Array) -> Result<Explanation> {
        self.explain_all_into(&[output])
    }

    /// [`Self::explain`] for [`Self::run_all_into`].
    ///
    /// # Errors
    /// Also if the outputs differ or cannot be written.
    pub fn explain_all_into(&self, outputs: &[&Array]) -> Result<Explanation> {
        self.explanation(Some(outputs))
    }

    /// The shape and the dtype of the first result. Nothing runs.
    ///
    /// # Errors
    /// The operation is unknown, or refuses its operands or parameters.
    pub fn shape_and_dtype(&self) -> Result<(Vec<usize>, DType)> {
        Ok(self.shapes_and_dtypes()?.swap_remove(0))
    }

    /// The shape and the dtype of each result. Nothing runs.
    ///
    /// # Errors
    /// As for [`Self::shape_and_dtype`].
    pub fn shapes_and_dtypes(&self) -> Result<Vec<(Vec<usize>, DType)>> {
        self.described(Storing::Imagined, |call| {
            Ok(call.outputs().iter().map(|out| (out.shape().to_vec(), out.dtype())).collect())
        })
    }

    /// Gives `look` the call as the operation would see it.
    pub(crate) fn described<T>(
        &self,
        storing: Storing,
        look: impl FnOnce(Call<'_>) -> Result<T>,
    ) -> Result<T> {
        let registry = self.context.registry();
        let entry = registry.entry(self.operation)?;
        let (inputs, options) = self.adapted(entry, &[]).lower(entry, storing)?;
        look(Call::new(entry, self.context.device(), inputs, &options, &[])?)
    }

    fn explanation(&self, outputs: Option<&[&Array]>) -> Result<Explanation> {
        self.with_last_call(outputs, |encoder, call| encoder.explain(call))
    }

    /// Gives `look` the call's last kernel, as its algorithms would see it. Nothing runs.
    pub(crate) fn with_last_call<T>(
        &self,
        outputs: Option<&[&Array]>,
        look: impl FnOnce(&Encoder<'_>, &Call<'_>) -> Result<T>,
    ) -> Result<T> {
        let registry = self.context.registry();
        let entry = registry.entry(self.operation)?;
        let given = outputs.map(|outputs| self.outputs(entry, outputs)).transpose()?;
        let given = given.unwrap_or_default();
        let (inputs, options) = self.adapted(entry, &given).lower(entry, Storing::Imagined)?;
        self.context.encode_with(&registry, |encoder| {
            let call = encoder.last_call(entry, inputs, &options, &given)?;
            look(encoder, &call)
        })
    }

    fn outputs(&self, entry: &Entry, outputs: &[&Array]) -> Result<Outputs> {
        entry.signature.check_output_count(entry.name(), outputs.len())?;
        outputs.iter().map(|output| output.as_output(self.context).cloned()).collect()
    }

    /// Runs the call into new arrays, if it has as many results as are `wanted`.
    fn run_for(&self, wanted: Option<usize>) -> Result<SmallVec<[Array; 1]>> {
        let registry = self.context.registry();
        let entry = registry.entry(self.operation)?;
        if let Some(wanted) = wanted {
            entry.signature.check_output_count(entry.name(), wanted)?;
        }
        let adapted = self.adapted(entry, &[]);
        let lowered = adapted.lower(entry, Storing::Real);
        let (inputs, options) = lowered.map_err(|error| self.mode().blame(entry.name(), error))?;
        let outputs = self.context.call((&registry, entry), inputs, &options, &[])?;
        let results = outputs.into_iter().map(|output| Array::new(self.context, output));
        if options.autodiff == Autodiff::None {
            return Ok(results.collect());
        }
        let sources = adapted.arguments(entry, &options)?;
        if entry.signature.is_elementwise() {
            return Ok(results.map(|result| result.traced(&sources, || Origin::Copy)).collect());
        }
        Ok(Called::trace(entry.name(), options, results.collect(), &sources).into())
    }

    /// What a derivative rule sees as the call's arguments.
    fn arguments(&self, entry: &Entry, options: &Options) -> Result<Vec<Expr>> {
        if let Kind::Function(function) = entry.signature.kind() {
            return Ok(vec![Expr::apply(function, self.operands.clone())]);
        }
        let (operands, reduce) = self.parts(entry, Storing::Real)?;
        let mut arguments = operands.to_vec();
        if entry.signature.broadcasts() {
            let widen = |shape: crate::layout::Shape, operand: &Expr| {
                crate::layout::broadcast(entry.name(), &shape, operand.shape()?)
            };
            let shape = operands.iter().try_fold(Default::default(), widen)?;
            for (position, argument) in arguments.iter_mut().enumerate() {
                if position == 0 || argument.as_number().is_none() {
                    *argument = argument.stretched(&shape);
                }
            }
        }
        if entry.signature.converts_elements() {
            let first = reduce.arguments(entry, &arguments[0], options.axes)?;
            arguments.splice(..1, first);
        }
        arguments.extend(reduce.selectors());
        Ok(arguments)
    }

    fn sources(&self) -> impl Iterator<Item = Expr> {
        let mean =
            self.reduce.iter().flat_map(|reduce| &reduce.mean).filter(|mean| mean.trace.is_some());
        let weights = self.reduce.iter().flat_map(|reduce| &reduce.weights);
        self.operands.iter().chain(weights).cloned().chain(mean.map(Expr::from))
    }

    fn mode(&self) -> Autodiff {
        self.sources().fold(Autodiff::None, |mode, source| mode.with(source.mode()))
    }

    /// The operands and the options, with a vector of weights in its place, and a mean that was given as an operand
    /// moved to the options.
    fn parts(&self, entry: &Entry, storing: Storing) -> Result<(&[Expr], Cow<'_, Reduce>)> {
        let default = || Reduce::over(entry.signature.default_axes().unwrap_or_default());
        let mut reduce = self.reduce.as_ref().map_or_else(|| Cow::Owned(default()), Cow::Borrowed);
        if entry.signature.reduces()
            && entry.signature.takes_weights()
            && let Some((in_line, is_ambiguous)) =
                reduce.with_weights_in_line(self.operands[0].shape()?)
        {
            if is_ambiguous && !entry.signature.averages() {
                return Err(ambiguous_weights(entry.name()));
            }
            reduce = Cow::Owned(in_line);
        }
        let [_, mean] = &self.operands[..] else { return Ok((&self.operands, reduce)) };
        if !entry.signature.mirrors_input() {
            return Ok((&self.operands, reduce));
        }
        if reduce.mean.is_some() || mean.as_number().is_some() {
            return Err(Error::invalid(entry.name(), "its mean must be one array or expression"));
        }
        let mean = match storing {
            Storing::Real => mean.stored()?,
            Storing::Imagined => {
                Array::new(self.context, Operand::pending(mean.shape()?, mean.dtype()?)?)
            }
        };
        Ok((&self.operands[..1], Cow::Owned(reduce.into_owned().mean(&mean))))
    }

    /// The inputs and the options, as the dispatcher takes them.
    pub(crate) fn lower(&self, entry: &Entry, storing: Storing) -> Result<(Inputs, Options)> {
        let (name, signature) = (entry.name(), &entry.signature);
        signature.check_input_count(name, self.operands.len())?;
        let mut options = Options {
            algorithm: self.algorithm.clone(),
            variant: self.variant,
            autodiff: self.mode(),
            parameters: self.parameters.clone(),
            ..Options::default()
        };
        if signature.is_elementwise() {
            if self.reduce.is_some() {
                let cause = "it is not a reduction, and takes no axes or options of one";
                return Err(Error::invalid(name, cause));
            }
            let elements = match signature.kind() {
                Kind::Function(function) => Expr::apply(function, self.operands.iter().cloned()),
                _ => self.operands[0].clone(),
            };
            let output = if self.writes_f64 { DType::F64 } else { DType::F32 };
            let input = elements.meeting(output).lower_on(self.context)?;
            return Ok((smallvec![input], options.settled(name, signature)?));
        }

        let (operands, reduce) = self.parts(entry, storing)?;
        let mut inputs = Inputs::new();
        for (position, operand) in operands.iter().enumerate() {
            inputs.push(match operand.as_number() {
                _ if position == 0 && signature.converts_elements() => {
                    reduce.converted(entry, operand).lower_on(self.context)?
                }
                Some(number) => typed(number)?.into(),
                None => operand.lower_on(self.context)?,
            });
        }
        entry.align(&mut inputs)?;
        let rank = signature.axis_count(&inputs);
        reduce.fill_in(&mut options, self.context, entry, rank)?;
        let mut options = options.settled(name, signature)?;
        entry.check_axes(&inputs, &options)?;
        if signature.converts_elements() {
            reduce.lower(self.context, entry, &operands[0], &mut inputs, &mut options)?;
        } else if signature.stores_inputs() {
            for (input, operand) in inputs.iter_mut().zip(operands) {
                if is_neither_number_nor_array(input) {
                    *input = self.store(input.clone(), operand.mode(), storing)?.into();
                }
            }
        }
        if options.selection.input_count() > 0 {
            for selector in reduce.selectors() {
                inputs.push(selector.lower_on(self.context)?);
            }
            options.align_selection(name, signature, &mut inputs)?;
        }
        reduce.settle_weighting(entry, &mut options)?;
        Ok((inputs, options))
    }

    fn store(&self, input: Input, mode: Autodiff, storing: Storing) -> Result<Operand> {
        let dtype = input.dtype();
        match storing {
            Storing::Real => self.context.encode(|encoder| encoder.store(input, dtype, mode)),
            Storing::Imagined => Operand::pending(input.shape(), dtype),
        }
    }
}

/// A number that meets no array to take its dtype from, in one that loses nothing.
pub(crate) fn typed(number: Scalar) -> Result<Operand> {
    let dtype = match number {
        Scalar::Bool(_) => DType::Bool,
        Scalar::Integer(integer) if integer <= i64::MAX.into() => DType::I64,
        Scalar::Integer(_) => DType::U64,
        Scalar::Float(_) => DType::F64,
    };
    Ok(Operand::number(number.fit(dtype)?, dtype))
}
