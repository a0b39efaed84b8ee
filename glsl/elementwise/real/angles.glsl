// The inverse trigonometric functions. Each is an angle in the plane: a multiple of pi / 4, and a rest of up to pi / 8.

// pi / 4 in two parts, the first short enough that its multiples are exact.
const Pair QUARTER_PI = BY_WIDTH(vec2(0.7853975296020508, 6.337953975283657e-7), dvec2(0.7853981633974474LF, 9.18794589678809e-16LF));

// atan(x) for |x| up to tan(pi / 8): a Chebyshev fit, with an error of 3e-9 in f32 or 6e-18 in f64.
Real small_atan(const Real x) {
    Real t = x * x;
#if VKA_REAL == 64
    Real p = -0.0191707003937429891LF;
    TERM(0.039226605510871358LF) TERM(-0.0508527480164209421LF) TERM(0.058581154762998844LF)
    TERM(-0.0666450759756167471LF) TERM(0.0769218291746116112LF) TERM(-0.0909090456635439856LF)
    TERM(0.11111111014966641LF) TERM(-0.142857142846629402LF) TERM(0.199999999999955034LF) TERM(-0.333333333333333301LF)
#else
    Real p = -0.06451054485;
    TERM(0.1074346781) TERM(-0.142639312) TERM(0.1999953978) TERM(-0.3333333176)
#endif
    return x + x * t * p;
}

// The angle of the point (b, a).
BINARY(atan2) {
    bool is_steep = below(vka_abs(b), vka_abs(a));
    Real low = vka_abs(is_steep ? b : a), high = vka_abs(is_steep ? a : b);
    // Scaled so that their sum does not overflow, nor their difference underflow.
    Pair sides = Pair(low, high) * vka_pow2(vka_exponent(high) > 60 ? -2 : 60);
    sides = !vka_is_finite(high) ? Pair(!vka_is_finite(low), 1) : sides.y == ZERO ? Pair(0, 1) : sides;
    bool is_diagonal = sides.x > Real(0.41421356) * sides.y;
    sides = is_diagonal ? Pair(sides.x - sides.y, sides.x + sides.y) : sides;
    Real rest = small_atan(vka_divide(sides.x, sides.y)), eighths = Real(is_diagonal);
    eighths = mix(eighths, TWO - eighths, is_steep);
    eighths = mix(eighths, Real(4) - eighths, vka_has_sign(b));
    Real size = eighths * QUARTER_PI.x + (eighths * QUARTER_PI.y + mix(rest, vka_neg(rest), is_steep != vka_has_sign(b)));
    return mix(vka_nan(), vka_copysign(size, a), ordered(a, b));
}

// sqrt(1 - x^2), with nothing cancelled.
Real other_side(const Real x) { return vka_sqrt((ONE - x) * (ONE + x)); }

UNARY(atan) { return CALL(atan2)(x, ONE); }
UNARY(asin) { return CALL(atan2)(x, other_side(x)); }
UNARY(acos) { return CALL(atan2)(other_side(x), x); }
