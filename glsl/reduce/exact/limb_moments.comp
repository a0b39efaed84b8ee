#version 450
// Adds f32 elements and their squares to ledgers, as elements.comp does. Here a task's sums stay in registers, whatever
// the range of its elements.

#define VKA_BLOCKS
#define VKA_MASKS
#define VKA_LARGE_STATE
#include "ledger.glsl"
#include "limbs.glsl"

const uint SQUARE_LIMBS = 2u * LIMBS - 1u;

#define EACH_SQUARE_LIMB [[unroll]] for (uint limb = 0u; limb < SQUARE_LIMBS; limb++)

struct State {
    int sum[LIMBS];
    int squares[SQUARE_LIMBS];
    uint unbounded;
    uint count;
    uint ledger;
};

#define Block State

State start(const uint ledger) {
    State state;
    EACH_LIMB state.sum[limb] = 0;
    EACH_SQUARE_LIMB state.squares[limb] = 0;
    state.unbounded = state.count = 0u;
    state.ledger = ledger;
    return state;
}

Block open_block(const State state) { return state; }

// The square of x, as the four limbs that start at twice x's first limb.
ivec4 square_of(const Addend x) {
    uvec2 square = vka_mul32(x.digits, x.digits);
    bool starts_later = 2u * x.by >= LIMB_BITS;
    uint by = 2u * x.by - (starts_later ? LIMB_BITS : 0u);
    uvec2 halves = uvec2(square.x & LIMB_MASK, square.x >> 24 | square.y << 8);
    uvec3 limbs = uvec3(halves << by & LIMB_MASK, 0) | uvec3(0, halves >> (LIMB_BITS - by));
    return ivec4(mix(uvec4(limbs, 0), uvec4(0, limbs), bvec4(starts_later)));
}

#define ADD_SQUARE(part) block.squares[2u * limb + part] += square[part] & is_here

void add(inout Block block, const uint lane, const bool valid) {
    Addend x = addend(vka_element(lane).x, valid);
    ivec4 square = square_of(x);
    block.unbounded |= x.unbounded;
    block.count += uint(x.is_kept);
    AT_FIRST_LIMB(x, block.sum[limb] += x.low & is_here; block.sum[limb + 1u] += x.high & is_here;
                  ADD_SQUARE(0u); ADD_SQUARE(1u); ADD_SQUARE(2u); ADD_SQUARE(3u))
}

void close_block(inout State state, const Block block, const uint count) {
    state = block;
    PASS_CARRIES_ON(state.sum)
    PASS_CARRIES_ON(state.squares)
}

// A large state has no teams.
void merge(inout State state, const State other) {}

void hand_in(State state, const uint doublings) {
    if (state.ledger == VKA_NO_LEDGER) return;
    uint side = state.ledger + (take_sign(state.sum) ? NEGATIVE : POSITIVE);
    // A copy, as a driver keeps an array that a loop indexes in memory.
    int limbs[LIMBS + SQUARE_LIMBS];
    EACH_LIMB limbs[limb] = state.sum[limb];
    EACH_SQUARE_LIMB limbs[LIMBS + limb] = state.squares[limb];
    [[dont_unroll]] for (uint at = 0u; at < LIMBS + SQUARE_LIMBS; at++) {
        uint power = at < LIMBS ? 1u : 2u, bit = power * (POINT - LIMB_POINT) + (at - (power - 1u) * LIMBS) * LIMB_BITS;
        deposit(at < LIMBS ? side : state.ledger + SQUARED, power * WORDS, bit + doublings, uvec4(limbs[at], 0, 0, 0), uvec4(0));
    }
    deposit(state.ledger + COUNT, 3u, doublings, uvec4(state.count, 0, 0, 0), uvec4(0));
    if ((state.unbounded & HAS_NAN) != 0u) vka_raise_flag(state.ledger + NANS);
    if ((state.unbounded & HAS_ABOVE) != 0u) vka_raise_flag(state.ledger + INFINITIES);
    if ((state.unbounded & HAS_BELOW) != 0u) vka_raise_flag(state.ledger + INFINITIES + 1u);
}

#include <vkarray/ledger_skeletons.glsl>
