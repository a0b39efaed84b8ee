#version 450
// Philox4x32-10 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011), and what is made of its words.

#include <vkarray/bits.glsl>

const uvec2 MULTIPLIERS = uvec2(0xd2511f53u, 0xcd9e8d57u), KEY_STEPS = uvec2(0x9e3779b9u, 0xbb67ae85u);

uvec4 scrambled(const uvec4 counter, const uvec2 key) {
    uvec2 first = vka_mul32(MULTIPLIERS.x, counter.x), second = vka_mul32(MULTIPLIERS.y, counter.z);
    return uvec4(second.y ^ counter.y ^ key.x, second.x, first.y ^ counter.w ^ key.y, first.x);
}

#define ROUND(number) words = scrambled(words, key + number * KEY_STEPS);

// With no loop or branch, a compiler sees that the elements of a quad ask for the same block.
vka_export uint philox(const Bits block, const Bits stream, const Bits key, const uint index) {
    uvec4 words = uvec4(block, stream);
    ROUND(0u) ROUND(1u) ROUND(2u) ROUND(3u) ROUND(4u) ROUND(5u) ROUND(6u) ROUND(7u) ROUND(8u) ROUND(9u)
    uvec2 pair = mix(words.xy, words.zw, bvec2((index & 2u) != 0u));
    return mix(pair.x, pair.y, (index & 1u) != 0u);
}

// The top `digits` of a word, as a fraction.
vka_export float single_fraction(const uint word, const uint digits) {
    return float(int(word >> (32u - digits) << (24u - digits))) * (1.0 / 16777216.0);
}

// The top 53 bits of two words, as a fraction, in the bits of an f64.
vka_export Bits double_fraction(const Bits x) {
    Bits digits = vka_shr64(x, 11u);
    int top = vka_msb64(digits);
    Bits value = vka_shl64(digits, uint(52 - top)) + Bits(0, uint(top + 969) << 20);
    return mix(value, Bits(0), bvec2(top < 0));
}

Bits widened(const uint word) { return Bits(word, 0); }

// The whole part of (most + 1) times the fraction whose 96 bits are those of x and then `rest`.
vka_export Bits at_most(const Bits x, const uint rest, const Bits most) {
    // A column of the long multiplication for each word of the fraction, which also adds that word once more.
    Bits carried = Bits(0);
#define COLUMN(word) {                                                                                      \
        Bits low = vka_add64(vka_add64(vka_mul32(word, most.x), widened(word)), widened(carried.x));        \
        carried = vka_add64(vka_add64(vka_mul32(word, most.y), widened(low.y)), widened(carried.y));        \
    }
    COLUMN(rest) COLUMN(x.x) COLUMN(x.y)
    return carried;
}

vka_export Bits joined(const uint high, const uint low) { return Bits(low, high); }
