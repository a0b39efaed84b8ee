#version 450
// The elementwise skeleton. A task is one quad; neighbouring invocations take neighbouring quads,
// and each loads all of a block before it stores any, to keep several loads in flight.

#include <vkarray/internal/walk.glsl>

vka_export void vka_map() {
    vka_begin();
    vka_seek(VKA_ORIGIN);
    uint tasks = vka_param(VKA_TASKS), columns = vka_param(VKA_COLUMNS);
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    uint span = VKA_GROUP * VKA_BLOCK;
    uint begin = vka_first_round() * span;
    uint end = min(begin + vka_param(VKA_REPEAT) * span, tasks);
    for (uint first = begin + gl_LocalInvocationIndex; first < end; first += span) {
        uvec4 low[4], high[4];
        uvec2 at[4];
        [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
            uint quad = first + i * VKA_GROUP;
            at[i] = vka_locate(i == 0u || quad < end ? quad : first, quads, VKA_LINE_RANK);
            vka_load(vka_line(at[i].x), at[i].y, columns - 1u);
            [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
                Bits bits = vka_encode(vka_element(lane));
                low[i][lane] = bits.x;
                high[i][lane] = bits.y;
            }
        }
        [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
            if (i == 0u || first + i * VKA_GROUP < end) {
                uint lanes = vka_lanes(at[i].y, columns);
                vka_store(vka_line(at[i].x), 0u, at[i].y, lanes, low[i], high[i]);
            }
        }
    }
}
