// y = factor * y + x, from y = 0. A run of such steps is again one, so runs can be merged in their order.
#include <vkarray/accumulator.glsl>
#include <vkarray/real.glsl>

// The factor is kept apart from its power of two, as a long run's may leave the range of floats while y does not.
struct State {
    Real y;
    Real factor;
    int exponent;
};

const int EXPONENT_LIMIT = 1 << 29;

State start() { return State(Real(0), Real(1), 0); }

State normalised(const Real y, const Real factor, const int exponent) {
    bool is_normal = vka_is_normal(factor);
    int total = clamp(exponent + (is_normal ? vka_exponent(factor) : 0), -EXPONENT_LIMIT, EXPONENT_LIMIT);
    return State(y, mix(factor, vka_copysign(vka_mantissa(factor), factor), is_normal), total);
}

void merge(inout State state, const State other) {
    State y = normalised(Real(0), state.y, other.exponent);
    // A zero on either side starts afresh, whatever the other is.
    bool is_cut = any(bvec2(other.factor == Real(0), state.y == Real(0)));
    Real carried = mix(vka_scale(y.factor * other.factor, y.exponent), Real(0), is_cut);
    bool has_zero = any(bvec2(other.factor == Real(0), state.factor == Real(0)));
    state = normalised(carried + other.y, mix(state.factor * other.factor, Real(0), has_zero), state.exponent + other.exponent);
}

void add(inout State state, const Bits x) { merge(state, normalised(vka_real(x), vka_real(vka_input(1u)), 0)); }

Bits finish(const State state, const uint result) { return vka_bits(state.y); }

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
