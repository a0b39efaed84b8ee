#version 450
// How far the weights of one subset are from adding up to a target.

#include <vkarray/combinatorics.glsl>
#include <vkarray/table.glsl>

const uint ITEMS = 26, CHOSEN = 9;

vka_export uint miss(const Bits rank, const uint target) {
    VkaCombination subset = vka_combination(ITEMS, CHOSEN, rank);
    uint total = 0u;
    for (uint i = 0u; i < CHOSEN; i++) total += vka_table(vka_next(subset)).x;
    return max(total, target) - min(total, target);
}
