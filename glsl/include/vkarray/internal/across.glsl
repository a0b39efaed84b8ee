// Reduces across the columns: a unit is a quad of neighbouring outputs, and a step is one line.

// Adds this member's block of lines, from `step` on.
void vka_add_lines(inout State states[4], const uint step, const uint end, const uint column, const uint columns) {
    VkaBlock blocks[4];
    VKA_EACH_LANE blocks[lane] = vka_open_block(states[lane]);
    uint count = 0u;
    [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
        uint line = step + i * VKA_TEAM;
        bool inside = VKA_WHOLE_BLOCKS || i == 0u || line < end;
        vka_load(vka_line(inside ? line : step), column, columns - 1u);
        VKA_EACH_LANE vka_add(blocks[lane], lane, inside);
        count += uint(inside);
    }
    VKA_FOUR_LANES(vka_close_block(states[lane], blocks[lane], count))
}

vka_export void vka_across() {
    vka_begin();
    uint columns = VKA_IN_STEP ? VKA_COLUMNS_IN_STEP : vka_param(VKA_COLUMNS), first = vka_first_round();
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    for (uint round = first, last = first + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        uvec2 at = VKA_IN_STEP ? uvec2(task.unit, 0) : vka_locate(task.unit, quads, VKA_OUTER_RANK);
        vka_seek(vka_outer(at.x));
        if (VKA_IN_STEP) vka_load_repeated(VKA_ORIGIN, 0u, columns - 1u);
        State states[4];
        uint index = at.x * columns + at.y, lanes = vka_lanes(at.y, columns);
        VKA_EACH_LANE states[lane] = vka_start(lane < lanes ? index + lane : ~0u);
        for (uint from = task.begin; VKA_ONE_BLOCK || from < task.end;) {
            uint to = vka_stretch_end(from, task.end, VKA_TEAM * VKA_BLOCK);
            State trials[4] = states;
            bool suited = false;
            VKA_UNTIL(suited) {
                trials = states;
                for (uint step = from; VKA_ONE_BLOCK || step < to; step += VKA_TEAM * VKA_BLOCK) {
                    vka_add_lines(trials, step, task.end, at.y, columns);
                    if (VKA_ONE_BLOCK) break;
                }
                suited = true;
                VKA_FOUR_LANES(suited = vka_suits(trials[lane], states[lane]) && suited)
            }
            states = trials;
            if (VKA_ONE_BLOCK || !VKA_RETRYING) break;
            from = to;
        }
        VKA_FOUR_LANES(vka_gather(states[lane]))
        if (task.leads) vka_deliver_quad(states, task.part, at, columns);
    }
}
