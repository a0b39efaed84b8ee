#version 450
// Takes an f32 coordinate apart, for src/ops/neighbours/coordinates.rs: into the index of the element at or before it, which is its
// cell, and the fraction of the way to the next. Nothing here branches, so that a compiler can share it among the channels of a pixel.
#include <vkarray/real.glsl>

// The fraction is below 1, so that only the later neighbour can have no weight. An infinite coordinate has the fraction `of_infinity`.
vka_export float fraction_of(const float coordinate, const float of_infinity) {
    float fraction = min(coordinate - floor(coordinate), 0.99999994);
    return mix(mix(of_infinity, coordinate, vka_is_nan(coordinate)), fraction, vka_is_finite(coordinate));
}

// The cell beside an axis of up to 2^21 elements. One that is far off is brought nearer, and stays outside with its neighbour. That of NaN
// is any. It is read off the bits of a sum, since lavapipe converts one float at a time.
vka_export int cell_of(const float coordinate) {
    const float ONES_AT_THE_BOTTOM = 12582912.0;
    return floatBitsToInt(clamp(floor(coordinate), -2.0, 2097152.0) + ONES_AT_THE_BOTTOM) - floatBitsToInt(ONES_AT_THE_BOTTOM);
}

// The remainder of a dividend, from its low word and a quotient that is too small by at most 1.
uint remainder(const uint dividend, const uint quotient, const uint period) {
    uint rest = dividend - quotient * period;
    return min(rest, rest - period);
}

// The remainder of `rest` times 2 to the `doublings`, which are 0 to 32.
uint doubled(const uint rest, const uint doublings, const uint period, const Bits inverse) {
    uint share_of_period = vka_mul32(rest, inverse.x).y + rest * inverse.y;
    uint quotient = share_of_period >> (32u - doublings & 31u), dividend = mix(rest << (doublings & 31u), 0u, doublings == 32u);
    return mix(remainder(dividend, quotient, period), rest, doublings == 0u);
}

// The cell on an axis that repeats, from `-period` to -1. It is exact however large the coordinate is. `inverse` is the greatest u64
// divided by the period, which is at most 2^31.
vka_export int cell_in_period(const float coordinate, const uint period, const Bits inverse) {
    uint bits = floatBitsToUint(floor(coordinate));
    // The size is `digits` times 2 to the `exponent`.
    int exponent = int(bits >> 23 & 0xffu) - 158;
    uint digits = mix((bits << 8 | VKA_SIGN) >> clamp(-exponent, 0, 31), 0u, exponent < -31);
    uint rest = remainder(digits, vka_mul32(digits, inverse.y).y, period);
    rest = doubled(rest, uint(clamp(exponent, 0, 32)), period, inverse);
    rest = doubled(rest, uint(clamp(exponent - 32, 0, 32)), period, inverse);
    rest = doubled(rest, uint(clamp(exponent - 64, 0, 32)), period, inverse);
    return int(mix(rest - period, -rest, all(bvec2(int(bits) < 0, rest != 0u))));
}
