// Float arithmetic that is written once for f32 and f64, and is right on drivers that are not.
// Define VKA_REAL as 64 before including it for f64.
#ifndef VKA_REAL_GLSL
#define VKA_REAL_GLSL

#include <vkarray/bits.glsl>

#ifndef VKA_REAL
#define VKA_REAL 32
#endif

// A Pair is the unrounded sum x + y of two Reals, of which y is much the smaller.
#if VKA_REAL == 64
#define Real double
#define Pair dvec2
#define VKA_TYPED(name) name##_f64
const int VKA_FRACTION_BITS = 52, VKA_BIAS = 1023;
Real vka_real(const Bits bits) { return packDouble2x32(bits); }
Bits vka_bits(const Real x) { return unpackDouble2x32(x); }
// The word that holds the sign and the exponent.
uint vka_top(const Real x) { return unpackDouble2x32(x).y; }
Real vka_with_top(const Real x, const uint top) { return vka_real(Bits(vka_bits(x).x, top)); }
#else
#define Real float
#define Pair vec2
#define VKA_TYPED(name) name##_f32
const int VKA_FRACTION_BITS = 23, VKA_BIAS = 127;
Real vka_real(const Bits bits) { return uintBitsToFloat(bits.x); }
Bits vka_bits(const Real x) { return Bits(floatBitsToUint(x), 0); }
uint vka_top(const Real x) { return floatBitsToUint(x); }
Real vka_with_top(const Real x, const uint top) { return uintBitsToFloat(top); }
#endif

const int VKA_EXPONENT_AT = VKA_FRACTION_BITS % 32;
const uint VKA_EXPONENT_MASK = uint(2 * VKA_BIAS + 1) << VKA_EXPONENT_AT;

Real vka_infinity() { return vka_with_top(Real(0), VKA_EXPONENT_MASK); }
Real vka_nan() { return vka_with_top(Real(0), VKA_EXPONENT_MASK | 1u << (VKA_EXPONENT_AT - 1)); }

// Classes are read off the bits, because a driver may assume that NaN and infinity never occur.
bool vka_is_finite(const Real x) { return (vka_top(x) & ~VKA_SIGN) < VKA_EXPONENT_MASK; }
bool vka_is_nan(const Real x) {
    bool low = VKA_REAL == 64 && vka_bits(x).x != 0u;
    return (vka_top(x) & ~VKA_SIGN | uint(low)) > VKA_EXPONENT_MASK;
}
bool vka_has_sign(const Real x) { return int(vka_top(x)) < 0; }

Real vka_abs(const Real x) { return vka_with_top(x, vka_top(x) & ~VKA_SIGN); }
Real vka_neg(const Real x) { return vka_with_top(x, vka_top(x) ^ VKA_SIGN); }
Real vka_copysign(const Real x, const Real sign) {
    return vka_with_top(x, vka_top(x) & ~VKA_SIGN | vka_top(sign) & VKA_SIGN);
}

// The e of x = m * 2^e with m in [1, 2), for normal x.
int vka_exponent(const Real x) {
    return int((vka_top(x) & VKA_EXPONENT_MASK) >> VKA_EXPONENT_AT) - VKA_BIAS;
}

// The m of x = m * 2^e with m in [1, 2), for normal x.
Real vka_mantissa(const Real x) {
    uint fraction = vka_top(x) & ((1u << VKA_EXPONENT_AT) - 1u);
    return vka_with_top(x, fraction | uint(VKA_BIAS) << VKA_EXPONENT_AT);
}

bool vka_is_normal(const Real x) {
    return uint(vka_exponent(x) + VKA_BIAS - 1) < uint(2 * VKA_BIAS);
}

// 2^e for an e in the normal range.
Real vka_pow2(const int e) { return vka_with_top(Real(0), uint(e + VKA_BIAS) << VKA_EXPONENT_AT); }

// x * 2^e for x near 1 and any e.
Real vka_scale(const Real x, const int e) {
    int bounded = clamp(e, 8 - 2 * VKA_BIAS, 2 * VKA_BIAS - 8);
    return x * vka_pow2(bounded >> 1) * vka_pow2(bounded - (bounded >> 1));
}

// a + b, exactly. On some drivers, the steps that are `precise` here and below are the only ones that
// are kept from fusing with their neighbours.
Pair vka_two_sum(const Real a, const Real b) {
    precise Real sum = a + b;
    precise Real b_share = sum - a;
    precise Real error = (a - (sum - b_share)) + (b - b_share);
    return Pair(sum, error);
}

// a + b, exactly, when |a| >= |b|.
Pair vka_ordered_sum(const Real a, const Real b) {
    precise Real sum = a + b;
    precise Real error = b - (sum - a);
    return Pair(sum, error);
}

// Two halves whose products are exact. Rounding on the bits cannot overflow below the top binade.
Pair vka_halves(const Real x) {
    const uint LOW = 1u << (VKA_FRACTION_BITS / 2 + 1);
    Real high = vka_real(vka_add64(vka_bits(x), Bits(LOW / 2u, 0)) & Bits(0u - LOW, ~0u));
    return Pair(high, x - high);
}

// a * b, exactly. It does without `fma`, which need not fuse.
Pair vka_two_product(const Real a, const Real b) {
    Pair s = vka_halves(a), t = vka_halves(b);
    precise Real product = a * b;
    return Pair(product, ((s.x * t.x - product) + s.x * t.y + s.y * t.x) + s.y * t.y);
}

Pair vka_multiply(const Pair a, const Pair b) {
    Pair product = vka_two_product(a.x, b.x);
    return vka_ordered_sum(product.x, product.y + (a.x * b.y + a.y * b.x));
}

// Adds to a running total, whose y gathers the rounding errors.
void vka_accumulate(inout Pair total, const Real x) {
    Pair sum = vka_two_sum(total.x, x);
    total = Pair(sum.x, total.y + sum.y);
}

// The value of a running total. Once x is infinite, y is NaN and is left out.
Real vka_total(const Pair total) { return vka_is_finite(total.x) ? total.x + total.y : total.x; }

// A 64-bit unsigned integer: exact in f64, and up to 2^40 in f32.
Pair vka_pair(const uvec2 n) {
    Real upper = Real(n.y) * Real(4294967296.0) + Real(n.x & 0xffff0000u) * Real(VKA_REAL == 32);
    return vka_ordered_sum(upper, Real(VKA_REAL == 32 ? n.x & 0xffffu : n.x));
}

// This defines, correctly rounded on every driver:
//
//   Real vka_divide(const Real a, const Real b);
//   Real vka_sqrt(const Real x);
#include <vkarray/internal/division.glsl>

#endif
