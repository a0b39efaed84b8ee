// A workgroup is divided into teams. A team takes one task, a run of steps for one unit of output,
// and its members take the steps in turn. A team of one needs no barrier.

layout(constant_id = 109) const uint VKA_TEAM = 1;
// Whether neighbouring invocations belong to different teams.
layout(constant_id = 110) const bool VKA_INTERLEAVED = false;

const uint VKA_TEAMS = VKA_GROUP / VKA_TEAM;

// A placeholder: this invocation's number in its workgroup.
uint vka_local() { return gl_LocalInvocationIndex; }

uint vka_member() { return VKA_INTERLEAVED ? vka_local() / VKA_TEAMS : vka_local() % VKA_TEAM; }

struct VkaTask {
    uint unit;
    uint part;
    // This member's first step, and the end of the team's run.
    uint begin;
    uint end;
    // Whether this invocation hands in the team's result.
    bool leads;
};

// Whether one task takes all of a unit's steps, and whether a member takes them in one block.
layout(constant_id = 113) const bool VKA_ONE_PART = false;
layout(constant_id = 114) const bool VKA_ONE_BLOCK = false;
// If all invocations take the same lines together, and those have at most four columns, as in a sum over all pairs of some points: that
// number of columns. Otherwise 0. A compiler can then drop the idle lanes, and tell which loads are the same for all invocations.
layout(constant_id = 138) const uint VKA_COLUMNS_IN_STEP = 0;
const bool VKA_IN_STEP = VKA_COLUMNS_IN_STEP > 0u;
// Whether a member's steps are known to fill its blocks.
layout(constant_id = 139) const bool VKA_WHOLE_BLOCKS = false;

// The parameters that tasks are made from. They are read once, as CPU drivers do not move reads out of loops.
struct VkaTasks {
    uint count;
    uint run;
    uint steps;
    VkaDivisor units;
};

VkaTasks vka_tasks() {
    return VkaTasks(vka_param(VKA_TASKS), vka_param(VKA_RUN), vka_param(VKA_STEPS), vka_divisor(VKA_UNITS));
}

// A team past the last task gets an empty run, as it still has to reach the barriers.
VkaTask vka_task(const VkaTasks tasks, const uint round) {
    uint local = vka_local(), member = vka_member();
    uint index = round * VKA_TEAMS + (VKA_INTERLEAVED ? local % VKA_TEAMS : local / VKA_TEAM);
    uint safe = min(index, tasks.count - 1u);
    uvec2 at = VKA_ONE_PART ? uvec2(0, safe) : vka_split(safe, tasks.units);
    uint end = VKA_ONE_PART ? tasks.steps : min((at.x + 1u) * tasks.run, tasks.steps);
    bool live = index < tasks.count;
    return VkaTask(at.y, at.x, at.x * tasks.run + member, live || VKA_ONE_BLOCK || VKA_IN_STEP ? end : 0u, live && member == 0u);
}

// A placeholder, which becomes one of the trees for teams of more than one.
void vka_gather(inout State state) {}

// Define VKA_LARGE_STATE for a state of more than 64 bytes, of a scan, on a ledger, or of short lines. It has no teams.
#ifdef VKA_LARGE_STATE
shared State vka_offered[1];
vka_export void vka_large_state() {}
#else
shared State vka_offered[256];
#endif

// Leaves the team's total with its first member.
vka_export void vka_tree(inout State state) {
    uint local = vka_local(), member = vka_member();
    for (uint reach = VKA_TEAM / 2u; reach > 0u; reach /= 2u) {
        if (member >= reach && member < 2u * reach) vka_offered[local] = state;
        barrier();
        uint partner = local + reach * (VKA_INTERLEAVED ? VKA_TEAMS : 1u);
        if (member < reach) merge(state, vka_offered[partner]);
    }
    barrier();
}

// Placeholders. Each aligned run of `vka_shuffle_reach` invocations is one subgroup, and
// `vka_shuffled` gives the state of the invocation that is `distance` further on in it.
uint vka_shuffle_reach() { return 1u; }
State vka_shuffled(const State state, const uint distance) { return state; }

// The linker learns the type of a state from this.
vka_export State vka_same_state(const State state) { return state; }

// Makes the same merges as `vka_tree`, and so gives the same bits, but needs no barrier once a team's states are in one
// subgroup.
vka_export void vka_subgroup_tree(inout State state) {
    uint local = vka_local(), member = vka_member(), spacing = VKA_INTERLEAVED ? VKA_TEAMS : 1u;
    for (uint reach = VKA_TEAM / 2u; reach > 0u; reach /= 2u) {
        State other = state;
        bool is_near = 2u * reach * spacing <= vka_shuffle_reach();
        if (is_near) other = vka_shuffled(state, reach * spacing);
        if (!is_near) {
            if (member >= reach && member < 2u * reach) vka_offered[local] = state;
            barrier();
            if (member < reach) other = vka_offered[local + reach * spacing];
        }
        if (member < reach) merge(state, other);
    }
    if (VKA_TEAM * spacing > vka_shuffle_reach()) barrier();
}
