// Variance from elements that are already deviations from a mean.

#include "floats.glsl"

layout(constant_id = 0) const bool ROOT = false;
// The mean was rounded, so the deviations' own mean is taken out.
layout(constant_id = 1) const bool RECENTRE = false;
// Keep the rounding errors of the squares, and of the additions within blocks.
layout(constant_id = 2) const bool COMPENSATED = false;

struct State {
    Pair sum;
    Pair squares;
    uvec2 count;
};

struct Block {
    Pair sum;
    Pair squares;
    uint count;
};

State start() { return State(Pair(0), Pair(0), uvec2(0)); }

Block open_block(const State state) { return Block(Pair(0), Pair(0), 0u); }

void add(inout Block block, const uint lane, const bool valid) {
    Real x = vka_real(vka_element(lane));
    bool kept = counts(x, valid);
    Real deviation = kept ? x : Real(0);
    if (COMPENSATED) {
        vka_accumulate(block.sum, deviation);
        merge_totals(block.squares, vka_two_product(deviation, deviation));
    } else {
        block.sum.x += deviation;
        block.squares.x = fma(deviation, deviation, block.squares.x);
    }
    block.count += uint(kept);
}

void close_block(inout State state, const Block block, const uint count) {
    if (RECENTRE) merge_totals(state.sum, block.sum);
    merge_totals(state.squares, block.squares);
    state.count = grown(state.count, block.count, count);
}

void merge(inout State state, const State other) {
    if (RECENTRE) merge_totals(state.sum, other.sum);
    merge_totals(state.squares, other.squares);
    state.count = vka_add64(state.count, other.count);
}

Bits finish(const State state, const uint result) {
    Pair squares = state.squares;
    Pair excess = vka_multiply(vka_two_sum(state.sum.x, state.sum.y), share(state.sum, state.count));
    if (RECENTRE && vka_is_finite(squares.x)) merge_totals(squares, -excess);
    // The mean was infinite, so no deviation from it means anything.
    if (RECENTRE && !vka_is_finite(state.sum.x)) squares = Pair(vka_nan());
    return vka_bits(spread(squares, state.count, ROOT, COMPENSATED));
}

#include <vkarray/skeletons.glsl>
