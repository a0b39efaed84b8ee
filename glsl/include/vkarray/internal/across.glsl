// Reduces across the columns: a unit is a quad of neighbouring outputs, and a step is one line.

#define VKA_EACH_LANE [[unroll]] for (uint lane = 0u; lane < 4u; lane++)

void vka_deliver_quad(const State states[4], const uint part, const uvec2 at, const uint columns) {
    uint lanes = vka_lanes(at.y, columns);
    if (VKA_FINISHES) {
        [[unroll]] for (uint result = 0u; result < VKA_RESULTS; result++) {
            uvec4 low, high;
            VKA_EACH_LANE {
                Bits bits = vka_encode(finish(states[lane], result));
                low[lane] = bits.x;
                high[lane] = bits.y;
            }
            vka_store(vka_outer(at.x), result, at.y, lanes, low, high);
        }
    } else {
        VKA_EACH_LANE if (lane < lanes) vka_keep(states[lane], part, at.x * columns + at.y + lane);
    }
}

vka_export void vka_across() {
    vka_begin();
    uint columns = vka_param(VKA_COLUMNS), first = vka_first_round();
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    for (uint round = 0u; round < vka_param(VKA_REPEAT); round++) {
        VkaTask task = vka_task(first + round);
        uvec2 at = vka_locate(task.unit, quads, VKA_OUTER_RANK);
        vka_seek(vka_outer(at.x));
        State states[4];
        VKA_EACH_LANE states[lane] = start();
        for (uint step = task.begin; step < task.end; step += VKA_TEAM * VKA_BLOCK) {
            Block blocks[4];
            VKA_EACH_LANE blocks[lane] = open_block(states[lane]);
            uint count = 0u;
            [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
                uint line = step + i * VKA_TEAM;
                bool inside = i == 0u || line < task.end;
                vka_load(vka_line(inside ? line : step), at.y, columns - 1u);
                VKA_EACH_LANE add(blocks[lane], lane, inside);
                count += uint(inside);
            }
            VKA_EACH_LANE close_block(states[lane], blocks[lane], count);
        }
        VKA_EACH_LANE vka_gather(states[lane]);
        if (task.leads) vka_deliver_quad(states, task.part, at, columns);
    }
}
