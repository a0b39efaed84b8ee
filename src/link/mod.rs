//! Shaders, what their code declares, and their linking into a kernel. Nothing here touches a device.

mod cast;
mod linker;
mod recipe;
mod reflect;
mod shader;
mod structure;
mod swiftshader;
#[cfg(test)]
mod tests;
mod weave;

pub(crate) use recipe::{
    Access, Constants, Dialect, Output, Reading, Recipe, Source, States, linked_digest,
};
pub use shader::Shader;
pub(crate) use shader::built_in;
