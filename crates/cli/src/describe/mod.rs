//! `vkarray describe`.

mod gather;
mod show;

use crate::failure::Failure;
use crate::operand::{self, Source};
use crate::stream::{Stream, Streaming};
use crate::team::Team;
use gather::Row;
use std::io::Write;
use std::path::PathBuf;
use vkarray::files::{ArrayFile, StoredArray};
use vkarray::{Axes, Context, DType};

/// They are all held until they are shown.
const MAX_ROWS: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Describe {
    /// A .npy, .npz or .safetensors file, or FILE:NAME for one of its arrays
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Reduce only this axis, and give a row for each index of the others; repeat it for more [default: all]
    #[arg(long = "axis", value_name = "N", allow_negative_numbers = true)]
    axes: Vec<isize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub(crate) streaming: Streaming,
}

struct Description {
    name: String,
    shape: Vec<usize>,
    dtype: DType,
    /// The extents of the axes that remain, which the rows go through in row-major order.
    remaining: Vec<usize>,
    rows: Vec<Row>,
}

impl Describe {
    pub(crate) fn execute(
        &self,
        gpu: &Context,
        team: &Team,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        let (path, name) = operand::split(&self.file);
        let mut file = ArrayFile::open(path)?;
        let names = name.map_or_else(|| file.names().to_vec(), |name| vec![name.to_owned()]);
        let axes = if self.axes.is_empty() { Axes::from(..) } else { self.axes.clone().into() };
        let (mut descriptions, mut refusals) = (Vec::new(), Vec::new());
        for name in names {
            team.agree(&format!("the array {name:?}"))?;
            // One array that cannot be described is no reason to leave out the others, unless ranks are out of step.
            let opened = open(&mut file, &name, &axes);
            let is_in_step = opened.is_err() || team.size() == 1;
            let described = opened.and_then(|(stored, remaining)| {
                let (shape, dtype, source) =
                    (stored.shape().to_vec(), stored.dtype(), Source::new(path, stored));
                let mut stream =
                    Stream::new(gpu, team, source, &axes, self.streaming.chunk_bytes())?;
                let rows = gather::rows(&mut stream, &shape, remaining.iter().product())?;
                Ok(Description { name, shape, dtype, remaining, rows })
            });
            match described {
                Ok(description) => descriptions.push(description),
                Err(refusal) if is_in_step => refusals.push(refusal),
                Err(failure) => return Err(failure),
            }
        }
        if team.leads() && (refusals.is_empty() || !descriptions.is_empty()) {
            let show = if self.json { show::json } else { show::tables };
            show(&descriptions, !self.axes.is_empty(), &mut std::io::BufWriter::new(out))?;
        }
        let last = refusals.pop();
        refusals.iter().filter(|_| team.leads()).for_each(Failure::print);
        last.map_or(Ok(()), Err)
    }
}

/// With the extents of the axes that remain.
fn open(
    file: &mut ArrayFile,
    name: &str,
    axes: &Axes,
) -> Result<(StoredArray, Vec<usize>), Failure> {
    let (stored, refuse) = (file.array(name)?, |error| Failure::Usage(format!("{name}: {error}")));
    let remaining =
        axes.resolve(stored.shape().len()).map_err(refuse)?.reduce(stored.shape(), false);
    let rows = remaining.iter().product::<usize>() as u128;
    vkarray::Error::check_limit("a number of rows", rows, MAX_ROWS).map_err(refuse)?;
    Ok((stored, remaining))
}
