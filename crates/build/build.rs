//! Completes the link line where the system's shaderc archive leaves out glslang, as Debian's does.

use std::{env, fs, path::PathBuf};

/// An archive that holds glslang is many megabytes; shaderc alone is a fraction of one.
const SMALLEST_COMPLETE_ARCHIVE: u64 = 1 << 20;

/// In link order. Newer glslang releases have dropped some of them.
const ARCHIVES: [&str; 9] = [
    "shaderc_combined",
    "glslang",
    "MachineIndependent",
    "GenericCodeGen",
    "OSDependent",
    "OGLCompiler",
    "SPIRV",
    "SPIRV-Tools-opt",
    "SPIRV-Tools",
];

fn main() {
    let overrides = ["SHADERC_LIB_DIR", "VULKAN_SDK"];
    for name in overrides {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let overridden = overrides.iter().any(|name| env::var_os(name).is_some());
    if overridden || env::var_os("CARGO_FEATURE_SHADERC").is_none() {
        return;
    }

    let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
    let folder = PathBuf::from(format!("/usr/lib/{arch}-linux-gnu"));
    let size = |name: &str| fs::metadata(folder.join(format!("lib{name}.a"))).map(|m| m.len());
    if size("shaderc_combined").is_ok_and(|bytes| bytes < SMALLEST_COMPLETE_ARCHIVE) {
        println!("cargo::rustc-link-search=native={}", folder.display());
        for name in ARCHIVES.into_iter().filter(|name| size(name).is_ok()) {
            println!("cargo::rustc-link-lib=static:-bundle={name}");
        }
        println!("cargo::rustc-link-lib=stdc++");
    }
}
