// A soft disc for each visible particle.

@group(0) @binding(0) var<storage> projected: array<f32>;
@group(0) @binding(1) var<storage> looks: array<vec4f>;

override aspect: f32;
override near: f32;

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) offset: vec2f,
    @location(1) light: vec3f,
}

@vertex
fn corner(@builtin(vertex_index) index: u32, @location(0) particle: u32) -> Corner {
    let offset = vec2f(vec2u(index % 2, index / 2)) * 2.0 - 1.0;
    let at = 3 * particle;
    let centre = vec2f(projected[at], projected[at + 1]);
    let depth = projected[at + 2];
    let look = looks[particle];
    return Corner(vec4f(centre + offset * vec2f(1.0 / aspect, 1.0) * look.w * 2.0, depth - near, depth), offset, look.rgb);
}

@fragment
fn shade(corner: Corner) -> @location(0) vec4f {
    let inside = 1.0 - dot(corner.offset, corner.offset);
    if inside <= 0.0 {
        discard;
    }
    // It hides a little of what lies behind, so the order matters.
    return vec4f(corner.light, 0.1) * inside * inside;
}
