// Scans across the columns, a block of lines at a time from left to right, as the skeleton in streams.glsl reads them. Between
// blocks, the states wait in the slot of scratch that they start from or end in.

vka_export void vka_scan_streams() {
    vka_begin();
    uint columns = vka_param(VKA_COLUMNS), first = vka_first_round();
    VkaDivisor spans = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    vka_seek(VKA_ORIGIN);
    for (uint round = first, last = first + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        uvec2 at = vka_locate(task.unit, spans, VKA_LINE_RANK - 1u);
        VkaPlace line = vka_line(at.x * tasks.steps + task.begin);
        uint left = vka_column_in_span(at.y, 0u), right = min(vka_column_in_span(at.y, VKA_SPAN), columns);
        uint slot = vka_slot(VKA_STAGE == VKA_SCANS_WITH_CARRY ? 0u : 1u + task.part, at.x * columns);
        bool starts_afresh = VKA_STAGE == VKA_FINDS_TOTALS || (VKA_STAGE == VKA_SCANS_WITH_CARRY && !vka_resumes());
        for (uint top = task.begin; top < task.end; top += VKA_BLOCK) {
            uint rows = min(task.end - top, VKA_BLOCK);
            for (uint column = left; column < right; column += 4u * VKA_GROUP) {
                uint lanes = vka_lanes(column, columns);
                State states[4];
                VKA_EACH_LANE states[lane] = start();
                if (top > task.begin || !starts_afresh) {
                    VKA_EACH_LANE states[lane] = vka_states[slot + column + min(lane, lanes - 1u)];
                }
                Block blocks[4];
                VKA_EACH_LANE blocks[lane] = open_block(states[lane]);
                for (uint count = 0u; count < rows; count++) {
                    line.near.x = top + count;
                    vka_load(line, column, columns - 1u);
                    uvec4 low, high;
                    VKA_EACH_LANE {
                        Bits result = vka_scan_element(states[lane], blocks[lane], count, lane, true);
                        low[lane] = result.x;
                        high[lane] = result.y;
                    }
                    if (VKA_STORES) vka_store(line, 0u, column, lanes, low, high);
                }
                VKA_EACH_LANE close_block(states[lane], blocks[lane], rows);
                VKA_EACH_LANE if (lane < lanes) vka_states[slot + column + lane] = states[lane];
            }
        }
    }
}
