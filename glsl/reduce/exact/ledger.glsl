// A ledger holds one output's count, sum and sum of squares as long integers in scratch. Additions
// to it are atomic and exact, so their order cannot matter. src/ops/reduce/exact.rs has the layout.

#include <vkarray/ledger.glsl>
#include <vkarray/internal/shared_ledgers.glsl>
#include "wide.glsl"

// The words of a sum. Its bit 0 is worth 2^-POINT.
layout(constant_id = 0) const uint WORDS = 1;
layout(constant_id = 1) const uint POINT = 0;
layout(constant_id = 2) const bool SQUARES = false;

// Positive and negative terms are added up apart, so that a carry never runs far.
const uint COUNT = 0, NANS = 3, INFINITIES = 4, POSITIVE = 6;
const uint NEGATIVE = POSITIVE + WORDS, SQUARED = NEGATIVE + WORDS;
const uint LEDGER = SQUARED + (SQUARES ? 2u * WORDS : 0u);

// Adds a 256-bit number, shifted left by `bit`, to the `words` words at `number`. Whoever makes a
// word wrap passes the carry on.
void deposit(const uint number, const uint words, const uint bit, uvec4 low, uvec4 high) {
    uint by = bit % 32u, rest = 0u, carry = 0u;
    for (uint at = bit / 32u; at < words && (low | high | rest | carry) != uvec4(0); at++) {
        uint word = add_word(low.x << by, rest, carry);
        if (word != 0u) carry += uint(vka_add_to_word(number + at, word) > ~word);
        rest = overflow(low, by).x;
        low = uvec4(low.yzw, high.x);
        high = uvec4(high.yzw, 0);
    }
}

const uint KIND_F32 = 0, KIND_F64 = 1, KIND_I64 = 2, KIND_U64 = 3;

// The value is digits * 2^(bit - POINT).
struct Term {
    bool negative;
    uint bit;
    uvec2 digits;
};

// The `bit` of infinity and of NaN. Infinity's digits are a power of two.
const uint UNBOUNDED = 1u << 30;

Term float_term(const uint top, const uint fraction_bits, const uint lowest) {
    uint largest = ~VKA_SIGN >> fraction_bits, field = top >> fraction_bits & largest;
    uint digits = top & ((1u << fraction_bits) - 1u) | uint(field != 0u) << fraction_bits;
    uint bit = field == largest ? UNBOUNDED : max(field, 1u) - 1u + POINT - lowest;
    return Term(int(top) < 0, bit, uvec2(digits, 0));
}

Term to_term(const Bits x, const uint kind) {
    Term single = float_term(x.x, 23u, 149u), wide = float_term(x.y, 20u, 1074u);
    wide.digits = uvec2(x.x, wide.digits.x);
    bool negative = kind == KIND_I64 && vka_is_negative64(x);
    Term term = Term(negative, POINT, negative ? vka_neg64(x) : x);
    if (kind == KIND_F32) term = single;
    if (kind == KIND_F64) term = wide;
    return term;
}

bool is_nan(const Term term) {
    return term.bit == UNBOUNDED && (term.digits & vka_sub64(term.digits, uvec2(1, 0))) != uvec2(0);
}
