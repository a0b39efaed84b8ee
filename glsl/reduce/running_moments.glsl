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
    // The sum of the squared deviations from the mean.
    Pair squares;
    uvec2 count;
    // The power, above two bits for the elements that are not finite. They share a word, as a CPU's time for groups
    // follows the size of a state.
    int marks;
};

// Deviations of the elements times `factor` from `centre`, and their squares.
struct MomentBlock {
    Real factor;
    Real centre;
    bool needs_centre;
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

// The bits for the sum of the elements that are not finite, which is then the mean. Both together stand for NaN.
const int ABOVE = 1, BELOW = 2, UNBOUNDED = ABOVE | BELOW;

int unbounded_marks(const Real x) { return vka_is_finite(x) ? 0 : vka_is_nan(x) ? UNBOUNDED : vka_has_sign(x) ? BELOW : ABOVE; }

int power_of(const Moments moments) { return moments.marks >> 2; }

Moments no_moments() { return Moments(Pair(0), Pair(0), uvec2(0), FIRST_POWER << 2); }

MomentBlock open_block(const Moments state) {
    return MomentBlock(vka_pow2(power_of(state)), state.mean.x, !ABOUT_ZERO && state.count.x == 0u, Real(0), Real(0), 0u, Real(0));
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
    if (WITH_MEAN) block.unbounded += mix(x.x, Real(0), any(bvec2(!kept, vka_is_finite(x.x))));
}

void rescale(inout Moments state, const int power) {
    Real factor = rescaling(power_of(state), power);
    if (!ABOUT_ZERO) state.mean *= factor;
    state.squares = times_squared(state.squares, factor);
    state.marks = power << 2 | state.marks & UNBOUNDED;
}

Real size_of(const Moments state) { return state.mean.x * state.mean.x + state.squares.x; }

bool suits(const Moments trial, inout Moments state) {
    int power = INTEGERS || trial.count.x == 0u ? power_of(state) : next_power(size_of(trial), power_of(state));
    if (power == power_of(state)) return true;
    rescale(state, power);
    return false;
}

void admit(inout Moments state, const uint lane) {
    Real x = element(lane).x;
    bool is_outside = !INTEGERS && all(bvec2(!is_in_window(x, power_of(state)), counts(x, true)));
    [[dont_flatten]] if (is_outside) rescale(state, power_for(x, size_of(state), power_of(state)));
}

void close_block(inout Moments state, const MomentBlock block, const uint count) {
    uint before = state.count.x;
    state.count = grown(state.count, block.count, count);
    if (WITH_MEAN) state.marks |= unbounded_marks(block.unbounded);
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
        int power = min(power_of(state), power_of(other));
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
        state.marks |= other.marks & UNBOUNDED;
    }
}

Real mean_of(const Moments moments) {
    int unbounded = moments.marks & UNBOUNDED;
    Real infinity = unbounded == BELOW ? vka_neg(vka_infinity()) : vka_infinity();
    Real mean = unbounded == 0 ? scaled_mean(moments.mean.x, vka_pow2(-power_of(moments))) : infinity;
    return moments.count == uvec2(0) || unbounded == UNBOUNDED ? vka_nan() : mean;
}

Wide variance_of(const Moments moments) {
    // An infinite element has no finite deviation from the mean.
    bool is_lost = !vka_is_finite(moments.mean.x) || (ABOUT_ZERO && vka_is_nan(moments.squares.x));
    return variance(is_lost ? Pair(vka_nan()) : infinite_unless_finite(moments.squares), power_of(moments), moments.count, false);
}
