// The error function, and the tail of the normal distribution.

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

// erfc(|x|), which is 2 P(Z > |x| sqrt(2)).
Real error_tail(const Real x) {
    Real a = size_up_to(x, BY_WIDTH(10.6, 27.5LF)), z = a * Real(1.4142135623730951LF), shifted = z + Real(4);
    Exponential e = exponential(-vka_two_product(a, a));
    return vka_scale(vka_divide(scaled_tail(vka_divide(z - Real(4), shifted)) * growth(e), shifted), e.k + 1);
}

// erf(x) for |x| up to 1: a Chebyshev fit, with an error of 1.3e-9 in f32 or 1.3e-19 in f64.
Real small_erf(const Real x) {
    Real t = x * x;
#if VKA_REAL == 64
    Real p = 5.9571761477489114e-11LF;
    TERM(-1.13728488567916737e-9LF) TERM(1.46597752740474358e-8LF) TERM(-1.6350312701054695e-7LF)
    TERM(1.6461000484121368e-6LF) TERM(-1.49255952668311816e-5LF) TERM(1.20553311116427109e-4LF)
    TERM(-8.54832698083378991e-4LF) TERM(5.22397762481801447e-3LF) TERM(-0.0268661706450767932LF)
    TERM(0.112837916709548787LF) TERM(-0.376126389031837481LF) TERM(0.128379167095512574LF)
#else
    Real p = 7.875875063e-5;
    TERM(-8.016864287e-4) TERM(5.189087423e-3) TERM(-0.02685421201) TERM(0.1128359472) TERM(-0.3761262667) TERM(0.1283791658)
#endif
    // Not x + x p, whose product a driver may flush.
    return x * (ONE + p);
}

UNARY(erf) {
    Real size = mix(ONE - error_tail(x), small_erf(x), vka_abs(x) < ONE);
    return mix(vka_copysign(size, x), x, vka_is_nan(x));
}

UNARY(erfc) {
    Real tail = error_tail(x), far = mix(tail, TWO - tail, vka_has_sign(x));
    return mix(mix(far, ONE - small_erf(x), vka_abs(x) < Real(0.8)), x, vka_is_nan(x));
}
