// Reduces across the columns, for a CPU: a task is a band of lines and a span of quads, and the
// workgroups of a band take it from left to right. Each reads several cache lines of a row at a time.
// A block has up to 16 lines, which a loop takes, as a CPU runs little code faster than much.

// Written out, as lavapipe would not unroll a loop around statements with loops in them.
#define VKA_QUAD(index, statement) if (index < VKA_SPAN) { const uint quad = index; statement; }
#define VKA_EACH_QUAD(s) VKA_QUAD(0u, s) VKA_QUAD(1u, s) VKA_QUAD(2u, s) VKA_QUAD(3u, s)

#define VKA_ADD_LINE(index) {                                    \
    VkaPlace line = vka_line(index);                             \
    [[unroll]] for (uint quad = 0u; quad < VKA_SPAN; quad++) {   \
        vka_load(line, column[quad], columns - 1u);              \
        VKA_EACH_LANE vka_add(blocks[quad][lane], lane, true);   \
    }                                                            \
}

vka_export void vka_bands() {
    vka_begin();
    uint columns = vka_param(VKA_COLUMNS), first = vka_first_round();
    VkaDivisor spans = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    for (uint round = first, last = first + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        uvec2 at = vka_locate(task.unit, spans, VKA_OUTER_RANK);
        vka_seek(vka_outer(at.x));
        uint column[4], lanes[4];
        State states[4][4];
        [[unroll]] for (uint quad = 0u; quad < VKA_SPAN; quad++) {
            // A quad past the last column reads the first of its line, and has no lanes.
            uint wanted = vka_column_in_span(at.y, quad);
            column[quad] = wanted < columns ? wanted : 0u;
            lanes[quad] = wanted < columns ? vka_lanes(wanted, columns) : 0u;
            uint index = at.x * columns + wanted;
            VKA_EACH_LANE states[quad][lane] = vka_start(lane < lanes[quad] ? index + lane : ~0u);
        }
        uint from = task.begin;
        VKA_UNTIL(from >= task.end) {
            uint to = vka_stretch_end(from, task.end, 16u);
            State trials[4][4];
            VKA_EACH_QUAD(trials[quad] = states[quad])
            for (uint step = from; step < to;) {
                uint top = step, bottom = min(top + 16u, to);
                VkaBlock blocks[4][4];
                VKA_EACH_QUAD(VKA_EACH_LANE blocks[quad][lane] = vka_open_block(trials[quad][lane]))
                // With the first line apart, the loop carries nothing that only a first element needs.
                VKA_ADD_LINE(step)
                for (step++; step < bottom; step++) VKA_ADD_LINE(step)
                VKA_EACH_QUAD(VKA_FOUR_LANES(vka_close_block(trials[quad][lane], blocks[quad][lane], step - top)))
            }
            bool suited = true;
            VKA_EACH_QUAD(VKA_FOUR_LANES(suited = vka_suits(trials[quad][lane], states[quad][lane]) && suited))
            if (suited) {
                VKA_EACH_QUAD(states[quad] = trials[quad])
                from = to;
            }
        }
        VKA_EACH_QUAD(if (task.leads && lanes[quad] > 0u) {
            vka_deliver_quad(states[quad], task.part, uvec2(at.x, column[quad]), columns);
        })
    }
}
