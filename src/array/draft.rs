//! Turns a user's `Request` into an order, by way of a `Draft`. A draft's inputs are still nodes of the
//! graph, so differentiation sees every change that is made to them here.

use super::{
    Context, Expr, Reduce, Request, ambiguous_weights, per_output_in_line, weights_in_line,
};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::kinds::{KEYS, MASK, WEIGHTS};
use crate::launch::Operand;
use crate::layout::{Axes, AxisSet, Shape, broadcast};
use crate::registry::{Autodiff, AxisUse, Entry, Inputs, Options, Order, Outputs};
use smallvec::{SmallVec, smallvec};

/// A request whose inputs and options have been fitted to its operation.
#[derive(Clone)]
pub(super) struct Draft<'a> {
    context: &'a Context,
    entry: &'a Entry,
    /// The inputs as the dispatcher will hold them. So a call of an element function has only one, in which
    /// the function is already applied.
    pub(super) inputs: SmallVec<[Expr; 3]>,
    pub(super) options: Options,
}

impl<'a> Draft<'a> {
    /// The draft of `request`, for a call into `outputs`, or into new arrays if there are none.
    pub(super) fn new(request: &Request<'a>, entry: &'a Entry, outputs: &Outputs) -> Result<Self> {
        let (mut inputs, mut options) = (request.operands.clone(), request.options.clone());
        let reduce = request.reduce.as_ref();
        let mut named = reduce.map(|reduce| reduce.inputs.clone()).unwrap_or_default();
        for (name, input) in &request.named.0 {
            named.set(name.clone(), input.clone());
        }
        entry.bind(&mut inputs, named, &mut options)?;
        for position in [MASK, KEYS].into_iter().filter_map(|name| options.selector(name)) {
            inputs[position] = inputs[position].stop_gradient();
        }
        options.autodiff = inputs.iter().map(Expr::mode).fold(Autodiff::None, Autodiff::with);
        let mut draft = Self { context: request.context, entry, inputs, options };
        if entry.signature.is_elementwise {
            return draft.elementwise(request, outputs);
        }
        let usual = Reduce::over(entry.signature.default_axes().unwrap_or_default());
        let reduce = reduce.unwrap_or(&usual);
        draft.take_settings(reduce)?;
        draft.lay_in_line()?;
        let draft = draft.widened(outputs);
        let wanted = reduce.dtype.filter(|_| entry.signature.converts_elements);
        if let Some(dtype) = wanted { draft.converted(dtype) } else { Ok(draft) }
    }

