#version 450
#include <vkarray/accumulator.glsl>
#include <vkarray/math.glsl>

// (sum of w |x|^p)^(1/p). The inputs are x and w, and the argument is the bits of p.
struct State {
    Pair total;
};

float p() { return uintBitsToFloat(vka_argument_at(0u)); }

State start() { return State(Pair(0)); }

void add(inout State state, const Bits bits) {
    float x = vka_real(bits), w = vka_real(vka_input(1u));
    if (!(VKA_SKIP_NAN && vka_is_nan(x))) vka_accumulate(state.total, w * vka_pow(vka_abs(x), p()));
}

void merge(inout State state, const State other) {
    vka_accumulate(state.total, other.total.x);
    state.total.y += other.total.y;
}

Bits finish(const State state, const uint result) {
    return vka_bits(vka_pow(vka_total(state.total), vka_divide(1.0, p())));
}

#include <vkarray/skeletons.glsl>
