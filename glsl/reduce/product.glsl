// Product of floats. The exponent is kept apart, so that the order of the factors cannot make a part overflow or vanish
// when the product does not. The mantissa is a pair, so that rounding errors do not pile up with the length.

#include <vkarray/accumulator.glsl>
#include <vkarray/real.glsl>
#include "wide.glsl"

struct State {
    Pair mantissa;
    int exponent;
};

// Far beyond any float's range, and safe to double.
const int EXPONENT_LIMIT = 1 << 29;

State start() { return State(Pair(1, 0), 0); }

State normalised(const Pair x, const int exponent) {
    int own = invertible(vka_exponent(x.x));
    return State(x * vka_pow2(-own), clamp(exponent + own, -EXPONENT_LIMIT, EXPONENT_LIMIT));
}

void merge(inout State state, const State other) {
    Real plain = state.mantissa.x * other.mantissa.x;
    // Zeros keep their signs, and infinities have no rounding error to keep.
    Pair product = vka_is_normal(plain) ? vka_multiply(state.mantissa, other.mantissa) : Pair(plain, 0);
    state = normalised(product, state.exponent + other.exponent);
}

void add(inout State state, const Bits bits) {
    Real x = vka_real(bits);
    merge(state, normalised(Pair(VKA_SKIP_NAN && vka_is_nan(x) ? Real(1) : x, 0), 0));
}

Bits finish(const State state, const uint result) { return vka_bits(vka_scale(state.mantissa.x, state.exponent)); }

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
