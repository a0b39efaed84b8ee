//! Array arithmetic and statistics on any Vulkan device.
//!
//! Open a [`Context`], upload an [`Array`], build an [`Expr`] with operators and functions, and
//! evaluate or reduce it. Every operation has several algorithms, and a registry picks one for each
//! call; a [`Request`] can explain or pin that choice.
//!
//! ```
//! use vkarray::{Context, Reduce};
//!
//! # fn main() -> vkarray::Result<()> {
//! let gpu = Context::new()?;
//! let x = gpu.array(&[1.0f32, 4.0, 9.0, 16.0, 25.0, 36.0], [2, 3])?;
//!
//! let y = (&x * 0.5 + 1.0).eval()?; // one kernel
//! let m = x.sqrt().mean(1)?; // sqrt(x) is never stored
//! let v = x.sqrt().var(Reduce::over(1).mean(&m))?;
//!
//! assert_eq!(y.to_vec::<f32>()?, [1.5, 3.0, 5.5, 9.0, 13.5, 19.0]);
//! assert_eq!(m.to_vec::<f32>()?, [2.0, 5.0]);
//! assert_eq!(v.to_vec::<f32>()?, [1.0, 1.0]);
//! # Ok(()) }
//! ```

// With every feature on, as in the tests, nothing may be unused.
#![cfg_attr(
    not(feature = "tune"),
    allow(dead_code, unused_imports, reason = "only `tune` uses its hooks")
)]

#[cfg(target_endian = "big")]
compile_error!("the kernels read narrow elements out of little-endian words");

// A module uses only those above it.
mod dtype;
mod error;
mod layout;
mod sealed;

mod device;

mod fusion;

mod launch;

mod registry;

mod ops;

mod array;

pub mod autodiff;

#[cfg(feature = "conformance")]
pub mod conformance;
#[cfg(feature = "tune")]
pub mod tune;

pub use array::{
    Array, Completion, Context, ContextBuilder, Expr, Indices, Partial, Readback, Reduce, Request,
    Sequence,
};
pub use device::{Capabilities, Counters, DeviceKind, Restrictions};
pub use dtype::{DType, Element, Scalar};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use launch::Accuracy;
pub use layout::{Axes, Layout, MAX_RANK, Slice};
pub use registry::{Decision, Explanation, Extension, Registry, Timing};

/// Working inside an engine that already owns a Vulkan device.
pub mod embed {
    pub use crate::array::RawArray;
    pub use crate::device::{
        Features, HostBuffer, HostCommandBuffer, HostDevice, HostGpu, HostMemory, HostSemaphore,
        MemoryRequest, Recording,
    };
}

/// What operations and algorithms are written with, the built-in ones included.
pub mod extend {
    pub use crate::fusion::{Estimate, Function, Shader, Typing};
    pub use crate::launch::{
        Accumulator, Direction, Expression, Geometry, Kernel, MergedAxis, Operand, Usage, Variant,
        Walk,
    };
    pub use crate::layout::AxisSet;
    pub use crate::ops::elementwise::{add_function, functions};
    pub use crate::ops::reduce::{Statistic, add_accumulator};
    pub use crate::registry::{
        Algorithm, AlgorithmBuilder, Autodiff, Call, Centre, Encoder, Guarantees, Kind, Operation,
        Options, Preparation, Reason, Score, Suitability, Validator,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
