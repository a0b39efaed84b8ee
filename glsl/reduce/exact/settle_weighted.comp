#version 450
// Turns each output's weighted ledgers into its result, working in place. With W, S and Q for the three sums, the
// mean is S / W and the variance W Q - S^2 over what `prepare_divisor` gives.

#include "long.glsl"

// Leaves W Q - S^2 and its divisor, unless the result is known without dividing those.
bool prepare_spread(const bvec3 negative, out VkaSoft known) {
    bool is_unbounded = (word(NANS) | word(INFINITIES) | word(INFINITIES + 1u)) != 0u;
    known = unbounded(true, false);
    if (is_unbounded || negative.x || negative.z || leading_bit(W) < 0) return false;
    // Only negative weights make it negative.
    add_product(DIVIDEND, Q, W, false);
    if (add_product(DIVIDEND, S, S, true)) return false;
    bool has_freedom = prepare_divisor(vka_argument(), HAS_SQUARED_WEIGHTS);
    known = unbounded(leading_bit(DIVIDEND) < 0, false);
    return has_freedom && leading_bit(DIVISOR) >= 0;
}

// Leaves S, and for a sum a divisor of 1.
bool prepare_total(const bool is_flipped, out VkaSoft known) {
    bool above = word(INFINITIES) != 0u, below = word(INFINITIES + 1u) != 0u;
    bool nan = word(NANS) != 0u || (above && below) || (RESULT == MEAN && (word(BAD_WEIGHTS) != 0u || leading_bit(W) < 0));
    known = unbounded(nan, below != is_flipped);
    for (uint at = 0u; at < S.words; at++) set(DIVIDEND.start + at, word(S.start + at));
    set(DIVISOR.start, 1u);
    return !(nan || above || below);
}

void settle(const uint ledger) {
    own = ledger;
    fold_copies();
    bvec3 negative = bvec3(net(W, RESULT != STORED), net(S, RESULT != STORED), net(Q, RESULT != STORED));
    if (RESULT == STORED) {
        store_ledger();
    } else if (RESULT == WRAPPED_SUM) {
        uvec2 size = uvec2(word(S.start), word(S.start + 1u));
        vka_store_result(0u, negative.y ? vka_neg64(size) : size);
    } else {
        bool is_spread = RESULT == VAR || RESULT == STD, is_flipped = RESULT == MEAN && negative.x;
        VkaSoft result;
        if (is_spread ? prepare_spread(negative, result) : prepare_total(is_flipped, result)) {
            result = quotient(RESULT == MEAN ? W : DIVISOR, (RESULT == MEAN ? -1 : -2) * int(POINT), RESULT == STD);
            result.negative = !is_spread && negative.y != is_flipped && result.digits != uvec2(0);
        }
        vka_store_result(0u, vka_pack(result, uvec2(EXPONENT_BITS, FRACTION_BITS)));
    }
}
