#version 450
// The element functions of integers and bools. Small types are computed in 32 bits, and 64-bit
// ones in pairs of words, so none needs a device feature. Everything wraps.

#include <vkarray/bits.glsl>

#define UNARY(T, name) vka_export T name(const T x)
#define BINARY(T, name) vka_export T name(const T a, const T b)
#define COMPARISON(T, name) vka_export bool name(const T a, const T b)

BINARY(bool, and_u32) { return a && b; }
BINARY(bool, or_u32) { return a || b; }
BINARY(bool, xor_u32) { return a != b; }
UNARY(bool, not_u32) { return !x; }

// The primitives of each type, on which the rest is written once.
#define WORD_PRIMITIVES(T, type)                                                              \
    BINARY(T, add_##type) { return a + b; }                                                   \
    BINARY(T, sub_##type) { return a - b; }                                                   \
    BINARY(T, mul_##type) { return a * b; }                                                   \
    COMPARISON(T, less_##type) { return a < b; }                                              \
    T small_##type(const uint x) { return T(x); }                                             \
    uvec2 words_##type(const T x) { return uvec2(x, 0); }

#define PAIR_PRIMITIVES(type, sign)                                                           \
    BINARY(uvec2, add_##type) { return vka_add64(a, b); }                                     \
    BINARY(uvec2, sub_##type) { return vka_sub64(a, b); }                                     \
    BINARY(uvec2, mul_##type) { return vka_mul64(a, b); }                                     \
    COMPARISON(uvec2, less_##type) { return vka_less64(a ^ uvec2(0, sign), b ^ uvec2(0, sign)); } \
    uvec2 small_##type(const uint x) { return uvec2(x, 0); }                                  \
    uvec2 words_##type(const uvec2 x) { return x; }

WORD_PRIMITIVES(int, i32)
WORD_PRIMITIVES(uint, u32)
PAIR_PRIMITIVES(i64, VKA_SIGN)
PAIR_PRIMITIVES(u64, 0)

// Unsigned division by a divisor that is not zero.
int quotient(const int a, const int b) { return int(uint(a) / uint(b)); }
uint quotient(const uint a, const uint b) { return a / b; }

// Long division in base 2^16, by a divisor whose top bit is set: brings `next` down, and gives a digit.
// A guess from the divisor's upper half is too high by 2 at most.
uint next_digit(inout uint rest, const uint next, const uint divisor) {
    uint guess = rest / (divisor >> 16);
    uint left = (rest - guess * (divisor >> 16)) << 16 | next, owed = guess * (divisor & 0xffffu);
    uint digit = guess - uint(owed > left) - uint(all(bvec2(owed > left, owed - left > divisor)));
    rest = (rest << 16 | next) - digit * divisor;
    return digit;
}

// Only the divisor's leading 32 bits are divided by. If it has more, that gives an estimate to correct.
uvec2 quotient(const uvec2 a, const uvec2 b) {
    bool is_long = b.y != 0u;
    uint zeros = uint(63 - vka_msb64(b)), leading = vka_shl64(b, zeros).y;
    uint high = a.y / max(b.x, 1u) * uint(!is_long);
    uvec2 rest = mix(vka_shl64(a - uvec2(0, high * b.x), zeros % 32u), vka_shr64(a, 1u), bvec2(is_long));
    uint low = next_digit(rest.y, rest.x >> 16, leading) << 16;
    low |= next_digit(rest.y, rest.x & 0xffffu, leading);

    uint estimate = max(low >> (31u - zeros % 32u), 1u) - 1u;
    estimate += uint(!vka_less64(vka_sub64(a, vka_mul64(b, uvec2(estimate, 0))), b));
    return uvec2(is_long ? estimate : low, high);
}

#define FUNCTIONS(T, type)                                                                    \
    COMPARISON(T, equal_##type) { return a == b; }                                            \
    COMPARISON(T, not_equal_##type) { return a != b; }                                        \
    COMPARISON(T, greater_##type) { return less_##type(b, a); }                               \
    COMPARISON(T, less_equal_##type) { return !less_##type(b, a); }                           \
    COMPARISON(T, greater_equal_##type) { return !less_##type(a, b); }                        \
    BINARY(T, minimum_##type) { return less_##type(a, b) ? a : b; }                           \
    BINARY(T, maximum_##type) { return less_##type(a, b) ? b : a; }                           \
    vka_export T clamp_##type(const T x, const T low, const T high) {                         \
        return minimum_##type(maximum_##type(x, low), high);                                  \
    }                                                                                         \
    vka_export T select_##type(const bool condition, const T a, const T b) {                  \
        return condition ? a : b;                                                             \
    }                                                                                         \
    bool negative_##type(const T x) { return less_##type(x, T(0)); }                          \
    UNARY(T, neg_##type) { return sub_##type(T(0), x); }                                      \
    UNARY(T, abs_##type) { return negative_##type(x) ? neg_##type(x) : x; }                   \
    UNARY(T, sign_##type) { return negative_##type(x) ? ~T(0) : small_##type(uint(x != T(0))); } \
    UNARY(T, square_##type) { return mul_##type(x, x); }                                      \
    UNARY(T, relu_##type) { return maximum_##type(x, T(0)); }                                 \
    UNARY(T, floor_##type) { return x; }                                                      \
    UNARY(T, ceil_##type) { return x; }                                                       \
    UNARY(T, round_##type) { return x; }                                                      \
    UNARY(T, trunc_##type) { return x; }                                                      \
    vka_export bool is_nan_##type(const T x) { return false; }                                \
    vka_export bool is_inf_##type(const T x) { return false; }                                \
    vka_export bool is_finite_##type(const T x) { return true; }                              \
    /* On magnitudes, since signed division is undefined for zero and for MIN / -1. */        \
    BINARY(T, floor_div_##type) {                                                             \
        T divisor = b == T(0) ? small_##type(1u) : abs_##type(b);                             \
        T size = quotient(abs_##type(a), divisor);                                            \
        bool exact = mul_##type(size, divisor) == abs_##type(a);                              \
        if (negative_##type(a) != negative_##type(b)) size = exact ? neg_##type(size) : ~size; \
        return b == T(0) ? T(0) : size;                                                       \
    }                                                                                         \
    BINARY(T, rem_##type) {                                                                   \
        return b == T(0) ? T(0) : sub_##type(a, mul_##type(floor_div_##type(a, b), b));       \
    }                                                                                         \
    /* A negative power truncates to zero, unless the base is 1 or -1. */                     \
    BINARY(T, pow_##type) {                                                                   \
        T result = small_##type(1u), base = a;                                                \
        for (uvec2 left = words_##type(b); left != uvec2(0); left = vka_shr64(left, 1u)) {    \
            if ((left.x & 1u) != 0u) result = mul_##type(result, base);                       \
            base = mul_##type(base, base);                                                    \
        }                                                                                     \
        return negative_##type(b) && abs_##type(a) != small_##type(1u) ? T(0) : result;       \
    }

FUNCTIONS(int, i32)
FUNCTIONS(uint, u32)
FUNCTIONS(uvec2, i64)
FUNCTIONS(uvec2, u64)
