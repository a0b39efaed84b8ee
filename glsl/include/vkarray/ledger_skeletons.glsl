// Every way of walking a reduction, around the accumulator that <vkarray/ledger.glsl> describes.

#ifndef VKA_BLOCKS
struct State {
    uint ledger;
};
#define Block State
State start(const uint ledger) { return State(ledger); }
Block open_block(const State state) { return state; }
void add(inout Block block, const uint lane, const bool valid) {
    vka_lane = lane;
    if (valid && block.ledger != VKA_NO_LEDGER) add(block.ledger, vka_element(lane), 0u);
}
void close_block(inout State state, const Block block, const uint count) {}
void merge(inout State state, const State other) {}
void hand_in(const State state, const uint doublings) {}
#endif

#include <vkarray/internal/masking.glsl>
#include <vkarray/internal/team.glsl>

// Where this workgroup's copy of the ledger of the output at `index` starts in scratch.
uint vka_ledger_of(const uint index) {
    uint copies = vka_ledger_copies();
    return (index * copies + (gl_WorkGroupID.x & (copies - 1u))) * VKA_LEDGER_WORDS;
}

#ifdef VKA_SHARED_LEDGERS
// The first of the outputs whose ledgers this workgroup has in shared memory.
uint vka_first_shared;
#endif

// A state for the ledger of the output at `index`, which is all ones for a lane past the last column.
State vka_start(const uint index) {
    uint ledger = vka_ledger_of(index);
#ifdef VKA_SHARED_LEDGERS
    if (VKA_SHARED_WORDS > 1u) {
        uint place = index - vka_first_shared;
        ledger = mix(ledger, VKA_IN_SHARED + place * VKA_LEDGER_WORDS, place < VKA_SHARED_OUTPUTS);
    }
#endif
    return start(index == ~0u ? VKA_NO_LEDGER : ledger);
}

void vka_deliver(const State state, const uint part, const uint index) { hand_in(state, 0u); }

void vka_deliver_quad(const State states[4], const uint part, const uvec2 at, const uint columns) {
    VKA_FOUR_LANES(hand_in(states[lane], 0u))
}

#include <vkarray/internal/along.glsl>
#include <vkarray/internal/across.glsl>
#include <vkarray/internal/bands.glsl>
#include <vkarray/internal/groups.glsl>
#include <vkarray/internal/ranges.glsl>

// Each group has a ledger. Neighbours of one group reach it together.
vka_export void vka_group_ledgers() {
    VkaTask task = vka_open_groups();
    uint last = vka_groups;
    State state = vka_start(~0u);
    // One more pass hands in the last state.
    for (uint quad = task.begin; quad < task.end + VKA_TEAM; quad += VKA_TEAM) {
        vka_load_quad(min(quad, max(task.end, 1u) - 1u));
        [[dont_unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            uint group = quad < task.end && vka_is_selected(lane) ? vka_group_at(quad, lane) : vka_groups;
            if (group != last && last < vka_groups) hand_in(state, 0u);
            if (group != last) state = vka_start(task.unit * vka_groups + group);
            if (group < vka_groups) vka_add_one(state, lane);
            last = group;
        }
    }
}

#ifdef VKA_SHARED_LEDGERS
// The unit of this workgroup's first task.
uint vka_first_unit() {
    VkaTasks tasks = vka_tasks();
    return vka_split(min(vka_first_round() * VKA_TEAMS, tasks.count - 1u), tasks.units).y;
}

// Zeroes the shared ledgers, which are for the outputs from `first` on, or for all the `outputs` if those fit.
void vka_open_shared(const uint first, const uint outputs) {
    vka_first_shared = outputs <= VKA_SHARED_OUTPUTS ? 0u : first;
    for (uint at = gl_LocalInvocationIndex; at < VKA_SHARED_WORDS; at += VKA_GROUP) vka_shared_ledgers[at] = 0u;
    barrier();
}

// Adds the shared ledgers to those in scratch. Whoever makes a word wrap passes the carry on.
void vka_hand_in_shared() {
    barrier();
    for (uint at = gl_LocalInvocationIndex; at < VKA_SHARED_WORDS; at += VKA_GROUP) {
        uint ledger = vka_ledger_of(vka_first_shared + at / VKA_LEDGER_WORDS), value = vka_shared_ledgers[at];
        for (uint word = at % VKA_LEDGER_WORDS; value != 0u && word < VKA_LEDGER_WORDS; word++) {
            value = uint(atomicAdd(vka_ledgers[ledger + word], value) > ~value);
        }
    }
}

vka_export void vka_along_shared() {
    vka_open_shared(vka_first_unit(), vka_param(VKA_OUTPUTS));
    vka_along();
    vka_hand_in_shared();
}

vka_export void vka_across_shared() {
    uvec2 at = vka_locate(vka_first_unit(), vka_divisor(VKA_QUADS), VKA_OUTER_RANK);
    vka_open_shared(at.x * vka_param(VKA_COLUMNS) + at.y, vka_param(VKA_OUTPUTS));
    vka_across();
    vka_hand_in_shared();
}

vka_export void vka_group_ledgers_shared() {
    vka_open_shared(vka_first_unit() * vka_group_count(), vka_param(VKA_OUTPUTS) * vka_group_count());
    vka_group_ledgers();
    vka_hand_in_shared();
}
#endif

// Any number of copies of one element: it is handed in once for each bit of that number.
vka_export void vka_repeat() {
    vka_begin();
    uint index = vka_first_round() * VKA_GROUP + gl_LocalInvocationIndex;
    uvec2 count = uvec2(vka_param(VKA_STEPS), vka_param(VKA_RUN));
    if (index >= vka_param(VKA_TASKS) || count == uvec2(0)) return;
    vka_seek(vka_outer(index));
    vka_load(VKA_ORIGIN, 0u, 0u);
    if (!vka_is_selected(0u)) return;
    State state = vka_start(index);
#ifdef VKA_BLOCKS
    Block block = open_block(state);
    add(block, 0u, true);
    close_block(state, block, 1u);
#define VKA_HAND_IN(doublings) hand_in(state, doublings)
#else
    vka_lane = 0u;
#define VKA_HAND_IN(doublings) add(state.ledger, vka_element(0u), doublings)
#endif
    for (uint bit = 0u; count != uvec2(0); count = vka_shr64(count, 1u), bit++) {
        if ((count.x & 1u) != 0u) VKA_HAND_IN(bit);
    }
}
