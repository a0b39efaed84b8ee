//! `vkarray run`.

use crate::call::{Call, CallOptions, Given, number};
use crate::failure::{Failure, note};
use crate::npy::{self, Source};
use crate::stream::{self, Stream};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::Write;
use std::path::PathBuf;
use vkarray::extend::{FromValue, Signature};
use vkarray::{Array, Context, DType, Reduce};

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
    #[command(flatten)]
    call: CallOptions,
    #[command(flatten)]
    profile: crate::profile::ProfileOption,
    /// Write the next result to this file instead of printing; later results are not saved
    #[arg(short, long = "output", value_name = "OUT.npy")]
    outputs: Vec<PathBuf>,
}

impl Run {
    pub(crate) fn execute(&self, gpu: &Context, out: &mut impl Write) -> Result<(), Failure> {
        let registry = gpu.registry();
        let signature = registry.signature(&self.operation)?;
        self.refuse_spare_outputs(signature)?;
        let call = self.call.of(gpu, &self.operation)?;
        self.profile.load(gpu)?;
        let results = self.compute(gpu, &call)?;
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

    fn compute(&self, gpu: &Context, call: &Call<'_>) -> Result<Vec<Array>, Failure> {
        let mut operands = Vec::new();
        for text in &self.operands {
            operands.push(match number(text.to_str().unwrap_or_default())? {
                Some(number) => Given::Number(number),
                None => match Source::open(gpu, text)? {
                    source if self.streams(gpu, &source) => {
                        return Ok(vec![self.stream(gpu, source, call)?]);
                    }
                    source => Given::Array(source.upload(gpu)?),
                },
            });
        }
        let request = call.request(operands)?;
        self.call.show_choice(gpu, &request)?;
        let mut results = request.run_all()?;
        let registry = gpu.registry();
        let signature = registry.signature(&self.operation)?;
        if let Some(count) = results.pop_if(|_| signature.is_counted()) {
            let length = count.to_scalars()?.first().map_or(0, |count| count.to_integer()) as isize;
            let axis = self.counted_axis(signature, results[0].rank())?;
            return Ok(results
                .iter()
                .map(|all| all.slice(axis, ..length))
                .collect::<Result<_, _>>()?);
        }
        Ok(results)
    }

    /// That of the call, or else the first.
    fn counted_axis(&self, signature: &Signature, rank: usize) -> Result<isize, Failure> {
        let default = signature.default_axes().map(|axes| axes.resolve(rank)).transpose()?;
        let default = default.and_then(|axes| axes.iter().next()).unwrap_or(0);
        Ok(self.call.axes.first().copied().unwrap_or(default as isize))
    }

    fn streams(&self, gpu: &Context, source: &Source) -> bool {
        let room =
            gpu.device().max_allocation().min(gpu.device().memory() / 4).min(MAX_UPLOAD_BYTES);
        let possible = self.operands.len() == 1
            && self.call.algorithm.is_none()
            && !self.call.selects()
            && source.can_seek();
        possible && stream::OPERATIONS.contains(&self.plain_name()) && source.bytes() > room.into()
    }

    fn plain_name(&self) -> &str {
        self.operation.trim_start_matches("vkarray::")
    }

    fn stream(&self, gpu: &Context, source: Source, call: &Call<'_>) -> Result<Array, Failure> {
        if self.call.explain {
            let (device, bytes) = (gpu.device().name(), source.bytes());
            note(format_args!("device: {device}\nstreaming {bytes} bytes in chunks"));
        }
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}");
        let bar = style
            .into_iter()
            .fold(ProgressBar::new(source.bytes() as u64), ProgressBar::with_style);
        // The library checks the parameters. Of those, a streamed operation has only `ddof`.
        let stand_in = gpu.request(&self.operation).operand(gpu.splat(0, [], DType::F32)?);
        self.call.with_parameters(stand_in).shape_and_dtype()?;
        let ddof = self.call.parameters.last().and_then(|(_, value)| u32::from_value(value));
        let options = &|reduce| {
            let reduce = ddof.into_iter().fold(self.call.statistical(reduce), Reduce::ddof);
            self.call.dtype.into_iter().fold(reduce, Reduce::dtype)
        };
        let operation = self.plain_name();
        let stream = Stream {
            operation,
            axes: &self.call.axes,
            keepdims: self.call.keepdims,
            options,
            mean: call.mean.as_ref(),
            map: &|elements| call.mapped(elements),
            chunk_bytes: stream::CHUNK_BYTES,
        };
        stream.run(gpu, source, |bytes| bar.inc(bytes))
    }

    fn refuse_spare_outputs(&self, signature: &Signature) -> Result<(), Failure> {
        let results = signature.result_names();
        let results = &results[..results.len() - usize::from(signature.is_counted())];
        if self.outputs.len() > results.len() {
            return Err(Failure::Usage(format!(
                "-o is given {} times, but the results of {} are only: {}",
                self.outputs.len(),
                self.operation,
                results.join(", ")
            )));
        }
        Ok(())
    }
}
