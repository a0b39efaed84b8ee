// Reduces along the columns: a unit is one output, and a step is a quad of its elements.
// Steps past the end read the first of the block again and are masked, so a block has no branch.

// Adds this member's block of quads, from `step` on.
void vka_add_quads(inout State state, const uint step, const uint end, const VkaDivisor quads, const uint columns) {
    VkaBlock block = vka_open_block(state);
    uint count = 0u;
    [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
        uint quad = step + i * VKA_TEAM;
        bool inside = i == 0u || quad < end;
        uvec2 at = vka_locate(inside ? quad : step, quads, VKA_LINE_RANK);
        uint lanes = vka_lanes(at.y, columns);
        VkaPlace line = vka_line(at.x);
        vka_load_repeated(line, at.y, columns - 1u);
        vka_hold(i);
        vka_load(line, at.y, columns - 1u);
        [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            vka_add(block, lane, inside && (lane == 0u || lane < lanes));
        }
        count += inside ? lanes : 0u;
    }
    vka_close_block(state, block, count);
}

// Adds this member's share of a task, which has at most one block if the flag says so.
void vka_add_run(inout State state, const VkaTask task, const bool has_one_block, const VkaDivisor quads, const uint columns) {
    uint from = task.begin;
    VKA_UNTIL(!has_one_block && from >= task.end) {
        uint to = vka_stretch_end(from, task.end, VKA_TEAM * VKA_BLOCK);
        State trial = state;
        bool suited = false;
        VKA_UNTIL(suited) {
            trial = state;
            for (uint step = from; VKA_ONE_BLOCK || step < to; step += VKA_TEAM * VKA_BLOCK) {
                vka_add_quads(trial, step, task.end, quads, columns);
                if (has_one_block) break;
            }
            suited = vka_suits(trial, state);
        }
        state = trial;
        from = to;
        VKA_LEAVE_IF(has_one_block)
    }
}

vka_export void vka_along() {
    vka_begin();
    uint columns = vka_param(VKA_COLUMNS), first = vka_first_round();
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    for (uint round = first, last = first + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        vka_seek(vka_outer(task.unit));
        State state = vka_start(task.unit);
        vka_add_run(state, task, VKA_ONE_BLOCK, quads, columns);
        vka_gather(state);
        if (task.leads) vka_deliver(state, task.part, task.unit);
    }
}
