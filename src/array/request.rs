//! Calling an operation by its name.

use super::{Array, Context, Expr, Origin, Reduce};
use crate::dispatch::Explanation;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::{Input, Operand, Variant};
use crate::registry::{Autodiff, Kind, Options};
use smallvec::SmallVec;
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
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Request<'a> {
    pub(super) context: &'a Context,
    pub(super) operation: &'a str,
    operands: SmallVec<[Expr; 3]>,
    reduce: Option<Reduce>,
    algorithm: Option<String>,
    variant: Variant,
}

impl Context {
    /// Starts a call of the operation of this name.
    pub fn request<'a>(&'a self, operation: &'a str) -> Request<'a> {
        Request {
            context: self,
            operation,
            operands: SmallVec::new(),
            reduce: None,
            algorithm: None,
            variant: Variant::default(),
        }
    }
}

impl Request<'_> {
    /// Adds the next operand: an array, an expression or a number.
    pub fn operand(mut self, operand: impl Into<Expr>) -> Self {
        self.operands.push(operand.into());
        self
    }

    /// Sets the axes and options of a reduction. The default is all axes.
    pub fn reduce(self, reduce: impl Into<Reduce>) -> Self {
        Self { reduce: Some(reduce.into()), ..self }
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
        let (input, options) = self.lower(false)?;
        self.context.encode(|encoder| encoder.time_to_choose(self.operation, input, &options))
    }

    /// Runs the call into a new array.
    ///
    /// # Errors
    /// The operation or the algorithm is unknown, no algorithm suits the call, or the operation
    /// refuses its operands.
    pub fn run(&self) -> Result<Array> {
        let (output, options) = self.dispatch(None)?;
        let result = Array::new(self.context, output);
        if options.autodiff == Autodiff::None {
            return Ok(result);
        }
        let sources =
            match (self.context.registry().operation(self.operation)?.kind(), &self.reduce) {
                (Kind::Function(function), _) => {
                    return Ok(result
                        .traced(&[Expr::apply(function, self.operands.clone())], || Origin::Copy));
                }
                (Kind::Map, _) => return Ok(result.traced(&self.operands, || Origin::Copy)),
                (Kind::Reduction, Some(reduce)) => {
                    reduce.arguments(&self.operands[0], options.axes)?
                }
                _ => self.operands.to_vec(),
            };
        Ok(result.traced(&sources, || Origin::Call(self.operation.to_owned(), Box::new(options))))
    }

    /// Runs the call into `output`, which has exactly the result's shape and dtype.
    ///
    /// # Errors
    /// The output differs or cannot be written, or as for [`Self::run`].
    pub fn run_into(&self, output: &Array) -> Result<()> {
        self.sources().try_for_each(|source| source.refuse_watched(self.operation))?;
        self.dispatch(Some(output.as_output(self.context)?)).map(drop)
    }

    /// Lists every candidate with its score or its reason to refuse, and names the one that would
    /// run. Nothing runs.
    ///
    /// # Errors
    /// The operation is unknown, or refuses its operands.
    pub fn explain(&self) -> Result<Explanation> {
        self.explanation(None)
    }

    /// [`Self::explain`] for [`Self::run_into`].
    ///
    /// # Errors
    /// Also if the output differs or cannot be written.
    pub fn explain_into(&self, output: &Array) -> Result<Explanation> {
        self.explanation(Some(output.as_output(self.context)?))
    }

    /// The shape and the dtype of the result. Nothing runs.
    ///
    /// # Errors
    /// The operation is unknown, or refuses its operands.
    pub fn shape_and_dtype(&self) -> Result<(Vec<usize>, DType)> {
        let (input, options) = self.lower(false)?;
        self.context.encode(|encoder| {
            let call = encoder.describe(self.operation, input, &options)?;
            Ok((call.output().shape().to_vec(), call.output().dtype()))
        })
    }

    fn explanation(&self, output: Option<&Operand>) -> Result<Explanation> {
        let (input, options) = self.lower(false)?;
        self.context.encode(|encoder| encoder.explain(self.operation, input, &options, output))
    }

    fn dispatch(&self, output: Option<&Operand>) -> Result<(Operand, Options)> {
        let (input, options) =
            self.lower(true).map_err(|error| self.mode().blame(self.operation, error))?;
        let output =
            self.context.encode(|encoder| encoder.call(self.operation, input, &options, output))?;
        Ok((output, options))
    }

    fn sources(&self) -> impl Iterator<Item = Expr> {
        let mean =
            self.reduce.iter().flat_map(|reduce| &reduce.mean).filter(|mean| mean.trace.is_some());
        self.operands.iter().cloned().chain(mean.map(Expr::from))
    }

    fn mode(&self) -> Autodiff {
        self.sources().fold(Autodiff::None, |mode, source| mode.with(source.mode()))
    }

    /// Without `for_real`, the computed operands of a whole operation are imagined and not run.
    pub(super) fn lower(&self, for_real: bool) -> Result<(Input, Options)> {
        let registry = self.context.registry();
        let operation = registry.operation(self.operation)?;
        let refuse = |cause: String| Err(Error::invalid(self.operation, cause));
        let elementwise =
            |expr: &Expr| Ok::<_, Error>((expr.lower_on(self.context)?, Options::default()));
        let (input, options) = match (operation.kind(), &self.operands[..], &self.reduce) {
            (Kind::Reduction, [elements], Some(reduce)) => {
                reduce.lower(self.context, operation, elements)?
            }
            (Kind::Reduction, [elements], None) => {
                Reduce::all().lower(self.context, operation, elements)?
            }
            (Kind::Function(function), operands, None) => {
                elementwise(&Expr::apply(function, operands.iter().cloned()))?
            }
            (Kind::Map, [elements], None) => elementwise(elements)?,
            (Kind::Function(_) | Kind::Map, _, Some(_)) => {
                return refuse(
                    "it is not a reduction, and takes no axes or options of one".to_owned(),
                );
            }
            (Kind::Whole { arity }, operands, reduce) if operands.len() == arity => {
                let mut input = Input::empty();
                for operand in operands {
                    input.push_input(self.stored(operand, for_real)?);
                }
                input.shape =
                    input.operands.first().map(|first| first.shape().into()).unwrap_or_default();
                let reduce = reduce.clone().unwrap_or_default();
                let options = reduce.whole_options(self.context, input.shape.len())?;
                (input, options)
            }
            (kind, operands, _) => {
                let arity = if let Kind::Whole { arity } = kind { arity } else { 1 };
                return refuse(format!(
                    "it takes {arity} operand(s), and was given {}",
                    operands.len()
                ));
            }
        };
        Ok((
            input,
            Options {
                algorithm: self.algorithm.clone(),
                variant: self.variant,
                autodiff: self.mode(),
                ..options
            },
        ))
    }

    fn stored(&self, operand: &Expr, for_real: bool) -> Result<Operand> {
        if let Some(number) = operand.as_number() {
            let dtype = match number {
                Scalar::Bool(_) => DType::Bool,
                Scalar::Integer(whole) if whole <= i64::MAX.into() => DType::I64,
                Scalar::Integer(_) => DType::U64,
                Scalar::Float(_) => DType::F64,
            };
            return Ok(Operand::number(number.fit(dtype)?, dtype));
        }
        let mut expression = operand.lower_on(self.context)?;
        match (expression.is_computed(), for_real) {
            (false, _) => Ok(expression.operands.swap_remove(0)),
            (true, false) => Operand::pending(expression.shape(), expression.dtype()),
            (true, true) => self.context.encode(|encoder| {
                encoder.evaluate(
                    expression,
                    &Options { autodiff: operand.mode(), ..Options::default() },
                    None,
                )
            }),
        }
    }
}
