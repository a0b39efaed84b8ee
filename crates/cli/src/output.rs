//! Prints the results of `vkarray run`, or saves them and its trace.

use crate::failure::{Failure, note};
use crate::file::{self, FileError};
use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use vkarray::Array;
use vkarray::files::Format;
use vkarray::profiler::Timeline;

/// Any other extension gets `.npy` bytes.
fn format_of(path: &Path) -> Format {
    Format::of_path(path).unwrap_or(Format::Npy)
}

/// An archive takes all the results, and any other file the one at its position.
pub(crate) fn save(results: &[(&str, &Array)], paths: &[PathBuf]) -> Result<(), Failure> {
    let contents = |position: usize, path| {
        if format_of(path) == Format::Npy { &results[position..=position] } else { results }
    };
    // All are checked first, so that a refusal leaves every file as it was.
    for (position, path) in paths.iter().enumerate() {
        format_of(path)
            .check(contents(position, path))
            .map_err(|error| FileError::new(path, error))?;
    }
    paths.iter().skip(1).try_for_each(|path| file::check_replaceable(path))?;
    for (position, path) in paths.iter().enumerate() {
        file::replace(path, |out| Ok(format_of(path).write(contents(position, path), out)?))?;
        if path.extension().is_some() && Format::of_path(path).is_none() {
            note(format_args!(
                "vkarray: warning: {} holds .npy data, whatever its name",
                path.display()
            ));
        }
    }
    let has_archive = paths.iter().any(|path| format_of(path) != Format::Npy);
    let unsaved: Vec<_> = results.iter().skip(paths.len()).map(|&(name, _)| name).collect();
    if !has_archive && !unsaved.is_empty() {
        note(format_args!(
            "vkarray: warning: not saved: {}; give -o once for each result, or an .npz file",
            unsaved.join(", ")
        ));
    }
    Ok(())
}

/// Refuses what [`save`] could not do with results of these names.
pub(crate) fn check(operation: &str, results: &[&str], paths: &[PathBuf]) -> Result<(), Failure> {
    if paths.iter().skip(results.len()).any(|path| format_of(path) == Format::Npy) {
        let (count, names) = (paths.len(), results.join(", "));
        return Err(Failure::Usage(format!(
            "-o is given {count} times, but the results of {operation} are only: {names}"
        )));
    }
    // A pipe takes one result after another, and an archive gets all of them each time.
    let mut places = HashSet::new();
    for path in paths.iter().filter(|path| format_of(path) == Format::Npy) {
        if !file::is_special(path) && !places.insert(place_of(path)) {
            let path = path.display();
            return Err(Failure::Usage(format!(
                "-o names {path} twice, so one result would replace another"
            )));
        }
    }
    Ok(())
}

/// Refuses a trace that would replace one of the `results`, or a file of arrays such as an operand.
pub(crate) fn check_trace(trace: &Path, results: &[PathBuf]) -> Result<(), Failure> {
    let (name, is_file) = (trace.display(), !file::is_special(trace));
    if is_file && results.iter().any(|result| place_of(result) == place_of(trace)) {
        return Err(Failure::Usage(format!("--trace and -o both name {name}")));
    }
    if trace.extension().is_some_and(|end| {
        ["npy", "npz", "safetensors"].iter().any(|of_arrays| end.eq_ignore_ascii_case(of_arrays))
    }) {
        return Err(Failure::Usage(format!(
            "--trace writes JSON, and {name} names a file of arrays"
        )));
    }
    Ok(())
}

/// The form of a path in which it is compared with others.
fn place_of(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// Writes a Chrome trace, and warns of what it lacks.
pub(crate) fn save_trace(timeline: &Timeline, path: &Path) -> Result<(), Failure> {
    file::replace(path, |out| Ok(out.write_all(timeline.to_chrome_trace().as_bytes())?))?;
    timeline.missing.iter().for_each(|sentence| {
        note(format_args!("vkarray: warning: {}: {sentence}", path.display()))
    });
    Ok(())
}

pub(crate) fn print(results: &[(&str, &Array)], out: &mut impl Write) -> Result<(), Failure> {
    for (name, result) in results {
        // Printing cannot report a failure of the device.
        result.context().sync()?;
        if results.len() > 1 {
            writeln!(out, "{name}:")?;
        }
        writeln!(out, "{result}")?;
    }
    Ok(())
}
