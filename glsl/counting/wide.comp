#version 450
// A workgroup counts in shared memory, or for many bins straight into the totals.
#include "count.glsl"

layout(local_size_x = 128) in;

layout(constant_id = 0) const bool IS_SHARED = false;

const uint GROUP = 128, MAX_BINS = 2048;

shared uint counts[MAX_BINS];

void add(const uint bin, const uint count) {
    if (IS_SHARED) {
        if (bin < bins) atomicAdd(counts[bin], count);
    } else {
        add_to_count(bin, count);
    }
}

void main() {
    uvec2 range = open_stretch(GROUP);
    uint own = gl_LocalInvocationIndex;
    if (IS_SHARED) {
        for (uint bin = own; bin < bins; bin += GROUP) counts[bin] = 0u;
        barrier();
    }
    // A run in one bin is added at once, so that skewed keys do not queue for a counter.
    uint last = bins, run = 0u;
    for (uint quad = range.x + own; quad < range.y; quad += GROUP) {
        uvec4 found = bins_at(quad);
        [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            if (found[lane] != last) add(last, run);
            run = found[lane] == last ? run + 1u : 1u;
            last = found[lane];
        }
    }
    add(last, run);
    if (IS_SHARED) {
        barrier();
        for (uint bin = own; bin < bins; bin += GROUP) add_to_count(bin, counts[bin]);
    }
}
