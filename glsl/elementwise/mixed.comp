#version 450
// Sums, differences and divisions with a remainder of an integer and a float, where that float's dtype would round the
// integer. Each result is the exact one, rounded once.
#include <vkarray/real.glsl>
#include <vkarray/internal/soft_float.glsl>

// How the arguments and the result are held, as src/program/mixed.rs numbers it.
const uint F32 = 0, F64 = 1, I32 = 2, U32 = 3, I64 = 4, U64 = 5;
layout(constant_id = 0) const uint FIRST = I64;
layout(constant_id = 1) const uint SECOND = F64;
layout(constant_id = 2) const uint RESULT = F64;

// Floats of 32 bits can then do the work, in a tenth of the steps.
const bool IS_NARROW = (FIRST == F32 || SECOND == F32) && FIRST < I64 && SECOND < I64 && RESULT == F32;

// The exact sum of a 32-bit integer and x, rounded once, by Boldo and Melquiond's method: the small terms are rounded
// to an odd last digit, which keeps their sum from passing for a tie.
float narrow_sum(const uint n, const bool is_signed, const bool negates, const float x) {
    vec2 whole = vka_ordered_sum(float(is_signed ? int(n) >> 8 : int(n >> 8)) * 256.0, float(int(n & 0xffu)));
    whole = negates ? -whole : whole;
    vec2 large = vka_two_sum(x, whole.x), small = vka_two_sum(large.y, whole.y);
    uint bits = floatBitsToUint(small.x), is_inexact = uint(small.y != 0.0);
    float odd = uintBitsToFloat(bits - ((bits ^ floatBitsToUint(small.y)) >> 31 & is_inexact) | is_inexact);
    // A sum with 0 must keep the sign of a zero, and a subnormal.
    float plain = mix(whole.x + x, x, floatBitsToUint(x) << 1 != 0u);
    return mix(large.x + odd, plain, any(bvec2(n == 0u, !vka_is_finite(x))));
}

// A number that is not zero has its leading one at bit 63.
VkaSoft number(const Bits bits, const uint kind) {
    Bits wide = kind == I32 ? Bits(bits.x, int(bits.x) >> 31) : kind == U32 || kind == F32 ? Bits(bits.x, 0) : bits;
    bool negative = (kind == I32 || kind == I64) && vka_is_negative64(wide);
    VkaSoft x = VkaSoft(negative, false, 0, mix(wide, vka_neg64(wide), bvec2(negative)));
    if (kind <= F64) x = vka_unpack(wide, kind == F32 ? VKA_F32 : VKA_F64);
    int missing = 63 - max(vka_msb64(x.digits), 0);
    // Zero comes below all others.
    return VkaSoft(x.negative, x.special, mix(x.exponent - missing, -4096, x.digits == uvec2(0)), vka_shl64(x.digits, uint(missing)));
}

Bits rounded(const VkaSoft x) { return vka_pack(x, RESULT == F32 ? VKA_F32 : VKA_F64); }
bool is_zero(const VkaSoft x) { return all(bvec2(!x.special, x.digits == uvec2(0))); }
bool is_nan(const VkaSoft x) { return all(bvec2(x.special, x.digits != uvec2(0))); }
VkaSoft nan() { return VkaSoft(false, true, 0, uvec2(1, 0)); }

// The sum of normalised numbers, of which at most one is special. Its last digit is set if any below it is.
VkaSoft sum(const VkaSoft a, const VkaSoft b) {
    bool swaps = b.special || (!a.special && (a.exponent == b.exponent ? vka_less64(a.digits, b.digits) : a.exponent < b.exponent));
    VkaSoft large = a, small = b;
    if (swaps) {
        large = b;
        small = a;
    }
    if (large.special) return large;

    // The smaller's digits fall into two halves: beside the larger's, and below them.
    uint gap = uint(large.exponent - small.exponent);
    uvec2 beside = mix(uvec2(0), vka_shr64(small.digits, gap & 63u), bvec2(gap < 64u));
    uvec2 below = gap < 64u ? vka_shl64(vka_shl64(small.digits, 1u), 63u - gap) : gap == 64u ? small.digits : uvec2(!is_zero(small), 0);
    if (a.negative == b.negative) {
        uvec2 total = vka_add64(large.digits, beside);
        uvec2 halved = vka_shr64(total, 1u) | uvec2(total.x & 1u, VKA_SIGN);
        bool carries = vka_less64(total, beside);
        return VkaSoft(a.negative, false, large.exponent + int(carries), mix(total, halved, bvec2(carries)) | uvec2(below != uvec2(0), 0));
    }
    uvec2 rest = vka_sub64(vka_sub64(large.digits, beside), uvec2(below != uvec2(0), 0));
    below = vka_neg64(below);
    // Many digits cancel only where the gap is 0 or 1, and then one digit lies below.
    if (int(rest.y) >= 0) {
        rest = vka_shl64(rest, 1u) | uvec2(below.y >> 31, 0);
        below.y &= ~VKA_SIGN;
        large.exponent--;
    }
    rest.x |= uint(below != uvec2(0));
    return VkaSoft(large.negative && rest != uvec2(0), false, large.exponent, rest);
}

