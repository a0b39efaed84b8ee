#version 450
// The least or greatest element, or its position. Elements are compared as unsigned keys made from
// their bits, so every dtype works on every device. The best element has the greatest key.

#include <vkarray/accumulator.glsl>

#define VKA_BLOCKS
#define VKA_MASKS

layout(constant_id = 0) const bool LEAST = false;
layout(constant_id = 1) const bool POSITION = false;
layout(constant_id = 2) const bool WIDE = false;
layout(constant_id = 3) const bool SIGNED = false;
layout(constant_id = 4) const bool FLOAT = false;
// The high word of the result of no elements, where the worst key does not turn into it. Otherwise 0.
layout(constant_id = 5) const uint FAR_END = 0;
// Whether a line is so long that -2^31 is one of its indices. The position of no elements is then -2^63.
layout(constant_id = 6) const bool LONG_LINES = false;

// No float has these keys but NaN, which is given the best one, or the worst if it is skipped.
const uvec2 WORST = uvec2(0), BEST = uvec2(~0u), NOWHERE = uvec2(~0u);

struct State {
    uvec2 key;
    uvec2 position;
};

#define Block State

State start() { return State(WORST, NOWHERE); }

// A 32-bit element is kept in the high word, where its sign bit is that of a 64-bit one.
uvec2 flips(const bool negative_float) {
    uvec2 ordering = negative_float ? BEST : uvec2(0, SIGNED || FLOAT ? VKA_SIGN : 0u);
    return LEAST ? ~ordering : ordering;
}

void merge(inout State state, const State other) {
    bool better = WIDE ? vka_less64(state.key, other.key) : state.key.y < other.key.y;
    if (POSITION) {
        bool tied = WIDE ? state.key == other.key : state.key.y == other.key.y;
        bool earlier = vka_less64(other.position, state.position);
        state.position = better || (tied && earlier) ? other.position : state.position;
    }
    state.key = better ? other.key : state.key;
}

Block open_block(const State state) { return state; }

void add(inout Block block, const uint lane, const bool valid) {
    Bits bits = vka_element(lane);
    uvec2 x = WIDE ? bits : uvec2(0, bits.x);
    uint size = x.y & ~VKA_SIGN | uint(x.x != 0u);
    bool nan = FLOAT && size > (WIDE ? 0x7ff00000u : 0x7f800000u);
    // The two zeros are equal, so the first of them has the position.
    if (FLOAT && POSITION && size == 0u) x = uvec2(0);
    uvec2 key = nan ? BEST : x ^ flips(FLOAT && vka_is_negative64(x));
    State candidate = State(key, vka_position(lane));
    merge(block, valid && !(VKA_SKIP_NAN && nan) ? candidate : start());
}

void close_block(inout State state, const Block block, const uint count) { state = block; }

// Both the best and the worst key turn back into a NaN.
Bits finish(const State state, const uint result) {
    if (POSITION) {
        Bits of_nothing = LONG_LINES ? Bits(0, VKA_SIGN) : Bits(VKA_SIGN, ~0u);
        return mix(state.position, of_nothing, bvec2(vka_is_negative64(state.position)));
    }
    uvec2 x = state.key ^ flips(FLOAT && vka_is_negative64(state.key) == LEAST);
    bool is_empty = WIDE ? state.key == WORST : state.key.y == WORST.y;
    if (FAR_END != 0u && is_empty) x = uvec2(0, FAR_END);
    return WIDE ? x : Bits(x.y, 0);
}

#include <vkarray/skeletons.glsl>
#include <vkarray/scans.glsl>