    /// The order for this draft, with its inputs lowered. A number among the operation's own inputs becomes a
    /// bool, i64, u64 or f64, unless it is the elements of an elementwise or a converting operation.
    pub(super) fn order(self, outputs: &[Operand]) -> Result<Order<'a>> {
        let (signature, mut inputs) = (&self.entry.signature, Inputs::new());
        let starts_with_elements = signature.converts_elements || signature.is_elementwise;
        let unconverted = usize::from(starts_with_elements)..self.own_count();
        for (position, input) in self.inputs.iter().enumerate() {
            inputs.push(match input.as_number().filter(|_| unconverted.contains(&position)) {
                Some(number) => typed(number)?.into(),
                None => input.lower_on(self.context)?,
            });
        }
        Ok(Order::new(self.entry, inputs, self.options, outputs))
    }

    /// The inputs as a derivative rule sees them: broadcast, if the operation does that.
    pub(super) fn arguments(mut self) -> Result<SmallVec<[Expr; 3]>> {
        let (entry, own) = (self.entry, self.own_count());
        if entry.signature.broadcasts {
            let widen = |all: Shape, input: &Expr| broadcast(entry.name(), &all, input.shape()?);
            let shape = self.inputs[..own].iter().try_fold(Shape::new(), widen)?;
            for (position, input) in self.inputs[..own].iter_mut().enumerate() {
                if position == 0 || input.as_number().is_none() {
                    *input = input.stretched(&shape);
                }
            }
        }
        Ok(self.inputs)
    }

    /// The number of the operation's own inputs, which come before the selectors.
    fn own_count(&self) -> usize {
        self.inputs.len() - self.options.selector_count()
    }

    /// Finishes the draft of an elementwise call: applies the function, and fits the expression to the
    /// output's dtype.
    fn elementwise(mut self, request: &Request<'_>, outputs: &[Operand]) -> Result<Self> {
        if request.reduce.is_some() {
            let cause = "it is not a reduction, and takes no axes or options of one";
            return Err(self.entry.invalid(cause));
        }
        if let Some(function) = self.entry.signature.function {
            self.inputs = smallvec![Expr::apply(function, self.inputs)];
        }
        if let Some(output) = outputs.first() {
            self.inputs[0] = self.inputs[0].meeting(output.dtype).into_owned();
        }
        Ok(self)
    }

    /// Copies the axes and the other settings of `reduce` into the options. It is an error if the operation
    /// does not take the axes, `keepdims` or `skip_nan` that are set.
    fn take_settings(&mut self, reduce: &Reduce) -> Result<()> {
        let (signature, has_axes) = (&self.entry.signature, reduce.axes != Axes::default());
        let unused = [
            ("axes", has_axes && signature.axes == AxisUse::None),
            ("`keepdims`", reduce.keepdims && !signature.takes_keepdims),
            ("`skip_nan`", reduce.skip_nan && !signature.takes_skip_nan),
        ];
        if let Some((option, _)) = unused.into_iter().find(|&(_, is_unused)| is_unused) {
            return Err(self.entry.invalid(format!("it takes no {option}")));
        }
        let shapes = self.inputs[..self.own_count()].iter().map(Expr::shape);
        let shapes = shapes.collect::<Result<SmallVec<[_; 3]>>>()?;
        let (rank, options) = (signature.axis_count(shapes.into_iter()), &mut self.options);
        options.axes = match signature.axes {
            AxisUse::None => AxisSet::default(),
            AxisUse::One(default) if !has_axes => Axes::from(default).resolve(rank)?,
            _ => reduce.axes.resolve(rank)?,
        };
        if signature.notes.pairs_axes && !reduce.axes.is_rising(rank) {
            let cause = format!("its axes must be in rising order, and are {}", reduce.axes);
            return Err(self.entry.invalid(cause));
        }
        (options.keepdims, options.skip_nan) = (reduce.keepdims, reduce.skip_nan);
        options.accuracy = reduce.accuracy.unwrap_or(self.context.accuracy());
        options.dtype = reduce.dtype.filter(|_| !signature.converts_elements);
        for (name, value) in &reduce.parameters.0 {
            if signature.find_parameter(name).is_some() && options.parameters.get(name).is_none() {
                options.parameters.0.push((name.clone(), value.clone()));
            }
        }
        Ok(())
    }

    /// Gives a vector of weights, and an input with a value for each output, the rank of the elements.
    fn lay_in_line(&mut self) -> Result<()> {
        let (signature, notes) = (&self.entry.signature, &self.entry.signature.notes);
        let Options { axes, keepdims, .. } = self.options;
        if let Some(position) = self.options.position(WEIGHTS)
            && (notes.sums_weights || (notes.reduces && position >= self.own_count()))
            && let Some((weights, is_ambiguous)) =
                weights_in_line(&self.inputs[position], self.inputs[0].shape()?, axes)
        {
            if is_ambiguous && !notes.averages {
                return Err(ambiguous_weights(self.entry.name()));
            }
            self.inputs[position] = weights;
        }
        if let Some(position) = signature.per_output.and_then(|name| self.options.position(name)) {
            let (elements, values) = (&self.inputs[0], &self.inputs[position]);
            if values.as_number().is_some() {
                return Err(self.entry.invalid("its mean must be one array or expression"));
            }
            self.inputs[position] = per_output_in_line(values, elements.shape()?, axes, keepdims)?;
        }
        Ok(())
    }

    /// Computes floats that are made of integers in f64, if another input or an output is f64. That is left
    /// undone if the results would then have other dtypes than are wanted. For instance, a sort's keys must
    /// not be widened because its values are f64.
    fn widened(self, outputs: &[Operand]) -> Self {
        let with_values = self.own_count() + usize::from(self.options.selector(WEIGHTS).is_some());
        let is_array = |input: &Expr| input.as_number().is_none();
        let arrays = || self.inputs[..with_values].iter().filter(|input| is_array(input));
        let given = || outputs.iter().map(Operand::dtype);
        let mut dtypes = arrays().filter_map(|array| array.dtype().ok()).chain(given());
        if !arrays().any(Expr::can_widen) || !dtypes.any(|dtype| dtype == DType::F64) {
            return self;
        }
        let mut wide = self.clone();
        for input in wide.inputs[..with_values].iter_mut().filter(|input| is_array(input)) {
            *input = input.meeting(DType::F64).into_owned();
        }
        let wanted =
            if outputs.is_empty() { self.result_dtypes().ok() } else { Some(given().collect()) };
        if wanted.is_none() || wanted == wide.result_dtypes().ok() { wide } else { self }
    }

    /// Casts the first input to `dtype`. The first result gets that dtype too, unless it is a position or a
    /// count.
    fn converted(mut self, dtype: DType) -> Result<Self> {
        let elements = &self.inputs[0];
        self.inputs[0] =
            if self.options.skip_nan && !dtype.is_float() && elements.dtype()?.is_float() {
                // An integer cannot be NaN, so the NaNs that are to be skipped need a stand-in.
                let is_kept = elements.equal(elements);
                match self.entry.operation.neutral_element() {
                    Some(neutral) => is_kept.select(elements, neutral).cast(dtype),
                    None => is_kept.select(elements.cast(dtype).cast(DType::F64), f64::NAN),
                }
            } else {
                elements.cast(dtype)
            };
        // To tell a value from a position or a count, see whether float elements give a float result.
        let mut of_floats = self.clone();
        of_floats.inputs[0] = self.inputs[0].cast(DType::F32);
        if of_floats.result_dtypes()?[0].is_float() {
            let own = self.result_dtypes()?[0];
            if dtype.is_float() && own.size() < dtype.size() {
                let cause = format!("it would give only the precision of {own}");
                return Err(Error::unsupported(self.entry.name(), dtype, cause));
            }
            self.options.dtype = Some(dtype);
        }
        Ok(self)
    }

    /// The dtypes that the results of this draft would have. Nothing is run.
    fn result_dtypes(&self) -> Result<Vec<DType>> {
        let call = self.clone().order(&[])?.check(self.context.device())?;
        Ok(call.outputs().iter().map(Operand::dtype).collect())
    }
}

/// An operand for a number that has no array to take its dtype from: a bool, i64, u64 or f64, so that nothing
/// is lost.
pub(crate) fn typed(number: Scalar) -> Result<Operand> {
    let dtype = match number {
        Scalar::Bool(_) => DType::Bool,
        Scalar::Integer(integer) if integer <= i64::MAX.into() => DType::I64,
        Scalar::Integer(_) => DType::U64,
        Scalar::Float(_) => DType::F64,
    };
    Ok(Operand::number(number.fit(dtype)?, dtype))
}
