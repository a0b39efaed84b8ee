// Between f32 and the floats of 16 bits, on their bits.
#include <vkarray/bits.glsl>

vka_export uint f32_from_bf16(const uint x) { return x << 16; }

vka_export uint bf16_from_f32(const uint x) {
    bool nan = (x & ~VKA_SIGN) > 0x7f800000u;
    return (nan ? x | 0x400000u : x + 0x7fffu + (x >> 16 & 1u)) >> 16;
}

// GLSL's own f16 conversions may flush subnormals and round either way.
vka_export uint f32_from_f16(const uint x) {
    uint size = x & 0x7fffu;
    uint normal = (size << 13) + (size >= 0x7c00u ? 224u << 23 : 112u << 23);
    uint subnormal = floatBitsToUint(float(int(size)) * (1.0 / 16777216.0));
    return (size < 0x400u ? subnormal : normal) | (x & 0x8000u) << 16;
}

vka_export uint f16_from_f32(const uint x) {
    uint size = x & ~VKA_SIGN;
    bool tiny = size < 113u << 23;
    uint digits = tiny ? size & 0x7fffffu | 0x800000u : size - (112u << 23);
    uint drop = tiny ? min(126u - (size >> 23), 25u) : 13u;
    uint rounded = (digits + (1u << (drop - 1u)) - 1u + (digits >> drop & 1u)) >> drop;
    return (size > 0x7f800000u ? 0x7e00u : min(rounded, 0x7c00u)) | x >> 16 & 0x8000u;
}
