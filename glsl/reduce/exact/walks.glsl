// The skeletons, around a state that is handed in to its ledger and not finished or kept.

#include <vkarray/internal/team.glsl>

void vka_deliver(const State state, const uint part, const uint index) { hand_in(state, 0u); }

void vka_deliver_quad(const State states[4], const uint part, const uvec2 at, const uint columns) {
    VKA_FOUR_LANES(hand_in(states[lane], 0u))
}

#include <vkarray/internal/along.glsl>
#include <vkarray/internal/across.glsl>
