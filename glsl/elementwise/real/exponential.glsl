// exp(x) = 2^k exp(r) with |r| <= ln(2) / 2, and a Taylor series in r.

// ln 2 in two parts, the first short enough that its product with any k is exact.
const Real LN2_HIGH = BY_WIDTH(0.693145751953125, 0.6931471805592082091607153415679931640625LF);
const Real LN2_LOW = BY_WIDTH(1.4286068203094173e-6, 7.371002565167799e-13LF);
const Pair LN2 = BY_WIDTH(vec2(0.6931471824645996, -1.904654299957768e-9), dvec2(0.6931471805599453LF, 2.3190468138462996e-17LF));
const Pair LOG2_E = BY_WIDTH(vec2(1.4426950216293335, 1.9259629911266175e-8),
                             dvec2(1.4426950408889634LF, 2.0355273740931033e-17LF));

// Past this, exp is zero or infinite, even after multiplying by a modest factor.
const Real EXP_LIMIT = BY_WIDTH(120.0, 780.0LF);

// exp(x) = 2^k (1 + r + rest).
struct Exponential {
    int k;
    Real r;
    Real rest;
};

// NaN comes out as the lower limit; callers put it back.
Exponential exponential(const Pair x) {
    bool inside = vka_abs(x.x) < EXP_LIMIT;
    Real high = inside ? x.x : (x.x > ZERO ? EXP_LIMIT : -EXP_LIMIT);
    Real k = floor(high * LOG2_E.x + HALF);
    Pair r = vka_two_sum(high - k * LN2_HIGH, (inside ? x.y : ZERO) - k * LN2_LOW);
    Real t = r.x;
#define LOW_EXP_TERMS(F) F(1.0LF / 5040.0LF) F(1.0LF / 720.0LF) F(1.0LF / 120.0LF) F(1.0LF / 24.0LF) F(1.0LF / 6.0LF) F(0.5LF)
#if VKA_REAL == 64
#define EXP_TERMS(F) F(1.0LF / 6227020800.0LF) F(1.0LF / 479001600.0LF) F(1.0LF / 39916800.0LF) \
    F(1.0LF / 3628800.0LF) F(1.0LF / 362880.0LF) F(1.0LF / 40320.0LF) LOW_EXP_TERMS(F)
    Real p = 1.0LF / 87178291200.0LF;
    TERMS(EXP_TERMS)
#else
    Real p = 1.0 / 40320.0;
    LOW_EXP_TERMS(TERM)
#endif
    return Exponential(small_integer(k), t, t * t * p + (r.y + r.y * t));
}

// 1 + r + rest, with the first sum kept exact.
Real growth(const Exponential e) {
    Pair head = vka_ordered_sum(ONE, e.r);
    return head.x + (head.y + e.rest);
}

Real exp_of_pair(const Pair x) {
    Exponential e = exponential(x);
    return vka_scale(growth(e), e.k);
}

#if VKA_REAL == 64
UNARY(exp) { return mix(exp_of_pair(Pair(x, 0)), x, vka_is_nan(x)); }
#else
// With no pair to carry, r may round, and a Chebyshev fit (error 8e-9) is shorter than the series.
UNARY(exp) {
    Real bounded = vka_copysign(size_up_to(x, EXP_LIMIT), x), k = floor(fma(bounded, LOG2_E.x, HALF));
    Real t = fma(k, -LN2_LOW, fma(k, -LN2_HIGH, bounded)), p = 0.001392622492;
    TERM(0.00836321214) TERM(0.04166655437) TERM(0.1666657679) TERM(0.5)
    int power = small_integer(k), part = power >> 1;
    return mix((ONE + fma(t * t, p, t)) * vka_pow2(part) * vka_pow2(power - part), x, vka_is_nan(x));
}
#endif

UNARY(exp2) { return mix(exp_of_pair(vka_multiply(Pair(vka_copysign(size_up_to(x, TWO * EXP_LIMIT), x), 0), LN2)), x, vka_is_nan(x)); }

UNARY(expm1) {
    Exponential e = exponential(Pair(x, 0));
    // Beyond this power of two, one of exp(x) and 1 is lost in the other.
    const int REACH = VKA_FRACTION_BITS + 3;
    Real power = vka_pow2(clamp(e.k, -REACH, REACH));
    Real near = ((power - ONE) + power * e.r) + power * e.rest;
    Real result = mix(near, vka_scale(growth(e), e.k), e.k > REACH);
    return mix(result, x, any(bvec2(vka_is_nan(x), x == ZERO)));
}
