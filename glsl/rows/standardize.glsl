// What standardizing a row needs: its mean in two parts, and 1 / sqrt(variance + eps). For a derivative, it has a second
// input h, and also gives the means of h and of h times the standardized elements.
#include "../reduce/running_moments.glsl"

layout(constant_id = 0) const bool WITH_SEED = false;

// The sums of h, and of h times the deviations: from the running mean, or in a block from its centre.
struct State {
    Moments moments;
    Pair seeds;
};

struct Block {
    MomentBlock moments;
    Pair seeds;
};

State start() { return State(no_moments(), Pair(0)); }

Block open_block(const State state) { return Block(open_block(state.moments), Pair(0)); }

void add(inout Block block, const uint lane, const bool valid) {
    add(block.moments, lane, valid);
    if (!WITH_SEED) return;
    Real seed = vka_real(vka_element_of(1u, lane));
    Real deviation = scaled_sum(element(lane).x, Real(1) / SCALE, -block.moments.centre);
    block.seeds += valid ? Pair(seed, seed * deviation) : Pair(0);
}

// The same sums about another centre.
Pair moved(const Pair seeds, const Pair from, const Pair to) {
    return Pair(seeds.x, seeds.y + seeds.x * ((from.x - to.x) + (from.y - to.y)));
}

void close_block(inout State state, const Block block, const uint count) {
    Pair before = state.moments.mean;
    close_block(state.moments, block.moments, count);
    if (WITH_SEED) state.seeds = moved(state.seeds, before, state.moments.mean) + moved(block.seeds, Pair(block.moments.centre, 0), state.moments.mean);
}

void merge(inout State state, const State other) {
    Pair before = state.moments.mean;
    merge(state.moments, other.moments);
    if (WITH_SEED) state.seeds = moved(state.seeds, before, state.moments.mean) + moved(other.seeds, other.moments.mean, state.moments.mean);
}

Bits finish(const State state, const uint result) {
    Real eps = vka_real(Bits(vka_argument_at(0u), vka_argument_at(1u))), count = real_count(state.moments.count);
    Real inverse = vka_divide(Real(1), vka_sqrt(spread_of(state.moments, false) + eps));
    if (result < 2u) return vka_bits(state.moments.mean[result % 2u] * SCALE);
    if (result == 2u) return vka_bits(inverse);
    return vka_bits(vka_divide(result == 3u ? state.seeds.x : state.seeds.y * SCALE * inverse, count));
}
