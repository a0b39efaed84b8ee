#version 450
// Several statistics of f32 from one read: the sum, the mean, the variance, its root, the least and the greatest element. Only the states
// that are wanted take any elements.
#define VKA_REAL 32
#include "running_moments.glsl"
#include "extremes.glsl"

layout(constant_id = 14) const bool WANTS_SUM = false;
layout(constant_id = 15) const bool WANTS_MOMENTS = false;
layout(constant_id = 16) const bool WANTS_EXTREMES = false;

struct State {
    Pair sum;
    Moments moments;
    Extremes extremes;
};

struct Block {
    Real sum;
    MomentBlock moments;
    Extremes extremes;
};

State start() { return State(Pair(0), no_moments(), no_extremes()); }

Block open_block(const State state) { return Block(Real(0), open_block(state.moments), state.extremes); }

void add(inout Block block, const uint lane, const bool valid) {
    Real x = vka_real(vka_element(lane));
    if (WANTS_SUM) block.sum += counts(x, valid) ? x : Real(0);
    if (WANTS_MOMENTS) add(block.moments, lane, valid);
    if (WANTS_EXTREMES) add(block.extremes, lane, valid);
}

bool suits(const State trial, inout State state) { return !WANTS_MOMENTS || suits(trial.moments, state.moments); }

void admit(inout State state, const uint lane) {
    if (WANTS_MOMENTS) admit(state.moments, lane);
}

void close_block(inout State state, const Block block, const uint count) {
    if (WANTS_SUM) vka_accumulate(state.sum, block.sum);
    if (WANTS_MOMENTS) close_block(state.moments, block.moments, count);
    state.extremes = block.extremes;
}

void merge(inout State state, const State other) {
    if (WANTS_SUM) merge_totals(state.sum, other.sum);
    if (WANTS_MOMENTS) merge(state.moments, other.moments);
    if (WANTS_EXTREMES) merge(state.extremes, other.extremes);
}

Bits finish(const State state, const uint result) {
    if (result >= 4u) return extreme_of(state.extremes, result == 5u);
    if (result >= 2u) return vka_bits(spread(variance_of(state.moments), result == 3u));
    return vka_bits(result == 0u ? vka_total(state.sum) : mean_of(state.moments));
}

#include <vkarray/skeletons.glsl>
