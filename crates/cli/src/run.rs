//! `vkarray run`.

use crate::call::{Call, CallOptions, number};
use crate::failure::Failure;
use crate::operand::{Inputs, Opened};
use crate::output;
use crate::stream::{self, Streaming};
use crate::team::Team;
use std::io::Write;
use std::path::PathBuf;
use vkarray::extend::Signature;
use vkarray::{Array, Context};

#[derive(clap::Args)]
pub(crate) struct Run {
    /// The operation, such as add, sqrt, sum or var; `vkarray info` lists them
    #[arg(value_name = "OP")]
    operation: String,
    /// A .npy file, FILE:NAME for an array of an .npz or .safetensors file, or a number; the file - is standard input
    #[arg(value_name = "OPERAND", allow_negative_numbers = true)]
    operands: Vec<PathBuf>,
    #[command(flatten)]
    call: CallOptions,
    #[command(flatten)]
    pub(crate) profile: crate::profile::ProfileOption,
    #[command(flatten)]
    pub(crate) streaming: Streaming,
    /// Write the next result to this .npy file instead of printing, or all results by name to this .npz or .safetensors file
    #[arg(short, long = "output", value_name = "OUT.npy")]
    outputs: Vec<PathBuf>,
    /// Write where the time went to this file, in the Chrome trace format, which Perfetto opens
    #[arg(long, value_name = "OUT.json")]
    trace: Option<PathBuf>,
}

impl Run {
    pub(crate) fn execute(
        &self,
        gpu: &Context,
        team: &Team,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        let call = self.call.of(gpu, &self.operation)?;
        let names = call.signature().result_names();
        output::check(
            &self.operation,
            &names[..names.len() - usize::from(call.signature().is_counted())],
            &self.outputs,
        )?;
        self.trace.iter().try_for_each(|trace| output::check_trace(trace, &self.outputs))?;
        self.profile.load(gpu)?;
        let trace = self.trace.as_deref().filter(|_| team.leads());
        trace.map(crate::file::check_replaceable).transpose()?;
        let profiler = trace.map(|_| gpu.profiler()).transpose()?;
        let results = self.compute(&call, team)?;
        // An index out of range must end the run before any file is replaced.
        gpu.sync()?;
        let timeline = profiler.map(|profiler| profiler.stop()?.wait()).transpose()?;
        let named: Vec<_> = names.iter().copied().zip(&results).collect();
        // Nothing is written unless every rank has come this far.
        team.agree("its results")?;
        if !team.leads() {
            return Ok(());
        }
        if self.outputs.is_empty() {
            output::print(&named, out)?
        } else {
            output::save(&named, &self.outputs)?
        }
        trace.zip(timeline).map_or(Ok(()), |(path, timeline)| output::save_trace(&timeline, path))
    }

    fn compute(&self, call: &Call<'_>, team: &Team) -> Result<Vec<Array>, Failure> {
        let (gpu, mut inputs) = (call.gpu, Inputs::new(team));
        let (mut companions, mut operands) =
            (self.call.open_companions(call.signature(), &mut inputs)?, Vec::new());
        for text in &self.operands {
            operands.push(match number(text.to_str().unwrap_or_default())? {
                Some(number) => Opened::Number(number),
                None => Opened::File(inputs.array(text)?),
            });
        }
        if self.streaming.applies_to(call, &operands, &companions)? {
            if team.leads() {
                self.outputs.iter().try_for_each(|path| crate::file::check_replaceable(path))?;
            }
            return stream::run(call, &self.streaming, team, operands, companions);
        }
        let operands =
            operands.iter_mut().map(|operand| operand.upload(gpu)).collect::<Result<_, _>>()?;
        let request = call.request(operands, &companions.try_map(|source| source.upload(gpu))?);
        self.call.show_choice(gpu, &request)?;
        let mut results = request.run_all()?;
        if let Some(count) = results.pop_if(|_| call.signature().is_counted()) {
            let length = count.to_scalars()?.first().map_or(0, |count| count.to_integer()) as isize;
            let axis = self.counted_axis(call.signature(), results[0].rank())?;
            return Ok(results
                .iter()
                .map(|all| all.slice(axis, ..length))
                .collect::<Result<_, _>>()?);
        }
        Ok(results)
    }

    /// The axis along which results are cut to their count: the axis of the call, or else the first.
    fn counted_axis(&self, signature: &Signature, rank: usize) -> Result<isize, Failure> {
        let default = signature.default_axes().map(|axes| axes.resolve(rank)).transpose()?;
        let default = default.and_then(|axes| axes.iter().next()).unwrap_or(0);
        Ok(self.call.axes.first().copied().unwrap_or(default as isize))
    }
}
