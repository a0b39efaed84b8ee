//! `vkarray run`.

use crate::Level;
use crate::failure::{Failure, note};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::Write;
use std::path::{Path, PathBuf};
use vkarray::extend::{FromValue, Function, Kind, Signature};
use vkarray::{Array, Context, DType, Expr, Reduce, Request, Scalar, Value};
use vkarray_cli::npy::{self, Source};
use vkarray_cli::stream::{self, Stream};

/// A larger file is streamed even if the device could hold it, as the host would need as much again.
const MAX_UPLOAD_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub(crate) struct Run {
    /// The operation, such as add, sqrt, sum or var; `vkarray info` lists them
    #[arg(value_name = "OP")]
    operation: String,
    /// A .npy file, or a number
    #[arg(value_name = "OPERAND", allow_negative_numbers = true)]
    operands: Vec<PathBuf>,
    /// Set a parameter, such as p=3, reverse=true or q=0.25,0.5; `vkarray info OP` lists them
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    parameters: Vec<(String, Value)>,
    /// An axis, counted from the end if negative; repeat it for more. `vkarray info OP` shows if the
    /// operation has its own default [default: all]
    #[arg(long = "axis", value_name = "N", allow_negative_numbers = true)]
    axes: Vec<isize>,
    /// Keep the reduced axes, with extent 1
    #[arg(long)]
    keepdims: bool,
    /// Divide a variance by n - N [default: 1]
    #[arg(long, value_name = "N")]
    ddof: Option<u32>,
    /// Take var or std about the mean in this file
    #[arg(long, value_name = "FILE")]
    mean: Option<PathBuf>,
    /// Functions to apply to the first operand, in this order, without storing it
    #[arg(long, value_name = "F[,G...]", value_delimiter = ',')]
    map: Vec<String>,
    /// Convert the elements to this dtype first, such as f32, i64 or bool
    #[arg(long, value_name = "T")]
    dtype: Option<DType>,
    /// Leave NaNs out of a reduction
    #[arg(long)]
    skip_nan: bool,
    /// How close a reduction comes to the true value
    #[arg(long, default_value = "fast")]
    accuracy: Level,
    /// Use this algorithm; --explain lists them
    #[arg(long, value_name = "NAME")]
    algorithm: Option<String>,
    #[command(flatten)]
    profile: crate::profile::ProfileOption,
    /// Show on standard error which algorithm runs, and why
    #[arg(long)]
    explain: bool,
    /// Write the next result to this file instead of printing; later results are not saved
    #[arg(short, long = "output", value_name = "OUT.npy")]
    outputs: Vec<PathBuf>,
}

impl Run {
    pub(crate) fn execute(&self, gpu: &Context, out: &mut impl Write) -> Result<(), Failure> {
        let registry = gpu.registry();
        let signature = registry.signature(&self.operation)?;
        let reduces = registry.operation(&self.operation)?.kind() == Kind::Reduction;
        self.refuse_unused_options(signature)?;
        self.profile.load(gpu)?;
        let results = self.compute(gpu, signature, reduces)?;
        if !self.outputs.is_empty() {
            // All are checked first, so that a refusal leaves every file as it was.
            results.iter().zip(&self.outputs).try_for_each(|(x, path)| npy::check(x, path))?;
            return Ok(results
                .iter()
                .zip(&self.outputs)
                .try_for_each(|(x, path)| npy::write(x, path))?);
        }
        // Printing cannot report a failure of the device.
        gpu.sync()?;
        if let [only] = &results[..] {
            return Ok(writeln!(out, "{only}")?);
        }
        for (name, result) in signature.result_names().iter().zip(&results) {
            writeln!(out, "{name}:\n{result}")?;
        }
        Ok(())
    }

    fn compute(
        &self,
        gpu: &Context,
        signature: &Signature,
        reduces: bool,
    ) -> Result<Vec<Array>, Failure> {
        let functions =
            self.map.iter().map(|name| unary_function(gpu, name)).collect::<Result<Vec<_>, _>>()?;
        let map = |x: Expr| functions.iter().fold(x, |x, function| x.map(function));
        let mean = self.mean.as_ref().map(|path| npy::read(gpu, path)).transpose()?;
        let mut request = gpu.request(&self.operation);
        for (position, text) in self.operands.iter().enumerate() {
            let (operand, is_file) = match number(text)? {
                Some(number) => (Expr::from(number), false),
                None => match Source::open(gpu, text)? {
                    source if self.streams(gpu, &source) => {
                        return Ok(vec![self.stream(gpu, source, &map, mean.as_ref())?]);
                    }
                    source => (source.upload(gpu)?.into(), true),
                },
            };
            let operand = if position == 0 { map(operand) } else { operand };
            // A number takes the dtype of the array that it meets, and a reduction converts for itself.
            let dtype = self.dtype.filter(|_| is_file && !reduces);
            request = request.operand(dtype.into_iter().fold(operand, |x, dtype| x.cast(dtype)));
        }
        request = self.with_parameters(request);
        let is_general = gpu.registry().operation(&self.operation)?.kind() == Kind::General;
        if reduces || is_general {
            let default = || signature.default_axes().unwrap_or_default();
            let axes = if self.axes.is_empty() { default() } else { self.axes.clone().into() };
            let over = self.options(Reduce::over(axes));
            let over = if self.keepdims { over.keepdims() } else { over };
            // The files of a general operation have been converted already.
            let dtype = self.dtype.filter(|_| reduces || self.operands.is_empty());
            let over = dtype.into_iter().fold(over, Reduce::dtype);
            request = request.reduce(mean.iter().fold(over, Reduce::mean));
        }
        if let Some(name) = &self.algorithm {
            request = request.algorithm(name);
        }
        if self.explain {
            note(format_args!("device: {}\n{}", gpu.device().name(), request.explain()?));
        }
        Ok(request.run_all()?)
    }

