//! Compiles the bare kernels that the benchmarks measure the device's limit with.

fn main() {
    vkarray_build::Shaders::new("glsl").build();
}
