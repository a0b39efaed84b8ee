#version 450
#include <vkarray/accumulator.glsl>
#include <vkarray/real.glsl>

// The mean is `origin + mean`, with the first element as origin, so that an offset does not cancel.
struct State {
    float count, origin, mean, squares, cubes;
};

State start() { return State(0.0, 0.0, 0.0, 0.0, 0.0); }

void merge(inout State a, const State b) {
    if (a.count == 0.0) {
        a = b;
    } else if (b.count > 0.0) {
        float count = a.count + b.count, p = a.count / count, q = b.count / count;
        float gap = (b.origin - a.origin) + (b.mean - a.mean), between = gap * gap * count * p * q;
        a.cubes += b.cubes + gap * (between * (p - q) + 3.0 * (p * b.squares - q * a.squares));
        a.squares += b.squares + between;
        a.mean += gap * q;
        a.count = count;
    }
}

void add(inout State state, const Bits bits) {
    float x = vka_real(bits);
    if (!(VKA_SKIP_NAN && vka_is_nan(x))) merge(state, State(1.0, x, 0.0, 0.0, 0.0));
}

Bits finish(const State state, const uint result) {
    float deviation = sqrt(state.squares / state.count);
    return vka_bits(state.cubes / state.squares / deviation);
}

#include <vkarray/skeletons.glsl>
