// Reduces along the columns: a unit is one output, and a step is a quad of its elements.
// Steps past the end read the first of the block again and are masked, so a block has no branch.

// Adds this member's block of quads, from `step` on.
void vka_add_quads(inout State state, const uint step, const uint end, const VkaDivisor quads, const uint columns) {
    VkaBlock block;
    uint count;
    VKA_TRY {
        block = vka_open_block(state);
        count = 0u;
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
    } VKA_UNTIL(vka_suits(state, block))
    vka_close_block(state, block, count);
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
        for (uint step = task.begin; VKA_ONE_BLOCK || step < task.end; step += VKA_TEAM * VKA_BLOCK) {
            vka_add_quads(state, step, task.end, quads, columns);
            if (VKA_ONE_BLOCK) break;
        }
        vka_gather(state);
        if (task.leads) vka_deliver(state, task.part, task.unit);
    }
}
