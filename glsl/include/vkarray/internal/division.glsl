// Correctly rounded division and square root. Vulkan allows an error of 2.5 ulp, and GPUs use it,
// so that 49 / 7 need not be 7. The driver's result is corrected by its exact remainder.

// Set where the instructions themselves round correctly: on CPU drivers, and for f64 in software.
#if VKA_REAL == 64
#define VKA_EXACT_DIVISION VKA_EXACT_DIVISION_F64
#else
#define VKA_EXACT_DIVISION VKA_EXACT_DIVISION_F32
#endif
layout(constant_id = 100) const bool VKA_EXACT_DIVISION = false;

// The driver's own division and root. A test replaces them by worse ones, to check the correction.
#ifndef VKA_ROUGH_DIVIDE
#define VKA_ROUGH_DIVIDE(a, b) ((a) / (b))
#define VKA_ROUGH_SQRT(x) sqrt(x)
#endif

// a / b within a few ulp, for finite a and normal b. Of f64, a driver need give only the precision of f32.
Real vka_near_quotient(const Real a, const Real b) {
    if (VKA_REAL == 32 || VKA_EXACT_DIVISION) return a / b;
    Real inverse = VKA_ROUGH_DIVIDE(Real(1), b), quotient = a * inverse;
    quotient += (a - quotient * b) * inverse;
    return quotient + (a - quotient * b) * inverse;
}

#if VKA_REAL == 32

// The mantissa of x as an integer, for x in or near [1, 2).
int vka_digits(const float x) { return floatBitsToInt(x) - 0x3f000000; }
float vka_from_digits(const int digits) { return intBitsToFloat(digits + 0x3f000000); }

// The integer nearest to a small x, without a conversion instruction.
int vka_nearest(const float x) { return floatBitsToInt(x + 12582912.0) - 0x4b400000; }

// a / b for a and b in [1, 2). Remainders are small, so their low words are enough.
float vka_divide_mantissas(const float a, const float b) {
    bool small = a < b;
    float inverse = VKA_ROUGH_DIVIDE(1.0, b);
    int divisor = vka_digits(b);
    int quotient = vka_digits((small ? a + a : a) * inverse);
    int remainder = (vka_digits(a) << (small ? 24 : 23)) - quotient * divisor;
    int adjustment = vka_nearest(float(remainder) * inverse * (1.0 / 8388608.0));
    int twice = 2 * (remainder - adjustment * divisor);
    quotient += adjustment + int(twice > divisor) - int(twice < -divisor);
    return vka_from_digits(quotient) * (small ? 0.5 : 1.0);
}

// The root of m for m in [1, 2), or of 2 m.
float vka_root_mantissa(const float m, const bool doubled) {
    float rough = VKA_ROUGH_SQRT(doubled ? m + m : m);
    int root = vka_digits(rough);
    int remainder = (vka_digits(m) << (doubled ? 24 : 23)) - root * root;
    int adjustment = vka_nearest(float(remainder) / rough * (1.0 / 16777216.0));
    remainder -= adjustment * (2 * root + adjustment);
    root += adjustment;
    return vka_from_digits(root + int(remainder > root) - int(remainder <= -root));
}

#else

// A Newton iteration on the exact remainder comes within one ulp, and the same integer test settles that.
const uvec2 VKA_HALF_BITS = uvec2(0, 0x3fe00000u);

uvec2 vka_digits(const double x) { return vka_bits(x) - VKA_HALF_BITS; }

// Moves by one ulp if `remainder` is above `upper` or below `lower`.
double vka_settle(const uvec2 digits, const uvec2 remainder, const uvec2 lower, const uvec2 upper) {
    bool up = vka_is_negative64(vka_sub64(upper, remainder));
    bool down = vka_is_negative64(vka_sub64(remainder, lower));
    return vka_real(vka_add64(digits, down ? uvec2(~0u) : uvec2(up, 0)) + VKA_HALF_BITS);
}

double vka_divide_mantissas(const double a, const double b) {
    bool small = a < b;
    double x = small ? a + a : a, rough = vka_near_quotient(x, b);
    dvec2 product = vka_two_product(rough, b);
    uvec2 quotient = vka_digits(rough + ((x - product.x) - product.y) / b), divisor = vka_digits(b);
    uvec2 remainder = vka_sub64(vka_shl64(vka_digits(a), small ? 53u : 52u), vka_mul64(quotient, divisor));
    return vka_settle(quotient, vka_shl64(remainder, 1u), vka_neg64(divisor), divisor) * (small ? 0.5LF : 1.0LF);
}

double vka_root_mantissa(const double m, const bool doubled) {
    double x = doubled ? m + m : m, rough = VKA_ROUGH_SQRT(x);
    rough += (x - rough * rough) / (rough + rough);
    dvec2 square = vka_two_product(rough, rough);
    uvec2 root = vka_digits(rough + ((x - square.x) - square.y) / (rough + rough));
    uvec2 remainder = vka_sub64(vka_shl64(vka_digits(m), doubled ? 53u : 52u), vka_mul64(root, root));
    return vka_settle(root, remainder, vka_sub64(uvec2(1, 0), root), root);
}

#endif

Real vka_divide(const Real a, const Real b) {
    if (VKA_EXACT_DIVISION) return a / b;
    Real mantissa = vka_divide_mantissas(vka_mantissa(a), vka_mantissa(b));
    Real size = vka_scale(mantissa, vka_exponent(a) - vka_exponent(b));
    Real quotient = vka_with_top(size, vka_top(size) | (vka_top(a) ^ vka_top(b)) & VKA_SIGN);
    bool ordinary = all(bvec2(vka_is_normal(a), vka_is_normal(b)));
    // The reciprocal of a huge b may be flushed to zero, and infinity times that is NaN.
    bool huge = all(bvec2(!vka_is_finite(a), vka_is_normal(b)));
    return ordinary ? quotient : a / mix(b, vka_copysign(Real(1), b), huge);
}

Real vka_sqrt(const Real x) {
    Real root = sqrt(x);
    if (!VKA_EXACT_DIVISION) {
        int exponent = vka_exponent(x);
        Real mantissa = vka_root_mantissa(vka_mantissa(x), (exponent & 1) != 0);
        root = mix(root, mantissa * vka_pow2(exponent >> 1), vka_is_normal(x));
        root = mix(root, x, any(bvec2(x == Real(0), !vka_is_finite(x))));
    }
    return mix(root, vka_nan(), x < Real(0));
}
