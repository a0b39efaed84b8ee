// The sums of two inputs, each as in reduce/sum.glsl.
#include "../reduce/floats.glsl"

struct State {
    Pair first;
    Pair second;
};

#define Block Pair

State start() { return State(Pair(0), Pair(0)); }

Block open_block(const State state) { return Pair(0); }

void add(inout Block block, const uint lane, const bool valid) {
    block += valid ? Pair(vka_real(vka_element(lane)), vka_real(vka_element_of(1u, lane))) : Pair(0);
}

void close_block(inout State state, const Block block, const uint count) {
    vka_accumulate(state.first, block.x);
    vka_accumulate(state.second, block.y);
}

void merge(inout State state, const State other) {
    merge_totals(state.first, other.first);
    merge_totals(state.second, other.second);
}

Bits finish(const State state, const uint result) { return vka_bits(vka_total(result == 0u ? state.first : state.second)); }

#include <vkarray/skeletons.glsl>
