//! `vkarray verify`.

use crate::failure::Failure;
use indicatif::ProgressBar;
use serde_json::json;
use std::io::Write;
use std::ops::ControlFlow;
use std::time::Duration;
use vkarray::Context;
use vkarray::conformance::{Verdict, Verification};

#[derive(clap::Args)]
pub(crate) struct Verify {
    /// The operations to check [default: all]
    #[arg(value_name = "OP")]
    operations: Vec<String>,
    /// Stop after this long; the operations take turns, so each gets a share
    #[arg(long, value_name = "SECONDS", value_parser = crate::tune::seconds)]
    budget: Option<Duration>,
    /// Print JSON, with every algorithm's verdict
    #[arg(long)]
    json: bool,
}

impl Verify {
    pub(crate) fn execute(&self, gpu: &Context, out: &mut impl Write) -> Result<(), Failure> {
        let bar = ProgressBar::no_length();
        let verification =
            Verification::new().budget(self.budget.unwrap_or(Duration::MAX)).progress(|progress| {
                bar.set_length(progress.total as u64);
                bar.set_position(progress.done as u64);
                ControlFlow::Continue(())
            });
        let verification =
            verification.threads(std::thread::available_parallelism().map_or(1, usize::from));
        let report = self.operations.iter().fold(verification, Verification::operation).run(gpu)?;
        bar.finish_and_clear();
        if self.json {
            let entry = |(operation, algorithm, verdict): (&str, &str, &Verdict)| {
                let (verdict, detail) = match verdict {
                    Verdict::Passed(cases) => ("passed", json!(cases)),
                    Verdict::Failed(failure) => ("failed", json!(failure.to_string())),
                    _ => ("unchecked", json!(null)),
                };
                json!({ "operation": operation, "algorithm": algorithm, "verdict": verdict, "detail": detail })
            };
            let (device, algorithms): (_, Vec<_>) =
                (crate::info::describe(gpu.device()), report.verdicts().map(entry).collect());
            let left =
                |(operation, algorithm)| json!({ "operation": operation, "algorithm": algorithm });
            let all = json!({
                "version": env!("CARGO_PKG_VERSION"),
                "device": device,
                "complete": report.is_complete(),
                "algorithms": algorithms,
                "left": report.left().map(left).collect::<Vec<_>>(),
            });
            writeln!(out, "{all}")?;
        } else {
            writeln!(out, "{report}")?;
        }
        let failed: Vec<_> =
            report.failures().map(|(operation, name, _)| format!("{operation}/{name}")).collect();
        if failed.is_empty() { Ok(()) } else { Err(Failure::WrongResults(failed.join(", "))) }
    }
}
