#version 450
// For CPU drivers: each invocation has its own counters.
#include "count.glsl"

layout(local_size_x = 8) in;

const uint GROUP = 8, QUADS = 2;

void main() {
    uvec2 range = open_round(GROUP);
    // A counter for each row and digit. An extra one takes the keys of no row, which costs less than a branch that
    // cannot be foreseen.
    uint counts[MAX_ROWS * DIGITS + 1u];
    for (uint bin = 0u; bin <= ROWS * DIGITS; bin++) counts[bin] = 0u;
    for (uint first = range.x + gl_LocalInvocationIndex; first < range.y; first += QUADS * GROUP) {
        uvec4 bins[QUADS], least = uvec4(NO_BIN);
        [[unroll]] for (uint quad = 0u; quad < QUADS; quad++) {
            bins[quad] = bins_at(first + quad * GROUP, range.y);
            least = min(least, bins[quad]);
        }
        if (least == uvec4(NO_BIN)) continue;
        [[unroll]] for (uint at = 0u; at < 4u * QUADS; at++) counts[min(bins[at / 4u][at % 4u], ROWS * DIGITS)]++;
    }
    for (uint bin = 0u; bin < ROWS * DIGITS; bin++) {
        if (counts[bin] != 0u) vka_atomic_add(COUNTS, line, bin, counts[bin]);
    }
}
