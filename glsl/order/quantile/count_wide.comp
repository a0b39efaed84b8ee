#version 450
// For GPUs: a workgroup counts in shared memory.
#include "count.glsl"

layout(local_size_x = 128) in;

const uint GROUP = 128;

// A few rows leave room for more workgroups at a time.
const uint FEW_ROWS = 4;
shared uint few[FEW_ROWS * DIGITS], many[MAX_ROWS * DIGITS];

uint add(const uint bin, const uint count) {
    if (ROWS <= FEW_ROWS) return atomicAdd(few[bin], count);
    else return atomicAdd(many[bin], count);
}

void main() {
    uvec2 range = open_round(GROUP);
    uint own = gl_LocalInvocationIndex;
    for (uint bin = own; bin < ROWS * DIGITS; bin += GROUP) {
        if (ROWS <= FEW_ROWS) few[bin] = 0u;
        else many[bin] = 0u;
    }
    barrier();
    // A run in one bin is added at once, so that equal keys do not queue for a counter.
    uint last = NO_BIN, run = 0u;
    for (uint quad = range.x + own; quad < range.y; quad += GROUP) {
        uvec4 bins = bins_at(quad, range.y);
        [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            if (bins[lane] != last && last != NO_BIN) add(last, run);
            run = bins[lane] == last ? run + 1u : 1u;
            last = bins[lane];
        }
    }
    if (last != NO_BIN) add(last, run);
    barrier();
    for (uint bin = own; bin < ROWS * DIGITS; bin += GROUP) {
        uint count = add(bin, 0u);
        if (count != 0u) vka_atomic_add(COUNTS, line, bin, count);
    }
}
