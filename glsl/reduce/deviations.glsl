// Variance from elements that are already deviations from a mean.

#include "floats.glsl"

layout(constant_id = 0) const bool ROOT = false;
// The mean was rounded, so the deviations' own mean is taken out.
layout(constant_id = 1) const bool RECENTRE = false;
// Keep the rounding errors of the squares, and of the additions within blocks.
layout(constant_id = 2) const bool COMPENSATED = false;

#if VKA_REAL == 64
#define Pattern uvec2
#else
#define Pattern uint
#endif

// The bits that are set in every deviation, and in any.
struct Shared {
    Pattern in_all;
    Pattern in_any;
};

const Shared OF_NONE = Shared(Pattern(~0u), Pattern(0));

struct State {
    Pair sum;
    Pair squares;
    uvec2 count;
    Shared bits;
};

struct Block {
    Pair sum;
    Pair squares;
    uint count;
    Shared bits;
};

Shared joined(const Shared a, const Shared b) { return Shared(a.in_all & b.in_all, a.in_any | b.in_any); }

State start() { return State(Pair(0), Pair(0), uvec2(0), OF_NONE); }

Block open_block(const State state) { return Block(Pair(0), Pair(0), 0u, state.bits); }

void add(inout Block block, const uint lane, const bool valid) {
    Bits bits = vka_element(lane);
    bool kept = counts(vka_real(bits), valid);
    Real deviation = kept ? vka_real(bits) : Real(0);
    add_in_block(block.sum, deviation, COMPENSATED);
    if (COMPENSATED) merge_totals(block.squares, vka_two_product(deviation, deviation));
    if (!COMPENSATED) block.squares.x += deviation * deviation;
    block.count += uint(kept);
    Shared own = Shared(kept ? Pattern(bits) : OF_NONE.in_all, kept ? Pattern(bits) : OF_NONE.in_any);
    if (RECENTRE) block.bits = joined(block.bits, own);
}

void close_block(inout State state, const Block block, const uint count) {
    if (RECENTRE) merge_totals(state.sum, block.sum);
    merge_totals(state.squares, block.squares);
    state.count = grown(state.count, block.count, count);
    state.bits = block.bits;
}

void merge(inout State state, const State other) {
    if (RECENTRE) merge_totals(state.sum, other.sum);
    merge_totals(state.squares, other.squares);
    state.count = vka_add64(state.count, other.count);
    if (RECENTRE) state.bits = joined(state.bits, other.bits);
}

Bits finish(const State state, const uint result) {
    Pair squares = state.squares;
    Pair excess = vka_multiply(vka_two_sum(state.sum.x, state.sum.y), share(state.sum, state.count));
    if (RECENTRE) merge_totals(squares, -excess);
    squares = infinite_unless_finite(squares);
    // However the mean was rounded, constant data has no variance.
    if (RECENTRE && state.bits.in_all == state.bits.in_any) squares = Pair(0);
    // Only from an infinite mean is no deviation finite, and then none means anything.
    bool is_lost = RECENTRE && !vka_is_finite(vka_real(Bits(state.bits.in_all)));
    if (is_lost || vka_is_nan(state.squares.x)) squares = Pair(vka_nan());
    return vka_bits(spread(squares, state.count, ROOT, COMPENSATED));
}

#include <vkarray/skeletons.glsl>
