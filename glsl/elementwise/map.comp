#version 450
// The elementwise skeletons. Neighbouring invocations take neighbouring quads.

#include <vkarray/internal/walk.glsl>

// The length of a row, if there are several and each is a single quad that is not full. The spare lanes then cost nothing. Otherwise 0.
layout(constant_id = 0) const uint SHORT_ROW = 0;

uint row_length() { return SHORT_ROW > 0u ? SHORT_ROW : vka_param(VKA_COLUMNS); }

// The line and the first column of a task.
uvec2 locate(const uint task, const VkaDivisor of_line) { return SHORT_ROW > 0u ? uvec2(task, 0) : vka_locate(task, of_line, VKA_LINE_RANK); }

void evaluate(const VkaPlace line, const uint column, const uint columns, out uvec4 low, out uvec4 high) {
    vka_load(line, column, columns - 1u);
    VKA_EACH_LANE {
        Bits bits = vka_encode(vka_element(lane));
        low[lane] = bits.x;
        high[lane] = bits.y;
    }
}

// A placeholder, which stores the outputs after the first. Evaluating the first has computed them too.
void vka_store_later(const VkaPlace line, const uint column, const uint lanes) {}

// Stores the quad of every output that `locate` has found.
void map_quad(const uvec2 at, const uint columns) {
    VkaPlace line = vka_line(at.x);
    uint lanes = vka_lanes(at.y, columns);
    uvec4 low, high;
    evaluate(line, at.y, columns, low, high);
    vka_store(line, 0u, at.y, lanes, low, high);
    vka_store_later(line, at.y, lanes);
}

// A task is one quad. An invocation loads a whole block before it stores any, to keep several loads
// in flight.
vka_export void vka_map() {
    vka_begin();
    vka_seek(VKA_ORIGIN);
    uint tasks = vka_param(VKA_TASKS), columns = row_length();
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    uint span = VKA_GROUP * VKA_BLOCK;
    uint begin = vka_first_round() * span;
    uint end = min(begin + vka_param(VKA_REPEAT) * span, tasks);
    for (uint first = begin + gl_LocalInvocationIndex; first < end; first += span) {
        uvec4 low[4], high[4];
        uvec2 at[4];
        [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
            uint quad = first + i * VKA_GROUP;
            at[i] = locate(i == 0u || quad < end ? quad : first, quads);
            evaluate(vka_line(at[i].x), at[i].y, columns, low[i], high[i]);
        }
        [[unroll]] for (uint i = 0u; i < VKA_BLOCK; i++) {
            if (i == 0u || first + i * VKA_GROUP < end) {
                uint lanes = vka_lanes(at[i].y, columns);
                vka_store(vka_line(at[i].x), 0u, at[i].y, lanes, low[i], high[i]);
            }
        }
    }
}

// A task is one quad, and an invocation takes a run of neighbouring ones. If a run is a row, the lanes of a CPU's vector go along
// neighbouring rows side by side.
vka_export void vka_map_runs() {
    vka_begin();
    vka_seek(VKA_ORIGIN);
    uint columns = row_length(), run = vka_param(VKA_REPEAT);
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    uint begin = vka_first_round() * VKA_GROUP + gl_LocalInvocationIndex * run, end = min(begin + run, vka_param(VKA_TASKS));
    for (uint quad = begin; quad < end; quad++) map_quad(locate(quad, quads), columns);
}

// A task is a span of quads, down a band of the first line axis. An operand that is the same on all
// those lines is loaded once, and stays in registers.
vka_export void vka_map_bands() {
    vka_begin();
    vka_seek(VKA_ORIGIN);
    uint tasks = vka_param(VKA_TASKS), columns = row_length();
    uint extent = vka_param(VKA_STEPS), run = vka_param(VKA_RUN);
    VkaDivisor spans = vka_divisor(VKA_QUADS), bands = vka_divisor(VKA_UNITS);
    uint begin = vka_first_round() * VKA_GROUP;
    uint end = min(begin + vka_param(VKA_REPEAT) * VKA_GROUP, tasks);
    for (uint task = begin + gl_LocalInvocationIndex; task < end; task += VKA_GROUP) {
        uvec2 at = locate(task, spans);
        uvec2 band = VKA_LINE_RANK > 1u ? vka_split(at.x, bands) : uvec2(0, at.x);
        VkaPlace line = vka_line(band.x * extent + band.y * run);
        [[unroll]] for (uint quad = 0u; quad < VKA_SPAN; quad++) {
            uint column = vka_column_in_span(at.y, quad);
            vka_load_repeated(line, column < columns ? column : 0u, columns - 1u);
            vka_hold(quad);
        }
        for (uint bottom = min(line.near.x + run, extent); line.near.x < bottom; line.near.x++) {
            [[unroll]] for (uint quad = 0u; quad < VKA_SPAN; quad++) {
                uint column = vka_column_in_span(at.y, quad);
                if (VKA_SPAN == 1u || column < columns) {
                    uvec4 low, high;
                    vka_recall(quad);
                    evaluate(line, column, columns, low, high);
                    vka_store(line, 0u, column, vka_lanes(column, columns), low, high);
                }
            }
        }
    }
}

// A task is one quad of every output. All operands are loaded before anything is stored.
vka_export void vka_map_several() {
    vka_begin();
    vka_seek(VKA_ORIGIN);
    uint tasks = vka_param(VKA_TASKS), columns = row_length();
    VkaDivisor quads = vka_divisor(VKA_QUADS);
    uint begin = vka_first_round() * VKA_GROUP, end = min(begin + vka_param(VKA_REPEAT) * VKA_GROUP, tasks);
    for (uint quad = begin + gl_LocalInvocationIndex; quad < end; quad += VKA_GROUP) map_quad(locate(quad, quads), columns);
}
