// y = factor * y + x, from y = 0. A run of such steps is again one, so runs can be merged in their order.
#include <vkarray/accumulator.glsl>
#include <vkarray/real.glsl>
#include "../reduce/long_product.glsl"

// The factor is kept apart from its power of two, as a long run's may leave the range of floats while y does not. Both are
// pairs, so that rounding errors do not pile up with the length.
struct State {
    Pair y;
    Product factor;
};

State start() { return State(Pair(0), EMPTY_PRODUCT); }

void merge(inout State state, const State other) {
    Product product = times(product_of(state.y), other.factor);
    Real high = vka_scale(product.mantissa.x, product.exponent), low = vka_scale(product.mantissa.y, product.exponent);
    // A zero on either side starts afresh, whatever the other is.
    bool is_cut = any(bvec2(other.factor.mantissa.x == Real(0), state.y.x == Real(0)));
    Pair carried = mix(Pair(high, low), Pair(0), bvec2(is_cut)), sum = vka_two_sum(carried.x, other.y.x);
    state.y = vka_is_finite(sum.x) ? vka_two_sum(sum.x, sum.y + (carried.y + other.y.y)) : Pair(sum.x, 0);

    bool has_zero = any(bvec2(other.factor.mantissa.x == Real(0), state.factor.mantissa.x == Real(0)));
    state.factor = times(state.factor, other.factor);
    state.factor.mantissa = mix(state.factor.mantissa, Pair(0), bvec2(has_zero));
}

void add(inout State state, const Bits x) { merge(state, State(Pair(vka_real(x), 0), product_of(Pair(vka_real(vka_input(1u)), 0)))); }

Bits finish(const State state, const uint result) { return vka_bits(state.y.x); }

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
