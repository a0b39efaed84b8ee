//! Compiles `glsl/`, and tells dependent build scripts where the public includes are.

use std::{env, path::PathBuf};

fn main() {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let include = root.join("glsl").join("include");
    println!("cargo::metadata=include={}", include.display());
    // An example cannot have a build script of its own. The published package leaves them out.
    for folder in ["glsl", "examples/glsl"].into_iter().filter(|folder| root.join(folder).is_dir())
    {
        vkarray_build::Shaders::new(folder).include(&include).build();
    }
}
