//! `vkarray bench`: of named workloads, or of one call.

mod workloads;

use crate::call::CallOptions;
use crate::failure::{Failure, note};
use crate::shape::Shapes;
use crate::workloads::Workload;
use serde_json::json;
use std::io::Write;
use vkarray::Context;
use vkarray::tune::Measurement;

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// The workloads to run, or with --shape one operation [default: all but those of 1 GiB]
    #[arg(value_name = "WORKLOAD")]
    names: Vec<String>,
    #[command(flatten)]
    shapes: Shapes,
    #[command(flatten)]
    call: CallOptions,
    #[command(flatten)]
    pub(crate) profile: crate::profile::ProfileOption,
    /// Time only the chosen algorithm, and not every candidate
    #[arg(long)]
    chosen: bool,
    /// Print a line of JSON per workload, or per candidate of an operation
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub(crate) fn execute(&self, gpu: &Context, out: &mut impl Write) -> Result<(), Failure> {
        let is_operation =
            |name: &str| Workload::named(name).is_none() && gpu.registry().operation(name).is_ok();
        match &self.names[..] {
            [name] if self.shapes.are_given() || is_operation(name) => {
                self.time_call(gpu, name, out)
            }
            _ if self.shapes.are_given() => {
                Err(Failure::Usage("--shape goes with the name of one operation".to_owned()))
            }
            _ => {
                self.call.refuse_all_but(&["--accuracy", "--algorithm"], "a workload")?;
                self.time_workloads(gpu, out)
            }
        }
    }

    fn time_call(
        &self,
        gpu: &Context,
        operation: &str,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        let mut request = self.shapes.request(gpu, operation, &self.call)?;
        self.profile.load(gpu)?;
        let explanation = request.explain()?;
        let (variant, chosen) = (explanation.variant(), explanation.into_choice()?);
        self.call.show_choice(gpu, &request)?;
        if self.chosen {
            request = request.algorithm(chosen).variant(variant);
        }
        let benchmark = request.benchmark()?;
        note_device(gpu);
        if self.json {
            benchmark
                .measurements()
                .iter()
                .try_for_each(|own| writeln!(out, "{}", as_json(own)))?;
        } else {
            writeln!(out, "{benchmark}")?;
        }
        let wrong = benchmark.measurements().iter().filter(|own| own.problem.is_some());
        let wrong: Vec<_> =
            wrong.map(|own| format!("{}{}", own.timing.algorithm, own.timing.variant)).collect();
        if wrong.is_empty() { Ok(()) } else { Err(Failure::WrongResults(wrong.join(", "))) }
    }
}

fn note_device(gpu: &Context) {
    note(format_args!("device: {} ({})", gpu.device().name(), gpu.device().driver()));
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

fn as_json(measurement: &Measurement) -> serde_json::Value {
    let Measurement { timing, plan, problem, .. } = measurement;
    json!({
        "algorithm": timing.algorithm,
        "variant": timing.variant.to_string().trim(),
        "twins": measurement.twins,
        "median_us": timing.time.map(|time| rounded(time.as_secs_f64() * 1e6)),
        "gb_per_s": measurement.gigabytes_per_second.map(rounded),
        "floor_ratio": measurement.floor_ratio.map(rounded),
        "plan": plan.as_ref().map(ToString::to_string),
        "correct": problem.is_none(),
        "problem": problem,
        "chosen": measurement.is_chosen,
    })
}
