// A sum of exponentials. The greatest element is kept apart, so that the logarithm of 1 and a tiny rest stays accurate.
#include "floats.glsl"
#include <vkarray/math.glsl>

// What it finishes: the logarithm of the sum; or the greatest element, and then what a softmax or its logarithm needs.
const uint LOGSUMEXP = 0, SOFTMAX = 1, LOG_SOFTMAX = 2;
layout(constant_id = 0) const uint WANTED = LOGSUMEXP;

// `rest` is the sum of exp(x - base) over the other elements. The base trails the top by up to 1: if it followed every
// small rise, the roundings of all those rescalings would add up.
struct State {
    Real top;
    Real base;
    Pair rest;
};

// A block needs no base of its own, as it measures from its top.
struct Block {
    Real top;
    Real rest;
};

Real lowest() { return vka_neg(vka_infinity()); }

// Equal infinities are no distance apart.
Real gap(const Real a, const Real b) { return a == b ? Real(0) : a - b; }

State start() { return State(lowest(), lowest(), Pair(0)); }

Block open_block(const State state) { return Block(lowest(), Real(0)); }

void add(inout Block block, const uint lane, const bool valid) {
    Real given = vka_real(vka_element(lane)), x = counts(given, valid) ? given : lowest();
    Real ratio = vka_exp(vka_neg(vka_abs(x == block.top ? Real(0) : x - block.top)));
    bool rises = x > block.top;
    block.rest = block.rest * (rises ? ratio : Real(1)) + ratio;
    block.top = rises ? x : block.top;
}

void merge(inout State state, const State other) {
    bool rises = other.top > state.base + Real(1), is_higher = other.top > state.top;
    State kept = rises ? other : state, moved = rises ? state : other;
    merge_totals(kept.rest, moved.rest * vka_exp(gap(moved.base, kept.base)));
    vka_accumulate(kept.rest, vka_exp(gap(is_higher ? state.top : other.top, kept.base)));
    state = State(is_higher ? other.top : state.top, kept.base, kept.rest);
}

void close_block(inout State state, const Block block, const uint count) {
    merge(state, State(block.top, block.top, Pair(block.rest, 0)));
}

Bits finish(const State state, const uint result) {
    Real rest = vka_total(state.rest) * vka_exp(gap(state.base, state.top));
    if (WANTED == LOGSUMEXP) return vka_bits(state.top + vka_log1p(rest));
    if (result == 0u) return vka_bits(state.top);
    Real norm = WANTED == SOFTMAX ? vka_divide(Real(1), Real(1) + rest) : vka_log1p(rest);
    return vka_bits(vka_is_finite(state.top) ? norm : vka_nan());
}

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
