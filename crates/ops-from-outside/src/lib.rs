//! The library's `src/ops`, compiled in another crate. This builds only while the built-in operations
//! use nothing that an extension cannot.

#![allow(dead_code, unused_imports, reason = "the library calls what this crate does not")]

use vkarray::*;

#[path = "../../../src/ops/mod.rs"]
mod ops;

/// An extension has `include_shader!` for this.
mod link {
    macro_rules! built_in {
        ($name:literal) => {
            // SAFETY: no bytes do not parse.
            unsafe { vkarray::extend::Shader::new($name, &[]) }
        };
    }
    pub(crate) use built_in;
}
