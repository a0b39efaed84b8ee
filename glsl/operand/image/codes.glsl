// From the bits of an f32 to the codes of an image's format. Each is rounded to the nearest with integers, so that all devices
// write the same.

#include <vkarray/math.glsl>

const uint ONE_BITS = 0x3f800000u, INFINITY_BITS = 0x7f800000u;

// The value within [0, 1]. NaN gives 0.
uint saturated(const uint value) { return value > INFINITY_BITS ? 0u : min(value, ONE_BITS); }

uint unorm(const uint value, const uint bits) {
    uint share = saturated(value);
    Bits product = vka_mul32(share & 0x7fffffu | 0x800000u, (1u << bits) - 1u);
    uint halves = vka_shr64(product, min(149u - (share >> 23), 63u)).x;
    return (halves + 1u) >> 1;
}

// Five bits of exponent, and no sign. What is negative gives 0, and what is too large but finite gives the largest.
uint small_float(const uint value, const uint bits) {
    uint size = value & ~VKA_SIGN, kept = bits - 5u, infinity = 31u << kept;
    bool tiny = size < 113u << 23;
    uint fraction = tiny ? size & 0x7fffffu | 0x800000u : size - (112u << 23);
    uint drop = min(23u - kept + (tiny ? 113u - (size >> 23) : 0u), 25u);
    uint rounded = (fraction + (1u << (drop - 1u)) - 1u + (fraction >> drop & 1u)) >> drop;
    uint code = size == INFINITY_BITS ? infinity : min(rounded, infinity - 1u);
    code = value == size ? code : 0u;
    return size > INFINITY_BITS ? infinity | 1u << (kept - 1u) : code;
}
