//! Compiles with the shaderc library.

use crate::{Error, at};
use shaderc::{
    CompileOptions, Compiler, EnvVersion, IncludeType, ResolvedInclude, ShaderKind, TargetEnv,
};
use std::fs;
use std::path::{Path, PathBuf};

pub(crate) fn preprocess(path: &Path, includes: &[PathBuf]) -> Result<String, Error> {
    let source = fs::read_to_string(path).map_err(at(path))?;
    let (compiler, mut options) = start()?;
    options.set_include_callback(|name, kind, parent, _depth| {
        let beside = Path::new(parent).parent().filter(|_| kind == IncludeType::Relative);
        let folders = beside.into_iter().chain(includes.iter().map(PathBuf::as_path));
        let found = folders.map(|folder| folder.join(name)).find_map(|path| {
            let content = fs::read_to_string(&path).ok()?;
            Some(ResolvedInclude { resolved_name: path.display().to_string(), content })
        });
        found.ok_or_else(|| format!("cannot find {name}"))
    });
    let text = compiler.preprocess(&source, &path.to_string_lossy(), "main", Some(&options));
    Ok(text.map_err(glsl_error)?.as_text())
}

pub(crate) fn compile(source: &str, path: &Path) -> Result<Vec<u8>, Error> {
    let (compiler, options) = start()?;
    let name = path.to_string_lossy();
    let spirv =
        compiler.compile_into_spirv(source, ShaderKind::Compute, &name, "main", Some(&options));
    Ok(spirv.map_err(glsl_error)?.as_binary_u8().to_vec())
}

/// The optimiser stays off: it would inline the placeholders and rewrite float arithmetic.
fn start<'a>() -> Result<(Compiler, CompileOptions<'a>), Error> {
    let unavailable = |error: shaderc::Error| Error::NoCompiler(error.to_string());
    let mut options = CompileOptions::new().map_err(unavailable)?;
    options.set_target_env(TargetEnv::Vulkan, EnvVersion::Vulkan1_1 as u32);
    Ok((Compiler::new().map_err(unavailable)?, options))
}

fn glsl_error(error: shaderc::Error) -> Error {
    Error::Glsl(error.to_string())
}
