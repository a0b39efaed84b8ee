// The Euclidean length, whenever it fits.
#include "../reduce/running_moments.glsl"

// Whether there are two results, for normalising: a power of two, and the length of the elements times that, or 1 if it is zero.
layout(constant_id = 0) const bool IN_PARTS = false;

#define State Moments
#define Block MomentBlock

State start() { return no_moments(); }

Bits finish(const State state, const uint result) {
    Real squares = vka_is_nan(state.squares.x) ? vka_nan() : infinite_unless_finite(state.squares).x;
    Real scaled = vka_sqrt(vka_is_finite(squares) ? vka_total(state.squares) : squares);
    if (!IN_PARTS) return vka_bits(scaled * vka_pow2(-power_of(state)));
    return vka_bits(result == 0u ? vka_pow2(power_of(state)) : scaled == Real(0) ? Real(1) : scaled);
}

#include <vkarray/skeletons.glsl>
