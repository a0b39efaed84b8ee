#version 450
// Adds f32 elements and their squares to ledgers, as elements.comp does. Here a task's sums stay in registers, whatever
// the range of its elements.

#define VKA_BLOCKS
#define VKA_MASKS
#define VKA_LARGE_STATE
#include "ledger.glsl"
#include "limbs.glsl"

struct State {
    int sum[LIMBS];
    int squares[SQUARE_LIMBS];
    uint unbounded;
    uint count;
    uint ledger;
};

State start(const uint ledger) {
    State state;
    EACH_LIMB state.sum[limb] = 0;
    EACH_SQUARE_LIMB state.squares[limb] = 0;
    state.unbounded = state.count = 0u;
    state.ledger = ledger;
    return state;
}

#include "limb_squares.glsl"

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
