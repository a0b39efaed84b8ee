//! Reads the command line, and hands over to a subcommand.

use crate::failure::Failure;
use crate::team::{self, Team};
use crate::{bench, describe, info, profile, run, tune, verify};
use clap::{Parser, Subcommand};
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use vkarray::{Context, Extension};

/// Array arithmetic and statistics on any Vulkan device.
#[derive(Parser)]
#[command(name = "vkarray", version)]
struct Arguments {
    /// The device to use: its index, or part of its name [default: $VKARRAY_DEVICE, or the best]
    #[arg(long, global = true)]
    device: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the devices, the limits of the chosen one, and the operations
    Info(info::Info),
    /// Show the statistics of each array in some files
    Describe(describe::Describe),
    /// Run one operation on files and numbers
    Run(run::Run),
    /// Time workloads, or one call's candidates, beside the device's limit
    Bench(bench::Bench),
    /// Time the algorithms, and save which are fastest
    Tune(tune::Tune),
    /// Show what a profile has found
    Profile(profile::Show),
    /// Check every algorithm on this device
    Verify(verify::Verify),
}

/// Runs the command on this process's arguments, with `extension` registered, and gives its exit status.
#[must_use]
pub fn main_with(extension: impl Extension) -> ExitCode {
    let arguments = Arguments::parse_from(std::env::args_os().map(shield_operand));
    let Arguments { device, mut command } = arguments;
    if let Command::Run(run::Run { profile, .. }) | Command::Bench(bench::Bench { profile, .. }) =
        &mut command
    {
        profile.default_to_environment();
    }
    team::run_and_report(command.shares_work(), |team| {
        let open = || {
            let builder = Context::builder().extension(extension);
            let device = device.map_or_else(|| team.device(), |named| Ok(Some(named)))?;
            Ok(device.into_iter().fold(builder, |builder, name| builder.device(name)).build()?)
        };
        command.execute(open, team, &mut std::io::stdout().lock())
    })
}

/// Runs the words that follow `vkarray` on a context of the caller's, and gives what they print or their failure. No
/// variable of the environment changes that context.
pub fn execute_on<'a>(
    gpu: &Context,
    words: impl IntoIterator<Item = &'a str>,
) -> Result<String, String> {
    let arguments = Arguments::try_parse_from(["vkarray"].into_iter().chain(words))
        .map_err(|error| error.to_string())?;
    let mut out = Vec::new();
    arguments
        .command
        .execute(|| Ok(gpu.clone()), &Team::Alone, &mut out)
        .map_err(|failure| failure.to_string())?;
    Ok(String::from_utf8_lossy(&out).into_owned())
}

impl Command {
    fn shares_work(&self) -> bool {
        match self {
            Self::Describe(describe) => describe.streaming.mpi,
            Self::Run(run) => run.streaming.mpi,
            _ => false,
        }
    }

    fn execute(
        &self,
        gpu: impl FnOnce() -> Result<Context, Failure>,
        team: &Team,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        match self {
            Self::Info(info) => info.execute(&gpu()?, out),
            Self::Describe(describe) => describe.execute(&gpu()?, team, out),
            Self::Run(run) => run.execute(&gpu()?, team, out),
            Self::Bench(bench) => bench.execute(&gpu()?, out),
            Self::Tune(tune) => tune.execute(&gpu()?, out),
            Self::Profile(show) => show.execute(out),
            Self::Verify(verify) => verify.execute(&gpu()?, out),
        }
    }
}

/// clap takes `-1e-3`, `-inf` and `-:NAME` for options. A leading space, trimmed later, prevents that.
fn shield_operand(argument: OsString) -> OsString {
    let is_negative_float = |text: &str| {
        text.starts_with('-') && text.parse::<f64>().is_ok() && text.parse::<i128>().is_err()
    };
    match argument.to_str() {
        Some(text) if is_negative_float(text) || text.starts_with("-:") => {
            format!(" {text}").into()
        }
        _ => argument,
    }
}
