// What the accumulators of floats share.

// A linked kernel that borrows an accumulator supplies what this would.
#ifndef VKA_LINES_GLSL
#include <vkarray/accumulator.glsl>
#endif
#include <vkarray/real.glsl>
#include "wide.glsl"

#define VKA_BLOCKS
#define VKA_MASKS

// Whether elements may be left out of a block.
const bool SKIPS = VKA_SKIP_NAN || VKA_MASKED;

bool counts(const Real x, const bool valid) { return valid && !(VKA_SKIP_NAN && vka_is_nan(x)); }

// The skeleton knows the size of a block, unless elements were left out of it.
uvec2 grown(const uvec2 count, const uint kept, const uint offered) {
    // One invocation adds far fewer than 2^32 elements, so there is no carry.
    return uvec2(count.x + (SKIPS ? kept : offered), count.y);
}

Real real_count(const uvec2 n) { return vka_pair(n).x; }

void merge_totals(inout Pair total, const Pair other) {
    vka_accumulate(total, other.x);
    total.y += other.y;
}

void add_in_block(inout Pair sum, const Real x, const bool compensated) {
    if (compensated) vka_accumulate(sum, x);
    if (!compensated) sum.x += x;
}

void add_block(inout Pair total, const Pair block, const bool compensated) {
    vka_accumulate(total, block.x);
    if (compensated) total.y += block.y;
}

// x * power + y, for a power of two. `fma` is faster on a CPU, and only there is it sure to keep NaN.
Real scaled_sum(const Real x, const Real power, const Real y) {
    return VKA_EXACT_DIVISION ? fma(x, power, y) : x * power + y;
}

// A mean times a power of two. Rounding alone must not take that of finite elements to infinity.
Real scaled_mean(const Real mean, const Real factor) {
    Real product = mean * factor;
    bool overflows = all(bvec2(vka_is_finite(mean), !vka_is_finite(product)));
    return overflows ? vka_real(vka_sub64(vka_bits(product), Bits(1, 0))) : product;
}

// The correctly rounded quotient of the rounded total and count, and what is left of the true one.
Pair share(const Pair total, const uvec2 n) {
    Pair count = vka_pair(n);
    Real sum = vka_total(total), quotient = vka_divide(sum, count.x);
    Real dropped = total.y - (sum - total.x) - quotient * count.y;
    Pair product = vka_two_product(quotient, count.x);
    Real rest = ((sum - product.x) - product.y + dropped) / count.x;
    return Pair(quotient, vka_is_finite(rest) ? rest : Real(0));
}

// A total over a count. `carefully` takes in what rounding the two dropped, if they dropped anything.
Real average(const Pair total, const uvec2 n, const bool carefully) {
    // A driver that can tell the total to be 0 may take the quotient for 0 too.
    if (n == uvec2(0)) return vka_total(total) > Real(0) ? vka_infinity() : vka_nan();
    Pair quotient = share(total, n);
    bool inexact = total.y != Real(0) || vka_pair(n).y != Real(0);
    return carefully && inexact ? quotient.x + quotient.y : quotient.x;
}
