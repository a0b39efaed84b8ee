//! Turns a request into an order. In between, its inputs are still nodes of the graph, so differentiation sees every change to them.

use super::{Context, Expr, Reduce, Request};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::kinds::{KEYS, MASK, WEIGHTS};
use crate::launch::Operand;
use crate::layout::{Axes, AxisSet, Shape, broadcast};
use crate::registry::{Autodiff, AxisUse, Entry, Inputs, Options, Order};
use smallvec::{SmallVec, smallvec};

/// A request whose inputs and options have been fitted to its operation.
#[derive(Clone)]
pub(super) struct Draft<'a> {
    context: &'a Context,
    entry: &'a Entry,
    /// As the dispatcher will hold them, so an element function has one, with the function applied.
    pub(super) inputs: SmallVec<[Expr; 3]>,
    pub(super) options: Options,
}

impl<'a> Draft<'a> {
    /// The draft of `request`, for a call into `outputs`, or into new arrays if there are none.
    pub(super) fn new(
        request: &Request<'a>,
        entry: &'a Entry,
        outputs: &[Operand],
    ) -> Result<Self> {
        let options = Options {
            algorithm: request.algorithm.clone(),
            variant: request.variant,
            ..Options::default()
        };
        let mut draft =
            Self { context: request.context, entry, inputs: request.operands.clone(), options };
        let mut named =
            request.reduce.as_ref().map(|reduce| reduce.inputs.clone()).unwrap_or_default();
        for (name, input) in &request.named.0 {
            named.set(name.clone(), input.clone());
        }
        entry.bind(&mut draft.inputs, named, &mut draft.options)?;
        for position in [MASK, KEYS].into_iter().filter_map(|name| draft.options.selector(name)) {
            draft.inputs[position] = draft.inputs[position].stop_gradient();
        }
        draft.options.autodiff =
            draft.inputs.iter().fold(Autodiff::None, |mode, input| mode.with(input.mode()));
        draft.options.parameters = request.parameters.clone();
        if entry.signature.is_elementwise {
            return draft.elementwise(request, outputs);
        }
        let usual = Reduce::over(entry.signature.default_axes().unwrap_or_default());
        let reduce = request.reduce.as_ref().unwrap_or(&usual);
        draft.take_settings(reduce)?;
        draft.lay_in_line()?;
        let draft = draft.widened(outputs);
        match reduce.dtype.filter(|_| entry.signature.converts_elements) {
            Some(dtype) => draft.converted(dtype),
            None => Ok(draft),
        }
    }