    fn with_parameters<'a>(&self, mut request: Request<'a>) -> Request<'a> {
        for (name, value) in &self.parameters {
            request = request.parameter(name, value.clone());
        }
        request
    }

    fn streams(&self, gpu: &Context, source: &Source) -> bool {
        let room =
            gpu.device().max_allocation().min(gpu.device().memory() / 4).min(MAX_UPLOAD_BYTES);
        let possible = self.operands.len() == 1 && self.algorithm.is_none() && source.can_seek();
        possible && stream::OPERATIONS.contains(&self.plain_name()) && source.bytes() > room.into()
    }

    fn plain_name(&self) -> &str {
        self.operation.trim_start_matches("vkarray::")
    }

    fn stream(
        &self,
        gpu: &Context,
        source: Source,
        map: &dyn Fn(Expr) -> Expr,
        mean: Option<&Array>,
    ) -> Result<Array, Failure> {
        if self.explain {
            let (device, bytes) = (gpu.device().name(), source.bytes());
            note(format_args!("device: {device}\nstreaming {bytes} bytes in chunks"));
        }
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}");
        let bar = style
            .into_iter()
            .fold(ProgressBar::new(source.bytes() as u64), ProgressBar::with_style);
        // The library checks the parameters. Of those, a streamed operation has only `ddof`.
        let stand_in = gpu.request(&self.operation).operand(gpu.splat(0, [], DType::F32)?);
        self.with_parameters(stand_in).shape_and_dtype()?;
        let ddof = self.parameters.last().and_then(|(_, value)| u32::from_value(value));
        let options = &|reduce| {
            let reduce = ddof.into_iter().fold(self.options(reduce), Reduce::ddof);
            self.dtype.into_iter().fold(reduce, Reduce::dtype)
        };
        let operation = self.plain_name();
        let stream = Stream {
            operation,
            axes: &self.axes,
            keepdims: self.keepdims,
            options,
            mean,
            map,
            chunk_bytes: stream::CHUNK_BYTES,
        };
        stream.run(gpu, source, |bytes| bar.inc(bytes))
    }

    fn refuse_unused_options(&self, signature: &Signature) -> Result<(), Failure> {
        let results = signature.result_names();
        if self.outputs.len() > results.len() {
            return Err(Failure::Usage(format!(
                "-o is given {} times, but the results of {} are only: {}",
                self.outputs.len(),
                self.operation,
                results.join(", ")
            )));
        }
        let takes_ddof = signature.parameters().iter().any(|parameter| parameter.name() == "ddof");
        let unused = [
            ("--axis", !self.axes.is_empty() && signature.default_axes().is_none()),
            ("--keepdims", self.keepdims && !signature.takes_keepdims()),
            ("--skip-nan", self.skip_nan && !signature.takes_skip_nan()),
            ("--ddof", self.ddof.is_some() && !takes_ddof),
            ("--mean", self.mean.is_some() && !signature.input_names().contains(&"mean")),
        ];
        let found = unused.into_iter().find(|option| option.1);
        found.map_or(Ok(()), |(option, _)| {
            Err(Failure::Usage(format!("{option} does not apply to {}", self.operation)))
        })
    }

    fn options(&self, mut reduce: Reduce) -> Reduce {
        reduce = self.ddof.into_iter().fold(reduce.accuracy(self.accuracy.into()), Reduce::ddof);
        if self.skip_nan { reduce.skip_nan() } else { reduce }
    }
}

fn parameter(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let Ok(value) = value.parse();
    Ok((name.trim().to_owned(), value))
}

fn number(text: &Path) -> Result<Option<Scalar>, Failure> {
    let word = text.to_str().unwrap_or_default().trim_start();
    match word.parse() {
        Ok(whole) => Ok(Some(Scalar::Integer(whole))),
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
