// Sums of weights w, of w d and of w d^2, where d is an element's deviation from a centre. Each term has an exponent of its
// own, as an element may be huge where its weight is tiny. The inputs are the elements, any centre, and the weights.
#include "floats.glsl"

// What it finishes, numbered as `Wanted` is in src/ops/reduce/weighted/sums.rs.
const uint MEAN = 0, VARIANCE = 1, DEVIATION = 2, SCALES = 3, FREE_SHARE = 4;
layout(constant_id = 0) const uint WANTED = MEAN;
layout(constant_id = 1) const bool HAS_CENTRE = false;
// Whether the elements are halves of the deviations.
layout(constant_id = 2) const bool HALVED = false;

// For FREE_SHARE, the third sum is that of the products of all pairs of weights. Unlike the square of their sum less
// that of their squares, it does not cancel when one weight dwarfs the rest.
struct State {
    Pair weights;
    Pair firsts;
    Pair seconds;
    ivec3 exponents;
};

struct Block {
    Wide weights;
    Wide firsts;
    Wide seconds;
};

const Wide ZERO = Wide(Real(0), NO_EXPONENT);

State start() { return State(Pair(0), Pair(0), Pair(0), ivec3(NO_EXPONENT)); }

Block open_block(const State state) { return Block(ZERO, ZERO, ZERO); }

// The two are scaled before they are subtracted, as their difference may overflow or be subnormal.
Wide deviation(const Real x, const Real centre) {
    int exponent = invertible(max(vka_exponent(x), vka_exponent(centre)));
    Real factor = vka_pow2(-exponent), value = HAS_CENTRE ? x * factor - centre * factor : x * factor;
    return Wide(value, value == Real(0) ? NO_EXPONENT : exponent + int(HALVED));
}

void add(inout Block block, const uint lane, const bool valid) {
    Real x = vka_real(vka_element(lane)), centre = HAS_CENTRE ? vka_real(vka_element_of(1u, lane)) : Real(0);
    bool kept = counts(x, valid);
    Wide w = apart(kept ? vka_real(vka_element_of(HAS_CENTRE ? 2u : 1u, lane)) : Real(0), 0);
    Wide d = deviation(kept ? x : Real(0), kept ? centre : Real(0)), first = times(w, d);
    if (WANTED != MEAN) block.seconds = plus(block.seconds, WANTED == FREE_SHARE ? times(w, block.weights) : times(first, d));
    if (WANTED != FREE_SHARE) block.firsts = plus(block.firsts, first);
    block.weights = plus(block.weights, w);
}

void merge_sums(inout Pair sum, inout int exponent, const Pair other, const int other_exponent) {
    int both = max(exponent, other_exponent);
    sum *= lowering(exponent - both);
    merge_totals(sum, other * lowering(other_exponent - both));
    exponent = both;
}

Wide total(const Pair sum, const int exponent) { return apart(vka_total(sum), exponent); }

void merge(inout State state, const State other) {
    if (WANTED == FREE_SHARE) {
        Wide across = times(total(state.weights, state.exponents.x), total(other.weights, other.exponents.x));
        merge_sums(state.seconds, state.exponents.z, Pair(across.value, 0), across.exponent);
    }
    merge_sums(state.weights, state.exponents.x, other.weights, other.exponents.x);
    if (WANTED != FREE_SHARE) merge_sums(state.firsts, state.exponents.y, other.firsts, other.exponents.y);
    if (WANTED != MEAN) merge_sums(state.seconds, state.exponents.z, other.seconds, other.exponents.z);
}

void close_block(inout State state, const Block block, const uint count) {
    ivec3 exponents = ivec3(block.weights.exponent, block.firsts.exponent, block.seconds.exponent);
    merge(state, State(Pair(block.weights.value, 0), Pair(block.firsts.value, 0), Pair(block.seconds.value, 0), exponents));
}

Real at_least_zero(const Real x) { return x < Real(0) ? Real(0) : x; }

// a - b, or zero if that is less.
Wide surplus(const Wide a, const Wide b) {
    Wide difference = plus(a, Wide(-b.value, b.exponent));
    return apart(at_least_zero(difference.value), difference.exponent);
}

Bits finish(const State state, const uint result) {
    Wide weights = total(state.weights, state.exponents.x), firsts = total(state.firsts, state.exponents.y);
    Wide seconds = total(state.seconds, state.exponents.z), mean = over(firsts, weights);
    Real ddof = Real(vka_argument());
    if (WANTED == FREE_SHARE) {
        Real pairs = joined(over(seconds, times(weights, weights)));
        return vka_bits(at_least_zero(Real(2) * ddof * pairs - (ddof - Real(1))));
    }
    if (WANTED == MEAN) {
        int last = mean.exponent > 0 ? 1 : 0;
        Real value = scaled_mean(vka_scale(mean.value, mean.exponent - last), vka_pow2(last));
        return vka_bits(weights.value == Real(0) ? vka_nan() : value);
    }
    Wide variance = over(surplus(seconds, times(mean, firsts)), surplus(weights, apart(ddof, 0)));
    variance.value = weights.value > Real(0) ? variance.value : vka_nan();
    if (WANTED != SCALES) return vka_bits(joined(WANTED == DEVIATION ? root_of(variance) : variance));

    int power = variance.value > Real(0) ? invertible(-(variance.exponent >> 1)) : 0, weight_power = invertible(-weights.exponent);
    if (result == 0u) return vka_bits(vka_pow2(power));
    if (result == 1u) return vka_bits(vka_scale(mean.value, mean.exponent + power));
    if (result == 2u) return vka_bits(vka_scale(variance.value, variance.exponent + 2 * power));
    return vka_bits(result == 3u ? vka_pow2(weight_power) : vka_scale(weights.value, weights.exponent + weight_power));
}

#include <vkarray/skeletons.glsl>
