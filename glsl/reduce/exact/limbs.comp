#version 450
// The exact sum or mean of fewer than 2^32 f32, in registers. It needs no ledger.

#define VKA_BLOCKS
#define VKA_MASKS
#include <vkarray/accumulator.glsl>
#include "limb_rounding.glsl"

layout(constant_id = 0) const bool IS_MEAN = false;

struct State {
    int limbs[LIMBS];
    uint unbounded;
    uint count;
};

#define Block State

State start() {
    State state;
    EACH_LIMB state.limbs[limb] = 0;
    state.unbounded = state.count = 0u;
    return state;
}

Block open_block(const State state) { return state; }

void add(inout Block block, const uint lane, const bool valid) {
    Addend x = addend(vka_element(lane).x, valid);
    block.unbounded |= x.unbounded;
    block.count += uint(x.is_kept);
    AT_FIRST_LIMB(x, block.limbs[limb] += x.low & is_here; block.limbs[limb + 1u] += x.high & is_here)
}

void close_block(inout State state, const Block block, const uint count) {
    state = block;
    PASS_CARRIES_ON(state.limbs)
}

void merge(inout State state, const State other) {
    EACH_LIMB state.limbs[limb] += other.limbs[limb];
    PASS_CARRIES_ON(state.limbs)
    state.unbounded |= other.unbounded;
    state.count += other.count;
}

Bits finish(const State state, const uint result) { return total(state.limbs, state.unbounded, state.count, IS_MEAN); }

#include <vkarray/skeletons.glsl>
