// The exact running sum of floats: one long integer in two's complement, which is rounded for each result.
// Define WORDS, and as in src/ops/reduce/exact.rs, POINT and the INPUT format.
#include <vkarray/accumulator.glsl>
#include <vkarray/internal/soft_float.glsl>
#include "../reduce/exact/wide.glsl"
#define VKA_BLOCKS

// The result's format.
layout(constant_id = 0) const uint EXPONENT_BITS = 8;
layout(constant_id = 1) const uint FRACTION_BITS = 23;

const uint HAS_ABOVE = 1, HAS_BELOW = 2, HAS_NAN = HAS_ABOVE | HAS_BELOW;

struct State {
    // Lowest first. Bit 0 is worth 2^-POINT.
    uint words[WORDS];
    // The infinities that the sum has met. Both together are NaN.
    uint unbounded;
};

#define Block State

State start() {
    State state;
    EACH_WORD state.words[word] = 0u;
    state.unbounded = 0u;
    return state;
}

Block open_block(const State state) { return state; }

void add(inout Block block, const uint lane, const bool valid) {
    VkaSoft x = vka_unpack(vka_element(lane), INPUT);
    uint unbounded = x.digits != uvec2(0) ? (VKA_SKIP_NAN ? 0u : HAS_NAN) : HAS_ABOVE << uint(x.negative);
    block.unbounded |= unbounded * uint(all(bvec2(valid, x.special)));

    uint bit = uint(x.exponent + POINT), counts = 0u - uint(all(bvec2(valid, !x.special)));
    uvec4 pieces = shl128(uvec4(x.digits & counts, 0, 0), bit % 32u);
    uint carry = uint(x.negative), flip = 0u - carry;
    EACH_WORD {
        uvec3 chosen = mix(uvec3(0), pieces.xyz, equal(uvec3(word - bit / 32u), uvec3(0, 1, 2)));
        block.words[word] = add_word(block.words[word], (chosen.x | chosen.y | chosen.z) ^ flip, carry);
    }
}

void close_block(inout State state, const Block block, const uint count) { state = block; }

void merge(inout State state, const State other) {
    uint carry = 0u;
    EACH_WORD state.words[word] = add_word(state.words[word], other.words[word], carry);
    state.unbounded |= other.unbounded;
}

Bits finish(const State state, const uint result) {
    uint negative = state.words[WORDS - 1u] >> 31, carry = negative, top = 0u;
    // The last three words of the size, and all below them joined: as they go by, and at its highest word.
    uvec4 recent = uvec4(0), leading = uvec4(0);
    EACH_WORD {
        uint size = add_word(state.words[word] ^ (0u - negative), 0u, carry);
        recent = uvec4(recent.x | recent.y, recent.zw, size);
        leading = mix(leading, recent, bvec4(size != 0u));
        top = size != 0u ? word : top;
    }
    uint spare = uint(31 - findMSB(leading.w | 1u));
    uvec4 raised = shl128(uvec4(0, leading.yzw), spare);
    uvec2 digits = raised.zw | uvec2((leading.x | raised.y) != 0u, 0);
    VkaSoft sum = VkaSoft(negative != 0u, false, 32 * int(top) - 32 - int(spare) - POINT, digits);
    if (state.unbounded != 0u) sum = VkaSoft(state.unbounded == HAS_BELOW, true, 0, uvec2(state.unbounded == HAS_NAN, 0));
    return vka_pack(sum, uvec2(EXPONENT_BITS, FRACTION_BITS));
}

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
