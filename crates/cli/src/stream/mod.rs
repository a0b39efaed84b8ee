//! Statistics of a file that is larger than memory, or that several processes share.
//!
//! A *line* holds the elements of one output. The lines are taken a *block* at a time, so that what is kept for each stays
//! within bounds, and a block is read in *chunks*, once for each *pass* that its statistic needs.

mod blocks;
mod covariance;
mod cover;
mod histogram;
mod statistics;

pub(crate) use blocks::{Block, Plan, Stream};
pub(crate) use statistics::{Quantiles, add_to_partial};

use crate::call::{Call, Companions, Given};
use crate::failure::{Failure, note};
use crate::operand::{Opened, Source};
use crate::team::Team;
use std::num::NonZeroUsize;
use vkarray::{Array, Axes, DType};

/// The operations that can be streamed.
const OPERATIONS: [&str; 14] = [
    "sum",
    "mean",
    "var",
    "std",
    "mean_var",
    "min",
    "max",
    "min_max",
    "summary",
    "median",
    "quantile",
    "histogram",
    "cov",
    "cor",
];
/// A larger file is streamed even if the device could hold it, as the host would need as much again.
const MAX_UPLOAD_BYTES: u64 = 1 << 30;
/// It keeps a device busy, and memory small.
const CHUNK_BYTES: usize = 16 << 20;

/// The shapes and dtypes of a call's results.
type Results = [(Vec<usize>, DType)];

#[derive(clap::Args)]
pub(crate) struct Streaming {
    /// Stream the file in chunks of about this size, however small it is [default: 16 MiB, for a file above 1 GiB]
    #[arg(long, value_name = "N")]
    chunk_bytes: Option<NonZeroUsize>,
    /// Share the file among the ranks that mpirun has started; rank 0 gives the result
    #[arg(long)]
    pub(crate) mpi: bool,
}

impl Streaming {
    pub(crate) fn chunk_bytes(&self) -> usize {
        self.chunk_bytes.map_or(CHUNK_BYTES, NonZeroUsize::get)
    }

    /// Whether to stream this call. It fails if that was asked for, and cannot be done.
    pub(crate) fn applies_to(
        &self,
        call: &Call<'_>,
        operands: &[Opened],
        companions: &Companions<Source>,
    ) -> Result<bool, Failure> {
        let files = || {
            operands.iter().filter_map(|operand| {
                if let Opened::File(file) = operand { Some(file) } else { None }
            })
        };
        let has_usable_operands = match operands {
            [Opened::File(_)] => true,
            [
                Opened::File(_),
                Opened::File(_) | Opened::Number(vkarray::Scalar::Bool(true)),
                ..,
            ] => name_of(call) == "histogram",
            _ => false,
        };
        let obstacle = if !OPERATIONS.contains(&name_of(call)) {
            format!("only these can be streamed: {}", OPERATIONS.join(", "))
        } else if !has_usable_operands {
            "only one file can be streamed, with what its options name".to_owned()
        } else if companions.contains_key("start") {
            "ranges cannot be streamed".to_owned()
        } else if call.options.algorithm.is_some() {
            "--algorithm cannot be streamed".to_owned()
        } else {
            let device = call.gpu.device();
            let room = device.max_allocation().min(device.memory() / 4).min(MAX_UPLOAD_BYTES);
            let bytes: u128 = files().chain(companions.values()).map(Source::bytes).sum();
            return Ok(self.mpi || self.chunk_bytes.is_some() || bytes > room.into());
        };
        match (self.mpi, self.chunk_bytes) {
            (false, None) => Ok(false),
            (mpi, _) => Err(Failure::Usage(format!(
                "{} does not apply: {obstacle}",
                if mpi { "--mpi" } else { "--chunk-bytes" }
            ))),
        }
    }
}

fn name_of<'a>(call: &Call<'a>) -> &'a str {
    call.operation.trim_start_matches("vkarray::")
}

/// The results of a call that [`Streaming::applies_to`].
pub(crate) fn run(
    call: &Call<'_>,
    streaming: &Streaming,
    team: &Team,
    operands: Vec<Opened>,
    mut companions: Companions<Source>,
) -> Result<Vec<Array>, Failure> {
    let (gpu, options) = (call.gpu, call.options);
    let stand_in = |operand: &Opened| match operand {
        Opened::File(file) => file.stand_in(gpu).map(Given::Array),
        Opened::Number(number) => Ok(Given::Number(*number)),
    };
    let stand_ins = operands.iter().map(stand_in).collect::<Result<_, _>>()?;
    let results = call
        .request(stand_ins, &companions.try_map(|file| file.stand_in(gpu))?)
        .shapes_and_dtypes()?;

    let mut operands = operands.into_iter();
    let Some(Opened::File(x)) = operands.next() else {
        return Err(Failure::Usage("give a file".to_owned()));
    };
    let mut weights_dtype = None;
    if let Some(Opened::File(weights)) = operands.next() {
        companions.insert("weights".to_owned(), weights);
        weights_dtype = options.dtype;
    }
    let edges = operands.next().or_else(|| companions.remove("edges").map(Opened::File));
    let edges = edges.map(|mut edges| edges.upload(gpu)).transpose()?;
    if options.explain && team.leads() {
        note(format_args!(
            "device: {}\nstreaming {} bytes in chunks",
            gpu.device().name(),
            x.bytes()
        ));
    }
    let axes = if options.axes.is_empty() {
        call.signature().default_axes().unwrap_or_default()
    } else {
        Axes::from(options.axes.clone())
    };
    let mut stream = Stream::new(gpu, team, x, &axes, streaming.chunk_bytes())?;
    team.agree(&format!("{} with {options:?}", name_of(call)))?;
    team.agree_on_array(
        "edges",
        if let Some(Given::Array(edges)) = &edges { Some(edges) } else { None },
    )?;
    let edges = edges.map(|edges| call.operand(2, edges).eval()).transpose()?;
    stream.accompany(companions, options.groups(), matches!(name_of(call), "cov" | "cor"))?;
    let results = match name_of(call) {
        "histogram" => histogram::run(call, &mut stream, edges, weights_dtype, &results)?,
        "cov" | "cor" => vec![covariance::run(call, &mut stream, &results[0])?],
        _ => statistics::run(call, &mut stream, &results)?,
    };
    if options.explain && team.size() > 1 && team.leads() {
        note(format_args!("rank 0 of {} has sent {} bytes", team.size(), team.bytes_sent()));
    }
    Ok(results)
}
