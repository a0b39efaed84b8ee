// Sums of squares at any magnitude. A state multiplies its elements by 2^power, which keeps its squares in a window where
// they neither overflow nor vanish. Blocks that leave the window are added again with the next power. That happens a few
// times at most, and a power of two changes no digit of a result.
//
// Zeros look like squares that have vanished, so a state that has only met zeros ends up at the highest power. Two states
// can therefore be merged at the lower of their powers.
#include "floats.glsl"

#define VKA_RETRIES

// The window, as exponents. It leaves room for 2^40 times as much above, and for the last digits of the elements below.
// It is wider than the square of a step, so that no step leads back.
const int HIGHEST = VKA_REAL == 32 ? 84 : 900, LOWEST = VKA_REAL == 32 ? -50 : -800;
const int STEP = (VKA_BIAS + 1) / 2;
// The power that a state starts with, which puts the window evenly around 1.
const int FIRST_POWER = VKA_REAL == 32 ? 8 : 0;

// The power for a state whose `size` is its squares and the square of their centre. At either end, it stays the same.
int next_power(const Real size, const int power) {
    int step = vka_top(size) < vka_top(vka_pow2(LOWEST)) ? STEP : vka_top(size) < vka_top(vka_pow2(HIGHEST)) ? 0 : -STEP;
    return invertible(power + step);
}

bool is_in_window(const Real x, const int power) { return uint(vka_exponent(x) + power - LOWEST / 2) < uint(HIGHEST - LOWEST) / 2u; }

// The power for a state of this `size` and `power`, if the one element to come is an `x` outside the window.
int power_for(const Real x, const Real size, const int power) {
    return vka_exponent(x) + power > 0 || size == Real(0) ? invertible(-vka_exponent(x)) : power;
}

// What a state's sums are multiplied by when its power changes. Beyond one step up, they are zeros.
Real rescaling(const int from, const int to) { return vka_pow2(invertible(to - from)); }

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
