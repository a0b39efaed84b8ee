// Scans across the columns: a task is a span of quads of neighbouring lines, which it takes down a band of
// the first line axis, as the skeleton in bands.glsl does.

vka_export void vka_scan_across() {
    vka_begin();
    uint columns = vka_param(VKA_COLUMNS), first = vka_first_round();
    VkaDivisor spans = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    vka_seek(VKA_ORIGIN);
    for (uint round = first, last = first + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        uvec2 at = vka_locate(task.unit, spans, VKA_LINE_RANK - 1u);
        VkaPlace line = vka_line(at.x * tasks.steps + task.begin);
        uint column[4], lanes[4];
        State states[4][4];
        [[unroll]] for (uint quad = 0u; quad < VKA_SPAN; quad++) {
            // A quad past the last column reads the first of its line, and has no lanes.
            uint wanted = vka_column_in_span(at.y, quad);
            column[quad] = wanted < columns ? wanted : 0u;
            lanes[quad] = wanted < columns ? vka_lanes(wanted, columns) : 0u;
            uint index = at.x * columns + column[quad];
            VKA_EACH_LANE states[quad][lane] = vka_state_before(task.part, lane < lanes[quad] ? index + lane : index);
        }
        while (line.near.x < task.end) {
            uint count = 0u;
            Block blocks[4][4];
            VKA_EACH_QUAD(VKA_EACH_LANE blocks[quad][lane] = open_block(states[quad][lane]))
            for (uint rows = min(task.end - line.near.x, 16u); count < rows; count++, line.near.x++) {
                [[unroll]] for (uint quad = 0u; quad < VKA_SPAN; quad++) {
                    vka_load(line, column[quad], columns - 1u);
                    uvec4 low, high;
                    VKA_EACH_LANE {
                        Bits result = vka_scan_element(states[quad][lane], blocks[quad][lane], count, lane, true);
                        low[lane] = result.x;
                        high[lane] = result.y;
                    }
                    if (VKA_STORES) {
                        if (VKA_SPAN == 1u || lanes[quad] > 0u) {
                            vka_store(line, 0u, column[quad], vka_lanes(column[quad], columns), low, high);
                        }
                    }
                }
            }
            VKA_EACH_QUAD(VKA_EACH_LANE close_block(states[quad][lane], blocks[quad][lane], count))
        }
        VKA_EACH_QUAD(VKA_EACH_LANE if (task.leads && lane < lanes[quad]) {
            vka_leave_state(states[quad][lane], task.part, at.x * columns + column[quad] + lane);
        })
    }
}
