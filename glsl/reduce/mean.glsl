// The mean: a sum, as in sum.glsl, over a count. Once a block's sum is large, all is scaled down so far that finite
// elements cannot overflow it.
#include "floats.glsl"

#define VKA_RETRIES

// Keep the rounding errors within blocks too.
layout(constant_id = 1) const bool COMPENSATED = false;

// The exponent that leaves room for any number of elements.
const int ROOM = 68;

// The sum is that of the elements times `factor`, which is 1 or 2^-ROOM.
struct State {
    Pair sum;
    Real factor;
    uvec2 count;
};

struct Block {
    Pair sum;
    Real factor;
    uint count;
};

State start() { return State(Pair(0), Real(1), uvec2(0)); }

Block open_block(const State state) { return Block(Pair(0), state.factor, 0u); }

void add(inout Block block, const uint lane, const bool valid) {
    Real x = vka_real(vka_element(lane));
    bool kept = counts(x, valid);
    Real term = kept ? x : Real(0);
    if (COMPENSATED) vka_accumulate(block.sum, term * block.factor);
    if (!COMPENSATED) block.sum.x = scaled_sum(term, block.factor, block.sum.x);
    block.count += uint(kept);
}

// The sum, for a factor that is no greater than the state's.
Pair sum_at(const State state, const Real factor) { return state.sum * (factor == state.factor ? Real(1) : factor); }

bool suits(inout State state, const Block block) {
    bool fits = any(bvec2(vka_exponent(block.sum.x) < VKA_BIAS - ROOM, state.factor != Real(1)));
    Real factor = fits ? state.factor : vka_pow2(-ROOM);
    state = State(sum_at(state, factor), factor, state.count);
    return fits;
}

void close_block(inout State state, const Block block, const uint count) {
    add_block(state.sum, block.sum, COMPENSATED);
    state.count = grown(state.count, block.count, count);
}

void merge(inout State state, const State other) {
    Real factor = min(state.factor, other.factor);
    state = State(sum_at(state, factor), factor, vka_add64(state.count, other.count));
    merge_totals(state.sum, sum_at(other, factor));
}

Bits finish(const State state, const uint result) {
    Real mean = average(state.sum, state.count, COMPENSATED);
    return vka_bits(state.factor == Real(1) ? mean : scaled_mean(mean, vka_pow2(ROOM)));
}

#include <vkarray/skeletons.glsl>
