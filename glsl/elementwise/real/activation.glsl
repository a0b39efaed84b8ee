// Activation functions, in forms that neither overflow nor cancel in their tails.

// As signed integers, the floats from -0 to minus infinity are the lowest. So one comparison is right for subnormals and NaN too.
UNARY(relu) {
    bool is_negative = int(vka_top(x)) <= int(VKA_SIGN | VKA_EXPONENT_MASK);
    return mix(x, ZERO, VKA_REAL == 32 ? is_negative : all(bvec2(is_negative, !vka_is_nan(x))));
}

UNARY(sigmoid) {
    Real decay = CALL(exp)(vka_neg(vka_abs(x)));
    return vka_divide(vka_has_sign(x) ? decay : ONE, ONE + decay);
}

UNARY(softplus) { return CALL(relu)(x) + CALL(log1p)(CALL(exp)(vka_neg(vka_abs(x)))); }

// The power of two is applied last, as x exp(x) can be normal where exp(x) is not.
UNARY(silu) {
    Exponential e = exponential(Pair(vka_neg(vka_abs(x)), 0));
    Real divisor = ONE + vka_scale(growth(e), e.k);
    Real below = vka_scale(vka_divide(vka_neg(size_up_to(x, EXP_LIMIT)) * growth(e), divisor), e.k);
    return mix(mix(vka_divide(x, divisor), below, vka_has_sign(x)), x, vka_is_nan(x));
}

// x P(Z <= x): the exact form, not the tanh approximation.
UNARY(gelu) {
    Real a = size_up_to(x, BY_WIDTH(15.0, 39.0LF)), shifted = a + Real(4);
    Exponential e = exponential(-HALF * vka_two_product(a, a));
    Real fit = scaled_tail(vka_divide(a - Real(4), shifted));
    Real tail = vka_scale(a * vka_divide(fit * growth(e), shifted), e.k);
    return mix(mix(x - tail, vka_neg(tail), vka_has_sign(x)), x, vka_is_nan(x));
}
