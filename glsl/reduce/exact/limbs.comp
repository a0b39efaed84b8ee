#version 450
// The exact sum or mean of fewer than 2^32 f32, in registers. It needs no ledger.

#define VKA_BLOCKS
#define VKA_MASKS
#include <vkarray/accumulator.glsl>
#include <vkarray/internal/soft_float.glsl>
#include "limbs.glsl"

layout(constant_id = 0) const bool IS_MEAN = false;
// The result's format.
layout(constant_id = 1) const uint EXPONENT_BITS = 8;
layout(constant_id = 2) const uint FRACTION_BITS = 23;

struct State {
    int limbs[LIMBS];
    uint unbounded;
    uint count;
};

#define Block State

State start() {
    State state;
    EACH_LIMB state.limbs[limb] = 0;
    state.unbounded = state.count = 0u;
    return state;
}

Block open_block(const State state) { return state; }

void add(inout Block block, const uint lane, const bool valid) {
    Addend x = addend(vka_element(lane).x, valid);
    block.unbounded |= x.unbounded;
    block.count += uint(x.is_kept);
    AT_FIRST_LIMB(x, block.limbs[limb] += x.low & is_here; block.limbs[limb + 1u] += x.high & is_here)
}

void close_block(inout State state, const Block block, const uint count) {
    state = block;
    PASS_CARRIES_ON(state.limbs)
}

void merge(inout State state, const State other) {
    EACH_LIMB state.limbs[limb] += other.limbs[limb];
    PASS_CARRIES_ON(state.limbs)
    state.unbounded |= other.unbounded;
    state.count += other.count;
}

// The top 64 bits of the sum. The last of them is also set if any later bit is, so that rounding sees those.
VkaSoft leading_digits(State state) {
    bool negative = take_sign(state.limbs);
    // The last four limbs, and all below them joined: as they go by, and at the highest that is not zero.
    uvec4 recent = uvec4(0), leading = uvec4(0);
    uint recent_rest = 0u, rest = 0u, top = 0u;
    EACH_LIMB {
        recent_rest |= recent.x;
        recent = uvec4(recent.yzw, state.limbs[limb]);
        leading = mix(leading, recent, bvec4(recent.w != 0u));
        rest = recent.w != 0u ? recent_rest : rest;
        top = recent.w != 0u ? limb : top;
    }
    uvec3 words = uvec3(leading.x | leading.y << 24, leading.y >> 8 | leading.z << 16, leading.z >> 16 | leading.w << 8);
    uint spare = uint(31 - findMSB(words.z | 1u));
    words = words << spare | uvec3(0, words.xy >> 1 >> (31u - spare));
    int exponent = int(LIMB_BITS) * (int(top) - 3) + 32 - int(spare) - int(LIMB_POINT);
    return VkaSoft(negative, false, exponent, words.yz | uvec2((words.x | rest) != 0u, 0));
}

// The digits of an f32, one for the chance that the first is zero, and two to round on.
const int QUOTIENT_DIGITS = 27;

VkaSoft divided(const VkaSoft sum, const uint count) {
    int spare = 31 - findMSB(count | 1u);
    uint divisor = count << spare, rest = sum.digits.y, pending = sum.digits.x, beyond = 0u, quotient = 0u;
    [[unroll]] for (int digit = 0; digit < QUOTIENT_DIGITS; digit++) {
        bool fits = any(bvec2(beyond != 0u, rest >= divisor));
        rest -= fits ? divisor : 0u;
        quotient = quotient << 1 | uint(fits);
        beyond = rest >> 31;
        rest = rest << 1 | pending >> 31;
        pending <<= 1;
    }
    uint digits = quotient << 1 | uint((beyond | rest | pending) != 0u);
    return VkaSoft(sum.negative, false, sum.exponent + 32 - QUOTIENT_DIGITS + spare, uvec2(digits, 0));
}

Bits finish(const State state, const uint result) {
    VkaSoft value = leading_digits(state);
    if (IS_MEAN) value = divided(value, state.count);
    uint unbounded = IS_MEAN && state.count == 0u ? HAS_NAN : state.unbounded;
    if (unbounded != 0u) value = VkaSoft(unbounded == HAS_BELOW, true, 0, uvec2(unbounded > HAS_BELOW, 0));
    return vka_pack(value, uvec2(EXPONENT_BITS, FRACTION_BITS));
}

#include <vkarray/skeletons.glsl>
