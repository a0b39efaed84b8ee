#version 450
// Turns the ledgers of a pair into its covariance. With W, S, T and Q for the sums of w, w x, w y and w x y, that is
// W Q - S T over what `prepare_divisor` gives.

#define PAIRED
#include "../../reduce/exact/long.glsl"

#define T Number(SECOND_PRODUCTS, 2u * WORDS)

// The kind of result that a correlation uses: a covariance of any size, as a float near 1 and an exponent.
const uint APART = 7;

// Any divisor will do for a correlation, as it cancels. This is the sample's, or the population's if that has no freedom.
bool prepare_any_divisor() {
    bool is_positive = false;
    [[dont_unroll]] for (int ddof = 1; ddof >= 0 && !is_positive; ddof--) {
        is_positive = prepare_divisor(uint(ddof), false) && leading_bit(DIVISOR) >= 0;
    }
    return is_positive;
}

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
    bool has_freedom = RESULT == APART ? prepare_any_divisor() : prepare_divisor(vka_argument(), HAS_SQUARED_WEIGHTS);
    if (has_freedom && word(NANS) == 0u && !negative.x && leading_bit(DIVISOR) >= 0) {
        // The dividend is taken with the sign of Q, so only the second product can make it wrap.
        add_product(DIVIDEND, Q, W, false);
        bool has_wrapped = add_product(DIVIDEND, S, T, (negative.y != negative.z) == negative.w);
        if (has_wrapped) negate(DIVIDEND);
        result = quotient(DIVISOR, -2 * int(POINT), false);
        result.negative = negative.w != has_wrapped && result.digits != uvec2(0);
    }
    uvec2 format = uvec2(EXPONENT_BITS, FRACTION_BITS);
    if (RESULT == APART) {
        // The exponent of zero is below all others.
        int lead = vka_msb64(result.digits), exponent = lead < 0 ? -(1 << 20) : result.exponent + lead;
        vka_store_result(1u, vka_pack(VkaSoft(exponent < 0, false, 0, uvec2(abs(exponent), 0)), format));
        result.exponent = -lead;
    }
    vka_store_result(0u, vka_pack(result, format));
}
