//! `vkarray tune`.

use crate::call::CallOptions;
use crate::failure::Failure;
use crate::shape::Shapes;
use crate::{file, profile, summary};
use indicatif::ProgressBar;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use vkarray::tune::{Calls, Profile, Tuner};
use vkarray::{Context, Request};

#[derive(clap::Args)]
pub(crate) struct Tune {
    /// In place of the standard sweep: a family to sweep thoroughly (reduce, scan, rows, products, elementwise, order, counting or
    /// indexing) or one of its operations; or with --shape, one call of any operation
    #[arg(value_name = "FAMILY|OP")]
    operation: Option<String>,
    #[command(flatten)]
    shapes: Shapes,
    #[command(flatten)]
    call: CallOptions,
    /// The profile to write; one that exists is added to
    #[arg(short, long, value_name = "PROFILE.json")]
    output: PathBuf,
    /// Stop after this long, and save what is finished
    #[arg(long, value_name = "SECONDS", default_value = "100", value_parser = seconds)]
    budget: Duration,
}

pub(crate) fn seconds(text: &str) -> Result<Duration, file::Cause> {
    Ok(Duration::try_from_secs_f64(text.trim().parse()?)?)
}

impl Tune {
    pub(crate) fn execute(&self, gpu: &Context, out: &mut impl Write) -> Result<(), Failure> {
        let request = self.request(gpu)?;
        let calls = match (&request, &self.operation) {
            (Some(request), _) => Calls::of(request)?,
            (None, Some(name)) => Calls::family(gpu, name).map_err(|error| {
                Failure::Usage(format!(
                    "{error}; for one call of an operation, give --shape once for each operand"
                ))
            })?,
            (None, None) => Calls::standard(gpu)?,
        };
        file::check_replaceable(&self.output)?;
        // Read first, so that a file which is not a profile costs no time and is not replaced.
        // An output named `-` is a file, so it is read by a path that does not stand for standard input.
        let path = if self.output == Path::new(file::STANDARD_INPUT) {
            Path::new("./-")
        } else {
            &self.output
        };
        let mut saved = if path.exists() { profile::read(path)? } else { Profile::default() };
        let (bar, start) = (ProgressBar::new(calls.len() as u64), Instant::now());
        let tuner = Tuner::new(gpu).budget(self.budget).progress(|progress| {
            bar.set_position(progress.done as u64);
            ControlFlow::Continue(())
        });
        // The user has chosen the size of the one call.
        let tuner = if request.is_some() { tuner.memory_budget(u64::MAX) } else { tuner };
        let outcome = tuner.run(&calls)?;
        bar.finish_and_clear();
        let classes: Vec<_> = outcome.profile.classes().collect();
        saved.merge(outcome.profile);
        if !(classes.is_empty() && path.exists()) {
            file::replace(&self.output, |out| Ok(out.write_all(saved.to_json().as_bytes())?))?;
        }
        outcome.rejected.iter().try_for_each(|rejection| writeln!(out, "{rejection}"))?;
        let (tuned, device) = (calls.len() - outcome.skipped, gpu.device().name());
        if let Some(request) = &request {
            saved.load_across_drivers(gpu);
            self.call.show_choice(gpu, request)?;
        }
        let (all, time) = (calls.len(), start.elapsed());
        writeln!(out, "tuned {tuned} of {all} classes of call on {device} in {time:.1?}")?;
        Ok(writeln!(out, "{}", summary::gains(&classes))?)
    }

    /// None for a sweep.
    fn request<'a>(&'a self, gpu: &'a Context) -> Result<Option<Request<'a>>, Failure> {
        let refuse = |why: &str| Err(Failure::Usage(why.to_owned()));
        let takes_no_operand =
            |name: &str| gpu.registry().signature(name).is_ok_and(|own| own.required_inputs() == 0);
        match &self.operation {
            _ if self.call.algorithm.is_some() => {
                refuse("--algorithm does not apply to tune, which times every candidate")
            }
            Some(operation) if self.shapes.are_given() || takes_no_operand(operation) => {
                self.shapes.request(gpu, operation, &self.call).map(Some)
            }
            Some(_) => {
                self.call.refuse_all_but(&[], "a sweep; for one call, give --shape").map(|()| None)
            }
            None if self.shapes.are_given() => {
                refuse("--shape goes with the name of one operation")
            }
            None => self.call.refuse_all_but(&[], "the standard sweep").map(|()| None),
        }
    }
}
