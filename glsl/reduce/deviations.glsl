// Variance from elements that are already deviations from a mean.

#include "floats.glsl"

layout(constant_id = 0) const bool ROOT = false;
// The mean was rounded, so the deviations' own mean is taken out.
layout(constant_id = 1) const bool RECENTRE = false;

struct State {
    Pair sum;
    Pair squares;
    uvec2 count;
};

struct Block {
    Real sum;
    Real squares;
    uint count;
};

State start() { return State(Pair(0), Pair(0), uvec2(0)); }

Block open_block(const State state) { return Block(Real(0), Real(0), 0u); }

void add(inout Block block, const uint lane, const bool valid) {
    Real x = vka_real(vka_element(lane));
    bool kept = counts(x, valid);
    Real deviation = kept ? x : Real(0);
    block.sum += deviation;
    block.squares = fma(deviation, deviation, block.squares);
    block.count += uint(kept);
}

void close_block(inout State state, const Block block, const uint count) {
    if (RECENTRE) vka_accumulate(state.sum, block.sum);
    vka_accumulate(state.squares, block.squares);
    state.count = grown(state.count, block.count, count);
}

void merge(inout State state, const State other) {
    if (RECENTRE) merge_totals(state.sum, other.sum);
    merge_totals(state.squares, other.squares);
    state.count = vka_add64(state.count, other.count);
}

Bits finish(const State state, const uint result) {
    Real squares = vka_round(state.squares), sum = vka_round(state.sum);
    if (RECENTRE) squares -= sum * (sum / real_count(state.count));
    return vka_bits(spread(squares, state.count, ROOT));
}

#include <vkarray/skeletons.glsl>
