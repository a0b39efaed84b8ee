#version 450
#include <vkarray/for_each_index.glsl>

layout(binding = 0) readonly buffer Pixels { vec4 pixels[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };

void body(const uvec2 index) {
    vec4 pixel = pixels[vka_offsets[0] / 4u + index.x];
    sums[vka_offsets[1] + index.x] = (pixel.r + pixel.g) + (pixel.b + pixel.a);
}
