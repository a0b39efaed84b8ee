// Divides a long integer in limbs, and rounds it once, to a float of at most 32 bits.

#include <vkarray/internal/soft_float.glsl>
#include "limbs.glsl"

// The result's format.
layout(constant_id = 1) const uint EXPONENT_BITS = 8;
layout(constant_id = 2) const uint FRACTION_BITS = 23;

// Four neighbouring limbs, lowest first; all below them, joined; and the number of the highest.
struct Window {
    uvec4 limbs;
    uint rest, top;
};

// Takes in the next limb from the bottom. `leading` stays at the highest limb that is not zero.
void move_up(inout Window recent, inout Window leading, const uint limb, const int value) {
    recent = Window(uvec4(recent.limbs.yzw, value), recent.rest | recent.limbs.x, limb);
    bool leads = value != 0;
    leading = Window(mix(leading.limbs, recent.limbs, bvec4(leads)), leads ? recent.rest : leading.rest, leads ? limb : leading.top);
}

#define FIND_LEADING(leading, limbs)                                         \
    Window leading = Window(uvec4(0), 0u, 0u), recent = leading;             \
    [[unroll]] for (uint limb = 0u; limb < limbs.length(); limb++) move_up(recent, leading, limb, limbs[limb]);

// The value is words * 2^exponent, and its highest bit is set. At least 73 bits are true ones, and the last is set if any after those is.
struct Digits {
    uvec3 words;
    int exponent;
};

// The digits of a number whose bit 0 is worth 2^-point.
Digits digits_of(const Window leading, const uint point) {
    uvec4 limbs = leading.limbs;
    uvec3 words = uvec3(limbs.x | limbs.y << 24, limbs.y >> 8 | limbs.z << 16, limbs.z >> 16 | limbs.w << 8);
    uint spare = uint(31 - findMSB(words.z | 1u));
    words = words << spare | uvec3(leading.rest != 0u, words.xy >> 1 >> (31u - spare));
    return Digits(words, int(LIMB_BITS) * (int(leading.top) - 3) - int(spare) - int(point));
}

// The digits of an f32, one for the chance that the first is zero, and two to round on.
const int QUOTIENT_DIGITS = 27;

// `wanted` digits of the quotient, and one more that is set if any later one is. `wanted` plus the bits of `by` must be at most 73.
VkaSoft divided(const Digits number, const uint by, const int wanted) {
    int spare = 31 - findMSB(by | 1u);
    uint divisor = by << spare, rest = number.words.z, beyond = 0u;
    uvec2 pending = number.words.xy, quotient = uvec2(0);
    [[unroll]] for (int digit = 0; digit < wanted; digit++) {
        bool fits = any(bvec2(beyond != 0u, rest >= divisor));
        rest -= fits ? divisor : 0u;
        quotient = vka_shl64(quotient, 1u) | uvec2(fits, 0);
        beyond = rest >> 31;
        rest = rest << 1 | pending.y >> 31;
        pending = vka_shl64(pending, 1u);
    }
    uvec2 digits = vka_shl64(quotient, 1u) | uvec2((beyond | rest | pending.x | pending.y) != 0u, 0);
    return VkaSoft(false, false, number.exponent + 64 - wanted + spare, digits);
}

Bits rounded(const VkaSoft value) { return vka_pack(value, uvec2(EXPONENT_BITS, FRACTION_BITS)); }

// The sum in `limbs`, or the mean of `count` elements. `unbounded` says which of them were not finite.
Bits total(int limbs[LIMBS], uint unbounded, const uint count, const bool is_mean) {
    bool negative = take_sign(limbs);
    FIND_LEADING(leading, limbs)
    Digits sum = digits_of(leading, LIMB_POINT);
    VkaSoft value = VkaSoft(false, false, sum.exponent + 32, sum.words.yz | uvec2(sum.words.x != 0u, 0));
    if (is_mean) value = divided(sum, count, QUOTIENT_DIGITS);
    value.negative = negative;
    unbounded = is_mean && count == 0u ? HAS_NAN : unbounded;
    if (unbounded != 0u) value = VkaSoft(unbounded == HAS_BELOW, true, 0, uvec2(unbounded > HAS_BELOW, 0));
    return rounded(value);
}