    /// Lowers the inputs. A number that is not converted keeps a dtype that loses nothing.
    pub(super) fn order(&self, outputs: &[Operand]) -> Result<Order<'a>> {
        let (signature, mut inputs) = (&self.entry.signature, Inputs::new());
        for (position, input) in self.inputs.iter().enumerate() {
            let is_elements =
                position == 0 && (signature.converts_elements || signature.is_elementwise);
            inputs.push(
                match input.as_number().filter(|_| !is_elements && position < self.own_count()) {
                    Some(number) => typed(number)?.into(),
                    None => input.lower_on(self.context)?,
                },
            );
        }
        Ok(Order::new(self.entry, inputs, self.options.clone(), outputs))
    }

    /// The inputs as a derivative rule sees them: broadcast, if the operation does that.
    pub(super) fn arguments(mut self) -> Result<SmallVec<[Expr; 3]>> {
        let (entry, own) = (self.entry, self.own_count());
        if entry.signature.broadcasts {
            let widen =
                |shape: Shape, input: &Expr| broadcast(entry.name(), &shape, input.shape()?);
            let shape = self.inputs[..own].iter().try_fold(Shape::new(), widen)?;
            for (position, input) in self.inputs[..own].iter_mut().enumerate() {
                if position == 0 || input.as_number().is_none() {
                    *input = input.stretched(&shape);
                }
            }
        }
        Ok(self.inputs)
    }

    fn own_count(&self) -> usize {
        self.inputs.len() - self.options.selector_count()
    }

    fn elementwise(mut self, request: &Request<'_>, outputs: &[Operand]) -> Result<Self> {
        if request.reduce.is_some() {
            let cause = "it is not a reduction, and takes no axes or options of one";
            return Err(Error::invalid(self.entry.name(), cause));
        }
        if let Some(function) = self.entry.signature.function {
            self.inputs = smallvec![Expr::apply(function, self.inputs)];
        }
        if let Some(output) = outputs.first() {
            self.inputs[0] = self.inputs[0].meeting(output.dtype).into_owned();
        }
        Ok(self)
    }

    fn take_settings(&mut self, reduce: &Reduce) -> Result<()> {
        let (signature, has_axes) = (&self.entry.signature, reduce.axes != Axes::default());
        let unused = [
            ("axes", has_axes && signature.axes == AxisUse::None),
            ("`keepdims`", reduce.keepdims && !signature.takes_keepdims),
            ("`skip_nan`", reduce.skip_nan && !signature.takes_skip_nan),
        ];
        if let Some((option, _)) = unused.into_iter().find(|&(_, is_unused)| is_unused) {
            return Err(Error::invalid(self.entry.name(), format!("it takes no {option}")));
        }
        let shapes = self.inputs[..self.own_count()]
            .iter()
            .map(Expr::shape)
            .collect::<Result<SmallVec<[_; 3]>>>()?;
        let (rank, options) = (signature.axis_count(shapes.into_iter()), &mut self.options);
        options.axes = match signature.axes {
            AxisUse::None => AxisSet::default(),
            AxisUse::One(default) if !has_axes => Axes::from(default).resolve(rank)?,
            _ => reduce.axes.resolve(rank)?,
        };
        (options.keepdims, options.skip_nan) = (reduce.keepdims, reduce.skip_nan);
        options.accuracy = reduce.accuracy.unwrap_or(self.context.accuracy());
        options.dtype = reduce.dtype.filter(|_| !signature.converts_elements);
        for (name, value) in &reduce.parameters.0 {
            if signature.find_parameter(name).is_some() && options.parameters.get(name).is_none() {
                options.parameters.set(name.clone(), value.clone());
            }
        }
        Ok(())
    }

    /// Gives a vector of weights, and an input with a value for each output, the rank of the elements.
    fn lay_in_line(&mut self) -> Result<()> {
        let (signature, axes, keepdims) =
            (&self.entry.signature, self.options.axes, self.options.keepdims);
        if let Some(position) = self.options.position(WEIGHTS)
            && (signature.notes.sums_weights
                || (signature.notes.reduces && position >= self.own_count()))
            && let Some((weights, is_ambiguous)) =
                weights_in_line(&self.inputs[position], self.inputs[0].shape()?, axes)
        {
            if is_ambiguous && !signature.notes.averages {
                return Err(ambiguous_weights(self.entry.name()));
            }
            self.inputs[position] = weights;
        }
        if let Some(position) = signature.per_output.and_then(|name| self.options.position(name)) {
            if self.inputs[position].as_number().is_some() {
                return Err(Error::invalid(
                    self.entry.name(),
                    "its mean must be one array or expression",
                ));
            }
            self.inputs[position] = per_output_in_line(
                &self.inputs[position],
                self.inputs[0].shape()?,
                axes,
                keepdims,
            )?;
        }
        Ok(())
    }

    /// Has floats that are made of integers computed in f64, if they meet an f64 array or output. A sort's keys
    /// do not meet its values, for instance, and that shows in the dtype of a result.
    fn widened(self, outputs: &[Operand]) -> Self {
        let with_values = self.own_count() + usize::from(self.options.selector(WEIGHTS).is_some());
        let arrays =
            || self.inputs[..with_values].iter().filter(|input| input.as_number().is_none());
        let given = || outputs.iter().map(Operand::dtype);
        let meets_f64 = || {
            arrays()
                .filter_map(|array| array.dtype().ok())
                .chain(given())
                .any(|dtype| dtype == DType::F64)
        };
        if !arrays().any(Expr::can_widen) || !meets_f64() {
            return self;
        }
        let mut wide = self.clone();
        for input in
            wide.inputs[..with_values].iter_mut().filter(|input| input.as_number().is_none())
        {
            *input = input.meeting(DType::F64).into_owned();
        }
        let wanted =
            if outputs.is_empty() { self.result_dtypes().ok() } else { Some(given().collect()) };
        if wanted.is_none() || wanted == wide.result_dtypes().ok() { wide } else { self }
    }

    /// Converts the elements to `dtype`, and asks for a result of that dtype if it is a value like them.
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
        // A result is a value like the elements, and not a position or a count, if it is a float when they are.
        let mut of_floats = self.clone();
        of_floats.inputs[0] = self.inputs[0].cast(DType::F32);
        if of_floats.result_dtypes()?[0].is_float() {
            let own = self.result_dtypes()?[0];
            if dtype.is_float() && own.size() < dtype.size() {
                return Err(Error::unsupported(
                    self.entry.name(),
                    dtype,
                    format!("it would give only the precision of {own}"),
                ));
            }
            self.options.dtype = Some(dtype);
        }
        Ok(self)
    }

    fn result_dtypes(&self) -> Result<Vec<DType>> {
        let call = self.order(&[])?.check(self.context.device())?;
        Ok(call.outputs().iter().map(Operand::dtype).collect())
    }
}

