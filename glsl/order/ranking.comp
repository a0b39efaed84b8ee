#version 450
// An invocation holds the keys of a short line, and counts for each element those that go before it.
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
            // Past the end is the greatest key, which loses every tie.
            uvec2 key = key_of(vka_read(KEYS, line, 4u * quad + lane)) | (4u * quad + lane < len ? 0u : ~0u);
            low[quad][lane] = key.x;
            high[quad][lane] = key.y;
        }
    }
    for (uint at = 0u; at < len; at++) {
        Bits element = vka_read(KEYS, line, at);
        uvec2 key = key_of(element);
        uvec4 before = uvec4(0);
        [[unroll]] for (uint quad = 0u; quad < QUADS; quad++) {
            bvec4 precedes = lessThan(4u * quad + uvec4(0, 1, 2, 3), uvec4(at));
            precedes = mix(lessThan(low[quad], key.xxxx), precedes, equal(low[quad], key.xxxx));
            if (WIDE) precedes = mix(lessThan(high[quad], key.yyyy), precedes, equal(high[quad], key.yyyy));
            before += uvec4(precedes);
        }
        move(line, at, element, before.x + before.y + before.z + before.w);
    }
}
