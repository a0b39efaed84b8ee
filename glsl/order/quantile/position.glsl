// Where a quantile lies among n sorted elements, in integers with 96 bits of fraction.
#include "../keys.glsl"

// The kernel's own parameters. Those of a round of selection come first. Each q is followed by its method's offset.
const uint SHIFT = 0, KNOWN = 1, SKIPS_NAN = 3, RULE = 4, EXTRA = 5, QS = 6, FIRST_Q = 7, Q_WORDS = 8;
const uint MAX_QS = 8;

// What becomes of a position between two elements, as in src/ops/order/method.rs.
const uint INTERPOLATE = 0, DOWN = 1, UP = 2, HALFWAY = 3, NEAREST_EVEN = 4, NEAREST_ODD = 5, UP_OR_HALFWAY = 6;

struct Position {
    uint below, above;
    // The weight of the element above, in units of 2^-64.
    uvec2 weight;
};

uvec4 add128(const uvec4 a, const uvec4 b) {
    uvec2 low = vka_add64(a.xy, b.xy);
    return uvec4(low, vka_add64(vka_add64(a.zw, b.zw), uvec2(vka_less64(low, a.xy), 0)));
}

int msb128(const uvec4 a) { return a.zw != uvec2(0) ? 64 + vka_msb64(a.zw) : vka_msb64(a.xy); }

uvec4 times(const uvec4 a, const uint n) {
    return add128(uvec4(vka_mul32(a.x, n), vka_mul32(a.z, n)), uvec4(0, vka_mul32(a.y, n), a.w * n));
}

// A product that f64 would round to a multiple of a half is that multiple, so that 0.1 of 10 is 1.
uvec4 snapped(const uvec4 product) {
    uvec4 halves = add128(product, uvec4(0, 0, 1u << 30, 0)) & uvec4(0, 0, VKA_SIGN, ~0u);
    // One less than the distance, so that a tie counts as near.
    uvec4 below = add128(product, ~halves), above = add128(halves, ~product);
    bool is_near = msb128(int(below.w) < 0 ? above : below) < msb128(product) - 53;
    return is_near ? halves : product;
}

// Four words of the q with the number `which`, from its word `first` on. It loops over all the qs, as a parameter's
// index must be the same in all invocations.
uvec4 words_of_q(const uint which, const uint first) {
    uvec4 words = uvec4(0);
    for (uint q = 0u; q < own_parameter(QS); q++) {
        uint at = FIRST_Q + q * Q_WORDS + first;
        uvec4 those = uvec4(own_parameter(at), own_parameter(at + 1u), own_parameter(at + 2u), own_parameter(at + 3u));
        words = mix(words, those, bvec4(q == which));
    }
    return words;
}

// The elements that count, of a line with so many `numbers`, of which a mask `keeps` so many. What the mask leaves
// out has become NaN, or the greatest integer.
uint counted(const uint numbers, const uint keeps) {
    return numbers >= keeps || own_parameter(SKIPS_NAN) != 0u ? min(numbers, keeps) : 0u;
}

// The position of quantile number `q` among n elements. n is 1 to 2^32 - 4, so a position below zero has a top word
// above n.
Position position_of(const uint q, const uint n) {
    uvec4 at = add128(snapped(times(words_of_q(q, 0u), n + own_parameter(EXTRA))), words_of_q(q, 4u));
    if (at.w > n) return Position(0u, 0u, uvec2(0));
    uint rule = own_parameter(RULE);
    bool is_whole = at.xyz == uvec3(0), is_tie = at.xyz == uvec3(0, 0, VKA_SIGN);
    bool is_nearer_above = is_tie ? at.w % 2u == uint(rule == NEAREST_EVEN) : at.z >= VKA_SIGN;
    bool goes_up = rule == UP || rule == UP_OR_HALFWAY ? !is_whole : (rule == NEAREST_EVEN || rule == NEAREST_ODD) && is_nearer_above;
    bool is_halfway = is_whole ? rule == UP_OR_HALFWAY : rule == HALFWAY;
    uvec2 weight = rule == INTERPOLATE ? at.yz : uvec2(0, is_halfway ? VKA_SIGN : 0u);
    uint below = min(at.w + uint(goes_up), n - 1u), above = min(below + uint(weight != uvec2(0)), n - 1u);
    return Position(below, above, above == below ? uvec2(0) : weight);
}
