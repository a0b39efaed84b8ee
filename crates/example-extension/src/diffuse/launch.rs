use vkarray::extend::{Kernel, Shader};
use vkarray::{Array, Context, Result, include_shader};

// SAFETY: it has no loop or array, and each invocation writes its own cell.
pub(super) static SHADER: Shader = unsafe { include_shader!("diffuse") };

/// Moves each cell of `heat` towards its four neighbours.
pub fn diffuse(gpu: &Context, heat: &Array, rate: f32) -> Result<Array> {
    gpu.launch(&Kernel::linked(&SHADER)?).input("heat", heat).parameter("rate", rate).run()
}
