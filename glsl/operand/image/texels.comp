#version 450
// The element functions of src/launch/texels.rs, which put a value's code into a word at a shift.
#include "codes.glsl"

vka_export uint with_unorm(const uint word, const float x, const uint bits, const uint shift) {
    return word | unorm(floatBitsToUint(x), bits) << shift;
}

vka_export uint with_snorm(const uint word, const float x, const uint bits, const uint shift) {
    uint value = floatBitsToUint(x), size = unorm(value & ~VKA_SIGN, bits - 1u);
    return word | ((value < VKA_SIGN ? size : -size) & (1u << bits) - 1u) << shift;
}

vka_export uint with_srgb(const uint word, const float x, const uint bits, const uint shift) {
    float linear = uintBitsToFloat(saturated(floatBitsToUint(x)));
    float curved = mix(1.055 * vka_pow(linear, 1.0 / 2.4) - 0.055, 12.92 * linear, linear <= 0.0031308);
    return with_unorm(word, curved, bits, shift);
}

vka_export uint with_small_float(const uint word, const float x, const uint bits, const uint shift) {
    return word | small_float(floatBitsToUint(x), bits) << shift;
}

// Vulkan lets no depth outside [0, 1] be copied to an image.
vka_export uint with_depth(const uint word, const float x, const uint bits, const uint shift) { return saturated(floatBitsToUint(x)); }
