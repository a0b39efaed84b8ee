// Stands in for a renderer: an HDR image whose brightness changes with time.

@group(0) @binding(0) var<uniform> frame: u32;
@group(0) @binding(1) var<storage, read_write> pixels: array<vec4f>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let colour = vec3f(vec3u(1) + vec3u(id.x) % vec3u(7, 50, 300));
    pixels[id.x] = vec4f(colour * f32(1 + frame % 90), 1.0);
}