/// A number that meets no array to take its dtype from, in a dtype that loses nothing.
pub(crate) fn typed(number: Scalar) -> Result<Operand> {
    let dtype = match number {
        Scalar::Bool(_) => DType::Bool,
        Scalar::Integer(integer) if integer <= i64::MAX.into() => DType::I64,
        Scalar::Integer(_) => DType::U64,
        Scalar::Float(_) => DType::F64,
    };
    Ok(Operand::number(number.fit(dtype)?, dtype))
}

/// A vector of `weights` laid along the one reduced axis of `shape`, if it fits that and is not there already.
/// The flag says whether it would have fitted the last axis too.
pub(crate) fn weights_in_line(
    weights: &Expr,
    shape: &[usize],
    axes: AxisSet,
) -> Option<(Expr, bool)> {
    let &[len] = weights.shape().ok()? else { return None };
    let axis = axes.iter().next().filter(|_| axes.iter().count() == 1)?;
    (len != 1 && shape.get(axis) == Some(&len) && axis + 1 < shape.len()).then(|| {
        let column =
            (axis + 1..shape.len()).fold(weights.clone(), |weights, _| weights.unsqueeze(-1));
        (column, shape.last() == Some(&len))
    })
}

/// The refusal of weights that may be meant for either of two axes.
pub(crate) fn ambiguous_weights(operation: &str) -> Error {
    let cause = "the vector of weights fits both the reduced axis and the last; \
        give it the elements' rank with `unsqueeze`, to say which it lies along";
    Error::invalid(operation, cause)
}

/// An input that has a value for each output, with the reduced axes in place, so that it broadcasts against `shape`.
pub(crate) fn per_output_in_line(
    values: &Expr,
    shape: &[usize],
    axes: AxisSet,
    keepdims: bool,
) -> Result<Expr> {
    let (given, kept) = (values.shape()?, axes.reduce(shape, true));
    if given == kept {
        return Ok(values.clone());
    }
    if given != axes.reduce(shape, false) {
        Error::check_shape("the given mean", &axes.reduce(shape, keepdims), given)?;
    }
    Ok(axes.iter().fold(values.clone(), |values, axis| values.unsqueeze(axis as isize)))
}
