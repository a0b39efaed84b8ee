// The mean: a sum, as in sum.glsl, over a count. A second, plain sum is scaled down so far that
// finite elements cannot overflow it, and stands in when the first has overflowed.
#include "floats.glsl"

// Keep the rounding errors within blocks too.
layout(constant_id = 1) const bool COMPENSATED = false;

// The power of two that leaves room for any number of elements.
const int ROOM = 64;

struct State {
    Pair sum;
    Real scaled;
    uvec2 count;
};

struct Block {
    Pair sum;
    Real scaled;
    uint count;
};

State start() { return State(Pair(0), Real(0), uvec2(0)); }

Block open_block(const State state) { return Block(Pair(0), state.scaled, 0u); }

void add(inout Block block, const uint lane, const bool valid) {
    Real x = vka_real(vka_element(lane));
    bool kept = counts(x, valid);
    Real term = kept ? x : Real(0);
    add_in_block(block.sum, term, COMPENSATED);
    block.scaled = scaled_sum(term, vka_pow2(-ROOM), block.scaled);
    block.count += uint(kept);
}

void close_block(inout State state, const Block block, const uint count) {
    add_block(state.sum, block.sum, COMPENSATED);
    state.scaled = block.scaled;
    state.count = grown(state.count, block.count, count);
}

void merge(inout State state, const State other) {
    merge_totals(state.sum, other.sum);
    state.scaled += other.scaled;
    state.count = vka_add64(state.count, other.count);
}

Bits finish(const State state, const uint result) {
    bool fits = vka_is_finite(vka_total(state.sum));
    Real mean = average(fits ? state.sum : Pair(state.scaled, 0), state.count, COMPENSATED);
    return vka_bits(fits ? mean : scaled_mean(mean, vka_pow2(ROOM)));
}

#include <vkarray/skeletons.glsl>
