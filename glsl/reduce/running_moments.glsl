// Mean and variance in one pass. Each block is measured from the running mean, which is held as a
// pair, so neither an offset nor an outlier cancels: the first block starts from its own first
// element, and later ones can move the mean only part of the way.
#include "squaring.glsl"

// Whether the mean itself is wanted, even if it is not finite.
layout(constant_id = 1) const bool WITH_MEAN = false;
// Whether the mean is taken to be zero.
layout(constant_id = 6) const bool ABOUT_ZERO = false;

// The mean and the squares are those of the elements times 2^power.
struct Moments {
    Pair mean;
    // Of the deviations from the mean.
    Pair squares;
    uvec2 count;
    int power;
    // The sum of the elements that are not finite, which is then the mean. An f32 holds it for f64 too.
    float unbounded;
};

// Deviations of the elements times `factor` from `centre`, and their squares.
struct MomentBlock {
    Real factor;
    Real centre;
    bool needs_centre;
    Real sum;
    Real squares;
    uint count;
    // The size of the largest element.
    uint largest;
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

// Zero, an infinity or a NaN between Real and f32. It goes by the bits, as a driver may assume finite values.
float narrowed(const Real x) {
    return uintBitsToFloat(VKA_REAL == 32 ? vka_top(x) : vka_is_nan(x) ? 0x7fc00000u : vka_top(x) & 0xff800000u);
}

Real widened(const float x) {
    uint bits = floatBitsToUint(x);
    return vka_with_top(Real(0), (bits & ~VKA_SIGN) == 0u ? 0u : bits | VKA_EXPONENT_MASK | (bits & 0x400000u) >> 3);
}

Moments no_moments() { return Moments(Pair(0), Pair(0), uvec2(0), FIRST_POWER, 0.0); }

MomentBlock open_block(const Moments state) {
    return MomentBlock(vka_pow2(state.power), state.mean.x, !ABOUT_ZERO && state.count.x == 0u, Real(0), Real(0), 0u, 0u, Real(0));
}

Real deviation_in(const MomentBlock block, const Pair x) {
    Real deviation = ABOUT_ZERO ? x.x * block.factor : scaled_sum(x.x, block.factor, -block.centre);
    return INTEGERS ? deviation + x.y * block.factor : deviation;
}

void add(inout MomentBlock block, const uint lane, const bool valid) {
    Pair x = element(lane);
    bool kept = counts(x.x, valid);
    block.centre = block.needs_centre && kept ? x.x * block.factor : block.centre;
    block.needs_centre = SKIPS && block.needs_centre && !kept;
    Real deviation = kept ? deviation_in(block, x) : Real(0);
    block.sum += deviation;
    block.squares = fma(deviation, deviation, block.squares);
    block.count += uint(kept);
    block.largest = max(block.largest, kept ? size_of(x.x) : 0u);
    if (WITH_MEAN) block.unbounded += mix(x.x, Real(0), any(bvec2(!kept, vka_is_finite(x.x))));
}

bool is_blank(const Moments state) { return all(equal(Pair(state.mean.x, state.squares.x), Pair(0))); }

void rescale(inout Moments state, const int power) {
    Real factor = rescaling(state.power, power);
    state.mean *= factor;
    state.squares = times_squared(state.squares, factor);
    state.power = power;
}

bool suits(inout Moments state, const MomentBlock block) {
    int power = INTEGERS ? state.power : power_for(block.largest, state.power, is_blank(state));
    bool is_same = power == state.power;
    if (!is_same) rescale(state, power);
    return is_same;
}

void close_block(inout Moments state, const MomentBlock block, const uint count) {
    uint before = state.count.x;
    state.count = grown(state.count, block.count, count);
    if (WITH_MEAN) state.unbounded += narrowed(block.unbounded);
    if (ABOUT_ZERO) {
        vka_accumulate(state.squares, block.squares);
        return;
    }
    // From the centre to the running mean, which is `rest` further on.
    Real rest = state.mean.y;
    Real sum = block.sum - Real(int(state.count.x - before)) * rest;
    Real move = vka_near_quotient(sum, Real(int(max(state.count.x, 1u))));
    vka_accumulate(state.squares, block.squares - fma(sum, move, rest * (block.sum + sum)));
    state.mean = vka_two_sum(block.centre, rest + move);
}

void merge(inout Moments state, Moments other) {
    if (state.count == uvec2(0)) {
        state = other;
    } else if (other.count != uvec2(0)) {
        int power = common_power(ivec2(state.power, other.power), bvec2(is_blank(state), is_blank(other)));
        rescale(state, power);
        rescale(other, power);
        uvec2 count = vka_add64(state.count, other.count);
        Real gap = (other.mean.x - state.mean.x) + (other.mean.y - state.mean.y);
        // Moving from the larger side keeps the error of the move small.
        bool larger = vka_less64(state.count, other.count);
        Pair from = larger ? other.mean : state.mean;
        Real move = gap * vka_near_quotient(real_count(larger ? state.count : other.count), real_count(count));
        merge_totals(state.squares, other.squares);
        if (!ABOUT_ZERO) {
            vka_accumulate(state.squares, gap * move * real_count(larger ? other.count : state.count));
            state.mean = vka_two_sum(from.x, larger ? from.y - move : from.y + move);
        }
        state.count = count;
        state.unbounded += other.unbounded;
    }
}

Real mean_of(const Moments moments) {
    Real unbounded = widened(moments.unbounded);
    Real mean = vka_is_finite(unbounded) ? scaled_mean(moments.mean.x, vka_pow2(-moments.power)) : unbounded;
    return moments.count == uvec2(0) ? vka_nan() : mean;
}

Wide variance_of(const Moments moments) {
    // An infinite element has no finite deviation from the mean.
    bool is_lost = !vka_is_finite(moments.mean.x) || (ABOUT_ZERO && vka_is_nan(moments.squares.x));
    return variance(is_lost ? Pair(vka_nan()) : infinite_unless_finite(moments.squares), moments.power, moments.count, false);
}
