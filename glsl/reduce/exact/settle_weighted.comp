#version 450
// Turns each output's weighted ledgers into its result, working in place. With W, S and Q for the three sums, the
// mean is S / W and the variance (W Q - S^2) / (W (W - ddof)).

#include "settling.glsl"
#include "weighted.glsl"

// The words from `start` on.
struct Number {
    uint start;
    uint words;
};

#define W Number(WEIGHTS, WORDS)
#define S Number(PRODUCTS, 2u * WORDS)
#define Q Number(WEIGHTED_SQUARES, 3u * WORDS)
// Once the sides are netted, the second has room for these.
#define DIVIDEND Number(WEIGHTS + SIDE, 4u * WORDS)
#define DIVISOR Number(WEIGHTS + SIDE + 4u * WORDS, 2u * WORDS)

void set(const uint at, const uint value) { vka_ledgers[own + at] = value; }

uvec2 occupied(const Number n) { return occupied(n.start, n.words); }

int leading_bit(const Number n) {
    uint end = occupied(n).y;
    return end == 0u ? -1 : int(32u * (end - 1u)) + findMSB(word(n.start + end - 1u));
}

// Leaves the size of the difference of the two sides in the first, or else where it belongs. Gives its sign.
bool net(const Number n, const bool in_first) {
    uint top = n.start + n.words - 1u, carry = 1u;
    while (top > n.start && word(top) == word(top + SIDE)) top--;
    bool negative = word(top) < word(top + SIDE);
    uint greater = negative ? SIDE : 0u, target = in_first ? 0u : greater;
    for (uint at = n.start; at < n.start + n.words; at++) {
        set(at + target, add_word(word(at + greater), ~word(at + SIDE - greater), carry));
        set(at + SIDE - target, 0u);
    }
    return negative;
}

// Adds a * factor * 2^(32 shift) to `total`, or subtracts it. Gives whether that carried out of it.
bool add_multiple(const Number total, const Number a, const uvec2 range, const uint factor, const uint shift, const bool subtract) {
    uint flip = subtract ? ~0u : 0u, carry = 0u;
    for (uint at = range.x; factor != 0u && at + shift < total.words && (at < range.y || carry != 0u); at++) {
        uvec2 product = vka_mul32(at < range.y ? word(a.start + min(at, a.words - 1u)) : 0u, factor);
        uvec2 sum = vka_add64(vka_add64(product, uvec2(carry, 0)), uvec2(word(total.start + at + shift) ^ flip, 0));
        set(total.start + at + shift, sum.x ^ flip);
        carry = sum.y;
    }
    return carry != 0u;
}

bool add_product(const Number total, const Number a, const Number b, const bool subtract) {
    uvec2 range = occupied(a), factors = occupied(b);
    bool has_wrapped = false;
    for (uint at = factors.x; at < factors.y; at++) {
        if (add_multiple(total, a, range, word(b.start + at), at, subtract)) has_wrapped = true;
    }
    return has_wrapped;
}

// The word at `at` of n * 2^by.
uint shifted_word(const Number n, const uint at, const uint by) {
    uint from = at - by / 32u;
    uint upper = from < n.words ? word(n.start + from) : 0u, lower = from - 1u < n.words ? word(n.start + from - 1u) : 0u;
    return upper << by % 32u | lower >> 1 >> (31u - by % 32u);
}

// Takes divisor * 2^by from the dividend if that fits, which is less than twice that. `range` is the divisor's.
bool take_shifted(const Number divisor, const uvec2 range, const uint by) {
    uint first = range.x + by / 32u, end = min(range.y + by / 32u + 1u, DIVIDEND.words), top = end - 1u, carry = 1u;
    while (top > first && word(DIVIDEND.start + top) == shifted_word(divisor, top, by)) top--;
    if (word(DIVIDEND.start + top) < shifted_word(divisor, top, by)) return false;
    for (uint at = first; at < end; at++) {
        set(DIVIDEND.start + at, add_word(word(DIVIDEND.start + at), ~shifted_word(divisor, at, by), carry));
    }
    return true;
}

// DIVIDEND * 2^exponent / divisor, or its root. The divisor is not zero.
VkaSoft quotient(const Number divisor, const int exponent, const bool root) {
    if (leading_bit(DIVIDEND) < 0) return VkaSoft(false, false, 0, uvec2(0));
    int by = leading_bit(DIVIDEND) - leading_bit(divisor);
    // Zeros are brought down first, so that all the digits are whole.
    uint wanted = wanted_digits(root), zeros = uint(max(int(wanted) + 2 - by, 0)), found = 0u;
    for (uint at = DIVIDEND.words; at-- > 0u;) set(DIVIDEND.start + at, shifted_word(DIVIDEND, at, zeros));
    uvec2 range = occupied(divisor);
    uvec4 digits = uvec4(0);
    by += int(zeros) + 1;
    while (by > 0 && (found < wanted || (root && ((by - int(zeros) + exponent) & 1) != 0))) {
        bool fits = take_shifted(divisor, range, --by);
        digits = shl128(digits, 1u) | uvec4(fits, 0, 0, 0);
        found += uint(fits || found > 0u);
    }
    return to_round(digits, by - int(zeros) + exponent, leading_bit(DIVIDEND) >= 0, root);
}

// Leaves W Q - S^2 and W (W - ddof), unless the result is known without dividing those.
bool prepare_spread(const bvec3 negative, out VkaSoft known) {
    bool is_unbounded = (word(NANS) | word(INFINITIES) | word(INFINITIES + 1u)) != 0u;
    known = unbounded(true, false);
    if (is_unbounded || negative.x || negative.z || leading_bit(W) < 0) return false;
    // Only negative weights make it negative.
    add_product(DIVIDEND, Q, W, false);
    if (add_product(DIVIDEND, S, S, true)) return false;
    add_product(DIVISOR, W, W, false);
    uvec2 ddof = vka_shl64(uvec2(vka_argument(), 0), POINT % 32u), range = occupied(W);
    bool is_short = add_multiple(DIVISOR, W, range, ddof.x, POINT / 32u, true);
    if (add_multiple(DIVISOR, W, range, ddof.y, POINT / 32u + 1u, true)) is_short = true;
    known = unbounded(leading_bit(DIVIDEND) < 0, false);
    return !is_short && leading_bit(DIVISOR) >= 0;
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
        [[dont_unroll]] for (uint at = 0u; at < VKA_LEDGER_WORDS; at++) {
            vka_store_result(at, Bits(at < WEIGHTS ? min(word(at), 1u) : word(at), 0));
        }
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
