// Variance about a mean that is known.

#include "squaring.glsl"

layout(constant_id = 0) const bool ROOT = false;
// Whether the second input is the elements' mean. That was rounded, so the deviations' own mean is taken out. Otherwise
// the elements are deviations already.
layout(constant_id = 1) const bool RECENTRE = false;
// Keep the rounding errors of the squares, and of the additions within blocks.
layout(constant_id = 2) const bool COMPENSATED = false;

#if VKA_REAL == 64
#define Pattern uvec2
#else
#define Pattern uint
#endif

// The bits that are set in every element, and in any.
struct Shared {
    Pattern in_all;
    Pattern in_any;
};

const Shared OF_NONE = Shared(Pattern(~0u), Pattern(0));

// The sums are those of the deviations times 2^power.
struct State {
    Pair sum;
    Pair squares;
    uvec2 count;
    Shared bits;
    int power;
};

struct Block {
    Pair sum;
    Pair squares;
    uint count;
    Shared bits;
    Real factor;
    // The size of the largest element, or of the mean.
    uint largest;
};

Shared joined(const Shared a, const Shared b) { return Shared(a.in_all & b.in_all, a.in_any | b.in_any); }

State start() { return State(Pair(0), Pair(0), uvec2(0), OF_NONE, FIRST_POWER); }

Block open_block(const State state) { return Block(Pair(0), Pair(0), 0u, state.bits, vka_pow2(state.power), 0u); }

void add(inout Block block, const uint lane, const bool valid) {
    Bits bits = vka_element(lane);
    Real x = vka_real(bits), mean = RECENTRE ? vka_real(vka_element_of(1u, lane)) : Real(0);
    bool kept = counts(x, valid);
    Real deviation = RECENTRE ? x * block.factor - mean * block.factor : x * block.factor;
    deviation = kept ? deviation : Real(0);
    add_in_block(block.sum, deviation, COMPENSATED);
    if (COMPENSATED) merge_totals(block.squares, vka_two_product(deviation, deviation));
    if (!COMPENSATED) block.squares.x = fma(deviation, deviation, block.squares.x);
    block.count += uint(kept);
    block.largest = max(block.largest, kept ? max(size_of(x), size_of(mean)) : 0u);
    Shared own = Shared(kept ? Pattern(bits) : OF_NONE.in_all, kept ? Pattern(bits) : OF_NONE.in_any);
    if (RECENTRE) block.bits = joined(block.bits, own);
}

bool is_blank(const State state) { return state.squares.x == Real(0); }

void rescale(inout State state, const int power) {
    Real factor = rescaling(state.power, power);
    state.sum *= factor;
    state.squares = times_squared(state.squares, factor);
    state.power = power;
}

bool suits(inout State state, const Block block) {
    int power = power_for(block.largest, state.power, is_blank(state));
    bool is_same = power == state.power;
    if (!is_same) rescale(state, power);
    return is_same;
}

void close_block(inout State state, const Block block, const uint count) {
    if (RECENTRE) merge_totals(state.sum, block.sum);
    merge_totals(state.squares, block.squares);
    state.count = grown(state.count, block.count, count);
    state.bits = block.bits;
}

void merge(inout State state, State other) {
    int power = common_power(ivec2(state.power, other.power), bvec2(is_blank(state), is_blank(other)));
    rescale(state, power);
    rescale(other, power);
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
    if (vka_is_nan(state.squares.x)) squares = Pair(vka_nan());
    return vka_bits(spread(variance(squares, state.power, state.count, COMPENSATED), ROOT));
}

#include <vkarray/skeletons.glsl>
