// Mean and variance in one pass. Each block is measured from the running mean, which is held as a
// pair, so neither an offset nor an outlier cancels: the first block starts from its own first
// element, and later ones can move the mean only part of the way.
//
// Elements are scaled down first. The mean of finite ones then stays finite, and a block's squares, which
// can be 16 times the variance's, overflow no sooner.
#include "floats.glsl"

const Real SCALE = Real(4), BLOCK_LENGTH = Real(16);

// Whether the mean itself is wanted, even if it is not finite.
layout(constant_id = 1) const bool WITH_MEAN = false;

struct Moments {
    Pair mean;
    // Of the deviations from the mean.
    Pair squares;
    uvec2 count;
    // The plain sum of the elements that are not finite, which is then the mean.
    Real unbounded;
};

// Deviations from `centre`, and their squares.
struct MomentBlock {
    Real centre;
    bool needs_centre;
    // Over BLOCK_LENGTH, so that it cannot overflow.
    Real sum;
    Real squares;
    uint count;
    Real unbounded;
};

#if VKA_REAL == 64
// The input is 64-bit integers, which one f64 cannot hold.
layout(constant_id = 2) const bool INTEGERS = false;
layout(constant_id = 3) const bool SIGNED = false;

Pair element(const uint lane) {
    Bits bits = vka_element(lane);
    if (!INTEGERS) return Pair(vka_real(bits), 0);
    Real upper = SIGNED ? Real(int(bits.y)) : Real(bits.y);
    return vka_ordered_sum(upper * 4294967296.0LF, Real(bits.x));
}
#else
const bool INTEGERS = false;
Pair element(const uint lane) { return Pair(vka_real(vka_element(lane)), 0); }
#endif

Moments no_moments() { return Moments(Pair(0), Pair(0), uvec2(0), Real(0)); }

MomentBlock open_block(const Moments state) {
    return MomentBlock(state.mean.x, state.count.x == 0u, Real(0), Real(0), 0u, Real(0));
}

void add(inout MomentBlock block, const uint lane, const bool valid) {
    Pair x = element(lane);
    bool kept = counts(x.x, valid);
    block.centre = block.needs_centre && kept ? x.x * (Real(1) / SCALE) : block.centre;
    block.needs_centre = SKIPS && block.needs_centre && !kept;
    Real deviation = scaled_sum(x.x, Real(1) / SCALE, -block.centre);
    if (INTEGERS) deviation += x.y * (Real(1) / SCALE);
    deviation = kept ? deviation : Real(0);
    block.sum = scaled_sum(deviation, Real(1) / BLOCK_LENGTH, block.sum);
    block.squares = fma(deviation, deviation, block.squares);
    block.count += uint(kept);
    if (WITH_MEAN) block.unbounded += mix(x.x, Real(0), any(bvec2(!kept, vka_is_finite(x.x))));
}

Real in_blocks(const uint count) { return Real(int(count)) * (Real(1) / BLOCK_LENGTH); }

void close_block(inout Moments state, const MomentBlock block, const uint count) {
    uint before = state.count.x;
    state.count = grown(state.count, block.count, count);
    // From the centre to the running mean, which is `rest` further on.
    Real rest = state.mean.y;
    Real sum = block.sum - in_blocks(state.count.x - before) * rest;
    Real move = vka_near_quotient(sum, in_blocks(max(state.count.x, 1u)));
    vka_accumulate(state.squares, fma(fma(sum, move, rest * (block.sum + sum)), -BLOCK_LENGTH, block.squares));
    state.mean = vka_two_sum(block.centre, rest + move);
    state.unbounded += block.unbounded;
}

void merge(inout Moments state, const Moments other) {
    if (state.count == uvec2(0)) {
        state = other;
    } else if (other.count != uvec2(0)) {
        uvec2 count = vka_add64(state.count, other.count);
        Real gap = (other.mean.x - state.mean.x) + (other.mean.y - state.mean.y);
        // Moving from the larger side keeps the error of the move small.
        bool larger = vka_less64(state.count, other.count);
        Pair from = larger ? other.mean : state.mean;
        Real move = gap * vka_near_quotient(real_count(larger ? state.count : other.count), real_count(count));
        merge_totals(state.squares, other.squares);
        vka_accumulate(state.squares, gap * move * real_count(larger ? other.count : state.count));
        state.mean = vka_two_sum(from.x, larger ? from.y - move : from.y + move);
        state.count = count;
        state.unbounded += other.unbounded;
    }
}

Real mean_of(const Moments moments) {
    Real mean = vka_is_finite(moments.unbounded) ? scaled_mean(moments.mean.x, SCALE) : moments.unbounded;
    return moments.count == uvec2(0) ? vka_nan() : mean;
}

// The variance, or its root.
Real spread_of(const Moments moments, const bool root) {
    // An infinite element has no finite deviation.
    Pair squares = vka_is_finite(moments.mean.x) ? infinite_unless_finite(moments.squares) : Pair(vka_nan());
    return spread(squares, moments.count, root, false) * (root ? SCALE : SCALE * SCALE);
}
