#version 450
// The correctly rounded f64 mean of 64-bit integers: a 128-bit sum, then long division.

#include <vkarray/accumulator.glsl>
#include <vkarray/internal/soft_float.glsl>

layout(constant_id = 0) const bool SIGNED = false;

struct State {
    uvec2 low;
    uvec2 high;
    uvec2 count;
};

State start() { return State(uvec2(0), uvec2(0), uvec2(0)); }

void merge(inout State state, const State other) {
    state.low = vka_add64(state.low, other.low);
    uvec2 carry = uvec2(vka_less64(state.low, other.low), 0);
    state.high = vka_add64(vka_add64(state.high, other.high), carry);
    state.count = vka_add64(state.count, other.count);
}

void add(inout State state, const Bits x) {
    merge(state, State(x, uvec2(SIGNED && vka_is_negative64(x) ? ~0u : 0u), uvec2(1, 0)));
}

// The digits of an f64, one for the chance that the first is zero, and one to round on.
const int QUOTIENT_DIGITS = 55;

Bits finish(const State state, const uint result) {
    bool negative = SIGNED && vka_is_negative64(state.high);
    uvec2 low = negative ? vka_neg64(state.low) : state.low;
    uvec2 high = negative ? vka_add64(~state.high, uvec2(low == uvec2(0), 0)) : state.high;

    // Move the leading digits of the sum and of the count to bit 62 of one pair of words.
    int lead = high != uvec2(0) ? 64 + vka_msb64(high) : vka_msb64(low);
    int count_lead = max(vka_msb64(state.count), 0);
    uvec2 divisor = vka_shl64(state.count, uint(62 - count_lead));
    uvec2 rest = vka_shl64(low, uint(clamp(62 - lead, 0, 63))), pending = uvec2(0);
    if (lead > 62) {
        uint down = uint(lead - 62);
        pending = vka_shl64(low, 64u - down);
        rest = vka_shr64(vka_shr64(low, 1u), down - 1u) | vka_shl64(high, 64u - down);
    }

    uvec2 quotient = uvec2(0);
    for (int digit = 0; digit < QUOTIENT_DIGITS; digit++) {
        bool fits = !vka_less64(rest, divisor);
        rest = vka_shl64(fits ? vka_sub64(rest, divisor) : rest, 1u) | uvec2(pending.y >> 31, 0);
        pending = vka_shl64(pending, 1u);
        quotient = vka_shl64(quotient, 1u) | uvec2(fits, 0);
    }
    quotient = vka_shl64(quotient, 1u) | uvec2((rest | pending) != uvec2(0), 0);
    // With no elements, the quotient is all ones, which as a special value is NaN.
    bool empty = state.count == uvec2(0);
    return vka_pack(VkaSoft(negative, empty, lead - count_lead - QUOTIENT_DIGITS, quotient), VKA_F64);
}

#include <vkarray/skeletons.glsl>
