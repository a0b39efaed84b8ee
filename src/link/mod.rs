//! Shaders, what their code declares, and their linking into a kernel. Nothing here touches a device.

mod cast;
mod glue;
mod linker;
mod reflect;
mod shader;
mod spec;
mod structure;
mod swiftshader;
#[cfg(test)]
mod tests;

pub use shader::Shader;
pub(crate) use shader::built_in;
pub(crate) use spec::{
    Access, Constants, Dialect, KernelSpec, OperandKind, Output, Reading, States, linked_digest,
};
