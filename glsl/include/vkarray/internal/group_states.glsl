// Grouped reductions whose totals are states. Slot 0 of the scratch has each output's total so far.

#include <vkarray/internal/groups.glsl>

// The most groups that an invocation keeps states for, as in src/launch/reduce/groups.rs.
const uint VKA_FEW_GROUPS = 256;

// An invocation keeps a state for each group, and leaves them in its part's slot.
vka_export void vka_few_groups() {
    VkaTask task = vka_open_groups();
    // A state for each group. An extra one takes the elements of no group, which costs less than a branch.
    State states[VKA_FEW_GROUPS + 1u];
    for (uint group = 0u; group <= vka_groups; group++) states[group] = start();
    for (uint quad = task.begin; quad < task.end; quad++) {
        vka_load_quad(quad);
        VKA_FOUR_LANES(vka_add_one(states[vka_is_selected(lane) ? vka_group_at(quad, lane) : vka_groups], lane))
    }
    uint first = ((task.part + 1u) * vka_param(VKA_OUTPUTS) + task.unit) * vka_groups;
    for (uint group = 0u; task.leads && group < vka_groups; group++) vka_states[first + group] = states[group];
}

// The rest is for keys that are sorted. Only the part in which a group starts adds to its total. A part that
// carries on with an earlier part's group leaves that share after the totals, for a second dispatch.

uint vka_share_of(const uint part, const uint line) { return (vka_groups + part) * vka_param(VKA_OUTPUTS) + line; }

// The group that a part carries on with, or `vka_groups`.
uint vka_carried_group(const uint part) {
    uint quad = part * vka_param(VKA_RUN);
    if (part == 0u || quad >= vka_param(VKA_STEPS)) return vka_groups;
    vka_load_quad(quad - 1u);
    uint before = vka_group_at(quad - 1u, 3u);
    vka_load_quad(quad);
    return vka_group_at(quad, 0u) == before ? before : vka_groups;
}

vka_export void vka_sorted_groups() {
    VkaTask task = vka_open_groups();
    if (!task.leads) return;
    uint carried = vka_carried_group(task.part), last = vka_groups;
    State state = start();
    // One more pass delivers the last state.
    for (uint quad = task.begin; quad <= task.end; quad++) {
        vka_load_quad(min(quad, task.end - 1u));
        [[dont_unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            uint group = quad < task.end ? vka_group_at(quad, lane) : vka_groups;
            if (group != last && last < vka_groups) {
                uint at = last == carried ? vka_share_of(task.part, task.unit) : task.unit * vka_groups + last;
                State total = start();
                if (last != carried) total = vka_states[at];
                merge(total, state);
                vka_states[at] = total;
            }
            if (group != last) state = start();
            if (group < vka_groups && vka_is_selected(lane)) vka_add_one(state, lane);
            last = group;
        }
    }
}

// The first part that carries a group on adds up the shares of all that do.
vka_export void vka_carried_groups() {
    VkaTask task = vka_open_groups();
    uint group = vka_carried_group(task.part);
    if (!task.leads || group == vka_groups || vka_carried_group(task.part - 1u) == group) return;
    State total = vka_states[task.unit * vka_groups + group];
    for (uint part = task.part; vka_carried_group(part) == group; part++) {
        merge(total, vka_states[vka_share_of(part, task.unit)]);
    }
    vka_states[task.unit * vka_groups + group] = total;
}
