// Functions whose results are exact, or rounded once.

#define TEST(name) vka_export bool VKA_TYPED(name)(const Real x)
#define COMPARISON(name) vka_export bool VKA_TYPED(name)(const Real a, const Real b)

BINARY(add) { return a + b; }
BINARY(sub) { return a - b; }
BINARY(mul) { return a * b; }
BINARY(div) { return vka_divide(a, b); }

UNARY(neg) { return vka_neg(x); }
UNARY(abs) { return vka_abs(x); }
UNARY(square) { return x * x; }
UNARY(recip) { return vka_divide(ONE, x); }
UNARY(sqrt) { return vka_sqrt(x); }
UNARY(rsqrt) { return vka_divide(ONE, vka_sqrt(x)); }
UNARY(sign) { return mix(Real(x > ZERO) - Real(x < ZERO), x, vka_is_nan(x)); }

TEST(is_nan) { return vka_is_nan(x); }
TEST(is_finite) { return vka_is_finite(x); }

bool ordered(const Real a, const Real b) { return !any(bvec2(vka_is_nan(a), vka_is_nan(b))); }

COMPARISON(equal) { return ordered(a, b) && a == b; }
COMPARISON(not_equal) { return !CALL(equal)(a, b); }
COMPARISON(less) { return ordered(a, b) && a < b; }
COMPARISON(less_equal) { return ordered(a, b) && a <= b; }
COMPARISON(greater) { return ordered(a, b) && a > b; }
COMPARISON(greater_equal) { return ordered(a, b) && a >= b; }

BINARY(minimum) { return mix(vka_nan(), a < b ? a : b, ordered(a, b)); }
BINARY(maximum) { return mix(vka_nan(), a > b ? a : b, ordered(a, b)); }

vka_export Real VKA_TYPED(clamp)(const Real x, const Real low, const Real high) {
    return CALL(minimum)(CALL(maximum)(x, low), high);
}

vka_export Bits VKA_TYPED(select)(const bool condition, const Bits a, const Bits b) {
    return condition ? a : b;
}

// On the bits, as lavapipe's own f64 `trunc` and `roundEven` are wrong for some values. Large values,
// infinities and NaN lose no digits, and a zero keeps the sign of x.
UNARY(trunc) {
    uint dropped = uint(clamp(VKA_FRACTION_BITS - vka_exponent(x), 0, VKA_FRACTION_BITS));
    Real integer = vka_real(vka_bits(x) & vka_shl64(Bits(~0u), dropped));
    return mix(integer, vka_copysign(ZERO, x), vka_exponent(x) < 0);
}

bool is_odd(const Real integer) { return CALL(trunc)(integer * HALF) != integer * HALF; }

// The integer part of x, or the next integer away from zero.
Real rounded(const Real x, const bool away) {
    return mix(CALL(trunc)(x), CALL(trunc)(x) + vka_copysign(ONE, x), away);
}

UNARY(floor) { return rounded(x, x < CALL(trunc)(x)); }
UNARY(ceil) { return rounded(x, x > CALL(trunc)(x)); }

UNARY(round) {
    Real integer = CALL(trunc)(x), fraction = vka_abs(x - integer);
    return rounded(x, fraction == HALF ? is_odd(integer) : fraction > HALF);
}
