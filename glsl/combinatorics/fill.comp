#version 450
// Writes a row for each rank: its combination, or its permutation.

#include <vkarray/combinatorics.glsl>
#include <vkarray/for_each_index.glsl>

layout(binding = 0, std430) writeonly buffer Rows { uint elements[]; };

void body(const uvec2 rank) {
    uint n = vka_params[0], length = vka_params[1], first_rank = vka_params[3];
    uint row = vka_offsets[0] + (rank.x - first_rank) * length;
    if (vka_params[2] != 0u) {
        VkaPermutation order = vka_permutation(n, rank);
        for (uint i = 0u; i < length; i++) elements[row + i] = vka_next(order);
    } else {
        VkaCombination subset = vka_combination(n, length, rank);
        for (uint i = 0u; i < length; i++) elements[row + i] = vka_next(subset);
    }
}
