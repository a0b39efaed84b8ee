// Sine, cosine and tangent over the full range. From an ordinary angle, a multiple of pi / 2 is taken in pieces (Cody and
// Waite's method). A huge one's mantissa is multiplied, in integers, by just those digits of 2 / pi that decide the
// quadrant and the place within it (Payne and Hanek's).

const Pair HALF_PI = BY_WIDTH(vec2(1.5707963705062866, -4.3711390001862426e-8),
                              dvec2(1.5707963267948966LF, 6.123233995736766e-17LF));

// Below this, the products of a quadrant with the first three pieces of pi / 2 are exact.
const Real ORDINARY_ANGLE = BY_WIDTH(4096.0, 1048576.0LF);
const Real PIECES[] = BY_WIDTH(float[](1.5703125, 4.837512969970703e-4, 7.549533620476723e-8, 2.563344151594519e-12),
    double[](1.5707963109016418LF, 1.5893254712295857e-8LF, 6.123233601181349e-17LF, 3.9455541665632055e-24LF));

// Four words of the digits of 2 / pi, which follow two words of zeros for small arguments. They are chosen and not looked up, as a GPU
// would first copy an array to each invocation's memory.
uvec4 two_over_pi(const uint quad) {
    uvec4 words = uvec4(0u, 0u, 0xa2f9836eu, 0x4e441529u);
#define QUAD(number, a, b, c, d) words = mix(words, uvec4(a, b, c, d), bvec4(quad == number));
    QUAD(1u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u)
    QUAD(2u, 0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u)
#if VKA_REAL == 64
    QUAD(3u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu)
    QUAD(4u, 0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u)
    QUAD(5u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu)
    QUAD(6u, 0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu)
    QUAD(7u, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du)
    QUAD(8u, 0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau)
    QUAD(9u, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0xfc7b6babu)
#endif
#undef QUAD
    return words;
}

// The seven words of those digits from the word `at` on.
void digits_from(const uint at, out uvec4 high, out uvec3 low) {
    uvec4 first = two_over_pi(at / 4u), second = two_over_pi(at / 4u + 1u), third = two_over_pi(at / 4u + 2u);
    bvec4 by_two = bvec4((at & 2u) != 0u), by_one = bvec4((at & 1u) != 0u);
    first = mix(first, uvec4(first.zw, second.xy), by_two);
    second = mix(second, uvec4(second.zw, third.xy), by_two);
    high = mix(first, uvec4(first.yzw, second.x), by_one);
    low = mix(second.xyz, second.yzw, by_one.xyz);
}

// A column of the long multiplication: its word stays in `carry.x`, and the rest moves up.
uint product_word(inout uvec2 carry, const uvec2 digits, const uint factor) {
    uvec2 low = vka_add64(vka_mul32(digits.x, factor), uvec2(carry.x, 0));
    uvec2 high = vka_add64(vka_mul32(digits.y, factor), uvec2(carry.y, 0));
    carry = vka_add64(high, uvec2(low.y, 0));
    return low.x;
}

// |x| / (pi / 2) modulo 4, with two bits before the point; most significant word first.
uvec4 quarter_turns(const Real x) {
    int last;
    uvec2 digits = digits_of(x, last), carry = uvec2(0);
    uint first = uint(max(last + 62, 0)), shift = first % 32u;
    uvec4 high, turns = uvec4(0);
    uvec3 low;
    digits_from(first / 32u, high, low);
#define WORD(lower, upper) product_word(carry, digits, vka_shl64(uvec2(lower, upper), shift).y)
#if VKA_REAL == 64
    WORD(low.z, low.y);
    WORD(low.y, low.x);
    turns.w = WORD(low.x, high.w);
#endif
    turns.z = WORD(high.w, high.z);
    turns.y = WORD(high.z, high.y);
    turns.x = WORD(high.y, high.x);
    return turns;
}

