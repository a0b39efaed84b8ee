// Arithmetic on the long numbers of a weighted ledger, in place.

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

// Leaves W (W - ddof) as the divisor, or for reliabilities W^2 less ddof times the sum of the squared weights. Gives
// false if that is negative.
bool prepare_divisor(const uint ddof, const bool for_reliabilities) {
    for (uint at = 0u; at < DIVISOR.words; at++) set(DIVISOR.start + at, 0u);
    add_product(DIVISOR, W, W, false);
    Number taken = for_reliabilities ? Number(SQUARED_WEIGHTS, 2u * WORDS) : W;
    uint point = for_reliabilities ? 0u : POINT;
    uvec2 factor = vka_shl64(uvec2(ddof, 0), point % 32u), range = occupied(taken);
    bool is_short = add_multiple(DIVISOR, taken, range, factor.x, point / 32u, true);
    return !add_multiple(DIVISOR, taken, range, factor.y, point / 32u + 1u, true) && !is_short;
}

void store_ledger() {
    [[dont_unroll]] for (uint at = 0u; at < VKA_LEDGER_WORDS; at++) {
        vka_store_result(at, Bits(at < WEIGHTS ? min(word(at), 1u) : word(at), 0));
    }
}
