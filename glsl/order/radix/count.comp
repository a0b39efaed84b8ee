#version 450
// A workgroup counts the digits of a tile.
#include "pass.glsl"

layout(local_size_x = 128) in;

const uint GROUP = 128;

shared uint counts[DIGITS];

void main() {
    uint line = vka_own_line(), tile = vka_crew_member() / GROUP, own = gl_LocalInvocationIndex;
    uvec2 range = open_tile(true, line, tile);
    for (uint digit = own; digit < DIGITS; digit += GROUP) counts[digit] = 0u;
    barrier();
    // A run of one digit is added at once, so that equal keys do not queue for a counter.
    uint last = 0u, run = 0u;
    for (uint at = range.x + own; at < range.y; at += GROUP, run++) {
        uint digit = digit_at(line, at);
        if (digit != last) atomicAdd(counts[last], run), run = 0u;
        last = digit;
    }
    atomicAdd(counts[last], run);
    barrier();
    for (uint digit = own; digit < DIGITS; digit += GROUP) vka_write(TABLE, line, digit * tiles + tile, Bits(counts[digit], 0));
}