Pair reduce_huge_angle(const Real x, out uint quadrant) {
    uvec4 turns = quarter_turns(x);
    quadrant = (turns.x + 0x20000000u) >> 30;
    bool before = (turns.x & 0x20000000u) != 0u;
    uvec4 words = (before ? ~turns : turns) & uvec4(0x1fffffffu, ~0u, ~0u, ~0u);
#if VKA_REAL == 64
    Pair fraction = vka_two_sum(Real(words.x), Real(words.y) * vka_pow2(-32));
    vka_accumulate(fraction, Real(words.z) * vka_pow2(-64));
    vka_accumulate(fraction, Real(words.w) * vka_pow2(-96));
#else
    // In pieces of 24 bits, which f32 holds exactly.
    Real second = Real(int((words.x & 0xffu) << 16 | words.y >> 16));
    Real third = Real(int((words.y & 0xffffu) << 8 | words.z >> 24));
    Pair fraction = vka_two_sum(Real(int(words.x & ~0xffu)), second * vka_pow2(-16));
    vka_accumulate(fraction, third * vka_pow2(-40));
#endif
    Pair r = vka_multiply(fraction, HALF_PI) * (before ? -vka_pow2(-30) : vka_pow2(-30));
    return vka_is_finite(x) ? r : Pair(vka_nan(), 0);
}

// |x| = quadrant * pi / 2 + r, where |r| is at most a little over pi / 4.
Pair reduce_angle(const Real x, out uint quadrant) {
    Real size = vka_abs(x), k = floor(size * Real(0.6366197723675814LF) + HALF);
    Pair r = vka_ordered_sum((size - k * PIECES[0]) - k * PIECES[1], vka_neg(k * PIECES[2]));
    r.y -= k * PIECES[3];
    quadrant = uint(small_integer(k));
    [[dont_flatten]] if (vka_top(size) >= vka_top(ORDINARY_ANGLE)) r = reduce_huge_angle(x, quadrant);
    return r;
}

Real sine_series(const Pair r) {
    Real t = r.x * r.x;
#if VKA_REAL == 64
    Real p = 1.0LF / 355687428096000.0LF;
    TERM(-1.0LF / 1307674368000.0LF) TERM(1.0LF / 6227020800.0LF) TERM(-1.0LF / 39916800.0LF)
    TERM(1.0LF / 362880.0LF) TERM(-1.0LF / 5040.0LF) TERM(1.0LF / 120.0LF) TERM(-1.0LF / 6.0LF)
#else
    // A Chebyshev fit, with an error of 1.3e-8.
    Real p = -1.958718394e-4;
    TERM(8.332744994e-3) TERM(-0.1666666465)
#endif
    return r.x + (r.x * t * p + r.y);
}

Real cosine_series(const Pair r) {
    Real t = r.x * r.x;
#if VKA_REAL == 64
    Real p = 1.0LF / 20922789888000.0LF;
    TERM(-1.0LF / 87178291200.0LF) TERM(1.0LF / 479001600.0LF) TERM(-1.0LF / 3628800.0LF)
    TERM(1.0LF / 40320.0LF) TERM(-1.0LF / 720.0LF) TERM(1.0LF / 24.0LF)
#else
    // A Chebyshev fit, with an error of 8e-10.
    Real p = 2.454723366e-5;
    TERM(-1.388829975e-3) TERM(0.04166666464)
#endif
    TERM(-0.5LF)
    return ONE + (t * p - r.x * r.y);
}

Real with_sign_flipped(const Real x, const uint top_bit) { return vka_with_top(x, vka_top(x) ^ top_bit & VKA_SIGN); }

// sin(|x| + ahead * pi / 2).
Real sine(const Real x, const uint ahead) {
    uint quadrant;
    Pair r = reduce_angle(x, quadrant);
    quadrant += ahead;
    return with_sign_flipped(mix(sine_series(r), cosine_series(r), (quadrant & 1u) != 0u), quadrant << 30);
}

UNARY(sin) { return with_sign_flipped(sine(x, 0u), vka_top(x)); }
UNARY(cos) { return sine(x, 1u); }

UNARY(tan) {
    uint quadrant;
    Pair r = reduce_angle(x, quadrant), sides = Pair(sine_series(r), cosine_series(r));
    sides = (quadrant & 1u) != 0u ? sides.yx : sides;
    return with_sign_flipped(vka_divide(sides.x, sides.y), quadrant << 31 ^ vka_top(x));
}
