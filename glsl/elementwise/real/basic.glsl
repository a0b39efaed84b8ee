// Functions whose results are exact, or rounded once.

#define TEST(name) vka_export bool VKA_TYPED(name)(const Real x)
#define COMPARISON(name) vka_export bool VKA_TYPED(name)(const Bits a, const Bits b)

BINARY(add) { return a + b; }
BINARY(sub) { return a - b; }
BINARY(mul) { return a * b; }
BINARY(div) { return vka_divide(a, b); }

UNARY(neg) { return vka_neg(x); }
UNARY(abs) { return vka_abs(x); }
BINARY(copysign) { return vka_copysign(a, b); }
UNARY(square) { return x * x; }
UNARY(recip) { return vka_divide(ONE, x); }
UNARY(sqrt) { return vka_sqrt(x); }
UNARY(rsqrt) { return vka_divide(ONE, vka_sqrt(x)); }

TEST(is_nan) { return vka_is_nan(x); }
TEST(is_inf) { return !any(bvec2(vka_is_finite(x), vka_is_nan(x))); }
TEST(is_finite) { return vka_is_finite(x); }

bool ordered(const Real a, const Real b) { return !any(bvec2(vka_is_nan(a), vka_is_nan(b))); }

// Order is read off the bits, as a driver may take subnormals for zero, and may have no f64 at all.
#if VKA_REAL == 64
#define Rank uvec2
uvec2 size_of(const Bits x) { return x & uvec2(~0u, ~VKA_SIGN); }
bool has_rank(const Bits x) { return !vka_less64(uvec2(0, VKA_EXPONENT_MASK), size_of(x)); }
Rank rank_of(const Bits x) { return (int(x.y) < 0 ? vka_neg64(size_of(x)) : x) ^ uvec2(0, VKA_SIGN); }
bool is_below(const Bits a, const Bits b) { return vka_less64(rank_of(a), rank_of(b)); }
#else
#define Rank int
bool has_rank(const Bits x) { return (x.x & ~VKA_SIGN) <= VKA_EXPONENT_MASK; }
Rank rank_of(const Bits x) { return int(x.x) < 0 ? int(VKA_SIGN - x.x) : int(x.x); }
bool is_below(const Bits a, const Bits b) { return rank_of(a) < rank_of(b); }
#endif

// Whether a comparison of a and b is true: its result on their bits `holds`, and neither is NaN.
bool ranked(const Bits a, const Bits b, const bool holds) { return all(bvec3(has_rank(a), has_rank(b), holds)); }
bool below(const Real a, const Real b) { return is_below(vka_bits(a), vka_bits(b)); }

COMPARISON(equal) { return ranked(a, b, rank_of(a) == rank_of(b)); }
COMPARISON(not_equal) { return !CALL(equal)(a, b); }
COMPARISON(less) { return ranked(a, b, is_below(a, b)); }
COMPARISON(less_equal) { return ranked(a, b, !is_below(b, a)); }
COMPARISON(greater) { return CALL(less)(b, a); }
COMPARISON(greater_equal) { return CALL(less_equal)(b, a); }

UNARY(sign) { return mix(Real(below(ZERO, x)) - Real(below(x, ZERO)), x, vka_is_nan(x)); }

Bits either(const Bits a, const Bits b, const bool takes_first) {
    const uint QUIET_NAN = VKA_EXPONENT_MASK | 1u << (VKA_EXPONENT_AT - 1);
    return mix(BY_WIDTH(Bits(QUIET_NAN, 0), Bits(0, QUIET_NAN)), mix(b, a, bvec2(takes_first)), bvec2(ranked(a, b, true)));
}

vka_export Bits VKA_TYPED(minimum)(const Bits a, const Bits b) { return either(a, b, is_below(a, b)); }
vka_export Bits VKA_TYPED(maximum)(const Bits a, const Bits b) { return either(a, b, is_below(b, a)); }

// The same, but with -0 below 0, as it is for a reduction.
bool precedes(const Bits a, const Bits b) { return any(bvec2(is_below(a, b), int(BY_WIDTH(a.x & ~b.x, a.y & ~b.y)) < 0)); }
vka_export Bits VKA_TYPED(least)(const Bits a, const Bits b) { return either(a, b, precedes(a, b)); }
vka_export Bits VKA_TYPED(greatest)(const Bits a, const Bits b) { return either(a, b, precedes(b, a)); }

vka_export Bits VKA_TYPED(clamp)(const Bits x, const Bits low, const Bits high) {
    return CALL(minimum)(CALL(maximum)(x, low), high);
}

vka_export Bits VKA_TYPED(select)(const bool condition, const Bits a, const Bits b) {
    return condition ? a : b;
}

// Rounding is done on the bits, as lavapipe's own f64 `trunc` and `roundEven` are wrong for some values. Large values,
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

UNARY(floor) { return rounded(x, below(x, CALL(trunc)(x))); }
UNARY(ceil) { return rounded(x, below(CALL(trunc)(x), x)); }

UNARY(round) {
    Real integer = CALL(trunc)(x), fraction = vka_abs(x - integer);
    return rounded(x, fraction == HALF ? is_odd(integer) : fraction > HALF);
}
