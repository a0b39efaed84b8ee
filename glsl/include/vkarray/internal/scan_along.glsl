// Scans along the columns: a unit is a line, and a step is a quad of it. The members of a team take
// neighbouring blocks of quads. Each finds the total of its block, and then reads it again for the results.

// Adds the quads from `first` on, as far as `end`, and perhaps stores their results.
void vka_scan_block(inout State state, const VkaPlace place, const uint first, const uint end,
                    const VkaDivisor quads, const uint columns, const bool stores) {
    Block block = open_block(state);
    uint count = 0u;
    [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
        bool inside = i == 0u || first + i < end;
        uvec2 at = vka_locate(inside ? first + i : first, quads, VKA_LINE_RANK);
        uint lanes = vka_lanes(at.y, columns);
        vka_load(vka_line(at.x), at.y, columns - 1u);
        uvec4 low, high;
        VKA_EACH_LANE {
            bool valid = all(bvec2(inside, lane == 0u || lane < lanes));
            if (!stores) add(block, lane, valid);
            if (stores) {
                Bits result = vka_scan_element(state, block, 4u * i + lane, lane, valid);
                low[lane] = result.x;
                high[lane] = result.y;
            }
        }
        if (stores && inside) vka_store(place, 0u, at.y, lanes, low, high);
        count += inside ? lanes : 0u;
    }
    close_block(state, block, count);
}

// The total of the block that starts at the quad `first`, if there is such a block.
State vka_block_total(const uint first, const uint end, const VkaDivisor quads, const uint columns) {
    State total = start();
    if (first < end) vka_scan_block(total, VKA_ORIGIN, first, end, quads, columns, false);
    return total;
}

// Where this member's first block starts.
uint vka_first_quad(const VkaTask task) { return task.begin + vka_member() * (VKA_BLOCK - 1u); }

// Where this member's blocks end. With teams, every invocation of a workgroup makes the same number of passes, since
// they meet at barriers.
uint vka_last_quad(const VkaTasks tasks, const VkaTask task) {
    return VKA_TEAM == 1u ? task.end : vka_first_quad(task) + min(tasks.run, tasks.steps);
}

vka_export void vka_scan_along() {
    vka_begin();
    uint columns = vka_param(VKA_COLUMNS), first_round = vka_first_round();
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    for (uint round = first_round, last = round + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        VkaPlace place = vka_outer(task.unit);
        vka_seek(place);
        State state = vka_state_before(task.part, task.unit);
        uint end = vka_last_quad(tasks, task);
        for (uint first = vka_first_quad(task); first < end; first += VKA_TEAM * VKA_BLOCK) {
            if (VKA_TEAM == 1u) vka_scan_block(state, place, first, task.end, quads, columns, VKA_STORES);
            if (VKA_TEAM > 1u) {
                State before = vka_advance(state, vka_block_total(first, task.end, quads, columns));
                if (VKA_STORES) {
                    if (first < task.end) vka_scan_block(before, place, first, task.end, quads, columns, true);
                }
            }
        }
        if (task.leads) vka_leave_state(state, task.part, task.unit);
    }
}
