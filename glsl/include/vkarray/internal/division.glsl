// Correctly rounded division and square root. Vulkan allows an error of 2.5 ulp, and GPUs use it,
// so that 49 / 7 need not be 7. The driver's result is corrected by its exact remainder.

// Set for CPU drivers, whose own instructions round correctly.
layout(constant_id = 100) const bool VKA_EXACT_DIVISION = false;

// A test replaces these by worse ones.
#ifndef VKA_ROUGH_DIVIDE
#define VKA_ROUGH_DIVIDE(a, b) ((a) / (b))
#define VKA_ROUGH_SQRT(x) sqrt(x)
#endif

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
    int step = vka_nearest(float(remainder) * inverse * (1.0 / 8388608.0));
    int twice = 2 * (remainder - step * divisor);
    quotient += step + int(twice > divisor) - int(twice < -divisor);
    return vka_from_digits(quotient) * (small ? 0.5 : 1.0);
}

// The root of m for m in [1, 2), or of 2 m.
float vka_root_mantissa(const float m, const bool doubled) {
    float rough = VKA_ROUGH_SQRT(doubled ? m + m : m);
    int root = vka_digits(rough);
    int remainder = (vka_digits(m) << (doubled ? 24 : 23)) - root * root;
    int step = vka_nearest(float(remainder) / rough * (1.0 / 16777216.0));
    remainder -= step * (2 * root + step);
    root += step;
    return vka_from_digits(root + int(remainder > root) - int(remainder <= -root));
}

#else

// One Newton step on the exact remainder rounds correctly, except within 2^-50 ulp of a tie.
double vka_divide_mantissas(const double a, const double b) {
    double rough = VKA_ROUGH_DIVIDE(a, b);
    dvec2 product = vka_two_product(rough, b);
    return rough + ((a - product.x) - product.y) / b;
}

double vka_root_mantissa(const double m, const bool doubled) {
    double x = doubled ? m + m : m;
    double rough = VKA_ROUGH_SQRT(x);
    dvec2 square = vka_two_product(rough, rough);
    return rough + ((x - square.x) - square.y) / (rough + rough);
}

#endif

Real vka_divide(const Real a, const Real b) {
    if (VKA_EXACT_DIVISION) return a / b;
    Real mantissa = vka_divide_mantissas(vka_mantissa(a), vka_mantissa(b));
    Real size = vka_scale(mantissa, vka_exponent(a) - vka_exponent(b));
    Real quotient = vka_with_top(size, vka_top(size) | (vka_top(a) ^ vka_top(b)) & VKA_SIGN);
    bool ordinary = all(bvec2(vka_is_normal(a), vka_is_normal(b)));
    return ordinary ? quotient : a / b;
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
