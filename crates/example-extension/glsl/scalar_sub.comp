#version 450
#include <vkarray/for_each_index.glsl>

layout(binding = 0) readonly buffer Elements { float elements[]; };
layout(binding = 1) writeonly buffer Differences { float differences[]; };

void body(const uvec2 index) {
    float x = elements[vka_offsets[0] + index.x], number = uintBitsToFloat(vka_params[0]);
    differences[vka_offsets[1] + index.x] = vka_params[1] != 0u ? number - x : x - number;
}
