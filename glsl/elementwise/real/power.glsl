// Powers as exp(b log(a)), carried in pairs so that results which can be exact are.

Real power(const Real a, const Pair exponent, const bool integer, const bool odd) {
    Real size = vka_abs(a), b = exponent.x;
    // An exponent this large takes any base but 1 to zero or infinity, and cannot overflow here.
    Real bounded = mix(vka_copysign(vka_pow2(70), b), b, vka_exponent(b) < 70);
    Real result = exp_of_pair(vka_multiply(log_pair(size), Pair(bounded, exponent.y)));
    bool extreme = any(bvec2(is_zero(a), !vka_is_finite(a)));
    result = mix(result, mix(vka_infinity(), ZERO, is_zero(a) != vka_has_sign(b)), extreme);
    result = mix(result, vka_copysign(result, a), odd);
    bool complex = all(bvec3(vka_has_sign(a), !extreme, !integer));
    result = mix(result, vka_nan(), any(bvec2(complex, !ordered(a, b))));
    return mix(result, ONE, any(bvec2(is_zero(b), vka_bits(a) == vka_bits(ONE))));
}

BINARY(pow) {
    bool integer = CALL(trunc)(b) == b;
    return power(a, Pair(b, 0), integer, all(bvec2(integer, is_odd(b))));
}

// Powers with an integer exponent of 64 bits. As a Real, a large odd exponent would round to an even one, and a
// negative base would lose its sign.
vka_export Real VKA_TYPED(pow_u64)(const Real a, const Bits n) { return power(a, vka_pair(n), true, n.x % 2u != 0u); }

vka_export Real VKA_TYPED(pow_i64)(const Real a, const Bits n) {
    Pair size = vka_pair(vka_abs64(n));
    return power(a, vka_is_negative64(n) ? -size : size, true, n.x % 2u != 0u);
}

UNARY(cbrt) {
    Real root = vka_copysign(exp_of_pair(vka_multiply(log_pair(vka_abs(x)), THIRD)), x);
    return mix(root, x, any(bvec2(is_zero(x), !vka_is_finite(x))));
}

// The larger side is brought near 1, where no square overflows.
BINARY(hypot) {
    int e = clamp(max(vka_exponent(a), vka_exponent(b)), 2 - VKA_BIAS, VKA_BIAS - 2);
    Pair sides = Pair(a, b) * vka_pow2(-e);
    Real size = vka_sqrt(sides.x * sides.x + sides.y * sides.y) * vka_pow2(e);
    return mix(size, vka_infinity(), any(bvec2(CALL(is_inf)(a), CALL(is_inf)(b))));
}
