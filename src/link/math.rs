//! The definitions of the placeholders in `<vkarray/math.glsl>`. They are the library's own element
//! functions, so that a user's kernel gets the same results from `exp` or `log` as an array does.

use super::{Shader, built_in};

static F32: Shader = built_in!("elementwise/f32");
static F64: Shader = built_in!("elementwise/f64");

/// The shader and the function that a placeholder such as `vka_library_exp_f32` stands for.
pub(super) fn definition_of(placeholder: &str) -> Option<(&'static Shader, &str)> {
    let name = placeholder.strip_prefix("vka_library_")?;
    Some((if name.ends_with("_f64") { &F64 } else { &F32 }, name))
}
