// Product of floats. The exponent is kept apart, so that the order of the factors cannot make a
// part overflow or vanish when the product does not.

#include <vkarray/accumulator.glsl>
#include <vkarray/real.glsl>

struct State {
    Real mantissa;
    int exponent;
};

// Far beyond any float's range, and safe to double.
const int EXPONENT_LIMIT = 1 << 29;

State start() { return State(Real(1), 0); }

// Zeros, subnormals, infinities and NaN stay as they are.
State normalised(const Real x, const int exponent) {
    int total = clamp(exponent + vka_exponent(x), -EXPONENT_LIMIT, EXPONENT_LIMIT);
    State apart = State(vka_copysign(vka_mantissa(x), x), total);
    return vka_is_normal(x) ? apart : State(x, exponent);
}

void merge(inout State state, const State other) {
    int exponent = clamp(state.exponent + other.exponent, -EXPONENT_LIMIT, EXPONENT_LIMIT);
    state = normalised(state.mantissa * other.mantissa, exponent);
}

void add(inout State state, const Bits bits) {
    Real x = vka_real(bits);
    merge(state, normalised(VKA_SKIP_NAN && vka_is_nan(x) ? Real(1) : x, 0));
}

Bits finish(const State state, const uint result) {
    return vka_bits(vka_scale(state.mantissa, state.exponent));
}

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
