//! Runs with whichever compiler the features select.

use std::fs;
use vkarray_build::{Error, Shaders};

fn compile(shader: &str, include: &str) -> Result<Vec<u8>, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    fs::write(path.join("shader.comp"), shader).unwrap();
    fs::write(path.join("part.glsl"), include).unwrap();
    Shaders::new(path).compile_into(&path.join("out"))?;
    Ok(fs::read(path.join("out/shader.spv")).unwrap())
}

#[test]
fn exported_functions_survive_though_nothing_calls_them() {
    let spirv = compile(
        "#version 450\n#include \"part.glsl\"\nTWICE(doubled)\nfloat unused() { return 1.0; }\n",
        "#define TWICE(name) vka_export float name(const float x) { return x + x; }\n",
    );
    let text = String::from_utf8_lossy(&spirv.unwrap()).into_owned();
    assert!(text.contains("doubled("));
    assert!(!text.contains("unused("));
}

#[test]
fn errors_name_their_file_and_line() {
    let shader = "#version 450\n#include \"part.glsl\"\n\nvoid main() { missing(); }\n";
    let message = compile(shader, "\n").unwrap_err().to_string();
    assert!(message.contains("shader.comp:4:"), "{message}");
    let message = compile(shader, "// A comment.\nfloat x = y;\n").unwrap_err().to_string();
    assert!(message.contains("part.glsl:2:"), "{message}");
}

#[test]
fn a_missing_include_is_named() {
    let message = compile("#version 450\n#include \"absent.glsl\"\n", "").unwrap_err().to_string();
    assert!(message.contains("absent.glsl") && message.contains("shader.comp:2:"), "{message}");
}
