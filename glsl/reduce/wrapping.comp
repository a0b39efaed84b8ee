#version 450
// Sum or product of integers, modulo 2^64.

#include <vkarray/accumulator.glsl>

layout(constant_id = 0) const bool PRODUCT = false;

struct State {
    uvec2 total;
};

State start() { return State(uvec2(PRODUCT ? 1u : 0u, 0)); }

void add(inout State state, const Bits x) {
    state.total = PRODUCT ? vka_mul64(state.total, x) : vka_add64(state.total, x);
}

void merge(inout State state, const State other) { add(state, other.total); }

Bits finish(const State state, const uint result) { return state.total; }

#define VKA_RESTORES
State restore(const Bits result) { return State(result); }

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
