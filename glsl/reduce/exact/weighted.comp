#version 450
// Adds weighted elements to ledgers, or the words of stored ledgers.

#include "ledger.glsl"
#include "weighted.glsl"

const uint SUM = 0;
layout(constant_id = 3) const uint RESULT = SUM;
layout(constant_id = 8) const uint KIND = 0;
layout(constant_id = 9) const uint WEIGHT_KIND = 0;
layout(constant_id = 10) const bool OF_WORDS = false;

void add_unbounded(const uint ledger, const Term x, const Term w) {
    bool is_lost = is_nan(x) || is_nan(w) || x.digits == uvec2(0) || w.digits == uvec2(0);
    vka_raise_flag(ledger + (is_lost ? NANS : INFINITIES + uint(x.negative != w.negative)));
    if (w.bit == UNBOUNDED) vka_raise_flag(ledger + BAD_WEIGHTS);
}

void add(const uint ledger, const Bits bits, const uint doublings) {
    if (OF_WORDS) {
        deposit(ledger, VKA_LEDGER_WORDS, 32u * vka_position(vka_lane).x, uvec4(bits, 0, 0), uvec4(0));
        return;
    }
    Term x = to_term(bits, KIND), w = to_term(vka_input(1u), WEIGHT_KIND);
    if (VKA_SKIP_NAN && is_nan(x)) return;
    if (max(x.bit, w.bit) == UNBOUNDED) add_unbounded(ledger, x, w);
    if (w.bit == UNBOUNDED) return;
    add_squared_weight(ledger, w, doublings);
    uvec4 low = uvec4(w.digits, 0, 0), high = uvec4(0);
    uint number = ledger + WEIGHTS, powers = x.bit == UNBOUNDED ? 1u : SQUARES ? 3u : 2u;
    [[dont_unroll]] for (uint power = 0u; power < powers; power++) {
        bool negative = w.negative != (x.negative && power == 1u);
        // A sum has no use for that of the weights.
        if (power > 0u || RESULT != SUM) deposit(number + uint(negative) * SIDE, (power + 1u) * WORDS, w.bit + power * x.bit + doublings, low, high);
        number += (power + 1u) * WORDS;
        multiply(low, high, x.digits);
    }
}

#include <vkarray/ledger_skeletons.glsl>
