//! An expression as a straight-line program, and its linking into a kernel. Nothing here touches a
//! device.

mod cast;
mod cut;
mod estimate;
mod function;
mod linker;
mod program;
mod recipe;
mod reflect;
mod shader;
mod structure;
mod swiftshader;
#[cfg(test)]
mod tests;
mod weave;

pub(crate) use cut::cut;
pub use estimate::Estimate;
pub use function::{Function, Typing};
pub(crate) use function::{MAX_ARITY, Term};
pub(crate) use program::{Node, Program};
pub(crate) use recipe::{
    Access, Constants, Dialect, Output, Reading, Recipe, Source, States, linked_digest,
};
pub use shader::Shader;
pub(crate) use shader::built_in;
