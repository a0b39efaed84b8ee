#version 450
// For CPU drivers: each invocation has its own counters.
#include "count.glsl"

layout(local_size_x = 8) in;

const uint GROUP = 8, MAX_BINS = 1024;

void main() {
    uvec2 range = open_stretch(GROUP);
    // A counter for each bin. An extra one takes the keys that are not counted, which costs less than a branch.
    uint counts[MAX_BINS + 1u];
    for (uint bin = 0u; bin <= bins; bin++) counts[bin] = 0u;
    for (uint quad = range.x + gl_LocalInvocationIndex; quad < range.y; quad += GROUP) {
        uvec4 found = bins_at(quad);
        [[unroll]] for (uint lane = 0u; lane < 4u; lane++) counts[found[lane]]++;
    }
    for (uint bin = 0u; bin < bins; bin++) add_to_count(bin, counts[bin]);
}
