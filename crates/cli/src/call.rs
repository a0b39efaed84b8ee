//! The options that describe a call, which `run`, `bench` and `tune` share.

use crate::failure::{Failure, note};
use crate::npy;
use clap::ValueEnum;
use std::path::PathBuf;
use vkarray::extend::{Function, Kind, Signature};
use vkarray::{Accuracy, Array, Context, DType, Expr, Reduce, Request, Scalar, Value};

/// The inputs that choose among elements, which `--dtype` leaves as they are.
const SELECTORS: [&str; 3] = ["indices", "mask", "count"];

#[derive(clap::Args)]
pub(crate) struct CallOptions {
    /// Set a parameter, such as p=3, reverse=true or q=0.25,0.5; `vkarray info OP` lists them
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    pub(crate) parameters: Vec<(String, Value)>,
    /// An axis, counted from the end if negative; repeat it for more. `vkarray info OP` shows if the
    /// operation has its own default [default: all]
    #[arg(long = "axis", value_name = "N", allow_negative_numbers = true)]
    pub(crate) axes: Vec<isize>,
    /// Keep the reduced axes, with extent 1
    #[arg(long)]
    pub(crate) keepdims: bool,
    /// Divide a variance by n - N [default: 1]
    #[arg(long, value_name = "N")]
    ddof: Option<u32>,
    /// Take var or std about the mean in this file
    #[arg(long, value_name = "FILE")]
    mean: Option<PathBuf>,
    /// Reduce the axis by groups; this file has the group of each index
    #[arg(long, value_name = "KEYS", requires = "groups")]
    by: Option<PathBuf>,
    /// The number of groups
    #[arg(long, value_name = "N", requires = "by")]
    groups: Option<usize>,
    /// Count only the elements at which this file, which broadcasts, is not zero
    #[arg(long = "where", value_name = "MASK")]
    mask: Option<PathBuf>,
    /// Count each element as often as this file, which broadcasts, says
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Functions to apply to the first operand, in this order, without storing it
    #[arg(long, value_name = "F[,G...]", value_delimiter = ',')]
    map: Vec<String>,
    /// Convert the elements to this dtype first, such as f32, i64 or bool
    #[arg(long, value_name = "T")]
    pub(crate) dtype: Option<DType>,
    /// Leave NaNs out of a reduction
    #[arg(long)]
    skip_nan: bool,
    /// How close a reduction comes to the true value
    #[arg(long, default_value = "fast")]
    accuracy: Level,
    /// Use this algorithm; --explain lists them
    #[arg(long, value_name = "NAME")]
    pub(crate) algorithm: Option<String>,
    /// Show on standard error which algorithm runs, and why
    #[arg(long)]
    pub(crate) explain: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Level {
    Fast,
    Compensated,
    Exact,
}

/// A call whose options have been checked, and whose options' files have been read.
pub(crate) struct Call<'a> {
    gpu: &'a Context,
    operation: &'a str,
    options: &'a CallOptions,
    functions: Vec<&'static Function>,
    pub(crate) mean: Option<Array>,
    by: Option<(Array, usize)>,
    mask: Option<Array>,
    weights: Option<Array>,
}

impl CallOptions {
    pub(crate) fn of<'a>(
        &'a self,
        gpu: &'a Context,
        operation: &'a str,
    ) -> Result<Call<'a>, Failure> {
        self.refuse_all_but(&taken_by(gpu.registry().signature(operation)?), operation)?;
        let functions =
            self.map.iter().map(|name| unary_function(gpu, name)).collect::<Result<_, _>>()?;
        let read =
            |path: &Option<PathBuf>| path.as_ref().map(|path| npy::read(gpu, path)).transpose();
        let (mean, by, mask, weights) = (
            read(&self.mean)?,
            read(&self.by)?.zip(self.groups),
            read(&self.mask)?,
            read(&self.weights)?,
        );
        Ok(Call { gpu, operation, options: self, functions, mean, by, mask, weights })
    }

    /// Whether there are groups, a mask or weights.
    pub(crate) fn selects(&self) -> bool {
        self.by.is_some() || self.mask.is_some() || self.weights.is_some()
    }

    /// Refuses the first option that is given, and is not among those that `subject` takes.
    pub(crate) fn refuse_all_but(&self, taken: &[&str], subject: &str) -> Result<(), Failure> {
        let options = [
            ("--param", !self.parameters.is_empty()),
            ("--axis", !self.axes.is_empty()),
            ("--keepdims", self.keepdims),
            ("--skip-nan", self.skip_nan),
            ("--ddof", self.ddof.is_some()),
            ("--mean", self.mean.is_some()),
            ("--by", self.by.is_some()),
            ("--where", self.mask.is_some()),
            ("--weights", self.weights.is_some()),
            ("--map", !self.map.is_empty()),
            ("--dtype", self.dtype.is_some()),
            ("--accuracy", self.accuracy != Level::Fast),
            ("--algorithm", self.algorithm.is_some()),
            ("--explain", self.explain),
        ];
        match options.into_iter().find(|(option, is_given)| *is_given && !taken.contains(option)) {
            Some((option, _)) => {
                Err(Failure::Usage(format!("{option} does not apply to {subject}")))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn accuracy(&self) -> Accuracy {
        match self.accuracy {
            Level::Fast => Accuracy::Fast,
            Level::Compensated => Accuracy::Compensated,
            Level::Exact => Accuracy::Exact,
        }
    }

    /// `reduce` with the level, `ddof` and the skipping of NaN.
    pub(crate) fn statistical(&self, mut reduce: Reduce) -> Reduce {
        reduce = self.ddof.into_iter().fold(reduce.accuracy(self.accuracy()), Reduce::ddof);
        if self.skip_nan { reduce.skip_nan() } else { reduce }
    }

    pub(crate) fn with_parameters<'a>(&self, request: Request<'a>) -> Request<'a> {
        let set = |request: Request<'a>, (name, value): &(String, Value)| {
            request.parameter(name, value.clone())
        };
        self.parameters.iter().fold(request, set)
    }

    /// Explains the request, if that was asked for.
    pub(crate) fn show_choice(&self, gpu: &Context, request: &Request<'_>) -> Result<(), Failure> {
        if self.explain {
            note(format_args!("device: {}\n{}", gpu.device().name(), request.explain()?));
        }
        Ok(())
    }
}

