#version 450
// Makes any rising edges quick to search. A straight line takes an element to about the index of its bin. That is
// monotonic however it is rounded, so its greatest miss at an edge bounds its miss anywhere.
#include <vkarray/lines.glsl>
#include "../order/exact_value.glsl"
#include "../reduce/exact/wide.glsl"
#include "keys.glsl"

layout(local_size_x = 64) in;

// LINE gets the first edge and the slope. BOUNDS gets the bits of the greatest miss, and how many edges have a key.
const uint EDGES = 0, KEYS = 1, LINE = 2, BOUNDS = 3;

// The format of the edges, as `value_of` takes it.
layout(constant_id = 0) const uint FORMAT = 0;
// Whether the elements are integers of 64 bits, which are their own keys: signed ones with the top bit flipped.
layout(constant_id = 1) const bool OF_INTEGERS = false;
layout(constant_id = 2) const bool SIGNED = false;

VkaSoft edge_at(const uint at) { return value_of(vka_read(EDGES, 0u, at), FORMAT); }
float rounded(const uint at) { return uintBitsToFloat(vka_pack(edge_at(at), VKA_F32).x); }

// The key of the least integer that is not below `edge`, or that is above it. Its upper words are not 0 if there is none.
uvec4 integer_key(const VkaSoft edge, const bool is_above) {
    uint dropped = uint(clamp(-edge.exponent, 0, 64));
    uvec2 size = dropped < 64u ? vka_shr64(edge.digits, dropped) : uvec2(0);
    bool has_fraction = dropped > 0u && vka_shl64(edge.digits, 64u - dropped) != uvec2(0);
    uvec4 key = uvec4(size, edge.special || edge.exponent > 0 ? 2 : 0, 0);
    bool is_negative = edge.negative && !(edge.special && edge.digits != uvec2(0));
    if (is_negative) key = add128(~key, uvec4(1, 0, 0, 0));
    key = add128(key, uvec4(has_fraction ? !is_negative : is_above, SIGNED ? VKA_SIGN : 0u, 0, 0));
    return int(key.w) < 0 ? uvec4(0) : key;
}

void main() {
    uint bins = vka_length(EDGES) - 1u, miss = 0u, reached = 0u;
    float first = rounded(0u), slope = float(bins) / (rounded(bins) - first);
    for (uint at = vka_crew_member(); at <= bins; at += vka_crew_size()) {
        // The last bin is closed.
        uvec4 key = uvec4(key_of(vka_read(EDGES, 0u, at), FORMAT % 128u == 64u), 0, 0);
        key.xy = vka_add64(key.xy, uvec2(at == bins && key.xy != uvec2(~0u), 0));
        if (OF_INTEGERS) key = integer_key(edge_at(at), at == bins);
        vka_write(KEYS, 0u, at, key.xy);
        if (key.z == 0u) reached = at + 1u;
        // As bits, NaN is above all. The last term allows for another rounding elsewhere.
        miss = max(miss, floatBitsToUint(abs((rounded(at) - first) * slope - float(at)) + float(bins) / 1048576.0) & ~VKA_SIGN);
    }
    vka_atomic_max(BOUNDS, 0u, 0u, miss);
    vka_atomic_max(BOUNDS, 0u, 1u, reached);
    if (vka_crew_member() < 2u) vka_write(LINE, 0u, vka_crew_member(), Bits(floatBitsToUint(vka_crew_member() == 0u ? first : slope), 0));
}
