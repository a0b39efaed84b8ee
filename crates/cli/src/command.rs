//! Reads the command line, and hands over to a subcommand.

use crate::failure::Failure;
use crate::{bench, info, profile, run, tune, verify};
use clap::{Parser, Subcommand};
use std::ffi::OsString;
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
    /// Run one operation on .npy files and numbers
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
    let arguments = Arguments::parse_from(std::env::args_os().map(shield_negative_number));
    execute(arguments, extension).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn execute(arguments: Arguments, extension: impl Extension) -> Result<(), Failure> {
    let builder = Context::builder().extension(extension);
    let gpu = || arguments.device.into_iter().fold(builder, |own, name| own.device(name)).build();
    let out = &mut std::io::stdout().lock();
    match arguments.command {
        Command::Info(info) => info.execute(&gpu()?, out),
        Command::Run(run) => run.execute(&gpu()?, out),
        Command::Bench(bench) => bench.execute(&gpu()?, out),
        Command::Tune(tune) => tune.execute(&gpu()?, out),
        Command::Profile(show) => show.execute(out),
        Command::Verify(verify) => verify.execute(&gpu()?, out),
    }
}

/// clap takes `-1e-3` and `-inf` for options. A leading space, trimmed later, prevents that.
fn shield_negative_number(argument: OsString) -> OsString {
    match argument.to_str() {
        Some(text)
            if text.starts_with('-')
                && text.parse::<f64>().is_ok()
                && text.parse::<i128>().is_err() =>
        {
            format!(" {text}").into()
        }
        _ => argument,
    }
}
