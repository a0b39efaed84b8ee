// What normalising a row needs. An element x becomes ((x * factor - centre.x) - centre.y) * inverse, where the factor is a
// power of two that keeps each step in range. For a derivative, it has a second input h, and also gives the means of h and
// of h times the normalised elements.
#include "../reduce/running_moments.glsl"

layout(constant_id = 0) const bool WITH_SEED = false;
// Whether the variance, times the square of the factor, is given in place of the inverse.
layout(constant_id = 7) const bool GIVES_VARIANCE = false;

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
    block.seeds += valid ? Pair(seed, seed * deviation_in(block.moments, element(lane))) : Pair(0);
}

bool suits(inout State state, const Block block) {
    int before = state.moments.power;
    bool is_same = suits(state.moments, block.moments);
    if (WITH_SEED) state.seeds.y *= rescaling(before, state.moments.power);
    return is_same;
}

// Sums of seeds that were taken about `centre` at `power`, as they are about the mean of `to` at its power.
Pair moved(const Pair seeds, const Pair centre, const int power, const Moments to) {
    Real factor = rescaling(power, to.power);
    return Pair(seeds.x, seeds.y * factor + seeds.x * ((centre.x * factor - to.mean.x) + (centre.y * factor - to.mean.y)));
}

void close_block(inout State state, const Block block, const uint count) {
    Pair before = state.moments.mean, centre = Pair(block.moments.centre, 0);
    close_block(state.moments, block.moments, count);
    int power = state.moments.power;
    if (WITH_SEED) state.seeds = moved(state.seeds, before, power, state.moments) + moved(block.seeds, centre, power, state.moments);
}

void merge(inout State state, const State other) {
    Moments ours = state.moments, theirs = other.moments;
    merge(state.moments, theirs);
    if (WITH_SEED) state.seeds = moved(state.seeds, ours.mean, ours.power, state.moments) + moved(other.seeds, theirs.mean, theirs.power, state.moments);
}

Bits finish(const State state, const uint result) {
    // The most that the factor may leave of the mean's exponent. Only constant data is that far from zero beside its spread.
    const int FAR = 60;
    Moments moments = state.moments;
    Wide eps = Wide(vka_real(Bits(vka_argument_at(0u), vka_argument_at(1u))), int(vka_argument_at(2u)));
    Wide variance = variance_of(moments);
    variance = plus(apart(variance.value, variance.exponent), apart(eps.value, eps.exponent));
    // Integers are not multiplied, which would round them.
    int size = INTEGERS ? 0 : max(variance.exponent >> 1, apart(moments.mean.x, -moments.power).exponent - FAR);
    int power = invertible(-size);
    if (result == 0u) return vka_bits(vka_pow2(power));
    if (result < 3u) return vka_bits(vka_scale(moments.mean[(result - 1u) % 2u], power - moments.power));
    if (GIVES_VARIANCE) return vka_bits(vka_scale(variance.value, variance.exponent + 2 * power));

    Wide inverse = over(Wide(Real(1), 0), root_of(variance));
    if (result == 3u) return vka_bits(vka_scale(inverse.value, min(inverse.exponent - power, VKA_BIAS - 1)));
    Real sum = result == 4u ? state.seeds.x : joined(times(apart(state.seeds.y, -moments.power), inverse));
    return vka_bits(vka_divide(sum, real_count(moments.count)));
}
