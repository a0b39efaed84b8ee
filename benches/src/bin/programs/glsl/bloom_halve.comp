#version 450
// What is bright in a square of four pixels.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Image { vec4 image[]; };
layout(binding = 1) writeonly buffer Halved { vec4 halved[]; };

vec4 bright(const uint at) { return max(image[at] - 1.0, 0.0); }

void main() {
    uint own = gl_GlobalInvocationID.x, at = own / 384u * 1536u + own % 384u * 2u;
    halved[own] = 0.25 * (bright(at) + bright(at + 1u) + bright(at + 768u) + bright(at + 769u));
}
