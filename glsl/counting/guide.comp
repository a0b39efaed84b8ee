#version 450
// Makes any rising edges quick to search. A straight line takes an element to about the index of its bin. That is
// monotonic however it is rounded, so its greatest miss at an edge bounds its miss anywhere.
#include <vkarray/lines.glsl>
#include <vkarray/internal/soft_float.glsl>
#include "keys.glsl"

layout(local_size_x = 64) in;

// LINE gets the first edge and the slope, and MARGIN the bits of the greatest miss.
const uint EDGES = 0, KEYS = 1, LINE = 2, MARGIN = 3;

layout(constant_id = 0) const bool WIDE = false;

float rounded(const uint at) {
    Bits edge = vka_read(EDGES, 0u, at);
    return uintBitsToFloat(WIDE ? vka_pack(vka_unpack(edge, VKA_F64), VKA_F32).x : edge.x);
}

void main() {
    uint bins = vka_length(EDGES) - 1u, miss = 0u;
    float first = rounded(0u), slope = float(bins) / (rounded(bins) - first);
    for (uint at = vka_crew_member(); at <= bins; at += vka_crew_size()) {
        uvec2 key = key_of(vka_read(EDGES, 0u, at), WIDE);
        // The last bin is closed.
        vka_write(KEYS, 0u, at, vka_add64(key, uvec2(at == bins && key != uvec2(~0u), 0)));
        // As bits, NaN is above all. The last term allows for another rounding elsewhere.
        miss = max(miss, floatBitsToUint(abs((rounded(at) - first) * slope - float(at)) + float(bins) / 1048576.0) & ~VKA_SIGN);
    }
    vka_atomic_max(MARGIN, 0u, 0u, miss);
    if (vka_crew_member() < 2u) vka_write(LINE, 0u, vka_crew_member(), Bits(floatBitsToUint(vka_crew_member() == 0u ? first : slope), 0));
}
