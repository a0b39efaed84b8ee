//! A new element function, which fuses into any expression and any reduction.

use vkarray::extend::{Function, Shader, Typing};
use vkarray::{DType, Scalar, include_shader};

// SAFETY: it has no loop, array or buffer.
static SHADER: Shader = unsafe { include_shader!("smoothstep") };

/// 0 up to 0, 1 from 1 on, and a smooth ramp in between.
pub static SMOOTHSTEP: Function =
    Function::new("smoothstep", 1, Typing::Float, &[&SHADER], on_host).within_ulps(4.0);

fn on_host(arguments: &[Scalar], _: DType) -> Scalar {
    let t = arguments[0].to_f64().clamp(0.0, 1.0);
    (t * t * (3.0 - 2.0 * t)).into()
}
