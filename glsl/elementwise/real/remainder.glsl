// Python's `//` and `%`, on an exact remainder.

// Digits brought down per pass: few enough that the estimated quotient is off by one at most.
const int DIGITS_PER_PASS = BY_WIDTH(16, 30);

Real from_digits(const uvec2 digits) { return vka_total(vka_pair(digits)); }

// The power of two that keeps any remainder by b clear of the subnormals, which drivers may flush.
int lift(const Real b) {
    return vka_exponent(b) < VKA_FRACTION_BITS + 2 - VKA_BIAS ? VKA_FRACTION_BITS + 2 : 0;
}

Real lifted(const Real x, const Real b) { return x * vka_pow2(lift(b)); }

// C's fmod, lifted, by long division of the mantissas.
Real truncated_remainder(const Real a, const Real b) {
    if (!vka_is_finite(a) || vka_is_nan(b) || b == ZERO) return vka_nan();
    if (vka_abs(a) < vka_abs(b)) return lifted(a, b);
    int a_exponent, b_exponent;
    uvec2 rest = digits_of(a, a_exponent), divisor = digits_of(b, b_exponent);
    // A subnormal divisor is scaled up, so that the first quotient is small as well.
    int spare = VKA_FRACTION_BITS - vka_msb64(divisor);
    divisor = vka_shl64(divisor, uint(spare));
    Real inverse = vka_near_quotient(ONE, from_digits(divisor));
    int left = a_exponent - b_exponent + spare;
    do {
        int count = min(left, DIGITS_PER_PASS);
        uint quotient = uint(from_digits(rest) * inverse * vka_pow2(count));
        rest = vka_sub64(vka_shl64(rest, uint(count)), vka_mul64(divisor, uvec2(quotient, 0)));
        if (vka_is_negative64(rest)) rest = vka_add64(rest, divisor);
        if (!vka_less64(rest, divisor)) rest = vka_sub64(rest, divisor);
        left -= count;
    } while (left > 0);
    return vka_copysign(vka_scale(from_digits(rest), b_exponent - spare + lift(b)), a);
}

BINARY(rem) {
    Real rest = truncated_remainder(a, b);
    if (vka_is_nan(rest)) return rest;
    if (rest == ZERO) return vka_copysign(ZERO, b);
    return (vka_has_sign(rest) != vka_has_sign(b) ? rest + lifted(b, b) : rest) * vka_pow2(-lift(b));
}

BINARY(floor_div) {
    if (b == ZERO) return a / b;
    Real rest = truncated_remainder(a, b);
    if (vka_is_nan(rest)) return rest;
    Real quotient = vka_divide(lifted(a, b) - rest, lifted(b, b));
    if (rest != ZERO && vka_has_sign(rest) != vka_has_sign(b)) quotient -= ONE;
    if (quotient == ZERO) return vka_has_sign(a) != vka_has_sign(b) ? vka_neg(ZERO) : ZERO;
    Real below = CALL(floor)(quotient);
    return quotient - below > HALF ? below + ONE : below;
}
