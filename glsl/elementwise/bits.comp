#version 450
// The functions of integers' bits. A small type is held in 32, with its sign extended, and is wrapped afterwards.

#include <vkarray/bits.glsl>

#define UNARY(T, name) vka_export T name(const T x)
#define BINARY(T, name) vka_export T name(const T a, const T b)

#define BITWISE(T, type)                          \
    BINARY(T, bit_and_##type) { return a & b; }   \
    BINARY(T, bit_or_##type) { return a | b; }    \
    BINARY(T, bit_xor_##type) { return a ^ b; }   \
    UNARY(T, bit_not_##type) { return ~x; }

BITWISE(int, i32)
BITWISE(uint, u32)
BITWISE(Bits, i64)
BITWISE(Bits, u64)
UNARY(bool, bit_not_bool) { return !x; }

// GLSL leaves a shift by the width or more undefined. A negative amount is a large one, as unsigned.
BINARY(uint, shl_u32) { return b < 32u ? a << (b & 31u) : 0u; }
BINARY(uint, shl_i32) { return shl_u32(a, b); }
BINARY(uint, shr_u32) { return b < 32u ? a >> (b & 31u) : 0u; }
BINARY(int, shr_i32) { return a >> min(uint(b), 31u); }

bvec2 is_within_width(const Bits amount) { return bvec2((amount.x >> 6 | amount.y) == 0u); }

BINARY(Bits, shl_u64) { return mix(Bits(0), vka_shl64(a, b.x), is_within_width(b)); }
BINARY(Bits, shl_i64) { return shl_u64(a, b); }
BINARY(Bits, shr_u64) { return mix(Bits(0), vka_shr64(a, b.x), is_within_width(b)); }
BINARY(Bits, shr_i64) {
    uint sign = uint(int(a.y) >> 31);
    return shr_u64(a ^ sign, b) ^ sign;
}

Bits low_bits(const Bits x, const uint width) { return x & vka_shr64(Bits(~0u), 64u - width); }

#define COUNTS(type, width)                                                                    \
    UNARY(Bits, count_ones_##type) {                                                           \
        ivec2 counts = bitCount(low_bits(x, width));                                           \
        return Bits(counts.x + counts.y, 0);                                                   \
    }                                                                                          \
    UNARY(Bits, leading_zeros_##type) { return Bits(width - 1 - vka_msb64(low_bits(x, width)), 0); }

COUNTS(i8, 8) COUNTS(i16, 16) COUNTS(i32, 32) COUNTS(i64, 64)
COUNTS(u8, 8) COUNTS(u16, 16) COUNTS(u32, 32) COUNTS(u64, 64)