/// An operand as the command line gives it.
pub(crate) enum Given {
    Array(Array),
    Number(Scalar),
}

impl<'a> Call<'a> {
    pub(crate) fn mapped(&self, first: Expr) -> Expr {
        self.functions.iter().fold(first, |x, function| x.map(function))
    }

    pub(crate) fn request(&self, operands: Vec<Given>) -> Result<Request<'a>, Failure> {
        let (options, registry) = (self.options, self.gpu.registry());
        let kind = registry.operation(self.operation)?.kind();
        let signature = registry.signature(self.operation)?;
        let (converts, has_operands) = (signature.converts_elements(), !operands.is_empty());
        let mut request = options.with_parameters(self.gpu.request(self.operation));
        for (position, given) in operands.into_iter().enumerate() {
            // A number takes the dtype of the array that it meets, and a reduction or a scan converts for itself.
            let is_converted = !converts
                && signature
                    .input_names()
                    .get(position)
                    .is_none_or(|name| !SELECTORS.contains(name));
            let (operand, dtype) = match given {
                Given::Array(array) => (array.into(), options.dtype.filter(|_| is_converted)),
                Given::Number(number) => (Expr::from(number), None),
            };
            let operand = if position == 0 { self.mapped(operand) } else { operand };
            request = request.operand(dtype.into_iter().fold(operand, |x, dtype| x.cast(dtype)));
        }
        if matches!(kind, Kind::Reduction | Kind::General) {
            let default = signature.default_axes().unwrap_or_default();
            let axes = if options.axes.is_empty() { default } else { options.axes.clone().into() };
            let over = options.statistical(Reduce::over(axes));
            let over = if options.keepdims { over.keepdims() } else { over };
            // The arrays of a general operation have been converted already.
            let dtype = options.dtype.filter(|_| converts || !has_operands);
            let over = dtype.into_iter().fold(over, Reduce::dtype);
            let over = self.by.iter().fold(over, |over, (keys, groups)| over.by(keys, *groups));
            let mut over = self.mask.iter().fold(over, Reduce::mask);
            // Those of a histogram are its second operand.
            if signature.takes_weights() {
                over = self.weights.iter().fold(over, Reduce::weights);
            } else {
                request = self.weights.iter().fold(request, Request::operand);
            }
            request = request.reduce(self.mean.iter().fold(over, Reduce::mean));
        }
        Ok(options.algorithm.iter().fold(request, Request::algorithm))
    }
}

/// The library itself refuses a parameter that the operation does not have.
fn taken_by(signature: &Signature) -> Vec<&'static str> {
    let optional = [
        ("--axis", signature.default_axes().is_some()),
        ("--keepdims", signature.takes_keepdims()),
        ("--skip-nan", signature.takes_skip_nan()),
        ("--ddof", signature.parameters().iter().any(|parameter| parameter.name() == "ddof")),
        ("--mean", signature.input_names().contains(&"mean")),
        ("--by", signature.takes_groups()),
        ("--where", signature.takes_mask()),
        (
            "--weights",
            signature.takes_weights()
                || (signature.required_inputs() == 1
                    && signature.input_names().get(1) == Some(&"weights")),
        ),
    ];
    let always = ["--param", "--map", "--dtype", "--accuracy", "--algorithm", "--explain"];
    let optional = optional.into_iter().filter_map(|(option, is_taken)| is_taken.then_some(option));
    optional.chain(always).collect()
}

fn parameter(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let Ok(value) = value.parse();
    Ok((name.trim().to_owned(), value))
}

/// The number that `text` spells, if it spells one.
pub(crate) fn number(text: &str) -> Result<Option<Scalar>, Failure> {
    let word = text.trim_start();
    match word.parse() {
        Ok(integer) => Ok(Some(Scalar::Integer(integer))),
        Err(_)
            if word.parse::<f64>().is_ok()
                && word
                    .trim_start_matches(['-', '+'])
                    .bytes()
                    .all(|byte| byte.is_ascii_digit()) =>
        {
            Err(Failure::Usage(format!("{word} does not fit in any integer dtype")))
        }
        Err(_) => Ok(word.parse().map(Scalar::Float).or(word.parse().map(Scalar::Bool)).ok()),
    }
}

fn unary_function(gpu: &Context, name: &str) -> Result<&'static Function, Failure> {
    let registry = gpu.registry();
    let unary = |name: &str| match registry.operation(name).map(|operation| operation.kind()) {
        Ok(Kind::Function(function)) if function.arity() == 1 => Some(function),
        _ => None,
    };
    unary(name).ok_or_else(|| {
        let known: Vec<_> =
            registry.operations().into_iter().filter(|name| unary(name).is_some()).collect();
        Failure::Usage(format!(
            "unknown function `{name}` in --map; the functions are: {}",
            known.join(", ")
        ))
    })
}
