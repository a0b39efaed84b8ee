//! Calling an operation by its name.

use super::draft::Draft;
use super::{Array, Context, Expr, Reduce};
use crate::dispatch::{Encoder, Explanation, time_to_choose};
use crate::dtype::DType;
use crate::error::Result;
use crate::graph::{Called, Step};
use crate::kinds::{GROUPS, KEYS, MASK, WEIGHTS};
use crate::launch::{Accuracy, Operand, Variant};
use crate::registry::{Autodiff, Call, Entry, Named, Options, Outputs, Param, Signature, Value};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::sync::Arc;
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
    operation: &'a str,
    pub(super) operands: SmallVec<[Expr; 3]>,
    pub(super) named: Named<Expr>,
    pub(super) reduce: Option<Reduce>,
    /// Holds the parameters and the pin. A draft works out the other options.
    pub(crate) options: Options,
}

impl Context {
    /// Starts a call of the operation of this name.
    pub fn request<'a>(&'a self, operation: &'a str) -> Request<'a> {
        let (operands, named, reduce, options) = Default::default();
        Request { context: self, operation, operands, named, reduce, options }
    }
}

impl Request<'_> {
    /// Adds the next input: an array, an expression or a number.
    pub fn operand(mut self, operand: impl Into<Expr>) -> Self {
        self.operands.push(operand.into());
        self
    }

    /// Gives the input of this name. Any of an operation's optional inputs can be given so, without those before it.
    ///
    /// ```
    /// # let gpu = vkarray::Context::new()?;
    /// let x = gpu.array(&[1.0f32, 3.0], [2])?;
    /// let shifted = gpu.request("standardize").operand(&x).input("shift", 10).run()?;
    /// assert_eq!(shifted.to_vec::<f32>()?, [9.0, 11.0]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn input(mut self, name: impl Into<Cow<'static, str>>, input: impl Into<Expr>) -> Self {
        self.named.set(name, input.into());
        self
    }

    /// Sets the axes and the options that go with them. The default is the operation's: all axes,
    /// for a reduction.
    pub fn reduce(mut self, reduce: impl Into<Reduce>) -> Self {
        let reduce = self.reduce.insert(reduce.into());
        if reduce.inputs.get(KEYS).is_some() {
            self.options.parameters.remove(GROUPS.name());
        }
        self.named.0.retain(|(name, _)| reduce.inputs.get(name).is_none());
        self
    }

    /// Sets the one axis to work along, and keeps the other options.
    pub fn axis(mut self, axis: isize) -> Self {
        self.reduce.get_or_insert_default().axes = axis.into();
        self
    }

    /// Asks for this level, in place of the context's, and keeps the other options.
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        self.changing(|reduce| reduce.accuracy(accuracy))
    }

    /// Asks for a result of this dtype, as [`Reduce::dtype`] does, and keeps the other options.
    pub fn dtype(self, dtype: DType) -> Self {
        self.changing(|reduce| reduce.dtype(dtype))
    }

    fn changing(mut self, change: impl FnOnce(Reduce) -> Reduce) -> Self {
        let reduce = self.reduce.take().unwrap_or_else(|| {
            let registry = self.context.registry();
            let axes = registry.signature(self.operation).ok().and_then(Signature::default_axes);
            Reduce::over(axes.unwrap_or_default())
        });
        Self { reduce: Some(change(reduce)), ..self }
    }

    /// Sets the [groups](Reduce::by), and keeps the other options.
    pub fn by(self, keys: impl Into<Expr>, groups: usize) -> Self {
        self.input(KEYS, keys).with(&GROUPS, groups)
    }

    /// Sets the [mask](Reduce::mask), and keeps the other options.
    pub fn mask(self, mask: impl Into<Expr>) -> Self {
        self.input(MASK, mask)
    }

    /// Sets the [weights](Reduce::weights), and keeps the other options.
    ///
    /// ```
    /// # let gpu = vkarray::Context::new()?;
    /// let (x, often) = (gpu.array(&[1.0f32, 10.0], [2])?, gpu.array(&[3u8, 2], [2])?);
    /// assert_eq!(gpu.request("sum").operand(&x).weights(&often).run()?.item::<f32>()?, 23.0);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    pub fn weights(self, weights: impl Into<Expr>) -> Self {
        self.input(WEIGHTS, weights)
    }

    /// Sets one of the parameters that the operation's [`Signature`](crate::extend::Signature) has.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.options.parameters.set(name.into(), value.into());
        self
    }

    /// Sets a parameter through its typed constant.
    pub fn with<T>(mut self, parameter: &Param<T>, value: impl Into<Value>) -> Self {
        self.options.parameters.set(parameter.name(), value.into());
        self
    }

    /// Pins the algorithm for this call. The values of one of its variants may follow the name, as in `tiles ROWS=4`.
    pub fn algorithm(self, name: impl Into<String>) -> Self {
        Self { options: Options { algorithm: Some(name.into()), ..self.options }, ..self }
    }

    /// Sets the variant of the pinned algorithm.
    pub fn variant(self, variant: Variant) -> Self {
        Self { options: Options { variant, ..self.options }, ..self }
    }

    /// Measures how long the dispatcher takes to choose, predicates included. Nothing runs.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub fn time_to_choose(&self) -> Result<Duration> {
        self.described(time_to_choose)
    }

    /// Runs the call of an operation with one result, into a new array.
    ///
    /// # Errors
    /// The operation or the algorithm is unknown, no algorithm suits the call, the operation has
    /// several results, or it refuses its operands or parameters.
    pub fn run(&self) -> Result<Array> {
        let result = self.run_for(Some(1))?.swap_remove(0);
        let spreading = self.reduce.as_ref().filter(|reduce| reduce.spreads_groups);
        let grouping = spreading.and_then(|own| Some((own.inputs.get(KEYS)?, &own.axes)));
        let Some((keys, axes)) = grouping else { return Ok(result) };
        let axis = axes.resolve(result.rank())?.iter().next().unwrap_or(0);
        result.take_or(axis as isize, keys.cast(DType::I64), 0).eval()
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
        let outputs = self.outputs(entry, outputs)?;
        let draft = Draft::new(self, entry, &outputs)?;
        draft.inputs.iter().try_for_each(|input| input.refuse_watched(entry.name()))?;
        self.context.call(&registry, draft.order(&outputs)?).map(drop)
    }

    /// Lists every candidate with its score or its reason to refuse, and names the one that would
    /// run. Nothing runs.
    ///
    /// # Errors
    /// The operation is unknown, or refuses its operands or parameters.
    pub fn explain(&self) -> Result<Explanation> {
        self.with_last_call(None, |encoder, call| encoder.explain(call))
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
        self.with_last_call(Some(outputs), |encoder, call| encoder.explain(call))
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
        let describe = |output: &Operand| (output.shape().to_vec(), output.dtype());
        self.described(|call| Ok(call.outputs().iter().map(describe).collect()))
    }

    /// Gives `look` the call as the operation would see it, checked and with its expressions whole. Nothing runs.
    pub(crate) fn described<T>(&self, look: impl FnOnce(Call<'_>) -> Result<T>) -> Result<T> {
        let registry = self.context.registry();
        let draft = Draft::new(self, registry.entry(self.operation)?, &Outputs::new())?;
        look(draft.order(&[])?.check(self.context.device())?)
    }

    /// Gives `look` the call's last kernel, as its algorithms would see it. Nothing runs.
    pub(crate) fn with_last_call<T>(
        &self,
        outputs: Option<&[&Array]>,
        look: impl FnOnce(&Encoder<'_>, &Call<'_>) -> Result<T>,
    ) -> Result<T> {
        let registry = self.context.registry();
        let entry = registry.entry(self.operation)?;
        let outputs = outputs.map_or(Ok(Outputs::new()), |given| self.outputs(entry, given))?;
        self.context.inspect(&registry, Draft::new(self, entry, &outputs)?.order(&outputs)?, look)
    }

    /// The lengths at which the work of the call's kernels changes. Its results are not computed.
    #[cfg(feature = "conformance")]
    pub(crate) fn edges(&self) -> Result<Vec<usize>> {
        let registry = self.context.registry();
        let draft = Draft::new(self, registry.entry(self.operation)?, &Outputs::new())?;
        self.context.edges_of(&registry, draft.order(&[])?)
    }

    fn outputs(&self, entry: &Entry, outputs: &[&Array]) -> Result<Outputs> {
        entry.check_output_count(outputs.len())?;
        outputs.iter().map(|output| output.as_output(self.context).cloned()).collect()
    }

    /// Runs the call into new arrays, if it has as many results as are `wanted`.
    fn run_for(&self, wanted: Option<usize>) -> Result<SmallVec<[Array; 1]>> {
        let registry = self.context.registry();
        let entry = registry.entry(self.operation)?;
        wanted.map_or(Ok(()), |wanted| entry.check_output_count(wanted))?;
        let draft = Draft::new(self, entry, &Outputs::new())?;
        let mode = draft.options.autodiff;
        let watched = (mode != Autodiff::None).then(|| draft.clone());
        let order = draft.order(&[]).map_err(|error| mode.blame(entry.name(), error))?;
        let new_arrays =
            |outputs: Outputs| outputs.into_iter().map(|output| Array::new(self.context, output));
        let Some(draft) = watched else {
            return Ok(new_arrays(self.context.call(&registry, order)?).collect());
        };

        // A derivative rule sees the options as they are once the call has been checked.
        let order = order.check(self.context.device())?.into_order();
        let (options, arguments) = (order.options.clone(), draft.arguments()?);
        let arrays: Vec<_> = new_arrays(self.context.call(&registry, order)?).collect();
        let results = arrays.iter().map(|array| Arc::new(array.leaf())).collect();
        let called = Arc::new(Called { operation: entry.name().to_owned(), options, results });
        let is_cast = entry.signature.is_elementwise;
        let step = |at| if is_cast { Step::Cast } else { Step::Call(called.clone(), at) };
        let traced = |(at, array): (usize, Array)| array.traced(&arguments, || step(at));
        Ok(arrays.into_iter().enumerate().map(traced).collect())
    }
}
