// Grouped reductions whose totals are states. Slot 0 of the scratch has each output's total so far.

#include <vkarray/internal/groups.glsl>

// The most groups that an invocation keeps states for, and the most invocations of a workgroup with teams. Both are as in
// src/launch/reduce/groups.rs.
const uint VKA_FEW_GROUPS = 256, VKA_GROUPING_TEAM = 128;

// What the members of a team show each other: a state each, and some words.
#ifdef VKA_LARGE_STATE
shared State vka_shown[1];
#else
shared State vka_shown[VKA_GROUPING_TEAM];
#endif
shared uint vka_marks[4][VKA_GROUPING_TEAM];

// Where a part leaves its state of the first group, if it has one for each.
uint vka_first_state_of(const VkaTask task) { return ((task.part + 1u) * vka_param(VKA_OUTPUTS) + task.unit) * vka_groups; }

// For a CPU. An invocation keeps a state for each group, and leaves them in its part's slot.
vka_export void vka_few_groups() {
    VkaTask task = vka_open_groups();
    // A state for each group. An extra one takes the elements of no group, which costs less than a branch.
    State states[VKA_FEW_GROUPS + 1u];
    for (uint group = 0u; group <= vka_groups; group++) states[group] = start();
    for (uint quad = task.begin; quad < task.end; quad++) {
        vka_load_quad(quad);
        VKA_FOUR_LANES(vka_add_one(states[vka_is_selected(lane) ? vka_group_at(quad, lane) : vka_groups], lane))
    }
    uint first = vka_first_state_of(task);
    for (uint group = 0u; task.leads && group < vka_groups; group++) vka_states[first + group] = states[group];
}

// Merges the shown states whose bits are set among this invocation's marks, from the state at `first` on, and clears the marks.
void vka_take_marked(inout State state, const uint first) {
    uvec4 waiting;
    [[unroll]] for (uint word = 0u; word < 4u; word++) {
        waiting[word] = vka_marks[word][vka_local()];
        vka_marks[word][vka_local()] = 0u;
    }
    while (waiting != uvec4(0)) {
        // All ones stands for no bit, and is never the least.
        uvec4 lowest = uvec4(findLSB(waiting)) | uvec4(0, 32, 64, 96);
        uint next = min(min(lowest.x, lowest.y), min(lowest.z, lowest.w));
        merge(state, vka_shown[first + next]);
        waiting &= waiting - uvec4(equal(lowest, uvec4(next)));
    }
}

