// Variance about a mean that is known.

#include "squaring.glsl"

layout(constant_id = 0) const bool ROOT = false;
// Whether the second input is the elements' mean. That was rounded, so the deviations' own mean is taken out. Otherwise
// the elements are deviations already.
layout(constant_id = 1) const bool RECENTRE = false;
// Keep the rounding errors of the squares, and of adding them within blocks.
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
    Real sum;
    Pair squares;
    uint count;
    Shared bits;
    Real factor;
};

Shared joined(const Shared a, const Shared b) { return Shared(a.in_all & b.in_all, a.in_any | b.in_any); }

State start() { return State(Pair(0), Pair(0), uvec2(0), OF_NONE, FIRST_POWER); }

Block open_block(const State state) { return Block(Real(0), Pair(0), 0u, state.bits, vka_pow2(state.power)); }

void add(inout Block block, const uint lane, const bool valid) {
    Bits bits = vka_element(lane);
    Real x = vka_real(bits), mean = RECENTRE ? vka_real(vka_element_of(1u, lane)) : Real(0);
    bool kept = counts(x, valid);
    Real deviation = RECENTRE ? scaled_sum(x, block.factor, -(mean * block.factor)) : x * block.factor;
    deviation = kept ? deviation : Real(0);
    // The sum matters only where deviations are a few units in the last place, and then it is exact.
    block.sum += deviation;
    if (COMPENSATED) merge_totals(block.squares, vka_two_product(deviation, deviation));
    if (!COMPENSATED) block.squares.x = fma(deviation, deviation, block.squares.x);
    block.count += uint(kept);
    Shared own = Shared(kept ? Pattern(bits) : OF_NONE.in_all, kept ? Pattern(bits) : OF_NONE.in_any);
    if (RECENTRE) block.bits = joined(block.bits, own);
}

void rescale(inout State state, const int power) {
    Real factor = rescaling(state.power, power);
    state.sum *= factor;
    state.squares = times_squared(state.squares, factor);
    state.power = power;
}

bool suits(const State trial, inout State state) {
    // No element is smaller than this, and constant data is just this.
    Real centre = RECENTRE ? vka_real(Bits(trial.bits.in_all)) * vka_pow2(state.power) : Real(0);
    int power = trial.count.x == 0u ? state.power : next_power(centre * centre + trial.squares.x, state.power);
    if (power == state.power) return true;
    rescale(state, power);
    return false;
}

void admit(inout State state, const uint lane) {
    Real x = vka_real(vka_element(lane));
    Real mean = RECENTRE ? vka_real(vka_element_of(1u, lane)) : Real(0);
    Real larger = max(vka_abs(x), vka_abs(mean));
    if (counts(x, true) && !is_in_window(larger, state.power)) rescale(state, power_for(larger, state.squares.x, state.power));
}

void close_block(inout State state, const Block block, const uint count) {
    if (RECENTRE) vka_accumulate(state.sum, block.sum);
    merge_totals(state.squares, block.squares);
    state.count = grown(state.count, block.count, count);
    state.bits = block.bits;
}

void merge(inout State state, State other) {
    // The power of a state with no elements says nothing.
    int power = min(state.count == uvec2(0) ? other.power : state.power, other.count == uvec2(0) ? state.power : other.power);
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
