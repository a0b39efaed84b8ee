//! The options that describe a call, which `run`, `bench` and `tune` share.

use crate::failure::{Failure, note};
use crate::operand::{Inputs, Source};
use clap::ValueEnum;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use vkarray::extend::{FromValue, Function, Signature};
use vkarray::{Accuracy, Array, Context, DType, Expr, Reduce, Request, Scalar, Value};

/// The inputs that choose among elements, which `--dtype` leaves as they are.
const SELECTORS: [&str; 3] = ["indices", "mask", "count"];

/// The parameter that `--drop-out-of-range` sets.
const DROP_OUT_OF_RANGE: &str = "drop_out_of_range";

#[derive(clap::Args, Debug)]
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
    /// Give an input by its name, such as shift=bias.npy; `vkarray info OP` lists them. --mean, --by, --where, --weights,
    /// --start and --end are short for the inputs mean, by, mask, weights, start and end
    #[arg(long = "input", value_name = "NAME=FILE", value_parser = named_file)]
    inputs: Vec<(String, PathBuf)>,
    /// Take var or std about the mean in this file
    #[arg(long, value_name = "FILE")]
    mean: Option<PathBuf>,
    /// Reduce the axis by groups; this file has the group of each index
    #[arg(long, value_name = "KEYS", requires = "groups")]
    by: Option<PathBuf>,
    /// The number of groups
    #[arg(long, value_name = "N")]
    groups: Option<usize>,
    /// Reduce the axis over ranges; this file has the first index of each
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    /// This file has the index after the last of each range
    #[arg(long, value_name = "FILE")]
    end: Option<PathBuf>,
    /// Leave out what has a key past the last group, or a scatter's index out of range, instead of failing
    #[arg(long)]
    drop_out_of_range: bool,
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
    pub(crate) skip_nan: bool,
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

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Level {
    Fast,
    Compensated,
    Exact,
}

/// A call whose options have been checked.
pub(crate) struct Call<'a> {
    pub(crate) gpu: &'a Context,
    pub(crate) operation: &'a str,
    pub(crate) options: &'a CallOptions,
    functions: Vec<&'static Function>,
    signature: Signature,
}

/// The inputs that are given by name.
#[derive(Clone)]
pub(crate) struct Companions<T>(BTreeMap<String, T>);

