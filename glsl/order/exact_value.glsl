// Any element as a sign, digits and an exponent, so that elements of all dtypes can meet.
#include <vkarray/internal/soft_float.glsl>

// Takes an element apart. `format` is the sum of the dtype's width in bits, 128 if it is a signed integer, and 256
// times a float's exponent bits. The result's leading digit is the top bit, unless the value is zero or special.
VkaSoft value_of(const Bits x, const uint format) {
    uint width = format % 128u, exponent_bits = format >> 8 & 0xffu;
    Bits whole = vka_shr64(vka_shl64(x, 64u - width), 64u - width);
    bool is_negative = (format & 128u) != 0u && vka_is_negative64(vka_shl64(x, 64u - width));
    if (is_negative) whole = vka_sub64(width == 64u ? uvec2(0) : vka_shl64(uvec2(1, 0), width), whole);
    VkaSoft value = VkaSoft(is_negative, false, 0, whole);
    if (exponent_bits != 0u) value = vka_unpack(whole, uvec2(exponent_bits, width - 1u - exponent_bits));
    int unused = 63 - max(vka_msb64(value.digits), 0);
    value.digits = vka_shl64(value.digits, unused);
    value.exponent = value.digits == uvec2(0) ? -2000 : value.exponent - unused;
    return value;
}
