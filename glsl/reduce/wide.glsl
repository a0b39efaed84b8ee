// Floats with an exponent of their own, for values on the way to a result that one float may not hold.
#ifndef WIDE_GLSL
#define WIDE_GLSL

// value * 2^exponent
struct Wide {
    Real value;
    int exponent;
};

// The exponent of zero: below all others, so that zero never sets the scale of a sum.
const int NO_EXPONENT = -(1 << 20);

// The nearest exponent whose power of two, and the inverse of that, are normal floats.
int invertible(const int exponent) { return clamp(exponent, 1 - VKA_BIAS, VKA_BIAS - 1); }

// x * 2^exponent, with a value near 1 unless x is zero, infinite or NaN.
Wide apart(const Real x, const int exponent) {
    int own = invertible(vka_exponent(x));
    Real value = x * vka_pow2(-own);
    return Wide(value, value == Real(0) ? NO_EXPONENT : exponent + own);
}

Real joined(const Wide x) { return vka_scale(x.value, x.exponent); }

// 2^by for a `by` of at most 0. It is never zero, which would turn an infinity into NaN.
Real lowering(const int by) { return vka_pow2(max(by, 1 - VKA_BIAS)); }

Wide plus(const Wide a, const Wide b) {
    int exponent = max(a.exponent, b.exponent);
    return Wide(a.value * lowering(a.exponent - exponent) + b.value * lowering(b.exponent - exponent), exponent);
}

Wide times(const Wide a, const Wide b) { return Wide(a.value * b.value, a.exponent + b.exponent); }

Wide over(const Wide a, const Wide b) { return Wide(vka_divide(a.value, b.value), a.exponent - b.exponent); }

Wide root_of(const Wide x) { return Wide(vka_sqrt((x.exponent & 1) != 0 ? x.value + x.value : x.value), x.exponent >> 1); }

#endif
