#version 450
// Turns the ledgers of a pair into its covariance. With W, S, T and Q for the sums of w, w x, w y and w x y, that is
// (W Q - S T) / (W (W - ddof)).

#define PAIRED
#include "../../reduce/exact/long.glsl"

#define T Number(SECOND_PRODUCTS, 2u * WORDS)

void negate(const Number n) {
    uint carry = 1u;
    for (uint at = n.start; at < n.start + n.words; at++) set(at, add_word(~word(at), 0u, carry));
}

void settle(const uint ledger) {
    own = ledger;
    fold_copies();
    const bool NETS_IN_FIRST = RESULT != STORED;
    bvec4 negative = bvec4(net(W, NETS_IN_FIRST), net(S, NETS_IN_FIRST), net(T, NETS_IN_FIRST), net(Q, NETS_IN_FIRST));
    if (RESULT == STORED) {
        store_ledger();
        return;
    }
    VkaSoft result = unbounded(true, false);
    bool has_freedom = prepare_divisor();
    if (has_freedom && word(NANS) == 0u && !negative.x && leading_bit(DIVISOR) >= 0) {
        // The dividend is taken with the sign of Q, so only the second product can make it wrap.
        add_product(DIVIDEND, Q, W, false);
        bool has_wrapped = add_product(DIVIDEND, S, T, (negative.y != negative.z) == negative.w);
        if (has_wrapped) negate(DIVIDEND);
        result = quotient(DIVISOR, -2 * int(POINT), false);
        result.negative = negative.w != has_wrapped && result.digits != uvec2(0);
    }
    vka_store_result(0u, vka_pack(result, uvec2(EXPONENT_BITS, FRACTION_BITS)));
}
