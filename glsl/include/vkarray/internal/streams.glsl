// Reduces across the columns, for a CPU that fetches ahead along only a few lines at a time. A task is a band of
// lines and a long span of quads. It reads a block of lines from left to right before it goes down to the next
// block, so its states wait in its slot of scratch, which a later dispatch merges.

// Adds one of the accumulator's blocks, of a constant number of lines. With no mask on its lines, it is a quarter faster than `vka_add_lines`.
#define VKA_ADD_WHOLE_BLOCK(lines) {                                        \
    VkaBlock blocks[4];                                                     \
    VKA_EACH_LANE blocks[lane] = vka_open_block(states[lane]);              \
    [[unroll]] for (uint i = 0u; i < lines; i++) {                          \
        vka_load(vka_line(top + i), column, columns - 1u);                  \
        VKA_EACH_LANE vka_add(blocks[lane], lane, true);                    \
    }                                                                       \
    VKA_FOUR_LANES(vka_close_block(states[lane], blocks[lane], lines))      \
}

const uint VKA_STREAMED_LINES = VKA_BLOCK < 16u ? VKA_BLOCK : 16u;

// Adds the lines from `top` to `bottom`, in whole blocks and then singly.
void vka_add_stream(inout State states[4], uint top, const uint bottom, const uint column, const uint columns) {
    while (top + VKA_STREAMED_LINES <= bottom) {
        VKA_ADD_WHOLE_BLOCK(VKA_STREAMED_LINES)
        top += VKA_STREAMED_LINES;
        // This spares a CPU the loop, where there is only one block.
        if (VKA_BLOCK == VKA_STREAMED_LINES) break;
    }
    for (; top < bottom; top++) VKA_ADD_WHOLE_BLOCK(1u)
}

vka_export void vka_streams() {
    vka_begin();
    uint columns = vka_param(VKA_COLUMNS), first = vka_first_round();
    VkaDivisor spans = vka_divisor(VKA_QUADS);
    VkaTasks tasks = vka_tasks();
    for (uint round = first, last = first + vka_param(VKA_REPEAT); round < last; round++) {
        VkaTask task = vka_task(tasks, round);
        uvec2 at = vka_locate(task.unit, spans, VKA_OUTER_RANK);
        vka_seek(vka_outer(at.x));
        uint left = vka_column_in_span(at.y, 0u), right = min(vka_column_in_span(at.y, VKA_SPAN), columns);
        uint slot = vka_param(VKA_FIRST_STATE) + task.part * vka_param(VKA_OUTPUTS) + at.x * columns;
        for (uint step = task.begin; step < task.end; step += VKA_BLOCK) {
            for (uint column = left; column < right; column += 4u * VKA_GROUP) {
                uint lanes = vka_lanes(column, columns);
                State states[4];
                VKA_EACH_LANE states[lane] = start();
                if (step > task.begin) {
                    VKA_EACH_LANE states[lane] = vka_states[slot + column + min(lane, lanes - 1u)];
                }
                State trials[4] = states;
                bool suited = false;
                VKA_UNTIL(suited) {
                    trials = states;
                    vka_add_stream(trials, step, min(step + VKA_BLOCK, task.end), column, columns);
                    suited = true;
                    VKA_FOUR_LANES(suited = vka_suits(trials[lane], states[lane]) && suited)
                }
                VKA_EACH_LANE if (lane < lanes) vka_states[slot + column + lane] = trials[lane];
            }
        }
    }
}
