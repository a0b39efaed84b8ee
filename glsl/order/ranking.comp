#version 450
// An invocation holds the keys of a short line, and counts for each element the keys below its own.
#include "keys.glsl"
#include "moves.glsl"

layout(local_size_x = 32) in;

// The quads that hold a line.
layout(constant_id = 2) const uint QUADS = 1;
const uint MAX_QUADS = 16;

void main() {
    open_keys();
    uint line = vka_own_line(), len = vka_length(KEYS);
    uvec4 low[MAX_QUADS], high[MAX_QUADS];
    [[unroll]] for (uint quad = 0u; quad < QUADS; quad++) {
        [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
            // Past the end is the greatest key, which is below no other.
            uvec2 key = key_of(vka_read(KEYS, line, 4u * quad + lane)) | (4u * quad + lane < len ? 0u : ~0u);
            low[quad][lane] = key.x;
            high[quad][lane] = key.y;
        }
    }
    // A bit for each place that has its element.
    uvec2 taken = uvec2(0);
    for (uint at = 0u; at < len; at++) {
        Bits element = vka_read(KEYS, line, at);
        uvec2 key = key_of(element);
        uvec4 counts = uvec4(0);
        [[unroll]] for (uint quad = 0u; quad < QUADS; quad++) {
            bvec4 is_below = lessThan(low[quad], key.xxxx);
            if (WIDE) is_below = mix(lessThan(high[quad], key.yyyy), is_below, equal(high[quad], key.yyyy));
            counts += uvec4(is_below);
        }
        // Equal keys have the same count, and take the free places from there on, in order. A carry runs to the first of those.
        uint below = counts.x + counts.y + counts.z + counts.w;
        uvec2 place = vka_add64(taken, uvec2(below < 32u, below >= 32u) << below % 32u) & ~taken;
        taken |= place;
        move(line, at, element, findMSB(place.x | place.y) + 32u * uint(place.x == 0u));
    }
}
