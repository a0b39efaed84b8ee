#version 450
// From values to the codes of an image's format, for src/launch/texels.rs. Each is rounded to the nearest, with integers
// where that is exact, so that all devices write the same.
#include <vkarray/math.glsl>

const uint ONE_BITS = 0x3f800000u, INFINITY_BITS = 0x7f800000u;

// The bits of x within [0, 1]. NaN gives 0.
uint saturated(const float x) {
    uint bits = floatBitsToUint(x);
    return bits > INFINITY_BITS ? 0u : min(bits, ONE_BITS);
}

uint unorm(const float x, const uint bits) {
    uint value = saturated(x);
    Bits product = vka_mul32(value & 0x7fffffu | 0x800000u, (1u << bits) - 1u);
    uint halves = vka_shr64(product, min(149u - (value >> 23), 63u)).x;
    return (halves + 1u) >> 1;
}

vka_export uint with_unorm(const uint word, const float x, const uint bits, const uint shift) {
    return word | unorm(x, bits) << shift;
}

vka_export uint with_srgb(const uint word, const float x, const uint bits, const uint shift) {
    float linear = uintBitsToFloat(saturated(x));
    float curved = mix(1.055 * vka_pow(linear, 1.0 / 2.4) - 0.055, 12.92 * linear, linear <= 0.0031308);
    return word | unorm(curved, bits) << shift;
}

// Five bits of exponent, and no sign. What is negative gives 0, and what is too large but finite gives the largest.
vka_export uint with_small_float(const uint word, const float x, const uint bits, const uint shift) {
    uint value = floatBitsToUint(x), size = value & ~VKA_SIGN, kept = bits - 5u, infinity = 31u << kept;
    bool tiny = size < 113u << 23;
    uint digits = tiny ? size & 0x7fffffu | 0x800000u : size - (112u << 23);
    uint drop = min(23u - kept + (tiny ? 113u - (size >> 23) : 0u), 25u);
    uint rounded = (digits + (1u << (drop - 1u)) - 1u + (digits >> drop & 1u)) >> drop;
    uint code = size == INFINITY_BITS ? infinity : min(rounded, infinity - 1u);
    code = value == size ? code : 0u;
    return word | (size > INFINITY_BITS ? infinity | 1u << (kept - 1u) : code) << shift;
}

// Vulkan lets no depth outside [0, 1] be copied to an image.
vka_export uint with_depth(const uint word, const float x, const uint bits, const uint shift) { return saturated(x); }
