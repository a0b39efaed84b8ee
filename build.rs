//! Compiles `glsl/` into the pack of `src/link/pack`, and tells dependent build scripts where the
//! public includes are.

#[path = "src/link/pack/format.rs"]
mod format;

use lzma_rust2::{Lzma2Options, Lzma2Writer};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> io::Result<()> {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let include = root.join("glsl").join("include");
    println!("cargo::metadata=include={}", include.display());
    // An example cannot have a build script of its own. The published package leaves them out.
    for folder in ["glsl", "examples/glsl"].into_iter().filter(|folder| root.join(folder).is_dir())
    {
        vkarray_build::Shaders::new(folder).include(&include).build();
    }

    let mut modules = Vec::new();
    gather(&root.join("glsl"), &out.join("shaders"), &mut modules)?;
    format::recode(&mut modules, |word, earlier| (word.wrapping_sub(earlier), word));
    let mut options = Lzma2Options::with_preset(1);
    options.lzma_options.dict_size = format::WINDOW_BYTES;
    let mut pack = Lzma2Writer::new(Vec::new(), options);
    pack.write_all(&modules)?;
    fs::write(out.join("shaders.pack"), pack.finish()?)
}

/// Appends the module of each source in `folder`, and leaves its place beside it, in `NAME.range`.
fn gather(folder: &Path, compiled: &Path, modules: &mut Vec<u8>) -> io::Result<()> {
    let mut names: Vec<_> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    names.sort();
    for name in names {
        let (source, target) = (folder.join(&name), compiled.join(&name));
        if source.is_dir() {
            gather(&source, &target, modules)?;
        } else if source.extension().is_some_and(|extension| extension == "comp") {
            let start = modules.len();
            modules.extend(fs::read(target.with_extension("spv"))?);
            fs::write(target.with_extension("range"), format!("{start}..{}", modules.len()))?;
        }
    }
    Ok(())
}
