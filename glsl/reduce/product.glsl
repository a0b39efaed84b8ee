// Product of floats.

#include <vkarray/accumulator.glsl>
#include <vkarray/real.glsl>
#include "long_product.glsl"

#define State Product

State start() { return EMPTY_PRODUCT; }

void merge(inout State state, const State other) { state = times(state, other); }

void add(inout State state, const Bits bits) {
    Real x = vka_real(bits);
    merge(state, product_of(Pair(VKA_SKIP_NAN && vka_is_nan(x) ? Real(1) : x, 0)));
}

Bits finish(const State state, const uint result) { return vka_bits(vka_scale(state.mantissa.x, state.exponent)); }

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
