//! Shaders, what their code declares, and their linking into a kernel. Nothing here touches a device.

mod cast;
mod constants;
mod copying;
mod dead_code;
mod dialect;
mod glue;
mod images;
mod inline;
mod instruction;
mod linker;
mod math;
mod names;
mod needs;
mod operands;
mod pack;
mod preamble;
mod products;
mod reflect;
mod shader;
mod slots;
mod soft_float64;
mod spec;
mod specialization;
mod steps;
mod structure;
mod survey;
mod swiftshader;
#[cfg(test)]
mod tests;
mod trees;
mod unroll;

pub(crate) use dialect::Dialect;
pub(crate) use images::ImageSpec;
pub(crate) use linker::Linked;
pub(crate) use names::{DeclaredParameter, DeclaredSlot, Role};
pub use needs::{Needs, Shortfall};
pub(crate) use operands::{Access, Elements, OperandKind, Output, Reading, Root, Store};
pub(crate) use reflect::{Declared, KernelForm, MAX_STATE_BYTES};
pub use shader::Shader;
pub(crate) use shader::{WeakShader, built_in};
pub(crate) use slots::{Loads, SlotSpec, slot_shaders};
pub(crate) use spec::{Constant, KernelSpec, States, linked_digest};
pub(crate) use specialization::Sizes;
pub(crate) use steps::StepSpec;
pub(crate) use trees::Tree;
