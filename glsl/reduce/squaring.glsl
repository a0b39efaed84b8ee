// Sums of squares at any magnitude. A state multiplies its elements by 2^power, which keeps the largest so far in a window
// where squares neither overflow nor vanish. A block that leaves the window is added again with another power. That
// moves the largest to 1, so it happens a few times at most, and a power of two changes no digit of a result.
#include "floats.glsl"

#define VKA_RETRIES

// The window, as exponents. It leaves room for 2^40 squares above, and for the square of an element's last digit below.
const int HIGHEST = VKA_REAL == 32 ? 42 : 480, LOWEST = VKA_REAL == 32 ? -26 : -400;
// With it, the window lies evenly around 1.
const int FIRST_POWER = VKA_REAL == 32 ? 8 : 0;

// A word that orders floats by their exponents, and is 0 only for zero.
uint size_of(const Real x) { return vka_top(x) & ~VKA_SIGN | uint(VKA_REAL == 64 && vka_bits(x).x != 0u); }

// The power for a state that meets a block whose largest element has this size. Only a blank state, whose sums are all
// zero, can go up. An infinity or a NaN decides the result at any power.
int power_for(const uint size, const int power, const bool is_blank) {
    int exponent = int(size >> VKA_EXPONENT_AT) - VKA_BIAS;
    bool is_large = all(bvec2(exponent + power >= HIGHEST, size < VKA_EXPONENT_MASK));
    bool is_small = all(bvec3(exponent + power < LOWEST, size != 0u, is_blank));
    return any(bvec2(is_large, is_small)) ? invertible(-exponent) : power;
}

// The power at which two states are merged.
int common_power(const ivec2 powers, const bvec2 are_blank) {
    return min(are_blank.x ? powers.y : powers.x, are_blank.y ? powers.x : powers.y);
}

// What a state's sums are multiplied by when its power changes. One that goes up has only zeros.
Real rescaling(const int from, const int to) { return lowering(min(to - from, 0)); }

// The square of the factor may vanish where the result does not.
Pair times_squared(const Pair squares, const Real factor) {
    precise Pair once = squares * factor;
    precise Pair twice = once * factor;
    return twice;
}

// Squares that have overflowed may have turned into NaN on the way.
Pair infinite_unless_finite(const Pair squares) {
    return vka_is_finite(vka_total(squares)) ? squares : Pair(vka_infinity(), 0);
}

// The variance, from the sum of the squared deviations of elements that were multiplied by 2^power.
Wide variance(const Pair squares, const int power, const uvec2 count, const bool carefully) {
    // A small sum is lifted by this exponent, so that no count makes its quotient vanish.
    const int LIFT = 48;
    uvec2 ddof = uvec2(vka_argument(), 0);
    uvec2 freedom = vka_less64(ddof, count) ? vka_sub64(count, ddof) : uvec2(0);
    Real total = vka_total(squares);
    int lift = total < Real(1) ? LIFT : 0;
    return Wide(average(total < Real(0) ? Pair(0) : squares * vka_pow2(lift), freedom, carefully), -2 * power - lift);
}

Real spread(const Wide variance, const bool root) { return joined(root ? root_of(variance) : variance); }
