// The count, the mean, the standard deviation and the extremes.
#include "running_moments.glsl"
#include "extremes.glsl"

struct State {
    Moments moments;
    Extremes extremes;
};

struct Block {
    MomentBlock moments;
    Extremes extremes;
};

State start() { return State(no_moments(), no_extremes()); }

Block open_block(const State state) { return Block(open_block(state.moments), state.extremes); }

void add(inout Block block, const uint lane, const bool valid) {
    add(block.moments, lane, valid);
    add(block.extremes, lane, valid);
}

bool suits(inout State state, const Block block) { return suits(state.moments, block.moments); }

void close_block(inout State state, const Block block, const uint count) {
    close_block(state.moments, block.moments, count);
    state.extremes = block.extremes;
}

void merge(inout State state, const State other) {
    merge(state.moments, other.moments);
    merge(state.extremes, other.extremes);
}

// The extremes say which elements were not finite, so no element has to be tested.
Real mean_of(const State state) {
    Moments moments = state.moments;
    Pair ends = Pair(vka_real(extreme_of(state.extremes, false)), vka_real(extreme_of(state.extremes, true)));
    if (FLOAT_KEYS) moments.unbounded = narrowed((vka_is_finite(ends.x) ? Real(0) : ends.x) + (vka_is_finite(ends.y) ? Real(0) : ends.y));
    return mean_of(moments);
}

Bits finish(const State state, const uint result) {
    if (result == 0u) return state.moments.count;
    if (result >= 3u) return extreme_of(state.extremes, result == 4u);
    return vka_bits(result == 1u ? mean_of(state) : spread(variance_of(state.moments), true));
}

#include <vkarray/skeletons.glsl>
