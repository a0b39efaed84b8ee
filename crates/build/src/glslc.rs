//! Compiles by running `glslc`.

use crate::{Error, at};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub(crate) fn preprocess(path: &Path, includes: &[PathBuf]) -> Result<String, Error> {
    let mut command = glslc();
    for folder in includes {
        command.arg("-I").arg(folder);
    }
    let text = output(spawn(command.arg("-E").arg(path))?, path)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

pub(crate) fn compile(source: &str, path: &Path) -> Result<Vec<u8>, Error> {
    let mut child = spawn(glslc().args(["-o", "-", "-"]).stdin(Stdio::piped()))?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(source.as_bytes()).map_err(at(path))?;
    }
    output(child, path)
}

/// The optimiser stays off: it would inline the placeholders and rewrite float arithmetic.
fn glslc() -> Command {
    let mut command = Command::new("glslc");
    command.args(["--target-env=vulkan1.1", "-fshader-stage=compute", "-O0"]);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn spawn(command: &mut Command) -> Result<Child, Error> {
    command.spawn().map_err(|error| {
        Error::NoCompiler(format!("glslc: {error}; install it, or turn on the `shaderc` feature"))
    })
}

fn output(child: Child, path: &Path) -> Result<Vec<u8>, Error> {
    let output = child.wait_with_output().map_err(at(path))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let messages = String::from_utf8_lossy(&output.stderr);
    Err(Error::Glsl(messages.replace("<stdin>", &path.to_string_lossy())))
}
