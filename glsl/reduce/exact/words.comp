#version 450
// Adds the words of stored ledgers to ledgers. An element is a word, or the sum of several, and its
// position says which.

#define VKA_BLOCKS
#define VKA_MASKS
#include "ledger.glsl"

// The format of the stored ledgers, whose range may be smaller.
layout(constant_id = 3) const uint STORED_WORDS = 1;
layout(constant_id = 4) const uint STORED_POINT = 0;

struct State {
    uint ledger;
};

#define Block State

State start(const uint ledger) { return State(ledger); }

Block open_block(const State state) { return state; }

void add(inout Block block, const uint lane, const bool valid) {
    uint position = vka_position(lane).x, shift = POINT - STORED_POINT;
    // Sections 0 and 1 are the two sums, and 2 and 3 the squares.
    uint section = min((position - POSITIVE) / STORED_WORDS, 2u), scale = max(section, 1u);
    uint number = POSITIVE + section * WORDS, words = scale * WORDS;
    uint bit = 32u * (position - POSITIVE - section * STORED_WORDS) + scale * shift;
    if (position < POSITIVE) {
        number = 0u;
        words = max(position + 1u, NANS);
        bit = 32u * position;
    }
    if (valid && block.ledger != VKA_NO_LEDGER && number + words <= LEDGER) {
        deposit(block.ledger + number, words, bit, uvec4(vka_element(lane), 0, 0), uvec4(0));
    }
}

void close_block(inout State state, const Block block, const uint count) {}

void merge(inout State state, const State other) {}

void hand_in(const State state, const uint doublings) {}

#include <vkarray/ledger_skeletons.glsl>
