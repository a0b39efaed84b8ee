#version 450
// Counts the elements that are not zero. `any` asks whether there is one, and `all` counts the zeros
// and asks whether there is none.

#include <vkarray/accumulator.glsl>

layout(constant_id = 0) const bool ZEROS = false;
layout(constant_id = 1) const bool WIDE = false;
layout(constant_id = 2) const bool FLOAT = false;
layout(constant_id = 3) const bool COUNTS = false;

struct State {
    uvec2 count;
};

State start() { return State(uvec2(0)); }

void add(inout State state, const Bits bits) {
    uint top = WIDE ? bits.y : bits.x;
    uint size = (FLOAT ? top & ~VKA_SIGN : top) | uint(WIDE && bits.x != 0u);
    bool skipped = FLOAT && VKA_SKIP_NAN && size > (WIDE ? 0x7ff00000u : 0x7f800000u);
    // A block is short, so there is no carry.
    state.count.x += uint(ZEROS ? size == 0u : size != 0u && !skipped);
}

void merge(inout State state, const State other) {
    state.count = vka_add64(state.count, other.count);
}

Bits finish(const State state, const uint result) {
    bool none = state.count == uvec2(0);
    return COUNTS ? state.count : Bits(none == ZEROS, 0);
}

#include <vkarray/skeletons.glsl>
