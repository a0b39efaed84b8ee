// The combination or the permutation of a given rank, in lexicographic order, an element at a time:
//
//   VkaCombination subset = vka_combination(n, k, rank);
//   for (uint i = 0; i < k; i++) use(vka_next(subset));
//
// Ranks count from 0. The number of arrangements must fit in 64 bits. Whatever the rank, elements
// stay below n.
#ifndef VKA_COMBINATORICS_GLSL
#define VKA_COMBINATORICS_GLSL

#include <vkarray/index.glsl>

// x * times / over, when that is an integer and both factors are below 2^16. Nothing overflows that
// the result does not.
uvec2 vka_exact_fraction(const uvec2 x, const uint times, const uint over) {
    uvec2 quotient = x;
    uint rest = vka_take_coordinate(quotient, over);
    return vka_add64(vka_mul64(quotient, uvec2(times, 0)), uvec2(rest * times / over, 0));
}

// The number of ways to choose k of n, for k <= n < 2^16.
uvec2 vka_binomial(const uint n, const uint k) {
    uint fewer = min(k, n - k);
    uvec2 count = uvec2(1, 0);
    for (uint i = 1u; i <= fewer; i++) count = vka_exact_fraction(count, n - fewer + i, i);
    return count;
}

// The `rank`-th of the `count` ways to choose `wanted` of the `left` elements from `candidate` on.
struct VkaCombination {
    uvec2 rank;
    uvec2 count;
    uint wanted;
    uint left;
    uint candidate;
};

// Reading all of it takes at most 4 n + 100 loop passes.
VkaCombination vka_combination(const uint n, const uint k, const uvec2 rank) {
    return VkaCombination(rank, vka_binomial(n, k), k, n, 0u);
}

// The next of its k elements, which rise.
uint vka_next(inout VkaCombination c) {
    bool chosen = false;
    while (!chosen && c.wanted > 0u) {
        uvec2 with_it = vka_exact_fraction(c.count, c.wanted, c.left);
        chosen = vka_less64(c.rank, with_it) || c.wanted == c.left;
        c.rank = chosen ? c.rank : vka_sub64(c.rank, with_it);
        c.count = chosen ? with_it : vka_sub64(c.count, with_it);
        c.wanted -= uint(chosen);
        c.left--;
        c.candidate++;
    }
    return c.candidate - 1u;
}

struct VkaPermutation {
    // The rank's digits in the factorial base, reversed so that they come off in order.
    uvec2 choices;
    // A bit for each element that has not come yet.
    uint unused;
};

// For n <= 20. Reading all of it takes at most 300 loop passes.
VkaPermutation vka_permutation(const uint n, const uvec2 rank) {
    uvec2 rest = rank, choices = uvec2(0);
    for (uint base = 1u; base <= n; base++) {
        uint digit = vka_take_coordinate(rest, base);
        choices = vka_add64(vka_mul64(choices, uvec2(base, 0)), uvec2(digit, 0));
    }
    return VkaPermutation(choices, (1u << n) - 1u);
}

// The next of its n elements.
uint vka_next(inout VkaPermutation p) {
    uint candidates = p.unused;
    uint skipped = vka_take_coordinate(p.choices, uint(max(bitCount(candidates), 1)));
    for (; skipped > 0u; skipped--) candidates &= candidates - 1u;
    uint element = uint(max(findLSB(candidates), 0));
    p.unused &= ~(1u << element);
    return element;
}

#endif
