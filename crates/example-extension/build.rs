//! Compiles `glsl/`.

fn main() {
    vkarray_build::Shaders::new("glsl").build();
}
