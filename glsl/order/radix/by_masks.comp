#version 450
// Ranks with no subgroups: each invocation sets its own bit in the mask of its key's digit.
const uint PARTS = 1;
#include "chunks.glsl"

const uint WORDS = GROUP / 32u;

shared uint masks[DIGITS * WORDS];

void rank(const uint len) {
    uint own = gl_LocalInvocationIndex, own_word = own / 32u, own_bit = 1u << own % 32u;
    for (uint at = own; at < DIGITS * WORDS; at += GROUP) masks[at] = 0u;
    for (uint first = 0u; first < len; first += GROUP) {
        bool has_key = first + own < len;
        uint digit = has_key ? entries[first + own] : 0u;
        barrier();
        if (has_key) atomicOr(masks[digit * WORDS + own_word], own_bit);
        barrier();
        uint earlier = counts[digit], before = 0u, peers = 0u;
        [[unroll]] for (uint word = 0u; word < WORDS; word++) {
            uint mask = masks[digit * WORDS + word];
            before += bitCount(word < own_word ? mask : word == own_word ? mask & (own_bit - 1u) : 0u);
            peers += bitCount(mask);
        }
        barrier();
        if (has_key) entries[first + own] = digit | (earlier + before) << RANK_SHIFT;
        if (has_key && before == 0u) {
            counts[digit] = earlier + peers;
            [[unroll]] for (uint word = 0u; word < WORDS; word++) masks[digit * WORDS + word] = 0u;
        }
    }
}