impl<T> Default for Companions<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Deref for Companions<T> {
    type Target = BTreeMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Companions<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T> Companions<T> {
    pub(crate) fn try_map<U, E>(
        &mut self,
        mut change: impl FnMut(&mut T) -> Result<U, E>,
    ) -> Result<Companions<U>, E> {
        let changed = self.iter_mut().map(|(name, input)| Ok((name.clone(), change(input)?)));
        changed.collect::<Result<_, E>>().map(Companions)
    }
}

impl CallOptions {
    pub(crate) fn of<'a>(
        &'a self,
        gpu: &'a Context,
        operation: &'a str,
    ) -> Result<Call<'a>, Failure> {
        let signature = gpu.registry().signature(operation)?.clone();
        self.refuse_all_but(&taken_by(&signature), operation)?;
        let functions =
            self.map.iter().map(|name| unary_function(gpu, name)).collect::<Result<_, _>>()?;
        Ok(Call { gpu, operation, options: self, functions, signature })
    }

    pub(crate) fn open_companions(
        &self,
        signature: &Signature,
        inputs: &mut Inputs<'_>,
    ) -> Result<Companions<Source>, Failure> {
        let short = [
            ("mean", &self.mean),
            ("by", &self.by),
            ("mask", &self.mask),
            ("weights", &self.weights),
            ("start", &self.start),
            ("end", &self.end),
        ];
        let short = short.into_iter().filter_map(|(name, path)| Some((name, path.as_ref()?)));
        let mut opened = Companions::default();
        for (name, path) in short.chain(self.inputs.iter().map(|(name, path)| (&name[..], path))) {
            if opened.insert(name.to_owned(), inputs.array(path)?).is_some() {
                return Err(Failure::Usage(format!("the input `{name}` is given twice")));
            }
        }
        // The `groups` of a convolution have no keys.
        if signature.takes_input("by") && opened.contains_key("by") != self.groups().is_some() {
            return Err(Failure::Usage("--by and --groups are given together".to_owned()));
        }
        if opened.contains_key("start") != opened.contains_key("end") && signature.takes_input("by")
        {
            return Err(Failure::Usage("--start and --end are given together".to_owned()));
        }
        Ok(opened)
    }

    pub(crate) fn groups(&self) -> Option<usize> {
        self.parameter("groups").or(self.groups)
    }

    /// The value of the last `--param` of this name.
    pub(crate) fn parameter<T: FromValue>(&self, name: &str) -> Option<T> {
        self.parameters
            .iter()
            .rfind(|(own, _)| own == name)
            .and_then(|(_, value)| T::from_value(value))
    }

    pub(crate) fn ddof(&self) -> Option<u32> {
        self.parameter("ddof").or(self.ddof)
    }

    /// Refuses the first option that is given, and is not among those that `subject` takes.
    pub(crate) fn refuse_all_but(&self, taken: &[&str], subject: &str) -> Result<(), Failure> {
        let options = [
            ("--param", !self.parameters.is_empty()),
            ("--axis", !self.axes.is_empty()),
            ("--keepdims", self.keepdims),
            ("--skip-nan", self.skip_nan),
            ("--ddof", self.ddof.is_some()),
            ("--input", !self.inputs.is_empty()),
            ("--mean", self.mean.is_some()),
            ("--by", self.by.is_some()),
            ("--groups", self.groups.is_some()),
            ("--drop-out-of-range", self.drop_out_of_range),
            ("--where", self.mask.is_some()),
            ("--weights", self.weights.is_some()),
            ("--start", self.start.is_some()),
            ("--end", self.end.is_some()),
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
    /// The operand at `position`, mapped and converted as the options say.
    pub(crate) fn operand(&self, position: usize, given: Given) -> Expr {
        // A number takes the dtype of the array that it meets, and a reduction or a scan converts for itself.
        let is_selector =
            self.signature.input_names().get(position).is_some_and(|name| SELECTORS.contains(name));
        let is_converted = !self.signature.converts_elements() && !is_selector;
        let (mut operand, dtype) = match given {
            Given::Array(array) => (array.into(), self.options.dtype.filter(|_| is_converted)),
            Given::Number(number) => (Expr::from(number), None),
        };
        if position == 0 {
            operand = self.functions.iter().fold(operand, |x, function| x.map(function));
        }
        dtype.into_iter().fold(operand, |x, dtype| x.cast(dtype))
    }

    /// The axes, the options that go with them, and the inputs that choose or weigh the elements.
    pub(crate) fn reduce(&self, companions: &Companions<Array>) -> Reduce {
        let (options, default) = (self.options, self.signature.default_axes().unwrap_or_default());
        let mut over = Reduce::over(if options.axes.is_empty() {
            default
        } else {
            options.axes.clone().into()
        })
        .accuracy(options.accuracy());
        over = options.ddof().into_iter().fold(over, Reduce::ddof);
        let weighting = options.parameter("weighting").and_then(|word: String| word.parse().ok());
        over = weighting.into_iter().fold(over, Reduce::weighting);
        over = if options.skip_nan { over.skip_nan() } else { over };
        over = if options.keepdims { over.keepdims() } else { over };
        let drops = options.parameter(DROP_OUT_OF_RANGE).unwrap_or(options.drop_out_of_range);
        over = if drops { over.drop_out_of_range() } else { over };
        // The arrays of a general operation have been converted already.
        over = options
            .dtype
            .filter(|_| self.signature.converts_elements())
            .into_iter()
            .fold(over, Reduce::dtype);
        if let Some((keys, groups)) = companions.get("by").zip(options.groups()) {
            over = over.by(keys, groups);
        }
        over = companions.get("mask").into_iter().fold(over, Reduce::mask);
        companions.get("weights").into_iter().fold(over, Reduce::weights)
    }

    pub(crate) fn request(
        &self,
        operands: Vec<Given>,
        companions: &Companions<Array>,
    ) -> Request<'a> {
        // A required input may have been given by its name.
        let has_operands = !operands.is_empty() || self.signature.required_inputs() > 0;
        let options = self.options;
        let mut request = self.gpu.request(self.operation);
        for (name, value) in &options.parameters {
            request = request.parameter(name, value.clone());
        }
        for (position, given) in operands.into_iter().enumerate() {
            request = request.operand(self.operand(position, given));
        }
        for (name, input) in companions.iter() {
            let position = self.signature.input_names().iter().position(|own| own == name);
            let input = match position.filter(|_| name != "weights") {
                Some(position) => self.operand(position, Given::Array(input.clone())),
                None => input.into(),
            };
            request = request.input(name.clone(), input);
        }
        if !self.signature.is_elementwise() {
            let dtype = options.dtype.filter(|_| !has_operands);
            let over = self.reduce(&Companions::default());
            request = request.reduce(dtype.into_iter().fold(over, Reduce::dtype));
        }
        if let Some(groups) = options.groups() {
            request = request.parameter("groups", groups);
        }
        options.algorithm.iter().fold(request, Request::algorithm)
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.signature
    }
}

/// The options that apply to an operation. The library itself refuses a parameter or an input that it does not have.
fn taken_by(signature: &Signature) -> Vec<&'static str> {
    let has_parameter = |name| signature.parameters().iter().any(|own| own.name() == name);
    let optional = [
        ("--axis", signature.default_axes().is_some()),
        ("--keepdims", signature.takes_keepdims()),
        ("--skip-nan", signature.takes_skip_nan()),
        ("--ddof", has_parameter("ddof")),
        ("--mean", signature.takes_input("mean")),
        ("--by", signature.takes_input("by")),
        ("--groups", signature.takes_input("by")),
        ("--drop-out-of-range", signature.takes_input("by") || has_parameter(DROP_OUT_OF_RANGE)),
        ("--where", signature.takes_input("mask")),
        ("--weights", signature.takes_input("weights")),
        ("--start", signature.takes_input("start")),
        ("--end", signature.takes_input("end")),
    ];
    let always =
        ["--param", "--input", "--map", "--dtype", "--accuracy", "--algorithm", "--explain"];
    let optional = optional.into_iter().filter_map(|(option, is_taken)| is_taken.then_some(option));
    optional.chain(always).collect()
}

fn parameter(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let Ok(value) = value.parse();
    Ok((name.trim().to_owned(), value))
}

fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("write it as NAME=FILE")?;
    Ok((name.trim().to_owned(), path.into()))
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
    let unary =
        |name: &str| registry.signature(name).ok()?.function().filter(|own| own.arity() == 1);
    unary(name).ok_or_else(|| {
        let known: Vec<_> =
            registry.operations().into_iter().filter(|name| unary(name).is_some()).collect();
        Failure::Usage(format!(
            "unknown function `{name}` in --map; the functions are: {}",
            known.join(", ")
        ))
    })
}
