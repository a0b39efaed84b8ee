#version 450
// From an element to its bin, by what guide.comp has made.
#include <vkarray/table.glsl>
#include "keys.glsl"

// The floors of two floats, clamped to between 0 and 2^30. A plain conversion would be slow, as a CPU driver converts
// one invocation's float at a time.
uvec2 floors(const vec2 x) {
    uvec2 bits = uvec2(clamp(floatBitsToInt(x), 0x3f000000, 0x4e800000));
    return (bits << 8 | VKA_SIGN) >> 1 >> (157u - (bits >> 23));
}

// The fewest and the most edges that can lie at or below an element which the line takes to `at`.
vka_export Bits edges_below(const uint at, const uint margin, const uint edges) {
    float m = uintBitsToFloat(margin);
    uvec2 near = floors(uintBitsToFloat(at) + vec2(1.0 - m, 1.0 + m));
    bool is_bounded = max(at & ~VKA_SIGN, margin) < 0x7e000000u;
    return min(mix(uvec2(0, ~0u), near, bvec2(is_bounded)), edges);
}

// Halves a range of counts of edges, unless it is down to one.
uvec2 halved(const uvec2 below, const uvec2 key) {
    uint middle = (below.x + below.y) / 2u;
    uvec2 lesser = vka_less64(key, vka_table(middle)) ? uvec2(below.x, middle) : uvec2(middle + 1u, below.y);
    return mix(below, lesser, bvec2(below.x < below.y));
}

// The kinds of element.
const uint F32 = 0, F64 = 1, KEY = 2;

#define TWICE(statement) statement statement

// The bin of x: all ones below the first edge, and the number of bins above the last. For most elements the guide
// leaves no choice of bin, and for nearly all others one. With few bins there is no loop, whose passes would count
// against the kernel's limit.
uint bin_among(const Bits x, const uint kind, uvec2 below, const bool are_few) {
    if (below.x < below.y) {
        uvec2 key = kind == KEY ? x : key_of(x, kind == F64);
        below = halved(below, key);
        if (are_few && below.x < below.y) {
            TWICE(TWICE(TWICE(below = halved(below, key);)))
        }
        while (!are_few && below.x < below.y) below = halved(below, key);
    }
    return below.x - 1u;
}

vka_export uint bin_of_f32(const Bits x, const Bits below) { return bin_among(x, F32, below, false); }
vka_export uint bin_of_f64(const Bits x, const Bits below) { return bin_among(x, F64, below, false); }
vka_export uint bin_of_key(const Bits x, const Bits below) { return bin_among(x, KEY, below, false); }
vka_export uint bin_of_f32_among_few(const Bits x, const Bits below) { return bin_among(x, F32, below, true); }
vka_export uint bin_of_f64_among_few(const Bits x, const Bits below) { return bin_among(x, F64, below, true); }
vka_export uint bin_of_key_among_few(const Bits x, const Bits below) { return bin_among(x, KEY, below, true); }
