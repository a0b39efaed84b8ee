//! Compiles GLSL to SPIR-V in a build script, for vkarray and for crates that extend it.
//!
//! ```no_run
//! // In the `main` of build.rs:
//! vkarray_build::Shaders::new("glsl").build();
//! ```
//!
//! Each `NAME.comp` under the folder becomes `$OUT_DIR/shaders/NAME.spv`. A file holds either a
//! `main`, or functions marked `vka_export` for vkarray's linker to pick from.

#[cfg(not(feature = "shaderc"))]
#[path = "glslc.rs"]
mod compiler;
#[cfg(feature = "shaderc")]
#[path = "shaderc.rs"]
mod compiler;
mod exports;

use std::path::{Path, PathBuf};
use std::{env, fs, io, panic, process, thread};

/// The variable in which Cargo tells a build script where vkarray's includes are.
const VKARRAY_INCLUDE: &str = "DEP_VKARRAY_INCLUDE";

/// Why shaders could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The compiler's messages, each with its file and line.
    #[error("{0}")]
    Glsl(String),
    /// The compiler could not be started.
    #[error("cannot start the shader compiler: {0}")]
    NoCompiler(String),
    /// A file or folder could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system reported.
        source: io::Error,
    },
}

/// A folder of shaders to compile.
#[derive(Clone, Debug)]
pub struct Shaders {
    folder: PathBuf,
    includes: Vec<PathBuf>,
}

impl Shaders {
    /// The `.comp` files under `folder`. In the build script of a crate that depends on vkarray,
    /// they can `#include <vkarray/...>`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let includes = env::var_os(VKARRAY_INCLUDE).map(PathBuf::from).into_iter().collect();
        Self { folder: folder.into(), includes }
    }

    /// Adds a folder to search for `#include`.
    #[must_use]
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.includes.push(folder.into());
        self
    }

    /// Compiles into `$OUT_DIR/shaders`, and asks Cargo to run the script again only when a shader
    /// or an include changes. On failure it prints the errors and ends the build script.
    pub fn build(&self) {
        for folder in self.includes.iter().chain([&self.folder]) {
            println!("cargo::rerun-if-changed={}", folder.display());
        }
        println!("cargo::rerun-if-env-changed=DOCS_RS");
        if let Some(folder) = env::var_os(VKARRAY_INCLUDE) {
            println!("cargo::rustc-env=VKARRAY_INCLUDE={}", Path::new(&folder).display());
        }
        let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("shaders");
        if let Err(error) = self.compile_into(&out) {
            eprintln!("{error}");
            process::exit(1);
        }
    }

    /// Compiles into `out`, keeping the names of the subfolders. In a build script, it uses as many threads as Cargo has jobs.
    ///
    /// # Errors
    /// A mistake in the GLSL, no compiler, or a file that cannot be read or written.
    pub fn compile_into(&self, out: &Path) -> Result<(), Error> {
        let mut files = Vec::new();
        list_shaders(&self.folder, out, &mut files)?;
        let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1usize);
        let (files, jobs) = (&files, jobs.clamp(1, files.len().max(1)));
        let every_nth = |first| {
            files.iter().skip(first).step_by(jobs).try_for_each(|(path, target)| {
                fs::write(target, self.compile_file(path)?).map_err(at(target))
            })
        };
        thread::scope(|scope| {
            let workers: Vec<_> =
                (0..jobs).map(|job| scope.spawn(move || every_nth(job))).collect();
            let mut outcomes = workers.into_iter().map(thread::ScopedJoinHandle::join);
            outcomes
                .try_for_each(|outcome| outcome.unwrap_or_else(|cause| panic::resume_unwind(cause)))
        })
    }

    /// The SPIR-V of `NAME.comp`, for a program that reloads a shader while it runs. Such a program depends on this crate, and has to
    /// [`include`](Self::include) vkarray's folder, which [`build`](Self::build) leaves in `env!("VKARRAY_INCLUDE")`.
    ///
    /// # Errors
    /// As for [`Self::compile_into`].
    pub fn compile(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.compile_file(&self.folder.join(format!("{name}.comp")))
    }

    fn compile_file(&self, path: &Path) -> Result<Vec<u8>, Error> {
        // docs.rs has no compiler, and runs no shader.
        if env::var_os("DOCS_RS").is_some() {
            return Ok(Vec::new());
        }
        // The preprocessor runs first so that macros can write exported functions. Its `#line`
        // directives keep later errors at their own file and line.
        let source = compiler::preprocess(path, &self.includes)?;
        compiler::compile(&exports::keep_alive(&source), path)
    }
}

/// Adds each shader's source and target to `files`, and makes the targets' folders.
fn list_shaders(
    folder: &Path,
    out: &Path,
    files: &mut Vec<(PathBuf, PathBuf)>,
) -> Result<(), Error> {
    for entry in fs::read_dir(folder).map_err(at(folder))? {
        let entry = entry.map_err(at(folder))?;
        let (path, target) = (entry.path(), out.join(entry.file_name()));
        if path.is_dir() {
            list_shaders(&path, &target, files)?;
        } else if path.extension().is_some_and(|extension| extension == "comp") {
            fs::create_dir_all(out).map_err(at(out))?;
            files.push((path, target.with_extension("spv")));
        }
    }
    Ok(())
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error + '_ {
    move |source| Error::Io { path: path.to_owned(), source }
}
