// log(x) = k ln(2) + 2 atanh(s), where x = 2^k (1 + f), s = f / (2 + f), and 1 + f is within a
// factor of sqrt(2) of 1.

const Pair LOG10_E = BY_WIDTH(vec2(0.4342944920063019, -1.0103050052231683e-8),
                              dvec2(0.4342944819032518LF, 1.098319650216765e-17LF));
const Pair THIRD = BY_WIDTH(vec2(0.3333333432674408, -9.934107462565104e-9),
                            dvec2(0.3333333333333333LF, 1.850371707708594e-17LF));

// (k, f) of a positive x. A subnormal is normalised on its bits, in case the driver flushes it.
Pair reduce_logarithm(const Real x) {
    int last;
    uvec2 digits = digits_of(x, last);
    Real normal = mix(from_digits(digits), x, vka_is_normal(x));
    int k = vka_exponent(normal) + last * int(!vka_is_normal(x));
    Real m = vka_mantissa(normal);
    bool upper = m > Real(1.4142135623730951LF);
    return Pair(k + int(upper), (upper ? m * HALF : m) - ONE);
}

// (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5, in t = s^2.
Real atanh_tail(const Real t) {
#define LOW_ATANH_TERMS(F) F(2.0LF / 11.0LF) F(2.0LF / 9.0LF) F(2.0LF / 7.0LF) F(2.0LF / 5.0LF)
#if VKA_REAL == 64
#define ATANH_TERMS(F) F(2.0LF / 23.0LF) F(2.0LF / 21.0LF) F(2.0LF / 19.0LF) F(2.0LF / 17.0LF) \
    F(2.0LF / 15.0LF) F(2.0LF / 13.0LF) LOW_ATANH_TERMS(F)
    Real p = 2.0LF / 25.0LF;
    TERMS(ATANH_TERMS)
#else
    Real p = 2.0 / 13.0;
    LOW_ATANH_TERMS(TERM)
#endif
    return p;
}

// log(x) + correction. The terms are arranged so that the error of the division hardly counts.
Real corrected_log(const Real x, const Real correction) {
    Pair reduced = reduce_logarithm(x);
    Real k = reduced.x, f = reduced.y;
    Real s = vka_near_quotient(f, TWO + f), t = s * s, half_square = HALF * f * f;
    Real series = t * (TWO * THIRD.x + t * atanh_tail(t));
    Real small = s * (half_square + series) + (k * LN2_LOW + correction);
    return k * LN2_HIGH + (f - (half_square - small));
}

// log(x) with about twelve digits to spare, for powers and other bases.
Pair log_pair(const Real x) {
    Pair reduced = reduce_logarithm(x);
    Real k = reduced.x, f = reduced.y;
    // The heads of s and of 2 s^2 / 3 have half the digits, so that their products are exact.
    Real inverse = vka_near_quotient(ONE, TWO + f), s = vka_halves(f * inverse).x, square = s * s;
    Pair halves = vka_halves(f);
    Real s_rest = (((f - TWO * s) - s * halves.x) - s * halves.y) * inverse;
    Real factor = vka_halves(square * (TWO * THIRD.x)).x, factor_rest = (TWO * square - Real(3) * factor) * THIRD.x;
    Pair total = vka_two_sum(k * LN2_HIGH, TWO * s);
    vka_accumulate(total, factor * s);
    vka_accumulate(total, k * LN2_LOW);
    Real whole = s + s_rest, t = whole * whole;
    Real cubic_rest = factor_rest * s + TWO * s_rest * (s * whole + s_rest * s_rest * THIRD.x);
    Real small = TWO * s_rest + (cubic_rest + whole * t * t * atanh_tail(t));
    return vka_ordered_sum(total.x, total.y + small);
}

bool is_zero(const Real x) { return vka_bits(vka_abs(x)) == Bits(0); }

Real log_specials(const Real x, const Real ordinary) {
    Real result = mix(mix(x, ordinary, vka_is_finite(x)), vka_nan(), vka_has_sign(x));
    return mix(result, vka_neg(vka_infinity()), is_zero(x));
}

UNARY(log) { return log_specials(x, corrected_log(x, ZERO)); }
UNARY(log2) { return log_specials(x, vka_multiply(log_pair(x), LOG2_E).x); }
UNARY(log10) { return log_specials(x, vka_multiply(log_pair(x), LOG10_E).x); }

UNARY(log1p) {
    Pair sum = vka_two_sum(ONE, x);
    Real ordinary = corrected_log(sum.x, vka_exponent(x) < 60 ? vka_near_quotient(sum.y, sum.x) : ZERO);
    return mix(log_specials(sum.x, ordinary), x, vka_exponent(x) < -VKA_FRACTION_BITS - 1);
}

// The difference is kept whole, as exp magnifies its rounding.
BINARY(logaddexp) {
    Real greater = vka_real(CALL(maximum)(vka_bits(a), vka_bits(b))), lesser = mix(a, b, below(b, a));
    return greater + CALL(log1p)(exp_of_pair(vka_two_sum(lesser, vka_neg(greater))));
}