// For a GPU. The workgroup is one team, in which each invocation keeps the state of one group. In each round, every invocation
// shows the state of one element, and sets a bit for the keeper of its group. The keeper takes its bits in their order, so the
// result does not depend on timing. With few groups, the team is cut into stretches that each have keepers of their own.
vka_export void vka_dealt_groups() {
    VkaTask task = vka_open_groups();
    uint own = vka_local(), stretch = 1u << findMSB(vka_groups - 1u) + 1;
    uint place = own & (stretch - 1u), first = own - place;
    [[unroll]] for (uint word = 0u; word < 4u; word++) vka_marks[word][own] = 0u;
    barrier();
    State state = start();
    for (uint quad = task.begin; quad - own < task.end; quad += VKA_GROUPING_TEAM) {
        vka_load_quad(min(quad, task.end - 1u));
        [[dont_unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            uint group = quad < task.end && vka_is_selected(lane) ? vka_group_at(quad, lane) : vka_groups;
            if (group < vka_groups) {
                State single = start();
                vka_add_one(single, lane);
                vka_shown[own] = single;
                atomicOr(vka_marks[place / 32u][first + group], 1u << place % 32u);
            }
            barrier();
            vka_take_marked(state, first);
            barrier();
        }
    }
    vka_shown[own] = state;
    barrier();
    if (own >= vka_groups) return;
    for (uint other = own + stretch; other < VKA_GROUPING_TEAM; other += stretch) merge(state, vka_shown[other]);
    vka_states[vka_first_state_of(task) + own] = state;
}

// The rest is for keys that are sorted. Each member of a team takes a stretch of its part, and only the member in whose stretch a
// group starts adds to that group's total. One that carries on with an earlier group has a share of it. Within a team, the shares
// go to the member before them. The share that a part starts with is left after the totals, for a second dispatch.

uint vka_share_of(const uint part, const uint line) { return (vka_groups + part) * vka_param(VKA_OUTPUTS) + line; }

// The group that goes on across the start of this quad, or `vka_groups`.
uint vka_group_across(const uint quad) {
    if (quad == 0u || quad >= vka_param(VKA_STEPS)) return vka_groups;
    vka_load_quad(quad - 1u);
    uint before = vka_group_at(quad - 1u, 3u);
    vka_load_quad(quad);
    return vka_group_at(quad, 0u) == before ? before : vka_groups;
}

void vka_add_to_total(const uint line, const uint group, const State state) {
    State total = vka_states[line * vka_groups + group];
    merge(total, state);
    vka_states[line * vka_groups + group] = total;
}

// Adds to `state` the share of the member `distance` further on, if that one carries `group` on.
void vka_take_share(inout State state, const uint group, const uint distance) {
    uint other = vka_local() + distance * (VKA_INTERLEAVED ? VKA_TEAMS : 1u);
    if (group < vka_groups && vka_member() + distance < VKA_TEAM && vka_marks[0][other] == group) merge(state, vka_shown[other]);
}

vka_export void vka_sorted_groups() {
    VkaTask task = vka_open_groups();
    uint stretch = vka_param(VKA_RUN) / VKA_TEAM, begin = task.begin + vka_member() * (stretch - 1u);
    uint end = min(begin + stretch, task.end), carried = begin < end ? vka_group_across(begin) : vka_groups, last = vka_groups;
    State state = start(), share = start();
    for (uint quad = begin; quad < end; quad++) {
        vka_load_quad(quad);
        [[dont_unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            uint group = vka_group_at(quad, lane);
            if (group != last) {
                if (last == carried) share = state;
                if (last != carried && last < vka_groups) vka_add_to_total(task.unit, last, state);
                state = start();
            }
            if (group < vka_groups && vka_is_selected(lane)) vka_add_one(state, lane);
            last = group;
        }
    }
    if (last == carried) share = state, last = vka_groups;
    if (VKA_TEAM > 1u) {
        // The rounds give each share all the later ones of its group. One more round then adds the next member's share to `state`.
        // It is in the same loop, since each copy of `merge` can take seconds to compile with f64 in software.
        vka_marks[0][vka_local()] = carried;
        State taker = share;
        [[dont_unroll]] for (uint distance = 1u; distance < 2u * VKA_TEAM; distance *= 2u) {
            bool is_last = distance >= VKA_TEAM;
            vka_shown[vka_local()] = taker;
            barrier();
            if (is_last) taker = state;
            vka_take_share(taker, is_last ? last : carried, is_last ? 1u : distance);
            barrier();
        }
        state = taker;
        share = vka_shown[vka_local()];
    }
    if (last < vka_groups) vka_add_to_total(task.unit, last, state);
    if (task.leads && carried < vka_groups) vka_states[vka_share_of(task.part, task.unit)] = share;
}

// The team of the first part that carries a group on adds up the shares of all that do.
vka_export void vka_carried_groups() {
    VkaTask task = vka_open_groups();
    uint run = vka_param(VKA_RUN), group = vka_group_across(task.part * run);
    bool is_first = task.end > 0u && group < vka_groups && vka_group_across((task.part - 1u) * run) != group;
    State shares = start();
    for (uint part = task.part + vka_member(); is_first && vka_group_across(part * run) == group; part += VKA_TEAM) {
        merge(shares, vka_states[vka_share_of(part, task.unit)]);
    }
    vka_gather(shares);
    if (task.leads && is_first) vka_add_to_total(task.unit, group, shares);
}