Bits added(const Bits a, const Bits b, const bool subtracts) {
    if (IS_NARROW) {
        float x = uintBitsToFloat(FIRST == F32 ? a.x : b.x ^ (subtracts ? VKA_SIGN : 0u));
        return vka_bits(narrow_sum(FIRST == F32 ? b.x : a.x, FIRST == I32 || SECOND == I32, subtracts && FIRST == F32, x));
    }
    VkaSoft second = number(b, SECOND);
    second.negative = second.negative != subtracts;
    return rounded(sum(number(a, FIRST), second));
}

vka_export Bits add_mixed(const Bits a, const Bits b) { return added(a, b, false); }
vka_export Bits sub_mixed(const Bits a, const Bits b) { return added(a, b, true); }

// |a| = quotient * |b| + remainder, by long division, for finite a and for b that is not zero. The quotient keeps 64 digits.
struct Division {
    VkaSoft quotient;
    VkaSoft remainder;
    // Whether any of the digits that the quotient drops is set, and whether all are.
    bool drops_some;
    bool drops_all;
};

Division divided(const VkaSoft a, const VkaSoft b) {
    Division division = Division(VkaSoft(a.negative != b.negative, false, 0, uvec2(0)), a, false, true);
    if (b.special || a.exponent < b.exponent) return division;
    uvec2 rest = a.digits, quotient = uvec2(0);
    bool carries = false;
    for (int left = a.exponent - b.exponent; left >= 0; left--) {
        bool fits = any(bvec2(carries, !vka_less64(rest, b.digits))), is_full = int(quotient.y) < 0;
        rest = mix(rest, vka_sub64(rest, b.digits), bvec2(fits));
        quotient = mix(vka_shl64(quotient, 1u) | uvec2(fits, 0), quotient, bvec2(is_full));
        division.quotient.exponent += int(is_full);
        division.drops_some = any(bvec2(division.drops_some, all(bvec2(is_full, fits))));
        division.drops_all = all(bvec2(division.drops_all, any(bvec2(!is_full, fits))));
        carries = int(rest.y) < 0;
        rest = vka_shl64(rest, uint(left > 0));
    }
    division.quotient.digits = quotient;
    int missing = 63 - max(vka_msb64(rest), 0);
    division.remainder = VkaSoft(a.negative, false, b.exponent - missing, vka_shl64(rest, uint(missing)));
    return division;
}

bool has_no_remainder(const VkaSoft a, const VkaSoft b) { return any(bvec3(a.special, is_nan(b), is_zero(b))); }

vka_export Bits rem_mixed(const Bits first, const Bits second) {
    VkaSoft a = number(first, FIRST), b = number(second, SECOND), rest = nan();
    if (!has_no_remainder(a, b)) rest = divided(a, b).remainder;
    if (is_zero(rest)) rest.negative = b.negative;
    if (!rest.special && rest.negative != b.negative) rest = sum(rest, b);
    return rounded(rest);
}

vka_export Bits floor_div_mixed(const Bits first, const Bits second) {
    VkaSoft a = number(first, FIRST), b = number(second, SECOND), quotient = nan();
    if (is_zero(b) && !is_zero(a) && !is_nan(a)) quotient = VkaSoft(a.negative != b.negative, true, 0, uvec2(0));
    if (!has_no_remainder(a, b)) {
        Division division = divided(a, b);
        quotient = division.quotient;
        // A negative quotient is rounded away from zero. The added one reaches the kept digits only through dropped ones.
        bool grows = quotient.negative && !is_zero(division.remainder), carries = grows && division.drops_all;
        // Where all 64 digits are ones, rounding gives the next power of two anyway.
        if (carries && quotient.digits != uvec2(~0u)) quotient.digits = vka_add64(quotient.digits, uvec2(1, 0));
        quotient.digits.x |= uint(!carries && (grows || division.drops_some));
    }
    return rounded(quotient);
}
