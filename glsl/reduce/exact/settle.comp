#version 450
// Turns each output's ledgers into its result, working in place. A statistic is a quotient of long
// integers, or the root of one, and is rounded once.

#include "settling.glsl"

// Whether a variance is about a given mean, which is the element, and that mean's kind.
layout(constant_id = 6) const bool CENTRED = false;
layout(constant_id = 7) const uint CENTRE_KIND = 0;

// Takes the lesser sum from the greater, and returns where that is.
uint net_sum() {
    uint top = WORDS - 1u, carry = 1u;
    while (top > 0u && word(POSITIVE + top) == word(NEGATIVE + top)) top--;
    bool negative = word(POSITIVE + top) < word(NEGATIVE + top);
    uint greater = negative ? NEGATIVE : POSITIVE, lesser = negative ? POSITIVE : NEGATIVE;
    for (uint at = 0u; at < WORDS; at++) {
        vka_ledgers[own + greater + at] = add_word(word(greater + at), ~word(lesser + at), carry);
        vka_ledgers[own + lesser + at] = 0u;
    }
    return greater;
}

void scale_squares(const uvec2 factor) {
    uvec4 total = uvec4(0);
    for (uint at = SQUARED; at < LEDGER; at++) {
        total = add128(uvec4(total.yzw, 0), mul128(uvec2(word(at), 0), factor));
        vka_ledgers[own + at] = total.x;
    }
}

// Adds sum * factor * 2^(32 shift) to the squares, or subtracts it.
void add_multiple(const uint sum, const uvec2 range, const uint factor, const uint shift, const bool subtract) {
    uint flip = subtract ? ~0u : 0u, carry = 0u;
    for (uint at = range.x; at + shift < 2u * WORDS && (at < range.y || carry != 0u); at++) {
        uvec2 product = vka_mul32(at < range.y ? word(sum + min(at, WORDS - 1u)) : 0u, factor);
        uvec2 total = vka_add64(vka_add64(product, uvec2(carry, 0)), uvec2(word(SQUARED + at + shift) ^ flip, 0));
        vka_ledgers[own + SQUARED + at + shift] = total.x ^ flip;
        carry = total.y;
    }
}

// Leaves n * squares - sum^2.
void centre_on_mean(const uint sum, const uvec2 count) {
    uvec2 range = occupied(sum, WORDS);
    scale_squares(count);
    for (uint at = range.x; at < range.y; at++) add_multiple(sum, range, word(sum + at), at, true);
}

// Leaves squares - 2 centre sum + n centre^2.
void centre_on(const Term centre, const uint sum, const uvec2 count) {
    uvec2 range = occupied(sum, WORDS);
    uvec4 square = mul128(centre.digits, centre.digits);
    [[dont_unroll]] for (uint part = 0u; part < 2u; part++) {
        uvec4 product = mul128(part == 0u ? square.xy : square.zw, count);
        deposit(own + SQUARED, 2u * WORDS, 2u * centre.bit + 64u * part, product, uvec4(0));
    }
    uvec4 twice = shl128(uvec4(centre.digits, 0, 0), (centre.bit + 1u) % 32u);
    for (uint shift = (centre.bit + 1u) / 32u; twice != uvec4(0); twice = uvec4(twice.yzw, 0), shift++) {
        add_multiple(sum, range, twice.x, shift, centre.negative == (sum == NEGATIVE));
    }
}

// number * 2^exponent / divisor, or its root, with enough digits to round; the last is set if any
// more would be. The divisor is not zero.
VkaSoft quotient(const uint number, const uint words, const int exponent, const uvec4 divisor, const bool root) {
    uvec2 range = occupied(number, words);
    if (range.y == 0u) return VkaSoft(false, false, 0, uvec2(0));
    int bit = int(32u * (range.y - 1u)) + findMSB(word(number + range.y - 1u)) + 1;
    int last = int(32u * range.x) + findLSB(word(number + range.x));
    uint wanted = wanted_digits(root), found = 0u, held = 0u;
    uvec4 digits = uvec4(0), rest = uvec4(0);
    for (bool first = true; found < wanted || (root && ((bit + exponent) & 1) != 0); first = false) {
        bit--;
        if (first || (bit & 31) == 31) held = bit < 0 ? 0u : word(number + uint(max(bit, 0)) / 32u);
        bool fits = take(rest, 1u, held >> (bit & 31) & 1u, divisor);
        digits = shl128(digits, 1u) | uvec4(fits, 0, 0, 0);
        found += uint(fits || found > 0u);
    }
    return to_round(digits, bit + exponent, rest != uvec4(0) || last < bit, root);
}

// The sum over `divisor`.
VkaSoft total(const uint sum, const uvec2 divisor) {
    bool above = word(INFINITIES) != 0u, below = word(INFINITIES + 1u) != 0u;
    bool nan = (word(NANS) | word(COUNT + 2u)) != 0u || (above && below) || divisor == uvec2(0);
    if (nan || above || below) return unbounded(nan, below);
    VkaSoft size = quotient(sum, WORDS, -int(POINT), uvec4(divisor, 0, 0), false);
    size.negative = sum == NEGATIVE;
    return size;
}

VkaSoft spread(const uint sum, const uvec2 count) {
    bool above = word(INFINITIES) != 0u, below = word(INFINITIES + 1u) != 0u;
    bool nan = (word(NANS) | word(COUNT + 2u)) != 0u || count == uvec2(0), infinite = above || below;
    Term centre = to_term(vka_element(0u), CENTRE_KIND);
    // An infinite element has a deviation only from a given mean that is not the same infinity.
    if (!CENTRED) nan = nan || infinite;
    if (CENTRED && centre.bit == UNBOUNDED) {
        nan = nan || is_nan(centre) || (centre.negative ? below : above);
        infinite = true;
    }
    if (nan || infinite) return unbounded(nan, false);

    if (CENTRED) centre_on(centre, sum, count);
    if (!CENTRED) centre_on_mean(sum, count);
    uvec2 ddof = uvec2(vka_argument(), 0);
    if (!vka_less64(ddof, count)) return unbounded(occupied(SQUARED, 2u * WORDS).y == 0u, false);
    uvec4 divisor = mul128(vka_sub64(count, ddof), CENTRED ? uvec2(1, 0) : count);
    return quotient(SQUARED, 2u * WORDS, -2 * int(POINT), divisor, RESULT == STD);
}

void settle(const uint ledger) {
    own = ledger;
    fold_copies();
    uint sum = net_sum();
    uvec2 count = uvec2(word(COUNT), word(COUNT + 1u)), format = uvec2(EXPONENT_BITS, FRACTION_BITS);
    if (RESULT == SUM || RESULT == MEAN || RESULT == MEAN_VAR) {
        vka_store_result(0u, vka_pack(total(sum, RESULT == SUM ? uvec2(1, 0) : count), format));
    }
    if (RESULT == VAR || RESULT == STD || RESULT == MEAN_VAR) {
        vka_store_result(uint(RESULT == MEAN_VAR), vka_pack(spread(sum, count), format));
    }
    if (RESULT == WRAPPED_SUM) {
        uvec2 size = uvec2(word(sum), word(sum + 1u));
        vka_store_result(0u, sum == NEGATIVE ? vka_neg64(size) : size);
    }
    if (RESULT == STORED) {
        [[dont_unroll]] for (uint at = 0u; at < LEDGER; at++) {
            vka_store_result(at, Bits(at >= NANS && at < POSITIVE ? min(word(at), 1u) : word(at), 0));
        }
    }
}
