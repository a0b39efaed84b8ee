// A workgroup is divided into teams. A team takes one task, a run of steps for one unit of output,
// and its members take the steps in turn. A team of one needs no barrier.

layout(constant_id = 109) const uint VKA_TEAM = 1;
// Whether neighbouring invocations belong to different teams.
layout(constant_id = 110) const bool VKA_INTERLEAVED = false;

const uint VKA_TEAMS = VKA_GROUP / VKA_TEAM;

uint vka_member() {
    return VKA_INTERLEAVED ? gl_LocalInvocationIndex / VKA_TEAMS : gl_LocalInvocationIndex % VKA_TEAM;
}

struct VkaTask {
    uint unit;
    uint part;
    // This member's first step, and the end of the team's run.
    uint begin;
    uint end;
    // Whether this invocation hands in the team's result.
    bool leads;
};

// A team past the last task gets an empty run, as it still has to reach the barriers.
VkaTask vka_task(const uint round) {
    uint local = gl_LocalInvocationIndex;
    uint index = round * VKA_TEAMS + (VKA_INTERLEAVED ? local % VKA_TEAMS : local / VKA_TEAM);
    uint tasks = vka_param(VKA_TASKS), run = vka_param(VKA_RUN), member = vka_member();
    uvec2 at = vka_split(min(index, tasks - 1u), vka_divisor(VKA_UNITS));
    uint end = min((at.x + 1u) * run, vka_param(VKA_STEPS));
    bool live = index < tasks;
    return VkaTask(at.y, at.x, at.x * run + member, live ? end : 0u, live && member == 0u);
}

// A placeholder, which becomes `vka_tree` for teams of more than one.
void vka_gather(inout State state) {}

shared State vka_offered[256];

// Leaves the team's total with its first member.
vka_export void vka_tree(inout State state) {
    uint local = gl_LocalInvocationIndex, member = vka_member();
    for (uint reach = VKA_TEAM / 2u; reach > 0u; reach /= 2u) {
        if (member >= reach && member < 2u * reach) vka_offered[local] = state;
        barrier();
        uint partner = local + reach * (VKA_INTERLEAVED ? VKA_TEAMS : 1u);
        if (member < reach) merge(state, vka_offered[partner]);
    }
    barrier();
}
