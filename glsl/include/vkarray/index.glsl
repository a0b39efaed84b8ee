// Dividing 64-bit indices, with no 64-bit hardware.
#ifndef VKA_INDEX_GLSL
#define VKA_INDEX_GLSL

#include <vkarray/bits.glsl>

// Divides `index` by `extent`, which is 1 to 2^31, and returns the remainder. Repeated, this takes
// the coordinates off a row-major index, last axis first.
uint vka_take_coordinate(inout uvec2 index, const uint extent) {
    uint rest = index.y % extent, low = index.x;
    index.y /= extent;
    if (rest == 0u) {
        index.x = low / extent;
        return low % extent;
    }
    // Long division, in digits that leave room for the remainder in a word.
    uint width = extent <= 0x10000u ? 16u : 1u;
    index.x = 0u;
    for (uint done = 0u; done < 32u; done += width) {
        rest = rest << width | low << done >> (32u - width);
        index.x = index.x << width | rest / extent;
        rest %= extent;
    }
    return rest;
}

#endif
