// Sum and mean. A block is added plainly, and blocks are added with their rounding errors kept, so
// the error is that of one block whatever the length.

#include "floats.glsl"

layout(constant_id = 0) const bool MEAN = false;
// Keep the rounding errors within blocks too.
layout(constant_id = 1) const bool COMPENSATED = false;

struct State {
    Pair sum;
    uvec2 count;
};

struct Block {
    Pair sum;
    uint count;
};

State start() { return State(Pair(0), uvec2(0)); }

Block open_block(const State state) { return Block(Pair(0), 0u); }

void add(inout Block block, const uint lane, const bool valid) {
    Real x = vka_real(vka_element(lane));
    bool kept = counts(x, valid);
    if (COMPENSATED) {
        vka_accumulate(block.sum, kept ? x : Real(0));
    } else {
        block.sum.x += kept ? x : Real(0);
    }
    block.count += uint(kept);
}

void close_block(inout State state, const Block block, const uint count) {
    vka_accumulate(state.sum, block.sum.x);
    if (COMPENSATED) state.sum.y += block.sum.y;
    state.count = grown(state.count, block.count, count);
}

void merge(inout State state, const State other) {
    merge_totals(state.sum, other.sum);
    state.count = vka_add64(state.count, other.count);
}

Bits finish(const State state, const uint result) {
    return vka_bits(MEAN ? average(state.sum, state.count, COMPENSATED) : vka_total(state.sum));
}

#include <vkarray/skeletons.glsl>
