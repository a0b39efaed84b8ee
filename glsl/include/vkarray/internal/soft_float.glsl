// Floats of any format taken apart and rounded with 32-bit integer arithmetic alone, so the result
// is the same on every device, subnormals included.
#ifndef VKA_SOFT_FLOAT_GLSL
#define VKA_SOFT_FLOAT_GLSL

#include <vkarray/bits.glsl>

// A format is its (exponent bits, fraction bits).
const uvec2 VKA_F16 = uvec2(5, 10), VKA_BF16 = uvec2(8, 7);
const uvec2 VKA_F32 = uvec2(8, 23), VKA_F64 = uvec2(11, 52);

// The value is digits * 2^exponent. When `special`, it is infinite if `digits` is zero, else NaN.
struct VkaSoft {
    bool negative;
    bool special;
    int exponent;
    uvec2 digits;
};

int vka_bias(const uvec2 format) { return (1 << (format.x - 1u)) - 1; }

VkaSoft vka_unpack(const Bits bits, const uvec2 format) {
    uint top = (1u << format.x) - 1u;
    uint upper = vka_shr64(bits, format.y).x;
    uint field = upper & top;
    uvec2 one = vka_shl64(uvec2(1, 0), format.y);
    uvec2 digits = bits & vka_sub64(one, uvec2(1, 0));
    if (field != 0u && field != top) digits |= one;
    int exponent = int(max(field, 1u)) - vka_bias(format) - int(format.y);
    return VkaSoft((upper >> format.x & 1u) != 0u, field == top, exponent, digits);
}

// Rounds to nearest, ties to even.
Bits vka_pack(const VkaSoft value, const uvec2 format) {
    uint top = (1u << format.x) - 1u;
    int lead = max(vka_msb64(value.digits), 0);
    uvec2 digits = vka_shl64(value.digits, uint(63 - lead));
    int field = value.exponent + lead + vka_bias(format);
    uint drop = 63u - format.y + uint(max(1 - field, 0));

    uvec2 halves = drop > 64u ? uvec2(0) : vka_shr64(digits, min(drop - 1u, 63u));
    bool sticky = vka_shl64(digits, 65u - min(drop, 64u)) != uvec2(0);
    uvec2 kept = vka_shr64(halves, 1u);
    bool up = (halves.x & 1u) != 0u && (sticky || (kept.x & 1u) != 0u);
    // The leading digit, and any carry out of the fraction, add themselves to the exponent field.
    Bits bits = vka_shl64(uvec2(max(field - 1, 0), 0), format.y);
    bits = vka_add64(vka_add64(bits, kept), uvec2(up, 0));

    Bits infinity = vka_shl64(uvec2(top, 0), format.y);
    Bits nan = infinity | vka_shl64(uvec2(1, 0), format.y - 1u);
    bool zero = value.digits == uvec2(0);
    if (field >= int(top)) bits = infinity;
    if (zero) bits = Bits(0);
    if (value.special) bits = zero ? infinity : nan;
    return bits | vka_shl64(uvec2(value.negative, 0), format.x + format.y);
}

#endif
