// Has a CPU fetch an operand's memory ahead of its use. Include it after the operand's `words`.
//
// With AVX-512, lavapipe loads by gathers and stores by scatters. A processor's prefetchers ignore those, so each one waits for memory. An address that a
// whole subgroup shares becomes a scalar load, which they do follow. So one such load goes to each cache line that the subgroup is about to use.

#extension GL_KHR_shader_subgroup_shuffle : require

layout(constant_id = 7) const bool PREFETCHED = false;

// The invocations of a subgroup, as lavapipe has them by default, and the words of a cache line.
const uint SUBGROUP = 8, LINE_WORDS = 16;
// How far ahead a load goes. An invocation that reads a run of its own gets a load only at some steps, so that load must reach the lines of the next few.
const uint AHEAD = 2u * LINE_WORDS;

// The word that lies ahead of an `invocation`'s `word`, if it `is_wanted`. An inactive invocation gives any address.
uint ahead_of(const uint word, const uint invocation, const bool is_wanted) {
    return is_wanted ? words[min(subgroupShuffle(word, invocation % gl_SubgroupSize) + AHEAD, words.length() - 1)] : 0u;
}

#define AHEAD_OF(invocation) ahead_of(word, first + invocation, invocation % sharing == 0u)

// Returns 0, which must go into a value that is used, or the loads are dropped. Each invocation gives the first `word` of its quad, which has `count` words.
//
// A line holds several quads, so only every `sharing`th invocation gets a load. If neighbours have neighbouring quads, that covers all their lines. Which
// invocations those are rotates with the first one's address, so invocations that each read a run of their own all get loads too.
//
// Another invocation may be writing the word that is loaded. That is harmless, since its value is masked away.
uint prefetch(const uint word, const uint count) {
    uint seen = 0u;
    if (PREFETCHED) {
        uint sharing = min(LINE_WORDS / count, SUBGROUP), first = subgroupShuffle(word, 0u) / count % sharing;
        // A loop here would stay in every kernel, as an empty shell, and keep Apple's compiler from unrolling the loops around it in time.
        seen = AHEAD_OF(0u) | AHEAD_OF(1u) | AHEAD_OF(2u) | AHEAD_OF(3u) | AHEAD_OF(4u) | AHEAD_OF(5u) | AHEAD_OF(6u) | AHEAD_OF(7u);
    }
    // A prefetched operand's binding is under 2 GiB, so `offset >> 31` is 0, which the compiler cannot know.
    return seen & offset >> 31;
}

// `quad` as it is, but made to depend on a `prefetch`.
uvec4 prefetching(const uvec4 quad, const uint word, const uint count) { return quad | uvec4(prefetch(word, count), 0, 0, 0); }
