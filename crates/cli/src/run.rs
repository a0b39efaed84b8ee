//! `vkarray run`.

use crate::Level;
use crate::failure::{Failure, note};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::Write;
use std::path::{Path, PathBuf};
use vkarray::extend::{Function, Kind};
use vkarray::{Array, Context, DType, Expr, Reduce, Scalar};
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
    #[arg(value_name = "OPERAND", required = true, allow_negative_numbers = true)]
    operands: Vec<PathBuf>,
    /// An axis to reduce, counted from the end if negative; repeat it for more [default: all]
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
    /// Write the result to this file instead of printing it
    #[arg(short, long, value_name = "OUT.npy")]
    output: Option<PathBuf>,
}

impl Run {
    pub(crate) fn execute(&self, gpu: &Context, out: &mut impl Write) -> Result<(), Failure> {
        let reduces = gpu.registry().operation(&self.operation)?.kind() == Kind::Reduction;
        self.refuse_unused_options(reduces)?;
        self.profile.load(gpu)?;
        let result = self.compute(gpu, reduces)?;
        match &self.output {
            Some(path) => Ok(npy::write(&result, path)?),
            None => {
                // Printing cannot report a failure of the device.
                gpu.sync()?;
                Ok(writeln!(out, "{result}")?)
            }
        }
    }

    fn compute(&self, gpu: &Context, reduces: bool) -> Result<Array, Failure> {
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
                        return self.stream(gpu, source, &map, mean.as_ref());
                    }
                    source => (source.upload(gpu)?.into(), true),
                },
            };
            let operand = if position == 0 { map(operand) } else { operand };
            // A number takes the dtype of the array that it meets, and a reduction converts for itself.
            let dtype = self.dtype.filter(|_| is_file && !reduces);
            request = request.operand(dtype.into_iter().fold(operand, |x, dtype| x.cast(dtype)));
        }
        if reduces {
            let over =
                if self.axes.is_empty() { Reduce::all() } else { Reduce::over(&self.axes[..]) };
            let over = if self.keepdims { over.keepdims() } else { over };
            request = request.reduce(mean.iter().fold(self.options(over), Reduce::mean));
        }
        if let Some(name) = &self.algorithm {
            request = request.algorithm(name);
        }
        if self.explain {
            note(format_args!("device: {}\n{}", gpu.device().name(), request.explain()?));
        }
        Ok(request.run()?)
    }

    fn streams(&self, gpu: &Context, source: &Source) -> bool {
        let room =
            gpu.device().max_allocation().min(gpu.device().memory() / 4).min(MAX_UPLOAD_BYTES);
        let possible = self.operands.len() == 1 && self.algorithm.is_none() && source.can_seek();
        possible
            && stream::OPERATIONS.contains(&self.operation.as_str())
            && source.bytes() > room.into()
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
        let (operation, options) = (&self.operation, &|reduce| self.options(reduce));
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

    fn refuse_unused_options(&self, reduces: bool) -> Result<(), Failure> {
        let spreads = matches!(self.operation.as_str(), "var" | "std" | "mean_var");
        let unused = [
            ("--axis", !self.axes.is_empty() && !reduces),
            ("--keepdims", self.keepdims && !reduces),
            ("--skip-nan", self.skip_nan && !reduces),
            ("--ddof", self.ddof.is_some() && !spreads),
            ("--mean", self.mean.is_some() && !spreads),
        ];
        let found = unused.into_iter().find(|option| option.1);
        found.map_or(Ok(()), |(option, _)| {
            Err(Failure::Usage(format!("{option} does not apply to {}", self.operation)))
        })
    }

    fn options(&self, mut reduce: Reduce) -> Reduce {
        reduce = self.ddof.into_iter().fold(reduce.accuracy(self.accuracy.into()), Reduce::ddof);
        reduce = self.dtype.into_iter().fold(reduce, Reduce::dtype);
        if self.skip_nan { reduce.skip_nan() } else { reduce }
    }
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
