// Powers as exp(b log(a)), carried in pairs so that results which can be exact are.

BINARY(pow) {
    Real size = vka_abs(a);
    // An exponent this large takes any base but 1 to zero or infinity, and cannot overflow here.
    Real bounded = mix(vka_copysign(vka_pow2(70), b), b, vka_exponent(b) < 70);
    Real result = exp_of_pair(vka_multiply(log_pair(size), Pair(bounded, 0)));

    bool extreme = any(bvec2(is_zero(a), !vka_is_finite(a)));
    result = mix(result, mix(vka_infinity(), ZERO, is_zero(a) != vka_has_sign(b)), extreme);

    bool integer = CALL(trunc)(b) == b;
    bool odd = all(bvec2(integer, is_odd(b)));
    result = mix(result, vka_copysign(result, a), odd);
    bool complex = all(bvec3(vka_has_sign(a), !extreme, !integer));
    result = mix(result, vka_nan(), any(bvec2(complex, !ordered(a, b))));
    return mix(result, ONE, any(bvec2(is_zero(b), vka_bits(a) == vka_bits(ONE))));
}

UNARY(cbrt) {
    Real root = vka_copysign(exp_of_pair(vka_multiply(log_pair(vka_abs(x)), THIRD)), x);
    return mix(root, x, any(bvec2(is_zero(x), !vka_is_finite(x))));
}
