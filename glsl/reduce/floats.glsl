// What the accumulators of floats share.

#include <vkarray/accumulator.glsl>
#include <vkarray/real.glsl>

#define VKA_BLOCKS

bool counts(const Real x, const bool valid) { return valid && !(VKA_SKIP_NAN && vka_is_nan(x)); }

// The skeleton knows the size of a block, unless NaNs were left out of it.
uvec2 grown(const uvec2 count, const uint kept, const uint offered) {
    // One invocation adds far fewer than 2^32 elements, so there is no carry.
    return uvec2(count.x + (VKA_SKIP_NAN ? kept : offered), count.y);
}

Real real_count(const uvec2 n) { return vka_pair(n).x; }

void merge_totals(inout Pair total, const Pair other) {
    vka_accumulate(total, other.x);
    total.y += other.y;
}

// The variance, or its root, from the sum of squared deviations.
Real spread(const Real squares, const uvec2 count, const bool root) {
    uvec2 ddof = uvec2(vka_argument(), 0);
    Real divisor = vka_less64(ddof, count) ? real_count(vka_sub64(count, ddof)) : Real(0);
    Real variance = vka_divide(squares < Real(0) ? Real(0) : squares, divisor);
    return root ? vka_sqrt(variance) : variance;
}
