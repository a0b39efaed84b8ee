// Reduces a row, shares its results among the team, and maps the row. A unit is a row, and a step is a quad of it.

// Which input is the expression to store.
layout(constant_id = 128) const uint VKA_MAPPED_INPUT = 1;
// Whether a member has one block, whose operands stay in registers. Otherwise it reads them again.
layout(constant_id = 127) const bool VKA_HOLDS = false;
// The length of a row that one invocation takes and that does not fill a quad, or else 0. A compiler then drops the idle lanes.
layout(constant_id = 137) const uint VKA_FEW_COLUMNS = 0;

// A placeholder, which gives a result to the expression's operands that stand for it.
void vka_share(const uint result, const Bits value) {}

void vka_map_quad(const VkaPlace outer, const uint quad, const VkaDivisor quads, const uint columns) {
    uvec2 at = vka_locate(quad, quads, VKA_LINE_RANK);
    VkaPlace line = vka_line(at.x);
    vka_load(line, at.y, columns - 1u);
    uvec4 low, high;
    VKA_EACH_LANE {
        Bits bits = vka_later_element(VKA_MAPPED_INPUT, lane);
        low[lane] = bits.x;
        high[lane] = bits.y;
    }
    vka_store(vka_joined(line, outer), 0u, at.y, vka_lanes(at.y, columns), low, high);
}

vka_export void vka_rows() {
    vka_begin();
    uint columns = VKA_FEW_COLUMNS > 0u ? VKA_FEW_COLUMNS : vka_param(VKA_COLUMNS), first = vka_first_round();
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    for (uint round = first, last = first + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        // An invocation past the last row takes that again, and stores nothing.
        if (VKA_FEW_COLUMNS > 0u) task.begin = 0u, task.end = 1u;
        VkaPlace outer = vka_outer(task.unit);
        vka_seek(outer);
        State state = start();
        vka_add_run(state, task, VKA_HOLDS, quads, columns);
        vka_gather(state);
        if (VKA_TEAM > 1u) {
            if (vka_member() == 0u) vka_offered[vka_local()] = state;
            barrier();
            state = vka_offered[vka_local() - vka_member()];
            barrier();
        }
        [[unroll]] for (uint result = 0u; result < VKA_RESULTS; result++) vka_share(result, finish(state, result));
        if (VKA_FEW_COLUMNS > 0u) {
            vka_recall(0u);
            if (task.leads) vka_map_quad(outer, 0u, quads, columns);
        } else if (VKA_HOLDS) {
            [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
                vka_recall(i);
                if (task.begin + i * VKA_TEAM < task.end) vka_map_quad(outer, task.begin + i * VKA_TEAM, quads, columns);
            }
        } else if (VKA_TEAM == 1u) {
            // Rows that lie a power of two apart share a cache set, so each invocation starts five cache lines further on.
            uint quad = 20u * vka_local();
            for (uint done = task.begin; done < task.end; done++, quad++) {
                quad = quad < task.end ? quad : 0u;
                vka_map_quad(outer, quad, quads, columns);
            }
        } else {
            for (uint quad = task.begin; quad < task.end; quad += VKA_TEAM) vka_map_quad(outer, quad, quads, columns);
        }
    }
}
