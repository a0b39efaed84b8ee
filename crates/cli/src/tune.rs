//! `vkarray tune`.

use crate::{failure::Failure, profile};
use indicatif::ProgressBar;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use vkarray::Context;
use vkarray::tune::{Calls, Profile, Tuner};
use vkarray_cli::file;

#[derive(clap::Args)]
pub(crate) struct Tune {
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
        // Read first, so that a file which is not a profile costs no time and is not replaced.
        let mut saved =
            if self.output.exists() { profile::read(&self.output)? } else { Profile::default() };
        let (calls, start) = (Calls::standard(gpu)?, Instant::now());
        let bar = ProgressBar::new(calls.len() as u64);
        let tuner = Tuner::new(gpu).budget(self.budget).progress(|progress| {
            bar.set_position(progress.done as u64);
            ControlFlow::Continue(())
        });
        let outcome = tuner.run(&calls)?;
        bar.finish_and_clear();
        saved.merge(outcome.profile);
        file::replace(&self.output, |out| Ok(out.write_all(saved.to_json().as_bytes())?))?;
        outcome.rejected.iter().try_for_each(|rejection| writeln!(out, "{rejection}"))?;
        let (tuned, device) = (calls.len() - outcome.skipped, gpu.device().name());
        Ok(writeln!(
            out,
            "tuned {tuned} of {} classes of call on {device} in {:.1?}",
            calls.len(),
            start.elapsed()
        )?)
    }
}
