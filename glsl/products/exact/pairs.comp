#version 450
// Adds weighted pairs (x, y) to ledgers, or the words of stored ledgers.

#define PAIRED
#include "../../reduce/exact/ledger.glsl"
#include "../../reduce/exact/weighted.glsl"

layout(constant_id = 8) const uint KIND = 0;
layout(constant_id = 9) const uint SECOND_KIND = 0;
layout(constant_id = 10) const uint WEIGHT_KIND = 0;
layout(constant_id = 11) const bool OF_WORDS = false;

void add(const uint ledger, const Bits bits, const uint doublings) {
    if (OF_WORDS) {
        deposit(ledger, VKA_LEDGER_WORDS, 32u * vka_position(vka_lane).x, uvec4(bits, 0, 0), uvec4(0));
        return;
    }
    Term x = to_term(bits, KIND), y = to_term(vka_input(1u), SECOND_KIND), w = to_term(vka_input(2u), WEIGHT_KIND);
    if (max(max(x.bit, y.bit), w.bit) == UNBOUNDED) {
        vka_raise_flag(ledger + NANS);
        return;
    }
    add_squared_weight(ledger, w, doublings);
    // The sums of w, w x, w y and w x y in turn.
    [[dont_unroll]] for (uint sum = 0u; sum < 4u; sum++) {
        bool has_x = (sum & 1u) != 0u, has_y = sum >= 2u;
        uvec4 low = mul128(w.digits, has_x ? x.digits : uvec2(1, 0)), high;
        multiply(low, high, has_y ? y.digits : uvec2(1, 0));
        bool negative = w.negative != ((has_x && x.negative) != (has_y && y.negative));
        uint start = has_y ? (has_x ? WEIGHTED_SQUARES : SECOND_PRODUCTS) : (has_x ? PRODUCTS : WEIGHTS);
        uint bit = w.bit + uint(has_x) * x.bit + uint(has_y) * y.bit + doublings;
        deposit(ledger + start + uint(negative) * SIDE, (1u + uint(has_x) + uint(has_y)) * WORDS, bit, low, high);
    }
}

#include <vkarray/ledger_skeletons.glsl>
