// The sum. A block is added plainly, and blocks are added with their rounding errors kept, so the
// error is that of one block whatever the length.
#include "floats.glsl"

// Keep the rounding errors within blocks too.
layout(constant_id = 1) const bool COMPENSATED = false;

struct State {
    Pair sum;
};

#define Block State

State start() { return State(Pair(0)); }

Block open_block(const State state) { return start(); }

void add(inout Block block, const uint lane, const bool valid) {
    Real x = vka_real(vka_element(lane));
    add_in_block(block.sum, counts(x, valid) ? x : Real(0), COMPENSATED);
}

void close_block(inout State state, const Block block, const uint count) {
    add_block(state.sum, block.sum, COMPENSATED);
}

void merge(inout State state, const State other) { merge_totals(state.sum, other.sum); }

Bits finish(const State state, const uint result) { return vka_bits(vka_total(state.sum)); }

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
