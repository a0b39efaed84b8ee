//! `vkarray describe`.

mod edges;
mod gather;
mod show;

use crate::failure::{Failure, note};
use crate::file::{self, FileError};
use crate::operand::{self, Inputs, Source};
use crate::stream::{Stream, Streaming};
use crate::team::Team;
use crate::text::printable;
use gather::Row;
use show::Layout;
use std::io::Write;
use std::path::{Path, PathBuf};
use vkarray::files::{ArrayFile, StoredArray};
use vkarray::{Axes, Context, DType, Error};

/// They are all held until they are shown.
const MAX_ROWS: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Describe {
    /// A .npy, .npz or .safetensors file, or FILE:NAME for one of its arrays; the file - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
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
    file: String,
    name: String,
    shape: Vec<usize>,
    dtype: DType,
    /// The extents of the axes that remain, which the rows go through in row-major order.
    remaining: Vec<usize>,
    rows: Vec<Row>,
}

/// What has come of the arrays so far. One that cannot be described is no reason to leave out the others.
#[derive(Default)]
struct Findings {
    descriptions: Vec<Description>,
    refusals: Vec<Failure>,
}

impl Describe {
    pub(crate) fn execute(
        &self,
        gpu: &Context,
        team: &Team,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        let (mut inputs, mut found) = (Inputs::new(team), Findings::default());
        for text in &self.files {
            let (path, name) = operand::split(text);
            match in_step(team, inputs.file(path), "opened its file")? {
                Ok(file) => self.describe_file(gpu, team, path, file, name, &mut found)?,
                Err(refusal) => found.refusals.push(refusal),
            }
        }
        let Findings { descriptions, mut refusals } = found;
        if team.leads() && !descriptions.is_empty() {
            let show = if self.json { show::json } else { show::tables };
            let layout =
                Layout { by_rows: !self.axes.is_empty(), names_files: self.files.len() > 1 };
            show(&descriptions, layout, &mut std::io::BufWriter::new(out))?;
        }
        let last = refusals.pop();
        refusals.iter().filter(|_| team.leads()).for_each(Failure::print);
        last.map_or(Ok(()), Err)
    }

    /// Adds the array that is `wanted`, or else each one, to `found`. It fails only if ranks may be out of step.
    fn describe_file(
        &self,
        gpu: &Context,
        team: &Team,
        path: &Path,
        file: &mut ArrayFile,
        wanted: Option<&str>,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        let names = wanted.map_or_else(|| file.names().to_vec(), |name| vec![name.to_owned()]);
        let axes = if self.axes.is_empty() { Axes::from(..) } else { self.axes.clone().into() };
        let (label, mut left_out) = (file::label(path), 0);
        for name in &names {
            let subject = if self.files.len() > 1 {
                format!("{}:{name}", label.display())
            } else {
                name.clone()
            };
            let opened = open(file, name, &axes, &subject);
            let (stored, remaining) = match in_step(team, opened, &format!("the array {name:?}"))? {
                Ok(opened) => opened,
                Err(Failure::Library(error @ Error::UnsupportedElements { .. }))
                    if names.len() > 1 =>
                {
                    if team.leads() {
                        note(format_args!(
                            "vkarray: note: leaving out {}",
                            printable(&error.to_string())
                        ));
                    }
                    left_out += 1;
                    continue;
                }
                Err(refusal) => {
                    found.refusals.push(refusal);
                    continue;
                }
            };
            let (shape, dtype, source) =
                (stored.shape().to_vec(), stored.dtype(), Source::new(path, stored));
            let rows = Stream::new(gpu, team, source, &axes, self.streaming.chunk_bytes())
                .and_then(|mut stream| {
                    gather::rows(&mut stream, &shape, remaining.iter().product())
                });
            let (file, name) = (label.display().to_string(), name.clone());
            match rows {
                Ok(rows) => found.descriptions.push(Description {
                    file,
                    name,
                    shape,
                    dtype,
                    remaining,
                    rows,
                }),
                Err(refusal) if team.size() == 1 => found.refusals.push(refusal),
                Err(failure) => return Err(failure),
            }
        }
        if left_out == names.len() {
            found.refusals.push(FileError::new(label, "it holds no real or bool array").into());
        }
        Ok(())
    }
}

/// Gives `outcome` back if every rank has had the same: the `success`, or one failure. They can then go on together.
fn in_step<T>(
    team: &Team,
    outcome: Result<T, Failure>,
    success: &str,
) -> Result<Result<T, Failure>, Failure> {
    match &outcome {
        Ok(_) => team.agree(success)?,
        Err(failure) => team.agree(&format!("the failure `{failure}`"))?,
    }
    Ok(outcome)
}

/// The array, and the extents of the axes that remain. If it has no such `axes`, the message calls it `subject`.
fn open(
    file: &mut ArrayFile,
    name: &str,
    axes: &Axes,
    subject: &str,
) -> Result<(StoredArray, Vec<usize>), Failure> {
    let (stored, refuse) =
        (file.array(name)?, |error| Failure::Usage(format!("{subject}: {error}")));
    let remaining =
        axes.resolve(stored.shape().len()).map_err(refuse)?.reduce(stored.shape(), false);
    let rows = remaining.iter().product::<usize>() as u128;
    Error::check_limit("a number of rows", rows, MAX_ROWS).map_err(refuse)?;
    Ok((stored, remaining))
}
