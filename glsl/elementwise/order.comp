#version 450
// The exact order of two values that no dtype holds both of, as the bits of an f32: -1, 0, 1 or NaN.

#include <vkarray/internal/soft_float.glsl>

const uint BELOW = 0xbf800000u, SAME = 0u, ABOVE = 0x3f800000u, UNORDERED = 0x7fc00000u;

uint order_of_sizes(const uvec2 a, const uvec2 b) { return vka_less64(a, b) ? BELOW : a == b ? SAME : ABOVE; }

// The order of the integer with this sign and size, and the f64 with these bits.
uint order(const bool negative, const uvec2 size, const Bits bits) {
    VkaSoft x = vka_unpack(bits, VKA_F64);
    uint by = uint(min(abs(x.exponent), 63));
    uvec2 integer = x.exponent < 0 ? vka_shr64(x.digits, by) : vka_shl64(x.digits, by);
    bool has_fraction = x.exponent < 0 && vka_shl64(integer, by) != x.digits;
    // With 53 digits, a greater exponent means 2^64 or more.
    bool is_beyond = x.special || x.exponent > 11;
    uint sizes = is_beyond || (size == integer && has_fraction) ? BELOW : order_of_sizes(size, integer);

    bool is_below_zero = x.negative && (x.special || x.digits != uvec2(0));
    uint result = negative == is_below_zero ? sizes : ABOVE;
    result ^= negative && result != SAME ? VKA_SIGN : 0u;
    return x.special && x.digits != uvec2(0) ? UNORDERED : result;
}

vka_export uint order_i64_f64(const Bits a, const Bits b) { return order(vka_is_negative64(a), vka_abs64(a), b); }
vka_export uint order_u64_f64(const Bits a, const Bits b) { return order(false, a, b); }
vka_export uint order_i64_u64(const Bits a, const Bits b) { return vka_is_negative64(a) ? BELOW : order_of_sizes(a, b); }
