// The hyperbolic functions and their inverses, in forms that do not cancel near zero.

// Beyond this, 1 is lost beside x.
const Real DWARFS_ONE = BY_WIDTH(67108864.0, 36028797018963968.0LF);

// e^|x| / 2, which is finite a little further than e^|x|.
Real half_growth(const Real x) {
    Exponential e = exponential(Pair(vka_abs(x), 0));
    return vka_scale(growth(e), e.k - 1);
}

UNARY(sinh) {
    Real grown = CALL(expm1)(vka_abs(x));
    Real size = mix(half_growth(x), HALF * (grown + vka_divide(grown, grown + ONE)), vka_abs(x) < Real(20));
    return mix(vka_copysign(size, x), x, vka_is_nan(x));
}

UNARY(cosh) {
    Real half_grown = half_growth(x);
    return mix(half_grown + vka_divide(Real(0.25), half_grown), x, vka_is_nan(x));
}

UNARY(tanh) {
    Real grown = CALL(expm1)(TWO * size_up_to(x, Real(20)));
    return mix(vka_copysign(vka_divide(grown, grown + TWO), x), x, vka_is_nan(x));
}

// log(1 + excess); or for a huge x, whose square would overflow, log(2 x).
Real area(const Real x, const Real excess) {
    bool is_huge = vka_top(vka_abs(x)) >= vka_top(DWARFS_ONE);
    return CALL(log1p)(is_huge ? x : excess) + (is_huge ? LN2.x : ZERO);
}

UNARY(asinh) {
    Real size = vka_abs(x), square = size * size;
    return vka_copysign(area(size, size + vka_divide(square, ONE + vka_sqrt(ONE + square))), x);
}

UNARY(acosh) {
    Real beyond = x - ONE;
    return mix(area(x, beyond + vka_sqrt(beyond * (x + ONE))), vka_nan(), below(x, ONE));
}

UNARY(atanh) {
    Real size = vka_abs(x), twice = size + size, ratio = vka_divide(twice, ONE - size);
    Real result = HALF * CALL(log1p)(size < HALF ? twice + size * ratio : ratio);
    return mix(vka_copysign(result, x), vka_nan(), below(ONE, size));
}
