#version 450
// Takes one coordinate out of a row-major index, for a reshape that strides cannot express. `inner` is the number of
// elements in the axes after the wanted one, and `extent` that of the wanted one.
#include <vkarray/bits.glsl>

// For fewer than 2^32 elements.
vka_export Bits short_coordinate(const Bits index, const Bits inner, const Bits extent) {
    return Bits(index.x / inner.x % extent.x, 0);
}

// Divides `rest` by `divisor`, which is below 2^63, a bit at a time. It returns the quotient, and leaves the remainder.
Bits long_quotient(inout Bits rest, const Bits divisor) {
    Bits quotient = rest;
    rest = Bits(0);
    for (uint bit = 0u; bit < 64u; bit++) {
        rest = vka_add64(rest, rest) | Bits(quotient.y >> 31, 0);
        bool fits = !vka_less64(rest, divisor);
        rest = fits ? vka_sub64(rest, divisor) : rest;
        quotient = vka_add64(quotient, quotient) | Bits(fits ? 1u : 0u, 0);
    }
    return quotient;
}

vka_export Bits long_coordinate(const Bits index, const Bits inner, const Bits extent) {
    Bits rest = index;
    Bits outer = long_quotient(rest, inner);
    long_quotient(outer, extent);
    return outer;
}
