#version 450
// The conversions between dtypes, which src/link/cast.rs chains. None needs a 64-bit or
// 16-bit type on the device. Floats round to nearest, ties to even, once. A float that is out of an
// integer's range saturates, and NaN becomes zero.

#include <vkarray/internal/place.glsl>
#include <vkarray/internal/soft_float.glsl>
#include "halves.glsl"

// Gives x, in a way that the compiler cannot see through: the first parameter is a count below 2^31, so its top bit is
// 0. lavapipe foresees that `i - i` is zero, and then takes 0 / 0 and 0 * infinity for zero too.
uint unforeseen(const uint x) { return x | vka_param(0u) >> 31; }

// Between raw bits and the types that element functions take and return.
vka_export uint uint_from_bits(const Bits x) { return x.x; }
vka_export int int_from_bits(const Bits x) { return int(x.x); }
vka_export bool bool_from_bits(const Bits x) { return x.x != 0u; }
vka_export float float_from_bits(const Bits x) { return uintBitsToFloat(x.x); }
vka_export double double_from_bits(const Bits x) { return packDouble2x32(x); }
vka_export Bits bits_from_uint(const uint x) { return Bits(x, 0); }
vka_export Bits bits_from_int(const int x) { return Bits(x, 0); }
vka_export Bits bits_from_bool(const bool x) { return Bits(x, 0); }
vka_export Bits bits_from_float(const float x) { return Bits(floatBitsToUint(x), 0); }
vka_export Bits bits_from_double(const double x) { return unpackDouble2x32(x); }

vka_export int wrap_i8(const int x) { return x << 24 >> 24; }
vka_export int wrap_i16(const int x) { return x << 16 >> 16; }
vka_export uint wrap_u8(const uint x) { return x & 0xffu; }
vka_export uint wrap_u16(const uint x) { return x & 0xffffu; }
vka_export Bits extend_signed(const int x) { return Bits(x, x >> 31); }
vka_export Bits extend_unsigned(const uint x) { return Bits(x, 0); }

vka_export int saturate_i8(const int x) { return clamp(x, -128, 127); }
vka_export int saturate_i16(const int x) { return clamp(x, -32768, 32767); }
vka_export uint saturate_u8(const uint x) { return min(x, 0xffu); }
vka_export uint saturate_u16(const uint x) { return min(x, 0xffffu); }

vka_export bool bool_from_word(const uint x) { return x != 0u; }
vka_export bool bool_from_words(const Bits x) { return x != Bits(0); }
vka_export bool bool_from_f32(const uint x) { return x << 1 != 0u; }
vka_export bool bool_from_f64(const Bits x) { return (x.x | x.y << 1) != 0u; }

vka_export float f32_from_i32(const int x) { return float(int(unforeseen(uint(x)))); }
// Converts with one rounding, where some drivers' own conversion makes two.
vka_export float f32_from_u32(const uint x) {
    return float(int(x >> 16)) * 65536.0 + float(int(unforeseen(x) & 0xffffu));
}

// The whole part of a magnitude below 2^32. lavapipe would convert one lane at a time, which takes ten times as long as this shift.
uint whole_part(const uint bits) {
    uint exponent = bits >> 23 & 0xffu;
    return mix(0u, (bits << 8 | VKA_SIGN) >> (158u - exponent & 31u), exponent >= 127u);
}

vka_export int i32_from_f32(const uint bits) {
    uint size = bits & ~VKA_SIGN;
    int limit = size > 0x7f800000u ? 0 : int(bits) < 0 ? int(VKA_SIGN) : 0x7fffffff;
    int whole = int(whole_part(bits));
    return mix(limit, mix(whole, -whole, int(bits) < 0), size < 0x4f000000u);
}

vka_export uint u32_from_f32(const uint bits) { return mix(bits <= 0x7f800000u ? ~0u : 0u, whole_part(bits), bits < 0x4f800000u); }

vka_export Bits f64_from_f32(const Bits x) { return vka_pack(vka_unpack(x, VKA_F32), VKA_F64); }

uvec2 digits(const uvec2 x) { return uvec2(unforeseen(x.x), x.y); }

#define FROM_WIDE(to, format)                                                                 \
    vka_export Bits to##_from_f64(const Bits x) {                                             \
        return vka_pack(vka_unpack(x, VKA_F64), format);                                      \
    }                                                                                         \
    vka_export Bits to##_from_i64(const Bits x) {                                             \
        return vka_pack(VkaSoft(vka_is_negative64(x), false, 0, digits(vka_abs64(x))), format);\
    }                                                                                         \
    vka_export Bits to##_from_u64(const Bits x) {                                             \
        return vka_pack(VkaSoft(false, false, 0, digits(x)), format);                         \
    }

FROM_WIDE(f16, VKA_F16)
FROM_WIDE(bf16, VKA_BF16)
FROM_WIDE(f32, VKA_F32)
FROM_WIDE(f64, VKA_F64)

// Truncates an f64 into the range from -lowest to highest.
Bits truncate(const Bits bits, const uvec2 lowest, const uvec2 highest) {
    VkaSoft x = vka_unpack(bits, VKA_F64);
    uint by = uint(min(abs(x.exponent), 63));
    uvec2 size = x.exponent < 0 ? vka_shr64(x.digits, by) : vka_shl64(x.digits, by);
    uvec2 limit = x.negative ? lowest : highest;
    if (x.exponent > 11 || vka_less64(limit, size)) size = limit;
    if (x.special && x.digits != uvec2(0)) size = uvec2(0);
    return x.negative ? vka_neg64(size) : size;
}

vka_export Bits i32_from_f64(const Bits x) { return truncate(x, uvec2(VKA_SIGN, 0), uvec2(~VKA_SIGN, 0)); }
vka_export Bits u32_from_f64(const Bits x) { return truncate(x, uvec2(0), uvec2(~0u, 0)); }
vka_export Bits i64_from_f64(const Bits x) { return truncate(x, uvec2(0, VKA_SIGN), uvec2(~0u, ~VKA_SIGN)); }
vka_export Bits u64_from_f64(const Bits x) { return truncate(x, uvec2(0), uvec2(~0u)); }
