//! Links a kernel that is a chain of steps, each of which is a function of its own copy of a shader.

use super::glue::GlueWriter;
use super::linker::{Callee, Linker};
use super::{Constant, Shader};
use crate::error::Result;

/// One step of a chain. Its copy of the shader keeps its results, and exports `result` to read them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StepSpec {
    pub(crate) shader: &'static Shader,
    pub(crate) function: &'static str,
    pub(crate) constants: Vec<Constant>,
    /// The positions of the earlier steps whose results `vka_source` gives it.
    pub(crate) sources: Vec<usize>,
}

/// Defines `vka_steps` as the calls of `steps` in their order, of which there is at least one.
pub(super) fn link(linker: &mut Linker, steps: &[StepSpec]) -> Result<()> {
    let (mut calls, mut results) = (Vec::new(), Vec::<Callee>::new());
    for step in steps {
        let cases = Vec::from_iter((0..).zip(step.sources.iter().map(|&at| results[at].clone())));
        GlueWriter::new(linker)?.switch("vka_source", &cases);
        let unit = linker.open(step.shader, &step.constants, 0)?;
        calls.push(linker.import(unit, step.function)?);
        results.push(linker.import(unit, "result")?);
    }
    let all = GlueWriter::new(linker)?.sequence(&calls);
    linker.define("vka_steps", &all);
    Ok(())
}
