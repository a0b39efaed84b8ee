// Activation functions, in forms that neither overflow nor cancel in their tails.

UNARY(relu) { return vka_real(CALL(maximum)(vka_bits(x), Bits(0))); }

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

// (a + 4) exp(a^2 / 2) P(Z > a) for a standard normal Z: a Chebyshev fit in t = (a - 4) / (a + 4),
// for a up to 15 (error 1.5e-9) or 39 (error 1.7e-18).
Real scaled_tail(const Real t) {
#if VKA_REAL == 64
    Real p = -7.2624198104095793e-10LF;
    TERM(-2.52209945787807354e-9LF) TERM(1.91827702037334026e-9LF) TERM(1.96196108613555597e-8LF)
    TERM(1.32807977873103278e-8LF) TERM(-8.54084181568512498e-8LF) TERM(-1.54964917422474505e-7LF)
    TERM(2.71804529625928358e-7LF) TERM(1.02155403719610153e-6LF) TERM(-6.29696560581582333e-7LF)
    TERM(-5.92017332301610292e-6LF) TERM(7.16666324522103119e-7LF) TERM(3.5144686053003463e-5LF)
    TERM(-1.90825847977343311e-6LF) TERM(-2.31094935169459014e-4LF) TERM(1.33344312409645737e-4LF)
    TERM(1.63081845758870119e-3LF) TERM(-3.47969236739359515e-3LF) TERM(-7.54018896672679157e-3LF)
    TERM(0.0603965748909365607LF) TERM(-0.186521857959657247LF) TERM(0.387137400742214541LF)
    TERM(-0.607896641971892108LF) TERM(0.755285130415751493LF)
#else
    Real p = -5.15565933e-5;
    TERM(-2.317986783e-4) TERM(1.710546116e-4) TERM(1.645219297e-3) TERM(-3.489317276e-3)
    TERM(-7.545268266e-3) TERM(0.06039753309) TERM(-0.1865212814) TERM(0.387137368)
    TERM(-0.6078966591) TERM(0.7552851306)
#endif
    return p;
}

// x P(Z <= x): the exact form, not the tanh approximation.
UNARY(gelu) {
    Real a = size_up_to(x, BY_WIDTH(15.0, 39.0LF)), shifted = a + Real(4);
    Exponential e = exponential(-HALF * vka_two_product(a, a));
    Real fit = scaled_tail(vka_divide(a - Real(4), shifted));
    Real tail = vka_scale(a * vka_divide(fit * growth(e), shifted), e.k);
    return mix(mix(x - tail, vka_neg(tail), vka_has_sign(x)), x, vka_is_nan(x));
}
