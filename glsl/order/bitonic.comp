#version 450
// A workgroup sorts as many lines as fit its shared memory, with a bitonic network. Positions break the ties.
#include "keys.glsl"
#include "moves.glsl"

layout(local_size_x = 128) in;

const uint GROUP = 128, PER_INVOCATION = 8, ROOM = GROUP * PER_INVOCATION;

shared uint low[ROOM], high[ROOM], positions[ROOM];

void put_in_order(const uint a, const uint b) {
    uvec3 x = uvec3(positions[a], low[a], WIDE ? high[a] : 0u), y = uvec3(positions[b], low[b], WIDE ? high[b] : 0u);
    if (x.yz == y.yz ? y.x < x.x : vka_less64(y.yz, x.yz)) {
        positions[a] = y.x, positions[b] = x.x;
        low[a] = y.y, low[b] = x.y;
        if (WIDE) high[a] = y.z, high[b] = x.z;
    }
}

void main() {
    open_keys();
    // Each line is padded to a power of two.
    uint len = vka_length(KEYS), padded = vka_crew_size() * PER_INVOCATION, shift = findLSB(padded);
    uint first_line = gl_WorkGroupID.x * (ROOM >> shift), own = gl_LocalInvocationIndex;
    for (uint at = own; at < ROOM; at += GROUP) {
        uint index = at & (padded - 1u);
        uvec2 key = key_of(vka_read(KEYS, first_line + (at >> shift), index)) | (index < len ? 0u : ~0u);
        positions[at] = index;
        low[at] = key.x;
        if (WIDE) high[at] = key.y;
    }
    barrier();
    for (uint run = 1u; run < padded; run *= 2u) {
        for (uint gap = run; gap > 0u; gap /= 2u) {
            for (uint pair = own; pair < ROOM / 2u; pair += GROUP) {
                uint a = pair + (pair & ~(gap - 1u));
                // Two runs first meet as mirror images, so that every run rises.
                put_in_order(a, a ^ (gap == run ? 2u * gap - 1u : gap));
            }
            barrier();
        }
    }
    for (uint at = own; at < ROOM; at += GROUP) {
        uint line = first_line + (at >> shift);
        move(line, positions[at], vka_read(KEYS, line, positions[at]), at & (padded - 1u));
    }
}
