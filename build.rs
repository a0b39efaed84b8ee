//! Compiles `glsl/`, and tells dependent build scripts where the public includes are.

use std::{env, path::PathBuf};

fn main() {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let include = root.join("glsl").join("include");
    println!("cargo::metadata=include={}", include.display());
    vkarray_build::Shaders::new("glsl").include(include).build();
}
